package encoder

import "math"

// column is one output value: a feature, for one class of its target.
type column struct {
	name    string
	feature *Feature
	table   *table
	// class indexes totals.sums.
	class int
	// parent is the column that gives the prior, or -1.
	parent int
	start  float64
}

// value turns totals into a feature's value. It is the only place that does,
// for live events, files, models and explanations alike. Earlier holds the
// values of the columns before this one.
func (c *column) value(own, all *totals, earlier []float64) float64 {
	n, s := own.n, own.sums[c.class]
	switch c.feature.Kind {
	case Count:
		return n
	case Sum:
		return s
	case Frequency:
		if all.n == 0 {
			return 0
		}
		return n / all.n
	case WOE:
		if n == 0 {
			return 0
		}
		return math.Log(((s + 1) / (all.sums[1] + 2)) / ((own.sums[0] + 1) / (all.sums[0] + 2)))
	default:
		return Shrink(n, s, c.prior(all, earlier), c.smoothing(own, all), c.feature.MinCount)
	}
}

// Shrink is the value of a [Mean] whose category has labels of weight n and weighted sum s.
func Shrink(n, s, prior, smoothing, minCount float64) float64 {
	// The margin lets 0.1 ten times over count as 1.
	if n == 0 || n < minCount*(1-1e-9) {
		return prior
	}
	if pull := float64(smoothing * prior); math.Abs(pull) <= math.MaxFloat64/2 {
		return (s + pull) / (n + smoothing)
	}
	return prior
}

func (c *column) prior(all *totals, earlier []float64) float64 {
	switch {
	case c.parent >= 0:
		return earlier[c.parent]
	case c.feature.Prior != nil:
		return *c.feature.Prior
	case all.n == 0:
		return c.start
	}
	return all.sums[c.class] / all.n
}

// smoothing is the prior's weight. It is infinite if automatic and all labels are equal.
func (c *column) smoothing(own, all *totals) float64 {
	if !c.feature.Auto {
		return c.feature.Smoothing
	}
	overall := c.variance(all)
	if overall == 0 {
		return math.Inf(1)
	}
	return c.variance(own) / overall
}

func (c *column) variance(t *totals) float64 {
	if len(t.sums) == 1 || t.n == 0 {
		return t.variance
	}
	rest := 0.0
	for class, weight := range t.sums {
		if class != c.class {
			rest += weight
		}
	}
	return (t.sums[c.class] / t.n) * (rest / t.n)
}
