package encoder

import (
	"container/heap"
	"iter"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// gathering fills one new source from the same source of each donor.
//
// A table tells the observations that it includes by their numbers, and each donor
// has its own. So each table is given a start in time, and includes just those known
// after it. The observations are then numbered anew, in order of time.
type gathering struct {
	*source
	from         []*donorSource
	clock        int64
	sharedLabels bool
	// starts has one for each table. The log takes what is known after logStart.
	starts   []int64
	logStart int64
}

// donorSource is a donor's source, with the one that it is copied into.
type donorSource struct {
	*source
	donor *donor
	into  *source
	// numbers has, for each row of the log from firstNumber on, its number in the
	// new log, or 0. Only a source with a join needs them.
	numbers     []int64
	firstNumber int64
}

func (g *gathering) run() {
	g.findStarts()
	for i, t := range g.tables {
		for _, from := range g.from {
			t.since = max(t.since, from.tables[i].since)
			if t.window == 0 {
				from.giveTotals(from.tables[i], t)
			}
		}
	}
	g.gatherLog()
	g.gatherPending()
	if g.join != nil {
		g.gatherOpenEvents()
		g.gatherLabels()
	}
}

// findStarts gives each table the time of the newest observation that some donor leaves out of it.
func (g *gathering) findStarts() {
	g.starts = slices.Repeat([]int64{math.MinInt64}, len(g.tables))
	for _, from := range g.from {
		for o := range from.applied {
			for i, t := range from.tables {
				if o.number() < t.from {
					g.starts[i] = max(g.starts[i], o.known())
				}
			}
		}
		for i, t := range from.tables {
			if g.target.Default != nil {
				g.starts[i] = max(g.starts[i], t.since-1)
			}
		}
	}
	g.logStart = math.MaxInt64
	for i, t := range g.tables {
		if t.window > 0 {
			g.logStart = min(g.logStart, g.starts[i])
		}
	}
}

// applied visits the standing labels, and the part of the log that some table leaves out.
// It passes over a label that no table wants: an earlier regrouping has left that out
// of the log, however new it is, so its number says nothing of where a table starts.
func (s *source) applied(yield func(observation) bool) {
	var end int64
	for _, t := range s.tables {
		end = max(end, t.from)
	}
	for number, r := range rowsOf(&s.log) {
		if number >= end {
			break
		}
		if !yield(observation(r)) {
			return
		}
	}
	if s.join == nil {
		return
	}
	for _, r := range rowsOf(&s.join.standing) {
		if o := observation(r); !math.IsNaN(o.value()) && s.wants(o) && !yield(o) {
			return
		}
	}
}

// numberBefore is the number of an observation that is not in the new log. Those
// numbers are below the log's, and order it only against the tables' starts.
func (g *gathering) numberBefore(known int64) (number int64) {
	for _, start := range g.starts {
		if start < known {
			number++
		}
	}
	return number
}

// gatherLog also makes the tables that have a window, by teaching them their observations again.
func (g *gathering) gatherLog() {
	for range len(g.tables) + 1 {
		g.log.Skip()
	}
	for i, t := range g.tables {
		t.from = g.log.Tail()
		if g.starts[i] < g.logStart {
			t.from = g.numberBefore(g.starts[i] + 1)
		}
	}
	logs := make([]rowReader, len(g.from))
	for i, from := range g.from {
		logs[i] = readerOf(&from.log)
		from.firstNumber, _ = from.log.Front()
	}
	for i, r := range inOrderOfTime(logs) {
		old := observation(r)
		if old.known() <= g.logStart || !g.from[i].translate(g.scratch, old) {
			continue
		}
		number, added := g.log.Push()
		copy(added, g.scratch)
		added.SetInt(paged.OrderAt, number)
		g.from[i].noteNumber(old.number(), number)
		g.teachWindows(g.scratch, number)
		g.sealer.tick()
	}
}

func (g *gathering) teachWindows(o observation, number int64) {
	for i, t := range g.tables {
		id := o.category(t.column)
		switch {
		case o.known() <= g.starts[i]:
			t.from = number + 1
		case t.window > 0 && id != noCategory && !g.replacedBefore(o, g.clock):
			t.learn(id, o.known(), o.value(), o.weight())
		}
	}
}

func (d *donorSource) noteNumber(old, number int64) {
	if d.join != nil {
		d.numbers = append(d.numbers, make([]int64, old-d.firstNumber-int64(len(d.numbers)))...)
		d.numbers = append(d.numbers, number)
	}
}

// newNumber returns an observation's in the new log, or 0 if it is not there.
func (d *donorSource) newNumber(old int64) int64 {
	if at := old - d.firstNumber; at >= 0 && at < int64(len(d.numbers)) {
		return d.numbers[at]
	}
	return 0
}

func (g *gathering) gatherPending() {
	queues := make([]rowReader, len(g.from))
	for i, from := range g.from {
		queues[i] = emptierOf(&from.pending, len(g.scratch))
	}
	for i, r := range inOrderOfTime(queues) {
		from := g.from[i]
		if !from.translate(g.scratch, observation(r)) {
			continue
		}
		g.takeBackEarlyDefault(from, g.scratch)
		paged.Row(g.scratch).SetInt(paged.OrderAt, g.pending.Pushed)
		g.pending.Push(paged.Row(g.scratch))
		g.sealer.tick()
	}
}

// takeBackEarlyDefault retracts the default that o is to replace, if that is from
// before a table's new start. The label will then not take it back itself.
func (g *gathering) takeBackEarlyDefault(from *donorSource, o observation) {
	gap := g.gap(o)
	for i, t := range g.tables {
		id := o.category(t.column)
		if due := o.known() + gap; gap < 0 && t.window == 0 && id != noCategory && from.tables[i].since <= due && due < t.since {
			t.retractIfKept(id, due, *g.target.Default, o.weight())
		}
	}
}

func (t *table) retractIfKept(id uint32, known int64, value, weight float64) {
	if t.categories().Get(int64(id)) != nil {
		t.retract(id, known, value, weight)
	}
}

// translate copies an observation with the new source's numbers for its categories.
// It reports false if that belongs to a key that is not taken, or can teach nothing.
func (d *donorSource) translate(into, o observation) bool {
	return !d.isOthers(o) && d.renumber(into, o)
}

// isOthers reports whether an observation's key is known, and is not taken.
func (d *donorSource) isOthers(o observation) bool {
	for _, t := range d.tables {
		if text, found := textOf(t.dictionary, o.category(t.column)); found {
			return !d.donor.keeps(t.dictionary, text)
		}
	}
	return false
}

// renumber reports whether the copy can teach any table.
func (d *donorSource) renumber(into, o observation) bool {
	copy(into, o)
	for i, slot := range d.slots {
		id := uint32(noCategory)
		if text, found := textOf(slot.dictionary, o.category(slot.column)); found {
			id = d.into.slots[i].dictionary.intern(text)
		}
		paged.Row(into).SetID(categoriesAt+4*slot.column, id)
	}
	if d.values == nil {
		return d.into.wants(into)
	}
	value := into.category(d.slots[0].column)
	paged.Row(into).SetFloat(valueAt, float64(value))
	return value != noCategory && d.into.wants(into)
}

// gatherAccepted takes every donor's ids, since an id does not say whose it is. An id that several
// have gets only its newest row, as a sealed log could not tell which of two is the newer.
func (e *Encoder) gatherAccepted(donors []*donor) {
	logs := make([]rowReader, len(donors))
	for i, d := range donors {
		logs[i] = readerOf(&d.accepted.Log)
	}
	for from, r := range inOrderOfTime(logs) {
		id := (*paged.Token)(r[paged.TokenAt:])
		time := r.Int(paged.TimeAt)
		hasNewer := func(d *donor) bool {
			_, other := d.accepted.Find(id)
			return other != nil && other.Int(paged.TimeAt) > time
		}
		if slices.ContainsFunc(donors[:from], hasNewer) || slices.ContainsFunc(donors[from+1:], hasNewer) {
			continue
		}
		// An earlier split has left a copy in each donor.
		if e.accepted.AddIfNew(id, time) {
			e.checkRoom(&e.accepted)
			e.sealer.tick()
		}
	}
}

func rowsOf(log *paged.Log) iter.Seq2[int64, paged.Row] {
	return func(yield func(int64, paged.Row) bool) {
		for number, r := log.Front(); r != nil && yield(number, r); {
			number, r = log.Next(number + 1)
		}
	}
}

// rowReader returns a copy of its next row, valid until its next call, or nil at the end.
type rowReader func() paged.Row

func readerOf(log *paged.Log) rowReader {
	var at int64
	var copied paged.Row
	return func() paged.Row {
		number, r := log.Next(at)
		if r == nil {
			return nil
		}
		at = number + 1
		copied = append(copied[:0], r...)
		return copied
	}
}

func emptierOf(queue *paged.Queue, width int) rowReader {
	popped := make(paged.Row, width)
	return func() paged.Row {
		if queue.Count() == 0 || !queue.Pop(popped, math.MaxInt64) {
			return nil
		}
		return popped
	}
}

// inOrderOfTime visits the rows of sorted readers, each with its reader's place, which also breaks ties.
func inOrderOfTime(readers []rowReader) iter.Seq2[int, paged.Row] {
	return func(yield func(int, paged.Row) bool) {
		var all nextRows
		for i, next := range readers {
			if r := next(); r != nil {
				heap.Push(&all, nextRow{i, r})
			}
		}
		for len(all) > 0 && yield(all[0].reader, all[0].row) {
			all[0].row = readers[all[0].reader]()
			if all[0].row == nil {
				heap.Pop(&all)
			} else {
				heap.Fix(&all, 0)
			}
		}
	}
}

type nextRow struct {
	reader int
	row    paged.Row
}

// nextRows is a [heap.Interface].
type nextRows []nextRow

func (h *nextRows) Len() int      { return len(*h) }
func (h *nextRows) Swap(i, j int) { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *nextRows) Push(r any)    { *h = append(*h, r.(nextRow)) }

func (h *nextRows) Less(i, j int) bool {
	a, b := (*h)[i], (*h)[j]
	if a.row.Int(paged.TimeAt) != b.row.Int(paged.TimeAt) {
		return a.row.Int(paged.TimeAt) < b.row.Int(paged.TimeAt)
	}
	return a.reader < b.reader
}

func (h *nextRows) Pop() any {
	*h = (*h)[:len(*h)-1]
	return nil
}
