package avro

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
)

// Converter rewrites the records of one schema in another, matching fields by
// name or alias, or failing that in any letter case. It is for rows from files,
// so it goes further than Avro's schema resolution: text becomes a number, time,
// decimal or symbol, and the column merchant.id fills the field id of the record
// merchant. It never drops or rounds a value, but for a number to the nearest
// float or double, and text to a time in whole microseconds. It is safe for
// concurrent use.
type Converter struct {
	from, to *Schema
	times    codec.TimeOptions
	zone     *time.Location
}

// NewConverter prepares to convert. Times says how to read text as a time.
func NewConverter(from, to *Schema, times codec.TimeOptions) (*Converter, error) {
	zone, err := time.LoadLocation(times.Zone)
	return &Converter{from: from, to: to, times: times, zone: zone}, err
}

// Append appends the converted record. An error names the field at fault.
func (c *Converter) Append(dst, body []byte) ([]byte, error) {
	scan := avrowire.NewScanner(body)
	tree := readTree(&scan, c.from.root, 0)
	if err := c.from.scanError(&scan, ""); err != nil {
		return dst, err
	}
	converted, err := c.appendTree(dst, tree, c.to.root, "")
	if err != nil {
		return dst, err
	}
	return converted, nil
}

func fieldErrorf(path, format string, args ...any) error {
	return &codec.FieldError{Field: path, Problem: fmt.Sprintf(format, args...)}
}

// appendTree appends a tree as a value of the type. Path names it in errors.
func (c *Converter) appendTree(dst []byte, tree any, to *avrotype.Type, path string) ([]byte, error) {
	if to.Kind == avrotype.Union {
		return c.appendUnion(dst, tree, to, path)
	}
	switch tree := tree.(type) {
	case nil:
		switch to.Kind {
		case avrotype.Null:
			return dst, nil
		case avrotype.String:
			return avrowire.AppendBytes(dst, nil), nil // an empty cell, and the same category as null
		default:
			return nil, fieldErrorf(path, "it is empty, but its type, %v, is not nullable", to)
		}
	case leaf:
		if to.Kind.IsNested() {
			break
		}
		dst, err := c.appendLeaf(dst, tree, to)
		if err != nil {
			return nil, fieldErrorf(path, "%.64q %v", tree.AppendText(nil), err)
		}
		return dst, nil
	case []any:
		if to.Kind == avrotype.Array {
			return appendItems(dst, tree, func(dst []byte, item any) ([]byte, error) { return c.appendTree(dst, item, to.Items, path) })
		}
	case []entry:
		if to.Kind == avrotype.Record {
			return c.appendRecord(dst, tree, to, path)
		}
		if to.Kind == avrotype.Map {
			return c.appendMap(dst, tree, to, path)
		}
	}
	return nil, fieldErrorf(path, "its value does not have the shape of its type, %v", to)
}

// appendItems appends the items of an array or map as one block.
func appendItems[T any](dst []byte, items []T, appendItem func([]byte, T) ([]byte, error)) (_ []byte, err error) {
	if len(items) > 0 {
		dst = binary.AppendVarint(dst, int64(len(items)))
	}
	for _, item := range items {
		dst, err = appendItem(dst, item)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, 0), nil
}

func nullBranch(union *avrotype.Type) int {
	return slices.IndexFunc(union.Branches, func(b *avrotype.Type) bool { return b.Kind == avrotype.Null })
}

