// Package finallabel gives the rows of a training set the streamed labels that they end with.
//
// Backfills and replays both use it, so a label and its maturity mean the same in each.
package finallabel

import (
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
)

// Columns returns TARGET_label and TARGET_mature for each label stream.
func Columns(spec encoder.Spec) (columns []table.Column) {
	for _, t := range spec.Targets {
		if t.Stream == nil {
			continue
		}
		label := table.Column{Name: t.Name + "_label", Kind: table.Integer, Classes: t.Classes, Nullable: true}
		switch t.Type {
		case encoder.Continuous:
			label.Kind = table.Double
		case encoder.Multiclass:
			label.Kind = table.Class
		default:
		}
		columns = append(columns, label, table.Column{Name: t.Name + "_mature", Kind: table.Boolean})
	}
	return columns
}

// Check says, with a [*table.UsageError], why the [Columns] cannot follow a spec's own.
func Check(spec encoder.Spec) error {
	columns := Columns(spec)
	if len(columns) == 0 {
		return &table.UsageError{Problem: "--with-labels adds the labels of label streams, and no target has labels:; leave it out"}
	}
	for _, c := range columns {
		if slices.Contains(spec.Columns(), c.Name) {
			return &table.UsageError{Problem: fmt.Sprintf("--with-labels adds a column %s, which is also a feature; rename the feature", c.Name)}
		}
	}
	return nil
}

// Tracker keeps the label that each row's event closes with, in bounded memory. Tell it of each
// event that the encoder takes, finish the encoder and then the tracker, and read the rows in order.
type Tracker struct {
	// streams has an entry for each target, which is nil unless it has a label stream.
	streams []*stream
	record  spill.Record
	end     int64
	// err is from the hook, which cannot return one.
	err error
}

type stream struct {
	horizon int64
	// opened has the rows of the events as they opened, which is how they close.
	opened     *spill.Log
	oldestOpen *spill.Reader
	labels     *spill.Sorter
}

// Track takes over the Closed hook of an encoder that has no open event.
// Memory is as for [spill.NewSorter]. The tracker must be closed.
func Track(enc *encoder.Encoder, memory int) *Tracker {
	targets := enc.Spec().Targets
	t := &Tracker{streams: make([]*stream, len(targets))}
	for i, target := range targets {
		if target.Stream != nil {
			opened := spill.NewLog(memory)
			t.streams[i] = &stream{
				horizon: target.Stream.Horizon.Microseconds(), opened: opened, oldestOpen: opened.NewReader(), labels: spill.NewSorter(memory),
			}
		}
	}
	enc.Hooks.Closed = func(target int, label float64, _ bool) {
		if t.err == nil {
			t.err = t.closeOldest(t.streams[target], label)
		}
	}
	return t
}

func (t *Tracker) closeOldest(s *stream, label float64) error {
	row, err := s.oldestOpen.Next()
	if err != nil {
		return err
	}
	t.record = t.record[:0]
	t.record.PutFloat(label)
	return s.labels.Add(row.Int(), t.record)
}

// Opened takes a row's [encoder.Result.Opened], before the encoder's clock moves again.
// A row with a negative number is never read.
func (t *Tracker) Opened(row int64, targets uint64) error {
	t.record = t.record[:0]
	t.record.PutInt(row)
	for i, s := range t.streams {
		if s != nil && targets&(1<<i) != 0 && t.err == nil {
			t.err = s.opened.Add(t.record)
		}
	}
	return t.err
}

// Finish follows [encoder.Encoder.Finish], and takes the same end: the time before which all labels are known.
func (t *Tracker) Finish(end int64) error {
	t.end = end
	for _, s := range t.streams {
		if s != nil && t.err == nil {
			t.err = s.labels.Finish()
		}
	}
	return t.err
}

// Read sets the entries of the targets that have a stream, for a row with its time. A label
// is NaN if there is none, and is mature if no other can come. Rows must be asked for in order.
func (t *Tracker) Read(row, at int64, labels []float64, mature []bool) error {
	for i, s := range t.streams {
		if s == nil {
			continue
		}
		for s.labels.Key() < row {
			if err := s.labels.Advance(); err != nil {
				return err
			}
		}
		labels[i] = math.NaN()
		if s.labels.Key() == row {
			record := s.labels.Record()
			labels[i] = record.Float()
		}
		mature[i] = at+s.horizon < t.end
	}
	return nil
}

// AppendColumns appends what [Tracker.Read] gave as the values of the [Columns].
func (t *Tracker) AppendColumns(dst, labels []float64, mature []bool) []float64 {
	for i, s := range t.streams {
		switch {
		case s == nil:
		case mature[i]:
			dst = append(dst, labels[i], 1)
		default:
			dst = append(dst, labels[i], 0)
		}
	}
	return dst
}

// Close frees the memory and the files.
func (t *Tracker) Close() {
	for _, s := range t.streams {
		if s != nil {
			s.opened.Close()
			s.labels.Close()
		}
	}
}
