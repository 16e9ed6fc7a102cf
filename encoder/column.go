package encoder

import (
	"math"

	"github.com/streamenc/streamenc/internal/expr"
)

// noParent is the parent of a column whose prior is not another column.
const noParent = -1

// column is one value, written or hidden: a feature, for one class of its target.
// It has either a reading or a formula.
type column struct {
	name    string
	feature *Feature

	kind    *kindInfo
	reading *reading
	// class indexes totals.sums.
	class int
	// parent is the earlier column that gives the prior, or noParent.
	parent int
	// start is the running prior until the first label is known.
	start float64

	// values has its value for each event of a batch, if it reads no other column.
	values []float64

	formula *expr.Formula
	// The formula's own part of [Event.Inputs] is from firstInput to endInput.
	firstInput, endInput int
}

// parentValue picks the parent's value from those of the columns before this one.
func (c *column) parentValue(earlier []float64) float64 {
	if c.parent == noParent {
		return 0
	}
	return earlier[c.parent]
}

// fromTotals is the value of a column with a reading.
func (c *column) fromTotals(own, all *totals, earlier []float64) float64 {
	return c.orEmpty(c.kind.formula(c, own, all, c.parentValue(earlier)))
}

// fromFormula is the value of a column with a formula.
func (c *column) fromFormula(inputs []Input, earlier []float64, env *expr.Env) float64 {
	return c.orEmpty(c.formula.Eval(inputs[c.firstInput:c.endInput], earlier, env))
}

func (c *column) orEmpty(value float64) float64 {
	if math.IsNaN(value) && c.feature.Empty != nil {
		return *c.feature.Empty
	}
	return value
}

// evaluate fills values and support, for every column, from what the readings last loaded.
func (e *Encoder) evaluate(inputs []Input, values, support []float64) {
	for i := range e.columns {
		c := &e.columns[i]
		if r := c.reading; r != nil {
			values[i] = c.fromTotals(&r.own, &r.all, values)
			support[i] = r.own.n
		} else {
			values[i] = c.fromFormula(inputs, values, &e.env)
			support[i] = 0
		}
	}
}

// inputsOf returns the event's inputs, or all nulls if it was made without any.
func (e *Encoder) inputsOf(ev *Event) []Input {
	if len(ev.Inputs) == 0 {
		return e.nullInputs
	}
	return ev.Inputs
}

// written takes a number for every column, and closes the gaps of the hidden ones in place.
func (e *Encoder) written(numbers []float64) []float64 {
	if !e.hides {
		return numbers
	}
	kept := numbers[:0]
	for i, number := range numbers {
		if !e.columns[i].feature.Hidden {
			kept = append(kept, number)
		}
	}
	return kept
}
