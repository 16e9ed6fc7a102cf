package table

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"
)

// A row group that is written from rows is held in memory until it has one of these.
const (
	groupRows  = 1 << 18
	groupBytes = 64 << 20
)

// orderedGroup is a parquet.Group whose fields are not sorted by name.
type orderedGroup struct {
	parquet.Group
	fields []parquet.Field
}

func (g *orderedGroup) Fields() []parquet.Field { return g.fields }

func (g *orderedGroup) add(name string, node parquet.Node) {
	g.Group[name] = node
	g.fields = append(g.fields, parquet.Group{name: node}.Fields()[0])
}

// shredder takes one node of a row apart into Parquet's leaf columns.
type shredder struct {
	typ        *typ // without null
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
}

// plan returns the Parquet node for a type, and its shredder. Within lists the
// records being planned. Parquet cannot nest one inside itself or store an
// empty one, so those become JSON text. A union becomes a group of members.
func (c *columnSet) plan(t *typ, within []*typ) (parquet.Node, *shredder) {
	s := &shredder{typ: t.bare(), optional: t.nullable(), first: len(c.leaves)}
	if s.typ.kind == kindRecord && within != nil && (len(s.typ.fields) == 0 || slices.Contains(within, s.typ)) {
		s.typ = stringType
	}
	child := func(t *typ) parquet.Node {
		node, inner := c.plan(t, append(slices.Clip(within), s.typ))
		s.inner = append(s.inner, inner)
		return node
	}
	group := &orderedGroup{Group: parquet.Group{}}
	var node parquet.Node = group
	switch s.typ.kind {
	case kindRecord:
		for _, f := range s.typ.fields {
			group.add(f.name, child(f.typ))
		}
	case kindUnion:
		s.typ = &typ{kind: kindUnion, branches: slices.DeleteFunc(slices.Clone(s.typ.branches), (*typ).nullable)}
		for i, b := range s.typ.branches {
			group.add(fmt.Sprintf("member%d", i), child(b.orNull()))
		}
	case kindArray:
		node = parquet.List(child(s.typ.elem))
	case kindMap:
		node = parquet.Map(child(stringType), child(s.typ.elem))
	default:
		node = leafNode(s.typ)
		c.leaves = append(c.leaves, nil)
	}
	if s.end = len(c.leaves); s.optional {
		node = parquet.Optional(node)
	}
	return node, s
}

var parquetUnits = map[string]parquet.TimeUnit{"millis": parquet.Millisecond, "micros": parquet.Microsecond, "nanos": parquet.Nanosecond}

// decimalSize is the bytes in which a decimal is stored. Fixed sizes are the ones that every reader knows.
func decimalSize(t *typ) int {
	if t.kind == kindFixed {
		return t.size
	}
	return (t.precision*10/3+1)/8 + 1
}

func leafNode(t *typ) parquet.Node {
	unit := parquetUnits[t.logical[strings.LastIndexByte(t.logical, '-')+1:]]
	switch {
	case t.logical == "date":
		return parquet.Date()
	case strings.Contains(t.logical, "timestamp-"):
		return parquet.TimestampAdjusted(unit, !strings.HasPrefix(t.logical, "local-"))
	case strings.HasPrefix(t.logical, "time-"):
		return parquet.TimeAdjusted(unit, false)
	case t.logical == "decimal":
		return parquet.Decimal(t.scale, t.precision, parquet.FixedLenByteArrayType(decimalSize(t)))
	case t.logical == "uuid" && t.kind == kindFixed:
		return parquet.UUID()
	case t.logical == "duration":
		return parquet.IntervalNode()
	case t.kind == kindFixed && t.size > 0:
		return parquet.Leaf(parquet.FixedLenByteArrayType(t.size))
	case t.kind == kindFixed || t.kind == kindBytes:
		return parquet.Leaf(parquet.ByteArrayType)
	case t.kind == kindNull || t.kind == kindString || t.kind == kindEnum:
		return parquet.Encoded(parquet.String(), &parquet.RLEDictionary)
	}
	return parquet.Leaf([...]parquet.Type{
		kindBool: parquet.BooleanType, kindInt: parquet.Int32Type, kindLong: parquet.Int64Type,
		kindFloat: parquet.FloatType, kindDouble: parquet.DoubleType,
	}[t.kind])
}

// levels is where in a row a value stands. Depth counts the lists around it.
type levels struct{ repetition, definition, depth int }

