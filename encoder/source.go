package encoder

import (
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// observation is a label with its event's categories. After its known time and
// its number come its value, its weight, and a category for each of its
// source's slots. It has noCategory for a slot that was added after its event.
type observation paged.Row

const (
	valueAt      = 16
	weightAt     = 24
	categoriesAt = 32
)

func (o observation) known() int64               { return paged.Row(o).Int(paged.TimeAt) }
func (o observation) number() int64              { return paged.Row(o).Int(paged.OrderAt) }
func (o observation) value() float64             { return paged.Row(o).Float(valueAt) }
func (o observation) weight() float64            { return paged.Row(o).Float(weightAt) }
func (o observation) category(column int) uint32 { return paged.Row(o).ID(categoriesAt + 4*column) }

// noTarget is the index of a source that learns from the events themselves, or from a field of theirs.
const noTarget = -1

// source decides what is known when for one target, or for the events
// themselves, under one [lesson], and feeds that to its tables.
//
// At any clock, the tables hold exactly the observations known before it, less
// those that were replaced or have left a window. If it sees ties, they also hold those
// known at the clock. With a window, log holds each observation that some table still includes.
type source struct {
	// index is the target's place in the spec, or noTarget.
	index int
	// target is as the spec's meaning has it. A field has a continuous one with no name.
	target Target
	lesson
	// fieldName spells the lesson's field. Read as a number, it is at numbers in
	// [Event.Numbers]. Read as a category, it is numbered by values.
	fieldName string
	numbers   []int
	values    *dictionary

	slots    []slot
	tables   []*table
	readings []*reading
	windows  []*window
	// forgetting is the tables that have forgetAfter.
	forgetting []*table
	// gated is set if some slot has a filter.
	gated bool
	// delay is the target's, in microseconds.
	delay int64

	// pending holds the labels that came with their events and are not yet known.
	pending paged.Queue
	// instant holds, in a batch only, those that go ahead of all that are pending and are known
	// at the clock. Most labels are, and they are spared a way through the queue.
	instant []byte
	// log numbers the observations applied, and keeps those still in a window.
	log paged.Log
	// join is nil unless labels come as a stream.
	join *join
	// observations lists the arrays, above and in join, whose rows are the observations
	// in memory. The log, to which the others' rows move, is last.
	observations []*paged.Rows
	// These are markCategories and stampCategories, bound once so that using them allocates nothing.
	markMoved, stampLeaving func(paged.Row)
	ahead                   lookahead
	sealer                  *sealer
	batch                   *batch
	// due is the changes that the tables have yet to make. It is empty outside a batch.
	due changeList

	scratch observation
}

// prepare sizes the source's storage, once its tables are all there.
func (s *source) prepare(e *Encoder) {
	width := categoriesAt + 4*(s.firstColumn()+len(s.slots))
	s.pending = paged.NewQueue(width)
	s.pending.Shelve(e.shelf, len(s.slots))
	s.log = paged.NewLog(width)
	s.log.Shelve(e.shelf, len(s.slots))
	s.log.ExpectReaders(len(s.tables))
	s.sealer = &e.sealer
	s.batch = &e.batch
	s.due.width = width
	s.scratch = make(observation, width)
	s.delay = micros(s.target.Delay)
	s.observations = []*paged.Rows{&s.pending.Line.Hot.Rows, &s.pending.Heap}
	if s.target.Stream != nil {
		s.join = newJoin(s, e, width)
		s.observations = append(s.observations, &s.join.standing.Hot.Rows)
	}
	s.observations = append(s.observations, &s.log.Hot.Rows)
	s.markMoved = s.markCategories
	s.stampLeaving = s.stampCategories
	for _, slot := range s.slots {
		slot.dictionary.addUser(s, slot.column)
	}
}

// listLogs lists all that can be sealed. Their names are part of the stored format.
func (s *source) listLogs() []sealableLog {
	logs := []sealableLog{
		{&s.pending, "pending observations of " + s.name(), s},
		{&s.log, "applied observations of " + s.name(), s},
	}
	if s.join == nil {
		return logs
	}
	return append(logs,
		sealableLog{&s.join.open, "open events of " + s.name(), nil},
		sealableLog{&s.join.standing, "standing labels of " + s.name(), s},
	)
}

// learnsLate reports whether a label may be known after its event's time.
func (s *source) learnsLate() bool {
	return s.join != nil || s.delay > 0 || s.offset > 0 || s.target.KnownAt != ""
}

// describe writes the weight and categories of the event being encoded into o.
func (s *source) describe(o observation, ev *Event) {
	weight := 1.0
	if s.target.Weight != "" {
		weight = ev.Labels[s.index].Weight
	}
	paged.Row(o).SetFloat(weightAt, weight)
	for i := range s.slots {
		slot := &s.slots[i]
		id := slot.dictionary.current
		if s.gated && !slot.passes(ev) {
			id = noCategory
		}
		paged.Row(o).SetID(categoriesAt+4*slot.column, id)
	}
}

// hold queues what an event at time now teaches, until it is known.
func (s *source) hold(ev *Event, now int64) {
	if len(s.tables) == 0 {
		return
	}
	s.describe(s.scratch, ev)
	if s.gated && !s.wants(s.scratch) {
		return
	}
	value := s.valueIn(ev)
	known := now + s.delay
	if s.target.KnownAt != "" {
		known = max(now, ev.Labels[s.index].KnownAt)
	}
	switch {
	case s.target.Default != nil:
		s.holdWithDefault(value, known, now)
	case !math.IsNaN(value) && known < Never-s.offset:
		s.push(value, known+s.offset, now)
	}
}

// push completes the observation in scratch, and queues it. Even one known now waits,
// since other events may have the same time, unless those are to see it.
func (s *source) push(value float64, known, now int64) {
	r := paged.Row(s.scratch)
	r.SetInt(paged.TimeAt, known)
	r.SetInt(paged.OrderAt, s.pending.Pushed)
	r.SetFloat(valueAt, value)
	if s.ahead.current && known == now {
		s.learnAhead(s.scratch)
	}
	switch {
	case s.seesTies:
		s.apply(s.scratch)
	case s.batch.open && known == now && s.pending.Count() == 0:
		s.instant = append(s.instant, r...)
		s.pending.Pushed++
	default:
		s.pending.Push(r)
	}
}

// queueInstant moves to the queue the observations that a batch's clock has not passed.
func (s *source) queueInstant() {
	for r := range slices.Chunk(s.instant, len(s.scratch)) {
		s.pending.Pushed-- // it has been counted
		s.pending.Push(r)
	}
	s.instant = s.instant[:0]
}

// advance brings the tables from one time to a later one: they then hold
// exactly the labels that an event at now may see.
func (s *source) advance(before, now int64) {
	if s.ahead.current {
		s.ahead.outdate()
	}
	if s.join != nil {
		s.join.advance(now)
	}
	for r := range slices.Chunk(s.instant, len(s.scratch)) {
		s.apply(r)
		s.sealer.tick()
	}
	s.instant = s.instant[:0]
	for s.pending.Count() > 0 && s.pending.Pop(paged.Row(s.scratch), now) {
		s.apply(s.scratch)
		s.sealer.tick()
	}
	for _, t := range s.forgetting {
		t.planSweep(before, now)
	}
	s.age(now)
}

func (s *source) parts() paged.Parts { return paged.Join(s.pending.Parts(), s.log.Parts()) }

// sound reports whether loaded observations are safe to use.
func (s *source) sound() bool {
	for _, held := range s.observations {
		mayLackLabel := s.join != nil && held == &s.join.standing.Hot.Rows
		for _, r := range held.All() {
			if !s.soundObservation(observation(r), mayLackLabel) {
				return false
			}
		}
	}
	return s.pending.Sound() && s.log.Hot.Sound()
}

func (s *source) soundObservation(o observation, mayLackLabel bool) bool {
	if s.target.CheckLabel(o.value()) != nil || (math.IsNaN(o.value()) && !mayLackLabel) {
		return false
	}
	if s.values != nil && o.value() != float64(o.category(s.slots[0].column)) {
		return false
	}
	for _, slot := range s.slots {
		if id := o.category(slot.column); id != noCategory && slot.dictionary.keys.Get(int64(id)) == nil {
			return false
		}
	}
	return true
}
