package reference

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"

	"github.com/streamenc/streamenc/encoder"
)

// These kinds look at a category's observations themselves, oldest first, and not at their totals.

// sequence returns what such a kind looks at. Replaced labels stay in it.
func sequence(own []observation, now int64, f encoder.Feature) []observation {
	own = slices.DeleteFunc(slices.Clone(own), func(l observation) bool {
		return l.weight == 0 || (f.Window > 0 && now-l.known > f.Window.Microseconds())
	})
	if !f.SeesTies {
		slices.SortFunc(own, func(a, b observation) int {
			return cmp.Or(cmp.Compare(a.known, b.known), cmp.Compare(a.value, b.value))
		})
	}
	return own
}

func ascending(seen []observation) (values []float64) {
	for _, l := range seen {
		values = append(values, l.value)
	}
	slices.Sort(values)
	return values
}

func smallest(_ encoder.Feature, seen []observation, _ int64) float64 { return ascending(seen)[0] }

func largest(_ encoder.Feature, seen []observation, _ int64) float64 {
	return ascending(seen)[len(seen)-1]
}

func quantile(f encoder.Feature, seen []observation, _ int64) float64 {
	q, _ := new(big.Rat).SetString(strconv.FormatFloat(f.Q, 'f', -1, 64))
	for i, value := range ascending(seen) {
		if big.NewRat(int64(i+1), int64(len(seen))).Cmp(q) >= 0 {
			return value
		}
	}
	return math.NaN()
}

func distinct(_ encoder.Feature, seen []observation, _ int64) float64 {
	texts := map[string]bool{}
	for _, l := range seen {
		texts[l.text] = true
	}
	// One whose value was erased has no text.
	delete(texts, "")
	return float64(len(texts))
}

func last(_ encoder.Feature, seen []observation, _ int64) float64 { return seen[len(seen)-1].value }

func sinceLast(_ encoder.Feature, seen []observation, now int64) float64 {
	return float64(now-seen[len(seen)-1].known) / 1e6
}

func sinceFirst(_ encoder.Feature, seen []observation, now int64) float64 {
	return float64(now-seen[0].known) / 1e6
}

func streak(_ encoder.Feature, seen []observation, _ int64) (length float64) {
	for _, l := range seen {
		length = either(l.value > 0, length+1, 0)
	}
	return length
}
