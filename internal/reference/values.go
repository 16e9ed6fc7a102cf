package reference

import (
	"math"
	"math/big"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// Values returns the features of record i, an event that was not rejected.
func (h *History) Values(i int) (values []float64) {
	event, now := h.records[i].Event, h.Outcomes[i].AsOf
	earlier := map[string][]float64{}
	for _, f := range h.spec.Features {
		target := h.targetOf(f)
		var known, own []lesson
		for _, l := range h.lessons[target.Name] {
			if l.known >= now {
				break
			}
			known = append(known, l)
			if !slices.ContainsFunc(f.By, func(field string) bool { return l.event.Fields[field] != event.Fields[field] }) {
				own = append(own, l)
			}
		}
		if own = sinceSilence(own, now, f); !usesAll(f) {
			known = nil
		}

		classes := []int{-1}
		if target.Type == encoder.Multiclass && f.Kind != encoder.Count {
			classes = nil
			for class := range target.Classes {
				classes = append(classes, class)
			}
		}
		for column, class := range classes {
			category, all := add(own, now, f, class), add(known, now, f, class)
			prior := startOf(target)
			switch {
			case f.Parent != "":
				prior = earlier[f.Parent][column]
			case f.Prior != nil:
				prior = *f.Prior
			case all.n > 0:
				prior = all.s / all.n
			}
			earlier[f.Name] = append(earlier[f.Name], value(f, category, all, prior))
		}
		values = append(values, earlier[f.Name]...)
	}
	return values
}

func usesAll(f encoder.Feature) bool {
	return f.Kind != encoder.Count && f.Kind != encoder.Sum && (f.Auto || (f.Prior == nil && f.Parent == ""))
}

// targetOf returns a target with no name for a feature that counts events.
func (h *History) targetOf(f encoder.Feature) encoder.Target {
	for _, target := range h.spec.Targets {
		if target.Name == f.Of || (f.Of == "" && f.Kind != encoder.Count && f.Kind != encoder.Frequency) {
			return target
		}
	}
	return encoder.Target{}
}

func startOf(target encoder.Target) float64 {
	switch {
	case target.Start != nil:
		return *target.Start
	case target.Type == encoder.Continuous:
		return 0
	case target.Type == encoder.Multiclass:
		return 1 / float64(len(target.Classes))
	}
	return 0.5
}

// sinceSilence drops what precedes a category's last gap of over forget_after.
func sinceSilence(lessons []lesson, now int64, f encoder.Feature) []lesson {
	next := now
	for i, l := range slices.Backward(lessons) {
		if f.ForgetAfter > 0 && next-l.known > f.ForgetAfter.Microseconds() {
			return lessons[i+1:]
		}
		next = l.known
	}
	return lessons
}

// totals are each rounded once, at the end. Rest is n - s.
type totals struct {
	n, s, rest float64
	variance   *big.Float
}

// exact returns a number with room for any sum of products of a few doubles.
func exact() *big.Float { return new(big.Float).SetPrec(1 << 14) }

func rounded(x *big.Float) float64 {
	f, _ := x.Float64()
	return f
}

// add totals the lessons that stand at now. A class that is not negative is
// taken against the rest.
func add(lessons []lesson, now int64, f encoder.Feature, class int) totals {
	n, s, squares := exact(), exact(), exact()
	// Adding in place would allocate each time, so sums take turns with a spare.
	w, y, term, spare := exact(), exact(), exact(), exact()
	for _, l := range lessons {
		age := now - l.known
		if now > l.replaced || (f.Window > 0 && age > f.Window.Microseconds()) {
			continue
		}
		if f.HalfLife > 0 {
			l.weight *= math.Exp2(-float64(age) / float64(f.HalfLife.Microseconds()))
		}
		if class >= 0 && l.value == float64(class) {
			l.value = 1
		} else if class >= 0 {
			l.value = 0
		}
		n, spare = spare.Add(n, w.SetFloat64(l.weight)), n
		s, spare = spare.Add(s, term.Mul(w, y.SetFloat64(l.value))), s
		if f.Auto {
			squares, spare = spare.Add(squares, w.Mul(term, y)), squares
		}
	}
	if rounded(n) < 1e-100 {
		return totals{variance: new(big.Float)}
	}
	t := totals{n: rounded(n), s: rounded(s), rest: rounded(term.Sub(n, s))}
	if f.Auto {
		spread := exact().Sub(exact().Mul(n, squares), exact().Mul(s, s))
		t.variance = new(big.Float).SetPrec(64).Quo(spread, exact().Mul(n, n))
	}
	return t
}

func value(f encoder.Feature, own, all totals, prior float64) float64 {
	switch {
	case f.Kind == encoder.Count:
		return own.n
	case f.Kind == encoder.Sum:
		return own.s
	case own.n == 0 && (f.Kind == encoder.Frequency || f.Kind == encoder.WOE):
		return 0
	case f.Kind == encoder.Frequency:
		return own.n / all.n
	case f.Kind == encoder.WOE:
		return math.Log(own.s+1) - math.Log(all.s+2) - math.Log(own.rest+1) + math.Log(all.rest+2)
	// A variance too small for a double counts as 0.
	case own.n == 0 || own.n < f.MinCount*(1-1e-9) || (f.Auto && rounded(all.variance) == 0):
		return prior
	}
	m := big.NewFloat(f.Smoothing)
	if f.Auto {
		m.Quo(own.variance, all.variance)
	}
	above := exact().Add(big.NewFloat(own.s), exact().Mul(m, big.NewFloat(prior)))
	return rounded(new(big.Float).SetPrec(64).Quo(above, exact().Add(big.NewFloat(own.n), m)))
}
