package expr_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/expr"
)

var operand = regexp.MustCompile(`\bx\b`)

var numbers = table{
	"12.5": "12.5", "1e3": "1000", ".5": "0.5", "010": "10", "-two": "-2", "- -two": "2",
	"seven + two": "9", "seven - two": "5", "seven * half": "3.5", "seven / two": "3.5", "7 / 2": "3.5",
	"seven % two": "1", "-7 % 2": "-1", "7 % -2": "1", "7.5 % 2": "1.5",
	"1 + 2 * 3": "7", "(1 + 2) * 3": "9", "8 - 4 - 2": "2", "8 / 4 / 2": "1", "-2 + 3": "1", "2 * 7 % 4": "2",
	"abs(-two)": "2", "floor(-half)": "-1", "floor(2.9)": "2", "sqrt(16)": "4", "log(2)": "0.69314718056",
	"min(two, seven)": "2", "max(two, seven)": "7", "number(padded)": "7",

	// A degree of a great circle is 6371.0088 × π / 180.
	"km(50, 0, 51, 0)": "111.195080234", "km(0, 179.5, 0, -179.5)": "111.195080234",
	"km(10, 20, 10, 20)": "0", "km(0, 0, 0, 180)": "20015.114442",

	// What is not finite is null.
	"1 / 0": "null", "0 / 0": "null", "1 % 0": "null", "log(0)": "null", "log(-1)": "null", "sqrt(-1)": "null",
	"1e308 * 10": "null", "1e308 + 1e308": "null", "-1e308 - 1e308": "null", "1 / (1 / 0)": "null",
}

var conditions = table{
	"two < 2": "false", "two < 3": "true", "two <= 2": "true", "two <= 1": "false",
	"two > 2": "false", "two > 1": "true", "two >= 2": "true", "two >= 3": "false",
	"two == 2": "true", "two == 3": "false", "two != 2": "false", "two != 3": "true",
	`word == "Café"`: "true", `word == 'café'`: "false", `word != "tea"`: "true", `word != "Café"`: "false",
	"not yes": "false", "not no": "true", "not (two == 3)": "true", "(not yes) == no": "true",
	"yes or yes and no": "true", "(yes or yes) and no": "false", "not no and no": "false", "1 + 1 == 2": "true",
	"two in [1, 2]": "true", "two in [-2]": "false", "two not in [1, 2]": "false", "two not in [3]": "true",
	`word in ["a", "Café"]`: "true", `word not in ["a"]`: "true", "yes in [true]": "true", "two not in [3] == yes": "true",
	"yes ? 1 : 2": "1", "no ? 1 : 2": "2", "no ? 1 : yes ? 2 : 3": "2", "two > 1 ? word : email": "word",
}

var texts = table{
	`'say "a"'`: `"say \"a\""`, `"\u00e9"`: `"é"`,
	"merchant.id": "merchant.id", `field("Zip Code") + 1`: "1012", `field("in") + 1`: "4",
	"lower(email)": `"al@x.example"`, "upper(word)": `"CAFÉ"`, `upper("ß")`: `"ß"`, "lower(broken)": `"a\xffb"`,
	"trim(half)": `"0.5"`, `trim(" ")`: "null", "len(word)": "4",
	"left(word, 2)": `"Ca"`, "right(word, 2)": `"fé"`, "left(word, 1e300)": `"Café"`, "right(word, 9)": `"Café"`,
	"left(word, 1.9)": `"C"`, "left(word, 0.9)": "null", "right(word, 0)": "null", "right(word, -1)": "null",
	`before("a.b.c", ".")`: `"a"`, `after("a.b.c", ".")`: `"b.c"`, `before(word, "@")`: "null", `after(word, "@")`: "null",
	`before(word, "C")`: "null", `after(word, "é")`: "null", `after(word, "")`: "null",
	`replace("a-b-c", "-", "+")`: `"a+b+c"`, `replace("a-b", "-", "")`: `"ab"`, `replace("a-b", "-", gone)`: `"ab"`, `replace("-", "-", "")`: "null",
	`concat(word, "-", two + 1)`: `"Café-3"`, "concat(upper(word), concat(lower(word), 1), 2)": `"CAFÉcafé12"`,
	`email contains "@X"`: "true", `email contains "@x"`: "false", `email startsWith "Al"`: "true", `email startsWith "l"`: "false",
	`email endsWith "ple"`: "true", `email endsWith "Al"`: "false",
}

