package expr

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/streamenc/streamenc/internal/suggest"
)

// This file words the mistakes of syntax. Most are habits from SQL, Python or C.

var isSpace = unicode.IsSpace

// reserved has the words that cannot start a field's name.
var reserved = map[string]bool{
	"and": true, "or": true, "not": true, "in": true, "contains": true, "startsWith": true, "endsWith": true,
	"let": true, "if": true, "else": true, "matches": true, "true": true, "false": true, "null": true,
}

// foreignConstants would otherwise be taken for fields.
var foreignConstants = map[string]string{
	"nil": "null", "NULL": "null", "Null": "null", "None": "null",
	"True": "true", "TRUE": "true", "False": "false", "FALSE": "false",
}

const (
	useChoice   = "write CONDITION ? a : b"
	usePatterns = "there are no patterns; use contains, startsWith or endsWith"
	usePower    = "there are no powers; write x * x, or sqrt(x)"
)

var foreignOperators = map[string]string{
	"=":       "write == to compare",
	"=>":      "write >=",
	"&&":      "write and",
	"&":       "write and",
	"||":      "write or; to join text, write concat(a, b)",
	"|":       "write or",
	"!":       "write not",
	"??":      "write coalesce(a, b)",
	"?.":      "write a plain dot, since a field of a null record is null; or put a space after the ?",
	"**":      usePower,
	"^":       usePower,
	"..":      "write x >= low and x <= high",
	"::":      "write number(x) or text(x)",
	";":       "write one expression, and give its parts names under fields",
	"#":       "an expression has no comments",
	"let":     `give a part a name under fields; a field of this name is field("let")`,
	"if":      useChoice + `; a field of this name is field("if")`,
	"else":    useChoice + `; a field of this name is field("else")`,
	"matches": usePatterns + `; a field of this name is field("matches")`,
}

// foreignWords are in lower case, and stand where an operator should.
var foreignWords = map[string]string{
	"and": "write and, in lower case", "or": "write or, in lower case",
	"not": "write not, in lower case", "in": "write in, in lower case, as in x in [1, 2]",
	"contains": "write contains", "startswith": "write startsWith", "endswith": "write endsWith",
	"starts_with": "write startsWith", "ends_with": "write endsWith",
	"is":      "write x == null or x != null",
	"between": "write x >= low and x <= high",
	"like":    usePatterns, "ilike": usePatterns,
	"when": useChoice, "then": useChoice,
	"mod": "write %", "div": "write floor(a / b)",
}

// foreignFunctions are in lower case.
var foreignFunctions = map[string]string{
	"ln": "write log(x)", "log1p": "write log(1 + x)", "log10": "write log(x) / log(10)", "log2": "write log(x) / log(2)",
	"round": "write floor(x + 0.5)", "ceil": "write -floor(-x)", "pow": usePower, "power": usePower,
	"int": "write floor(x)", "float": "write number(x)", "str": "write text(x)", "string": "write text(x)",
	"cast": "write number(x) or text(x)", "length": "write len(x)",
	"substr": "use left, right, before or after", "substring": "use left, right, before or after", "split": "use before or after",
	"ifnull": "write coalesce(a, b)", "nvl": "write coalesce(a, b)", "fillna": "write coalesce(a, b)", "isnull": "write x == null",
	"least": "write min(a, b)", "greatest": "write max(a, b)", "iif": useChoice, "if": useChoice,
	"not": foreignWords["not"], "dayofweek": "write weekday(t)", "haversine": "write km(lat1, lon1, lat2, lon2)",
	"now":   "there is no clock, since a replay must give the same values; use the event's time field",
	"count": useFeature, "sum": useFeature, "avg": useFeature, "mean": useFeature, "std": useFeature,
}

const useFeature = "make it a feature of that kind, and read the feature by its name in a later expr"

