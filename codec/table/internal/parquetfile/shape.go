package parquetfile

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/codec/internal/datum"
)

// shape is one node of a row, as Parquet's levels describe it.
type shape struct {
	typ *avrotype.Type // without null
	// The node is null below the definition level defined. A list or map is
	// empty below filled, and goes on while the repetition level is repeats.
	defined, filled, repeats int
	// first and end delimit the leaf columns under the node.
	first, end int
	// inner is a record's fields, a list's element, or a map's key and value.
	inner []*shape
	// set stores a leaf's value, if that takes more than copying it.
	set func(d *datum.Datum, v parquet.Value)
}

func (s *shape) fullType() *avrotype.Type {
	if s.defined > 0 {
		return s.typ.OrNull()
	}
	return s.typ
}

func shapeOf(c *parquet.Column) *shape {
	s := contentOf(c)
	switch {
	case c.Repeated():
		return listOf(c, s)
	case c.Optional():
		s.defined = c.MaxDefinitionLevel()
	}
	return s
}

func listOf(repeated *parquet.Column, elem *shape) *shape {
	return &shape{
		typ: &avrotype.Type{Kind: avrotype.Array, Items: elem.fullType()}, inner: []*shape{elem},
		filled: repeated.MaxDefinitionLevel(), repeats: repeated.MaxRepetitionLevel(), first: elem.first, end: elem.end,
	}
}

// contentOf is shapeOf without the column's own repetition.
func contentOf(c *parquet.Column) *shape {
	if c.Leaf() {
		s := &shape{first: c.Index(), end: c.Index() + 1}
		s.typ, s.set = leafType(c.Type())
		return s
	}
	if children := c.Columns(); len(children) == 1 && children[0].Repeated() {
		repeated := children[0]
		switch logicalType(c.Type()).(type) {
		case *format.ListType:
			// Older writers made the repeated group the element itself.
			if len(repeated.Columns()) != 1 || repeated.Name() == "array" || strings.HasSuffix(repeated.Name(), "_tuple") {
				return shapeOf(repeated)
			}
			return listOf(repeated, shapeOf(repeated.Columns()[0]))
		case *format.MapType:
			// A map whose keys are not text stays a list of pairs.
			s := shapeOf(repeated)
			if pair := s.inner[0].inner; len(pair) == 2 && pair[0].typ.Kind == avrotype.String {
				s.typ = &avrotype.Type{Kind: avrotype.Map, Items: pair[1].fullType()}
				s.inner = pair
			}
			return s
		}
	}
	s := &shape{typ: &avrotype.Type{Kind: avrotype.Record}, first: math.MaxInt}
	for _, child := range c.Columns() {
		if inner := shapeOf(child); inner.first < inner.end {
			s.inner = append(s.inner, inner)
			s.first = min(s.first, inner.first)
			s.end = inner.end
			s.typ.Fields = append(s.typ.Fields, avrotype.Field{Name: child.Name(), Type: inner.fullType()})
		}
	}
	return s
}

func logicalType(t parquet.Type) format.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

var timestampTypes = map[time.Duration]avrotype.Logical{
	time.Millisecond: avrotype.TimestampMillis, time.Microsecond: avrotype.TimestampMicros, time.Nanosecond: avrotype.TimestampNanos,
}

