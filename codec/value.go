// Package codec turns the fields of a record, from Kafka or from a file, into
// the encoder's events. Both go through the same [Value] and the same rules,
// so a category or a time means the same in training as in production.
package codec

import (
	"strconv"
	"time"

	"github.com/streamenc/streamenc/internal/cell"
)

// Kind says which part of a [Value] is set.
type Kind uint8

// The kinds of value. The zero Value is Null.
const (
	Null    Kind = iota
	Bool         // Int is 0 or 1
	Int          // Int
	Float        // Float
	Float32      // Float, widened from 32 bits; its text is the shortest that names the float32
	Text         // Text: a string, bytes, an enum symbol, a CSV cell, or the digits of a decimal
	Time         // Int, in microseconds since 1970 UTC
	Date         // Int, in microseconds since 1970 UTC, at midnight
)

// Value is one field of one record. Text may point into the record's bytes.
type Value struct {
	Kind Kind
	// Local marks a Time that was stored with no zone. Int then holds its wall
	// clock reading as if in UTC, and [TimeOptions.Zone] says where it was read.
	Local bool
	// Unit is what an Int counts, if its schema says that it is a time. It is
	// still its digits as a category, and a number in arithmetic.
	Unit  Unit
	Int   int64
	Float float64
	Text  []byte
}

// SetText makes the value a Text. Unlike an assignment of the whole, it builds no copy first.
func (v *Value) SetText(text []byte) {
	*v = Value{}
	v.Kind = Text
	v.Text = text
}

// AppendText appends the value's text, which is its category. The spellings
// are those that an export to CSV or JSON is most likely to have too:
//
//   - Null and NaN have no text, so they are the missing category. Dataframe
//     libraries use NaN for a missing number and export it as an empty cell.
//   - A whole number has no point or exponent, whatever its type, and -0 is 0.
//     Other numbers are the shortest text that reads back as the same number.
//   - Booleans are true and false, dates 2024-03-04, and times RFC 3339 in UTC
//     with no trailing zeros in the fraction, and no Z if they are Local.
func (v Value) AppendText(dst []byte) []byte {
	switch v.Kind {
	case Text:
		return append(dst, v.Text...)
	case Int:
		return strconv.AppendInt(dst, v.Int, 10)
	case Bool:
		return strconv.AppendBool(dst, v.Int != 0)
	case Float:
		return cell.AppendFloat(dst, v.Float, 64)
	case Float32:
		return cell.AppendFloat(dst, v.Float, 32)
	case Time:
		dst = time.UnixMicro(v.Int).UTC().AppendFormat(dst, time.RFC3339Nano)
		if v.Local {
			return dst[:len(dst)-len("Z")]
		}
		return dst
	case Date:
		return time.UnixMicro(v.Int).UTC().AppendFormat(dst, time.DateOnly)
	default:
		return dst
	}
}

// text returns the value's text, using scratch only if it is not text already.
func (v *Value) text(scratch []byte) (text, grown []byte) {
	if v.Kind == Text {
		return v.Text, scratch
	}
	grown = v.AppendText(scratch)
	return grown[len(scratch):len(grown):len(grown)], grown
}
