package codec

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

// Binder makes events from the fields of records. It is safe for concurrent use.
type Binder struct {
	layout
	conditions []func(*expr.Env) bool
	categories []guardedField
	numbers    []guardedField
	targets    []boundTarget
	formulas   []boundFormula
	inputCount int
}

// guardedField is a field that features may need only from the events that they learn from.
type guardedField struct {
	*field
	// onlyIf has places in [encoder.Event.Passed], one of which must be true. Nil means always.
	onlyIf []int
}

func (f *guardedField) isNeeded(passed []bool) bool {
	return f.onlyIf == nil || slices.ContainsFunc(f.onlyIf, func(i int) bool { return passed[i] })
}

// boundTarget has a target's fields, any of which may be nil.
type boundTarget struct {
	*labelReader
	label, weight, knownAt *field
}

// boundFormula fills one feature's stretch of [encoder.Event.Inputs].
type boundFormula struct {
	fill     func(*expr.Env, []expr.Input)
	from, to int
}

// NewBinder prepares to read the events of a spec.
func NewBinder(spec encoder.Spec, options TimeOptions) (*Binder, error) {
	b := &Binder{}
	events := recordSpec{time: spec.Time, id: spec.ID, where: spec.Where, derived: spec.Derived, times: spec.TimeFields, timesKey: "times"}
	if err := b.prepare(events, options); err != nil {
		return nil, err
	}
	for _, name := range spec.Fields() {
		category := guardedField{field: b.needText(name)}
		if b.scope.IsDerived(name) {
			category.onlyIf = conditionsNeeding(spec, name)
		}
		b.categories = append(b.categories, category)
	}
	for _, target := range spec.Targets {
		bound := boundTarget{labelReader: newLabelReader(target)}
		if target.Stream == nil {
			bound.label = b.need(target.Field)
		}
		bound.weight = b.need(target.Weight)
		bound.knownAt = b.needTime(target.KnownAt)
		b.targets = append(b.targets, bound)
	}
	for _, number := range spec.Numbers() {
		guarded := guardedField{field: b.need(number.Field)}
		if number.Condition >= 0 {
			guarded.onlyIf = []int{number.Condition}
		}
		b.numbers = append(b.numbers, guarded)
	}
	if err := b.compileFeatures(spec); err != nil {
		return nil, err
	}
	return b, nil
}

// conditionsNeeding returns the [guardedField.onlyIf] of a category.
func conditionsNeeding(spec encoder.Spec, name string) []int {
	var needing []int
	conditions := spec.Conditions()
	for _, f := range spec.Features {
		teaches := f.Field == name || slices.Contains(f.By, name)
		switch {
		case slices.Contains(f.ReadFields(), name), teaches && f.Where == "":
			return nil
		case teaches:
			needing = append(needing, slices.Index(conditions, f.Where))
		}
	}
	return needing
}

func (b *Binder) compileFeatures(spec encoder.Spec) error {
	for _, source := range spec.Conditions() {
		condition, err := b.condition(source)
		if err != nil {
			return err
		}
		b.conditions = append(b.conditions, condition)
	}
	var earlier []string
	for _, f := range spec.Features {
		if f.Expr != "" {
			formula, err := b.scope.Formula(f.Expr, earlier)
			if err != nil {
				return fmt.Errorf("feature %q: %w", f.Name, err)
			}
			if count := len(formula.Inputs()); count > 0 {
				b.formulas = append(b.formulas, boundFormula{b.compiler().Inputs(formula), b.inputCount, b.inputCount + count})
				b.inputCount += count
			}
		}
		earlier = append(earlier, spec.NamesOf(f)...)
	}
	return nil
}

// Bind fills ev from one value for each of Fields, reusing ev's slices. It
// leaves ev.Time alone if the spec names no time field.
//
// The event points into the values' text, and into scratch, to which the text
// of other kinds is appended and which is returned. Errors are *[FieldError],
// or [ErrFiltered] for a record that is not an event.
func (b *Binder) Bind(values []Value, ev *encoder.Event, scratch []byte) ([]byte, error) {
	r := b.open(values, scratch)
	return r.close(b.bind(&r, ev))
}

