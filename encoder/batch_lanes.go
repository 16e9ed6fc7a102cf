package encoder

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder/internal/paged"
	"github.com/streamenc/streamenc/internal/expr"
)

// prepare makes the lanes and their memory. An encoder that is given no batch has neither.
func (b *batch) prepare(e *Encoder) {
	b.encoder = e
	for _, d := range e.dictionaries {
		b.lookUps.add("keys by "+strings.Join(d.names, ","), func() { b.lookUp(d) })
	}
	if e.needsID {
		b.lookUps.add("ids", b.makeTokens)
	}
	for i := range e.columns {
		if c := &e.columns[i]; c.reading != nil {
			c.reading.addColumn(c)
		}
	}
	// A table with an aggregate beside its sums takes longest, and then one with a window.
	tables := slices.Clone(e.tables)
	slices.SortStableFunc(tables, func(t, u *table) int {
		return cmp.Or(len(u.extras)-len(t.extras), cmp.Compare(u.window, t.window))
	})
	for _, t := range tables {
		l := newTableLane(b, e.sourceWith(t), t)
		b.tables.add("totals of "+l.readings[0].columns[0].name, l.catchUp)
	}
	for first := 0; first < BatchSize; first += formulaRows {
		l := &formulaLane{batch: b, first: first, row: make([]float64, len(e.columns))}
		b.formulas.add(fmt.Sprint("formulas from row ", first), l.finish)
	}
}

func (b *batch) makeTokens() {
	b.tokens = b.tokens[:0]
	for _, ev := range b.events {
		b.tokens = append(b.tokens, paged.TokenOf(ev.ID))
	}
}

// lookUp numbers the categories of all the batch's events. It is also the dictionary's
// turn to be tidied: no number may be freed while an event or a change waits with it.
// The collector frees the keys of the events that are then not admitted.
func (b *batch) lookUp(d *dictionary) {
	e := b.encoder
	if d.collecting {
		d.collect(tidyingRows * len(b.events))
	}
	d.numbers = d.numbers[:0]
	for some := range slices.Chunk(b.events, paged.MaxTouch) {
		d.guess(some, len(e.fields))
		for i, ev := range some {
			id := uint32(noCategory)
			if len(ev.Fields) == len(e.fields) {
				id = d.internGuessed(d.keyOf(ev.Fields), i)
			}
			d.numbers = append(d.numbers, id)
		}
	}
	d.guesses = d.guesses[:0]
	for _, r := range e.readings {
		if r.elsewhere && r.table.dictionary == d {
			r.findAll(b.events, len(e.fields))
		}
	}
}

// tableLane makes a table's changes, and reads it for the events between them.
type tableLane struct {
	batch    *batch
	source   *source
	table    *table
	readings []*reading
	// coming is the categories to prefetch, and touched takes the bytes that this reads.
	coming  []uint32
	touched byte
}

func newTableLane(b *batch, s *source, t *table) *tableLane {
	l := &tableLane{batch: b, source: s, table: t}
	for _, r := range s.readings {
		if r.table == t {
			l.readings = append(l.readings, r)
		}
	}
	return l
}

// stride is how many events a table lane prefetches for at a time. The trees of many more would not stay in the cache.
const stride = 64

func (l *tableLane) catchUp() {
	b := l.batch
	due := &l.source.due
	next := 0
	for i := b.answered; i < len(b.admitted); i++ {
		if (i-b.answered)%stride == 0 {
			l.prefetch(i, min(i+stride, len(b.admitted)), next)
		}
		for ; next < len(due.changes) && int(due.changes[next].seenFrom) <= i; next++ {
			l.source.carryOut(l.table, due.changes[next], due.observation(next))
		}
		for _, r := range l.readings {
			r.answer(i, b.admitted[i])
		}
	}
	for ; next < len(due.changes); next++ {
		l.source.carryOut(l.table, due.changes[next], due.observation(next))
	}
	if l.table.sweepAt != notSweeping {
		l.table.sweep(b.encoder.clock, tidyingRows*(len(b.admitted)-b.answered))
	}
}

// prefetch brings into the cache the rows that the admitted events from first to end read. It does the same for the
// changes among them, from the next on: labels that come late, or leave a window. See [Encoder.Prefetch] for why that pays.
func (l *tableLane) prefetch(first, end, next int) {
	t := l.table
	// Few categories stay in the cache by themselves, unless they have trees.
	if t.categories().Count() < worthwhile && len(t.extras) == 0 {
		return
	}
	coming := l.coming[:0]
	for _, r := range l.readings {
		numbers := r.batchNumbers()
		for _, a := range l.batch.admitted[first:end] {
			coming = append(coming, numbers[a.place])
		}
	}
	due := &l.source.due
	// A label that is known at once has the category of an event that has just read it.
	late := l.source.learnsLate()
	for ; next < len(due.changes) && int(due.changes[next].seenFrom) < end; next++ {
		if c := due.changes[next]; (c.kind == leftWindow && c.window == t.window) || (c.kind != leftWindow && late) {
			coming = append(coming, due.observation(next).category(t.column))
		}
	}
	for some := range slices.Chunk(coming, paged.MaxTouch) {
		l.touched += t.touch(some)
	}
	l.coming = coming
}

// formulaRows is the events of one formula lane.
const formulaRows = 128

// formulaLane gathers some events' columns into rows, and works out those that read other columns.
type formulaLane struct {
	batch *batch
	first int
	row   []float64
	env   expr.Env
}

func (l *formulaLane) finish() {
	b := l.batch
	e := b.encoder
	for i := l.first; i < min(l.first+formulaRows, len(b.admitted)); i++ {
		for at := range e.columns {
			switch c := &e.columns[at]; {
			case c.reading == nil:
				l.row[at] = c.fromFormula(b.events[b.admitted[i].place].Inputs, l.row, &l.env)
			case c.parent != noParent:
				kept := &c.reading.kept[i]
				l.row[at] = c.fromTotals(&kept.own, &kept.all, l.row)
			default:
				l.row[at] = c.values[i]
			}
		}
		written := e.written(l.row)
		copy(b.values[i*len(written):(i+1)*len(written)], written)
		if b.support == nil {
			continue
		}
		for at := range e.columns {
			l.row[at] = 0
			if r := e.columns[at].reading; r != nil {
				l.row[at] = r.support[i]
			}
		}
		copy(b.support[i*len(written):(i+1)*len(written)], e.written(l.row))
	}
}
