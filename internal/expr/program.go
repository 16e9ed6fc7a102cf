package expr

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/streamenc/streamenc/internal/cell"
)

// A compiled node is a closure of the type that it is read as.
type (
	numberFunc = func(*Env) float64 // also for truth values
	textFunc   = func(*Env) []byte
	timeFunc   = func(*Env) int64
	// fieldFunc is for an untyped node, which can only choose among fields. It returns -1 for null.
	fieldFunc = func(*Env) int
)

// Program compiles expressions over one kind of record. Once the compiling is
// done, what it returned is safe for concurrent use, with an [Env] each.
type Program struct {
	place   func(field string) int
	derived map[*Expr]func(*Env) *Value
	spelled map[string]bool
	timed   []string
	// compared has, for a real field, the texts that it is compared with.
	compared map[string][]string
}

// NewProgram returns a program that asks place where each real field is in a
// [Record]. It asks only about those that its expressions can read.
func NewProgram(place func(field string) int) *Program {
	return &Program{place: place, derived: map[*Expr]func(*Env) *Value{}, spelled: map[string]bool{}, compared: map[string][]string{}}
}

// ReadsAsText reports whether the spelling of a real field matters to anything compiled so far.
func (p *Program) ReadsAsText(field string) bool { return p.spelled[field] }

// ComparedWith lists the texts that anything compiled so far compares a real field
// with, as the field stands. Null is the empty text.
func (p *Program) ComparedWith(field string) []string { return slices.Clone(p.compared[field]) }

func (p *Program) noteCompared(n *node, text string) {
	for _, name := range n.choices() {
		p.compared[name] = append(p.compared[name], text)
	}
}

// TimeFields lists the real fields that anything compiled so far reads as times.
func (p *Program) TimeFields() []string { return slices.Clone(p.timed) }

// Condition compiles a result of [Scope.Condition]. Null does not pass.
func (p *Program) Condition(e *Expr) func(*Env) bool {
	holds := p.number(e.root)
	return func(env *Env) bool { return holds(env) == 1 }
}

// Derived compiles a result of [Scope.Definition]. It is worked out at most
// once for a record, and the value is good until the next [Env.Start].
func (p *Program) Derived(e *Expr) func(*Env) *Value {
	if compiled := p.derived[e]; compiled != nil {
		return compiled
	}
	workOut := p.value(e.root)
	slot := len(p.derived)
	p.derived[e] = func(env *Env) *Value {
		r := &env.derived[slot]
		if r.serial != env.serial {
			workOut(env, &r.Value)
			r.serial = env.serial
		}
		return &r.Value
	}
	return p.derived[e]
}

func (p *Program) value(n *node) func(*Env, *Value) {
	switch t := n.typ; t {
	case Untyped:
		field := p.field(n)
		return func(e *Env, v *Value) { *v = Value{Field: field(e)} }
	case Text:
		text := p.ownText(n)
		return func(e *Env, v *Value) { *v = Value{Type: Text, Text: text(e)} }
	default:
		number := p.ownNumber(n)
		return func(e *Env, v *Value) { *v = Value{Type: t, Number: number(e)} }
	}
}

// field compiles an untyped node.
func (p *Program) field(n *node) fieldFunc {
	switch n.op {
	case opField:
		at := p.place(n.text)
		return func(*Env) int { return at }
	case opDerived:
		derived := p.Derived(n.definition)
		return func(e *Env) int { return derived(e).Field }
	case "?":
		return choose(p.number(n.args[0]), p.field(n.args[1]), p.field(n.args[2]))
	case "coalesce":
		p.noteCompared(n.args[0], "")
		a := p.field(n.args[0])
		b := p.field(n.args[1])
		return func(e *Env) int {
			if at := a(e); at >= 0 && !e.record.IsNull(at) {
				return at
			}
			return b(e)
		}
	}
	return func(*Env) int { return -1 }
}

func choose[T any](condition numberFunc, a, b func(*Env) T) func(*Env) T {
	return func(e *Env) T {
		if condition(e) == 1 {
			return a(e)
		}
		return b(e)
	}
}

