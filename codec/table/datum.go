package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/streamenc/streamenc/codec"
)

// datum is one value of any format, or a whole row. Decoders refill the same
// tree row after row, so converting allocates only while the tree grows.
type datum struct {
	typ   *typ // never a union
	key   []byte
	name  []byte  // kept by addField
	n     int64   // bool, int, long, the index of an enum
	f     float64 // float, double
	bytes []byte  // string, bytes, fixed; it may point into the row
	items []datum // record, array, map
}

var nullDatum = &datum{typ: nullType}

var (
	errTooDeep = fmt.Errorf("it is nested more than %d levels deep, which is the limit", MaxDepth)
	errTooMany = fmt.Errorf("it holds more than %d values, which is the limit", MaxValues)
	errNotUTF8 = errors.New("its text is not UTF-8, which this output format needs; save the input as UTF-8")
)

func (d *datum) reset(t *typ) { d.typ, d.items = t, d.items[:0] }

// add appends an item, keeping the space that an earlier row left in its place.
func (d *datum) add(key []byte) *datum {
	if len(d.items) < cap(d.items) {
		d.items = d.items[:len(d.items)+1]
	} else {
		d.items = append(d.items, datum{})
	}
	item := &d.items[len(d.items)-1]
	item.key = key
	return item
}

// addField is add for a name that is seldom other than it was in the last row.
func (d *datum) addField(name string) *datum {
	item := d.add(nil)
	if string(item.name) != name {
		item.name = []byte(name)
	}
	item.key = item.name
	return item
}

// field returns the named item of a record, which is most likely at the given position.
func (d *datum) field(name string, likely int) *datum {
	if likely < len(d.items) && string(d.items[likely].key) == name {
		return &d.items[likely]
	}
	for i := range d.items {
		if string(d.items[i].key) == name {
			return &d.items[i]
		}
	}
	return nullDatum
}

func (d *datum) nested() bool { return d.typ.kind >= kindRecord }

// number returns a datum of any numeric kind as a double.
func (d *datum) number() float64 {
	if d.typ.kind <= kindLong {
		return float64(d.n)
	}
	return d.f
}

// instant returns the moment that a date or timestamp stands for.
func (d *datum) instant() (time.Time, bool) {
	switch strings.TrimPrefix(d.typ.logical, "local-") {
	case "date":
		return time.Unix(d.n*86_400, 0).UTC(), true
	case "timestamp-millis":
		return time.UnixMilli(d.n).UTC(), true
	case "timestamp-micros":
		return time.UnixMicro(d.n).UTC(), true
	case "timestamp-nanos":
		return time.Unix(0, d.n).UTC(), true
	}
	return time.Time{}, false
}

// value sets v to a datum that is not nested, as the field of an event, appending
// its text, if it has one, to scratch. It agrees with package avro, so that a
// file and a topic give the same categories.
func (d *datum) value(v *codec.Value, scratch []byte) []byte {
	*v = codec.Value{}
	switch t := d.typ; {
	case t.kind == kindNull:
	case t.kind == kindBool:
		v.Kind, v.Int = codec.Bool, d.n
	case t.kind == kindFloat:
		v.Kind, v.Float = codec.Float32, d.f
	case t.kind == kindDouble:
		v.Kind, v.Float = codec.Float, d.f
	case t.kind <= kindLong:
		at, ok := d.instant()
		if !ok {
			v.Kind, v.Int = codec.Int, d.n
			break
		}
		v.Kind, v.Int, v.Local = codec.Time, at.UnixMicro(), strings.HasPrefix(t.logical, "local-")
		if at.Unix() > math.MaxInt64/1_000_000-1 || at.Unix() < math.MinInt64/1_000_000+1 {
			v.Int = math.MaxInt64 // out of range, where wrapping round might land in range
		}
		if t.logical == "date" {
			v.Kind = codec.Date
		}
	default:
		start := len(scratch)
		if t.kind == kindEnum || t.logical == "decimal" || t.logical == "uuid" {
			scratch = d.appendText(scratch)
		} else {
			scratch = append(scratch, d.bytes...)
		}
		v.Kind, v.Text = codec.Text, scratch[start:]
	}
	return scratch
}

