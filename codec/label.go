package codec

import (
	"bytes"
	"fmt"
	"math"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/cell"
)

// labelReader reads one target's labels. NaN is the missing label.
type labelReader struct {
	target  encoder.Target
	classes map[string]float64
}

func newLabelReader(target encoder.Target) *labelReader {
	r := &labelReader{target: target}
	if target.Type == encoder.Multiclass {
		r.classes = make(map[string]float64, len(target.Classes))
		for i, class := range target.Classes {
			r.classes[class] = float64(i)
		}
	}
	return r
}

func (r *labelReader) read(v *Value) (float64, error) {
	if r.classes != nil {
		return r.readClass(v)
	}
	label, err := v.Number()
	switch {
	case err == nil && (label == 0 || label == 1):
		return math.Abs(label), nil // -0 and 0 are the same label, to the bit
	case err == nil:
		return label, r.target.CheckLabel(label)
	case r.target.Type == encoder.Continuous:
		return 0, err
	default:
		return 0, fmt.Errorf("label %s is not 0/1 or false/true; for other words set type: multiclass and list the classes",
			cell.Quote(v.AppendText(nil)))
	}
}

func (r *labelReader) readClass(v *Value) (float64, error) {
	var buffer [32]byte
	text, _ := v.text(buffer[:0])
	// The classes come first: NA may be one, and then it is not a missing label.
	if class, ok := r.classes[string(text)]; ok {
		return class, nil
	}
	if IsMissing(bytes.TrimSpace(text)) {
		return math.NaN(), nil
	}
	if class, ok := r.classes[string(asTyped(text))]; ok {
		return class, nil
	}
	return 0, fmt.Errorf("label %s is not among the classes %q; add it to them", cell.Quote(text), r.target.Classes)
}

// asTyped undoes what dataframe libraries do to a class on export: a column of
// integers with gaps is written 1.0, and a boolean True.
func asTyped(text []byte) []byte {
	var buffer [cell.WordSize]byte
	switch string(cell.Fold(text, &buffer)) {
	case "true":
		return []byte("true")
	case "false":
		return []byte("false")
	}
	if whole, fraction, ok := bytes.Cut(text, []byte(".")); ok && len(bytes.TrimRight(fraction, "0")) == 0 {
		return whole
	}
	return text
}

func readWeight(v *Value) (float64, error) {
	weight, err := v.Number()
	if err != nil || math.IsNaN(weight) {
		return 1, err
	}
	return weight, encoder.CheckWeight(weight)
}

// Number reads the value as a label or weight is read: NaN if it is missing,
// and 0 or 1 if it is a boolean or a word for one.
func (v *Value) Number() (float64, error) {
	switch v.Kind {
	case Null:
		return math.NaN(), nil
	case Bool, Int:
		return float64(v.Int), nil
	case Float, Float32:
		return v.Float, nil
	case Text:
		return cell.Number(v.Text)
	default:
		return 0, fmt.Errorf("%s is a time, not a number", v.AppendText(nil))
	}
}

// IsMissing reports whether text is how some tool exports a null. It is for
// labels, weights and times, never categories: NA is also Namibia.
func IsMissing(text []byte) bool { return cell.IsMissing(text) }

func isDigit(c byte) bool { return c-'0' < 10 }

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }
