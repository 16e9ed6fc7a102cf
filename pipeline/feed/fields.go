package feed

import (
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

// topicFields lists the real fields that the pipeline needs in a topic's records.
// A field may be in several lists, and the first counts.
type topicFields struct {
	// exact has those that are compared as text.
	exact, times, others []string
}

// binder is a [codec.Binder] or a [codec.LabelBinder].
type binder interface {
	Fields() []string
	TextFields() []string
}

// add takes a binder's fields, given the names of its times and of its multiclass labels.
func (f *topicFields) add(b binder, times, classes []string) {
	f.exact = append(f.exact, b.TextFields()...)
	for _, name := range b.Fields() {
		switch {
		case slices.Contains(classes, name):
			f.exact = append(f.exact, name)
		case slices.Contains(times, name):
			f.times = append(f.times, name)
		default:
			f.others = append(f.others, name)
		}
	}
}

func fieldsRead(c *config.Config, topic string) (fields topicFields, err error) {
	spec := c.Spec()
	options := codec.TimeOptions(c.Times())
	times := []string{spec.Time}
	var classes []string
	for _, t := range spec.Targets {
		var class []string
		if t.Type == encoder.Multiclass {
			class = []string{t.Field}
		}
		if t.Stream == nil {
			times = append(times, t.KnownAt)
			classes = append(classes, class...)
		} else if topic == c.LabelTopic(t.Name) {
			labels, err := codec.NewLabelBinder(t, options)
			if err != nil {
				return fields, err
			}
			fields.add(labels, []string{t.Stream.Time}, class)
		}
	}
	if topic != c.Kafka.Input {
		return fields, nil
	}
	for _, spec := range []encoder.Spec{spec, {ID: c.Kafka.OutputKey, Derived: spec.Derived}} {
		events, err := codec.NewBinder(spec, options)
		if err != nil {
			return fields, err
		}
		fields.add(events, times, classes)
	}
	return fields, nil
}
