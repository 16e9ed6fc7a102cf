package reference

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/encoder"
)

// The reference has no parser. It knows the few expressions that [Generator] writes,
// each as Go that was written by hand from the manual. Null is NaN, or empty text.

// derivations gives a derived field's text, from a way to read the other fields.
var derivations = map[string]func(field func(string) string) string{
	`left(b, 1)`:   func(field func(string) string) string { return field("b")[:min(1, len(field("b")))] },
	`concat(b, c)`: func(field func(string) string) string { return field("b") + field("c") },
	`abs(x)`:       func(field func(string) string) string { return strings.TrimPrefix(field("x"), "-") },
	`x > 0 ? x : null`: func(field func(string) string) string {
		if number(field("x")) > 0 {
			return field("x")
		}
		return ""
	},
}

// conditions says whether a where is true, and so not if it is null.
var conditions = map[string]func(field func(string) string) bool{
	``:                    func(func(string) string) bool { return true },
	`b != "x"`:            func(field func(string) string) bool { return field("b") != "" && field("b") != "x" },
	`x > 0`:               func(field func(string) string) bool { return number(field("x")) > 0 },
	`c != null or x <= 7`: func(field func(string) string) bool { return field("c") != "" || number(field("x")) <= 7 },
	`d == "x"`:            func(field func(string) string) bool { return field("d") == "x" },
	`value != 0`:          func(field func(string) string) bool { return math.Abs(number(field("value"))) > 0 },
}

// formula is the expression of a feature.
type formula struct {
	// input is the part that reads the event, or nil.
	input func(field func(string) string) float64
	value func(input float64, features []float64) float64
}

// formulas has # in place of each feature's name. None magnifies an error in a feature.
var formulas = map[string]formula{
	`x * 2`: {
		func(field func(string) string) float64 { return number(field("x")) * 2 },
		func(doubled float64, _ []float64) float64 { return doubled },
	},
	`coalesce(#, x)`: {
		func(field func(string) string) float64 { return number(field("x")) },
		func(x float64, features []float64) float64 { return either(math.IsNaN(features[0]), x, features[0]) },
	},
	`b == null ? # : #`: {
		func(field func(string) string) float64 { return either(field("b") == "", 1, 0) },
		func(missing float64, features []float64) float64 {
			return either(missing == 1, features[0], features[1])
		},
	},
	`(abs(#) + abs(#)) / 2`: {
		value: func(_ float64, features []float64) float64 {
			return (math.Abs(features[0]) + math.Abs(features[1])) / 2
		},
	},
	`# == null`: {
		value: func(_ float64, features []float64) float64 { return either(math.IsNaN(features[0]), 1, 0) },
	},
}

// featureName matches the generated features that a formula may read.
var featureName = regexp.MustCompile(`\bf\d+(_\d)?\b`)

func formulaOf(f encoder.Feature) (_ formula, reads []string) {
	return formulas[featureName.ReplaceAllString(f.Expr, "#")], featureName.FindAllString(f.Expr, -1)
}

func either(condition bool, a, b float64) float64 {
	if condition {
		return a
	}
	return b
}

func number(text string) float64 {
	x, err := strconv.ParseFloat(text, 64)
	return either(err == nil, x, math.NaN())
}

func spell(x float64) string {
	if math.IsNaN(x) {
		return ""
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

// reader returns the way to read the event's fields, real and derived.
func (e *Event) reader(spec encoder.Spec) func(string) string {
	derived := spec.Derived // the closure would otherwise take a copy of the whole spec
	return func(name string) string { return e.read(derived, name) }
}

func (e *Event) read(derived []encoder.Derived, name string) string {
	for _, d := range derived {
		if d.Name == name {
			return derivations[d.Expr](func(name string) string { return e.read(derived, name) })
		}
	}
	return e.Fields[name]
}

// LeftOut reports whether the spec's where, or its stream's, keeps the record from the encoder.
func (r Record) LeftOut(spec encoder.Spec) bool {
	if r.Event != nil {
		return !conditions[spec.Where](r.Event.reader(spec))
	}
	at := slices.IndexFunc(spec.Targets, func(t encoder.Target) bool { return t.Name == r.Label.Target })
	return !conditions[spec.Targets[at].Stream.Where](func(string) string { return spell(r.Label.Value) })
}
