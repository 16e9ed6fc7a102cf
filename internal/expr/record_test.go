package expr_test

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/cell"
	"github.com/streamenc/streamenc/internal/expr"
)

// cells is the row that most tests read. Any other field, such as gone, is missing.
var cells = map[string]string{
	"two": "2", "seven": "7", "padded": "007", "half": " 0.5 ", "na": "NA", "huge": "1e999",
	"yes": "true", "no": "0", "word": "Café", "email": "Al@X.example", "bad": "oops", "broken": "A\xffB",
	"at": "2025-03-02T23:30:00Z", "merchant.id": "m1", "Zip Code": "1011", "in": "3",
}

// row is an [expr.Record] of text, an hour east of UTC.
type row struct {
	names  []string
	values [][]byte
}

func (r *row) place(name string) int {
	if !slices.Contains(r.names, name) {
		r.names = append(r.names, name)
		r.values = append(r.values, []byte(cells[name]))
	}
	return slices.Index(r.names, name)
}

func (r *row) IsNull(at int) bool                            { return len(r.values[at]) == 0 }
func (r *row) Number(at int) (float64, error)                { return cell.Number(r.values[at]) }
func (r *row) Text(at int, scratch []byte) (_, grown []byte) { return r.values[at], scratch }
func (r *row) Time(at int, _ string) (int64, error)          { return r.ParseTime(r.values[at], "") }
func (r *row) Zone() *time.Location                          { return time.FixedZone("", 3600) }

func (r *row) ParseTime(text []byte, _ string) (int64, error) {
	if len(text) == 0 {
		return expr.NoTime, nil
	}
	t, err := time.Parse(time.RFC3339, string(text))
	return t.UnixMicro(), err
}

const invalid = "invalid"

// derive works out the last of some derived fields, and spells the result: null, true, 1.5, "text",
// the name of the field that was chosen, or invalid.
func derive(fields ...expr.Field) (string, error) {
	scope, err := expr.NewScope(fields)
	if err != nil {
		return "", err
	}
	var r row
	var env expr.Env
	program := expr.NewProgram(r.place)
	compiled := program.Derived(scope.Definition(fields[len(fields)-1].Name))
	env.Start(program, &r, nil)
	switch v := compiled(&env); {
	case env.Fault() != nil:
		return invalid, nil
	case v.Type == expr.Untyped && v.Field >= 0 && !r.IsNull(v.Field):
		return r.names[v.Field], nil
	case v.Type == expr.Text && len(v.Text) > 0:
		return strconv.Quote(string(v.Text)), nil
	case v.Type == expr.Truth && !math.IsNaN(v.Number):
		return fmt.Sprint(v.Number == 1), nil
	case v.Type == expr.Number:
		return spellNumber(v.Number), nil
	}
	return "null", nil
}

func spellNumber(x float64) string {
	if math.IsNaN(x) {
		return "null"
	}
	return strconv.FormatFloat(x+0, 'g', 12, 64) // adding 0 makes 0 of -0
}

func evaluate(source string) (string, error) {
	return derive(expr.Field{Name: "the result", Source: source})
}

// features has the earlier features that a test's formula may read.
var (
	featureNames  = []string{"usual", "zero", "unset"}
	featureValues = []float64{4, 0, math.NaN()}
)

// evaluateFormula works out both halves of a formula, and spells the result as derive does.
func evaluateFormula(source string) (string, error) {
	formula, err := new(expr.Scope).Formula(source, featureNames)
	if err != nil {
		return "", err
	}
	var r row
	var env expr.Env
	program := expr.NewProgram(r.place)
	fill := program.Inputs(formula)
	inputs := make([]expr.Input, len(formula.Inputs()))
	env.Start(program, &r, nil)
	fill(&env, inputs)
	if env.Fault() != nil {
		return invalid, nil
	}
	return spellNumber(formula.Eval(inputs, featureValues, new(expr.Env))), nil
}

// table maps sources to their results.
type table map[string]string

func (cases table) check(t *testing.T, evaluate func(string) (string, error)) {
	t.Helper()
	for source, want := range cases {
		if got, err := evaluate(source); got != want || err != nil {
			t.Errorf("%.200s gives %.200s (error: %v), want %.200s", source, got, err, want)
		}
	}
}
