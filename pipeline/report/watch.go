package report

import (
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// watchedFeature is what the rows show of one feature, whatever it is scored against.
// Its size does not depend on theirs, except for the categories.
type watchedFeature struct {
	feature encoder.Feature
	// index is its place in the spec, and names has that of each of its columns.
	index int
	names []string
	columns
	// categories is shared by the features that read the same fields. It is filled when the rows are prepared.
	categories *categories

	// all has each column's values, and informed those of the rows that had something to go on.
	all, informed []spread
	mostSupport   float64
	// lessons is nil for an expression, and operands for any other feature.
	lessons  *lessons
	operands *operands
	// overTime is the share of rows that had nothing to go on. It is nil until it is asked for.
	overTime []Point
}

// spread tells whether some values differ. The zero value has seen none.
type spread struct {
	// first is the first of those that are not null.
	first         float64
	values, nulls int
	varies        bool
}

func (s *spread) note(v float64) {
	if math.IsNaN(v) {
		s.nulls++
		return
	}
	if s.values == 0 {
		s.first = v
	}
	s.values++
	s.varies = s.varies || v != s.first
}

// constant reports whether all were null, or all one number.
func (s spread) constant() bool { return s.values == 0 || s.nulls == 0 && !s.varies }

// lessons is what the rows offered a feature to learn from.
type lessons struct {
	// These are places in an event's Passed, Numbers, Fields and Labels, or -1.
	condition, number, field, targetAt int
	target                             *encoder.Target

	// passed counts the rows that met the where, and taught has the values of those that could teach.
	passed int
	taught spread
	// firstKnown is the earliest that any of those can have been known.
	firstKnown int64
}

// operands is what an expression reads.
type operands struct {
	// columns are those of earlier features.
	columns []operand
	// inputs has the source of each part that reads no feature. They start at firstInput among an event's.
	inputs     []string
	firstInput int
	spreads    []spread
}

type operand struct {
	watched *watchedFeature
	column  int
}

// watchFeatures takes a valid spec.
func watchFeatures(spec encoder.Spec) (all []*watchedFeature, err error) {
	var derived []expr.Field
	for _, d := range spec.Derived {
		derived = append(derived, expr.Field{Name: d.Name, Source: d.Expr})
	}
	scope, err := expr.NewScope(derived)
	if err != nil {
		return nil, err
	}
	var names []string
	var earlier []operand
	inputs := 0
	for index, f := range spec.Features {
		w := &watchedFeature{feature: f, index: index, names: spec.NamesOf(f), categories: categoriesOf(spec, f, all)}
		w.all = make([]spread, len(w.names))
		w.informed = make([]spread, len(w.names))
		if f.Expr == "" {
			w.lessons = newLessons(spec, f)
		} else {
			formula, err := scope.Formula(f.Expr, names)
			if err != nil {
				return nil, err
			}
			w.operands = newOperands(formula, earlier, inputs)
			inputs += len(w.operands.inputs)
		}
		for column := range w.names {
			earlier = append(earlier, operand{w, column})
		}
		names = append(names, w.names...)
		all = append(all, w)
	}
	return all, nil
}

func categoriesOf(spec encoder.Spec, f encoder.Feature, earlier []*watchedFeature) *categories {
	for _, w := range earlier {
		if slices.Equal(w.feature.ReadFields(), f.ReadFields()) {
			return w.categories
		}
	}
	return newCategories(spec, f.ReadFields())
}

func newOperands(formula *expr.Formula, earlier []operand, firstInput int) *operands {
	o := &operands{inputs: formula.Inputs(), firstInput: firstInput}
	o.spreads = make([]spread, len(o.inputs))
	for _, column := range formula.Columns() {
		o.columns = append(o.columns, earlier[column])
	}
	return o
}

func newLessons(spec encoder.Spec, f encoder.Feature) *lessons {
	l := &lessons{condition: slices.Index(spec.Conditions(), f.Where), field: -1, targetAt: spec.TargetOf(f), firstKnown: math.MaxInt64}
	l.number = slices.Index(spec.Numbers(), encoder.NumberField{Field: f.Field, Condition: l.condition})
	// The same field may be another feature's number.
	if alone := (encoder.Spec{Features: []encoder.Feature{f}}); f.Field != "" && len(alone.Numbers()) == 0 {
		l.number = -1
		l.field = slices.Index(spec.Fields(), f.Field)
	}
	if l.targetAt >= 0 {
		l.target = &spec.Targets[l.targetAt]
	}
	return l
}

// note takes a row, and reports whether the feature had anything to go on:
// history in the row's category, or for an expression a value.
func (w *watchedFeature) note(row *batch.Row) (informed bool) {
	values := w.of(row.Values)
	if w.operands != nil {
		informed = !math.IsNaN(values[0])
		w.operands.note(row.Event)
	} else {
		informed = row.Support[w.first] != 0
		w.mostSupport = max(w.mostSupport, row.Support[w.first])
		w.lessons.note(row, w.feature.Label)
	}
	for i, v := range values {
		w.all[i].note(v)
		if informed {
			w.informed[i].note(v)
		}
	}
	return informed
}

func (o *operands) note(ev *encoder.Event) {
	for i, input := range ev.Inputs[o.firstInput:][:len(o.inputs)] {
		if len(input.Text) == 0 {
			o.spreads[i].note(input.Number)
		} else {
			o.spreads[i] = spread{values: 1, varies: true} // text is not compared
		}
	}
}

// note takes a row, and the only label that the feature learns from, if it has one.
func (l *lessons) note(row *batch.Row, only *float64) {
	ev := row.Event
	if l.condition >= 0 && !ev.Passed[l.condition] {
		return
	}
	l.passed++
	value := 1.0
	known := ev.Time
	switch {
	case l.number >= 0:
		value = ev.Numbers[l.number]
	case l.field >= 0 && len(ev.Fields[l.field]) == 0:
		return
	case l.target != nil && ev.Labels[l.targetAt].Weight == 0:
		return
	case l.target != nil:
		value = row.Labels[l.targetAt]
		known = l.knownAt(ev)
	}
	if !math.IsNaN(value) && (only == nil || value == *only) {
		l.taught.note(value)
		l.firstKnown = min(l.firstKnown, known)
	}
}

// knownAt is the earliest that an event's label can have been known. A streamed one may come at once.
func (l *lessons) knownAt(ev *encoder.Event) int64 {
	t := l.target
	known := ev.Time + t.Delay.Microseconds()
	if t.KnownAt != "" {
		known = max(known, ev.Labels[l.targetAt].KnownAt)
	}
	if t.Default != nil {
		known = min(known, ev.Time+t.DefaultAfter.Microseconds())
	}
	return known
}
