package report

import (
	"math"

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

// nullFirst makes null a value of its own, below all others.
func nullFirst(x float64) float64 {
	if math.IsNaN(x) {
		return math.Inf(-1)
	}
	return x
}

// auc is the chance that a sample with y = class is above one without, a tie
// counting half. It is NaN unless there are both.
func (r ranking) auc(class float64) float64 {
	var area, positive, negative float64
	// These are of the run of equal x so far.
	var x, with, without float64
	endRun := func() {
		area += with * (negative + without/2)
		positive += with
		negative += without
		with = 0
		without = 0
	}
	for s := range r.all() {
		if s.x != x {
			endRun()
			x = s.x
		}
		if s.y == class {
			with += s.w
		} else {
			without += s.w
		}
	}
	endRun()
	return area / (positive * negative)
}

// spearman is the correlation of the ranks of x with those of y.
// Total is the weight of all samples. It is NaN if x is constant.
func (r ranking) spearman(total float64) float64 {
	var xy, xx, yy float64
	for s, run := range r.tied() {
		if run.count == r.len() {
			return math.NaN()
		}
		// Mid-ranks average half the total weight.
		x := run.middle/total - 0.5
		y := s.yRank/total - 0.5
		xy += s.w * x * y
		xx += s.w * x * x
		yy += s.w * y * y
	}
	return xy / math.Sqrt(xx*yy)
}

// bins returns the means of x and of outcome(y) in at most n bins of about equal
// numbers of samples. Equal values of x are never split, and nulls are left out.
func (r ranking) bins(n int, outcome func(y float64) float64) (points []Point) {
	var sum sample
	var x float64
	done := 0
	closed := 0
	endRun := func() {
		// Once a long tie has filled several bins, the rest share what remains.
		if done > closed && (done-closed)*(n-len(points)) >= r.len()-closed {
			points = append(points, Point{sum.x / sum.w, sum.y / sum.w})
			sum = sample{}
			closed = done
		}
	}
	for s := range r.all() {
		if math.IsInf(s.x, -1) {
			done++
			closed++
			continue
		}
		if s.x != x {
			endRun()
			x = s.x
		}
		sum = sample{x: sum.x + s.w*s.x, y: sum.y + s.w*outcome(s.y), w: sum.w + s.w}
		done++
	}
	endRun()
	return points
}