// In the row's zone, at is half past midnight on a Monday.
var times = table{
	"hour(at)": "0", "weekday(at)": "1", "seconds(at)": "1740958200", `weekday("2025-03-02T12:00:00Z")`: "7",
	`seconds("1969-12-31T23:59:59.5Z")`: "-0.5", `hour(replace(at, "T23", "T10"))`: "11", "hour(coalesce(gone, at))": "0",
	"hour(bad)": invalid, "hour(lower(word))": invalid,
}

var readings = table{
	// Two fields are compared as text, and beside a number anything is a number.
	"padded == seven": "false", "padded == 7": "true", `padded == "7"`: "false", "number(padded) == seven": "true",
	"padded in [7]": "true", `padded in ["7"]`: "false", "yes == true": "true", "yes == 1": "true", "left(padded, 3) == 7": "true",
	"coalesce(padded, 0)": "7", `coalesce(padded, "x")`: `"007"`, "coalesce(padded, seven)": "padded", "yes ? padded : 0": "7",
	"(two > 1) + 1": "2", "text(two > 1)": `"true"`, "text(two < 1)": `"false"`, "text(two / 4)": `"0.5"`, "text(-0)": `"0"`, "text(1e21)": `"1e+21"`,

	// NA is missing as a number, but is text like any other.
	"na + 1": "null", "na == null": "false", "coalesce(na, 1)": "1", "len(na)": "2", "number(upper(na))": "null",

	"bad + 1": invalid, "bad == 1": invalid, "huge + 1": invalid, "not two": invalid, "two ? 1 : 0": invalid, "number(lower(bad))": invalid,

	// A side that is not needed is not read.
	"no and bad": "false", "yes or bad": "true", "coalesce(1, bad)": "1", "yes ? 1 : bad": "1", "no ? bad : 1": "1",
	"yes and bad": invalid, "gone and bad": invalid, "bad and no": invalid, "coalesce(gone + 1, bad)": invalid, "gone + bad": invalid,
}

var nulls = table{
	"null": "null", `""`: "null", "gone": "null",
	"gone == null": "true", "null == gone": "true", "two == null": "false", "gone != null": "false", "two != null": "true",
	"null == null": "true", "1 / 0 == null": "true", `after(word, "@") == null`: "true", "(gone > 1) == null": "true",
	"coalesce(gone, two)": "two", "coalesce(gone, gone)": "null", "coalesce(null, 1)": "1", `coalesce(lower(gone), "x")`: `"x"`,
	"concat(gone, word, null)": `"Café"`, "concat(gone, gone)": "null", "gone ? 1 : 2": "2", "yes ? null : 2": "null",
	"gone in [1]": "null", "gone not in [1]": "null", `gone in ["a"]`: "null", `gone not in ["a"]`: "null",

	"yes and yes": "true", "yes and no": "false", "no and yes": "false", "no and no": "false", "gone and gone": "null",
	"yes and gone": "null", "gone and yes": "null", "no and gone": "false", "gone and no": "false",
	"yes or yes": "true", "yes or no": "true", "no or yes": "true", "no or no": "false", "gone or gone": "null",
	"yes or gone": "true", "gone or yes": "true", "no or gone": "null", "gone or no": "null",
}

func TestNumbers(t *testing.T)                    { numbers.check(t, evaluate) }
func TestConditions(t *testing.T)                 { conditions.check(t, evaluate) }
func TestTexts(t *testing.T)                      { texts.check(t, evaluate) }
func TestTimes(t *testing.T)                      { times.check(t, evaluate) }
func TestAFieldIsReadAsItsUseNeeds(t *testing.T)  { readings.check(t, evaluate) }
func TestTheExceptionsToTheNullRule(t *testing.T) { nulls.check(t, evaluate) }

func TestNullInAnyOtherOperandGivesNull(t *testing.T) {
	forms := []string{"-x", "not x", `replace(x, x, "a")`, "km(x, x, x, x)"}
	for name := range strings.FieldsSeq("abs floor sqrt log number lower upper trim text len hour weekday seconds") {
		forms = append(forms, name+"(x)")
	}
	for name := range strings.FieldsSeq("min max left right before after") {
		forms = append(forms, name+"(x, x)")
	}
	for operator := range strings.FieldsSeq("+ - * / % < <= > >= == != contains startsWith endsWith") {
		forms = append(forms, "x "+operator+" x")
	}
	cases := table{}
	for _, form := range forms {
		operands := operand.FindAllStringIndex(form, -1)
		for _, at := range operands {
			withNull := form[:at[0]] + "gone" + form[at[1]:]
			cases[operand.ReplaceAllString(withNull, "two")] = "null"
			cases[operand.ReplaceAllString(withNull, "2")] = "null"
		}
	}
	cases.check(t, evaluate)
}

