package codec

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/debezium"
	"github.com/streamenc/streamenc/internal/expr"
)

// FieldError says why a record is invalid.
type FieldError struct {
	Field   string
	Problem string

	wrongType bool
}

func (e *FieldError) Error() string { return fmt.Sprintf("field %q: %s", e.Field, e.Problem) }

// ErrWrongType matches a [FieldError] that no other value of the same type would
// escape, such as that of a number as a time with no unit. Where a schema fixes
// the type, the config is at fault and not the record.
var ErrWrongType = errors.New("the config cannot read a field of this type")

// Is reports whether the error is an [ErrWrongType].
func (e *FieldError) Is(target error) bool { return e.wrongType && target == ErrWrongType }

// field is one that the spec names. Nil stands for one that it leaves out.
type field struct {
	name string
	// at is a real field's position, and derive works out a derived one.
	at     int
	derive func(*expr.Env) *expr.Value
}

func (f *field) fail(err error) error { return &FieldError{Field: f.name, Problem: err.Error()} }

// failTime is fail for a value that was read as a time.
func (f *field) failTime(v *Value, err error) error {
	isNumber := v.Kind == Int || v.Kind == Float
	wrongType := v.Kind == Bool || (isNumber && errors.Is(err, errNoUnit))
	// No schema fixes the type of a derived field.
	return &FieldError{Field: f.name, Problem: err.Error(), wrongType: wrongType && f.derive == nil}
}

// layout is what events and label records share: real and derived fields, among
// which may be a time and an id, and a condition that the record must meet.
type layout struct {
	// fields has the real ones, and spelled the names of those that a field reads as text.
	fields, spelled []string
	// timed has the real ones that a field reads as times.
	timed    []string
	derived  []string
	times    fieldTimes
	time, id *field
	where    func(*expr.Env) bool

	scope   *expr.Scope
	program *expr.Program
	// evaluations is nil until an expression is compiled, so that a spec with none pays nothing.
	evaluations *sync.Pool
}

// recordSpec is what a spec says of either kind of record.
type recordSpec struct {
	time, id, where string
	derived         []encoder.Derived
	times           []encoder.TimeField
	// timesKey is the config's key for those.
	timesKey string
}

// prepare fills a layout in place, since its program keeps a pointer to it.
func (l *layout) prepare(spec recordSpec, options TimeOptions) (err error) {
	err = l.times.prepare(options, spec.times, spec.timesKey)
	if err != nil {
		return err
	}
	var derived []expr.Field
	for _, d := range spec.derived {
		derived = append(derived, expr.Field{Name: d.Name, Source: d.Expr})
		l.derived = append(l.derived, d.Name)
	}
	l.scope, err = expr.NewScope(derived)
	if err != nil {
		return fmt.Errorf("a derived field: %w", err)
	}
	l.program = expr.NewProgram(l.place)
	l.time = l.needTime(spec.time)
	l.id = l.needText(spec.id)
	if spec.where != "" {
		l.where, err = l.condition(spec.where)
	}
	return err
}

// place returns the position of a real field, adding it if it is new.
func (l *layout) place(name string) int {
	if !slices.Contains(l.fields, name) {
		l.fields = append(l.fields, name)
	}
	return slices.Index(l.fields, name)
}

// compiler returns the program, and so commits the layout to evaluating expressions.
func (l *layout) compiler() *expr.Program {
	if l.evaluations == nil {
		l.evaluations = &sync.Pool{New: func() any { return &evaluation{layout: l} }}
	}
	return l.program
}

func (l *layout) need(name string) *field {
	switch {
	case name == "":
		return nil
	case l.scope.IsDerived(name):
		return &field{name: name, derive: l.compiler().Derived(l.scope.Definition(name))}
	}
	return &field{name: name, at: l.place(name)}
}

// needText is need for a category or an id.
func (l *layout) needText(name string) *field {
	l.spelled = append(l.spelled, l.scope.Named(name).Choices()...)
	return l.need(name)
}

// needTime is need for a time.
func (l *layout) needTime(name string) *field {
	f := l.need(name)
	l.timed = append(l.timed, l.scope.Named(name).Choices()...)
	return f
}

func (l *layout) condition(source string) (func(*expr.Env) bool, error) {
	e, err := l.scope.Condition(source)
	if err != nil {
		return nil, fmt.Errorf("where: %s: %w", source, err)
	}
	return l.compiler().Condition(e), nil
}

// Fields lists the record's own fields that are needed, without repeats, in the
// order in which the other methods take their values.
func (l *layout) Fields() []string { return slices.Clone(l.fields) }

// TextFields lists those of Fields whose spelling matters: categories, the id,
// and what an expression reads as text.
func (l *layout) TextFields() []string {
	return slices.DeleteFunc(l.Fields(), func(name string) bool {
		return !slices.Contains(l.spelled, name) && !l.program.ReadsAsText(name)
	})
}

// ComparedWith lists the texts that expressions compare one of Fields with. Null is the empty text.
func (l *layout) ComparedWith(field string) []string { return l.program.ComparedWith(field) }

// Derived lists the derived fields. A record must have none of these names.
func (l *layout) Derived() []string { return slices.Clone(l.derived) }

// Time reads only the record's time, whether or not it meets the where. Call it
// only if a time field is configured.
func (l *layout) Time(values []Value) (int64, error) {
	r := l.open(values, nil)
	t, err := l.readTime(&r)
	_, err = r.close(err)
	return t, err
}

func (l *layout) readTime(r *record) (int64, error) {
	v, t, err := l.timeIn(r, l.time)
	if err == nil {
		return t, nil
	}
	if prefix, isInRow := debezium.Envelope(l.time.name); isInRow && l.where == nil && errors.Is(err, errNoTime) {
		err = fmt.Errorf(`%w; if this is a delete, keep only new rows with where: '%sop in ["c", "r"]'`, err, prefix)
	}
	return 0, l.time.failTime(v, err)
}

// timeIn returns a field's value, and that as a time.
func (l *layout) timeIn(r *record, f *field) (v *Value, t int64, err error) {
	v = r.value(f)
	reader := l.times.shared
	if l.times.own != nil {
		reader = l.times.readerOf(f.name, l.chosenBy(r, f))
	}
	t, err = reader.read(v)
	return v, t, err
}

// chosenBy names the real field that a derived one is in this record, if it is one unchanged.
func (l *layout) chosenBy(r *record, f *field) string {
	if f.derive == nil {
		return ""
	}
	// It has been worked out already, so the scratch does not grow.
	if result := f.derive(r.env()); result.Type == expr.Untyped && result.Field >= 0 {
		return l.fields[result.Field]
	}
	return ""
}

// bindHead tries the where, and then reads the time and the id.
func (l *layout) bindHead(r *record, t *int64, id *[]byte) (err error) {
	*id = nil
	if l.where != nil && !r.meets(l.where) {
		return ErrFiltered
	}
	if l.id != nil {
		*id = r.text(l.id)
	}
	if l.time != nil {
		*t, err = l.readTime(r)
	}
	return err
}
