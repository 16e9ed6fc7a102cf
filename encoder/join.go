package encoder

import (
	"math"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// An inbox row is a time, a tie-break, a value at valueAt, the Ref's blob and
// the id's token.
const (
	inboxRefAt   = 24
	inboxTokenAt = 32
	inboxWidth   = 48
)

// A waiting row adds to a recent row its value, its Ref's blob, and the number
// of the label with the same id before it, or noPrevious.
const (
	waitingValueAt    = paged.RecentWidth
	waitingRefAt      = paged.RecentWidth + 8
	waitingPreviousAt = paged.RecentWidth + 16
	waitingWidth      = paged.RecentWidth + 24
)

const noPrevious = -1

// join matches a stream of labels to events by id.
//
// An event has at most one label in the tables at a time: its standing one. An id
// is open at most once. Each blob in refs belongs to one row of inbox or waiting.
type join struct {
	source                       *source
	hooks                        *Hooks
	horizon, early, defaultAfter int64
	joinStore
	// strays is nil unless [Encoder.GiveUpLabels] has found many labels.
	strays *strays
	// closed and missed have the events and the labels that have lately been let go.
	closed, missed lately
	arrival        paged.Row
	scratch        []byte
}

// joinStore is the part of a join that outlives a change of spec.
type joinStore struct {
	// inbox holds the labels whose time the clock has not passed. Applying one
	// sooner would show it to an event that is earlier but not late.
	inbox paged.Queue
	// waiting holds the labels that came before their events.
	waiting paged.Recent
	refs    *paged.Blobs
	// open holds the open events, and standing, under the same numbers, each
	// one's last applied observation. Its value is NaN until there is one.
	open     paged.Recent
	standing paged.Log
	// undecided is the first open event whose default is not yet due.
	undecided int64

	outcomes LabelOutcomes
}

// LabelOutcomes counts what became of a stream's labels since the state began.
type LabelOutcomes struct {
	// Joined labels were an event's first. Corrected ones replaced a label or
	// a default. Repeated ones, and those with no value, changed nothing.
	Joined, Corrected, Repeated, Unmatched int64
	// Defaulted counts the events that were given the default.
	Defaulted int64
	// Newest is the time of the newest label, or 0.
	Newest int64
}

func newJoin(s *source, e *Encoder, width int) *join {
	stream := s.target.Stream
	j := &join{
		source: s, hooks: &e.Hooks, arrival: make(paged.Row, inboxWidth),
		horizon: micros(stream.Horizon), early: micros(stream.Early), defaultAfter: micros(stream.DefaultAfter),
		joinStore: joinStore{
			inbox: paged.NewQueue(inboxWidth), waiting: paged.NewRecent(waitingWidth), refs: paged.NewBlobs(),
			open: paged.NewRecent(paged.RecentWidth), standing: paged.NewLog(width),
		},
	}
	j.open.Shelve(e.shelf)
	j.standing.Shelve(e.shelf, len(s.slots))
	// One reader gives defaults, and another closes events.
	j.open.ExpectReaders(2)
	j.standing.ExpectReaders(2)
	return j
}

func (j *join) enqueue(time, order int64, value float64, ref paged.Blob, id *paged.Token) {
	j.arrival.SetInt(paged.TimeAt, time)
	j.arrival.SetInt(paged.OrderAt, order)
	j.arrival.SetFloat(valueAt, value)
	j.arrival.SetInt(inboxRefAt, int64(ref))
	copy(j.arrival[inboxTokenAt:], id[:])
	j.inbox.Push(j.arrival)
}

// admit opens the event being encoded, unless its id is already open.
func (j *join) admit(ev *Event, id *paged.Token, now int64) bool {
	if !j.open.AddIfNew(id, now) {
		return false
	}
	j.noteOpened(id, now)
	_, standing := j.standing.Push()
	standing.SetFloat(valueAt, math.NaN())
	j.source.describe(observation(standing), ev)
	if j.strays != nil {
		j.strays.claim(id, now+j.horizon)
	}

	// The labels that waited for it arrive again now. Their negative tie-break
	// keeps their order, ahead of the labels stamped now.
	for number, r := j.waiting.Find(id); r != nil; r = j.waiting.Get(number) {
		j.enqueue(now, math.MinInt64+number, r.Float(waitingValueAt), paged.Blob(r.Int(waitingRefAt)), id)
		previous := r.Int(waitingPreviousAt)
		j.waiting.Remove(number)
		number = previous
	}
	return true
}

// advance handles, in order of time, all that happens before now.
func (j *join) advance(now int64) {
	for j.inbox.Count() > 0 && j.inbox.Pop(j.arrival, now) {
		time := j.arrival.Int(paged.TimeAt)
		id := (*paged.Token)(j.arrival[inboxTokenAt:])
		value := j.arrival.Float(valueAt)
		ref := j.arrival.Int(inboxRefAt)
		if j.strays != nil {
			j.strays.popped(j.arrival.Int(paged.OrderAt))
		}
		j.source.sealer.tick()
		j.passDeadlines(time)
		if number, r := j.open.Find(id); r != nil {
			j.refs.Free(paged.Blob(ref))
			counter := j.label(number, time, value)
			*counter++
			continue
		}
		j.wait(id, time, value, paged.Blob(ref))
	}
	j.passDeadlines(now)
}

// wait holds a label whose event is not open.
func (j *join) wait(id *paged.Token, time int64, value float64, ref paged.Blob) {
	previous, r := j.waiting.Find(id)
	if r == nil {
		previous = noPrevious
	}
	_, r = j.waiting.Add(id, time)
	r.SetFloat(waitingValueAt, value)
	r.SetInt(waitingRefAt, int64(ref))
	r.SetInt(waitingPreviousAt, previous)
}

// label makes value an open event's standing label, and returns the counter
// of what that amounted to.
func (j *join) label(number, known int64, value float64) *int64 {
	old := observation(j.standing.At(number)).value()
	if math.IsNaN(value) || value == old {
		return &j.outcomes.Repeated
	}
	outcome := &j.outcomes.Joined
	standing := j.standing.Edit(number)
	if !math.IsNaN(old) {
		outcome = &j.outcomes.Corrected
		j.source.withdraw(observation(standing))
	}
	standing.SetInt(paged.TimeAt, known)
	standing.SetFloat(valueAt, value)
	j.source.apply(observation(standing))
	return outcome
}

// passDeadlines acts on those before now: defaults, horizons and early labels.
func (j *join) passDeadlines(now int64) {
	j.giveDefaults(now, math.MinInt64)
	j.closeEvents(now-j.horizon, horizonPassed)
	j.abandonLabels(now - j.early)
}

// giveDefaults gives those that are due before now. None is known before earliest.
func (j *join) giveDefaults(now, earliest int64) {
	for fallback := j.source.target.Stream.Default; fallback != nil; {
		j.standing.WillEditFrom(j.undecided)
		number, r := j.open.Next(j.undecided)
		if r == nil || r.Int(paged.TimeAt)+j.defaultAfter >= now {
			break
		}
		if math.IsNaN(observation(j.standing.AtCursor(number)).value()) {
			j.label(number, max(r.Int(paged.TimeAt)+j.defaultAfter, earliest), *fallback)
			j.outcomes.Defaulted++
		}
		j.undecided = number + 1
		j.source.sealer.tick()
	}
}

// closeReason says why an event stops being open to labels.
type closeReason int

const (
	horizonPassed closeReason = iota
	inputEnded
)

func (j *join) closeEvents(cutoff int64, reason closeReason) {
	for number, r := j.open.Before(cutoff); r != nil; number, r = j.open.Before(cutoff) {
		if j.hooks.Closed != nil {
			j.hooks.Closed(j.source.index, observation(j.standing.AtCursor(number)).value(), reason == horizonPassed)
		}
		j.noteClosed(r)
		j.open.Remove(number)
		j.standing.Delete(number)
	}
}

func (j *join) abandonLabels(cutoff int64) {
	for number, r := j.waiting.Before(cutoff); r != nil; number, r = j.waiting.Before(cutoff) {
		j.abandonWaiting(number, r)
	}
}

func (j *join) abandonWaiting(number int64, r paged.Row) {
	j.abandon((*paged.Token)(r[paged.TokenAt:]), r.Int(paged.TimeAt), paged.Blob(r.Int(waitingRefAt)))
	j.waiting.Remove(number)
}

// abandon reports a label as unmatched, and frees its Ref.
func (j *join) abandon(id *paged.Token, time int64, ref paged.Blob) {
	j.noteMissed(id, time)
	if j.hooks.Unmatched != nil {
		j.hooks.Unmatched(j.source.index, j.refs.Get(ref, &j.scratch))
	}
	j.outcomes.Unmatched++
	j.refs.Free(ref)
}

// rewriteRefs gives each label that waits the Ref that rewrite returns for its own, unless that is nil.
func (j *join) rewriteRefs(rewrite func(ref []byte) []byte) {
	visit := func(labels *paged.Rows, refAt int) {
		for number, r := range labels.All() {
			old := paged.Blob(r.Int(refAt))
			if ref := rewrite(j.refs.Get(old, &j.scratch)); ref != nil {
				labels.Edit(number).SetInt(refAt, int64(j.refs.Put(ref)))
				j.refs.Free(old)
			}
		}
	}
	visit(&j.inbox.Line.Hot.Rows, inboxRefAt)
	visit(&j.inbox.Heap, inboxRefAt)
	visit(&j.waiting.Hot.Rows, waitingRefAt)
}

func (j *join) parts() paged.Parts {
	o := &j.outcomes
	return paged.Join(
		j.inbox.Parts(), j.waiting.Parts(), j.refs.Parts(), j.open.Parts(), paged.Parts{Arrays: []*paged.Rows{&j.standing.Hot.Rows}},
		scalars(&j.undecided, &o.Joined, &o.Corrected, &o.Repeated, &o.Unmatched, &o.Defaulted, &o.Newest),
	)
}

// reindex rebuilds the indexes of a loaded join, and reports whether it is safe to use.
func (j *join) reindex() bool {
	if !j.inbox.Sound() || !j.refs.Sound() || !j.open.Reindex() || !j.waiting.Reindex() || j.standing.Count() != j.open.Count() {
		return false
	}
	j.standing.Hot.Tail = j.open.Tail()
	for number := range j.open.Hot.All() {
		if !j.standing.Spans(number) {
			return false
		}
	}
	for r := range j.standing.Edited() {
		if j.source.target.CheckLabel(observation(r).value()) != nil {
			return false
		}
	}
	return j.soundLabels(&j.inbox.Line.Hot.Rows, valueAt, inboxRefAt) &&
		j.soundLabels(&j.inbox.Heap, valueAt, inboxRefAt) &&
		j.soundLabels(&j.waiting.Hot.Rows, waitingValueAt, waitingRefAt)
}

func (j *join) soundLabels(labels *paged.Rows, valueAt, refAt int) bool {
	for _, r := range labels.All() {
		if j.source.target.CheckLabel(r.Float(valueAt)) != nil || !j.refs.Holds(paged.Blob(r.Int(refAt))) {
			return false
		}
	}
	return true
}