func (c *columnSet) shred(s *shredder, d *datum, at levels) error {
	if s.optional && d.typ.kind != kindNull {
		at.definition++
	}
	switch kind := s.typ.kind; {
	case d.typ.kind == kindNull, (kind == kindArray || kind == kindMap) && len(d.items) == 0:
		for i := s.first; i < s.end; i++ {
			c.leaves[i] = append(c.leaves[i], parquet.NullValue().Level(at.repetition, at.definition, i))
		}
	case kind == kindRecord:
		for i, f := range s.typ.fields {
			if err := c.shred(s.inner[i], d.field(f.name, i), at); err != nil {
				return fmt.Errorf("field %s: %w", f.name, err)
			}
		}
	case kind == kindUnion:
		for i, inner := range s.inner {
			member := nullDatum
			if i == s.typ.branchFor(d.typ) {
				member = d
			}
			if err := c.shred(inner, member, at); err != nil {
				return err
			}
		}
	case kind == kindArray || kind == kindMap:
		return c.shredItems(s, d, levels{at.repetition, at.definition + 1, at.depth + 1})
	default:
		v, err := c.leafValue(s.typ, d)
		c.leaves[s.first] = append(c.leaves[s.first], v.Level(at.repetition, at.definition, s.first))
		return err
	}
	return nil
}

func (c *columnSet) shredItems(s *shredder, d *datum, at levels) error {
	for i := range d.items {
		if s.typ.kind == kindMap {
			if err := c.shred(s.inner[0], &datum{typ: stringType, bytes: d.items[i].key}, at); err != nil {
				return err
			}
		}
		if err := c.shred(s.inner[len(s.inner)-1], &d.items[i], at); err != nil {
			return err
		}
		at.repetition = at.depth
	}
	return nil
}

func (c *columnSet) leafValue(t *typ, d *datum) (_ parquet.Value, err error) {
	bytes := d.bytes
	switch t.kind {
	case kindBool:
		return parquet.BooleanValue(d.n != 0), nil
	case kindInt:
		return parquet.Int32Value(int32(d.n)), nil
	case kindLong:
		return parquet.Int64Value(d.n), nil
	case kindFloat:
		return parquet.FloatValue(float32(d.f)), nil
	case kindDouble:
		return parquet.DoubleValue(d.number()), nil
	case kindString, kindEnum:
		bytes, err = d.stringOf(&c.text)
	default:
		if t.logical == "decimal" {
			bytes, err = resizeDecimal(bytes, decimalSize(t))
		}
	}
	start := len(c.text)
	c.text = append(c.text, bytes...)
	if t.logical == "decimal" || t.size > 0 {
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
func (c *columnSet) flush(w *parquetWriter) error {
	for i, column := range w.ColumnWriters() {
		if _, err := column.WriteRowValues(c.leaves[i]); err != nil {
			return err
		}
		c.leaves[i] = c.leaves[i][:0]
	}
	c.text, c.rows = c.text[:0], 0
	return nil
}

// parquetWriter is given leaf values only, never Go structs.
type parquetWriter = parquet.GenericWriter[any]

func newParquetWriter(w io.Writer, root parquet.Node, options ...parquet.WriterOption) *parquetWriter {
	return parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema("schema", root),
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DictionaryMaxBytes(1<<20))...)
}

// parquetSink writes Parquet from rows of any format.
type parquetSink struct {
	columnSet
	writer *parquetWriter
	root   *shredder
	own    int // the fields that are not added
	added  *added
	// The rows in the open group, and the writer's size when that began.
	grouped int
	began   int64
}

func newParquetSink(file *File, t *typ, a *added) *parquetSink {
	s := &parquetSink{added: a, own: len(t.fields)}
	var node parquet.Node
	node, s.root = s.plan(&typ{kind: kindRecord, fields: slices.Concat(t.fields, a.typ.fields)}, nil)
	s.writer = newParquetWriter(file, node)
	return s
}

func (s *parquetSink) write(row *datum) error {
	for i, f := range s.root.typ.fields {
		var d *datum
		if i < s.own {
			d = row.field(f.name, i)
		} else {
			d = &s.added.row.items[i-s.own]
		}
		if err := s.shred(s.root.inner[i], d, levels{}); err != nil {
			return fmt.Errorf("field %s: %w", f.name, err)
		}
	}
	s.grouped++
	if s.rows++; s.rows < batchRows/4 && len(s.text) < batchBytes {
		return nil
	}
	if err := s.flush(s.writer); err != nil || s.grouped < groupRows && s.writer.Size()-s.began < groupBytes {
		return err
	}
	err := s.writer.Flush()
	s.grouped, s.began = 0, s.writer.Size()
	return err
}

func (s *parquetSink) close() error {
	if err := s.flush(s.writer); err != nil {
		return err
	}
	return s.writer.Close()
}
