package encoder

import (
	"slices"
	"sync/atomic"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// lookahead is a source's tables as they will be just after the clock. It follows
// from the state, and is not saved.
type lookahead struct {
	// current is set from [source.readAhead] until the clock moves.
	current bool
	// trials has one for each table, or none.
	trials []*trial
	// bytes is atomic because Stats may run beside a Peek.
	bytes atomic.Int64
}

// trial has copies of the rows of a table that are about to change, and changes those.
type trial struct {
	source *source
	of     *table
	copies *table
	// arrays is the storage of copies.
	arrays []*paged.Rows
	// borrows is set if copies shares memory with the table, which must then not change.
	borrows bool
	// numbers gives the number in copies of each category that is there.
	numbers map[uint32]uint32
	// expired is set if a label has left the window, and reordered if another was
	// learned after that. The table itself will learn first.
	expired, reordered bool
}

// asked is the number in a trial's copies for a category that is only read.
const asked = everyone + 1

// readAhead does to the trials what advancing to now would do to the tables.
func (s *source) readAhead(now int64) {
	a := &s.ahead
	for _, t := range s.tables[len(a.trials):] {
		a.trials = append(a.trials, newTrial(s, t))
	}
	for _, t := range a.trials {
		t.reset()
	}
	var due paged.QueueReader
	o := make(observation, len(s.scratch))
	for due.Reset(&s.pending); due.Next(paged.Row(o), now); {
		for _, t := range a.trials {
			t.learn(o)
		}
	}
	for _, t := range a.trials {
		if t.of.window > 0 {
			t.expire(now)
		}
	}
	a.current = true
	a.measure()
}

// learnAhead takes a label that is known at the clock's time, before any table does.
func (s *source) learnAhead(o observation) {
	a := &s.ahead
	if s.seesTies && slices.ContainsFunc(a.trials, func(t *trial) bool { return t.borrows }) {
		a.outdate()
		return
	}
	for _, t := range a.trials {
		t.learn(o)
	}
	a.measure()
}

// outdate is for when the tables change. Only small trials are kept to be used again.
func (a *lookahead) outdate() {
	a.current = false
	for _, t := range a.trials {
		if len(t.numbers) >= paged.PageRows {
			a.trials = nil
			a.measure()
			return
		}
	}
}

func (a *lookahead) measure() {
	const bytesPerNumber = 16
	var bytes int64
	for _, t := range a.trials {
		bytes += int64(len(t.numbers)) * bytesPerNumber
		for _, rows := range t.arrays {
			bytes += rows.Bytes()
		}
	}
	a.bytes.Store(bytes)
}

func newTrial(s *source, of *table) *trial {
	t := &trial{source: s, of: of, copies: newTable(s, of.tableKey), numbers: map[uint32]uint32{}}
	t.copies.dictionary = new(dictionary)
	t.copies.since = of.since
	t.arrays = t.copies.sums.parts().Arrays
	for _, x := range of.extras {
		t.copies.keep(x.of)
		copied := t.copies.extra(x.of)
		t.arrays = append(t.arrays, copied.parts().Arrays...)
		if b, ok := copied.(borrower); ok {
			b.borrow(x.aggregate)
			t.borrows = true
		}
	}
	return t
}

func (t *trial) reset() {
	for _, number := range t.numbers {
		t.copies.drop(number)
	}
	clear(t.numbers)
	t.copies.copyFrom(t.of, everyone, everyone)
	t.expired = false
	t.reordered = false
}

// number returns a category's number in copies, copying it if it is not there.
func (t *trial) number(id uint32) uint32 {
	number, ok := t.numbers[id]
	if !ok {
		number = asked + 1 + uint32(len(t.numbers))
		t.numbers[id] = number
		t.copies.copyFrom(t.of, id, number)
	}
	return number
}

func (t *trial) learn(o observation) {
	if id := o.category(t.of.column); id != noCategory {
		number := t.number(id)
		t.source.takeBackDefault(t.copies, number, o)
		t.copies.learn(number, o.known(), o.value(), o.weight())
		t.reordered = t.expired
	}
}

func (t *trial) expire(now int64) {
	log := &t.source.log
	for number, r := log.Next(t.of.from); r != nil; number, r = log.Next(number + 1) {
		o := observation(r)
		if o.known() >= now-t.of.window {
			return
		}
		t.expireOne(o)
	}
}

func (t *trial) expireOne(o observation) {
	if t.source.expires(t.of, o) && t.retract(o) {
		t.expired = true
	}
}

// retract reports whether the observation has a category here.
func (t *trial) retract(o observation) bool {
	id := o.category(t.of.column)
	if id != noCategory {
		t.copies.retract(t.number(id), o.known(), o.value(), o.weight())
	}
	return id != noCategory
}

// mayRoundOtherwise reports whether the order of learning and expiring may show in
// the answer. Sums are exact, but the last bit read from a spilled one depends on it.
func (t *trial) mayRoundOtherwise(id uint32) bool {
	if !t.reordered {
		return false
	}
	return t.of.hasSpilled(everyone) || t.of.hasSpilled(id) || t.copies.hasSpilled(everyone) || t.copies.hasSpilled(t.numbers[id])
}

// answer loads each of the source's readings, for an event with these fields.
func (s *source) answer(fields [][]byte, now int64) {
	for _, r := range s.readings {
		r.find(fields)
		t := s.ahead.trials[slices.Index(s.tables, r.table)]
		if t.mayRoundOtherwise(r.id) {
			s.readAhead(now)
		}
		t.read(r, now)
	}
}

// read loads a reading that has found its category.
func (t *trial) read(r *reading, now int64) {
	number, copied := t.numbers[r.id]
	if !copied && r.id != noCategory {
		number = asked
		t.copies.copyFrom(t.of, r.id, asked)
	}
	t.copies.read(number, now, &r.own, &r.all)
}