// leafType returns the type that holds a Parquet column, and how to store a value if not as it is.
func leafType(p parquet.Type) (*avrotype.Type, func(*datum.Datum, parquet.Value)) {
	if _, null := logicalType(p).(*format.NullType); null {
		return datum.NullType, func(*datum.Datum, parquet.Value) {}
	}
	t := &avrotype.Type{Kind: [...]avrotype.Kind{
		parquet.Boolean: avrotype.Boolean, parquet.Int32: avrotype.Int, parquet.Int64: avrotype.Long, parquet.Int96: avrotype.Long,
		parquet.Float: avrotype.Float, parquet.Double: avrotype.Double, parquet.ByteArray: avrotype.Bytes, parquet.FixedLenByteArray: avrotype.Fixed,
	}[p.Kind()]}
	if t.Kind == avrotype.Fixed {
		t.Size = p.Length()
	}
	switch l := logicalType(p).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return datum.StringType, nil
	case *format.UUIDType:
		t.Logical = avrotype.UUID
	case *format.DateType:
		t.Logical = avrotype.Date
	case *format.Float16Type:
		return &avrotype.Type{Kind: avrotype.Float}, setFloat16
	case *format.TimestampType:
		t.Logical = timestampTypes[l.Unit.Value.Duration()]
		t.Local = !l.IsAdjustedToUTC
	case *format.TimeType:
		switch l.Unit.Value.Duration() {
		case time.Nanosecond: // Avro has none so fine
			return &avrotype.Type{Kind: avrotype.Long, Logical: avrotype.TimeMicros}, func(d *datum.Datum, v parquet.Value) { d.Int = v.Int64() / 1000 }
		case time.Microsecond:
			t.Logical = avrotype.TimeMicros
		default:
			t.Logical = avrotype.TimeMillis
		}
	case *format.DecimalType:
		t.Logical = avrotype.Decimal
		t.Precision = int(l.Precision)
		t.Scale = min(int(l.Scale), avrotype.MaxScale)
		if t.Kind <= avrotype.Long {
			t.Kind = avrotype.Bytes
			return t, setWholeDecimal
		}
	case *format.IntType:
		if !l.IsSigned && l.BitWidth == 32 {
			return datum.LongType, func(d *datum.Datum, v parquet.Value) { d.Int = int64(v.Uint32()) }
		}
		if !l.IsSigned && l.BitWidth == 64 {
			return &avrotype.Type{Kind: avrotype.Bytes, Logical: avrotype.Decimal, Precision: 20}, func(d *datum.Datum, v parquet.Value) {
				d.Bytes = binary.BigEndian.AppendUint64([]byte{0}, v.Uint64())
			}
		}
	}
	if converted := p.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		t.Logical = avrotype.Duration
	}
	if p.Kind() == parquet.Int96 {
		t.Logical = avrotype.TimestampMicros
		return t, setInt96
	}
	return t, nil
}

func setWholeDecimal(d *datum.Datum, v parquet.Value) {
	n := v.Int64()
	if v.Kind() == parquet.Int32 {
		n = int64(v.Int32())
	}
	d.Bytes = binary.BigEndian.AppendUint64(nil, uint64(n))
}

// setInt96 reads the timestamps of Spark and Impala: nanoseconds into a Julian day.
func setInt96(d *datum.Datum, v parquet.Value) {
	const unixEpochDay = 2_440_588
	words := v.Int96()
	d.Int = (int64(int32(words[2]))-unixEpochDay)*avrowire.MicrosPerDay + (int64(words[1])<<32|int64(words[0]))/1000
}

func setFloat16(d *datum.Datum, v parquet.Value) {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	exponent := int(bits >> 10 & 0x1f)
	fraction := float64(bits & 0x3ff)
	switch {
	case exponent == 0:
		d.Float = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		d.Float = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		d.Float = math.Inf(1)
	default:
		d.Float = math.NaN()
	}
	if bits>>15 == 1 {
		d.Float = -d.Float
	}
}

// setLeaf stores one value of a leaf column.
func (s *shape) setLeaf(d *datum.Datum, v *parquet.Value) {
	d.Reset(s.typ)
	switch {
	case v.IsNull():
		d.Type = datum.NullType
	case s.set != nil:
		s.set(d, *v)
	case s.typ.Kind == avrotype.Int:
		d.Int = int64(v.Int32())
	case s.typ.Kind <= avrotype.Long:
		d.Int = v.Int64()
	case s.typ.Kind == avrotype.Float:
		d.Float = float64(v.Float())
	case s.typ.Kind == avrotype.Double:
		d.Float = v.Double()
	default:
		d.Bytes = v.ByteArray()
	}
}

// assemble fills d from the front of the leaf columns, and moves them past it.
func (s *shape) assemble(d *datum.Datum, leaves [][]parquet.Value) {
	switch level := leaves[s.first][0].DefinitionLevel(); {
	case level < s.defined:
		d.Reset(datum.NullType)
	case s.inner == nil:
		s.setLeaf(d, &leaves[s.first][0])
	case s.typ.Kind == avrotype.Record:
		d.Reset(s.typ)
		for i, inner := range s.inner {
			inner.assemble(d.AddField(s.typ.Fields[i].Name), leaves)
		}
		return
	case level < s.filled:
		d.Reset(s.typ)
	default:
		d.Reset(s.typ)
		for more := true; more; more = len(leaves[s.first]) > 0 && leaves[s.first][0].RepetitionLevel() >= s.repeats {
			item := d.Add(nil)
			if s.typ.Kind == avrotype.Map {
				s.inner[0].assemble(item, leaves)
				item.Key = item.Bytes
			}
			s.inner[len(s.inner)-1].assemble(item, leaves)
		}
		return
	}
	for i := s.first; i < s.end; i++ {
		leaves[i] = leaves[i][1:]
	}
}
