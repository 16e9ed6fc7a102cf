package encoder

import "math"

// An inbox row is a time, a tie-break, a value at valueAt, the Ref's blob and
// the id's token.
const (
	inboxRefAt   = 24
	inboxTokenAt = 32
	inboxWidth   = 48
)

// A waiting row adds to a recent row its value, its Ref's blob, and the number
// of the label with the same id before it, or -1.
const (
	waitingValueAt    = recentWidth
	waitingRefAt      = recentWidth + 8
	waitingPreviousAt = recentWidth + 16
	waitingWidth      = recentWidth + 24
)

// join matches a stream of labels to events by id.
type join struct {
	source                       *source
	hooks                        *Hooks
	horizon, early, defaultAfter int64
	joinStore
	arrival row
	scratch []byte
}

// joinStore is the part of a join that outlives a change of spec.
type joinStore struct {
	// inbox holds the labels whose time the clock has not passed. Applying one
	// sooner would show it to an event that is earlier but not late.
	inbox queue
	// waiting holds the labels that came before their events.
	waiting recent
	refs    *blobs
	// open holds the open events, and standing, under the same numbers, each
	// one's last applied observation. Its value is NaN until there is one.
	open     recent
	standing rows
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

func newJoin(s *source, hooks *Hooks, width int) *join {
	stream := s.target.Stream
	return &join{
		source: s, hooks: hooks, arrival: make(row, inboxWidth),
		horizon: micros(stream.Horizon), early: micros(stream.Early), defaultAfter: micros(stream.DefaultAfter),
		joinStore: joinStore{
			inbox: newQueue(inboxWidth), waiting: newRecent(waitingWidth), refs: newBlobs(),
			open: newRecent(recentWidth), standing: rows{width: width},
		},
	}
}

func (j *join) enqueue(time, order int64, value float64, ref blob, id *token) {
	j.arrival.setInt(timeAt, time)
	j.arrival.setInt(orderAt, order)
	j.arrival.setFloat(valueAt, value)
	j.arrival.setInt(inboxRefAt, int64(ref))
	copy(j.arrival[inboxTokenAt:], id[:])
	j.inbox.push(j.arrival)
}

// admit opens the event being encoded, unless its id is already open.
func (j *join) admit(ev *Event, id *token, now int64) bool {
	if _, r := j.open.find(id); r != nil {
		return false
	}
	number, _ := j.open.add(id, now)
	standing := j.standing.edit(number)
	standing.setFloat(valueAt, math.NaN())
	j.source.describe(observation(standing), ev)

	// The labels that waited for it arrive again now. Their negative tie-break
	// keeps their order, ahead of the labels stamped now.
	for number, r := j.waiting.find(id); r != nil; r = j.waiting.get(number) {
		j.enqueue(now, math.MinInt64+number, r.float(waitingValueAt), blob(r.int(waitingRefAt)), id)
		previous := r.int(waitingPreviousAt)
		j.waiting.remove(number)
		number = previous
	}
	return true
}

// advance handles, in order of time, all that happens before now.
func (j *join) advance(now int64) {
	for j.inbox.pop(j.arrival, now) {
		time, id := j.arrival.int(timeAt), (*token)(j.arrival[inboxTokenAt:])
		value, ref := j.arrival.float(valueAt), j.arrival.int(inboxRefAt)
		j.lapse(time)
		if number, r := j.open.find(id); r != nil {
			j.refs.free(blob(ref))
			*j.label(number, time, value)++
			continue
		}
		previous, r := j.waiting.find(id)
		if r == nil {
			previous = -1
		}
		_, r = j.waiting.add(id, time)
		r.setFloat(waitingValueAt, value)
		r.setInt(waitingRefAt, ref)
		r.setInt(waitingPreviousAt, previous)
	}
	j.lapse(now)
}

// label makes value an open event's standing label, and returns the counter
// of what that amounted to.
func (j *join) label(number, known int64, value float64) *int64 {
	old := observation(j.standing.get(number)).value()
	if math.IsNaN(value) || value == old {
		return &j.outcomes.Repeated
	}
	outcome, standing := &j.outcomes.Joined, j.standing.edit(number)
	if !math.IsNaN(old) {
		outcome = &j.outcomes.Corrected
		j.source.withdraw(observation(standing))
	}
	standing.setInt(timeAt, known)
	standing.setFloat(valueAt, value)
	j.source.apply(observation(standing))
	return outcome
}

// lapse acts on the deadlines before now: defaults, horizons and early labels.
func (j *join) lapse(now int64) {
	for fallback := j.source.target.Stream.Default; fallback != nil; {
		number, r := j.open.next(j.undecided)
		if r == nil || r.int(timeAt)+j.defaultAfter >= now {
			break
		}
		if math.IsNaN(observation(j.standing.get(number)).value()) {
			j.label(number, r.int(timeAt)+j.defaultAfter, *fallback)
			j.outcomes.Defaulted++
		}
		j.undecided = number + 1
	}
	j.closeEvents(now-j.horizon, true)
	j.abandonLabels(now - j.early)
}

func (j *join) closeEvents(cutoff int64, mature bool) {
	for number, r := j.open.before(cutoff); r != nil; number, r = j.open.before(cutoff) {
		if j.hooks.Closed != nil {
			j.hooks.Closed(j.source.index, observation(j.standing.get(number)).value(), mature)
		}
		j.open.remove(number)
		j.standing.delete(number)
	}
}

func (j *join) abandonLabels(cutoff int64) {
	for number, r := j.waiting.before(cutoff); r != nil; number, r = j.waiting.before(cutoff) {
		ref := blob(r.int(waitingRefAt))
		if j.hooks.Unmatched != nil {
			j.hooks.Unmatched(j.source.index, j.refs.get(ref, &j.scratch))
		}
		j.outcomes.Unmatched++
		j.refs.free(ref)
		j.waiting.remove(number)
	}
}
