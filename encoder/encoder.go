// Package encoder computes ordered target statistics: each event is encoded
// from the labels known strictly before its time.
//
// An [Encoder] is a deterministic state machine with no I/O of its own and no wall clock.
// Give it a [Spec], feed it events in order of time with [Encoder.Encode], and
// labels that come separately with [Encoder.Arrive]. It answers for an event
// first and learns from it afterwards, so no value depends on the event's own
// label, on one known at the same instant, or on a later one.
//
// [Encoder.Begin], [Encoder.Admit] and [Encoder.End] do the same for many events at a time, on all cores.
//
// [Encoder.Checkpoint] and [Restore] save and load the state, and change no bit
// of any later result. [Encoder.NextSegment] and [Load] do the same through streams.
//
// The state is in memory, until [Encoder.StartSealing] moves the part that grows
// with each event to [Files]. That changes no bit either.
package encoder

import (
	"fmt"
	"math"

	"github.com/streamenc/streamenc/encoder/internal/paged"
	"github.com/streamenc/streamenc/encoder/internal/sealed"
	"github.com/streamenc/streamenc/internal/expr"
)

// unstarted is the clock before the first event.
const unstarted = MinTime - 1

// Encoder holds the totals and the labels still to come. It is not safe for
// concurrent use.
//
// The clock never goes back, and the totals hold only labels known strictly before it.
type Encoder struct {
	Hooks Hooks

	// meaning is the spec as [compiled] has it.
	spec, meaning Spec
	// These are what each event must have. The inputs also stand in for an event's that has none.
	fields, conditions []string
	numbers            []NumberField
	nullInputs         []Input

	dictionaries []*dictionary
	// sources has one entry per target, then one for the events, then one for each other [lesson].
	sources  []*source
	tables   []*table
	readings []*reading
	columns  []column
	// hides is set if some column is not written.
	hides   bool
	needsID bool
	// dedupe is the spec's, in microseconds.
	dedupe int64
	layout layout

	clock int64
	// accepted holds the ids seen within Spec.Dedupe.
	accepted paged.Recent
	// segment is the number of the last checkpoint segment made or loaded.
	segment int64
	// unwritten is set while that segment has not been written to its end.
	unwritten bool

	shelf  *sealed.Shelf
	sealer sealer
	// nextStamp is advanceStamp, bound once so that using it allocates nothing.
	nextStamp func() int64
	// broken is set if a file has failed while the state was changing.
	broken bool

	foresight foresight
	batch     batch

	values, support []float64
	env             expr.Env
	// prefetched is the events last given to Prefetch, of which the first
	// prefetchedDone have been encoded or passed over.
	prefetched     []*Event
	prefetchedDone int
	prefetchedIDs  prefetchedIDs
	// touched takes the bytes that prefetching reads.
	touched byte
}

// Spec returns what the encoder computes.
func (e *Encoder) Spec() Spec { return e.spec.normalized() }

// Clock returns the time of the last event encoded, and false before the first.
func (e *Encoder) Clock() (int64, bool) { return e.clock, e.clock != unstarted }

// Encode returns the event's features, and then learns from it. An event older
// than the clock is late, and is treated as if its time were the clock. On an
// error, [ErrDuplicate] included, nothing has changed; the exception is [ErrFiles].
func (e *Encoder) Encode(ev *Event) (Result, error) {
	e.wantNoBatch()
	if err := e.check(ev); err != nil {
		return Result{}, err
	}
	place := e.place(ev)
	var id *paged.Token
	if e.needsID && len(ev.ID) > 0 {
		id = e.prefetchedIDs.tokenOf(place, ev.ID)
	}
	result, err := e.advanceTo(ev, id)
	if err != nil {
		return Result{}, err
	}
	e.tidyALittle()
	for _, d := range e.dictionaries {
		d.current = d.internGuessed(d.keyOf(ev.Fields), place)
	}
	for _, r := range e.readings {
		r.aim(ev.Fields)
		r.load(r.id, result.AsOf)
	}
	e.evaluate(ev.Inputs, e.values, e.support)
	result.Values = e.written(e.values)
	result.Support = e.written(e.support)
	return e.learnFrom(ev, id, result)
}

// advanceTo moves the clock on to an event, unless that is a duplicate. Its id is nil if it has none, or none is needed.
func (e *Encoder) advanceTo(ev *Event, id *paged.Token) (Result, error) {
	now := max(ev.Time, e.clock)
	if id != nil && e.accepted.Count() > 0 {
		_, r := e.accepted.Find(id)
		if err := e.settle(); err != nil {
			return Result{}, err
		}
		if r != nil && now-r.Int(paged.TimeAt) <= e.dedupe {
			return Result{}, ErrDuplicate
		}
	}
	e.Advance(now)
	return Result{AsOf: now, Late: ev.Time < now}, nil
}

