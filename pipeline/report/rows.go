package report

import (
	"iter"
	"math"

	"github.com/streamenc/streamenc/internal/spill"
)

// collectedRow is what the backfill gave for one row of the input.
type collectedRow struct {
	time int64
	// labels has an entry for each scored target.
	labels []finalLabel
	// values has the columns up to the last baseline's, and unseen an entry for each of the spec's features.
	values []float64
	unseen []bool
	fields [][]byte
}

// finalLabel is the one that a row ends with, for one target.
type finalLabel struct {
	label, weight float64
	mature        bool
}

func (l finalLabel) labelled() bool { return !math.IsNaN(l.label) && l.weight != 0 }

func (r *collectedRow) appendTo(record spill.Record) spill.Record {
	record.PutInt(r.time)
	for _, l := range r.labels {
		record.PutFloat(l.label)
		record.PutFloat(l.weight)
		record.PutBool(l.mature)
	}
	for _, v := range r.values {
		record.PutFloat(v)
	}
	for _, unseen := range r.unseen {
		record.PutBool(unseen)
	}
	for _, field := range r.fields {
		record.PutBytes(field)
	}
	return record
}

// read needs slices of the right lengths.
func (r *collectedRow) read(record spill.Record) {
	r.time = record.Int()
	for i := range r.labels {
		r.labels[i] = finalLabel{label: record.Float(), weight: record.Float(), mature: record.Bool()}
	}
	for i := range r.values {
		r.values[i] = record.Float()
	}
	for i := range r.unseen {
		r.unseen[i] = record.Bool()
	}
	for i := range r.fields {
		r.fields[i] = record.Bytes()
	}
}

// encoding is a way to compute the features.
type encoding int

const (
	strictlyPrior encoding = iota
	naive
	encodings
)

// scoredRow is a row that counts, with what could be worked out only once all were known.
type scoredRow struct {
	label, weight float64
	// labelRank is the label's mid-rank, for a continuous target.
	labelRank float64
	values    [encodings][]float64
	// categories has the row's number in those of each of the spec's features.
	categories []uint32
}

func (r *scoredRow) appendTo(record spill.Record) spill.Record {
	record.PutFloat(r.label)
	record.PutFloat(r.weight)
	record.PutFloat(r.labelRank)
	for _, values := range r.values {
		for _, v := range values {
			record.PutFloat(v)
		}
	}
	for _, number := range r.categories {
		record.PutInt(int64(number))
	}
	return record
}

// read needs slices of the right lengths.
func (r *scoredRow) read(record spill.Record) {
	r.label = record.Float()
	r.weight = record.Float()
	r.labelRank = record.Float()
	for _, values := range r.values {
		for i := range values {
			values[i] = record.Float()
		}
	}
	for i := range r.categories {
		r.categories[i] = uint32(record.Int())
	}
}

// collectedRows visits all rows. Each is valid until the next.
func (a *analysis) collectedRows() iter.Seq[*collectedRow] {
	return rowsOf(a.work, a.rows, &collectedRow{
		labels: make([]finalLabel, len(a.targets)),
		values: make([]float64, a.stride),
		unseen: make([]bool, len(a.watched)),
		fields: make([][]byte, len(a.spec.Fields())),
	})
}

func (a *analysis) newScoredRow() *scoredRow {
	row := &scoredRow{categories: make([]uint32, len(a.watched))}
	row.values[strictlyPrior] = make([]float64, a.stride)
	row.values[naive] = make([]float64, len(a.spec.Columns()))
	return row
}

// scoredRows visits those that count. Each is valid until the next.
func (a *analysis) scoredRows() iter.Seq[*scoredRow] {
	return rowsOf(a.work, a.scored, a.newScoredRow())
}

func rowsOf[Row interface{ read(spill.Record) }](w *work, log *spill.Log, row Row) iter.Seq[Row] {
	return func(yield func(Row) bool) {
		reader := log.NewReader()
		for range log.Count() {
			record, ok := w.next(reader)
			if !ok {
				return
			}
			row.read(record)
			if !yield(row) {
				return
			}
		}
	}
}
