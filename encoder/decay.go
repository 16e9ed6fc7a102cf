package encoder

import "math"

// decay splits a time into whole half-lives, its epoch, and the growth 2^f for
// the fraction f that is left. A label is stored as weight*growth in its epoch,
// and a row moves between epochs by powers of two, which is exact. Multiplying
// by a factor at each label instead would compound a rounding error billions of
// times.
type decay struct {
	halfLife int64
	// The last time asked about, and its answer.
	time, epoch int64
	growth      float64
}

func (d *decay) at(t int64) (epoch int64, growth float64) {
	if t != d.time {
		rest := t % d.halfLife
		if rest < 0 {
			rest += d.halfLife
		}
		d.time = t
		d.epoch = (t - rest) / d.halfLife
		d.growth = math.Exp2(float64(rest) / float64(d.halfLife))
	}
	return d.epoch, d.growth
}

// halve returns x / 2^times. It never doubles: only an empty row, whose epoch
// is still 0, can be ahead of the time, and zero times infinity would be NaN.
func halve(x float64, times int64) float64 {
	switch {
	case times <= 0:
		return x
	case times < 1023:
		// This rounds as Ldexp does, in a tenth of its time.
		return float64(x * math.Float64frombits(uint64(1023-times)<<52))
	}
	return math.Ldexp(x, -int(min(times, 4096)))
}
