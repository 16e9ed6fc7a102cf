package advice

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// Stragglers finds a few records that are dated long after all the others. A
// backfill takes its input to be complete up to its last time, so they make every
// row mature. The zero value has seen none.
type Stragglers struct {
	count       int64
	first, last int64
	// gaps has the last few that are long, both in themselves and for this input.
	gaps []gap
}

type gap struct {
	from, to int64
	// before counts the records before it, and place is that of the first after it.
	before int64
	place  string
}

// Note takes the times of all events and labels, in order.
func (s *Stragglers) Note(t int64, place func() string) {
	const (
		shortest   = 90 * day
		timesUsual = 20
		mostGaps   = 16
	)
	if s.count == 0 {
		s.first = t
	}
	if length := t - s.last; length > shortest && s.count > 1 && length/timesUsual > (s.last-s.first)/(s.count-1) {
		s.gaps = append(s.gaps, gap{from: s.last, to: t, before: s.count, place: place()})
		s.gaps = slices.Delete(s.gaps, 0, max(0, len(s.gaps)-mostGaps))
	}
	s.last = t
	s.count++
}

// Findings has one if such records end the horizon of every other row, for some target.
func (s *Stragglers) Findings(spec encoder.Spec) finding.List {
	for _, g := range s.gaps {
		after := s.count - g.before
		few := after < g.before && after <= max(3, s.count/100)
		endsHorizon := func(t encoder.Target) bool { return t.Stream != nil && g.to-g.from > t.Stream.Horizon.Microseconds() }
		if few && slices.ContainsFunc(spec.Targets, endsHorizon) {
			return finding.List{{
				Kind: finding.FarFuture, Count: after, Noun: "record",
				Problem: fmt.Sprintf("a time %s after all the others, which end at %s, makes every row mature, even those whose labels may yet come",
					spanText(g.to-g.from), TimeText(g.from)),
				Example: fmt.Sprintf("%s at %s", TimeText(g.to), g.place),
				Cure:    "correct it, or give the time up to which the files are complete, such as --until " + TimeText(g.from+second),
			}}
		}
	}
	return nil
}
