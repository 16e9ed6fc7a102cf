package expr

import (
	"bytes"
	"math"
)

// condition compiles an operator that gives a truth value.
func (p *Program) condition(n *node) numberFunc {
	first := n.args[0]
	if n.op == "==" || n.op == "!=" || n.op == "in" {
		p.noteLiterals(n.args)
	}
	switch {
	case n.op == opIsNull:
		return p.isNull(first)
	case n.op == "not":
		x := p.number(first)
		return func(e *Env) float64 { return 1 - x(e) }
	case n.op == "and" || n.op == "or":
		return connect(decisive(n.op), p.number(first), p.number(n.args[1]))
	case n.op == "in" && first.as == Text:
		return p.textIn(first, n.args[1:])
	case n.op == "in":
		return p.numberIn(first, n.args[1:])
	case first.as == Text:
		return compareTexts(n.op, p.text(first), p.text(n.args[1]))
	}
	return compareNumbers(n.op, p.number(first), p.number(n.args[1]))
}

// noteLiterals takes the sides of a test of equality.
func (p *Program) noteLiterals(sides []*node) {
	for _, literal := range sides {
		if literal.isLiteral(Text) {
			p.noteCompared(sides[0], literal.text)
			p.noteCompared(sides[1], literal.text)
		}
	}
}

func (p *Program) isNull(n *node) numberFunc {
	switch n.typ {
	case Untyped:
		p.noteCompared(n, "")
		field := p.field(n)
		return func(e *Env) float64 {
			at := field(e)
			return truth(at < 0 || e.record.IsNull(at))
		}
	case Text:
		text := p.ownText(n)
		return func(e *Env) float64 { return truth(len(text(e)) == 0) }
	}
	number := p.ownNumber(n)
	return func(e *Env) float64 { return truth(math.IsNaN(number(e))) }
}

// decisive returns the value of one side that settles an and, or an or.
func decisive(op string) float64 { return truth(op == "or") }

func connect(decisive float64, a, b numberFunc) numberFunc {
	return func(e *Env) float64 {
		x := a(e)
		if x == decisive {
			return x
		}
		y := b(e)
		if y == decisive || !math.IsNaN(x) {
			return y
		}
		return null
	}
}

func unlessNull(x, y float64, holds func(x, y float64) bool) float64 {
	if math.IsNaN(x) || math.IsNaN(y) {
		return null
	}
	return truth(holds(x, y))
}

func compareNumbers(op string, a, b numberFunc) numberFunc {
	holds := map[string]func(x, y float64) bool{
		"==": func(x, y float64) bool { return x == y },
		"!=": func(x, y float64) bool { return x != y },
		"<":  func(x, y float64) bool { return x < y },
		"<=": func(x, y float64) bool { return x <= y },
		">":  func(x, y float64) bool { return x > y },
		">=": func(x, y float64) bool { return x >= y },
	}[op]
	return func(e *Env) float64 { return unlessNull(a(e), b(e), holds) }
}

func compareTexts(op string, a, b textFunc) numberFunc {
	holds := map[string]func(x, y []byte) bool{
		"==":         bytes.Equal,
		"!=":         func(x, y []byte) bool { return !bytes.Equal(x, y) },
		"contains":   bytes.Contains,
		"startsWith": bytes.HasPrefix,
		"endsWith":   bytes.HasSuffix,
	}[op]
	return func(e *Env) float64 {
		x := a(e)
		y := b(e)
		if len(x) == 0 || len(y) == 0 {
			return null
		}
		return truth(holds(x, y))
	}
}

func (p *Program) textIn(n *node, literals []*node) numberFunc {
	listed := map[string]bool{}
	for _, literal := range literals {
		listed[literal.text] = true
	}
	text := p.text(n)
	return func(e *Env) float64 {
		if x := text(e); len(x) > 0 {
			return truth(listed[string(x)])
		}
		return null
	}
}

func (p *Program) numberIn(n *node, literals []*node) numberFunc {
	listed := map[float64]bool{}
	for _, literal := range literals {
		listed[p.number(literal)(new(Env))] = true
	}
	number := p.number(n)
	return func(e *Env) float64 {
		if x := number(e); !math.IsNaN(x) {
			return truth(listed[x])
		}
		return null
	}
}
