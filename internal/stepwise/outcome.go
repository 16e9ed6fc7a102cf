package stepwise

import (
	"math"
	"slices"
)

// outcome is the regression of one y. A row's prediction is its level plus its score.
type outcome struct {
	y, level, score []float64
	binary          bool
	columns         [][]float64
	weights         []float64
	scratch         [3][]float64
}

func (o *outcome) setLevel(from, to int) {
	total, rows := sum(o.y[from:to]), float64(to-from)
	level := total / rows
	if o.binary {
		level = math.Log((total + 0.5) / (rows - total + 0.5))
	}
	for i := from; i < to; i++ {
		o.level[i] = level
	}
}

func (o *outcome) buffer(i, size int) []float64 {
	o.scratch[i] = slices.Grow(o.scratch[i][:0], size)[:size]
	return o.scratch[i]
}

// fit improves weights by Newton's method on the first rows. Each is drawn a little toward its anchor.
func (o *outcome) fit(columns [][]float64, weights, anchors []float64, rows int) {
	const (
		// The ridge keeps weights finite where an input separates the outcomes, or repeats another.
		ridge = 1.0
		// A step may overshoot where predictions are near 0 or 1, so none moves a weight by more than this.
		longestStep = 1.0
		mostSteps   = 12
		// The fit ends once a step promises to save less loss than this.
		closeEnough = 0.5
	)
	residual, curvature, weighted := o.buffer(0, rows), o.buffer(1, rows), o.buffer(2, rows)
	for range mostSteps {
		combine(residual, columns, weights, 0)
		for i, score := range residual {
			predicted := o.level[i] + score
			curvature[i] = 1
			if o.binary {
				predicted = 1 / (1 + math.Exp(-predicted))
				curvature[i] = predicted * (1 - predicted)
			}
			residual[i] = o.y[i] - predicted
		}
		gradient := make([]float64, len(columns))
		hessian := make([][]float64, len(columns))
		for j, x := range columns {
			gradient[j] = dot(residual, x) - ridge*(weights[j]-anchors[j])
			for i, c := range curvature {
				weighted[i] = c * x[i]
			}
			for _, other := range columns[:j+1] {
				hessian[j] = append(hessian[j], dot(weighted, other))
			}
			hessian[j][j] += ridge
		}
		step := solve(hessian, gradient)
		scale := longestStep / max(longestStep, slices.Max(step), -slices.Min(step))
		for j := range weights {
			weights[j] += scale * step[j]
		}
		if scale == 1 && (!o.binary || dot(step, gradient)/2 < closeEnough) {
			return
		}
	}
}

// loss is the log loss of some rows, or half their squared error.
func (o *outcome) loss(columns [][]float64, weights []float64, from, to int) (total float64) {
	scores := o.buffer(0, to-from)
	combine(scores, columns, weights, from)
	for i, score := range scores {
		y, predicted := o.y[from+i], o.level[from+i]+score
		if o.binary {
			total += max(predicted, 0) - y*predicted + math.Log(1+math.Exp(-math.Abs(predicted)))
		} else {
			total += (y - predicted) * (y - predicted) / 2
		}
	}
	return total
}

// combine fills dst with the weighted sum of the columns, from a row on.
func combine(dst []float64, columns [][]float64, weights []float64, from int) {
	clear(dst)
	for j, column := range columns {
		weight := weights[j]
		for i, x := range column[from : from+len(dst)] {
			dst[i] += weight * x
		}
	}
}

// solve returns x with Ax = b, given the lower triangle of a positive definite A, which becomes its Cholesky factor.
func solve(a [][]float64, b []float64) []float64 {
	x := slices.Clone(b)
	for i, row := range a {
		for j := range i {
			row[j] = (row[j] - dot(row[:j], a[j])) / a[j][j]
		}
		row[i] = math.Sqrt(max(row[i]-dot(row[:i], row), 1e-9))
		x[i] = (x[i] - dot(row[:i], x)) / row[i]
	}
	for i, row := range slices.Backward(a) {
		x[i] /= row[i]
		for j := range i {
			x[j] -= row[j] * x[i]
		}
	}
	return x
}

// dot ignores what b has past the length of a.
func dot(a, b []float64) (total float64) {
	b = b[:len(a)]
	for i, x := range a {
		total += x * b[i]
	}
	return total
}

func sum(values []float64) (total float64) {
	for _, x := range values {
		total += x
	}
	return total
}
