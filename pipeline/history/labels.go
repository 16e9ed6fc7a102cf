package history

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/internal/finallabel"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/step"
)

// labelling finds the final labels of a replay's rows.
//
// It does not ask the shards' encoders. They have only the labels that the live run has
// reached, and a resharding moves open events between them. Instead it sorts the events of all shards
// and all of the topics' labels by their own times, and joins them as a backfill does.
type labelling struct {
	config *config.Config
	file   *table.RecordWriter
	// until is the first time left out, if any.
	until *int64
	// timeline has a [joined] for each event and label, by time, and then its record's place.
	timeline *spill.Sorter
	// times has that of each row written.
	times  *spill.Log
	record spill.Record

	labels, unmatched, invalid int64
	firstInvalid               string
}

// joined is an event or a label.
type joined struct {
	// target is isEvent for an event, whose row is notWritten if it is outside the range.
	target, row int64
	value       float64
	id          []byte
}

const isEvent, notWritten = -1, -1

// newLabelling returns nil unless the options ask for labels. The result must be closed.
func newLabelling(c *config.Config, o ReplayOptions) (*labelling, error) {
	if !o.WithLabels {
		return nil, nil
	}
	file, ok := o.To.(*ToFile)
	if !ok {
		return nil, &table.UsageError{Problem: "--with-labels adds columns to a file; give -o FILE"}
	}
	if err := finallabel.Check(c.Spec()); err != nil {
		return nil, err
	}
	file.AddColumns(finallabel.Columns(c.Spec()))
	return &labelling{config: c, file: file.RecordWriter, until: o.Until, timeline: spill.NewSorter(0), times: spill.NewLog(0)}, nil
}

func (l *labelling) close() {
	if l != nil {
		l.timeline.Close()
		l.times.Close()
	}
}

func (l *labelling) add(at int64, from *kgo.Record, j joined) error {
	if l.until != nil && at >= *l.until {
		return nil
	}
	l.record = l.record[:0]
	l.record.PutInt(j.target)
	l.record.PutInt(j.row)
	l.record.PutFloat(j.value)
	l.record.PutBytes(j.id)
	l.record.PutBytes([]byte(from.Topic))
	l.record.PutInt(int64(from.Partition))
	l.record.PutInt(from.Offset)
	return l.timeline.Add(at, l.record)
}

// event takes every one that is encoded, since one that is not written may still claim a label.
func (l *labelling) event(o *step.Output, written bool) error {
	j := joined{target: isEvent, row: notWritten, id: o.Event.ID}
	if written {
		j.row = l.times.Count()
		l.record = l.record[:0]
		l.record.PutInt(o.Event.Time)
		if err := l.times.Add(l.record); err != nil {
			return err
		}
	}
	return l.add(o.Event.Time, o.Input, j)
}

func (l *labelling) Label(record *kgo.Record, target int, a encoder.Arrival) error {
	return l.add(a.Time, record, joined{target: int64(target), value: a.Value, id: a.ID})
}

func (l *labelling) Reject(r *step.Rejection) {
	if l.invalid == 0 {
		l.firstInvalid = fmt.Sprintf("%s: %v", kafkarecord.Place(r.Record), r.Err)
	}
	l.invalid++
}

// label comes after all events have been replayed, so that the labels are at least as new as any of them.
func (s *Servers) label(ctx context.Context, l *labelling, report *Report) error {
	for index := range s.Config.Shards {
		err := s.inner().WithShard(index, nil, func(shard *replica.Shard) error { return l.readLabels(ctx, shard) })
		if err != nil {
			return exported(err)
		}
	}
	return l.finish(ctx, report)
}

// readLabels reads those among a shard's events. The first shard's call reads the label topics too.
func (l *labelling) readLabels(ctx context.Context, shard *replica.Shard) error {
	first, err := shard.Describe(ctx, time.Now())
	if err != nil {
		return err
	}
	m := step.NewMachine(step.Options{Formats: shard.Formats})
	if err := m.Configure(ctx, first); err != nil {
		return err
	}
	for i, source := range first.Setup.Sources {
		if !m.HasLabels(i) || (source.Labels && shard.Index > 0) {
			continue
		}
		for from, end := first.Read[i], shard.EndOf(source); from < end; {
			records, next, err := shard.Log.Read(ctx, layout.PartitionOf(source), from, end)
			if err != nil {
				return err
			}
			if err := m.ReadLabels(ctx, i, records, first.Now, l); err != nil {
				return err
			}
			from = next
		}
	}
	return nil
}

