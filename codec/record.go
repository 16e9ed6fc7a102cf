package codec

import (
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/internal/expr"
)

// record is one record while it is being bound. It stays on the stack.
type record struct {
	values  []Value
	scratch []byte
	// evaluation is nil if the layout has no expression.
	evaluation *evaluation
}

func (l *layout) open(values []Value, scratch []byte) record {
	r := record{values: values, scratch: scratch}
	if l.evaluations != nil {
		r.evaluation = l.startEvaluation(values)
	}
	return r
}

// close returns the scratch as grown, and the record's error. That of an
// expression goes first: its null may be all that err complains of.
func (r *record) close(err error) ([]byte, error) {
	if r.evaluation != nil {
		err = r.evaluation.finish(err)
	}
	return r.scratch, err
}

// value returns a field's value, which is good until the next call.
func (r *record) value(f *field) *Value {
	if f.derive == nil {
		return &r.values[f.at]
	}
	return r.derive(f)
}

func (r *record) text(f *field) (text []byte) {
	v := r.value(f) // first, as it may grow the scratch
	text, r.scratch = v.text(r.scratch)
	return text
}

// env lends the scratch to an expression. The caller must take it back.
func (r *record) env() *expr.Env {
	r.evaluation.env.Scratch = r.scratch
	return &r.evaluation.env
}

func (r *record) meets(condition func(*expr.Env) bool) bool {
	env := r.env()
	met := condition(env)
	r.scratch = env.Scratch
	return met
}

func (r *record) derive(f *field) *Value {
	env := r.env()
	result := f.derive(env)
	r.scratch = env.Scratch
	v := &r.evaluation.result
	switch {
	case result.Type == expr.Untyped && result.Field >= 0:
		return &r.values[result.Field]
	case result.Type == expr.Text:
		*v = Value{Kind: Text, Text: result.Text}
	case result.Type == expr.Untyped || math.IsNaN(result.Number):
		*v = Value{}
	case result.Type == expr.Truth:
		*v = Value{Kind: Bool, Int: int64(result.Number)}
	default:
		*v = Value{Kind: Float, Float: result.Number}
	}
	return v
}

// evaluation is the memory for one record's expressions, and their [expr.Record].
// It comes from a pool, since a binder is shared and must not allocate.
type evaluation struct {
	layout *layout
	env    expr.Env
	values []Value
	result Value
}

func (l *layout) startEvaluation(values []Value) *evaluation {
	e := l.evaluations.Get().(*evaluation)
	e.values = values
	e.env.Start(l.program, e, nil)
	return e
}

func (e *evaluation) finish(err error) error {
	if fault := e.env.Fault(); fault != nil {
		err = e.explain(fault)
	}
	e.layout.evaluations.Put(e)
	return err
}

func (e *evaluation) explain(fault *expr.Fault) error {
	if fault.Field < 0 {
		return &FieldError{Field: fault.Made, Problem: fault.Err.Error()}
	}
	f := field{name: e.layout.fields[fault.Field]}
	if fault.As == expr.Time {
		return f.failTime(&e.values[fault.Field], fault.Err)
	}
	return f.fail(fault.Err)
}

func (e *evaluation) IsNull(at int) bool {
	switch v := &e.values[at]; v.Kind {
	case Text:
		return len(v.Text) == 0
	case Float, Float32:
		return math.IsNaN(v.Float)
	default:
		return v.Kind == Null
	}
}

func (e *evaluation) Number(at int) (float64, error) { return e.values[at].asWritten() }

func (e *evaluation) Text(at int, scratch []byte) (text, grown []byte) {
	return e.values[at].text(scratch)
}

func (e *evaluation) Time(at int, derived string) (int64, error) {
	return timeOrNull(e.layout.times.readerOf(derived, e.layout.fields[at]).read(&e.values[at]))
}

func (e *evaluation) ParseTime(text []byte, derived string) (int64, error) {
	return timeOrNull(e.layout.times.readerOf(derived, "").parse(text))
}

func (e *evaluation) Zone() *time.Location { return e.layout.times.shared.zone }

func timeOrNull(t int64, err error) (int64, error) {
	if errors.Is(err, errNoTime) {
		return expr.NoTime, nil
	}
	return t, err
}

// asWritten is [Value.Number], but reads a 32-bit float as its text would be read.
// Widened, 9.99 is 9.9899998, and amount >= 9.99 would differ between Avro and CSV.
func (v *Value) asWritten() (float64, error) {
	if v.Kind == Float {
		return v.Float, nil
	}
	if v.Kind != Float32 {
		return v.Number()
	}
	var buffer [32]byte
	return strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], v.Float, 'e', -1, 32)), 64)
}
