package codec

import (
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// ReadBinder makes events that only read features and teach nothing, as for
// [encoder.Encoder.PeekEvent] and [encoder.Model.TransformEvent]. It needs only
// the fields behind the categories read and behind each feature's expression.
// It is safe for concurrent use.
type ReadBinder struct {
	binder *Binder
	// places has, for each of the whole spec's Fields, its place among the binder's, or -1.
	places []int
}

// NewReadBinder prepares to read a spec's events. It tries the spec's Where, if there is one.
func NewReadBinder(spec encoder.Spec, options TimeOptions) (*ReadBinder, error) {
	spec.Time = ""
	return NewTimedReadBinder(spec, options)
}

// NewTimedReadBinder is [NewReadBinder] for [encoder.Encoder.PeekAt]: it reads the event's Time too.
func NewTimedReadBinder(spec encoder.Spec, options TimeOptions) (*ReadBinder, error) {
	reading := encoder.Spec{Time: spec.Time, Where: spec.Where, Derived: spec.Derived, Times: spec.Times, TimeFields: spec.TimeFields}
	// Targets stay for their classes, which name the values that an expression may read.
	for _, t := range spec.Targets {
		reading.Targets = append(reading.Targets, encoder.Target{Name: t.Name, Type: t.Type, Classes: t.Classes})
	}
	for _, f := range spec.Features {
		read := encoder.Feature{Name: f.Name, Kind: f.Kind, By: f.ReadFields(), Of: f.Of, Expr: f.Expr}
		if f.Field != "" {
			read.Kind = encoder.Count // which has one value, whatever the targets
		}
		reading.Features = append(reading.Features, read)
	}
	binder, err := NewBinder(reading, options)
	if err != nil {
		return nil, err
	}
	b := &ReadBinder{binder: binder}
	for _, field := range spec.Fields() {
		b.places = append(b.places, slices.Index(reading.Fields(), field))
	}
	return b, nil
}

// Fields lists the fields that are needed, in the order in which Bind takes their values.
func (b *ReadBinder) Fields() []string { return b.binder.Fields() }

// TextFields lists those of Fields whose spelling matters.
func (b *ReadBinder) TextFields() []string { return b.binder.TextFields() }

// ComparedWith lists the texts that expressions compare one of Fields with. Null is the empty text.
func (b *ReadBinder) ComparedWith(field string) []string { return b.binder.ComparedWith(field) }

// Derived lists the derived fields. A record must have none of these names.
func (b *ReadBinder) Derived() []string { return b.binder.Derived() }

// Bind is [Binder.Bind], but only the event's Fields, Inputs and Time are of any use.
func (b *ReadBinder) Bind(values []Value, ev *encoder.Event, scratch []byte) ([]byte, error) {
	scratch, err := b.binder.Bind(values, ev, scratch)
	if err != nil {
		return scratch, err
	}
	// The whole spec's fields are lined up after those read, and then moved to the front.
	read := len(ev.Fields)
	for _, place := range b.places {
		var text []byte
		if place >= 0 {
			text = ev.Fields[place]
		}
		ev.Fields = append(ev.Fields, text)
	}
	ev.Fields = slices.Delete(ev.Fields, 0, read)
	return scratch, nil
}
