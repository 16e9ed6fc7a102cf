package encoder

import (
	"math"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// With known_at, an event says from the start whether and when its default will be
// replaced. So no event stays open: the default and the label wait in the pending
// queue as two observations, and each has the time from itself to the other, its gap.
//
// A default leaves a table once, in whichever way comes first. If the gap is within
// the table's window, the label takes it back. If not, it expires like any other.

// The gap is a word before the categories, where other sources have their first gapColumns.
const (
	gapAt      = categoriesAt
	gapColumns = 2
)

// firstColumn is that of the source's first slot.
func (s *source) firstColumn() int {
	if s.target.Default == nil {
		return 0
	}
	return gapColumns
}

// gap is positive for a default that will be replaced, negative for the label that
// replaces it, and otherwise 0.
func (s *source) gap(o observation) int64 {
	if s.target.Default == nil {
		return 0
	}
	return paged.Row(o).Int(gapAt)
}

// holdWithDefault queues the default of the event in scratch, its label, or both.
func (s *source) holdWithDefault(value float64, known, now int64) {
	fallback := *s.target.Default
	due := now + micros(s.target.DefaultAfter)
	push := func(value float64, known, gap int64) {
		paged.Row(s.scratch).SetInt(gapAt, gap)
		s.push(value, known, now)
	}
	switch {
	case math.IsNaN(value) || known > MaxTime:
		push(fallback, due, 0)
	case known <= due:
		push(value, known, 0)
	case value == fallback:
		push(fallback, due, 0)
	default:
		push(fallback, due, known-due)
		push(value, known, due-known)
	}
}

// takeBackDefault retracts the default that o replaces, if there is one and the table still has it.
func (s *source) takeBackDefault(t *table, id uint32, o observation) {
	gap := s.gap(o)
	if gap < 0 && o.known()+gap >= t.since && (t.window == 0 || -gap <= t.window) {
		t.retract(id, o.known()+gap, *s.target.Default, o.weight())
	}
}

// expires reports whether o is still in a table when it leaves that table's window.
func (s *source) expires(t *table, o observation) bool {
	gap := s.gap(o)
	return gap <= 0 || gap > t.window
}

// replacedBefore reports whether o is a default that had been taken back by a time.
func (s *source) replacedBefore(o observation, now int64) bool {
	gap := s.gap(o)
	return gap > 0 && o.known()+gap < now
}
