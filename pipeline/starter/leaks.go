package starter

import (
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

const (
	// tooStrong is a strength that no field known in time is likely to have: an AUC of 0.98.
	tooStrong = 0.96
	// A group of rows gives a class away if that is certainShare of them, and they are tellingShare of that class.
	certainShare, tellingShare = 0.98, 0.25
	// leastTelling is the fewest rows to go by. Values are groups only if there are at most mostGroups, of rowsPerGroup on average.
	leastTelling, mostGroups, rowsPerGroup = 20, 50, 50
)

// givesAway says how a field tells the label of its own row too well, or returns "".
func (s *sample) givesAway(f *series, sc *scorer) string {
	class := choose(s.target.Type == encoder.Continuous, "the labels that are 0, or of the others", "a class")
	// A reason or a refund is filled in only once there is a dispute, and may have any value.
	filled := func(row int) uint32 {
		return choose[uint32](f.keys[row] <= nullKey || f.numbers != nil && f.numbers[row] == 0, 0, 1)
	}
	if share := s.toldBy(filled); share > 0 {
		return fmt.Sprintf("whether it is filled in gives away %.0f%% of %s", 100*share, class)
	}
	if f.levels() <= min(mostGroups, (len(s.rows)-s.stretch)/rowsPerGroup) {
		if share := s.toldBy(func(row int) uint32 { return f.keys[row] }); share > 0 {
			return fmt.Sprintf("its value gives away %.0f%% of %s", 100*share, class)
		}
	}
	if f.numbers != nil && sc != nil {
		if strength := sc.strength([][]float64{s.numbersOf(f)}); strength >= tooStrong {
			return "its own number has " + sc.describe(strength)
		}
	}
	return ""
}

func (s *sample) numbersOf(f *series) []float64 {
	return mapped(s.scored, func(row int) float64 { return float64(f.numbers[row]) })
}

// toldBy returns the largest share of a class that is in groups which have next to nothing else, or 0 if that is small.
// It passes over the commonest class, since it is no surprise that some kind of event never goes wrong.
// A continuous label, such as a loss, has two classes: 0, and all else.
func (s *sample) toldBy(groupOf func(row int) uint32) (told float64) {
	type counts [mostOutcomes + 1]float64
	var all counts
	groups := map[uint32]*counts{}
	var last *counts
	var lastKey uint32
	for row := s.stretch; row < len(s.rows); row++ {
		label := s.rows[row].label.Value
		if math.IsNaN(label) {
			continue
		}
		if s.target.Type == encoder.Continuous && label != 0 {
			label = 1
		}
		if key := groupOf(row); last == nil || key != lastKey {
			if groups[key] == nil {
				groups[key] = new(counts)
			}
			last = groups[key]
			lastKey = key
		}
		last[int(label)]++
		all[int(label)]++
	}
	commonest := slices.Index(all[:], slices.Max(all[:]))
	for class, total := range all {
		certain := 0.0
		for _, group := range groups {
			size := 0.0
			for _, count := range group {
				size += count
			}
			if group[class] >= certainShare*size && size >= leastTelling/4 {
				certain += group[class]
			}
		}
		if class != commonest && certain >= leastTelling && certain >= tellingShare*total {
			told = max(told, certain/total)
		}
	}
	return told
}
