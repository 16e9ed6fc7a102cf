package parquetfile

import (
	"fmt"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
)

// orderedGroup is a parquet.Group whose fields are not sorted by name.
type orderedGroup struct {
	parquet.Group
	ordered []parquet.Field
}

func (g *orderedGroup) Fields() []parquet.Field { return g.ordered }

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = node
	g.ordered = append(g.ordered, parquet.Group{name: node}.Fields()[0])
}

// shredder takes one node of a row apart into Parquet's leaf columns.
type shredder struct {
	typ        *avrotype.Type // without null
	optional   bool
	first, end int
	inner      []*shredder
}

// columnSet gathers the leaf values of some rows.
type columnSet struct {
	leaves [][]parquet.Value
	// text owns the values' bytes until the next flush.
	text []byte
	rows int
	// values counts those gathered since then.
	values int
}

// plan returns the Parquet node for a type, and its shredder. Within lists the
// records being planned. Parquet cannot nest one inside itself or store an
// empty one, so those become JSON text. A union becomes a group of members.
func (c *columnSet) plan(t *avrotype.Type, within []*avrotype.Type) (parquet.Node, *shredder) {
	s := &shredder{typ: t.WithoutNull(), optional: t.IsNullable(), first: len(c.leaves)}
	if s.typ.Kind == avrotype.Record && within != nil && (len(s.typ.Fields) == 0 || slices.Contains(within, s.typ)) {
		s.typ = datum.StringType
	}
	child := func(t *avrotype.Type) parquet.Node {
		node, inner := c.plan(t, append(slices.Clip(within), s.typ))
		s.inner = append(s.inner, inner)
		return node
	}
	group := &orderedGroup{Group: parquet.Group{}}
	var node parquet.Node = group
	switch s.typ.Kind {
	case avrotype.Record:
		for _, f := range s.typ.Fields {
			group.add(f.Name, child(f.Type))
		}
	case avrotype.Union:
		s.typ = &avrotype.Type{Kind: avrotype.Union, Branches: slices.DeleteFunc(slices.Clone(s.typ.Branches), (*avrotype.Type).IsNullable)}
		for i, b := range s.typ.Branches {
			group.add(fmt.Sprintf("member%d", i), child(b.OrNull()))
		}
	case avrotype.Array:
		node = parquet.List(child(s.typ.Items))
	case avrotype.Map:
		node = parquet.Map(child(datum.StringType), child(s.typ.Items))
	default:
		node = leafNode(s.typ)
		c.leaves = append(c.leaves, nil)
	}
	s.end = len(c.leaves)
	if s.optional {
		node = parquet.Optional(node)
	}
	return node, s
}

var timeUnits = map[avrotype.Logical]parquet.TimeUnit{
	avrotype.TimeMillis: parquet.Millisecond, avrotype.TimeMicros: parquet.Microsecond,
	avrotype.TimestampMillis: parquet.Millisecond, avrotype.TimestampMicros: parquet.Microsecond, avrotype.TimestampNanos: parquet.Nanosecond,
}

// decimalSize is the bytes in which a decimal is stored. Fixed sizes are the ones that every reader knows.
func decimalSize(t *avrotype.Type) int {
	if t.Kind == avrotype.Fixed {
		return t.Size
	}
	return (t.Precision*10/3+1)/8 + 1
}

func leafNode(t *avrotype.Type) parquet.Node {
	unit := timeUnits[t.Logical]
	switch {
	case t.Logical == avrotype.Date:
		return parquet.Date()
	case t.Logical.IsInstant():
		return parquet.TimestampAdjusted(unit, !t.Local)
	case t.Logical == avrotype.TimeMillis, t.Logical == avrotype.TimeMicros:
		return parquet.TimeAdjusted(unit, false)
	case t.Logical == avrotype.Decimal:
		return parquet.Decimal(t.Scale, t.Precision, parquet.FixedLenByteArrayType(decimalSize(t)))
	case t.Logical == avrotype.UUID && t.Kind == avrotype.Fixed:
		return parquet.UUID()
	case t.Logical == avrotype.Duration:
		return parquet.IntervalNode()
	case t.Kind == avrotype.Fixed && t.Size > 0:
		return parquet.Leaf(parquet.FixedLenByteArrayType(t.Size))
	case t.Kind == avrotype.Fixed || t.Kind == avrotype.Bytes:
		return parquet.Leaf(parquet.ByteArrayType)
	case t.Kind == avrotype.Null || t.Kind == avrotype.String || t.Kind == avrotype.Enum:
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	}
	return parquet.Leaf([...]parquet.Type{
		avrotype.Boolean: parquet.BooleanType, avrotype.Int: parquet.Int32Type, avrotype.Long: parquet.Int64Type,
		avrotype.Float: parquet.FloatType, avrotype.Double: parquet.DoubleType,
	}[t.Kind])
}