var plainNumber = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$`)

// refusal says why token i is not in the language, or returns "".
func (t *tokens) refusal(i int) string {
	this := t.at(i)
	if t.at(i-1).Is(lexer.Operator, ".") {
		if t.at(i+1).Is(lexer.Bracket, "(") {
			return fmt.Sprintf(`there are no methods; write a function as in lower(x), and an operator as in x contains "a", not x.%s()`, this.Value)
		}
		if reserved[this.Value] || this.Kind == lexer.Identifier {
			return ""
		}
	}
	switch this.Kind {
	case lexer.Identifier:
		return t.wordRefusal(i)
	case lexer.Operator:
		return t.operatorRefusal(i)
	case lexer.Bracket:
		return t.bracketRefusal(i)
	case lexer.Number:
		return numberRefusal(this.Value)
	case lexer.Bytes:
		return "remove the letter before the quotes"
	case lexer.String:
		if t.source[this.From] == '`' {
			return fmt.Sprintf("write field(%q) for a field, or %[1]q for text", this.Value)
		}
	}
	return ""
}

func numberRefusal(written string) string {
	if !plainNumber.MatchString(written) {
		return fmt.Sprintf("write %s as a plain number, such as 1000 or 1e3", written)
	}
	if _, err := strconv.ParseFloat(written, 64); err != nil {
		return "this number is too large; the limit is about 1e308"
	}
	if _, err := strconv.ParseInt(written, 10, 64); errors.Is(err, strconv.ErrRange) && !strings.ContainsAny(written, ".eE") {
		return "this number is too large; write it with an exponent, or in quotes if it is an id"
	}
	return ""
}

func (t *tokens) wordRefusal(i int) string {
	word := t.at(i).Value
	lower := strings.ToLower(word)
	_, isFunction := functions[word]
	switch {
	case lower == "case" && !t.endsValue(i-1) && t.at(i+1).Kind == lexer.Identifier:
		return "there is no CASE; " + useChoice
	case t.endsValue(i-1) && foreignWords[lower] != "":
		return fmt.Sprintf("%s is not an operator; %s", word, foreignWords[lower])
	case lower == "not" && (t.at(i+1).Kind == lexer.Identifier || t.at(i+1).Is(lexer.Bracket, "(")):
		return fmt.Sprintf("%s is not an operator; %s", word, foreignWords[lower])
	case foreignConstants[word] != "":
		return fmt.Sprintf("write %s, not %s; a field of this name is field(%[2]q)", foreignConstants[word], word)
	case !t.at(i+1).Is(lexer.Bracket, "(") || isFunction || word == "field":
		return ""
	case foreignFunctions[lower] != "":
		return fmt.Sprintf("there is no function %s; %s", word, foreignFunctions[lower])
	}
	known := append(slices.Sorted(maps.Keys(functions)), "field")
	if near := suggest.Near(word, known); len(near) > 0 {
		return fmt.Sprintf("there is no function %s; did you mean %s?", word, near[0])
	}
	return fmt.Sprintf("there is no function %s; the functions are %s", word, strings.Join(known, ", "))
}

