package encoder

import (
	"math"
	"time"
)

// everyone is the row of a table that holds the totals over all categories.
const everyone = 0

// negligible is the weight below which totals count as empty.
const negligible = 1e-100

// aging is how a table's labels lose their weight, in microseconds; 0 is never.
type aging struct{ window, halfLife, forgetAfter int64 }

// micros rounds a duration that is not negative up, so that only 0 means never.
func micros(d time.Duration) int64 { return d.Microseconds() + int64(min(d%time.Microsecond, 1)) }

func agingOf(f Feature) aging {
	return aging{micros(f.Window), micros(f.HalfLife), micros(f.ForgetAfter)}
}

// totals is what a feature needs to know of one row at one time.
type totals struct {
	n float64
	// sums is the weight of each class, or for a continuous target just the
	// weighted sum.
	sums []float64
	// variance is kept only for a continuous target with automatic smoothing.
	variance float64
}

// table keeps the totals of one source's labels by one dictionary's categories.
// Features that differ only in their formula share it.
//
// A row holds, in order: a weight per class; the weighted sum, if labels are
// numbers; the epoch, with a half-life; and the time of the last label, with
// forget_after. Weights that can only be whole numbers are one double each, and
// the others are sums.
type table struct {
	aging
	dictionary *dictionary
	// column is the dictionary's place among an observation's categories.
	column int
	tableStore

	classes, weightWidth           int
	numeric                        bool
	sumsAt, sumAt, epochAt, lastAt int
	decay                          decay

	// own and all are the totals last read: a category's, and everyone's.
	own, all totals
}

// tableStore is the part of a table that outlives a change of spec.
type tableStore struct {
	rows rows
	// spill is nil if no sum can spill. Decayed sums never do: they would keep
	// ever smaller parts for ever.
	spill *blobs
	// spread is nil unless variances are kept.
	spread *rows
	// from is the first of the source's observations that the totals include.
	from int64
}

func newTable(target Target, a aging) *table {
	t := &table{aging: a, classes: target.classCount(), numeric: target.Type == Continuous, weightWidth: sumWidth}
	t.sumAt = t.classes * sumWidth
	if target.Weight == "" && a.halfLife == 0 {
		t.weightWidth, t.sumAt = 8, t.classes*8
		t.sumsAt = t.sumAt
	}
	t.epochAt = t.sumAt
	if t.numeric {
		t.epochAt += sumWidth
	}
	t.lastAt = t.epochAt
	if a.halfLife > 0 {
		t.lastAt += 8
		t.decay = decay{halfLife: a.halfLife, growth: 1}
	} else if t.sumsAt < t.epochAt {
		t.spill = newBlobs()
	}
	t.rows.width = t.lastAt
	if a.forgetAfter > 0 {
		t.rows.width += 8
	}
	t.own.sums, t.all.sums = make([]float64, t.classes), make([]float64, t.classes)
	return t
}

// learn adds a label to the category's totals and to everyone's. Labels must
// come in order of known time.
func (t *table) learn(id uint32, known int64, value, weight float64) {
	if t.forgetAfter > 0 {
		if r := t.rows.get(int64(id)); r != nil && t.forgotten(r, known) {
			t.drop(int64(id))
		}
		t.rows.edit(int64(id)).setInt(t.lastAt, known)
	}
	if weight == 0 {
		return
	}
	t.add(t.rows.edit(int64(id)), known, value, weight)
	t.add(t.rows.edit(everyone), known, value, weight)
	if t.spread != nil {
		addToSpread(t.spread.edit(int64(id)), value, weight)
		addToSpread(t.spread.edit(everyone), value, weight)
	}
}

// retract takes back exactly what learn added. Variances are left as they are.
func (t *table) retract(id uint32, known int64, value, weight float64) {
	if weight == 0 {
		return
	}
	r := t.rows.edit(int64(id))
	t.add(r, known, value, -weight)
	t.add(t.rows.edit(everyone), known, value, -weight)
	if t.window > 0 && t.weightOf(r) == 0 {
		t.drop(int64(id))
	}
}

func (t *table) add(r row, known int64, value, weight float64) {
	if t.halfLife > 0 {
		weight = t.scaleToRow(r, known, weight)
	}
	at := 0
	if t.classes > 1 {
		at = int(value) * t.weightWidth
	}
	if t.weightWidth == sumWidth {
		addTo(r[at:], weight, t.spill)
	} else {
		r.setFloat(at, r.float(at)+weight)
	}
	if t.numeric {
		// The conversion forbids a fused multiply-add, whose bits would differ.
		addTo(r[t.sumAt:], float64(weight*value), t.spill)
	}
}

