package expr

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/internal/cell"
)

// Type is what a value is, or what it is read as.
type Type uint8

// The types. When two meet, as in a == b, both are read as the greater.
const (
	// Untyped is the type of a field, which is read as its use needs, and of null.
	Untyped Type = iota
	Text
	Truth
	Number
	// Time is only read. No expression gives one.
	Time
)

// The operations that are not spelled as in the source. No function has such a name.
const (
	opLiteral = "#literal" // null if Untyped
	opField   = "#field"
	opDerived = "#derived"
	opColumn  = "#column" // an earlier feature
	opInput   = "#input"  // a part of a formula that is worked out from the record
	opNegate  = "#negate"
	opIsNull  = "#null"
)

// node is one operation of a checked expression.
type node struct {
	op   string
	args []*node
	// at counts the code points before it in the source.
	at int
	// typ is what it gives, and as is what its parent reads that as.
	typ, as Type

	// text is a name or a text literal, and number any other literal.
	text   string
	number float64
	// index is a column's or an input's.
	index int
	// definition is a derived field's, and part is what an input stands for.
	definition *Expr
	part       *node
	// readsFeature is true of a column, and of everything above one.
	readsFeature bool
}

func (n *node) isLiteral(t Type) bool { return n.op == opLiteral && n.typ == t }

func (n *node) walk(visit func(*node)) {
	visit(n)
	for _, arg := range n.args {
		arg.walk(visit)
	}
}

// choices lists the real fields that an untyped node chooses among.
func (n *node) choices() []string {
	switch {
	case n.typ != Untyped || n.op == opLiteral:
		return nil
	case n.op == opField:
		return []string{n.text}
	case n.op == opDerived:
		return n.definition.choices
	}
	last := len(n.args) - 1
	both := slices.Concat(n.args[last-1].choices(), n.args[last].choices())
	slices.Sort(both)
	return slices.Compact(both)
}

// naming says how [node.spell] writes a derived field.
type naming int

const (
	byName naming = iota
	byIdentity
)

// spell writes the node as source, with brackets around each inner operator.
func (n *node) spell(derived naming) string {
	switch n.op {
	case opLiteral:
		return n.spellLiteral()
	case opDerived:
		if derived == byIdentity {
			return spellName(n.definition.identity)
		}
		return spellName(n.text)
	case opField, opColumn:
		return spellName(n.text)
	case opInput:
		return n.part.spell(derived)
	}
	_, isCall := functions[n.op]
	args := make([]string, len(n.args))
	for i, arg := range n.args {
		args[i] = arg.spell(derived)
		if _, argIsCall := functions[arg.op]; !isCall && !argIsCall && len(arg.args) > 0 {
			args[i] = "(" + args[i] + ")"
		}
	}
	switch {
	case isCall:
		return n.op + "(" + strings.Join(args, ", ") + ")"
	case n.op == opNegate:
		return "-" + args[0]
	case n.op == opIsNull:
		return args[0] + " == null"
	case n.op == "not":
		return "not " + args[0]
	case n.op == "in":
		return args[0] + " in [" + strings.Join(args[1:], ", ") + "]"
	case n.op == "?":
		return args[0] + " ? " + args[1] + " : " + args[2]
	}
	return args[0] + " " + n.op + " " + args[1]
}

func (n *node) spellLiteral() string {
	switch n.typ {
	case Text:
		return strconv.Quote(n.text)
	case Truth:
		return strconv.FormatBool(n.number != 0)
	case Number:
		if math.Abs(n.number) >= 1<<63 { // as digits it would be too large to parse
			return strconv.FormatFloat(n.number, 'e', -1, 64)
		}
		return string(cell.AppendFloat(nil, n.number, 64))
	}
	return "null"
}

var plainName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

// Concat returns the expression that joins some fields with spaces.
func Concat(names ...string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = spellName(name)
	}
	return "concat(" + strings.Join(parts, `, " ", `) + ")"
}

// spellName writes a field's name as an expression must.
func spellName(name string) string {
	first, _, _ := strings.Cut(name, ".")
	if plainName.MatchString(name) && !reserved[first] && foreignConstants[first] == "" {
		return name
	}
	return "field(" + strconv.Quote(name) + ")"
}