// levels is where in a row a value stands. Depth counts the lists around it.
type levels struct{ repetition, definition, depth int }

func (c *columnSet) shred(s *shredder, d *datum.Datum, at levels) error {
	if s.optional && d.Type.Kind != avrotype.Null {
		at.definition++
	}
	switch kind := s.typ.Kind; {
	case d.Type.Kind == avrotype.Null, (kind == avrotype.Array || kind == avrotype.Map) && len(d.Items) == 0:
		c.values += s.end - s.first
		for i := s.first; i < s.end; i++ {
			c.leaves[i] = append(c.leaves[i], parquet.NullValue().Level(at.repetition, at.definition, i))
		}
	case kind == avrotype.Record:
		fields := datum.Finder{Record: d}
		for i, f := range s.typ.Fields {
			if err := c.shred(s.inner[i], fields.Field(f.Name, i), at); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	case kind == avrotype.Union:
		for i, inner := range s.inner {
			member := datum.Absent
			if i == datum.BranchFor(s.typ, d.Type) {
				member = d
			}
			if err := c.shred(inner, member, at); err != nil {
				return err
			}
		}
	case kind == avrotype.Array || kind == avrotype.Map:
		return c.shredItems(s, d, levels{at.repetition, at.definition + 1, at.depth + 1})
	default:
		c.values++
		v, err := c.leafValue(s.typ, d)
		c.leaves[s.first] = append(c.leaves[s.first], v.Level(at.repetition, at.definition, s.first))
		return err
	}
	return nil
}

func (c *columnSet) shredItems(s *shredder, d *datum.Datum, at levels) error {
	for i := range d.Items {
		if s.typ.Kind == avrotype.Map {
			if err := c.shred(s.inner[0], &datum.Datum{Type: datum.StringType, Bytes: d.Items[i].Key}, at); err != nil {
				return err
			}
		}
		if err := c.shred(s.inner[len(s.inner)-1], &d.Items[i], at); err != nil {
			return err
		}
		at.repetition = at.depth
	}
	return nil
}

func (c *columnSet) leafValue(t *avrotype.Type, d *datum.Datum) (_ parquet.Value, err error) {
	bytes := d.Bytes
	switch t.Kind {
	case avrotype.Boolean:
		return parquet.BooleanValue(d.Int != 0), nil
	case avrotype.Int:
		return parquet.Int32Value(int32(d.Int)), nil
	case avrotype.Long:
		return parquet.Int64Value(d.Int), nil
	case avrotype.Float:
		return parquet.FloatValue(float32(d.Float)), nil
	case avrotype.Double:
		return parquet.DoubleValue(d.Number()), nil
	case avrotype.String, avrotype.Enum:
		bytes, err = d.StringOf(t, &c.text)
	default:
		if t.Logical == avrotype.Decimal {
			bytes, err = resizeDecimal(bytes, decimalSize(t))
		}
	}
	start := len(c.text)
	c.text = append(c.text, bytes...)
	if t.Logical == avrotype.Decimal || t.Size > 0 {
		return parquet.FixedLenByteArrayValue(c.text[start:]), err
	}
	return parquet.ByteArrayValue(c.text[start:]), err
}

// resizeDecimal gives a two's-complement number another number of bytes.
func resizeDecimal(bytes []byte, size int) ([]byte, error) {
	var sign byte
	if len(bytes) > 0 && bytes[0] >= 0x80 {
		sign = 0xff
	}
	for len(bytes) > size {
		if bytes[0] != sign || (bytes[1]^sign) >= 0x80 {
			return nil, fmt.Errorf("a decimal of %d bytes is past the precision that its type declares", len(bytes))
		}
		bytes = bytes[1:]
	}
	return append(slices.Repeat([]byte{sign}, size-len(bytes)), bytes...), nil
}

// flush hands the gathered values to a writer with the same leaves.
func (c *columnSet) flush(w *fileWriter) error {
	for i, column := range w.ColumnWriters() {
		if _, err := column.WriteRowValues(c.leaves[i]); err != nil {
			return err
		}
		c.leaves[i] = c.leaves[i][:0]
	}
	c.text = c.text[:0]
	c.rows = 0
	c.values = 0
	return nil
}
