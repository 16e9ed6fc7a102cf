package reference

import (
	"cmp"
	"math"
	"math/big"

	"github.com/streamenc/streamenc/encoder"
)

// kind is the reference's own account of a feature kind. It repeats the encoder's
// table on purpose: a mistake there must not be a mistake here too.
type kind struct {
	// countsEvents is set if a feature with no Of has no target.
	countsEvents bool
	// oneColumn is set if a multiclass target gives no column for each class.
	oneColumn bool
	// ownOnly is set if the value never reads the totals over all categories.
	ownOnly bool
	// readsText is set if a Field is read as a category.
	readsText bool
	// tolerance is the relative error allowed, if that is more than 1e-9.
	tolerance float64

	// A kind has either value or ofSequence. With nothing to see, the latter is not
	// asked, and the kind gives 0 if startsAtZero is set and otherwise null.
	value        func(f encoder.Feature, own, all totals, prior float64) float64
	ofSequence   func(f encoder.Feature, seen []observation, now int64) float64
	startsAtZero bool
}

var kinds = map[encoder.Kind]kind{
	encoder.Mean:      {value: mean},
	encoder.Count:     {value: count, countsEvents: true, oneColumn: true, ownOnly: true, readsText: true},
	encoder.Sum:       {value: sum, ownOnly: true},
	encoder.Frequency: {value: frequency, countsEvents: true},
	encoder.WOE:       {value: woe},

	encoder.Avg:        {value: avg, ownOnly: true},
	encoder.Std:        {value: std, ownOnly: true, tolerance: 1e-6},
	encoder.Min:        {ofSequence: smallest},
	encoder.Max:        {ofSequence: largest},
	encoder.Quantile:   {ofSequence: quantile, tolerance: 0.01},
	encoder.Distinct:   {ofSequence: distinct, readsText: true, startsAtZero: true},
	encoder.Last:       {ofSequence: last},
	encoder.SinceLast:  {ofSequence: sinceLast, countsEvents: true, readsText: true},
	encoder.SinceFirst: {ofSequence: sinceFirst, countsEvents: true, readsText: true},
	encoder.Streak:     {ofSequence: streak, startsAtZero: true},
}

func kindOf(f encoder.Feature) kind { return kinds[cmp.Or(f.Kind, encoder.Mean)] }

func count(_ encoder.Feature, own, _ totals, _ float64) float64 { return own.n }

func sum(_ encoder.Feature, own, _ totals, _ float64) float64 { return own.s }

func avg(_ encoder.Feature, own, _ totals, _ float64) float64 {
	return either(own.n == 0, math.NaN(), own.s/own.n)
}

func std(_ encoder.Feature, own, _ totals, _ float64) float64 {
	return either(own.n == 0, math.NaN(), math.Sqrt(rounded(own.variance)))
}

func frequency(_ encoder.Feature, own, all totals, _ float64) float64 {
	if own.n == 0 {
		return 0
	}
	return own.n / all.n
}

func woe(_ encoder.Feature, own, all totals, _ float64) float64 {
	if own.n == 0 {
		return 0
	}
	return math.Log(own.s+1) - math.Log(all.s+2) - math.Log(own.rest+1) + math.Log(all.rest+2)
}

func mean(f encoder.Feature, own, all totals, prior float64) float64 {
	// A variance too small for a double counts as 0.
	if own.n == 0 || own.n < f.MinCount*(1-1e-9) || (f.Auto && rounded(all.variance) == 0) {
		return prior
	}
	m := big.NewFloat(f.Smoothing)
	if f.Auto {
		m.Quo(own.variance, all.variance)
	}
	above := exact().Add(big.NewFloat(own.s), exact().Mul(m, big.NewFloat(prior)))
	return rounded(new(big.Float).SetPrec(64).Quo(above, exact().Add(big.NewFloat(own.n), m)))
}
