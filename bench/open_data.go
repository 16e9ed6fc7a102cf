package main

import (
	"fmt"
	"iter"
	"math"
	"strings"
	"time"
)

// openStep makes 200 million payments last 90 days. A smaller set has a shorter horizon.
const openStep = 90 * 24 * time.Hour / 200_000_000

// openSet is payments of which a fixed number are open, and their chargebacks.
// Like a payment, a chargeback is a pure function of an index.
type openSet struct {
	dataset
	// open is how many payments the horizon holds.
	open int
	// One payment in labelEvery is charged back, at an age that is uniform over the horizon.
	labelEvery uint64
	// window is that of every feature, or 0.
	window time.Duration
	// stride scatters the chargebacks. It shares no factor with open.
	stride int
}

// newOpenSet has a history that meets every category, and then fills the horizon.
func newOpenSet(open, categories int, labelEvery uint64) openSet {
	s := openSet{dataset: newDataset(open, categories), open: open, labelEvery: labelEvery}
	s.step = openStep.Microseconds()
	s.uneven = true
	s.drawn = open
	s.history = s.sizes[card] + open
	// The ages are multiples of stride-1, so that may share only the 2 that it must.
	s.stride = int(float64(open) / math.Phi)
	for gcd(s.stride, open) > 1 || gcd(s.stride-1, open) > 2 {
		s.stride++
	}
	return s
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// workload is the four means of the chargebacks in a topic.
func (s openSet) workload(labelTopic string) string {
	horizon := int64(s.open+1) * s.step / 1000
	var text strings.Builder
	fmt.Fprintf(&text, `
event: {time: created_at, time_unit: us, id: id}
targets:
  fraud:
    labels: {topic: %s, id: id, time: reported_at, value: 1, horizon: %dms, default: 0}
features:
`, labelTopic, horizon)
	window := ""
	if s.window > 0 {
		window = fmt.Sprintf(", window: %dms", s.window.Milliseconds())
	}
	for field, name := range columns {
		fmt.Fprintf(&text, "  - {name: %s, by: [%s]%s}\n", name, groupedBy[field], window)
	}
	return text.String()
}

// chargeback is a label: the index of its payment, and the time at which it arrives.
type chargeback struct {
	index int
	time  int64
}

// chargebackAfter returns the one that arrives between a payment and the next, if there is one.
// Over a horizon, the stride visits each open payment exactly once.
func (s openSet) chargebackAfter(index int) (chargeback, bool) {
	place := (index%s.open + s.open) % s.open
	fromOldest := place * (s.stride - 1) % s.open
	label := chargeback{index: index - (s.open - 1) + fromOldest, time: epoch + int64(index)*s.step + s.step*3/4}
	return label, label.index >= -s.history && mix(uint64(label.index))>>20%s.labelEvery == 0
}

// chargebacksIn visits, in order of time, those that arrive after a range of payments.
func (s openSet) chargebacksIn(from, to int) iter.Seq[chargeback] {
	return func(yield func(chargeback) bool) {
		for i := from; i < to; i++ {
			if label, arrives := s.chargebackAfter(i); arrives && !yield(label) {
				return
			}
		}
	}
}
