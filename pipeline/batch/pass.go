package batch

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/lookalike"
)

// chunk is a batch of rows on its way through the stages of a pass.
type chunk struct {
	table.Batch
	// first is the number of the first row, counted from 0 over the whole input.
	first   int64
	events  []encoder.Event
	scratch []byte
	// bound has each row's event, or nil. Faults has the rows with none, in order.
	bound  []*encoder.Event
	faults []rowFault
	sieve  lookalike.Sieve
	// run has the events that go to the encoder.
	run eventRun
	// added holds the output's own columns, width for each row.
	added []float64
	width int
}

// rowFault is a row that could not be read, or else that binding failed for with err.
type rowFault struct {
	row int
	err error
}

func (c *chunk) addedTo(i int) []float64 { return c.added[i*c.width : (i+1)*c.width] }

// resized returns a slice of a length, which keeps what it can of another, and its memory.
func resized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// pass reads the input through once. Decode may be nil. It gets each chunk as soon as that is
// parsed, which may be before an error is found in it. The stages get only those with none.
func (j *job) pass(ctx context.Context, name string, decode func(*chunk), stages ...stage) error {
	reader := j.in.NewReader()
	defer func() { _ = reader.Close() }() // nothing was written, so nothing can be lost
	size := j.in.Size()
	var rows int64
	cut := func(c *chunk) error {
		err := reader.Cut(&c.Batch)
		if errors.Is(err, io.EOF) {
			return errNoMore
		}
		c.first = rows
		rows += int64(c.Len())
		return err
	}
	parse := func(c *chunk) error {
		c.Parse()
		c.width = len(j.columns)
		c.added = resized(c.added, c.Len()*c.width)
		if decode != nil {
			decode(c)
		}
		return nil
	}
	check := func(c *chunk) error {
		if err := reader.Check(&c.Batch); err != nil {
			return err
		}
		j.Progress(name, c.Progress, size)
		return nil
	}
	return runStages(ctx, cut, append([]stage{decoding(parse), checking(check)}, stages...)...)
}

// bind makes an event of each row that is valid. [job.settle] must follow it.
func (j *job) bind(c *chunk) {
	j.bindRows(c)
	j.lookalikes.Sift(&c.Batch, c.bound, &c.sieve)
}

func (j *job) bindRows(c *chunk) {
	c.events = resized(c.events, c.Len())
	c.bound = resized(c.bound, c.Len())
	c.scratch = c.scratch[:0]
	c.faults = c.faults[:0]
	for i := range c.events {
		var err error
		ev := &c.events[i]
		if !c.Dropped(i) {
			ev.Time = c.first + int64(i) // stays only if there is no time field
			c.scratch, err = j.binder.Bind(c.Values(i), ev, c.scratch)
		}
		if err != nil || c.Dropped(i) {
			ev = nil
			c.faults = append(c.faults, rowFault{i, err})
		}
		c.bound[i] = ev
	}
}

// settle is the stage that counts or rejects the rows that have no event, and drops them.
func (j *job) settle() stage {
	return checking(func(c *chunk) error {
		j.summary.Empty += int64(c.Empty)
		j.places.note(&c.Batch, c.first)
		for _, fault := range c.faults {
			switch {
			case j.skipTombstones && c.IsNull(fault.row):
				j.summary.Empty++
			case errors.Is(fault.err, codec.ErrFiltered):
				c.Drop(fault.row)
				j.summary.FilteredRows++
			default:
				if err := j.reject(&c.Batch, fault.row, fault.err); err != nil {
					return err
				}
			}
		}
		j.lookalikes.LookAt(&c.Batch, c.bound, &c.sieve)
		return nil
	})
}

// format is the stage that does what it can of writing, on every core.
func (j *job) format() stage {
	return formatting(func(c *chunk) error {
		if j.writer == nil {
			return nil
		}
		return j.writer.Prepare(&c.Batch, c.added)
	})
}

// write is the stage that writes the rows not dropped.
func (j *job) write() stage {
	return writing(func(c *chunk) error {
		for i := range c.Len() {
			if !c.Dropped(i) {
				j.summary.Rows++
			}
		}
		if j.writer == nil {
			return nil
		}
		return j.writer.Write(&c.Batch, c.added)
	})
}
