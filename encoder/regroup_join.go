package encoder

import (
	"cmp"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// gatherOpenEvents takes an event whose key is unknown, as when no table wants it,
// whatever keys are taken. Its labels are then not reported as unmatched.
func (g *gathering) gatherOpenEvents() {
	j := g.join
	logs := make([]rowReader, len(g.from))
	// Each donor's standing labels are read in step with its open events.
	standings := make([]rowReader, len(g.from))
	for i, from := range g.from {
		logs[i] = readerOf(&from.join.open.Log)
		standings[i] = readerOf(&from.join.standing)
		j.outcomes.Newest = max(j.outcomes.Newest, from.join.outcomes.Newest)
	}
	for i, event := range inOrderOfTime(logs) {
		from := g.from[i]
		old := observation(standings[i]())
		if old == nil {
			return // a file has failed, which the donor's Err says
		}
		id := (*paged.Token)(event[paged.TokenAt:])
		// An id is open at most once, and as in one encoder its first event has it.
		if _, open := j.open.Find(id); open != nil || from.isOthers(old) {
			continue
		}
		from.renumber(g.scratch, old)
		if !math.IsNaN(old.value()) {
			g.placeStanding(from, g.scratch)
		}
		time := event.Int(paged.TimeAt)
		number, _ := j.open.Add(id, time)
		_, standing := j.standing.Push()
		copy(standing, g.scratch)
		if j.source.target.Stream.Default != nil && time+j.defaultAfter < g.clock {
			j.undecided = number + 1
		}
		g.sealer.encoder.checkRoom(&j.open)
		g.sealer.tick()
	}
}

// placeStanding gives a standing label its new number. A correction will not take it
// out of a table that now starts after it, so it is taken out here.
func (g *gathering) placeStanding(from *donorSource, o observation) {
	for i, t := range g.tables {
		id := o.category(t.column)
		if t.window == 0 && id != noCategory && o.number() >= from.tables[i].from && o.known() <= g.starts[i] {
			t.retractIfKept(id, o.known(), o.value(), o.weight())
		}
	}
	paged.Row(o).SetInt(paged.OrderAt, cmp.Or(from.newNumber(o.number()), g.numberBefore(o.known())))
}

// heldLabel is one of a donor's labels that no event has taken.
type heldLabel struct {
	id    paged.Token
	time  int64
	value float64
	ref   paged.Blob
	donor int
	// waits means that its time has passed, and that it waits for its event.
	waits bool
}

// gatherLabels takes each id's labels from one donor, so that none comes twice.
func (g *gathering) gatherLabels() {
	var all []heldLabel
	counts := make([]map[paged.Token]int, len(g.from))
	for i, from := range g.from {
		counts[i] = map[paged.Token]int{}
		for _, label := range from.join.takeLabels(i) {
			counts[i][label.id]++
			all = append(all, label)
		}
	}
	slices.SortStableFunc(all, func(a, b heldLabel) int { return cmp.Compare(a.time, b.time) })
	for _, label := range all {
		if g.donorOf(&label.id, counts) == label.donor {
			from := g.from[label.donor].join
			g.join.holdAgain(label, from.refs.Get(label.ref, &from.scratch), g.clock)
		}
	}
}

// takeLabels empties the inbox, and lists those that were there after those that wait.
func (j *join) takeLabels(donor int) (labels []heldLabel) {
	for _, r := range rowsOf(&j.waiting.Log) {
		labels = append(labels, heldLabel{
			id: paged.Token(r[paged.TokenAt:]), time: r.Int(paged.TimeAt), value: r.Float(waitingValueAt),
			ref: paged.Blob(r.Int(waitingRefAt)), donor: donor, waits: true,
		})
	}
	next := emptierOf(&j.inbox, inboxWidth)
	for r := next(); r != nil; r = next() {
		labels = append(labels, heldLabel{
			id: paged.Token(r[inboxTokenAt:]), time: r.Int(paged.TimeAt), value: r.Float(valueAt),
			ref: paged.Blob(r.Int(inboxRefAt)), donor: donor,
		})
	}
	return labels
}

// donorOf chooses whose labels of an id count: those of the donor that has its event open.
// Without one, shared labels that some donor lacks have been used, by an event that has closed since.
func (g *gathering) donorOf(id *paged.Token, counts []map[paged.Token]int) (chosen int) {
	for i, from := range g.from {
		count := counts[i][*id]
		if _, open := from.join.open.Find(id); open != nil && (g.sharedLabels || count > 0) {
			return i
		}
		if (g.sharedLabels && count < counts[chosen][*id]) || (!g.sharedLabels && count > counts[chosen][*id]) {
			chosen = i
		}
	}
	return chosen
}

// holdAgain takes labels in order of time.
func (j *join) holdAgain(label heldLabel, ref []byte, clock int64) {
	blob := j.refs.Put(ref)
	if _, open := j.open.Find(&label.id); open != nil || !label.waits {
		j.enqueue(max(label.time, clock), j.inbox.Pushed, label.value, blob, &label.id)
		return
	}
	j.wait(&label.id, label.time, label.value, blob)
}
