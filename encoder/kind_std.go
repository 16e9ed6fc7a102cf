package encoder

import (
	"math"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// Std is the weighted population standard deviation.
const Std Kind = "std"

func stdValue(c *column, own, _ *totals, _ float64) float64 {
	if own.n == 0 {
		return null
	}
	return math.Sqrt(c.variance(own))
}

// stdAggregate is nil for a binary target, whose variance follows from its weights.
func stdAggregate(target Target) *aggregateType {
	if target.Type == Continuous {
		return spreadsType
	}
	return nil
}

var spreadsType = &aggregateType{name: "spreads", format: 2, create: func(t *table) aggregate {
	if t.halfLife > 0 {
		return &decayedVariances{categoryRows{paged.NewPackedRows(decayedVarianceWidth)}, t.halfLife}
	}
	return newMoments()
}}

// decayedVariances is a running variance whose weight decays. Decay scales all of a
// category's weights alike, so the variance changes only when a label is learned.
// It is no [retractor].
type decayedVariances struct {
	categoryRows
	halfLife int64
}

// A row is that of [variances], then the time of its last label.
const (
	decayedVarianceTimeAt = varianceWidth
	decayedVarianceWidth  = varianceWidth + 8
)

func (v *decayedVariances) learn(id uint32, known int64, value, weight float64) {
	r := v.rows.Edit(int64(id))
	if r.Float(varianceWeightAt) > 0 {
		r.SetFloat(varianceWeightAt, v.weightAt(r, known))
	}
	r.SetInt(decayedVarianceTimeAt, known)
	addToVariance(r, value, weight)
}

// weightAt is a row's weight at a time that is not before its last label.
func (v *decayedVariances) weightAt(r paged.Row, now int64) float64 {
	age := now - r.Int(decayedVarianceTimeAt)
	fraction := math.Exp2(-float64(age%v.halfLife) / float64(v.halfLife))
	return halve(r.Float(varianceWeightAt)*fraction, age/v.halfLife)
}

func (v *decayedVariances) read(id uint32, _ int64, into *totals) {
	if r := v.row(id); r != nil {
		into.variance = r.Float(varianceAt)
	}
}
