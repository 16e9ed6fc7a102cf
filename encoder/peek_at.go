package encoder

import (
	"cmp"
	"errors"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// ErrTooFar is returned by [Encoder.PeekAt] for a time by which too many observations fall due.
var ErrTooFar = errors.New("too many observations fall due by that time")

// foresight is what lookups have worked out of the time after the clock. It is not
// saved, and [Encoder.Stats] leaves it out: its size follows the limit that PeekAt is given.
type foresight struct {
	// current is unset by any change of the encoder.
	current bool
	// futures has one for each source. They are at the time until.
	futures []*future
	until   int64
	// allowance began as most.
	most, allowance int
}

// PeekAt returns what the event would get if it were encoded next, and changes no result.
// Only its Time, Fields and Inputs matter. One older than the clock is Late.
//
// Its cost follows the observations that fall due between the clock and that time: labels
// and defaults that become known, and those that leave a window. Past mostDue of
// them it returns [ErrTooFar]. While the encoder does not change and the times do not
// go back, each call pays only for those since the last; see [Encoder.Foresees].
//
// It may run where [Encoder.Peek] may, and the result's slices are the caller's.
func (e *Encoder) PeekAt(ev *Event, mostDue int) (Result, error) {
	if err := CheckTime(ev.Time); err != nil {
		return Result{}, err
	}
	now := max(ev.Time, e.clock)
	for _, r := range e.readings {
		r.find(ev.Fields)
	}
	if now == e.clock {
		for _, r := range e.readings {
			r.load(r.id, now)
		}
	} else if !e.loadAhead(now, mostDue) {
		return Result{}, cmp.Or(e.Err(), ErrTooFar)
	}
	result := e.answer(ev, now)
	result.Late = ev.Time < now
	return result, e.Err()
}

// Foresees reports whether [Encoder.PeekAt] for that time need not begin again from the clock.
func (e *Encoder) Foresees(time int64) bool {
	return time <= e.clock || (e.foresight.current && time >= e.foresight.until)
}

// loadAhead loads each reading's category as of a time after the clock, unless that is too far.
func (e *Encoder) loadAhead(now int64, mostDue int) bool {
	f := &e.foresight
	if !e.Foresees(now) || mostDue != f.most {
		e.restartForesight(mostDue)
	}
	if f.advance(now) && f.mayRoundOtherwise() {
		e.restartForesight(mostDue)
		f.advance(now)
	}
	if f.allowance < 0 {
		return false
	}
	for r, t := range f.readings {
		t.read(r, now)
	}
	return true
}

func (e *Encoder) restartForesight(mostDue int) {
	f := &e.foresight
	// Emptying what a far lookup has filled would slow down all later ones.
	const mostToReuse = 16 * paged.PageRows
	if f.futures == nil || f.most-f.allowance > mostToReuse {
		f.futures = nil
		for _, s := range e.sources {
			f.futures = append(f.futures, newFuture(s, &f.allowance))
		}
	}
	for _, future := range f.futures {
		future.reset()
	}
	f.current = true
	f.until = e.clock
	f.most = mostDue
	f.allowance = mostDue
}

// advance reports whether it got there. If not, no later time can be reached either.
func (f *foresight) advance(now int64) bool {
	if f.allowance >= 0 && now > f.until {
		f.until = now
		for _, future := range f.futures {
			future.advance(now)
		}
	}
	return f.allowance >= 0
}

// mayRoundOtherwise reports whether an answer could show that the futures came here in several moves.
func (f *foresight) mayRoundOtherwise() bool {
	for r, t := range f.readings {
		if t.mayRoundOtherwise(r.id) {
			return true
		}
	}
	return false
}

// readings visits each reading with the trial of its table.
func (f *foresight) readings(yield func(*reading, *trial) bool) {
	for _, future := range f.futures {
		s := future.source
		for _, r := range s.readings {
			if !yield(r, future.trials[slices.Index(s.tables, r.table)]) {
				return
			}
		}
	}
}
