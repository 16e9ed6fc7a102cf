package encoder

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
)

// Quantile is the smallest value that has at least Q of the values at or below it,
// rounded to three significant digits.
const Quantile Kind = "quantile"

func quantileArithmetic(e Explanation, number func(float64) string) string {
	rank := newShare(e.Feature.Q).of(int64(e.N))
	return "value " + number(float64(rank)) + " of " + number(e.N) + " from the smallest, to three digits"
}

var ranksType = &aggregateType{
	name: "ranks", format: 2, ignoresWeights: true,
	create: func(*table) aggregate { return &ranks{newCategoryTrees()} },
}

// ranks counts each category's rounded values. Rounding keeps their order, and
// bounds a category at 900 keys for each power of ten, however many values it has.
type ranks struct{ categoryTrees }

var _ retractor = (*ranks)(nil)

func (r *ranks) learn(id uint32, _ int64, value, _ float64) {
	tree, _ := r.forest.Add(r.tree(id), toThreeDigits(value))
	r.setTree(id, tree)
}

func (r *ranks) retract(id uint32, _ int64, value, _ float64) {
	tree, _ := r.forest.Remove(r.tree(id), toThreeDigits(value))
	r.setTree(id, tree)
}

func (r *ranks) read(id uint32, _ int64, into *totals) {
	if tree := r.tree(id); tree != 0 && into.share != nil {
		into.statistic = r.forest.At(tree, into.share.of(r.forest.Total(tree)))
	}
}

// toThreeDigits moves a number by at most 0.5%.
func toThreeDigits(x float64) float64 {
	size := math.Abs(x)
	switch {
	case x == math.Trunc(x) && size <= 1000:
		return x
	case size >= 1e-9 && size < 1e15:
		return math.Copysign(roundByScaling(size), x)
	}
	var room [16]byte
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(room[:0], x, 'e', 2, 64)), 64)
	return rounded
}

// roundByScaling gives the bits that printing three digits and reading them back does, in a tenth of
// the time. The power of ten that brings x between 100 and 1000 must be exact as a double.
func roundByScaling(x float64) float64 {
	scale := 1.0
	if x < 1000 {
		for x*scale < 100 {
			scale *= 10
		}
		return nearestWhole(twoProduct(x, scale)) / scale
	}
	for x >= 1000*scale {
		scale *= 10
	}
	scaled := x / scale
	return nearestWhole(scaled, math.FMA(-scaled, scale, x)) * scale
}

// nearestWhole rounds a number that x only comes closest to. The sign of rest says on which side of x it lies.
func nearestWhole(x, rest float64) float64 {
	if rest != 0 && x-math.Floor(x) == 0.5 {
		return x + math.Copysign(0.5, rest)
	}
	return math.RoundToEven(x)
}

// share is a quantile's q as the decimal that was written. As a double, 0.07 of 100 would be more than 7.
type share struct{ above, below *big.Int }

func newShare(q float64) *share {
	exact, _ := new(big.Rat).SetString(strconv.FormatFloat(q, 'e', -1, 64))
	return &share{exact.Num(), exact.Denom()}
}

// of returns the share of a count, rounded up.
func (s *share) of(count int64) int64 {
	if !s.below.IsUint64() {
		// Division rounds down, so the count is negated around it.
		product := new(big.Int).Mul(s.above, big.NewInt(-count))
		return -product.Div(product, s.below).Int64()
	}
	high, low := bits.Mul64(s.above.Uint64(), uint64(count))
	whole, rest := bits.Div64(high, low, s.below.Uint64())
	return int64(whole + min(rest, 1))
}
