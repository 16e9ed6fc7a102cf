package datum

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/internal/cell"
)

// AppendText appends the datum as a CSV cell shows it: nothing for null, and
// JSON for a nested value.
func (d *Datum) AppendText(dst []byte) []byte {
	switch t := d.Type; {
	case t.Kind == avrotype.Null:
		return dst
	case t.Kind == avrotype.Boolean:
		return strconv.AppendBool(dst, d.Int != 0)
	case t.Kind <= avrotype.Long:
		return d.appendWhole(dst)
	case t.Kind == avrotype.Float:
		return AppendFloat(dst, d.Float, 32)
	case t.Kind == avrotype.Double:
		return AppendFloat(dst, d.Float, 64)
	case t.Kind == avrotype.String:
		return append(dst, d.Bytes...)
	case t.Kind == avrotype.Enum:
		return append(dst, t.Symbols[d.Int]...)
	case d.IsNested():
		return d.AppendJSON(dst)
	case t.Logical == avrotype.Decimal, t.Logical == avrotype.UUID && len(d.Bytes) == avrowire.UUIDSize:
		return avrowire.AppendText(dst, t, d.Bytes)
	case t.Logical == avrotype.Duration && len(d.Bytes) == 12:
		part := binary.LittleEndian.Uint32
		return fmt.Appendf(dst, "P%dM%dDT%d.%03dS", part(d.Bytes), part(d.Bytes[4:]), part(d.Bytes[8:])/1000, part(d.Bytes[8:])%1000)
	}
	// As in Avro's own JSON encoding, each byte becomes the character with its number.
	for _, c := range d.Bytes {
		dst = utf8.AppendRune(dst, rune(c))
	}
	return dst
}

// appendWhole keeps what a category loses: nanoseconds, and the form of a time of day.
func (d *Datum) appendWhole(dst []byte) []byte {
	const clock = "15:04:05.999999999"
	layout := time.RFC3339Nano
	if d.Type.Local {
		layout = time.DateOnly + "T" + clock
	}
	switch d.Type.Logical {
	case avrotype.TimeMillis:
		return time.UnixMilli(d.Int).UTC().AppendFormat(dst, clock)
	case avrotype.TimeMicros:
		return time.UnixMicro(d.Int).UTC().AppendFormat(dst, clock)
	case avrotype.Date:
		return time.Unix(d.Int*86_400, 0).UTC().AppendFormat(dst, time.DateOnly)
	case avrotype.TimestampMillis:
		return time.UnixMilli(d.Int).UTC().AppendFormat(dst, layout)
	case avrotype.TimestampMicros:
		return time.UnixMicro(d.Int).UTC().AppendFormat(dst, layout)
	case avrotype.TimestampNanos:
		return time.Unix(0, d.Int).UTC().AppendFormat(dst, layout)
	default:
		return strconv.AppendInt(dst, d.Int, 10)
	}
}

// AppendFloat appends the shortest text that reads back as f. A whole number
// gets ".0", or a reader that guesses types from the first rows would take the
// column for integers.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e16 || size < 1e-5 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f) && bits == 64 && size < 1<<53 && (f != 0 || !math.Signbit(f)): // counts are common, and quick as integers
		return append(strconv.AppendInt(dst, int64(f), 10), ".0"...)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	case bits == 64:
		return cell.AppendShortest(dst, f)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// StringOf returns the bytes to store for d in a column of strings, which may
// hold the text of other types. It uses scratch if it needs space.
func (d *Datum) StringOf(column *avrotype.Type, scratch *[]byte) ([]byte, error) {
	text := d.Bytes
	if d.Type.Kind != avrotype.String {
		start := len(*scratch)
		if column.Wide && (d.Type.Kind == avrotype.Float || d.Type.Kind == avrotype.Double) {
			*scratch = cell.AppendFloat(*scratch, d.Float, 64) // the id 5 must not become 5.0
		} else {
			*scratch = d.AppendText(*scratch)
		}
		text = (*scratch)[start:]
	}
	if !utf8.Valid(text) {
		return nil, ErrNotUTF8
	}
	return text, nil
}

// AppendJSONString appends text in quotes, with what JSON requires escaped.
func AppendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, `\n`...)
		case c < ' ':
			dst = fmt.Appendf(dst, `\u%04x`, c)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// AppendJSON appends plain JSON: unions are bare, and what JSON has no type for is its text.
func (d *Datum) AppendJSON(dst []byte) []byte {
	switch t := d.Type; {
	case t.Kind == avrotype.Null:
		return append(dst, "null"...)
	case t.Kind == avrotype.String:
		return AppendJSONString(dst, d.Bytes)
	case t.Logical == avrotype.Decimal,
		t.Kind <= avrotype.Long && t.Logical == avrotype.Plain,
		(t.Kind == avrotype.Float || t.Kind == avrotype.Double) && !math.IsNaN(d.Float) && !math.IsInf(d.Float, 0):
		return d.AppendText(dst)
	case !d.IsNested():
		return AppendJSONString(dst, d.AppendText(nil))
	}
	brackets := "{}"
	if d.Type.Kind == avrotype.Array {
		brackets = "[]"
	}
	dst = append(dst, brackets[0])
	for i := range d.Items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if d.Type.Kind != avrotype.Array {
			dst = append(AppendJSONString(dst, d.Items[i].Key), ':')
		}
		dst = d.Items[i].AppendJSON(dst)
	}
	return append(dst, brackets[1])
}