func (b *Binder) bind(r *record, ev *encoder.Event) error {
	if err := b.bindHead(r, &ev.Time, &ev.ID); err != nil {
		return err
	}
	resize(&ev.Passed, len(b.conditions))
	for i, condition := range b.conditions {
		ev.Passed[i] = r.meets(condition)
	}
	resize(&ev.Fields, len(b.categories))
	for i := range b.categories {
		switch category := &b.categories[i]; {
		case category.derive == nil:
			ev.Fields[i], r.scratch = r.values[category.at].text(r.scratch)
		case category.isNeeded(ev.Passed):
			ev.Fields[i] = r.text(category.field)
		default:
			ev.Fields[i] = nil
		}
	}
	resize(&ev.Labels, len(b.targets))
	for i := range b.targets {
		if err := b.bindLabel(r, &b.targets[i], &ev.Labels[i]); err != nil {
			return err
		}
	}
	resize(&ev.Inputs, b.inputCount)
	for _, formula := range b.formulas {
		env := r.env()
		formula.fill(env, ev.Inputs[formula.from:formula.to])
		r.scratch = env.Scratch
	}
	resize(&ev.Numbers, len(b.numbers))
	for i := range b.numbers {
		if err := bindNumber(r, &b.numbers[i], ev.Passed, &ev.Numbers[i]); err != nil {
			return err
		}
	}
	return nil
}

// resize gives a slice a length, and writes nothing if it has that already.
func resize[T any](s *[]T, n int) {
	if len(*s) != n {
		*s = slices.Grow((*s)[:0], n)[:n]
	}
}

func bindNumber(r *record, f *guardedField, passed []bool, number *float64) (err error) {
	*number = math.NaN()
	if !f.isNeeded(passed) {
		return nil
	}
	*number, err = r.value(f.field).asWritten()
	if err != nil {
		return f.fail(err)
	}
	if math.Abs(*number) > encoder.MaxMagnitude {
		return f.fail(fmt.Errorf("%g is larger than 1e100", *number))
	}
	return nil
}

func (b *Binder) bindLabel(r *record, t *boundTarget, label *encoder.Label) (err error) {
	*label = encoder.Label{Value: math.NaN(), Weight: 1}
	if t.label != nil {
		label.Value, err = t.read(r.value(t.label))
		if err != nil {
			return t.label.fail(err)
		}
	}
	if t.weight != nil {
		label.Weight, err = readWeight(r.value(t.weight))
		if err != nil {
			return t.weight.fail(err)
		}
	}
	if t.knownAt != nil {
		var v *Value
		v, label.KnownAt, err = b.timeIn(r, t.knownAt)
		switch {
		case err == nil:
		case errors.Is(err, errNoTime):
			label.KnownAt = encoder.Never
		default:
			return t.knownAt.failTime(v, err)
		}
	}
	return nil
}

// LabelBinder makes arrivals from the records of a label stream. It is safe
// for concurrent use.
type LabelBinder struct {
	layout
	reader   *labelReader
	label    *field
	constant float64 // the label, if there is no field for it
}

// NewLabelBinder prepares to read the label records of a target with a Stream.
func NewLabelBinder(target encoder.Target, options TimeOptions) (*LabelBinder, error) {
	stream := target.Stream
	if stream == nil || stream.Value == nil && target.Field == "" {
		return nil, fmt.Errorf("target %q needs labels, and a field or labels.value", target.Name)
	}
	b := &LabelBinder{reader: newLabelReader(target)}
	labels := recordSpec{time: stream.Time, id: stream.ID, where: stream.Where, derived: target.LabelFields, times: target.LabelTimes, timesKey: "labels.times"}
	if err := b.prepare(labels, options); err != nil {
		return nil, err
	}
	if stream.Value != nil {
		b.constant = *stream.Value
	} else {
		b.label = b.need(target.Field)
	}
	return b, nil
}

// Bind is [Binder.Bind] for a label record. It leaves a.Ref alone, and a.Time
// too if the stream names no time field.
func (b *LabelBinder) Bind(values []Value, a *encoder.Arrival, scratch []byte) ([]byte, error) {
	r := b.open(values, scratch)
	return r.close(b.bind(&r, a))
}

func (b *LabelBinder) bind(r *record, a *encoder.Arrival) error {
	err := b.bindHead(r, &a.Time, &a.ID)
	if err != nil {
		return err
	}
	a.Value = b.constant
	if b.label != nil {
		a.Value, err = b.reader.read(r.value(b.label))
		if err != nil {
			return b.label.fail(err)
		}
	}
	return nil
}
