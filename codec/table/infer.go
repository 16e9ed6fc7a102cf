package table

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/streamenc/streamenc/codec"
)

// rowType returns the one type that holds every row of the input. Text files
// declare none, so it reads them through once: a type guessed from the first
// rows would fail, or round, at a later one.
func (in *Input) rowType(ctx context.Context) (*typ, error) {
	if in.typ != nil {
		return in.typ, nil
	}
	var all *typ
	for _, f := range in.files {
		if f.format.text() {
			t, err := in.infer(ctx, f)
			if err != nil {
				return nil, err
			}
			f.inferred = t
			all = merge(all, t)
		} else {
			all = merge(all, f.declared)
		}
	}
	if all == nil {
		all = objectType
	}
	in.typ = all
	return all, nil
}

// infer returns the type of a text file's rows, or nil if it has neither rows nor a header.
func (in *Input) infer(ctx context.Context, f *file) (*typ, error) {
	var (
		all     *typ
		decoder decoder
	)
	err := (&Reader{in: in, files: []*file{f}}).Each(ctx, func(b *Batch) error {
		for i := range b.rows {
			if b.Err(i) != nil {
				continue
			}
			d, err := decoder.decode(b, i, true)
			if err != nil {
				return err
			}
			if all != nil && all.holds(d) {
				continue
			}
			if all = merge(all, typeOf(d)); all.tooWide() {
				return b.Fault(i, "", fmt.Sprintf("the objects so far have more than %d different keys, which is the limit; write .jsonl, which needs no columns", MaxColumns))
			}
		}
		return nil
	})
	if all == nil && f.csv != nil {
		all = &typ{kind: kindRecord}
		for _, name := range f.csv.names {
			all.fields = append(all.fields, field{name: string(name), typ: nullType})
		}
	}
	return all, err
}

func (t *typ) tooWide() bool {
	t = t.bare()
	return len(t.fields) > MaxColumns || t.elem != nil && t.elem.tooWide() ||
		slices.ContainsFunc(t.fields, func(f field) bool { return f.typ.tooWide() })
}

// holds says whether an inferred type needs no widening for d.
func (t *typ) holds(d *datum) bool {
	if d.typ.kind == kindNull {
		return t.nullable()
	}
	switch t = t.bare(); {
	case t.kind == kindString:
		return true
	case t.kind == kindDouble && d.typ == longType:
		return true
	case t.kind != d.typ.kind:
		return false
	case t.kind == kindArray:
		return !slices.ContainsFunc(d.items, func(item datum) bool { return !t.elem.holds(&item) })
	case t.kind == kindRecord:
		found := 0
		for i, f := range t.fields {
			item := d.field(f.name, i)
			if !f.typ.holds(item) {
				return false
			}
			if item != nullDatum {
				found++
			}
		}
		return found == len(d.items)
	}
	return t.wide || !d.typ.wide
}

func typeOf(d *datum) *typ {
	switch d.typ.kind {
	case kindRecord:
		t := &typ{kind: kindRecord}
		for i := range d.items {
			t.fields = append(t.fields, field{name: string(d.items[i].key), typ: typeOf(&d.items[i])})
		}
		return t
	case kindArray:
		var elem *typ
		for i := range d.items {
			if elem == nil || !elem.holds(&d.items[i]) {
				elem = merge(elem, typeOf(&d.items[i]))
			}
		}
		if elem != nil {
			return &typ{kind: kindArray, elem: elem}
		}
	default:
	}
	return d.typ
}

func (d *datum) setWhole(n int64) {
	const exact = 1 << 53
	d.typ, d.n = longType, n
	if n > exact || n < -exact {
		d.typ = wideType
	}
}

// guess gives a CSV cell a type, but only one that keeps it exactly: 007 and
// 1.50 stay text. So does 1.0 in a key, whose category would become 1.
func (d *datum) guess(key bool) {
	var space [32]byte
	cell := d.bytes
	switch {
	case len(cell) == 0:
		d.typ = nullType
	case string(cell) == "true":
		d.typ, d.n = boolType, 1
	case string(cell) == "false":
		d.typ, d.n = boolType, 0
	case len(cell) > len(space) || cell[0] != '-' && (cell[0] < '0' || cell[0] > '9'):
	case !bytes.ContainsAny(cell, ".e"):
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil && bytes.Equal(strconv.AppendInt(space[:0], n, 10), cell) {
			d.setWhole(n)
		}
	default:
		f, err := strconv.ParseFloat(string(cell), 64)
		if err == nil && !math.IsInf(f, 0) && bytes.Equal(appendFloat(space[:0], f, 64), cell) &&
			(!key || bytes.Equal(codec.Value{Kind: codec.Float, Float: f}.AppendText(space[:0]), cell)) {
			d.typ, d.f = doubleType, f
		}
	}
}
