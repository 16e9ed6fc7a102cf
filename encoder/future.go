package encoder

import (
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// future is one source as it would be at a later time, if no record came meanwhile.
// It mirrors [source.advance] on trials, writes nothing of the source's, and is of
// no use once that has changed.
type future struct {
	source *source
	// allowance is how many more observations may fall due. Once it is below 0, the future is half done.
	allowance *int
	// trials and from have an entry for each table. From stands for the table's own.
	trials []*trial
	from   []int64

	pending paged.QueueReader
	// applied goes on from the source's log: it has so many rows end to end, if there is a window.
	applied []byte
	count   int64
	// withdrawn has the numbers of the observations that were replaced.
	withdrawn map[int64]bool
	scratch   observation

	// The rest stands for the join's fields of the same names. Standing has only the rows that differ.
	inbox     paged.QueueReader
	arrival   paged.Row
	standing  map[int64]observation
	undecided int64
}

func newFuture(s *source, allowance *int) *future {
	f := &future{
		source: s, allowance: allowance, from: make([]int64, len(s.tables)),
		withdrawn: map[int64]bool{}, standing: map[int64]observation{},
		scratch: make(observation, len(s.scratch)), arrival: make(paged.Row, inboxWidth),
	}
	for _, t := range s.tables {
		f.trials = append(f.trials, newTrial(s, t))
	}
	return f
}

// reset brings the future back to the clock.
func (f *future) reset() {
	s := f.source
	for i, t := range f.trials {
		t.reset()
		f.from[i] = t.of.from
	}
	f.pending.Reset(&s.pending)
	f.applied = f.applied[:0]
	f.count = 0
	clear(f.withdrawn)
	if s.join != nil {
		f.inbox.Reset(&s.join.inbox)
		f.undecided = s.join.undecided
		clear(f.standing)
	}
}

// spend counts an observation that falls due, and reports whether that is allowed.
func (f *future) spend() bool {
	*f.allowance--
	return *f.allowance >= 0
}

func (f *future) advance(now int64) {
	if len(f.trials) == 0 {
		return
	}
	if f.source.join != nil {
		f.join(now)
	}
	for f.pending.Next(paged.Row(f.scratch), now) && f.spend() {
		f.apply(f.scratch)
	}
	for i, t := range f.trials {
		if t.of.window > 0 {
			f.expire(i, now)
		}
	}
}

// join leaves out the labels that have no open event, which reach no table.
func (f *future) join(now int64) {
	j := f.source.join
	for f.inbox.Next(f.arrival, now) && f.spend() {
		time := f.arrival.Int(paged.TimeAt)
		f.giveDefaults(time)
		number, r := j.open.Find((*paged.Token)(f.arrival[inboxTokenAt:]))
		if r != nil && r.Int(paged.TimeAt) >= time-j.horizon {
			f.label(number, f.standingOf(number, j.standing.At), time, f.arrival.Float(valueAt))
		}
	}
	f.giveDefaults(now)
}

func (f *future) giveDefaults(now int64) {
	j := f.source.join
	for fallback := f.source.target.Stream.Default; fallback != nil; {
		number, r := j.open.Next(f.undecided)
		if r == nil || r.Int(paged.TimeAt)+j.defaultAfter >= now || !f.spend() {
			return
		}
		due := r.Int(paged.TimeAt) + j.defaultAfter
		if old := f.standingOf(number, j.standing.AtCursor); math.IsNaN(old.value()) {
			f.label(number, old, due, *fallback)
		}
		f.undecided = number + 1
	}
}

func (f *future) standingOf(number int64, read func(int64) paged.Row) observation {
	if o := f.standing[number]; o != nil {
		return o
	}
	return observation(read(number))
}

// label replaces an open event's standing observation.
func (f *future) label(number int64, old observation, known int64, value float64) {
	if math.IsNaN(value) || value == old.value() {
		return
	}
	if !math.IsNaN(old.value()) {
		f.withdraw(old)
	}
	o := slices.Clone(old)
	paged.Row(o).SetInt(paged.TimeAt, known)
	paged.Row(o).SetFloat(valueAt, value)
	f.apply(o)
	f.standing[number] = o
}

func (f *future) apply(o observation) {
	paged.Row(o).SetInt(paged.OrderAt, f.source.log.Tail()+f.count)
	f.count++
	if len(f.source.windows) > 0 {
		f.applied = append(f.applied, o...)
	}
	for _, t := range f.trials {
		t.learn(o)
	}
}

func (f *future) withdraw(o observation) {
	for i, t := range f.trials {
		if o.number() >= f.from[i] {
			t.retract(o)
		}
	}
	f.withdrawn[o.number()] = true
}

func (f *future) expire(table int, now int64) {
	t := f.trials[table]
	for {
		number, o := f.logged(f.from[table])
		if o == nil || o.known() >= now-t.of.window || !f.spend() {
			return
		}
		if !f.withdrawn[number] {
			t.expireOne(o)
		}
		f.from[table] = number + 1
	}
}

// logged returns the first applied observation at or after a number, or nil.
func (f *future) logged(from int64) (int64, observation) {
	log := &f.source.log
	if from < log.Tail() {
		if number, r := log.Next(from); r != nil {
			return number, observation(r)
		}
	}
	at, width := max(from-log.Tail(), 0), int64(len(f.scratch))
	if at >= f.count {
		return 0, nil
	}
	return log.Tail() + at, f.applied[at*width:][:width]
}
