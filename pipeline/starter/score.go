package starter

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/stepwise"
)

// scorer measures values in a sample's scored rows against their labels.
type scorer struct {
	targetType encoder.TargetType
	// outcomes has a 0 or 1 for each class that is told apart, or the rank of a continuous label.
	outcomes [][]float64
	model    *stepwise.Model
	// prior has the mean of all labels so far, as a rate's values are laid out.
	prior [][]float64
}

func newScorer(s *sample) *scorer {
	labels := make([]float64, len(s.scored))
	for i, row := range s.scored {
		labels[i] = s.rows[row].label.Value
	}
	sc := &scorer{targetType: s.target.Type}
	switch s.target.Type {
	case encoder.Continuous:
		sc.outcomes = [][]float64{ranksOf(labels)}
	case encoder.Multiclass:
		for class := range s.target.Classes {
			sc.outcomes = append(sc.outcomes, mapped(labels, func(label float64) float64 { return choose(int(label) == class, 1.0, 0) }))
		}
	default:
		sc.outcomes = [][]float64{labels}
	}
	sc.model = stepwise.New(sc.outcomes, s.target.Type != encoder.Continuous)
	return sc
}

func mapped[T any](values []T, f func(T) float64) []float64 {
	result := make([]float64, len(values))
	for i, v := range values {
		result[i] = f(v)
	}
	return result
}

// ranksOf returns each value's rank, between 0 and 1. Equal values share one, and null is the lowest.
func ranksOf(values []float64) []float64 {
	type entry struct {
		value float64
		at    int
	}
	entries := make([]entry, len(values))
	for i, v := range values {
		entries[i] = entry{v, i}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.value, b.value) })
	ranks := make([]float64, len(values))
	for from, to := 0, 0; from < len(entries); from = to {
		for to < len(entries) && cmp.Compare(entries[to].value, entries[from].value) == 0 {
			to++
		}
		for _, e := range entries[from:to] {
			ranks[e.at] = float64(from+to) / float64(2*len(values))
		}
	}
	return ranks
}

// rateInput lets the model use how far a rate is from the mean of all labels.
func (sc *scorer) rateInput(values [][]float64) (in stepwise.Input) {
	logOdds := func(p float64) float64 {
		const least = 1e-5
		return math.Log((p + least) / (1 - p + least))
	}
	for k, rates := range values {
		away := make([]float64, len(rates))
		for i, rate := range rates {
			if sc.targetType == encoder.Continuous {
				away[i] = rate - sc.prior[k][i]
			} else {
				away[i] = logOdds(rate) - logOdds(sc.prior[k][i])
			}
		}
		// Ranks would blow up the chance differences between categories that are alike.
		in = append(in, sc.model.Standardize(away))
	}
	return in
}

// numberInput lets the model use any number, which need not rise or fall with the label.
func (sc *scorer) numberInput(values []float64) stepwise.Input {
	return slices.Repeat(stepwise.Input{sc.curve(values)}, len(sc.outcomes))
}

// curve has the columns of a line through the values' ranks that bends three times, and one for null.
func (sc *scorer) curve(values []float64) [][]float64 {
	ranks := ranksOf(values)
	columns := [][]float64{ranks, mapped(values, func(v float64) float64 { return choose(math.IsNaN(v), 1.0, 0) })}
	for _, bend := range []float64{0.15, 0.5, 0.85} {
		columns = append(columns, mapped(ranks, func(rank float64) float64 { return max(0, rank-bend) }))
	}
	return sc.model.Standardize(columns...)
}

// strengths says how well values alone rank each outcome, from a row on: 0 for not at all, and 1 or -1 for without fault.
// That is Spearman's correlation for a continuous label, and otherwise 2 AUC - 1.
func (sc *scorer) strengths(values [][]float64, from int) (strengths []float64) {
	var ranks []float64
	for k, outcome := range sc.outcomes {
		if k < len(values) {
			ranks = ranksOf(values[k][from:])
		}
		y := outcome[from:]
		if sc.targetType == encoder.Continuous {
			y = ranksOf(y)
		}
		var n, sumY, xy, xx, yy float64
		for i, rank := range ranks {
			x := rank - 0.5
			n++
			sumY += y[i]
			xy += x * y[i]
			xx += x * x
			yy += (y[i] - 0.5) * (y[i] - 0.5)
		}
		scale := choose(sc.targetType == encoder.Continuous, math.Sqrt(xx*yy), sumY*(n-sumY)/(2*n))
		// A class of a few rows may be ranked without fault by chance.
		isTelling := scale > 0 && (sc.targetType == encoder.Continuous || min(sumY, n-sumY) >= leastTelling/2)
		strengths = append(strengths, choose(isTelling, xy/scale, 0))
	}
	return strengths
}

// strength is that for the outcome that the values tell best, in either direction, on the judged rows.
func (sc *scorer) strength(values [][]float64) float64 {
	return slices.Max(mapped(sc.strengths(values, sc.model.FirstJudged()), math.Abs))
}

func (sc *scorer) describe(strength float64) string {
	if sc.targetType == encoder.Continuous {
		return fmt.Sprintf("correlation %.2f", strength)
	}
	return fmt.Sprintf("AUC %.2f", (1+strength)/2)
}
