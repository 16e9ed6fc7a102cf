package batch

import (
	"context"
	"errors"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
)

// This does not compile unless the encoder can take a chunk at once.
const _ = uint(encoder.BatchSize - table.BatchRows)

// eventRun is some events in order of time, which the encoder takes together.
type eventRun struct {
	events []*encoder.Event
	// rows has each event's number in the input.
	rows []int64
	// styles is of these events, and perhaps of others.
	styles advice.Styles

	// Once they are encoded, duplicates are gone from both. For each row that is left, asOf has an
	// entry, and values one for each of the spec's columns. So has support, unless it is nil.
	asOf            []int64
	values, support []float64
}

// stream encodes sorted rows as they are read.
func (r *backfillRun) stream(ctx context.Context) error {
	bind := func(c *chunk) {
		r.bind(c)
		c.run.styles.Set(c.bound)
	}
	previous := encoder.MinTime
	encode := func(c *chunk) error {
		run := &c.run
		run.events = run.events[:0]
		run.rows = run.rows[:0]
		for i, ev := range c.bound {
			if !r.admit(c, i) {
				continue
			}
			if ev.Time < previous {
				return errUnsorted
			}
			previous = ev.Time
			run.events = append(run.events, ev)
			run.rows = append(run.rows, c.first+int64(i))
		}
		run.values = c.added
		return r.encode(run, nil)
	}
	err := r.pass(ctx, "encoding", bind, r.settle(), serial(encode), r.noteIDs(), formatting(spreadValues), r.format(), r.write())
	if err != nil {
		return err
	}
	_, err = r.finish(ctx)
	return err
}

// spreadValues moves the values of a chunk's run from the front of its added columns to their rows, and drops the other rows.
func spreadValues(c *chunk) error {
	rows := c.run.rows
	for i := c.Len() - 1; i >= len(rows); i-- {
		if last := len(rows) - 1; last >= 0 && rows[last] == c.first+int64(i) {
			copy(c.addedTo(i), c.addedTo(last))
			rows = rows[:last]
		} else {
			c.Drop(i)
		}
	}
	return nil
}

// admit drops a row that is at or after --until, looks at the times of any other, and reports whether the row is to be encoded.
func (r *backfillRun) admit(c *chunk, i int) bool {
	ev := c.bound[i]
	if ev == nil {
		return false
	}
	if ev.Time >= r.until {
		c.Drop(i)
		r.summary.AfterUntil++
		return false
	}
	w := r.watching(c.first + int64(i))
	w.Times(ev)
	w.RepeatedHour(r.repeats.InEvent(c.Values(i), ev))
	if r.snapshotRows.Has(c.Values(i)) {
		w.SnapshotRow()
	}
	advice.ForgetImpossible(&r.spec, ev, 0)
	return true
}

// encode takes the next events in order of time. Opened, unless it is nil, is told at
// once of each row that waits for labels, and of the targets for which it does.
func (r *backfillRun) encode(run *eventRun, opened func(row int64, targets uint64) error) error {
	width := r.width
	run.values = resized(run.values, len(run.events)*width)
	if r.options.Noise > 0 || r.options.Visit != nil {
		run.support = resized(run.support, len(run.values))
	}
	// To look for a category in another spelling, the watch needs the categories as of each event.
	isBatch := r.watch.Knows(run.styles)
	if isBatch {
		r.enc.Begin(run.events) // it copies the list, from which duplicates are taken below
	}
	run.asOf = run.asOf[:0]
	for i, ev := range run.events {
		row := run.rows[i]
		result, err := r.encodeEvent(row, ev, isBatch)
		if errors.Is(err, encoder.ErrDuplicate) {
			r.summary.Duplicates++
			continue
		}
		if err == nil && opened != nil && result.Opened != 0 {
			err = opened(row, result.Opened)
		}
		if err != nil {
			return err
		}
		done := len(run.asOf)
		run.events[done] = ev
		run.rows[done] = row
		run.asOf = append(run.asOf, result.AsOf)
		if !isBatch {
			copy(run.values[done*width:], result.Values)
			copy(run.supportOf(done, width), result.Support)
		}
	}
	run.events = run.events[:len(run.asOf)]
	run.rows = run.rows[:len(run.asOf)]
	if isBatch {
		r.enc.End(run.values, run.support)
	}
	for i := 0; i < len(run.rows) && r.options.Noise > 0; i++ {
		r.noise.Add(run.rows[i], run.values[i*width:], run.supportOf(i, width))
	}
	return r.enc.Err()
}

func (run *eventRun) supportOf(i, width int) []float64 {
	if run.support == nil {
		return nil
	}
	return run.support[i*width : (i+1)*width]
}

func (r *backfillRun) encodeEvent(row int64, ev *encoder.Event, isBatch bool) (result encoder.Result, err error) {
	if err := r.feedLabels(ev.Time); err != nil {
		return result, err
	}
	r.latest = ev.Time
	w := r.watching(row)
	r.stragglers.Note(ev.Time, r.at.String)
	if isBatch {
		result, err = r.enc.Admit(ev)
	} else {
		result, err = r.enc.Encode(ev)
	}
	if err != nil {
		return result, err
	}
	if isBatch {
		w.EncodedInKnownStyles(ev)
	} else {
		w.Encoded(ev)
	}
	r.met.Note(ev)
	return result, nil
}

// noteIDs is the stage after encoding that tells r.unmatched of the events. Each costs
// a miss of the cache, which would be a tenth of the encoder's loop.
func (r *backfillRun) noteIDs() stage {
	return checking(func(c *chunk) error {
		for i := 0; i < len(c.run.events) && r.unmatched != nil; i++ {
			if err := r.unmatched.noteEvent(c.run.events[i]); err != nil {
				return err
			}
		}
		return nil
	})
}
