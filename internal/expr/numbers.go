package expr

import (
	"math"
	"time"
	"unicode/utf8"
)

// ownNumber compiles a node whose own type is Number or Truth.
func (p *Program) ownNumber(n *node) numberFunc {
	switch n.op {
	case opLiteral:
		x := n.number
		return func(*Env) float64 { return x }
	case opColumn:
		i := n.index
		return func(e *Env) float64 { return e.columns[i] }
	case opInput:
		i := n.index
		return func(e *Env) float64 { return e.inputs[i].Number }
	case opDerived:
		derived := p.Derived(n.definition)
		return func(e *Env) float64 { return derived(e).Number }
	case "?":
		return choose(p.number(n.args[0]), p.number(n.args[1]), p.number(n.args[2]))
	case "coalesce":
		a := p.number(n.args[0])
		b := p.number(n.args[1])
		return func(e *Env) float64 {
			if x := a(e); !math.IsNaN(x) {
				return x
			}
			return b(e)
		}
	case "len":
		text := p.text(n.args[0])
		return func(e *Env) float64 {
			if x := text(e); len(x) > 0 {
				return float64(utf8.RuneCount(x))
			}
			return null
		}
	case "hour", "weekday", "seconds":
		return ofTime(n.op, p.time(n.args[0]))
	}
	if n.typ == Truth {
		return p.condition(n)
	}
	args := make([]numberFunc, len(n.args))
	for i, arg := range n.args {
		args[i] = p.number(arg)
	}
	switch len(args) {
	case 1:
		return ofOneNumber(n.op, args[0])
	case 2:
		return ofTwoNumbers(n.op, args[0], args[1])
	}
	return func(e *Env) float64 { return km(args[0](e), args[1](e), args[2](e), args[3](e)) }
}

// finite makes null of an infinity. Arithmetic passes null on by itself, as it is NaN.
func finite(x float64) float64 {
	if math.Abs(x) > math.MaxFloat64 {
		return null
	}
	return x
}

func ofOneNumber(op string, x numberFunc) numberFunc {
	switch op {
	case opNegate:
		return func(e *Env) float64 { return -x(e) }
	case "abs":
		return func(e *Env) float64 { return math.Abs(x(e)) }
	case "floor":
		return func(e *Env) float64 { return math.Floor(x(e)) }
	case "sqrt":
		return func(e *Env) float64 { return math.Sqrt(x(e)) }
	case "log":
		return func(e *Env) float64 { return finite(math.Log(x(e))) }
	}
	return x // number(x): reading it was all the work
}

func ofTwoNumbers(op string, a, b numberFunc) numberFunc {
	switch op {
	case "+":
		return func(e *Env) float64 { return finite(a(e) + b(e)) }
	case "-":
		return func(e *Env) float64 { return finite(a(e) - b(e)) }
	case "*":
		return func(e *Env) float64 { return finite(a(e) * b(e)) }
	case "/":
		return func(e *Env) float64 { return finite(a(e) / b(e)) }
	case "%":
		return func(e *Env) float64 { return math.Mod(a(e), b(e)) }
	case "min":
		return func(e *Env) float64 { return min(a(e), b(e)) }
	}
	return func(e *Env) float64 { return max(a(e), b(e)) }
}

// km is the haversine formula, on the Earth's mean radius.
func km(lat1, lon1, lat2, lon2 float64) float64 {
	const radius, radians = 6371.0088, math.Pi / 180
	north := math.Sin((lat2 - lat1) * radians / 2)
	east := math.Sin((lon2 - lon1) * radians / 2)
	// The conversions forbid a fused multiply-add, which only some CPUs have.
	h := float64(north*north) + float64(math.Cos(lat1*radians)*math.Cos(lat2*radians)*east*east)
	// Rounding can carry h past 1 for opposite points.
	return 2 * radius * math.Asin(math.Sqrt(min(max(h, 0), 1)))
}

func ofTime(op string, read timeFunc) numberFunc {
	part := func(t int64, _ *Env) float64 { return float64(t) / 1e6 }
	switch op {
	case "hour":
		part = func(t int64, e *Env) float64 { return float64(time.UnixMicro(t).In(e.record.Zone()).Hour()) }
	case "weekday":
		part = func(t int64, e *Env) float64 {
			sinceSunday := time.UnixMicro(t).In(e.record.Zone()).Weekday()
			return float64((sinceSunday+6)%7 + 1)
		}
	}
	return func(e *Env) float64 {
		if t := read(e); t != NoTime {
			return part(t, e)
		}
		return null
	}
}
