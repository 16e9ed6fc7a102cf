package starter

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

const (
	// A stretch has up to stretchRows, and fewer in a table so wide that it would pass stretchCells.
	stretchRows, stretchCells, leastStretchRows = 120_000, 8_000_000, 20_000
	// It grows up to widening times as long, to hold enoughRare of the rarest outcome.
	widening, enoughRare = 5, 600
	// mostProbes is about how many rows are looked at to place it.
	mostProbes = 200_000
	// mostOutcomes is how many classes are told apart. The rarer ones count as one more.
	mostOutcomes = 4
)

// place is a row's place in order of time.
type place struct{ time, row int64 }

func (p place) compare(q place) int {
	return cmp.Or(cmp.Compare(p.time, q.time), cmp.Compare(p.row, q.row))
}

// samplePlan says which rows to sample.
//
// Rows picked at random would lose each card's history, and with it every velocity. So the
// sample has a stretch of consecutive events, whole. A rate also needs the labels from
// before that, as those that come late may be all that is known. Those rows are thinned,
// a rare class less than a common one, and weigh more to make up for it.
type samplePlan struct {
	first, last place
	// classes maps a label to its class in the sample. It is nil for a continuous target, which has one.
	classes []int
	// before and within have, for each class, the share of its labels that rates learn from.
	before, within []float64
}

func (p *samplePlan) classOf(label float64) int {
	if p.classes == nil {
		return 0
	}
	return p.classes[int(label)]
}

type probe struct {
	place
	label encoder.Label
}

// planSample returns nil if no row has a label.
func (d *draft) planSample(ctx context.Context, events *eventReader, columns int) (*samplePlan, error) {
	share := min(1, mostProbes/float64(d.rows))
	random := rand.New(rand.NewPCG(1, 1))
	var probes []probe
	err := d.each(ctx, "placing a sample", func(row int64, values []codec.Value) {
		if random.Float64() >= share {
			return
		}
		if at, label, ok := events.read(row, values); ok {
			probes = append(probes, probe{place{at, row}, label})
		}
	})
	slices.SortFunc(probes, func(a, b probe) int { return a.compare(b.place) })
	probes = withFinalLabels(probes, events.target)
	if err != nil || len(probes) == 0 {
		return nil, err
	}

	p := &samplePlan{classes: commonClasses(probes, events.target)}
	size := float64(max(leastStretchRows, min(stretchRows, stretchCells/max(1, columns))))
	startOf := func(times int) int { return max(0, len(probes)-int(float64(times)*size*share)) }
	times := 1
	for times < widening && slices.Min(p.count(probes[startOf(times):], share)) < enoughRare {
		times++
	}
	start := startOf(times)
	p.first = probes[start].place
	p.last = probes[len(probes)-1].place
	p.before = sharesFor(p.count(probes[:start], share), size/2)
	p.within = sharesFor(p.count(probes[start:], share), 2*size)
	return p, nil
}

// withFinalLabels drops the newest probes, whose labels are missing or may still come. It keeps half or more for the latter.
func withFinalLabels(probes []probe, target encoder.Target) []probe {
	for len(probes) > 0 && math.IsNaN(probes[len(probes)-1].label.Value) {
		probes = probes[:len(probes)-1]
	}
	if target.Default == nil || len(probes) == 0 {
		return probes
	}
	var delays []int64
	end := probes[len(probes)-1].time
	for _, p := range probes {
		if p.label.KnownAt != encoder.Never {
			delays = append(delays, p.label.KnownAt-p.time)
			end = max(end, p.label.KnownAt)
		}
	}
	if len(delays) == 0 {
		return probes
	}
	slices.Sort(delays)
	settled, _ := slices.BinarySearchFunc(probes, end-delays[len(delays)*9/10]+1,
		func(p probe, t int64) int { return cmp.Compare(p.time, t) })
	return probes[:max(settled, (len(probes)+1)/2)]
}

func commonClasses(probes []probe, target encoder.Target) []int {
	switch target.Type {
	case encoder.Continuous:
		return nil
	case encoder.Binary:
		return []int{0, 1}
	}
	counts := make([]int, len(target.Classes))
	for _, p := range probes {
		if !math.IsNaN(p.label.Value) {
			counts[int(p.label.Value)]++
		}
	}
	classes := make([]int, len(counts))
	for rank, class := range orderOf(len(counts), func(a, b int) int { return counts[b] - counts[a] }) {
		classes[class] = min(rank, mostOutcomes)
	}
	return classes
}

func (p *samplePlan) classCount() int {
	if p.classes == nil {
		return 1
	}
	return slices.Max(p.classes) + 1
}

// count estimates the rows of each class, from probes of a share of them.
func (p *samplePlan) count(probes []probe, share float64) []float64 {
	counts := make([]float64, p.classCount())
	for _, probe := range probes {
		if !math.IsNaN(probe.label.Value) {
			counts[p.classOf(probe.label.Value)] += 1 / share
		}
	}
	return counts
}

// sharesFor gives each class an equal part of a number of rows.
func sharesFor(counts []float64, rows float64) []float64 {
	shares := make([]float64, len(counts))
	for class, count := range counts {
		shares[class] = min(1, rows/float64(len(counts))/count)
	}
	return shares
}

// orderOf sorts the numbers below n, and leaves equal ones in order.
func orderOf(n int, compare func(a, b int) int) []int {
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(compare(a, b), a-b) })
	return order
}
