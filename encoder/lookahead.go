package encoder

import (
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
	of     *table
	copies *table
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
		a.trials = append(a.trials, newTrial(t, s.target))
	}
	due := s.pending.Due(now)
	for _, t := range a.trials {
		t.reset()
		for _, r := range due {
			t.learn(observation(r))
		}
		if t.of.window > 0 {
			t.expire(&s.log, now)
		}
	}
	a.current = true
	a.measure()
}

// learn takes a label that is known at the clock's time.
func (a *lookahead) learn(o observation) {
	for _, t := range a.trials {
		t.learn(o)
	}
	a.measure()
}

// outdate is for when the clock moves. Only small trials are kept to be used again.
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
		bytes += t.copies.categories().Bytes() + int64(len(t.numbers))*bytesPerNumber
	}
	a.bytes.Store(bytes)
}

func newTrial(of *table, target Target) *trial {
	copies := newTable(target, of.tableKey)
	copies.dictionary = new(dictionary)
	for _, x := range of.extras {
		copies.keep(x.of, target)
	}
	return &trial{of: of, copies: copies, numbers: map[uint32]uint32{}}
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
		t.copies.learn(t.number(id), o.known(), o.value(), o.weight())
		t.reordered = t.expired
	}
}

func (t *trial) expire(log *paged.Log, now int64) {
	for number, r := log.Next(t.of.from); r != nil; number, r = log.Next(number + 1) {
		o := observation(r)
		if o.known() >= now-t.of.window {
			return
		}
		if id := o.category(t.of.column); id != noCategory {
			t.copies.retract(t.number(id), o.known(), o.value(), o.weight())
			t.expired = true
		}
	}
}

// mayRoundOtherwise reports whether the order of learning and expiring may show in
// the answer. Sums are exact, but the last bit read from a spilled one depends on it.
func (t *trial) mayRoundOtherwise() bool {
	if !t.reordered {
		return false
	}
	id := t.of.dictionary.current
	sums := t.of.sums
	copies := t.copies.sums
	return sums.hasSpilled(everyone) || sums.hasSpilled(id) || copies.hasSpilled(everyone) || copies.hasSpilled(t.numbers[id])
}

// answer loads the table's own and all, for its dictionary's current category.
func (t *trial) answer(now int64) {
	id := t.of.dictionary.current
	number, copied := t.numbers[id]
	if !copied && id != noCategory {
		number = asked
		t.copies.copyFrom(t.of, id, asked)
	}
	t.copies.read(number, now)
	t.of.own.set(&t.copies.own)
	t.of.all.set(&t.copies.all)
}