// finish joins the labels to the events, and gives the file its columns.
func (l *labelling) finish(ctx context.Context, report *Report) error {
	spec := joinOf(l.config.Spec())
	enc, err := encoder.New(spec)
	if err != nil {
		return err
	}
	files := logstore.Temp(ctx)
	defer files.Close()
	enc.UseFiles(files)
	if err := enc.StartSealing(cmp.Or(l.config.State.Sealing(), encoder.DefaultSealing)); err != nil {
		return err
	}
	enc.Hooks.Unmatched = func(int, []byte) { l.unmatched++ }
	tracker := finallabel.Track(enc, 0)
	defer tracker.Close()
	if err := l.join(ctx, enc, tracker, report); err != nil {
		return err
	}
	if l.invalid > 0 {
		report.note("records that might be labels are invalid, and were left out: %d, such as %s", l.invalid, l.firstInvalid)
	}
	if l.labels == 0 {
		report.note("the topics have no label, so each row has its target's default or null")
	}
	if l.unmatched > 0 {
		report.note("labels found no open event among those replayed: %d of %d", l.unmatched, l.labels)
	}
	return l.write(tracker, len(spec.Targets))
}

// joinOf returns a spec that only joins the same label streams.
func joinOf(spec encoder.Spec) encoder.Spec {
	join := encoder.Spec{Time: spec.Time, ID: spec.ID, Features: []encoder.Feature{{Name: "events", Kind: encoder.Count}}}
	for _, t := range spec.Targets {
		own := encoder.Target{Name: t.Name, Type: t.Type, Classes: t.Classes, Field: t.Field}
		if t.Stream != nil {
			own.Stream = new(*t.Stream)
			own.Stream.Where = "" // the labels have passed it
		}
		join.Targets = append(join.Targets, own)
	}
	return join
}

func (l *labelling) join(ctx context.Context, enc *encoder.Encoder, tracker *finallabel.Tracker, report *Report) error {
	spec := enc.Spec()
	ev := encoder.Event{Labels: make([]encoder.Label, len(spec.Targets))}
	var stragglers advice.Stragglers
	end := encoder.MinTime
	err := l.timeline.Finish()
	for ; err == nil && l.timeline.Key() != spill.Exhausted; err = cmp.Or(l.timeline.Advance(), ctx.Err()) {
		at := l.timeline.Key()
		record := l.timeline.Record()
		j := joined{target: record.Int(), row: record.Int(), value: record.Float(), id: record.Bytes()}
		stragglers.Note(at, func() string {
			return kafkarecord.Place(&kgo.Record{Topic: string(record.Bytes()), Partition: int32(record.Int()), Offset: record.Int()})
		})
		end = at + 1
		enc.Advance(at)
		if j.target != isEvent {
			l.labels++
			if err := enc.Arrive(int(j.target), encoder.Arrival{Time: at, ID: j.id, Value: j.value}); err != nil {
				return err
			}
			continue
		}
		ev.Time = at
		ev.ID = j.id
		result, err := enc.Encode(&ev)
		if err != nil {
			return err
		}
		if err := tracker.Opened(j.row, result.Opened); err != nil {
			return err
		}
	}
	if err != nil {
		return err
	}
	if l.until != nil {
		// No topic is complete up to a time that has not come.
		end = max(end, min(*l.until, time.Now().UnixMicro()))
	} else {
		for _, f := range stragglers.Findings(spec) {
			report.note("%v", f)
		}
	}
	enc.Finish(end)
	return cmp.Or(enc.Err(), tracker.Finish(end))
}

func (l *labelling) write(tracker *finallabel.Tracker, targets int) error {
	labels := make([]float64, targets)
	mature := make([]bool, targets)
	var values []float64
	times := l.times.NewReader()
	for row := range l.times.Count() {
		record, err := times.Next()
		if err != nil {
			return err
		}
		if err := tracker.Read(row, record.Int(), labels, mature); err != nil {
			return err
		}
		values = tracker.AppendColumns(values[:0], labels, mature)
		if err := l.file.WriteAdded(values); err != nil {
			return err
		}
	}
	return nil
}
