package report

import (
	"context"
	"iter"
	"math"

	"github.com/streamenc/streamenc/internal/spill"
)

// work is the sorting and reading behind the figures, which may go through files.
// After a failure every loop ends early, and no figure may be used: check err.
type work struct {
	ctx    context.Context
	memory int
	err    error
}

// ok keeps the first error, and reports whether there has been none.
func (w *work) ok(err error) bool {
	if w.err == nil {
		w.err = err
	}
	if w.err == nil {
		w.err = w.ctx.Err()
	}
	return w.err == nil
}

func (w *work) next(reader *spill.Reader) (spill.Record, bool) {
	record, err := reader.Next()
	return record, w.ok(err)
}

// sample is a row's value, its outcome and its weight.
type sample struct {
	x, y, w float64
	// yRank is the mid-rank of y, where a correlation needs it.
	yRank float64
}

func (s *sample) read(record spill.Record) {
	s.x = record.Float()
	s.y = record.Float()
	s.w = record.Float()
	s.yRank = record.Float()
}

// ranking is samples in order of x, and equal ones in the order of their rows. It must be closed.
type ranking struct {
	work    *work
	samples *spill.Log
}

func (r ranking) close() { r.samples.Close() }

func (r ranking) len() int { return int(r.samples.Count()) }

// rank sorts one sample for each row.
func rank[Row any](w *work, rows iter.Seq[Row], sampleOf func(Row) sample) ranking {
	sorter := spill.NewSorter(w.memory)
	defer sorter.Close()
	var record spill.Record
	for row := range rows {
		s := sampleOf(row)
		record = record[:0]
		record.PutFloat(s.x)
		record.PutFloat(s.y)
		record.PutFloat(s.w)
		record.PutFloat(s.yRank)
		if !w.ok(sorter.Add(sortKey(s.x), record)) {
			break
		}
	}
	r := ranking{w, spill.NewLog(w.memory)}
	for err := sorter.Finish(); w.ok(err) && sorter.Key() != spill.Exhausted; err = sorter.Advance() {
		w.ok(r.samples.Add(sorter.Record()))
	}
	return r
}

// sortKey returns an integer that sorts as x does. Both zeros have the same.
func sortKey(x float64) int64 {
	key := int64(math.Float64bits(math.Abs(x)))
	if x < 0 {
		return -key
	}
	return key
}

func (r ranking) all() iter.Seq[*sample] { return rowsOf(r.work, r.samples, new(sample)) }

// tie is a run of samples with equal x.
type tie struct {
	x      float64
	count  int
	weight float64
	// middle is the weight before the run's middle: its mid-rank.
	middle float64
}

// ties yields each run.
func (r ranking) ties() iter.Seq[tie] {
	return func(yield func(tie) bool) {
		var run tie
		before := 0.0
		for s := range r.all() {
			if run.count > 0 && s.x != run.x {
				if !yield(run) {
					return
				}
				before += run.weight
				run = tie{}
			}
			run.x = s.x
			run.count++
			run.weight += s.w
			run.middle = before + run.weight/2
		}
		if run.count > 0 {
			yield(run)
		}
	}
}

// tied yields each sample with its run. A run may be most of the rows, so it is read twice and not kept.
func (r ranking) tied() iter.Seq2[sample, tie] {
	return func(yield func(sample, tie) bool) {
		reader := r.samples.NewReader()
		var s sample
		for run := range r.ties() {
			for range run.count {
				record, ok := r.work.next(reader)
				if !ok {
					return
				}
				s.read(record)
				if !yield(s, run) {
					return
				}
			}
		}
	}
}