// scaleToRow expresses a weight in the row's epoch, first moving the row on if
// the label is from a later one.
func (t *table) scaleToRow(r row, known int64, weight float64) float64 {
	epoch, growth := t.decay.at(known)
	ahead := epoch - r.int(t.epochAt)
	if ahead < 0 && t.weightOf(r) != 0 {
		return halve(weight*growth, -ahead)
	}
	if ahead != 0 {
		for at := 0; at < t.epochAt; at += 8 {
			r.setFloat(at, halve(r.float(at), ahead))
		}
		r.setInt(t.epochAt, epoch)
	}
	return weight * growth
}

func (t *table) weightOf(r row) (n float64) {
	for class := range t.classes {
		n += r.float(class * t.weightWidth)
	}
	return n
}

func (t *table) forgotten(r row, now int64) bool { return now-r.int(t.lastAt) > t.forgetAfter }

// drop deletes a category's totals.
func (t *table) drop(id int64) {
	if t.spill != nil {
		r := t.rows.get(id)
		for at := t.sumsAt; at < t.epochAt; at += sumWidth {
			releaseSum(r[at:], t.spill)
		}
	}
	t.rows.delete(id)
	if t.spread != nil {
		t.spread.delete(id)
	}
	t.dictionary.churn++
}

// sweep frees the forgotten categories four times in each forget_after. Reading
// checks for itself, so no value depends on when this runs.
func (t *table) sweep(before, now int64) {
	period := max(t.forgetAfter/4, 1)
	if before/period == now/period {
		return
	}
	for id, r := range t.rows.all() {
		if id != everyone && t.forgotten(r, now) {
			t.drop(id)
		}
	}
}

// read loads t.own and t.all as of now. Category 0 is one never seen.
func (t *table) read(id uint32, now int64) {
	var r row
	if id != 0 {
		r = t.rows.get(int64(id))
	}
	if r != nil && t.forgetAfter > 0 && t.forgotten(r, now) {
		r = nil
	}
	t.load(&t.own, int64(id), r, now)
	t.load(&t.all, everyone, t.rows.get(everyone), now)
}

func (t *table) load(into *totals, id int64, r row, now int64) {
	n, scale, sums := 0.0, 1.0, into.sums
	if r != nil {
		if t.halfLife > 0 {
			epoch, growth := t.decay.at(now)
			scale = halve(1/growth, epoch-r.int(t.epochAt))
		}
		for class := range sums {
			// A correction under decay can leave a speck below zero.
			weight := float64(r.float(class*t.weightWidth) * scale)
			if weight < 0 {
				weight = 0
			}
			sums[class] = weight
			n += weight
		}
	}
	if into.n, into.variance = n, 0; n < negligible {
		into.n = 0
		clear(sums)
		return
	}
	if t.numeric {
		sums[0] = r.float(t.sumAt) * scale
	}
	if t.spread != nil {
		if s := t.spread.get(id); s != nil {
			into.variance = s.float(spreadVariance)
		}
	}
}

// decay splits a time into whole half-lives, its epoch, and the growth 2^f for
// the fraction f that is left. A label is stored as weight*growth in its epoch,
// and a row moves between epochs by powers of two, which is exact. Multiplying
// by a factor at each label instead would compound a rounding error billions of
// times.
type decay struct {
	halfLife    int64
	time, epoch int64
	growth      float64
}

func (d *decay) at(t int64) (epoch int64, growth float64) {
	if t != d.time {
		rest := t % d.halfLife
		if rest < 0 {
			rest += d.halfLife
		}
		d.time, d.epoch = t, (t-rest)/d.halfLife
		d.growth = math.Exp2(float64(rest) / float64(d.halfLife))
	}
	return d.epoch, d.growth
}

// halve returns x / 2^times. It never doubles: only an empty row, whose epoch
// is still 0, can be ahead of the time, and zero times infinity would be NaN.
func halve(x float64, times int64) float64 {
	if times <= 0 {
		return x
	}
	return math.Ldexp(x, -int(min(times, 4096)))
}

// A spread row is a running variance (West, 1979). Its mean is two doubles,
// which keeps its precision when labels are large and close together, and makes
// the variance exactly 0 when they are all equal.
const (
	spreadMean     = 0
	spreadMeanRest = 8
	spreadWeight   = 16
	spreadVariance = 24
	spreadWidth    = 32
)

func addToSpread(r row, value, weight float64) {
	before := r.float(spreadWeight)
	after := before + weight
	old, added := before/after, weight/after
	mean, rest := r.float(spreadMean), r.float(spreadMeanRest)
	off := (value - mean) - rest
	// Moving from the heavier side leaves no error from a huge label of tiny weight.
	if weight > before {
		mean, rest = twoSum(value, -float64(old*off))
	} else {
		mean, rest = twoSum(mean, rest+float64(added*off))
	}
	r.setFloat(spreadMean, mean)
	r.setFloat(spreadMeanRest, rest)
	r.setFloat(spreadWeight, after)
	r.setFloat(spreadVariance, old*(r.float(spreadVariance)+float64(added*off*off)))
}
