package encoder

import (
	"errors"
	"reflect"
	"slices"
	"sync"

	"github.com/streamenc/streamenc/internal/expr"
)

// Model is frozen totals: it encodes any number of rows, learns from none, and
// has no clock. It is safe for concurrent use.
type Model struct {
	// empty is an encoder that has seen nothing, kept for its tables and columns.
	empty *Encoder
	// frozen has an entry for each of empty's readings.
	frozen  []*frozenTable
	tableOf []int // by column, or -1 for a formula
	asOf    int64
}

// frozenTable is one table's totals. Entry 0 is all zeros, for the categories never seen.
type frozenTable struct {
	all     totals
	entries map[string]int
	// numbers holds n, the variance, the statistic and the sums of each entry.
	numbers []float64
	width   int
}

const frozenSumsAt = 3

// read points into at an entry's numbers.
func (t *frozenTable) read(entry int, into *totals) {
	numbers := t.numbers[entry*t.width : (entry+1)*t.width]
	into.n = numbers[0]
	into.variance = numbers[1]
	into.statistic = numbers[2]
	into.sums = numbers[frozenSumsAt:]
}

// offer sets a category's totals, unless it already has heavier ones. Shards that
// started from one seed all hold its categories, but only the shard that owns
// one has gone on learning about it.
func (t *frozenTable) offer(key []byte, own *totals) {
	entry := t.entries[string(key)]
	if entry == 0 {
		entry = len(t.entries) + 1
		t.entries[string(key)] = entry
		t.numbers = append(t.numbers, make([]float64, t.width)...)
	}
	if numbers := t.numbers[entry*t.width:]; own.n > numbers[0] {
		numbers[0] = own.n
		numbers[1] = own.variance
		numbers[2] = own.statistic
		copy(numbers[frozenSumsAt:], own.sums)
	}
}

func newModel(spec Spec) (*Model, error) {
	empty, err := New(spec)
	if err != nil {
		return nil, err
	}
	m := &Model{empty: empty, asOf: unstarted}
	for _, r := range empty.readings {
		classes := r.table.sums.classes
		m.frozen = append(m.frozen, &frozenTable{
			all: totals{sums: make([]float64, classes)}, entries: map[string]int{},
			numbers: make([]float64, frozenSumsAt+classes), width: frozenSumsAt + classes,
		})
	}
	for _, c := range empty.columns {
		m.tableOf = append(m.tableOf, slices.Index(empty.readings, c.reading))
	}
	return m, nil
}

// Freeze returns a model that gives what an event just after the clock would
// get. It takes one encoder, or one for each shard of a pipeline, and advances
// them to a microsecond after the latest clock, to take in the labels known at it.
func Freeze(shards ...*Encoder) (*Model, error) {
	if len(shards) == 0 {
		return nil, errors.New("there is no encoder to freeze")
	}
	clock := unstarted
	for _, e := range shards {
		clock = max(clock, e.clock)
		if !reflect.DeepEqual(e.spec, shards[0].spec) {
			return nil, errors.New("the shards' features differ; let all of them run with one config, then try again")
		}
	}
	for _, e := range shards {
		if clock != unstarted {
			e.Advance(clock + 1)
		}
		if err := e.Err(); err != nil {
			return nil, err
		}
	}
	return freeze(shards), nil
}

func freeze(shards []*Encoder) *Model {
	m, _ := newModel(shards[0].spec) // the callers have checked the spec
	for _, e := range shards {
		m.asOf = e.clock
		for i, frozen := range m.frozen {
			r := e.readings[i]
			d := r.table.dictionary
			// Sharded features cannot use the totals over all categories, so any shard's will do.
			r.load(noCategory, e.clock)
			frozen.all = totals{n: r.all.n, sums: slices.Clone(r.all.sums), variance: r.all.variance}
			for id, key := range d.keys.All() {
				r.load(uint32(id), e.clock)
				if r.own.n > 0 {
					frozen.offer(d.key(key), &r.own)
				}
			}
		}
	}
	return m
}

// Spec returns what the model computes.
func (m *Model) Spec() Spec { return m.empty.Spec() }

// AsOf returns the time at which a stream's totals were frozen, and false for a fitted model.
func (m *Model) AsOf() (int64, bool) { return m.asOf, m.asOf != unstarted }

// Categories counts the model's totals, over all its features.
func (m *Model) Categories() (n int) {
	for _, t := range m.frozen {
		n += len(t.entries)
	}
	return n
}

// Transform appends a row's [Spec.Columns] to dst. Fields must have one entry
// for each of [Spec.Fields]. A category never seen gets the prior from a Mean,
// and 0 or null from the other kinds. Expressions see each of the row's fields as null.
func (m *Model) Transform(dst []float64, fields [][]byte) []float64 {
	return m.TransformEvent(dst, &Event{Fields: fields})
}

// TransformEvent is [Model.Transform] for an event, of which only Fields and Inputs matter.
func (m *Model) TransformEvent(dst []float64, ev *Event) []float64 { return m.transform(dst, ev, nil) }

// transform counts in unseen, if that is set, each column whose category the model lacks.
func (m *Model) transform(dst []float64, ev *Event, unseen []int64) []float64 {
	start := len(dst)
	scratch := transformScratches.Get().(*transformScratch)
	for i := range m.empty.columns {
		c := &m.empty.columns[i]
		if c.formula != nil {
			dst = append(dst, c.fromFormula(m.empty.inputsOf(ev), dst[start:], &scratch.env))
			continue
		}
		t := m.frozen[m.tableOf[i]]
		entry := t.entries[string(scratch.keys.keyAt(c.reading.fields, ev.Fields))]
		if entry == 0 && unseen != nil {
			unseen[i]++
		}
		t.read(entry, &scratch.own)
		dst = append(dst, c.fromTotals(&scratch.own, &t.all, dst[start:]))
	}
	transformScratches.Put(scratch)
	return dst[:start+len(m.empty.written(dst[start:]))]
}

// transformScratch is what one call of Transform writes. A model is shared
// between goroutines, so it cannot hold this itself.
type transformScratch struct {
	keys dictionary
	own  totals
	env  expr.Env
}

var transformScratches = sync.Pool{New: func() any { return new(transformScratch) }}
