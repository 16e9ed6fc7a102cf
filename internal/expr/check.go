package expr

import (
	"math"
	"strings"

	"github.com/streamenc/streamenc/internal/cell"
)

// signature is what an operation reads and gives.
type signature struct {
	// usage names a function's arguments.
	usage string
	takes []Type
	gives Type
}

var (
	oneNumber  = []Type{Number}
	twoNumbers = []Type{Number, Number}
	oneText    = []Type{Text}
	twoTexts   = []Type{Text, Text}
	oneTime    = []Type{Time}
)

// functions has all that can be called, but for field, which is a way to write a name.
var functions = map[string]signature{
	"abs":      {"x", oneNumber, Number},
	"floor":    {"x", oneNumber, Number},
	"sqrt":     {"x", oneNumber, Number},
	"log":      {"x", oneNumber, Number},
	"number":   {"x", oneNumber, Number},
	"min":      {"a, b", twoNumbers, Number},
	"max":      {"a, b", twoNumbers, Number},
	"km":       {"lat1, lon1, lat2, lon2", []Type{Number, Number, Number, Number}, Number},
	"coalesce": {"a, b", []Type{Untyped, Untyped}, Untyped},
	"lower":    {"x", oneText, Text},
	"upper":    {"x", oneText, Text},
	"trim":     {"x", oneText, Text},
	"text":     {"x", oneText, Text},
	"len":      {"x", oneText, Number},
	"left":     {"x, n", []Type{Text, Number}, Text},
	"right":    {"x, n", []Type{Text, Number}, Text},
	"before":   {"x, s", twoTexts, Text},
	"after":    {"x, s", twoTexts, Text},
	"replace":  {"x, s, t", []Type{Text, Text, Text}, Text},
	"concat":   {"a, b, ...", twoTexts, Text},
	"hour":     {"t", oneTime, Number},
	"weekday":  {"t", oneTime, Number},
	"seconds":  {"t", oneTime, Number},
}

// operators has those whose types do not depend on their operands.
var operators = map[string]signature{
	opNegate:     {takes: oneNumber, gives: Number},
	"+":          {takes: twoNumbers, gives: Number},
	"-":          {takes: twoNumbers, gives: Number},
	"*":          {takes: twoNumbers, gives: Number},
	"/":          {takes: twoNumbers, gives: Number},
	"%":          {takes: twoNumbers, gives: Number},
	"<":          {takes: twoNumbers, gives: Truth},
	"<=":         {takes: twoNumbers, gives: Truth},
	">":          {takes: twoNumbers, gives: Truth},
	">=":         {takes: twoNumbers, gives: Truth},
	"not":        {takes: []Type{Truth}, gives: Truth},
	"and":        {takes: []Type{Truth, Truth}, gives: Truth},
	"or":         {takes: []Type{Truth, Truth}, gives: Truth},
	"contains":   {takes: twoTexts, gives: Truth},
	"startsWith": {takes: twoTexts, gives: Truth},
	"endsWith":   {takes: twoTexts, gives: Truth},
}

// check gives an operation its type, and says what each operand is read as.
func (n *node) check() error {
	if err := n.checkCount(); err != nil {
		return err
	}
	switch n.op {
	case "?":
		n.typ = commonType(n.args[1:])
		if err := n.args[0].readAs(Truth); err != nil {
			return err
		}
		return readAllAs(n.args[1:], n.typ)
	case "coalesce":
		n.typ = commonType(n.args)
		return readAllAs(n.args, n.typ)
	case "==", "!=", "in":
		n.typ = Truth
		as := max(commonType(n.args), Text)
		if err := n.checkCompared(as); err != nil {
			return err
		}
		return readAllAs(n.args, as)
	}
	s, known := functions[n.op]
	if !known {
		s, known = operators[n.op]
	}
	if !known {
		return errorAt(n.at, "%s is not a part of the expression language", n.op)
	}
	n.typ = s.gives
	if s.gives == Truth && s.takes[0] != Truth {
		if err := n.checkCompared(s.takes[0]); err != nil {
			return err
		}
	}
	for i, arg := range n.args {
		if n.op == "+" && arg.isLiteral(Text) {
			return errorAt(n.at, "+ adds numbers; to join text, write concat(a, b)")
		}
		if err := arg.readAs(s.takes[min(i, len(s.takes)-1)]); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) checkCount() error {
	s, isFunction := functions[n.op]
	repeats := strings.HasSuffix(s.usage, "...")
	switch given := len(n.args); {
	case !isFunction, given == len(s.takes), given > len(s.takes) && repeats:
		return nil
	case given > 2 && s.usage == "a, b":
		return errorAt(n.at, "%s takes two values; for more, write %[1]s(a, %[1]s(b, c))", n.op)
	}
	return errorAt(n.at, "%s has the wrong number of arguments; write %[1]s(%s)", n.op, s.usage)
}

// checkCompared refuses the literals with which a comparison cannot mean what it seems to.
func (n *node) checkCompared(as Type) error {
	for i, arg := range n.args {
		isListed := n.op == "in" && i > 0
		switch {
		case isListed && arg.op != opLiteral:
			return errorAt(arg.at, "a list holds only numbers, text in quotes, true and false; to compare with a field, write x == a or x == b")
		case isListed && arg.typ == Untyped:
			return errorAt(arg.at, "null is never in a list; write x == null or x in [...]")
		case !arg.isLiteral(Text):
		case arg.text == "":
			return errorAt(arg.at, "empty text is null, so this is never true or false; write x == null or x != null")
		case as == Number && isNumber(arg.text):
			return errorAt(arg.at, "%q is text, and is compared with a number; remove its quotes", arg.text)
		case as == Number && n.op[0] != '<' && n.op[0] != '>':
			return errorAt(arg.at, "%q is text, and is compared with a number; make both numbers, or both text with quotes or text(x)", arg.text)
		case as == Number:
			return errorAt(arg.at, "%q is text, and %s compares numbers; for times, write seconds(t) %[2]s seconds(%[1]q)", arg.text, n.op)
		}
	}
	return nil
}

func isNumber(text string) bool { return plainNumber.MatchString(strings.TrimPrefix(text, "-")) }

func commonType(nodes []*node) Type {
	common := Untyped
	for _, n := range nodes {
		common = max(common, n.typ)
	}
	return common
}

func readAllAs(nodes []*node, t Type) error {
	for _, n := range nodes {
		if err := n.readAs(t); err != nil {
			return err
		}
	}
	return nil
}

// readAs sets what the node is read as, unless no record could be read so.
func (n *node) readAs(t Type) error {
	n.as = t
	switch {
	case t == Time && n.typ == Truth:
		return errorAt(n.at, "this is true or false, and a time is needed")
	case t == Time && n.readsFeature:
		return errorAt(n.at, "a time comes from the event's fields, not from a feature; derive hour(t) or the like under fields, and make the feature from that")
	case !n.isLiteral(Text) || t != Number && t != Truth:
		return nil
	}
	x, err := cell.Number([]byte(n.text))
	if err == nil && !math.IsInf(x, 0) && (t == Number || isTruth(x)) {
		return nil
	}
	needed := "a number"
	if t == Truth {
		needed = "a condition"
	}
	return errorAt(n.at, "%q is text, and %s is needed; if it is a field, write %s", n.text, needed, spellName(n.text))
}
