package expr

import (
	"math"
	"slices"
)

// Formula is the expression of a feature, which may read earlier features.
//
// It is worked out in two halves. Its inputs are the largest parts that read no
// feature: [Program.Inputs] takes them from the record, and may find the record
// invalid. [Formula.Eval] does the rest, and cannot fail. So whether a record is
// valid never depends on the totals, and is known before any of them changes.
type Formula struct {
	*Expr
	// rest is the expression with inputs in place of their parts.
	rest    *node
	eval    numberFunc
	inputs  []inputKey
	columns []int
}

type inputKey struct {
	source string
	as     Type
}

// Input is the value of one of [Formula.Inputs].
type Input struct {
	// Number is NaN for null, and 1 or 0 for a truth value.
	Number float64
	// Text is used in its place by a formula that mixes text with a feature.
	Text []byte
}

// Formula checks the expression of a feature. A name among earlier means that
// feature, and any other a field.
func (s *Scope) Formula(source string, earlier []string) (*Formula, error) {
	e, err := s.parse(source, earlier, Number)
	if err != nil {
		return nil, err
	}
	if e.root.typ == Text {
		return nil, errorAt(e.root.at, "this gives text, and a feature is a number or a truth value; "+
			"put it under fields to group by it, or write number(...) if it spells a number")
	}
	f := &Formula{Expr: e}
	f.rest = f.split(e.root, Number)
	f.eval = new(Program).number(f.rest)
	return f, nil
}

// split returns a copy of a node that is read as the given type, with inputs in place of all fields.
func (f *Formula) split(n *node, as Type) *node {
	if as == Untyped {
		as = Text
	}
	copied := *n
	copied.as = as
	switch {
	case n.op == opLiteral:
		return &copied
	case !n.readsFeature:
		key := inputKey{n.spell(byName), as}
		if !slices.Contains(f.inputs, key) {
			f.inputs = append(f.inputs, key)
		}
		return &node{op: opInput, typ: as, as: as, index: slices.Index(f.inputs, key), part: &copied}
	case n.op == opColumn && !slices.Contains(f.columns, n.index):
		f.columns = append(f.columns, n.index)
	case n.typ == Untyped && n.op == "?":
		copied.typ = as // an input must have a type, so each branch takes that of the whole
	case n.typ == Untyped:
		copied.typ = Text
	}
	copied.args = make([]*node, len(n.args))
	for i, arg := range n.args {
		argAs := arg.as
		if argAs == Untyped && n.typ == Untyped {
			argAs = copied.typ
		}
		copied.args[i] = f.split(arg, argAs)
	}
	return &copied
}

// Inputs spells the parts that are worked out from the record, such as amount or hour(at).
func (f *Formula) Inputs() []string {
	sources := make([]string, len(f.inputs))
	for i, input := range f.inputs {
		sources[i] = input.source
		if input.as == Text {
			sources[i] = "text(" + input.source + ")"
		}
	}
	return sources
}

// Columns lists the indexes of the earlier features that it reads.
func (f *Formula) Columns() []int { return slices.Clone(f.columns) }

// Eval returns the feature's value, which is finite, or NaN for null. It takes
// one value for each of [Formula.Inputs], and those of the earlier features.
func (f *Formula) Eval(inputs []Input, earlier []float64, env *Env) float64 {
	env.inputs = inputs
	env.columns = earlier
	env.Scratch = env.Scratch[:0]
	x := f.eval(env)
	if x == 0 {
		return 0 // and never -0
	}
	return finite(x)
}

// Inputs compiles the half of a formula that reads the record. The function
// fills one value for each of [Formula.Inputs].
func (p *Program) Inputs(f *Formula) func(*Env, []Input) {
	gather := p.gather(f.rest)
	return func(e *Env, inputs []Input) {
		for i := range inputs {
			inputs[i] = Input{Number: null}
		}
		e.inputs = inputs
		gather(e)
	}
}

// undecided is the value of a node that depends on a feature. No real value is infinite.
var undecided = math.Inf(1)

// gather compiles the filling of the inputs below a node. It passes over the
// sides that the record alone shows to be needless, since they may not be
// readable. The function returns the node's value, if the record settles it and
// a parent may need it; text counts as 0 unless it is null.
func (p *Program) gather(n *node) numberFunc {
	switch {
	case n.op == opInput && n.typ == Text:
		text := p.text(n.part)
		return func(e *Env) float64 {
			e.inputs[n.index].Text = text(e)
			if len(e.inputs[n.index].Text) == 0 {
				return null
			}
			return 0
		}
	case n.op == opInput:
		number := p.number(n.part)
		return func(e *Env) float64 {
			x := number(e)
			e.inputs[n.index].Number = x
			return x
		}
	}
	var args []numberFunc
	for _, arg := range n.args {
		args = append(args, p.gather(arg))
	}
	switch n.op {
	case "and", "or":
		settles := decisive(n.op)
		return func(e *Env) float64 {
			if args[0](e) == settles || args[1](e) == settles {
				return settles
			}
			return undecided
		}
	case "?":
		return func(e *Env) float64 {
			condition := args[0](e)
			if condition == 1 || condition == undecided {
				args[1](e)
			}
			if condition != 1 {
				args[2](e)
			}
			return undecided
		}
	case "coalesce":
		return func(e *Env) float64 {
			if first := args[0](e); math.IsNaN(first) || first == undecided {
				args[1](e)
			}
			return undecided
		}
	}
	return func(e *Env) float64 {
		for _, arg := range args {
			arg(e)
		}
		return undecided
	}
}