// learnFrom takes an event whose categories are the dictionaries' current ones, and completes its result.
func (e *Encoder) learnFrom(ev *Event, id *paged.Token, result Result) (Result, error) {
	now := result.AsOf
	if id != nil && e.spec.Dedupe > 0 {
		e.accepted.Add(id, now)
		e.checkRoom(&e.accepted)
	}
	for i, s := range e.sources {
		if s.join == nil {
			s.hold(ev, now)
		} else if id != nil && s.join.admit(ev, id, now) {
			result.Opened |= 1 << i
			e.checkRoom(&s.join.open)
		}
	}
	e.sealer.tick()
	if err := e.settle(); err != nil {
		return Result{}, err
	}
	return result, nil
}

func (e *Encoder) check(ev *Event) error {
	if len(ev.Fields) != len(e.fields) || len(ev.Labels) != len(e.spec.Targets) {
		return fmt.Errorf("the event has %d fields and %d labels, but the spec has %d fields and %d targets",
			len(ev.Fields), len(ev.Labels), len(e.fields), len(e.spec.Targets))
	}
	if len(ev.Passed) != len(e.conditions) || len(ev.Numbers) != len(e.numbers) || len(ev.Inputs) != len(e.nullInputs) {
		return fmt.Errorf("the event has %d conditions, %d numbers and %d inputs, but the spec has %d, %d and %d",
			len(ev.Passed), len(ev.Numbers), len(ev.Inputs), len(e.conditions), len(e.numbers), len(e.nullInputs))
	}
	for i, number := range ev.Numbers {
		if math.Abs(number) > MaxMagnitude {
			return fmt.Errorf("field %s: %g is larger than 1e100", e.numbers[i].Field, number)
		}
	}
	for i, label := range ev.Labels {
		var err error
		target := &e.spec.Targets[i]
		if target.Stream == nil && label.Value != 0 {
			err = target.CheckLabel(label.Value)
		}
		if err == nil && target.Weight != "" {
			err = CheckWeight(label.Weight)
		}
		if err != nil {
			return fmt.Errorf("target %s: %w", target.Name, err)
		}
	}
	return CheckTime(ev.Time)
}

// Arrive takes a label of a target that has a [Stream]. It may come any time
// Before the first later event: it is held until the clock passes its time. One
// older than the clock is known at the clock.
func (e *Encoder) Arrive(target int, a Arrival) error {
	if target < 0 || target >= len(e.spec.Targets) || e.sources[target].join == nil {
		return fmt.Errorf("target %d has no label stream", target)
	}
	s := e.sources[target]
	if err := s.target.CheckLabel(a.Value); err != nil {
		return fmt.Errorf("target %s: %w", s.target.Name, err)
	}
	if err := CheckTime(a.Time); err != nil {
		return err
	}
	j := s.join
	id := paged.TokenOf(a.ID)
	j.enqueue(max(a.Time, e.clock), j.inbox.Pushed, a.Value, j.refs.Put(a.Ref), &id)
	if j.strays != nil {
		j.noteIfStray(j.arrival)
	}
	j.outcomes.Newest = max(j.outcomes.Newest, a.Time)
	return e.settle()
}

// Advance moves the clock on to now without an event, and applies all that is
// known before then. Later events that are older than now will be late.
func (e *Encoder) Advance(now int64) {
	if now <= e.clock || e.shelf.Err() != nil {
		return
	}
	for _, s := range e.sources {
		s.advance(e.clock, now)
	}
	for e.accepted.Count() > 0 {
		number, r := e.accepted.Before(now - e.dedupe)
		if r == nil {
			break
		}
		e.accepted.Remove(number)
	}
	e.clock = now
	_ = e.settle() // the caller asks Err
}

// Finish ends a bounded input. It advances to end, then closes the events still
// open and gives up on the labels still waiting, telling the [Hooks] of each.
func (e *Encoder) Finish(end int64) {
	e.wantNoBatch()
	e.Advance(end)
	for _, s := range e.sources {
		if s.join != nil {
			s.join.closeEvents(math.MaxInt64, inputEnded)
			s.join.abandonLabels(math.MaxInt64)
			s.join.strays = nil
		}
	}
	_ = e.settle() // the caller asks Err
}
