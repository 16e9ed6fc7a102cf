package merge

import (
	"math"
	"slices"
	"time"
)

// Gate decides which held records may be released. A record passes if every
// source has been read past its mark, or was caught up at least the wait after
// the record was seen.
type Gate struct {
	wait time.Duration
	// ahead is the sources not yet passed, lowest floor first.
	ahead []floor
	// caughtUp is the earliest of the sources passed.
	caughtUp Moment
	holdFrom int64
}

type floor struct {
	mark     Mark
	caughtUp Moment
}

// Gate returns the gate as things stand. It must be asked in order of mark.
func (m *Merge[T]) Gate(in *Inbox) *Gate {
	g := &Gate{wait: time.Duration(m.wait) * time.Microsecond, caughtUp: always, holdFrom: in.holdFrom}
	for source := range m.queues {
		g.ahead = append(g.ahead, floor{m.Floor(source), in.CaughtUp(source)})
	}
	slices.SortFunc(g.ahead, func(a, b floor) int { return a.mark.Compare(b.mark) })
	return g
}

// Passes reports whether the record may be released.
func (g *Gate) Passes(mark Mark, seen Moment) bool {
	for len(g.ahead) > 0 && g.ahead[0].mark.Compare(mark) < 0 {
		g.caughtUp = min(g.caughtUp, g.ahead[0].caughtUp)
		g.ahead = g.ahead[1:]
	}
	return g.caughtUp >= seen+g.wait && mark.Key < g.holdFrom
}

// Bound returns a mark such that no record in the inbox can sort before a held one up to it.
func (m *Merge[T]) Bound(in *Inbox) Mark {
	least := Mark{Key: math.MaxInt64}
	for source := range m.queues {
		if next, _ := in.Peek(source); next != nil && m.Floor(source).Compare(least) < 0 {
			least = m.Floor(source)
		}
	}
	return least
}

// Awaits reports whether the record waits for one that is already in the inbox.
func (m *Merge[T]) Awaits(in *Inbox, mark Mark, seen Moment) bool {
	for source := range m.queues {
		next, _ := in.Peek(source)
		if next != nil && m.Floor(source).Compare(mark) < 0 && in.CaughtUp(source) < seen+time.Duration(m.wait)*time.Microsecond {
			return true
		}
	}
	return false
}

// Neediest returns the source to read next: of those with a record in the
// inbox, the one least far in time. It returns false if there is none, or if
// that record would only wait for a source that is further behind and not yet
// fetched. Reading in this order keeps the merge small however great the backlog.
func (m *Merge[T]) Neediest(in *Inbox) (int, bool) {
	best := -1
	seen := never
	for source := range m.queues {
		next, at := in.Peek(source)
		if next != nil && (best < 0 || m.Floor(source).Compare(m.Floor(best)) < 0) {
			best = source
			seen = at
		}
	}
	if best < 0 {
		return 0, false
	}
	for source := range m.queues {
		if m.Floor(source).Compare(m.Floor(best)) < 0 && in.CaughtUp(source) < seen {
			return 0, false
		}
	}
	return best, true
}