// appendText appends the datum as a CSV cell shows it: nothing for null, and
// JSON for a nested value.
func (d *datum) appendText(dst []byte) []byte {
	switch t := d.typ; {
	case t.kind == kindNull:
		return dst
	case t.kind == kindBool:
		return strconv.AppendBool(dst, d.n != 0)
	case t.kind <= kindLong:
		return d.appendWhole(dst)
	case t.kind == kindFloat:
		return appendFloat(dst, d.f, 32)
	case t.kind == kindDouble:
		return appendFloat(dst, d.f, 64)
	case t.kind == kindString:
		return append(dst, d.bytes...)
	case t.kind == kindEnum:
		return append(dst, t.symbols[d.n]...)
	case d.nested():
		return d.appendJSON(dst)
	case t.logical == "decimal":
		return appendDecimal(dst, d.bytes, t.scale)
	case t.logical == "uuid" && len(d.bytes) == 16:
		return append(dst, uuid.UUID(d.bytes).String()...)
	case t.logical == "duration" && len(d.bytes) == 12:
		part := binary.LittleEndian.Uint32
		return fmt.Appendf(dst, "P%dM%dDT%d.%03dS", part(d.bytes), part(d.bytes[4:]), part(d.bytes[8:])/1000, part(d.bytes[8:])%1000)
	}
	// As in Avro's own JSON encoding, each byte becomes the character with its number.
	for _, c := range d.bytes {
		dst = utf8.AppendRune(dst, rune(c))
	}
	return dst
}

func (d *datum) appendWhole(dst []byte) []byte {
	const clock = "15:04:05.999999999"
	at, ok := d.instant()
	switch logical := d.typ.logical; {
	case logical == "time-millis":
		return time.UnixMilli(d.n).UTC().AppendFormat(dst, clock)
	case logical == "time-micros":
		return time.UnixMicro(d.n).UTC().AppendFormat(dst, clock)
	case !ok:
		return strconv.AppendInt(dst, d.n, 10)
	case logical == "date":
		return at.AppendFormat(dst, time.DateOnly)
	case strings.HasPrefix(logical, "local-"):
		return at.AppendFormat(dst, time.DateOnly+"T"+clock)
	}
	return at.AppendFormat(dst, time.RFC3339Nano)
}

// appendFloat appends the shortest text that reads back as f. A whole number
// gets ".0", or a reader that guesses types from the first rows would take the
// column for integers.
func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e16 || size < 1e-5 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case f == math.Trunc(f):
		return append(strconv.AppendFloat(dst, f, 'f', -1, bits), ".0"...)
	}
	return strconv.AppendFloat(dst, f, 'f', -1, bits)
}

// appendDecimal appends the digits of a big-endian two's-complement number divided by 10^scale.
func appendDecimal(dst, unscaled []byte, scale int) []byte {
	n := new(big.Int).SetBytes(unscaled)
	if len(unscaled) > 0 && unscaled[0] >= 0x80 {
		n.Sub(new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))), n)
		dst = append(dst, '-')
	}
	digits := n.String()
	if scale <= 0 {
		return append(dst, digits...)
	}
	digits = strings.Repeat("0", max(0, scale+1-len(digits))) + digits
	point := len(digits) - scale
	return append(append(append(dst, digits[:point]...), '.'), digits[point:]...)
}

// stringOf returns the bytes to store for d in a column of strings, which may
// hold the text of other types. It uses scratch if it needs space.
func (d *datum) stringOf(scratch *[]byte) ([]byte, error) {
	text := d.bytes
	if d.typ.kind != kindString {
		start := len(*scratch)
		*scratch = d.appendText(*scratch)
		text = (*scratch)[start:]
	}
	if !utf8.Valid(text) {
		return nil, errNotUTF8
	}
	return text, nil
}
