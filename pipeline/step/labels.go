package step

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
)

// LabelSink takes what [Machine.ReadLabels] finds. Its arguments are valid only during the call.
type LabelSink interface {
	Label(record *kgo.Record, target int, a encoder.Arrival) error
	Reject(*Rejection)
}

// HasLabels reports whether the source's records may be labels under the present rules.
func (m *Machine) HasLabels(source int) bool {
	return m.Uses(source) && m.readers[source].labels != nil
}

// ReadLabels gives the sink the labels among a source's records, at the times that
// [Machine.Preload] would. The encoder learns nothing.
func (m *Machine) ReadLabels(ctx context.Context, source int, records []*kgo.Record, now int64, sink LabelSink) error {
	r := m.readers[source]
	for _, record := range records {
		it := m.newItem(record)
		if err := r.parse(ctx, it); err != nil {
			return err
		}
		switch {
		case it.rejection == nil && it.isLabel:
			it.time, _ = m.timeOf(it, now)
			if err := r.giveLabels(it, sink); err != nil {
				return err
			}
		case it.rejection != nil && !it.isFiltered():
			sink.Reject(it.rejection)
		}
		m.recycle(it)
	}
	return nil
}

func (r *reader) giveLabels(it *item, sink LabelSink) error {
	for i, l := range r.labels {
		if it.unwanted&(1<<i) != 0 {
			continue
		}
		if err := sink.Label(it.record, l.target, it.arrivalInTime(i)); err != nil {
			return err
		}
	}
	return nil
}

// arrivalInTime returns one of the item's labels, after the rule for times that are ahead.
func (it *item) arrivalInTime(i int) encoder.Arrival {
	a := it.arrivals[i]
	if a.Time == it.stamp {
		a.Time = it.time
	}
	return a
}