// doubling derives text of 2ⁿ bytes, as the field long.
func doubling(n int) []expr.Field {
	fields := []expr.Field{{Name: "d0", Source: `"a"`}}
	for i := range n {
		fields = append(fields, expr.Field{Name: fmt.Sprint("d", i+1), Source: fmt.Sprintf("concat(d%d, d%[1]d)", i)})
	}
	return append(fields, expr.Field{Name: "long", Source: fmt.Sprint("d", n)})
}

func TestTextOfMoreThan64KiBIsNull(t *testing.T) {
	table{
		"len(long)": "65536", "len(upper(long))": "65536", `len(replace(long, "a", "b"))`: "65536",
		`concat(long, "a")`: "null", `replace(long, "a", long)`: "null", `len(replace(long, "aa", "ɐ"))`: "32768",
		// In upper case this letter takes three bytes, not two.
		`upper(replace(long, "aa", "ɐ"))`: "null",
	}.check(t, func(source string) (string, error) {
		return derive(append(doubling(16), expr.Field{Name: "result", Source: source})...)
	})
}

// Worked out afresh at each mention, this would take 2⁹⁰⁰ steps.
func TestADerivedFieldIsWorkedOutOnce(t *testing.T) {
	if got, err := derive(doubling(900)...); got != "null" || err != nil {
		t.Errorf("got %.20s and %v", got, err)
	}
}

func TestDerivedFields(t *testing.T) {
	table{
		"sum * sum": "81", "len(domain)": "9", "either == 7": "true", `either == "007"`: "true", "big and yes": "true",
		"no and unreadable": "false", "unreadable": invalid,
	}.check(t, func(source string) (string, error) {
		return derive([]expr.Field{
			{Name: "sum", Source: "two + seven"}, {Name: "big", Source: "sum > 5"}, {Name: "domain", Source: `after(email, "@")`},
			{Name: "either", Source: "coalesce(gone, padded)"}, {Name: "unreadable", Source: "bad > 1"}, {Name: "result", Source: source},
		}...)
	})
}

var formulas = table{
	"two": "2", "usual": "4", "unset": "null", "two / usual": "0.5", "two / zero": "null", "(seven - usual) / (zero + 1)": "3",
	"usual > two": "1", "zero == 0": "1", "unset == null": "1", "coalesce(unset, two)": "2", "usual in [4]": "1",
	"usual ? two : seven": "2", "zero ? two : seven": "7", "unset ? two : seven": "7", "hour(at) + len(word) + usual": "8",
	`(usual > 1 ? word : email) == "Café"`: "1", "(zero > 1 ? word : gone) == null": "1", "len(left(word, usual - 1))": "3",
	// Text that was made from a feature cannot make the record invalid.
	"left(word, usual) + 1": "null",

	// The record alone shows that bad is not needed.
	"no and bad > usual": "0", "yes ? usual : bad": "4", "coalesce(two + 0, bad * usual)": "2",
	// Here only a feature could, and whether a record is valid must not depend on the totals.
	"zero > 1 and bad > 1": invalid, "coalesce(usual, bad)": invalid,
}

func TestFormulas(t *testing.T) { formulas.check(t, evaluateFormula) }

func TestAValidRecordCostsNoAllocation(t *testing.T) {
	for _, cases := range []table{numbers, conditions, texts, readings, nulls} {
		for source, want := range cases {
			scope, err := expr.NewScope([]expr.Field{{Name: "result", Source: source}})
			if err != nil {
				t.Fatal(err)
			}
			var r row
			var env expr.Env
			program := expr.NewProgram(r.place)
			compiled := program.Derived(scope.Definition("result"))
			allocations := testing.AllocsPerRun(3, func() {
				env.Start(program, &r, env.Scratch[:0])
				compiled(&env)
			})
			if allocations > 0 && want != invalid {
				t.Errorf("%s allocates %v times", source, allocations)
			}
		}
	}
}
