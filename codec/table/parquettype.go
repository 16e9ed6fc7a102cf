package table

import (
	"encoding/binary"
	"math"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

// parquetSchema is a Parquet file's columns, and how to put its rows together from them.
type parquetSchema struct {
	elements []format.SchemaElement
	root     *shape
}

// shape is one node of a row, as Parquet's levels describe it.
type shape struct {
	typ *typ // without null
	// The node is null below the definition level defined. A list or map is
	// empty below filled, and goes on while the repetition level is repeats.
	defined, filled, repeats int
	// first and end delimit the leaf columns under the node.
	first, end int
	// inner is a record's fields, a list's element, or a map's key and value.
	inner []*shape
	// set stores a leaf's value, if that takes more than copying it.
	set func(d *datum, v parquet.Value)
}

func (s *shape) fullType() *typ {
	if s.defined > 0 {
		return s.typ.orNull()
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
		typ: &typ{kind: kindArray, elem: elem.fullType()}, inner: []*shape{elem},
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
			if pair := s.inner[0].inner; len(pair) == 2 && pair[0].typ.kind == kindString {
				s.typ, s.inner = &typ{kind: kindMap, elem: pair[1].fullType()}, pair
			}
			return s
		}
	}
	s := &shape{typ: &typ{kind: kindRecord}, first: math.MaxInt}
	for _, child := range c.Columns() {
		if inner := shapeOf(child); inner.first < inner.end {
			s.inner, s.first, s.end = append(s.inner, inner), min(s.first, inner.first), inner.end
			s.typ.fields = append(s.typ.fields, field{name: child.Name(), typ: inner.fullType()})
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

var unitNames = map[time.Duration]string{time.Millisecond: "millis", time.Microsecond: "micros", time.Nanosecond: "nanos"}

// leafType returns the type that holds a Parquet column, and how to store a value if not as it is.
func leafType(p parquet.Type) (*typ, func(*datum, parquet.Value)) {
	if _, null := logicalType(p).(*format.NullType); null {
		return nullType, func(*datum, parquet.Value) {}
	}
	t := &typ{kind: [...]kind{
		parquet.Boolean: kindBool, parquet.Int32: kindInt, parquet.Int64: kindLong, parquet.Int96: kindLong,
		parquet.Float: kindFloat, parquet.Double: kindDouble, parquet.ByteArray: kindBytes, parquet.FixedLenByteArray: kindFixed,
	}[p.Kind()]}
	if t.kind == kindFixed {
		t.size = p.Length()
	}
	switch l := logicalType(p).(type) {
	case *format.StringType, *format.EnumType, *format.JsonType:
		return stringType, nil
	case *format.UUIDType:
		t.logical = "uuid"
	case *format.DateType:
		t.logical = "date"
	case *format.Float16Type:
		return &typ{kind: kindFloat}, setFloat16
	case *format.TimestampType:
		if t.logical = "timestamp-" + unitNames[l.Unit.Value.Duration()]; !l.IsAdjustedToUTC {
			t.logical = "local-" + t.logical
		}
	case *format.TimeType:
		if l.Unit.Value.Duration() == time.Nanosecond { // Avro has none so fine
			return &typ{kind: kindLong, logical: "time-micros"}, func(d *datum, v parquet.Value) { d.n = v.Int64() / 1000 }
		}
		t.logical = "time-" + unitNames[l.Unit.Value.Duration()]
	case *format.DecimalType:
		t.logical, t.precision, t.scale = "decimal", int(l.Precision), min(int(l.Scale), maxScale)
		if t.kind <= kindLong {
			t.kind = kindBytes
			return t, setWholeDecimal
		}
	case *format.IntType:
		if !l.IsSigned && l.BitWidth == 32 {
			return longType, func(d *datum, v parquet.Value) { d.n = int64(v.Uint32()) }
		}
		if !l.IsSigned && l.BitWidth == 64 {
			return &typ{kind: kindBytes, logical: "decimal", precision: 20}, func(d *datum, v parquet.Value) {
				d.bytes = binary.BigEndian.AppendUint64([]byte{0}, v.Uint64())
			}
		}
	}
	if converted := p.ConvertedType(); converted != nil && *converted == deprecated.Interval {
		t.logical = "duration"
	}
	if p.Kind() == parquet.Int96 {
		t.logical = "timestamp-micros"
		return t, setInt96
	}
	return t, nil
}

func setWholeDecimal(d *datum, v parquet.Value) {
	n := v.Int64()
	if v.Kind() == parquet.Int32 {
		n = int64(v.Int32())
	}
	d.bytes = binary.BigEndian.AppendUint64(nil, uint64(n))
}

// setInt96 reads the timestamps of Spark and Impala: nanoseconds into a Julian day.
func setInt96(d *datum, v parquet.Value) {
	const unixEpochDay, microsPerDay = 2_440_588, 86_400_000_000
	words := v.Int96()
	d.n = (int64(int32(words[2]))-unixEpochDay)*microsPerDay + (int64(words[1])<<32|int64(words[0]))/1000
}

func setFloat16(d *datum, v parquet.Value) {
	bits := binary.LittleEndian.Uint16(v.ByteArray())
	switch exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff); {
	case exponent == 0:
		d.f = math.Ldexp(fraction, -24)
	case exponent < 0x1f:
		d.f = math.Ldexp(1024+fraction, exponent-25)
	case fraction == 0:
		d.f = math.Inf(1)
	default:
		d.f = math.NaN()
	}
	if bits>>15 == 1 {
		d.f = -d.f
	}
}

// setLeaf stores one value of a leaf column.
func (s *shape) setLeaf(d *datum, v *parquet.Value) {
	d.reset(s.typ)
	switch {
	case v.IsNull():
		d.typ = nullType
	case s.set != nil:
		s.set(d, *v)
	case s.typ.kind == kindInt:
		d.n = int64(v.Int32())
	case s.typ.kind <= kindLong:
		d.n = v.Int64()
	case s.typ.kind == kindFloat:
		d.f = float64(v.Float())
	case s.typ.kind == kindDouble:
		d.f = v.Double()
	default:
		d.bytes = v.ByteArray()
	}
}

// assemble fills d from the front of the leaf columns, and moves them past it.
func (s *shape) assemble(d *datum, leaves [][]parquet.Value) {
	switch level := leaves[s.first][0].DefinitionLevel(); {
	case level < s.defined:
		d.reset(nullType)
	case s.inner == nil:
		s.setLeaf(d, &leaves[s.first][0])
	case s.typ.kind == kindRecord:
		d.reset(s.typ)
		for i, inner := range s.inner {
			inner.assemble(d.addField(s.typ.fields[i].name), leaves)
		}
		return
	case level < s.filled:
		d.reset(s.typ)
	default:
		d.reset(s.typ)
		for more := true; more; more = len(leaves[s.first]) > 0 && leaves[s.first][0].RepetitionLevel() >= s.repeats {
			item := d.add(nil)
			if s.typ.kind == kindMap {
				s.inner[0].assemble(item, leaves)
				item.key = item.bytes
			}
			s.inner[len(s.inner)-1].assemble(item, leaves)
		}
		return
	}
	for i := s.first; i < s.end; i++ {
		leaves[i] = leaves[i][1:]
	}
}
