package expr

import (
	"bytes"
	"math"
	"unicode"
	"unicode/utf8"
)

// ownText compiles a node whose own type is Text.
func (p *Program) ownText(n *node) textFunc {
	switch n.op {
	case opLiteral:
		text := []byte(n.text)
		return func(*Env) []byte { return text }
	case opInput:
		i := n.index
		return func(e *Env) []byte { return e.inputs[i].Text }
	case opDerived:
		derived := p.Derived(n.definition)
		return func(e *Env) []byte { return derived(e).Text }
	case "?":
		return choose(p.number(n.args[0]), p.text(n.args[1]), p.text(n.args[2]))
	case "left":
		return cutAt(left, p.text(n.args[0]), p.number(n.args[1]))
	case "right":
		return cutAt(right, p.text(n.args[0]), p.number(n.args[1]))
	}
	args := make([]textFunc, len(n.args))
	for i, arg := range n.args {
		args[i] = p.text(arg)
	}
	return ofTexts(n.op, args)
}

func ofTexts(op string, args []textFunc) textFunc {
	x := args[0]
	switch op {
	case "coalesce":
		return func(e *Env) []byte {
			if text := x(e); len(text) > 0 {
				return text
			}
			return args[1](e)
		}
	case "lower":
		return func(e *Env) []byte { return e.recase(x(e), unicode.ToLower) }
	case "upper":
		return func(e *Env) []byte { return e.recase(x(e), unicode.ToUpper) }
	case "trim":
		return func(e *Env) []byte { return bounded(bytes.TrimSpace(x(e))) }
	case "before":
		return func(e *Env) []byte {
			before, _ := cutAround(x(e), args[1](e))
			return bounded(before)
		}
	case "after":
		return func(e *Env) []byte {
			_, after := cutAround(x(e), args[1](e))
			return bounded(after)
		}
	case "replace":
		return func(e *Env) []byte { return e.replace(x(e), args[1](e), args[2](e)) }
	case "concat":
		return func(e *Env) []byte { return e.concat(args) }
	}
	return func(e *Env) []byte { return bounded(x(e)) } // text(x)
}

func bounded(text []byte) []byte {
	if len(text) > MaxText {
		return nil
	}
	return text
}

func cutAround(text, separator []byte) (before, after []byte) {
	before, after, found := bytes.Cut(text, separator)
	if !found || len(separator) == 0 {
		return nil, nil
	}
	return before, after
}

func cutAt(cut func([]byte, int) []byte, text textFunc, count numberFunc) textFunc {
	return func(e *Env) []byte {
		x := text(e)
		n := count(e)
		if math.IsNaN(n) || n < 1 {
			return nil
		}
		return bounded(cut(x, int(min(n, float64(len(x))))))
	}
}

func left(text []byte, n int) []byte {
	end := 0
	for ; n > 0 && end < len(text); n-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return text[:end]
}

func right(text []byte, n int) []byte {
	start := len(text)
	for ; n > 0 && start > 0; n-- {
		_, size := utf8.DecodeLastRune(text[:start])
		start -= size
	}
	return text[start:]
}

// recase keeps bytes that are not UTF-8, so that two different ids stay different.
func (e *Env) recase(text []byte, to func(rune) rune) []byte {
	start := len(e.Scratch)
	for len(text) > 0 && len(e.Scratch)-start <= MaxText {
		r, size := utf8.DecodeRune(text)
		if r == utf8.RuneError {
			e.Scratch = append(e.Scratch, text[:size]...)
		} else {
			e.Scratch = utf8.AppendRune(e.Scratch, to(r))
		}
		text = text[size:]
	}
	return e.made(start)
}

func (e *Env) replace(text, old, with []byte) []byte {
	if len(old) == 0 {
		return nil
	}
	start := len(e.Scratch)
	for len(e.Scratch)-start <= MaxText {
		before, after, found := bytes.Cut(text, old)
		e.Scratch = append(e.Scratch, before...)
		if !found {
			break
		}
		e.Scratch = append(e.Scratch, with...)
		text = after
	}
	return e.made(start)
}

// concat works out every operand before it joins any, as they use the scratch too.
func (e *Env) concat(args []textFunc) []byte {
	base := len(e.parts)
	for _, arg := range args {
		part := arg(e)
		e.parts = append(e.parts, part)
	}
	start := len(e.Scratch)
	for _, part := range e.parts[base:] {
		if len(e.Scratch)-start <= MaxText {
			e.Scratch = append(e.Scratch, part...)
		}
	}
	e.parts = e.parts[:base]
	return e.made(start)
}
