package encoder

// Avg is s / n, with no smoothing.
const Avg Kind = "avg"

func avgValue(c *column, own, _ *totals, _ float64) float64 {
	if own.n == 0 {
		return null
	}
	return own.sums[c.class] / own.n
}

func avgArithmetic(e Explanation, number func(float64) string) string {
	return number(e.S) + " / " + number(e.N)
}
