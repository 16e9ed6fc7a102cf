package expr_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamenc/streamenc/internal/expr"
)

// mark stands just before the character that the error must point at.
const mark = "‸"

// The parser accepts these, and its tree hides what was written or means something else.
var traps = table{
	"‸not a == b": "write not (a == b)", "‸not a in [1]": "write not (a in b)", "‸not a not in [1]": "not binds tighter",
	"x and ‸not a > 1": "write not (a > b)", "1 < a ‸< 5": "comparisons do not chain",
	"a ‸?: b": "write coalesce(a, b)", "a ‸?? b": "write coalesce(a, b)", "a‸?.b": "write a plain dot",
	"‸if a { 1 } else { 2 }": "CONDITION ? a : b", "a ‸| lower()": "write or", `a‸["b"]`: "there is no indexing", "a‸[1:2]": "there is no indexing",
	"a ‸// c": "floor(a / b)", "a ‸/* c */ + 1": "no comments", "‸let x = 1; x": "under fields",
	"‸abs()": "write abs(x)", "‸abs(a, b)": "write abs(x)", "‸trim(a, b)": "write trim(x)", "‸concat(a)": "write concat(a, b, ...)",
	"‸min(a)": "write min(a, b)", "‸max(a, b, c)": "write max(a, max(b, c))", "‸len(a, b)": "write len(x)", "‸km(a, b)": "lat1, lon1, lat2, lon2",
	"‸in > 1": `field("in")`, "‸contains == 1": `field("contains")`, "‸matches": `field("matches")`, "‸else": `field("else")`,
	"‸not": `field("not")`, "‸not > 1": `field("not")`, "a == ‸nil": "write null", "a.‸lower()": "there are no methods",
	"‸now()": "there is no clock", "‸filter(a, b)": "there is no function filter", "1‸..3": "x >= low", "a ‸** 2": "no powers", "a ‸^ 2": "no powers",
	`a ‸matches "b"`: "no patterns", "‸{a: 1}": "no braces", "‸[1]": "only after in", "a ‸in b": "square brackets", "a ‸in []": "one value or more",
	"‸0x10": "plain number", "‸1_000": "plain number", "‸`a b`": `field("a b")`, "‸+a": "needs a value on its left",
	`a ‸not contains "b"`: "write not (x contains s)", "min(a, b‸,)": "remove this comma",
}

var habits = table{
	"a ‸= 1": "write ==", "a ‸<> 1": "write !=", "a ‸=> 1": "write >=", "a ‸=== 1": "write ==",
	"a ‸AND b": "write and, in lower case", "a ‸Or b": "write or, in lower case", "‸NOT a": "write not, in lower case",
	"a ‸&& b": "write and", "a ‸|| b": "write or", "‸!a": "write not", "a ‸IN (1, 2)": "x in [1, 2]", "a ‸in (1, 2)": "square brackets",
	"a ‸is null": "x == null", `a ‸LIKE "b%"`: "no patterns", "a ‸between 1 and 2": "x >= low", "a == ‸NULL": "write null", "a == ‸True": "write true",
	"‸CASE WHEN a THEN 1 END": "CONDITION ? a : b", "‸LOWER(a)": "did you mean lower?", "‸ln(a)": "write log(x)", "‸avg(a)": "make it a feature",
	`a ‸+ "b"`: "write concat(a, b)", "a > ‸5m": "in seconds", "a == ‸“b”": "straight quotes",
}

var slips = table{
	"‸": "is empty", "a ‸+": "ends too soon", "a * ‸* b": "a value is missing", "Zip ‸Code": `field("Zip Code")`, "a‸, b": "a comma goes only",
	"‸(a + (b)": "never closed", "a‸)": "closes nothing", `a == ‸"b`: "never closed", `‸"\d"`: "backslash", "a ? b‸": "has no :",
	"‸field(a)": "one name in quotes", `‸field("")`: "one name in quotes", "a == ‸99999999999999999999": "too large", "‸1e999": "too large",
	`"é" == a ‸= 1`: "write ==",
}

var wrongTypes = table{
	`a + 1 == ‸"2"`: "remove its quotes", `len(a) == ‸"b"`: "compared with a number", `a in [1, ‸"b"]`: "compared with a number",
	`a > ‸"2025-01-01"`: "seconds(t)", `a == ‸""`: "x == null", `a contains ‸""`: "x == null", `a in [‸""]`: "x == null",
	"a in [‸b]": "x == a or x == b", "a in [1, ‸null]": "null is never in a list", `‸"amount" * 2`: "if it is a field, write amount",
	`‸"b" and a`: "a condition is needed", "hour(a ‸> 1)": "a time is needed",
}

func (cases table) checkRefused(t *testing.T, evaluate func(string) (string, error)) {
	t.Helper()
	for marked, want := range cases {
		before, after, _ := strings.Cut(marked, mark)
		_, err := evaluate(before + after)
		fault, ok := errors.AsType[*expr.Error](err)
		if !ok || fault.Offset != utf8.RuneCountInString(before) || !strings.Contains(fault.Problem, want) {
			t.Errorf("%.100s: got %v, want %s", marked, err, want)
		}
	}
}

func TestTheParsersTrapsAreRefused(t *testing.T)        { traps.checkRefused(t, evaluate) }
func TestHabitsFromOtherLanguagesGetAFix(t *testing.T)  { habits.checkRefused(t, evaluate) }
func TestSlipsAreLocated(t *testing.T)                  { slips.checkRefused(t, evaluate) }
func TestLiteralsOfTheWrongTypeAreRefused(t *testing.T) { wrongTypes.checkRefused(t, evaluate) }

func TestAFormulaIsANumberOrATruthValue(t *testing.T) {
	table{"‸lower(a)": "this gives text", "hour(‸usual)": "not from a feature"}.checkRefused(t, evaluateFormula)
}

func TestDepthIsLimitedWithoutBracketsToo(t *testing.T) {
	sum := func(terms int) string { return "1" + strings.Repeat(" + 1", terms-1) }
	table{sum(expr.MaxDepth): "128"}.check(t, evaluate)
	for _, source := range []string{sum(expr.MaxDepth + 1), strings.Repeat("-", 8000) + "1", strings.Repeat("not ", 2000) + "a", strings.Repeat("a?1:", 2000) + "1"} {
		if _, err := evaluate(source); err == nil || !strings.Contains(err.Error(), "deeper than the limit") {
			t.Errorf("%.20s...: %v", source, err)
		}
	}
}

func TestTheNumberOfDerivedFieldsIsLimited(t *testing.T) {
	fields := make([]expr.Field, expr.MaxFields+1)
	for i := range fields {
		fields[i] = expr.Field{Name: fmt.Sprint("f", i), Source: "1"}
	}
	_, atLimit := expr.NewScope(fields[1:])
	_, beyond := expr.NewScope(fields)
	if atLimit != nil || beyond == nil {
		t.Errorf("at the limit: %v; beyond it: %v", atLimit, beyond)
	}
}
