package starter

import (
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

// eventReader reads a row's time and final label, by the settings of a draft.
type eventReader struct {
	binder *codec.Binder
	pick   func([]codec.Value) []codec.Value
	// target has the labels of a stream as if each were in its event's row, with the time when it was known.
	target encoder.Target
	// labels is nil unless they are a stream's.
	labels  map[uint64]lastLabel
	horizon int64
	idAt    int
	event   encoder.Event
	scratch []byte
}

func (d *draft) newEventReader(c *config.Config) (*eventReader, error) {
	spec := c.Spec()
	spec.Features = nil
	spec.ID = ""
	spec.Where = "" // the survey has left those rows out
	binder, err := codec.NewBinder(spec, codec.TimeOptions(c.Times()))
	if err != nil {
		return nil, err
	}
	r := &eventReader{binder: binder, pick: d.picker(binder.Fields()), target: spec.Targets[0], idAt: slices.Index(d.columns, d.id)}
	if stream := r.target.Stream; stream != nil {
		r.labels = d.stream.join.labels
		r.horizon = stream.Horizon.Microseconds()
		r.target = encoder.Target{Type: r.target.Type, Classes: r.target.Classes, KnownAt: "known_at", Default: stream.Default}
	}
	return r, nil
}

func (r *eventReader) idKey(values []codec.Value) uint64 {
	r.scratch = values[r.idAt].AppendText(r.scratch[:0])
	return xxh3.Hash(r.scratch)
}

// read returns a label of NaN if there is none, and false if a backfill would reject the row.
func (r *eventReader) read(row int64, values []codec.Value) (at int64, label encoder.Label, ok bool) {
	r.event.Time = row // stays only if there is no time field
	var err error
	r.scratch, err = r.binder.Bind(r.pick(values), &r.event, r.scratch[:0])
	if err != nil {
		return 0, label, false
	}
	at = r.event.Time
	label = r.event.Labels[0]
	if r.labels != nil {
		label = encoder.Label{Value: math.NaN(), KnownAt: encoder.Never}
		if last, found := r.labels[r.idKey(values)]; found && last.knownAt-at <= r.horizon {
			label = encoder.Label{Value: last.value, KnownAt: max(at, last.knownAt)}
		}
	}
	if math.IsNaN(label.Value) && r.target.Default != nil {
		label = encoder.Label{Value: *r.target.Default, KnownAt: encoder.Never}
	}
	return at, label, true
}
