package expr_test

import (
	"slices"
	"testing"

	"github.com/streamenc/streamenc/internal/expr"
)

func condition(t *testing.T, source string) *expr.Expr {
	t.Helper()
	scope, err := expr.NewScope([]expr.Field{
		{Name: "big", Source: "a > 5"}, {Name: "large", Source: "(a>5.0)"}, {Name: "huge", Source: "a > 500"},
		{Name: "night", Source: "hour(at) < 6"}, {Name: "odd", Source: "big and night"},
	})
	if err != nil {
		t.Fatal(err)
	}
	e, err := scope.Condition(source)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// Totals are kept through a change of config only if their expressions have the same identity.
func TestIdentityIgnoresSpellingAndNothingElse(t *testing.T) {
	groups := [][]string{
		{"big", "large", "a > 5", `field("a") > 5`},
		{"huge"},
		{"not big", "not large"},
		{"not huge"},
		{`a == "5"`, "a=='5'"},
		{"a == 5"},
		{`a == field("5")`},
		{"a - (b - c) > 0"},
		{"a - b - c > 0", "((a - b) - c) > 0"},
	}
	groupOf := map[string]int{}
	for i, group := range groups {
		for _, source := range group {
			groupOf[condition(t, source).Identity()] = i
		}
	}
	if len(groupOf) != len(groups) {
		t.Errorf("%d groups have %d identities", len(groups), len(groupOf))
	}
	for i, group := range groups {
		if other := groupOf[condition(t, group[0]).Identity()]; other != i {
			t.Errorf("%s is taken for %s", group[0], groups[other][0])
		}
	}
}

func TestWhatAnExpressionReadsIsSeenThroughDerivedFields(t *testing.T) {
	e := condition(t, "b or odd")
	if want := []string{"b", "a", "at"}; !slices.Equal(e.Reads(), want) {
		t.Errorf("it reads %q, want %q", e.Reads(), want)
	}
	if !e.ReadsTime() || condition(t, "big").ReadsTime() {
		t.Error("only odd reads a time")
	}
}
