package encoder

import "slices"

// Peek returns what an event with these fields would get just after the clock,
// and changes no result. Streamed labels and defaults that the clock has not
// passed are left out. Fields must have one entry for each of [Spec.Fields].
//
// The first Peek after the clock has moved does [Encoder.ReadAhead]. The cost of
// the others does not depend on how many events share the clock's time. The exception
// is a [Min], [Max], [Quantile] or [Distinct] that sees ties, which reads ahead after each event.
//
// The result's slices are the caller's. One Peek at a time may run beside
// [Encoder.Checkpoint], [Encoder.Stats] and [Encoder.Clock], which write nothing that it reads.
//
// Expressions see each of the event's fields as null; [Encoder.PeekEvent] takes those too.
func (e *Encoder) Peek(fields [][]byte) Result { return e.PeekEvent(&Event{Fields: fields}) }

// PeekEvent is [Encoder.Peek] for an event, of which only Fields and Inputs matter.
func (e *Encoder) PeekEvent(ev *Event) Result {
	e.loadAfterClock(ev)
	return e.answer(ev, e.clock+1)
}

// loadAfterClock loads the readings for [Encoder.Peek].
func (e *Encoder) loadAfterClock(ev *Event) {
	e.ReadAhead()
	for _, s := range e.sources {
		s.answer(ev.Fields, e.clock+1)
	}
}

// answer is a lookup's result, from what the readings have loaded.
func (e *Encoder) answer(ev *Event, asOf int64) Result {
	values, support := e.allColumns(ev)
	// It is asked before the hidden columns are dropped.
	seen := Result{Support: support}.Seen()
	return Result{AsOf: asOf, Values: e.written(values), Support: e.written(support), seenHidden: seen && e.hides}
}

// allColumns gives the hidden ones too.
func (e *Encoder) allColumns(ev *Event) (values, support []float64) {
	values = make([]float64, len(e.columns))
	support = make([]float64, len(e.columns))
	e.evaluate(e.inputsOf(ev), values, support)
	return values, support
}

// ReadAhead prepares for [Encoder.Peek], and may run where that may. It works out
// what the next move of the clock will do to the totals, at about that move's
// cost. Until the clock moves, each event then keeps this up to date.
func (e *Encoder) ReadAhead() {
	e.wantNoBatch()
	for _, s := range e.sources {
		if !s.ahead.current {
			s.readAhead(e.clock + 1)
		}
	}
}

// Seen reports whether any of the values has totals of the event's category behind it.
func (r Result) Seen() bool {
	return r.seenHidden || slices.ContainsFunc(r.Support, func(n float64) bool { return n > 0 })
}