func (c *Converter) appendUnion(dst []byte, tree any, to *avrotype.Type, path string) ([]byte, error) {
	null := nullBranch(to)
	if null >= 0 && tree == nil {
		return binary.AppendVarint(dst, int64(null)), nil
	}
	var order []int
	for i := range to.Branches {
		if i != null {
			order = append(order, i)
		}
	}
	// The value's own type goes first, so that in ["string", "long"] a long stays one.
	if l, ok := tree.(leaf); ok {
		if own := slices.IndexFunc(order, func(i int) bool { return to.Branches[i].Kind == l.typ.Kind }); own > 0 {
			order[0], order[own] = order[own], order[0]
		}
	}
	var firstErr error
	for _, i := range order {
		converted, err := c.appendTree(binary.AppendVarint(dst, int64(i)), tree, to.Branches[i], path)
		if err == nil {
			return converted, nil
		}
		firstErr = cmp.Or(firstErr, err)
	}
	// A blank field is null. A blank row is not: its error says more than a null record would.
	if null >= 0 && to != c.to.root && holdsOnly(tree, isNullText) {
		return binary.AppendVarint(dst, int64(null)), nil
	}
	return nil, cmp.Or(firstErr, fieldErrorf(path, "it has a value, but its type is null"))
}

func (c *Converter) appendMap(dst []byte, entries []entry, to *avrotype.Type, path string) ([]byte, error) {
	if to.Items.Kind != avrotype.Union {
		// JSON objects are read as records, with null for the keys of other rows.
		entries = slices.DeleteFunc(slices.Clone(entries), func(e entry) bool { return e.tree == nil })
	}
	return appendItems(dst, entries, func(dst []byte, e entry) ([]byte, error) {
		key := e.fileName()
		return c.appendTree(avrowire.AppendBytes(dst, []byte(key)), e.tree, to.Items, avrotype.Join(path, key))
	})
}

func (c *Converter) appendRecord(dst []byte, entries []entry, to *avrotype.Type, path string) ([]byte, error) {
	trees, err := assign(entries, to, path)
	if err != nil {
		return nil, err
	}
	for i, f := range to.Fields {
		tree, given := trees[i]
		switch {
		case !given && f.HasDefault:
			dst, err = appendDefault(dst, f.Default, f.Type)
		case !given && f.Type.Kind == avrotype.String:
			err = fieldErrorf(avrotype.Join(path, f.Name), "the row lacks it, and it has no default")
		default:
			dst, err = c.appendTree(dst, tree, f.Type, avrotype.Join(path, f.Name))
		}
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// assign returns the tree for each of a record's fields that has one, by index.
func assign(entries []entry, to *avrotype.Type, path string) (map[int]any, error) {
	trees := map[int]any{}
	nested := map[int][]entry{}
	// place gives an entry to a field, or to the field rest inside it, if that is still free.
	place := func(e entry, index int, rest string) bool {
		if _, taken := trees[index]; index < 0 || taken {
			return false
		}
		if rest == "" {
			trees[index] = e.tree
		} else {
			nested[index] = append(nested[index], entry{[]string{rest}, e.tree})
		}
		return true
	}
	noField := func(e entry) error {
		return fieldErrorf(avrotype.Join(path, e.fileName()), "the schema has no field for it, so it would be lost")
	}

	var inexact []entry
	for _, e := range entries {
		index, rest := findExactly(to, e.names)
		if index < 0 {
			inexact = append(inexact, e)
		} else if !place(e, index, rest) {
			return nil, noField(e)
		}
	}
	for _, e := range inexact {
		index, rest := findLoosely(to, e.names)
		if !place(e, index, rest) && !holdsOnly(e.tree, isEmptyText) {
			return nil, noField(e)
		}
	}
	for _, index := range slices.Sorted(maps.Keys(nested)) {
		if trees[index] != nil {
			return nil, fieldErrorf(avrotype.Join(path, to.Fields[index].Name), "it is given both whole and as dotted columns")
		}
		trees[index] = nested[index]
	}
	return trees, nil
}

// findExactly is findField for the first of the names that the record has.
func findExactly(record *avrotype.Type, names []string) (index int, rest string) {
	for _, name := range names {
		if index, rest := findField(record, name, intoRecords); index >= 0 {
			return index, rest
		}
	}
	return -1, ""
}

// findLoosely is findExactly in any letter case. A name that could be two fields is neither.
func findLoosely(record *avrotype.Type, names []string) (index int, rest string) {
	for _, name := range names {
		if path, err := record.Locate(strings.TrimSpace(name)); path != nil && err == nil {
			return path[0].Index, path[1:].String()
		}
	}
	return -1, ""
}
