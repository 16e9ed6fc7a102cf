// Package datum is the typed form of a row, which every file format can be read
// into and written from. It also finds the one type that holds many rows.
package datum

import (
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
)

// A row past these limits is refused.
const (
	// MaxDepth bounds the nesting of records, arrays and maps.
	MaxDepth = avrowire.MaxDepth
	// MaxValues bounds the values in one row, nested ones included.
	MaxValues = 1 << 20
	// MaxColumns bounds the columns of a table, counting each field of a nested record.
	MaxColumns = 10_000
)

// What is wrong with a row, in any format.
var (
	ErrTooDeep = fmt.Errorf("it is nested more than %d levels deep, which is the limit", MaxDepth)
	ErrTooMany = fmt.Errorf("it holds more than %d values, which is the limit", MaxValues)
	ErrNotUTF8 = errors.New("its text is not UTF-8, which this output format needs; save the input as UTF-8")
)

// Datum is one value of any format, or a whole row. Decoders refill the same
// tree row after row, so converting allocates only while the tree grows. Only
// the member that Type calls for is meaningful: the others are left from earlier rows.
type Datum struct {
	Type  *avrotype.Type // never a union
	Key   []byte         // its name in a record or map
	Int   int64          // boolean, int, long, the index of an enum
	Float float64        // float, double
	Bytes []byte         // string, bytes, fixed; it may point into the row
	Items []Datum        // record, array, map

	fieldName []byte // kept by AddField
}

// Absent is the null that stands for a field which is not there. It is never changed.
var Absent = &Datum{Type: NullType}

// Reset gives d a type, and no items.
func (d *Datum) Reset(t *avrotype.Type) {
	d.Type = t
	d.Items = d.Items[:0]
}

// SetWhole makes d a long.
func (d *Datum) SetWhole(n int64) {
	d.Type = LongType
	d.Int = n
	if isWide(n) {
		d.Type = wideType
	}
}

// isWide reports whether a double could round a number.
func isWide(n int64) bool { return n > 1<<53 || n < -1<<53 }

// Add appends an item, keeping the space that an earlier row left in its place.
func (d *Datum) Add(key []byte) *Datum {
	if len(d.Items) < cap(d.Items) {
		d.Items = d.Items[:len(d.Items)+1]
	} else {
		d.Items = append(d.Items, Datum{})
	}
	item := &d.Items[len(d.Items)-1]
	item.Key = key
	return item
}

// AddField is Add for a record's field. It allocates only if the name is not that of the last row.
func (d *Datum) AddField(name string) *Datum {
	item := d.Add(nil)
	if string(item.fieldName) != name {
		item.fieldName = []byte(name)
	}
	item.Key = item.fieldName
	return item
}

// Field returns the named item of a record, or Absent. It looks first at the likely position.
func (d *Datum) Field(name string, likely int) *Datum {
	if likely < len(d.Items) && string(d.Items[likely].Key) == name {
		return &d.Items[likely]
	}
	for i := range d.Items {
		if string(d.Items[i].Key) == name {
			return &d.Items[i]
		}
	}
	return Absent
}

// IsNested reports whether d is a record, array or map.
func (d *Datum) IsNested() bool { return d.Type.Kind.IsNested() }

// Number returns a datum of any numeric kind as a double.
func (d *Datum) Number() float64 {
	if d.Type.Kind <= avrotype.Long {
		return float64(d.Int)
	}
	return d.Float
}

// Value sets v to a datum that is not nested, as the field of an event, and
// appends its text, if it has one, to scratch. The rules are those of avrowire,
// so a file and a topic give the same categories.
func (d *Datum) Value(v *codec.Value, scratch []byte) []byte {
	*v = codec.Value{}
	start := len(scratch)
	switch t := d.Type; t.Kind {
	case avrotype.Null:
	case avrotype.Boolean:
		v.Kind = codec.Bool
		v.Int = d.Int
	case avrotype.Int, avrotype.Long:
		avrowire.SetWhole(v, t, d.Int)
	case avrotype.Float:
		v.Kind = codec.Float32
		v.Float = d.Float
	case avrotype.Double:
		v.Kind = codec.Float
		v.Float = d.Float
	case avrotype.Enum:
		scratch = append(scratch, t.Symbols[d.Int]...)
		v.Kind = codec.Text
		v.Text = scratch[start:]
	default:
		scratch = avrowire.AppendText(scratch, t, d.Bytes)
		v.Kind = codec.Text
		v.Text = scratch[start:]
	}
	return scratch
}
