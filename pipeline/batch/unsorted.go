package batch

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/internal/finallabel"
)

// sortAndJoin sorts the events by time, encodes them, sorts the results by row,
// and joins them to a second reading of the input. Only the fields that the
// encoder needs go through the temporary files, never whole rows.
func (r *backfillRun) sortAndJoin(ctx context.Context) error {
	events := spill.NewSorter(r.options.SortMemory)
	defer events.Close()
	if err := r.sortEvents(ctx, events); err != nil {
		return err
	}
	results := r.newResults()
	defer results.close()
	if err := r.encodeSorted(ctx, events, results); err != nil {
		return err
	}
	events.Close()
	var rebind func(*chunk)
	if r.options.Visit != nil {
		rebind = r.bindRows // the first reading dealt with the bad rows, and they have no result
	}
	if err := r.pass(ctx, "writing", rebind, serial(results.join), r.format(), r.write()); err != nil {
		return err
	}
	if results.values.Key() != spill.Exhausted {
		return errInputChanged
	}
	return nil
}

var errInputChanged = errors.New("the input changed while it was being read; try again when nothing is writing to it")

func (r *backfillRun) sortEvents(ctx context.Context, events *spill.Sorter) error {
	var record spill.Record
	previous := encoder.MinTime
	err := r.pass(ctx, "sorting", r.bind, r.settle(), serial(func(c *chunk) error {
		for i := range c.events {
			if !r.admit(c, i) {
				continue
			}
			ev := &c.events[i]
			if ev.Time < previous {
				r.summary.Unsorted = true
			}
			previous = ev.Time
			if r.shape == nil {
				r.shape = shapeOf(ev)
			}
			record = record[:0]
			record.PutInt(c.first + int64(i))
			putEvent(&record, ev)
			if err := events.Add(ev.Time, record); err != nil {
				return err
			}
		}
		return nil
	}))
	if err != nil {
		return err
	}
	return events.Finish()
}

// mostRunBytes bounds the sorted records in one chunk.
const mostRunBytes = 1 << 20

func (r *backfillRun) encodeSorted(ctx context.Context, events *spill.Sorter, results *results) error {
	var done int64
	take := func(c *chunk) error {
		if events.Key() == spill.Exhausted {
			return errNoMore
		}
		r.Progress("encoding", done, events.Count())
		c.scratch = c.scratch[:0]
		c.events = c.events[:0]
		for events.Key() != spill.Exhausted && len(c.events) < encoder.BatchSize && len(c.scratch) < mostRunBytes {
			c.events = slices.Grow(c.events, 1)[:len(c.events)+1]
			c.events[len(c.events)-1].Time = events.Key()
			c.scratch = append(c.scratch, events.Record()...)
			if err := events.Advance(); err != nil {
				return err
			}
		}
		done += int64(len(c.events))
		return nil
	}
	encode := func(c *chunk) error { return r.encode(&c.run, results.open) }
	if err := runStages(ctx, take, decoding(r.unpack), serial(encode), r.noteIDs(), writing(results.add)); err != nil {
		return err
	}
	end, err := r.finish(ctx)
	if err != nil {
		return err
	}
	return results.finish(end)
}

// unpack makes a chunk's run from the sorted records in its scratch. Its events have only their times.
func (r *backfillRun) unpack(c *chunk) error {
	run := &c.run
	run.events = run.events[:0]
	run.rows = run.rows[:0]
	records := spill.Record(c.scratch)
	for i := range c.events {
		run.rows = append(run.rows, records.Int())
		readEvent(&records, &c.events[i], r.shape)
		run.events = append(run.events, &c.events[i])
	}
	run.styles.Set(run.events)
	return nil
}

// results holds what the encoder gave, to be read back by row.
type results struct {
	options *Backfill
	values  *spill.Sorter
	// labels is nil unless final labels are wanted.
	labels *finallabel.Tracker
	record spill.Record
	row    Row
}

func (r *backfillRun) newResults() *results {
	b := r.options
	columns := len(b.Spec.Columns())
	targets := len(b.Spec.Targets)
	s := &results{options: b, values: spill.NewSorter(b.SortMemory), row: Row{
		Values: make([]float64, columns), Support: make([]float64, columns), Labels: make([]float64, targets), Mature: make([]bool, targets),
	}}
	if b.wantsFinalLabels() {
		s.labels = finallabel.Track(r.enc, b.SortMemory)
	}
	return s
}

// open notes a row that waits for the labels of some targets.
func (s *results) open(row int64, targets uint64) error {
	if s.labels == nil {
		return nil
	}
	return s.labels.Opened(row, targets)
}

// add is the stage that keeps the values of a chunk's run.
func (s *results) add(c *chunk) error {
	run := &c.run
	width := len(s.row.Values)
	for i, row := range run.rows {
		s.record = s.record[:0]
		s.record.PutInt(run.asOf[i])
		for at := i * width; at < (i+1)*width; at++ {
			s.record.PutFloat(run.values[at])
			if s.options.Visit != nil {
				s.record.PutFloat(run.support[at])
			}
		}
		if err := s.values.Add(row, s.record); err != nil {
			return err
		}
	}
	return nil
}

func (s *results) finish(end int64) error {
	if s.labels != nil {
		if err := s.labels.Finish(end); err != nil {
			return err
		}
	}
	return s.values.Finish()
}

// join is the stage that gives each row its result, and drops the rows with none.
func (s *results) join(c *chunk) error {
	for i := range c.Len() {
		s.row.Number = c.first + int64(i)
		if s.values.Key() != s.row.Number {
			c.Drop(i)
			continue
		}
		if err := s.readRow(c.addedTo(i)); err != nil {
			return err
		}
		if s.options.Visit == nil {
			continue
		}
		s.row.Event = &c.events[i]
		advice.ForgetImpossible(&s.options.Spec, s.row.Event, 0)
		for target, label := range s.row.Event.Labels {
			if s.options.Spec.Targets[target].Stream == nil {
				s.row.Labels[target] = finalLabel(&s.options.Spec.Targets[target], label)
				s.row.Mature[target] = true
			}
		}
		if err := s.options.Visit(&s.row); err != nil {
			return err
		}
	}
	return nil
}

// finalLabel is the label that stands in the end, of those that come with their event.
func finalLabel(t *encoder.Target, label encoder.Label) float64 {
	if t.Default != nil && (math.IsNaN(label.Value) || label.KnownAt == encoder.Never) {
		return *t.Default
	}
	return label.Value
}

// readRow takes the next result into s.row, and into the row's added columns.
func (s *results) readRow(added []float64) error {
	record := s.values.Record()
	at := record.Int()
	for i := range s.row.Values {
		s.row.Values[i] = record.Float()
		if s.options.Visit != nil {
			s.row.Support[i] = record.Float()
		}
	}
	added = added[copy(added, s.row.Values):]
	if s.labels != nil {
		if err := s.labels.Read(s.row.Number, at, s.row.Labels, s.row.Mature); err != nil {
			return err
		}
	}
	if s.options.WithLabels {
		s.labels.AppendColumns(added[:0], s.row.Labels, s.row.Mature)
	}
	return s.values.Advance()
}

func (s *results) close() {
	s.values.Close()
	if s.labels != nil {
		s.labels.Close()
	}
}
