package codec

import "github.com/streamenc/streamenc/encoder"

// KeyReader reads one field of an event, real or derived, as the text of a Kafka
// key. It is not safe for concurrent use.
type KeyReader struct {
	binder *Binder
	// places says where each of the binder's fields is among a record's values.
	places  []int
	values  []Value
	event   encoder.Event
	scratch []byte
}

// NewKeyReader prepares to read a field of the spec's events. It calls place with
// each real field that it needs, for that field's position among a record's values.
func NewKeyReader(spec encoder.Spec, name string, options TimeOptions, place func(field string) int) (*KeyReader, error) {
	// An id is read as a key is.
	binder, err := NewBinder(encoder.Spec{ID: name, Derived: spec.Derived, TimeFields: spec.TimeFields}, options)
	if err != nil {
		return nil, err
	}
	k := &KeyReader{binder: binder}
	for _, field := range binder.Fields() {
		k.places = append(k.places, place(field))
	}
	k.values = make([]Value, len(k.places))
	return k, nil
}

// Append appends a record's key. Errors are *[FieldError].
func (k *KeyReader) Append(dst []byte, values []Value) (_ []byte, err error) {
	if k.binder.id.derive == nil {
		return values[k.places[0]].AppendText(dst), nil
	}
	for i, place := range k.places {
		k.values[i] = values[place]
	}
	k.scratch, err = k.binder.Bind(k.values, &k.event, k.scratch[:0])
	return append(dst, k.event.ID...), err
}