func (t *tokens) operatorRefusal(i int) string {
	op := t.at(i).Value
	next := t.at(i + 1)
	follows := func(values ...string) bool { return next.Is(lexer.Operator, values...) }
	switch {
	case op == "<" && follows(">"):
		return "<> is not an operator; write !="
	case op == "=" && follows("<", ">"):
		return fmt.Sprintf("=%s is not an operator; write %[1]s=", next.Value)
	case (op == "==" || op == "!=") && follows("="):
		return fmt.Sprintf("%s= is not an operator; write %[1]s", op)
	case op == "?" && follows(":"):
		return "?: is not an operator; write coalesce(a, b)"
	case foreignOperators[op] != "":
		return fmt.Sprintf("%s is not an operator; %s", op, foreignOperators[op])
	case op == "not" && follows("contains", "startsWith", "endsWith"):
		return fmt.Sprintf("write not (x %s s)", next.Value)
	case op == "not" && t.endsValue(i-1) && !follows("in"):
		return "not goes before a condition, or in x not in [1, 2]; to compare, write !="
	case op == "not" && (next.Kind == "" || next.Kind == lexer.Operator && !follows("in", "not", "-")):
		return `not goes before a condition; a field of this name is field("not")`
	case op == "in" && (t.endsValue(i-1) || t.endsValue(i-2) && t.at(i-1).Value == "not"):
		if !next.Is(lexer.Bracket, "[") {
			return `in takes a list in square brackets, as in x in ["a", "b"]; to search text, write x contains "a"`
		}
	case reserved[op] && op != "not" && !t.endsValue(i-1):
		return fmt.Sprintf(`%s goes between two values, as in a %[1]s b; a field of this name is field(%[1]q)`, op)
	case op == "," && next.Is(lexer.Bracket, ")", "]"):
		return "remove this comma"
	case op == "+" && !t.endsValue(i-1):
		return "+ needs a value on its left"
	}
	return ""
}

func (t *tokens) bracketRefusal(i int) string {
	switch bracket := t.at(i).Value; {
	case bracket == "{" || bracket == "}":
		return "an expression has no braces; a field is its bare name, and a list is in square brackets"
	case bracket == "[" && t.endsValue(i-1):
		return `there is no indexing; write a.b or field("a.b") for a nested field, and left(x, n) for a part of text`
	case bracket == "[" && !t.at(i-1).Is(lexer.Operator, "in"):
		return `a list goes only after in, as in x in [1, 2]; a field with an odd name is field("Zip Code")`
	}
	return ""
}

// lexerError words an error that came after the tokens read so far.
func (t *tokens) lexerError(err error) error {
	start := t.skipSpace(t.at(len(t.list) - 1).To)
	message := err.Error()
	if fault, ok := errors.AsType[*file.Error](err); ok {
		message = fault.Message
	}
	switch {
	case strings.Contains(message, "not terminated"):
		return errorAt(start, "this quote is never closed")
	case strings.Contains(message, "escape"):
		return errorAt(start, `this text has a backslash that escapes nothing; write \\ for one`)
	case strings.Contains(message, "bad number"):
		return errorAt(start, `a number takes no unit, so write a duration in seconds; a field that starts with a digit is field("3ds")`)
	case strings.Contains(message, "unrecognized") && start < len(t.source):
		return errorAt(start, `%q has no meaning here; put text in straight quotes, and write a field with an odd name as field("NAME")`, t.source[start])
	}
	return errorAt(start, "%s", message)
}

// parserError words an error of the parser.
func (t *tokens) parserError(err error) error {
	fault, ok := errors.AsType[*file.Error](err)
	if !ok {
		return errorAt(0, "%v", err)
	}
	last := len(t.list) - 1
	i := t.find(fault.From)
	switch {
	case strings.Contains(fault.Message, "EOF") && t.endsValue(last):
		return errorAt(t.at(last).To, "a ? has no : to go with it; %s", useChoice)
	case strings.Contains(fault.Message, "EOF") || i < 0:
		return errorAt(t.at(last).From, "the expression ends too soon; a value must follow %s", t.written(last))
	case t.endsValue(i-1) && t.at(i).Kind != lexer.Operator && t.at(i).Kind != lexer.Bracket:
		return errorAt(fault.From, `an operator is missing before %s; text goes in quotes, and a field with a space is field("Zip Code")`, t.written(i))
	case !t.endsValue(i - 1):
		return errorAt(fault.From, "a value is missing before %s", t.written(i))
	case t.at(i).Value == ",":
		return errorAt(fault.From, "a comma goes only between arguments or in a list; join conditions with and, and write numbers like 1234.5")
	}
	return errorAt(fault.From, "%s cannot stand here; check the operators and brackets before it", t.written(i))
}
