package encoder

import (
	"errors"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// BatchSize is the most events in a batch.
const BatchSize = 1024

// batch is the state from [Encoder.Begin] to [Encoder.End].
//
// Only the clock, dedupe, the join and the logs need the events one at a time. All else is
// done in lanes, which write nothing that another reads: first one for each dictionary,
// then one for each table, then one for each few rows of formulas. Each table
// is given the same calls in the same order as by [Encoder.Encode], so no bit differs.
type batch struct {
	encoder *Encoder
	open    bool
	events  []*Event
	// tokens has each event's id, if the spec needs those. The indexes are prefetched for those before touched.
	tokens  []paged.Token
	touched int
	// next is the place in events after the last that Admit was given.
	next int

	// admitted has the events that are to be answered, and the tables have answered the first so many.
	admitted []admission
	answered int
	// values and support are End's arguments.
	values, support []float64

	lookUps, tables, formulas lanes
}

// admission is an event's place in the batch, and the time as of which it is answered.
type admission struct {
	place int
	asOf  int64
}

// Begin starts a batch, which gives the bits that [Encoder.Encode] would, in less time
// and on all cores. It takes at most [BatchSize] events, which must not change
// until [Encoder.End], but for the Time and Labels of those not yet admitted.
//
// Until End, only [Encoder.Admit], [Encoder.Arrive], [Encoder.Advance],
// [Encoder.Clock] and [Encoder.Err] may be called.
func (e *Encoder) Begin(events []*Event) {
	e.wantNoBatch()
	if len(events) > BatchSize {
		panic("encoder: Begin was given more than BatchSize events")
	}
	b := &e.batch
	if b.encoder == nil {
		b.prepare(e)
	}
	b.open = true
	b.events = append(b.events[:0], events...)
	b.admitted = b.admitted[:0]
	b.touched = 0
	b.next = 0
	b.answered = 0
	for _, s := range e.sources {
		s.placeWindows()
	}
	for _, d := range e.dictionaries {
		d.considerCollecting()
	}
	b.lookUps.run(len(events))
	e.watchMoves()
}

var errNotInBatch = errors.New("the event is not one of those given to Begin, after the last one admitted")

// Admit is [Encoder.Encode] for the batch's events, in their order. Any may be passed over.
// The result has no Values or Support: [Encoder.End] gives those.
func (e *Encoder) Admit(ev *Event) (Result, error) {
	b := &e.batch
	skipped := slices.Index(b.events[b.next:], ev)
	if skipped < 0 || !b.open {
		return Result{}, errNotInBatch
	}
	place := b.next + skipped
	b.next = place + 1
	if err := e.check(ev); err != nil {
		return Result{}, err
	}
	var id *paged.Token
	if e.needsID && len(ev.ID) > 0 {
		b.touchIDs(place)
		id = &b.tokens[place]
	}
	result, err := e.advanceTo(ev, id)
	if err != nil {
		return Result{}, err
	}
	b.admitted = append(b.admitted, admission{place, result.AsOf})
	for _, d := range e.dictionaries {
		d.current = d.numbers[place]
	}
	return e.learnFrom(ev, id, result)
}

func (b *batch) touchIDs(place int) {
	if place >= b.touched {
		b.touched = min(place+paged.MaxTouch, len(b.tokens))
		b.encoder.touchIDs(b.tokens[place:b.touched])
	}
}

// End finishes the batch. It fills values, and support unless that is nil, with a row for each event
// admitted. A row has a number for each of [Spec.Columns]. With nil for both, it only learns.
func (e *Encoder) End(values, support []float64) {
	b := &e.batch
	if !b.open {
		panic("encoder: End was called without Begin")
	}
	b.catchUp()
	for _, s := range e.sources {
		s.queueInstant()
		s.trimLog()
	}
	b.values = values
	b.support = support
	if values != nil {
		b.formulas.run(len(b.admitted))
	}
	b.values = nil
	b.support = nil
	clear(b.events)
	b.open = false
	_ = e.settle() // the caller asks Err
}

// catchUp has the tables make the changes, and answer the events, that are waiting.
func (b *batch) catchUp() {
	work := len(b.admitted) - b.answered
	for _, s := range b.encoder.sources {
		work = max(work, len(s.due.changes))
	}
	b.tables.run(work)
	b.answered = len(b.admitted)
	for _, s := range b.encoder.sources {
		s.due.reset()
	}
}

// wantNoBatch guards all that reads the totals, which a batch leaves behind until its end.
// A failed encoder's batch may have been given up.
func (e *Encoder) wantNoBatch() {
	if e.batch.open && e.Err() == nil {
		panic("encoder: a batch was begun and not ended")
	}
}
