package batch

import (
	"context"
	"errors"
	"math"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
)

// sortAndJoin sorts the events by time, encodes them, sorts the results by row,
// and joins them to a second reading of the input. Only the fields that the
// encoder needs go through the temporary files, never whole rows.
func (r *backfillRun) sortAndJoin(ctx context.Context) error {
	events := newSorter(r.options.SortMemory)
	defer events.close()
	if err := r.sortEvents(ctx, events); err != nil {
		return err
	}
	results := r.newResults()
	defer results.close()
	if err := r.encodeSorted(ctx, events, results); err != nil {
		return err
	}
	events.close()
	rebind := func(*chunk) error { return nil }
	if r.options.Visit != nil {
		// The first reading dealt with the bad rows, and they have no result.
		rebind = func(c *chunk) error { return r.bindRows(c, func(*table.Batch, int, error) error { return nil }) }
	}
	if err := r.pass(ctx, "writing", rebind, results.join, r.write); err != nil {
		return err
	}
	if results.values.key != exhausted {
		return errInputChanged
	}
	return nil
}

var errInputChanged = errors.New("the input changed while it was being read; try again when nothing is writing to it")

func (r *backfillRun) sortEvents(ctx context.Context, events *sorter) error {
	var record packed
	previous := encoder.MinTime
	err := r.pass(ctx, "sorting", r.bind, func(c *chunk) error {
		for i := range c.events {
			if !r.admit(c, i) {
				continue
			}
			ev := &c.events[i]
			if ev.Time < previous {
				r.summary.Unsorted = true
			}
			previous = ev.Time
			if r.sorted == nil {
				r.sorted = shapeOf(ev)
			}
			record = record[:0]
			record.putInt(c.first + int64(i))
			record.putEvent(ev)
			if err := events.add(ev.Time, record); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return events.finish()
}

func (r *backfillRun) encodeSorted(ctx context.Context, events *sorter, results *results) error {
	ev := r.sorted
	for done := int64(0); events.key != exhausted; done++ {
		if done%4096 == 0 {
			r.Progress("encoding", done, events.count)
			if ctx.Err() != nil {
				return ctx.Err()
			}
		}
		record := packed(events.record)
		row := record.int()
		ev.Time = events.key
		record.event(ev)
		result, ok, err := r.encode(row, ev)
		if ok {
			err = results.add(row, result)
		}
		if err == nil {
			err = events.advance()
		}
		if err != nil {
			return err
		}
	}
	end, err := r.finish()
	if err != nil {
		return err
	}
	return results.finish(end)
}

// results holds what the encoder gave, to be read back by row.
type results struct {
	options *Backfill
	values  *sorter
	// streams has an entry for each target: nil unless its final labels are wanted.
	streams []*finalLabels
	record  packed
	end     int64
	row     Row
	// err is from a hook, which cannot return one.
	err error
}

// finalLabels has the label that each event of one target closed with, by row.
type finalLabels struct {
	// open has the rows of the open events, oldest first, which is how they close.
	open   []int64
	labels *sorter
}

func (r *backfillRun) newResults() *results {
	b := r.options
	columns := len(b.Spec.Columns())
	targets := len(b.Spec.Targets)
	s := &results{options: b, values: newSorter(b.SortMemory), streams: make([]*finalLabels, targets), row: Row{
		Values: make([]float64, columns), Support: make([]float64, columns), Labels: make([]float64, targets), Mature: make([]bool, targets),
	}}
	if !b.WithLabels && b.Visit == nil {
		return s
	}
	for _, i := range streamsOf(b.Spec) {
		s.streams[i] = &finalLabels{labels: newSorter(b.SortMemory)}
	}
	r.enc.Hooks.Closed = func(target int, label float64, _ bool) {
		stream := s.streams[target]
		s.record = s.record[:0]
		if s.err == nil {
			s.record.putFloat(label)
			s.err = stream.labels.add(stream.open[0], s.record)
		}
		stream.open = stream.open[1:]
	}
	return s
}

func (s *results) add(row int64, result encoder.Result) error {
	for i, stream := range s.streams {
		if stream != nil && result.Opened&(1<<i) != 0 {
			stream.open = append(stream.open, row)
		}
	}
	s.record = s.record[:0]
	s.record.putInt(result.AsOf)
	for i, v := range result.Values {
		s.record.putFloat(v)
		if s.options.Visit != nil {
			s.record.putFloat(result.Support[i])
		}
	}
	return errors.Join(s.err, s.values.add(row, s.record))
}

func (s *results) finish(end int64) error {
	s.end = end
	for _, stream := range s.streams {
		if stream != nil && s.err == nil {
			s.err = stream.labels.finish()
		}
	}
	return errors.Join(s.err, s.values.finish())
}

// join is the stage that gives each row its result, and drops the rows with none.
func (s *results) join(c *chunk) error {
	for i := range c.Len() {
		s.row.Number = c.first + int64(i)
		if s.values.key != s.row.Number {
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
		for target, label := range s.row.Event.Labels {
			if s.streams[target] == nil {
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
	record := packed(s.values.record)
	at := record.int()
	for i := range s.row.Values {
		s.row.Values[i] = record.float()
		if s.options.Visit != nil {
			s.row.Support[i] = record.float()
		}
	}
	added = added[copy(added, s.row.Values):]
	for target, stream := range s.streams {
		if stream == nil {
			continue
		}
		label := math.NaN()
		if stream.labels.key == s.row.Number {
			record = stream.labels.record
			label = record.float()
			if err := stream.labels.advance(); err != nil {
				return err
			}
		}
		mature := at+s.options.Spec.Targets[target].Stream.Horizon.Microseconds() < s.end
		s.row.Labels[target] = label
		s.row.Mature[target] = mature
		if s.options.WithLabels {
			added[0] = label
			added[1] = 0
			if mature {
				added[1] = 1
			}
			added = added[2:]
		}
	}
	return s.values.advance()
}

func (s *results) close() {
	s.values.close()
	for _, stream := range s.streams {
		if stream != nil {
			stream.labels.close()
		}
	}
}
