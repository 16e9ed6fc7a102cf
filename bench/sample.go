package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"sort"
)

// sampleSize is how many payments have their features worked out from the definitions.
const sampleSize = 1000

// definitions prepares to work out the features of some of an output's payments, by name. It uses no code of
// the product's, and of the output only the times at which payments were encoded. Null is NaN.
type definitions func(o *output, sample []int) func(index int) map[string]float64

// sampleOf spreads indexes over all payments, the first and the last among them.
func sampleOf(events int) []int {
	sample := []int{0, events - 1}
	for i := range sampleSize - len(sample) {
		sample = append(sample, int(mix(uint64(i)<<32)%uint64(events)))
	}
	slices.Sort(sample)
	return slices.Compact(sample)
}

// bySample returns a check of every feature of a sample of the payments.
// It keeps its last answers, which hold for any output that has the same times.
func bySample(define definitions) func(*output) error {
	var times []int64
	var answers []map[string]float64
	return func(o *output) error {
		if !o.complete() {
			return errIncomplete
		}
		sample := sampleOf(o.count)
		if !slices.Equal(times, o.asOf) {
			times, answers = o.asOf, nil
			features := define(o, sample)
			for _, index := range sample {
				answers = append(answers, features(index))
			}
		}
		for at, index := range sample {
			for i, c := range o.columns {
				want, defined := answers[at][c.name]
				if !defined {
					return fmt.Errorf("the check has no definition of %s", c.name)
				}
				if err := c.compare(index, o.row(index)[i], want); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

var null = math.NaN()

// observation is something learned from a payment. One of negative weight takes an earlier one back.
type observation struct {
	known, agesFrom int64
	payment         int
	value, weight   float64
}

// history is observations in order of the time at which they became known.
type history []observation

// observe makes one observation of each payment, known after a delay.
func (o *output) observe(delay int64, value func(index int) float64) history {
	h := make(history, o.count)
	for i, at := range o.asOf {
		h[i] = observation{at + delay, at + delay, i, value(i), 1}
	}
	return h.sorted()
}

// observeFraud counts each payment as good from a delay on, until a report of fraud replaces that.
// Every report comes after the delay, and within the horizon.
func (o *output) observeFraud(labels *labelStream, delay int64, weight func(index int) float64) history {
	h := make(history, 0, o.count+o.count/32)
	var reports history
	for i, at := range o.asOf {
		h = append(h, observation{at + delay, at + delay, i, 0, weight(i)})
		if r, reported := labels.about(o.payment(i)); reported && r.reason == fraudReason {
			reports = append(reports, observation{r.time, at + delay, i, 0, -weight(i)}, observation{r.time, r.time, i, 1, weight(i)})
		}
	}
	return append(h, reports...).sorted()
}

func (h history) sorted() history {
	slices.SortFunc(h, func(a, b observation) int { return cmp.Compare(a.known, b.known) })
	return h
}

func (h history) before(t int64) history {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].known >= t })]
}

// within returns those known in [t-window, t).
func (h history) within(t, window int64) history { return h.before(t)[len(h.before(t-window)):] }

func (h history) where(keep func(observation) bool) (kept history) {
	for _, seen := range h {
		if keep(seen) {
			kept = append(kept, seen)
		}
	}
	return kept
}

// by returns the history of each category that the sample reads.
func (h history) by(sample []int, teaches, reads func(index int) int) func(index int) history {
	categories := map[int]*history{}
	for _, index := range sample {
		categories[reads(index)] = new(history)
	}
	for _, seen := range h {
		if own := categories[teaches(seen.payment)]; own != nil {
			*own = append(*own, seen)
		}
	}
	return func(index int) history { return *categories[reads(index)] }
}

func (h history) total() (t total) {
	for _, seen := range h {
		t.n += seen.weight
		t.sum += seen.weight * seen.value
	}
	return t
}

// decayed is the total as of a time.
func (h history) decayed(now, halfLife int64) (t total) {
	for _, seen := range h {
		weight := seen.weight * math.Exp2(float64(seen.agesFrom-now)/float64(halfLife))
		t.n += weight
		t.sum += weight * seen.value
	}
	return t
}

// running returns the total of all that is known before a time, for times that are
// close to rising. Adding a whole history up again for each would take minutes.
func (h history) running(halfLife int64) func(now int64) total {
	var sum total
	var from int64
	return func(now int64) total {
		if now < from {
			sum, from = total{}, 0
		}
		added, kept := h.within(now, now-from), 1.0
		fresh := added.total()
		if halfLife > 0 {
			fresh, kept = added.decayed(now, halfLife), math.Exp2(float64(from-now)/float64(halfLife))
		}
		sum, from = total{sum.n*kept + fresh.n, sum.sum*kept + fresh.sum}, now
		return sum
	}
}

// average is the total's mean, or a value for one that is empty.
func (t total) average(empty float64) float64 {
	if t.n == 0 {
		return empty
	}
	return t.sum / t.n
}

func (t total) toward(prior, smoothing float64) float64 {
	return (t.sum + smoothing*prior) / (t.n + smoothing)
}

// values returns the values, smallest first.
func (h history) values() (values []float64) {
	for _, seen := range h {
		values = append(values, seen.value)
	}
	slices.Sort(values)
	return values
}

// quantile is the smallest value with at least a share of them at or below it.
func (h history) quantile(share float64) float64 {
	if len(h) == 0 {
		return null
	}
	return h.values()[int(math.Ceil(share*float64(len(h))))-1]
}

func (h history) deviation() float64 {
	mean, squares := h.total().average(null), 0.0
	for _, seen := range h {
		squares += (seen.value - mean) * (seen.value - mean)
	}
	return math.Sqrt(squares / float64(len(h)))
}

func (h history) distinct(category func(index int) int) float64 {
	met := map[int]bool{}
	for _, seen := range h {
		met[category(seen.payment)] = true
	}
	return float64(len(met))
}

// secondsSince gives the age of an observation, or null if the history has no such place.
func (h history) secondsSince(place int, now int64) float64 {
	if place < 0 || place >= len(h) {
		return null
	}
	return float64(now-h[place].known) / float64(second)
}

// remembered returns what is left at a time, if a longer silence than so much makes the history start again.
func (h history) remembered(now, silence int64) history {
	from := len(h)
	for ; from > 0 && now-h[from-1].known <= silence; from-- {
		now = h[from-1].known
	}
	return h[from:]
}
