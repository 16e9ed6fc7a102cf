package encoder

// BatchSize is the most events in a batch.
const BatchSize = 1024

// batch is the state between [Encoder.Begin] and [Encoder.End].
type batch struct {
	events          []*Event
	admitted        int
	values, support []float64
}

// Begin starts a batch of at most [BatchSize] events. Their Fields and ID must not change until [Encoder.End].
// Until then, only [Encoder.Admit], [Encoder.Arrive], [Encoder.Advance], [Encoder.Clock] and [Encoder.Err] may be called.
func (e *Encoder) Begin(events []*Event) {
	b := &e.batch
	*b = batch{events: append(b.events[:0], events...), values: b.values[:0], support: b.support[:0]}
}

// Admit is [Encoder.Encode] for the batch's events, in their order. Any may be passed over.
// The result has no Values or Support: [Encoder.End] gives those.
func (e *Encoder) Admit(ev *Event) (Result, error) {
	b := &e.batch
	if b.admitted%PrefetchSize == 0 {
		e.Prefetch(b.events[b.admitted:])
	}
	result, err := e.Encode(ev)
	if err != nil {
		return Result{}, err
	}
	b.admitted++
	b.values = append(b.values, result.Values...)
	b.support = append(b.support, result.Support...)
	result.Values = nil
	result.Support = nil
	return result, nil
}

// End fills values and support with a row of [Spec.Columns] for each event admitted. Support may be nil.
func (e *Encoder) End(values, support []float64) {
	copy(values, e.batch.values)
	copy(support, e.batch.support)
}
