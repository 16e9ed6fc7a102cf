package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// variances is the aggregate behind automatic smoothing of a continuous target.
// It is no [retractor], so validation keeps it from windows and replaced labels.
type variances struct{ categoryRows }

var variancesType = &aggregateType{name: "variances", format: 1, create: func(*table) aggregate {
	return &variances{categoryRows{paged.NewPackedRows(varianceWidth)}}
}}

// needsVariances is false for classes, whose variance follows from their weights.
func needsVariances(f Feature, target Target) bool { return f.Auto && target.Type == Continuous }

// A row is a running variance (West, 1979). Its mean is two doubles, which keeps
// its precision when labels are large and close together, and makes the variance
// exactly 0 when they are all equal.
const (
	varianceMeanAt     = 0
	varianceMeanRestAt = 8
	varianceWeightAt   = 16
	varianceAt         = 24
	varianceWidth      = 32
)

func (v *variances) learn(id uint32, _ int64, value, weight float64) {
	addToVariance(v.rows.Edit(int64(id)), value, weight)
	addToVariance(v.rows.Edit(everyone), value, weight)
}

func (v *variances) read(id uint32, _ int64, into *totals) {
	if r := v.rows.Get(int64(id)); r != nil {
		into.variance = r.Float(varianceAt)
	}
}

func addToVariance(r paged.Row, value, weight float64) {
	before := r.Float(varianceWeightAt)
	after := before + weight
	oldShare := before / after
	newShare := weight / after
	mean := r.Float(varianceMeanAt)
	rest := r.Float(varianceMeanRestAt)
	off := (value - mean) - rest
	// Moving from the heavier side leaves no error from a huge label of tiny weight.
	if weight > before {
		mean, rest = twoSum(value, -float64(oldShare*off))
	} else {
		mean, rest = twoSum(mean, rest+float64(newShare*off))
	}
	r.SetFloat(varianceMeanAt, mean)
	r.SetFloat(varianceMeanRestAt, rest)
	r.SetFloat(varianceWeightAt, after)
	r.SetFloat(varianceAt, oldShare*(r.Float(varianceAt)+float64(newShare*off*off)))
}
