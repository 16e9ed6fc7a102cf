package report

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// leastProbability keeps the first label of its kind, which a running prior
// gives no chance at all, from outweighing every other row.
const leastProbability = 1e-6

// penalty is one row's log loss, or its squared error.
func penalty(targetType encoder.TargetType, predicted []float64, label float64) float64 {
	p := predicted[0]
	switch targetType {
	case encoder.Continuous:
		return (p - label) * (p - label)
	case encoder.Multiclass:
		// With a fixed prior, the classes do not add up to 1.
		total := 0.0
		for _, share := range predicted {
			total += share
		}
		p = 0
		if total > 0 {
			p = predicted[int(label)] / total
		}
	default:
		if label == 0 {
			p = 1 - p
		}
	}
	return -math.Log(min(max(p, leastProbability), 1-leastProbability))
}

// lossOf turns the mean penalty into the loss.
func lossOf(targetType encoder.TargetType, mean float64) float64 {
	if targetType == encoder.Continuous {
		return math.Sqrt(mean)
	}
	return mean
}

// sample is a row's value, its outcome and its weight.
type sample struct{ x, y, w float64 }

// ranking is samples in order of x.
type ranking []sample

func rank(samples []sample) ranking {
	slices.SortFunc(samples, func(a, b sample) int { return cmp.Compare(a.x, b.x) })
	return samples
}

// nullFirst makes null a value of its own, below all others.
func nullFirst(x float64) float64 {
	if math.IsNaN(x) {
		return math.Inf(-1)
	}
	return x
}

func (r ranking) withoutNulls() ranking {
	for len(r) > 0 && math.IsInf(r[0].x, -1) {
		r = r[1:]
	}
	return r
}

// ties yields each run of equal x, and the weight before its middle: its mid-rank.
func (r ranking) ties() iter.Seq2[ranking, float64] {
	return func(yield func(ranking, float64) bool) {
		for before := 0.0; len(r) > 0; {
			n := 0
			weight := 0.0
			for ; n < len(r) && r[n].x == r[0].x; n++ {
				weight += r[n].w
			}
			if !yield(r[:n], before+weight/2) {
				return
			}
			r = r[n:]
			before += weight
		}
	}
}

// auc is the chance that a sample with y = class is above one without, a tie
// counting half. It is NaN unless there are both.
func (r ranking) auc(class float64) float64 {
	var area, positive, negative float64
	for run := range r.ties() {
		var with, without float64
		for _, s := range run {
			if s.y == class {
				with += s.w
			} else {
				without += s.w
			}
		}
		area += with * (negative + without/2)
		positive += with
		negative += without
	}
	return area / (positive * negative)
}

// spearman is the correlation of the ranks of x with those of y, which rankOf
// gives. It is NaN if either is constant.
func (r ranking) spearman(rankOf map[float64]float64) float64 {
	var total, xy, xx, yy float64
	for _, s := range r {
		total += s.w
	}
	for run, middle := range r.ties() {
		if len(run) == len(r) || len(rankOf) == 1 {
			return math.NaN()
		}
		for _, s := range run {
			// Mid-ranks average half the total weight.
			x := middle/total - 0.5
			y := rankOf[s.y]/total - 0.5
			xy += s.w * x * y
			xx += s.w * x * x
			yy += s.w * y * y
		}
	}
	return xy / math.Sqrt(xx*yy)
}

// bins returns the means of x and of outcome(y) in at most n bins of about equal
// numbers of samples. Equal values of x are never split.
func (r ranking) bins(n int, outcome func(y float64) float64) (points []Point) {
	var sum sample
	done := 0
	closed := 0
	for run := range r.ties() {
		for _, s := range run {
			sum = sample{sum.x + s.w*s.x, sum.y + s.w*outcome(s.y), sum.w + s.w}
		}
		// Once a long tie has filled several bins, the rest share what remains.
		done += len(run)
		if (done-closed)*(n-len(points)) >= len(r)-closed {
			points = append(points, Point{sum.x / sum.w, sum.y / sum.w})
			sum = sample{}
			closed = done
		}
	}
	return points
}
