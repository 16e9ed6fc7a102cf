package encoder

import (
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// reading is one question that each event asks of a table. Features that ask the same share it.
type reading struct {
	table *table
	// fields says where the category that is read is in [Event.Fields]. Elsewhere is
	// set if that is not the category that the event teaches.
	fields    []int
	elsewhere bool
	q         float64

	// id, own and all are scratch: the category last read, its totals and everyone's.
	id       uint32
	own, all totals

	batchReading
}

func newReading(t *table, fields []int, q float64) *reading {
	r := &reading{table: t, fields: fields, elsewhere: !slices.Equal(fields, t.dictionary.fields), q: q}
	r.own.sums = make([]float64, t.sums.classes)
	r.all.sums = make([]float64, t.sums.classes)
	if q > 0 {
		r.own.share = newShare(q)
	}
	return r
}

// aim sets the category to read, once the table's dictionary has its current one.
func (r *reading) aim(fields [][]byte) {
	r.id = r.table.dictionary.current
	if r.elsewhere {
		r.find(fields)
	}
}

func (r *reading) find(fields [][]byte) {
	d := r.table.dictionary
	key := d.keyAt(r.fields, fields)
	r.id = d.find(key, paged.Hash(key))
}

// load reads a category's totals, and everyone's, as of now.
func (r *reading) load(id uint32, now int64) { r.table.read(id, now, &r.own, &r.all) }
