package reference

import (
	"math"
	"math/big"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// value is one column of an event.
type value struct {
	name              string
	number, tolerance float64
	hidden            bool
}

// Values returns the features of record i, an event that was not rejected. Null is NaN.
func (h *History) Values(i int) (numbers []float64) {
	for _, v := range h.written(i) {
		numbers = append(numbers, v.number)
	}
	return numbers
}

// Agrees is [Agree] with [History.Values], but allows each kind the error that the manual does.
func (h *History) Agrees(i int, got []float64) bool {
	return slices.EqualFunc(got, h.written(i), func(g float64, want value) bool {
		return within(g, want.number, max(want.tolerance, 1e-9))
	})
}

func (h *History) written(i int) (values []value) {
	for _, f := range h.spec.Features {
		var made []value
		if f.Expr != "" {
			made = []value{h.ofFormula(i, f, values)}
		} else {
			made = h.ofKind(i, f, values)
		}
		for _, v := range made {
			if f.Empty != nil && math.IsNaN(v.number) {
				v.number = *f.Empty
			}
			v.hidden = f.Hidden
			values = append(values, v)
		}
	}
	return slices.DeleteFunc(values, func(v value) bool { return v.hidden })
}

func named(values []value, name string) value {
	return values[slices.IndexFunc(values, func(v value) bool { return v.name == name })]
}

func (h *History) ofFormula(i int, f encoder.Feature, earlier []value) value {
	made := value{name: f.Name}
	formula, reads := formulaOf(f)
	var features []float64
	for _, name := range reads {
		read := named(earlier, name)
		features = append(features, read.number)
		made.tolerance = max(made.tolerance, read.tolerance)
	}
	var input float64
	if formula.input != nil {
		input = formula.input(h.records[i].Event.reader(h.spec))
	}
	made.number = formula.value(input, features)
	return made
}

func (h *History) ofKind(i int, f encoder.Feature, earlier []value) (values []value) {
	kind := kindOf(f)
	target := h.targetOf(f)
	now := h.Outcomes[i].AsOf - f.Offset.Microseconds()
	known, own := h.visible(i, f, now)
	own = h.sinceLastGap(own, now, f)
	if kind.ofSequence != nil {
		number := either(kind.startsAtZero, 0, math.NaN())
		if seen := sequence(own, now, f); len(seen) > 0 {
			number = kind.ofSequence(f, seen, now)
		}
		return []value{{name: f.Name, number: number, tolerance: kind.tolerance}}
	}
	if !usesAll(f) {
		known = nil
	}

	classes := []int{-1}
	if target.Type == encoder.Multiclass && !kind.oneColumn {
		classes = nil
		for class := range target.Classes {
			classes = append(classes, class)
		}
	}
	for _, class := range classes {
		suffix := ""
		if class >= 0 {
			suffix = "_" + target.Classes[class]
		}
		all := add(known, now, f, class)
		prior := startOf(target)
		switch {
		case f.Parent != "":
			prior = named(earlier, f.Parent+suffix).number
		case f.Prior != nil:
			prior = *f.Prior
		case all.n > 0:
			prior = all.s / all.n
		}
		number := kind.value(f, add(own, now, f, class), all, prior)
		values = append(values, value{name: f.Name + suffix, number: number, tolerance: kind.tolerance})
	}
	return values
}

// visible returns the observations that a feature of record i may see at now: all of
// them, and those of the category that the record reads.
func (h *History) visible(i int, f encoder.Feature, now int64) (known, own []observation) {
	reader := h.records[i].Event.reader(h.spec)
	readBy := f.By
	if len(f.ReadBy) > 0 {
		readBy = f.ReadBy
	}
	// This loop is most of an oracle's time, so it makes no closure of its own.
	var teaching *Event
	teacher := func(name string) string { return teaching.read(h.spec.Derived, name) }
	where := conditions[f.Where]
	for _, l := range h.observations[h.targetOf(f).Name] {
		if l.known >= now && (!f.SeesTies || l.record >= i) {
			break
		}
		teaching = l.event
		if f.Field != "" {
			l.text = teacher(f.Field)
			if !kindOf(f).readsText {
				l.value = number(l.text)
			}
		}
		if !where(teacher) || (f.Field != "" && l.text == "") || (f.Label != nil && l.value != *f.Label) {
			continue
		}
		known = append(known, l)
		if !slices.EqualFunc(f.By, readBy, func(taught, read string) bool { return teacher(taught) == reader(read) }) {
			continue
		}
		if f.Kind == encoder.Distinct && h.erased(l.event, []string{f.Field}, i) {
			l.text = ""
		}
		if !h.erased(l.event, f.By, i) {
			own = append(own, l)
		}
	}
	return known, own
}

func usesAll(f encoder.Feature) bool {
	return !kindOf(f).ownOnly && (f.Auto || (f.Prior == nil && f.Parent == ""))
}

// targetOf returns a target with no name for a feature that learns from the events.
func (h *History) targetOf(f encoder.Feature) encoder.Target {
	for _, target := range h.spec.Targets {
		if target.Name == f.Of || (f.Of == "" && f.Field == "" && !kindOf(f).countsEvents) {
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

// sinceLastGap drops what precedes a category's last gap of over forget_after.
func (h *History) sinceLastGap(observations []observation, now int64, f encoder.Feature) []observation {
	next := observation{known: now, record: len(h.records)}
	for i, l := range slices.Backward(observations) {
		if h.isGap(l.known, next, f) {
			return observations[i+1:]
		}
		next = l
	}
	return observations
}

func (h *History) isGap(from int64, next observation, f encoder.Feature) bool {
	longest := f.ForgetAfter
	changedAt := h.ChangedAt - f.Offset.Microseconds()
	switch earlier, changed := h.Earlier[f.Name]; {
	case changed && (next.known < changedAt || f.SeesTies && next.record < h.ChangedBefore):
		longest = earlier
	case changed && earlier == 0:
		from = max(from, changedAt)
	}
	return longest > 0 && next.known-from > longest.Microseconds()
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

// add totals the observations that stand at now. A class that is not negative is
// taken against the rest.
func add(observations []observation, now int64, f encoder.Feature, class int) totals {
	needsVariance := f.Auto || f.Kind == encoder.Std
	n := exact()
	s := exact()
	squares := exact()
	// Adding in place would allocate each time, so each sum is added into a spare, and the two swap.
	w := exact()
	y := exact()
	term := exact()
	spare := exact()
	for _, l := range observations {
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
		if needsVariance {
			squares, spare = spare.Add(squares, w.Mul(term, y)), squares
		}
	}
	if rounded(n) < 1e-100 {
		return totals{variance: new(big.Float)}
	}
	t := totals{n: rounded(n), s: rounded(s), rest: rounded(term.Sub(n, s))}
	if needsVariance {
		spread := exact().Sub(exact().Mul(n, squares), exact().Mul(s, s))
		t.variance = new(big.Float).SetPrec(64).Quo(spread, exact().Mul(n, n))
	}
	return t
}
