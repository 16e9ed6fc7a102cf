package main

import (
	"cmp"
	"fmt"
	"slices"
)

// oracle works out an [openSet]'s four means with no code of the product's. It
// keeps no open events: each chargeback names its payment, which can be made again.
type oracle struct {
	set    openSet
	all    total
	totals [means][]total

	// These are used only with a window. Lessons has those in it, oldest first.
	lessons []lesson
	// replaced has the payments whose default is among the lessons, and no longer counts.
	replaced map[int]bool
	// firstInWindow is the oldest payment whose default has not left the window.
	firstInWindow int
}

// lesson is a payment's default of 0, or its chargeback.
type lesson struct {
	known       int64
	index       int
	chargedBack bool
}

// newOracle learns the set's history.
func newOracle(s openSet) *oracle {
	o := &oracle{set: s, replaced: map[int]bool{}, firstInWindow: -s.history}
	for field, size := range s.sizes {
		o.totals[field] = make([]total, size)
	}
	for i := -s.history; i < 0; i++ {
		o.learn(lesson{known: s.timeOf(i), index: i})
		if label, arrives := s.chargebackAfter(i); arrives {
			o.learn(lesson{label.time, label.index, true})
		}
	}
	return o
}

func (o *oracle) add(index int, n, sum float64) {
	o.all.n += n
	o.all.sum += sum
	for field, category := range o.set.payment(index).categories {
		o.totals[field][category].n += n
		o.totals[field][category].sum += sum
	}
}

func (o *oracle) learn(l lesson) {
	switch {
	case !l.chargedBack:
		o.add(l.index, 1, 0)
	case l.index < o.firstInWindow:
		o.add(l.index, 1, 1)
	default:
		o.add(l.index, 0, 1)
		if o.set.window > 0 {
			o.replaced[l.index] = true
		}
	}
	if o.set.window > 0 {
		o.lessons = append(o.lessons, l)
	}
}

// forget drops what has left the window by now. It relies on no payment being late.
func (o *oracle) forget(now int64) {
	for len(o.lessons) > 0 && o.lessons[0].known < now-o.set.window.Microseconds() {
		l := o.lessons[0]
		o.lessons = o.lessons[1:]
		if l.chargedBack {
			o.add(l.index, -1, -1)
			continue
		}
		if !o.replaced[l.index] {
			o.add(l.index, -1, 0)
		}
		delete(o.replaced, l.index)
		o.firstInWindow = l.index + 1
	}
}

// check judges every value of the payments that follow those checked so far.
func (o *oracle) check(out *output) error {
	if !out.complete() {
		return errIncomplete
	}
	var lessons []lesson
	for i, asOf := range out.asOf {
		lessons = append(lessons, lesson{known: asOf, index: out.first + i})
		label, arrives := o.set.chargebackAfter(out.first + i)
		if !arrives {
			continue
		}
		// The chargeback of a late payment waits for it.
		if label.index >= out.first {
			label.time = max(label.time, out.asOf[label.index-out.first])
		}
		lessons = append(lessons, lesson{label.time, label.index, true})
	}
	slices.SortFunc(lessons, func(a, b lesson) int { return cmp.Compare(a.known, b.known) })

	learned := 0
	for _, l := range lessons {
		for ; lessons[learned].known < l.known; learned++ {
			o.learn(lessons[learned])
		}
		if l.chargedBack {
			continue
		}
		o.forget(l.known)
		if err := o.checkPayment(l.index, out.row(l.index)); err != nil {
			return err
		}
	}
	for _, l := range lessons[learned:] {
		o.learn(l)
	}
	return nil
}

func (o *oracle) checkPayment(index int, values []float64) error {
	prior := runningPrior(o.all.n, o.all.sum)
	for field, category := range o.set.payment(index).categories {
		own := o.totals[field][category]
		want := (own.sum + smoothing*prior) / (own.n + smoothing)
		if !agree(values[field], want) {
			return fmt.Errorf("%s of payment %d is %v, and should be %v", columns[field], index, values[field], want)
		}
	}
	return nil
}