// number compiles a node that is read as a number or as a truth value.
func (p *Program) number(n *node) numberFunc {
	as := n.as
	switch {
	case n.isLiteral(Untyped):
		return func(*Env) float64 { return null }
	case n.op == opField:
		at := p.place(n.text)
		return func(e *Env) float64 { return e.fieldNumber(at, as) }
	case n.typ == Untyped:
		field := p.field(n)
		return func(e *Env) float64 { return e.fieldNumber(field(e), as) }
	case n.typ == Text:
		text := p.ownText(n)
		return func(e *Env) float64 { return e.parseNumber(text(e), n) }
	case n.typ == Number && as == Truth:
		number := p.ownNumber(n)
		return func(e *Env) float64 { return unlessNull(number(e), 0, func(x, _ float64) bool { return x != 0 }) }
	}
	return p.ownNumber(n)
}

// fits reports whether a number that was read from outside is one of the type.
func fits(x float64, as Type) bool {
	if as == Truth {
		return isTruth(x)
	}
	return !math.IsInf(x, 0)
}

func (e *Env) fieldNumber(at int, as Type) float64 {
	if at < 0 {
		return null
	}
	x, err := e.record.Number(at)
	if err == nil && fits(x, as) {
		return x
	}
	text, _ := e.record.Text(at, nil)
	e.fail(Fault{Field: at, As: as, Err: misfit(text, as, err)})
	return null
}

func (e *Env) parseNumber(text []byte, n *node) float64 {
	x, err := cell.Number(text)
	if err == nil && fits(x, n.as) {
		return x
	}
	e.fail(Fault{Field: -1, Made: n.describe(), As: n.as, Err: misfit(text, n.as, err)})
	return null
}

func misfit(text []byte, as Type, err error) error {
	switch {
	case as == Truth:
		return fmt.Errorf("%s is not 0/1 or false/true, and an expression reads it as a condition; compare it with something, as in x != null", cell.Quote(text))
	case err != nil:
		return err
	}
	return fmt.Errorf("%s is not a finite number", cell.Quote(text))
}

// describe names a node in a [Fault].
func (n *node) describe() string {
	if n.op == opDerived {
		return n.text
	}
	return n.spell(byName)
}

// text compiles a node that is read as text.
func (p *Program) text(n *node) textFunc {
	switch n.typ {
	case Text:
		return p.ownText(n)
	case Untyped:
		for _, name := range n.choices() {
			p.spelled[name] = true
		}
		field := p.field(n)
		return func(e *Env) (text []byte) {
			if at := field(e); at >= 0 {
				text, e.Scratch = e.record.Text(at, e.Scratch)
			}
			return text
		}
	}
	number := p.ownNumber(n)
	isTruth := n.typ == Truth
	return func(e *Env) []byte {
		x := number(e)
		start := len(e.Scratch)
		if isTruth && !math.IsNaN(x) {
			e.Scratch = strconv.AppendBool(e.Scratch, x == 1)
		} else {
			e.Scratch = cell.AppendFloat(e.Scratch, x, 64)
		}
		return e.made(start)
	}
}

// time compiles a node that is read as a time.
func (p *Program) time(n *node) timeFunc {
	var derived string
	if n.op == opDerived {
		derived = n.text
	}
	if n.typ == Untyped {
		p.timed = append(p.timed, n.choices()...)
		field := p.field(n)
		return func(e *Env) int64 {
			at := field(e)
			if at < 0 {
				return NoTime
			}
			t, err := e.record.Time(at, derived)
			if err != nil {
				e.fail(Fault{Field: at, As: Time, Err: err})
				return NoTime
			}
			return t
		}
	}
	text := p.text(n)
	return func(e *Env) int64 {
		t, err := e.record.ParseTime(text(e), derived)
		if err != nil {
			e.fail(Fault{Field: -1, Made: n.describe(), As: Time, Err: err})
			return NoTime
		}
		return t
	}
}
