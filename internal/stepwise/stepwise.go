// Package stepwise says whether one more input improves a small linear model.
//
// Rows are in order of time, and are cut into equal periods. Weights are fitted on the
// first periods, and judged only on the rest. The level of each period is taken out of
// the outcomes and the inputs alike, so an input earns nothing by drifting as the outcome does.
package stepwise

import (
	"math"
	"slices"
)

const (
	periods, fittedPeriods = 20, 8
	// leastRows is how many rows of the rarer outcome each of the two parts needs.
	leastRows = 15
)

// Input has, for each outcome, the columns through which one quantity enters the model.
type Input [][][]float64

// Model predicts one or more outcomes from the inputs added so far.
type Model struct {
	rows, fitted int
	outcomes     []*outcome
	// loss has the judged rows' loss in each period, and emptyLoss their total with no input.
	loss      [periods]float64
	emptyLoss float64
}

// New returns a model with no inputs. Binary outcomes are 0 or 1, and get logistic
// regression. Others get least squares, and should have no long tail.
func New(outcomes [][]float64, binary bool) *Model {
	m := &Model{rows: len(outcomes[0])}
	m.fitted = m.start(fittedPeriods)
	for _, y := range outcomes {
		o := &outcome{y: y, binary: binary, level: make([]float64, m.rows), score: make([]float64, m.rows)}
		for p := range periods {
			o.setLevel(m.start(p), m.start(p+1))
		}
		o.columns = [][]float64{slices.Repeat([]float64{1}, m.rows)}
		o.weights = []float64{0}
		m.outcomes = append(m.outcomes, o)
	}
	m.refit()
	m.emptyLoss = sum(m.loss[:])
	return m
}

func (m *Model) start(period int) int { return period * m.rows / periods }

// FirstJudged is the first row on which no weight is fitted.
func (m *Model) FirstJudged() int { return m.fitted }

// CanJudge reports whether an outcome varies enough within the periods of each part.
func (m *Model) CanJudge() bool {
	return slices.ContainsFunc(m.outcomes, func(o *outcome) bool {
		return m.unusual(o, 0, fittedPeriods) >= leastRows && m.unusual(o, fittedPeriods, periods) >= leastRows
	})
}

// unusual counts the rows on the rarer side of their period's mean.
func (m *Model) unusual(o *outcome, from, to int) (rows int) {
	for p := from; p < to; p++ {
		y := o.y[m.start(p):m.start(p+1)]
		mean := sum(y) / float64(len(y))
		above := 0
		for _, v := range y {
			if v > mean {
				above++
			}
		}
		rows += min(above, len(y)-above)
	}
	return rows
}

// Standardize centres columns in each period and scales them, in place. It leaves out those that do not vary.
func (m *Model) Standardize(columns ...[]float64) (varying [][]float64) {
	for _, x := range columns {
		size := dot(x, x)
		for p := range periods {
			part := x[m.start(p):m.start(p+1)]
			mean := sum(part) / float64(len(part))
			for i := range part {
				part[i] -= mean
			}
		}
		spread := dot(x, x)
		if spread <= 1e-20*size {
			continue
		}
		scale := math.Sqrt(float64(len(x)) / spread)
		for i := range x {
			x[i] *= scale
		}
		varying = append(varying, x)
	}
	return varying
}

// Gain is what an input saves on the judged rows.
type Gain struct {
	// Share is the loss saved, over that of a model with no inputs.
	Share float64
	// Evidence is the log of the likelihood ratio. If rows are independent and the
	// input is useless, it reaches x with a chance of at most e^-x.
	Evidence float64
	// Steadiness is the mean saving of a period over its standard error. It is low if one burst of rows gave it all.
	Steadiness float64
}

// Try measures an input, and leaves the model as it is.
func (m *Model) Try(in Input) Gain {
	saved := m.loss
	for k, o := range m.outcomes {
		// Only the scale of the present score is fitted again, which is far cheaper than all of its weights.
		columns := append([][]float64{o.columns[0], o.score}, in[k]...)
		weights := make([]float64, len(columns))
		weights[1] = 1
		// Drawn toward 0, that scale would shrink, and every input would get the credit or the blame.
		o.fit(columns, weights, slices.Clone(weights), m.fitted)
		for p := fittedPeriods; p < periods; p++ {
			saved[p] -= o.loss(columns, weights, m.start(p), m.start(p+1))
		}
	}
	const judged = periods - fittedPeriods
	total := sum(saved[:])
	variance := (dot(saved[:], saved[:]) - total*total/judged) / (judged - 1)
	gain := Gain{Share: total / m.emptyLoss, Evidence: total, Steadiness: total / math.Sqrt(judged*max(variance, 1e-12))}
	if !m.outcomes[0].binary {
		gain.Evidence *= float64(m.rows-m.fitted) / (2 * max(sum(m.loss[:]), 1e-12))
	}
	return gain
}

// Add makes an input part of the model, and fits all weights again.
func (m *Model) Add(in Input) {
	for k, o := range m.outcomes {
		o.columns = append(o.columns, in[k]...)
		o.weights = append(o.weights, make([]float64, len(in[k]))...)
	}
	m.refit()
}

func (m *Model) refit() {
	m.loss = [periods]float64{}
	for _, o := range m.outcomes {
		o.fit(o.columns, o.weights, make([]float64, len(o.weights)), m.fitted)
		combine(o.score, o.columns, o.weights, 0)
		for p := fittedPeriods; p < periods; p++ {
			m.loss[p] += o.loss([][]float64{o.score}, []float64{1}, m.start(p), m.start(p+1))
		}
	}
}
