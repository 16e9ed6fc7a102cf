package lookalike

import (
	"fmt"
	"math"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/finding"
)

// floatField watches a field whose text matters for floats that are too large to keep their digits.
// One null makes a data frame turn a column of integers into floats.
type floatField struct {
	name string
	// at is its place among the binder's fields.
	at    int
	found finding.Finding
}

// mayHaveLostDigits is true from where a float no longer holds every whole number.
func mayHaveLostDigits(v *codec.Value) bool {
	if v.Kind != codec.Float && v.Kind != codec.Float32 {
		return false
	}
	size := math.Abs(v.Float)
	return (size >= 1<<53 || v.Kind == codec.Float32 && size >= 1<<24) && size <= math.MaxFloat64
}

func (f *floatField) look(v *codec.Value, place func() string) {
	if !mayHaveLostDigits(v) {
		return
	}
	if f.found.Count == 0 {
		f.found = finding.Finding{
			Kind:    finding.RoundedID,
			Subject: f.name,
			Problem: fmt.Sprintf("field %s is a category or an id, and has floats too large to keep their last digits, so that different ones count as one", f.name),
			Cure:    "load it as text, or as integers that can be missing, such as pandas' Int64",
			Noun:    "row",
			Example: fmt.Sprintf("%s at %s", v.AppendText(nil), place()),
		}
	}
	f.found.Count++
}
