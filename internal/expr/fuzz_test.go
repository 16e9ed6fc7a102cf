package expr_test

import (
	"errors"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamenc/streamenc/internal/expr"
)

// FuzzSource gives the compiler any text.
func FuzzSource(f *testing.F) {
	for _, cases := range []table{numbers, conditions, texts, times, readings, nulls, formulas, traps, habits, slips, wrongTypes} {
		for source := range cases {
			f.Add(strings.Replace(source, mark, "", 1))
		}
	}
	f.Fuzz(checkProperties)
}

// FuzzGrammar gives it expressions that are well formed, which random text seldom is.
func FuzzGrammar(f *testing.F) {
	for seed := range uint64(300) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) { checkProperties(t, generate(rand.New(rand.NewPCG(seed, 0)), 4)) })
}

var (
	leaves = strings.Fields(`two padded half na yes no gone word at usual zero unset 0 1 2.5 -1 null true false "7" "a" "true"`)
	forms  = strings.Split(`-X|not X|X + X|X / X|X % X|X < X|X == X|X != X|X and X|X or X|X ? X : X|X ? X : X|coalesce(X, X)|coalesce(X, X)|`+
		`X == null|X in [1, 2]|X not in ["a"]|min(X, X)|log(X)|number(X)|text(X)|len(X)|upper(X)|left(X, X)|after(X, X)|`+
		`replace(X, X, X)|concat(X, X)|X contains X|hour(X)`, "|")
	hole = regexp.MustCompile("X")
)

func generate(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(4) == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	return "(" + hole.ReplaceAllStringFunc(forms[random.IntN(len(forms))], func(string) string { return generate(random, depth-1) }) + ")"
}

func checkProperties(t *testing.T, source string) {
	_, fieldErr := evaluate(source)
	got, formulaErr := evaluateFormula(source)
	for _, err := range []error{fieldErr, formulaErr} {
		fault, ok := errors.AsType[*expr.Error](err)
		if err != nil && (!ok || fault.Offset < 0 || fault.Offset > utf8.RuneCountInString(source) || strings.Contains(fault.Problem, "%!") && !strings.Contains(source, "!")) {
			t.Fatalf("%q: the error is misplaced or malformed: %v", source, err)
		}
	}
	if formulaErr != nil {
		return
	}
	checkSpelling(t, source)

	// A formula is worked out in two halves. It must agree with the whole, in which derived fields stand in for the features.
	want, err := derive([]expr.Field{
		{Name: "usual", Source: "4"}, {Name: "zero", Source: "0"}, {Name: "unset", Source: "1 / 0"},
		{Name: "the whole", Source: source}, {Name: "the result", Source: `number(field("the whole"))`},
	}...)
	if err != nil && !strings.Contains(source, "the ") || err == nil && got != want && got != invalid && want != invalid || strings.Contains(got, "Inf") {
		t.Fatalf("%q gives %s as a formula, and %s as a derived field (error: %v)", source, got, want, err)
	}
}

// checkSpelling compiles the formula's inputs as they are spelled, and wants them spelled the same again.
// An identity is a digest of that spelling, so it must not be ambiguous.
func checkSpelling(t *testing.T, source string) {
	whole, err := new(expr.Scope).Formula(source, nil)
	if err != nil || len(whole.Inputs()) != 1 || len(source) > 100 {
		return
	}
	spelled := whole.Inputs()[0]
	again, err := new(expr.Scope).Formula(spelled, nil)
	if err != nil || again.Identity() != whole.Identity() {
		t.Fatalf("%q is spelled %q, which is another expression (error: %v)", source, spelled, err)
	}
}
