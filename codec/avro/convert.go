package avro

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/streamenc/streamenc/codec"
)

// Converter rewrites the records of one schema in another, matching fields by
// name or alias. It is for rows from files, so it goes further than Avro's
// schema resolution: text becomes a number, time, decimal or symbol, and the
// column merchant.id fills the field id of the record merchant. It never drops
// or rounds a value, but for a number to the nearest float or double, and text
// to a time in whole microseconds. It is safe for concurrent use.
type Converter struct {
	from, to *Schema
	times    codec.TimeOptions
	zone     *time.Location
	// encoder has the canonical schema, without logical types or defaults:
	// goavro would cut decimals short, and round long defaults, without a word.
	encoder *goavro.Codec
}

// NewConverter prepares to convert. Times says how to read text as a time.
func NewConverter(from, to *Schema, times codec.TimeOptions) (*Converter, error) {
	encoder, err := goavro.NewCodec(string(to.parsed.Canonical()))
	if err != nil {
		return nil, fmt.Errorf("records of %v cannot be built: %w", to, err)
	}
	zone, err := time.LoadLocation(times.Zone)
	return &Converter{from, to, times, zone, encoder}, err
}

// Append appends the converted record. An error names the field at fault.
func (c *Converter) Append(dst, body []byte) ([]byte, error) {
	s := scanner{data: body}
	tree := s.tree(c.from.root, 0)
	if err := s.finish(c.from, ""); err != nil {
		return dst, err
	}
	native, err := c.convert(tree, c.to.root, "")
	if err != nil {
		return dst, err
	}
	return c.encoder.BinaryFromNative(dst, native)
}

// A tree is a decoded value: nil, a leaf, a list of trees, or the entries of a
// record or map. Unions leave no trace.
type (
	leaf struct {
		codec.Value
		node *node
		// raw is the leaf's bytes, which keep what a Value cannot: nanoseconds.
		raw []byte
	}
	entry struct {
		names []string // its own, then its aliases
		tree  any
	}
)

func (s *scanner) tree(n *node, depth int) any {
	switch {
	case n.kind == kindNull:
		return nil
	case n.kind == kindUnion:
		if i, ok := s.choice(len(n.branches)); ok {
			return s.tree(n.branches[i], depth)
		}
		return nil
	case n.kind < kindRecord:
		l, start := leaf{node: n}, s.at
		s.scalar(n, &l.Value, nil)
		l.raw = s.data[start:s.at]
		return l
	case !s.enter(depth):
		return nil
	case n.kind == kindArray:
		var items []any
		s.eachItem(n, func([]byte) { items = append(items, s.tree(n.items, depth+1)) })
		return items
	}
	var entries []entry
	for _, f := range n.fields {
		if n.empty {
			s.countEmpty(1)
		}
		entries = append(entries, entry{append([]string{f.name}, f.aliases...), s.tree(f.node, depth+1)})
	}
	if n.kind == kindMap {
		s.eachItem(n, func(key []byte) { entries = append(entries, entry{[]string{string(key)}, s.tree(n.items, depth+1)}) })
	}
	return entries
}

func problem(path, format string, args ...any) error {
	return &codec.FieldError{Field: path, Problem: fmt.Sprintf(format, args...)}
}

// convert returns a tree in the form that goavro encodes as the type.
func (c *Converter) convert(tree any, to *node, path string) (any, error) {
	if to.kind == kindUnion {
		return c.convertUnion(tree, to, path)
	}
	switch tree := tree.(type) {
	case nil:
		switch to.kind {
		case kindNull:
			return nil, nil
		case kindString:
			return "", nil // an empty cell, and the same category as null
		default:
			return nil, problem(path, "it is empty, but its type, %s, is not nullable", to.name)
		}
	case leaf:
		if to.kind >= kindRecord {
			break
		}
		native, err := c.convertLeaf(tree, to)
		if err != nil {
			return nil, problem(path, "%.64q %v", tree.AppendText(nil), err)
		}
		return native, nil
	case []any:
		if to.kind != kindArray {
			break
		}
		items := make([]any, len(tree))
		for i, item := range tree {
			var err error
			if items[i], err = c.convert(item, to.items, path); err != nil {
				return nil, err
			}
		}
		return items, nil
	case []entry:
		if to.kind == kindRecord {
			return c.convertRecord(tree, to, path)
		}
		if to.kind == kindMap {
			return c.convertMap(tree, to, path)
		}
	}
	return nil, problem(path, "its value does not have the shape of its type, %s", to.name)
}

func (c *Converter) convertUnion(tree any, to *node, path string) (any, error) {
	isNull := func(n *node) bool { return n.kind == kindNull }
	nullable := slices.ContainsFunc(to.branches, isNull)
	if nullable && tree == nil {
		return nil, nil
	}
	// The value's own type goes first, so that in ["string", "long"] a long stays one.
	branches := slices.DeleteFunc(slices.Clone(to.branches), isNull)
	if l, ok := tree.(leaf); ok {
		if i := slices.IndexFunc(branches, func(n *node) bool { return n.kind == l.node.kind }); i > 0 {
			branches[0], branches[i] = branches[i], branches[0]
		}
	}
	var first error
	for _, branch := range branches {
		native, err := c.convert(tree, branch, path)
		if err == nil {
			return goavro.Union(branch.name, native), nil
		}
		first = cmp.Or(first, err)
	}
	if nullable && isBlank(tree, true) {
		return nil, nil
	}
	return nil, cmp.Or(first, problem(path, "it has a value, but its type is null"))
}

// isBlank reports whether a tree holds nothing but nulls and empty text, and
// if spelled is set, words for null such as NA.
func isBlank(tree any, spelled bool) bool {
	switch tree := tree.(type) {
	case leaf:
		return tree.Kind == codec.Text && (len(tree.Text) == 0 || spelled && codec.IsMissing(bytes.TrimSpace(tree.Text)))
	case []entry:
		return !slices.ContainsFunc(tree, func(e entry) bool { return !isBlank(e.tree, spelled) })
	default:
		return tree == nil
	}
}

func (c *Converter) convertMap(entries []entry, to *node, path string) (any, error) {
	natives := make(map[string]any, len(entries))
	for _, e := range entries {
		// JSON objects are read as records, with null for the keys of other rows.
		key := e.names[len(e.names)-1]
		if e.tree == nil && to.items.kind != kindUnion {
			continue
		}
		var err error
		if natives[key], err = c.convert(e.tree, to.items, join(path, key)); err != nil {
			return nil, err
		}
	}
	return natives, nil
}

func (c *Converter) convertRecord(entries []entry, to *node, path string) (any, error) {
	trees, err := assign(entries, to, path)
	if err != nil {
		return nil, err
	}
	natives := make(map[string]any, len(to.fields))
	for i, f := range to.fields {
		tree, given := trees[i]
		if !given && f.hasDefault {
			natives[f.name], err = convertDefault(f.fallback, f.node)
		} else if !given && f.node.kind == kindString {
			err = problem(join(path, f.name), "the row lacks it, and it has no default")
		} else {
			natives[f.name], err = c.convert(tree, f.node, join(path, f.name))
		}
		if err != nil {
			return nil, err
		}
	}
	return natives, nil
}

// assign returns the tree for each of a record's fields that has one, by index.
func assign(entries []entry, to *node, path string) (map[int]any, error) {
	trees, nested := map[int]any{}, map[int][]entry{}
	for _, e := range entries {
		index, rest := -1, ""
		for _, name := range e.names {
			if index, rest = to.find(name); index >= 0 {
				break
			}
		}
		switch _, taken := trees[index]; {
		case index < 0 && isBlank(e.tree, false):
		case index < 0 || taken:
			return nil, problem(join(path, e.names[len(e.names)-1]), "the schema has no field for it, so it would be lost")
		case rest == "":
			trees[index] = e.tree
		default:
			nested[index] = append(nested[index], entry{[]string{rest}, e.tree})
		}
	}
	for _, index := range slices.Sorted(maps.Keys(nested)) {
		if trees[index] != nil {
			return nil, problem(join(path, to.fields[index].name), "it is given both whole and as dotted columns")
		}
		trees[index] = nested[index]
	}
	return trees, nil
}

var errDefault = errors.New("a default in the schema does not fit its type")

// convertDefault turns a default, as twmb/avro gives it, into goavro's form.
// They differ only in that goavro wants the branch of each union named.
func convertDefault(value any, to *node) (_ any, err error) {
	if value == nil {
		return nil, nil
	}
	switch object, _ := value.(map[string]any); to.kind {
	case kindUnion:
		for _, branch := range to.branches {
			if goTypes[branch.kind] == fmt.Sprintf("%T", value) {
				native, err := convertDefault(value, branch)
				return goavro.Union(branch.name, native), err
			}
		}
		return nil, errDefault
	case kindArray:
		items, _ := value.([]any)
		items = slices.Clone(items)
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = convertDefault(items[i], to.items)
		}
		return items, err
	case kindMap:
		natives := map[string]any{}
		for key, item := range object {
			if natives[key], err = convertDefault(item, to.items); err != nil {
				return nil, err
			}
		}
		return natives, nil
	case kindRecord:
		natives := map[string]any{}
		for _, f := range to.fields {
			item, given := object[f.name]
			if !given {
				item = f.fallback
			}
			if natives[f.name], err = convertDefault(item, f.node); err != nil {
				return nil, err
			}
		}
		return natives, nil
	default:
		return value, nil
	}
}

// goTypes are the types of defaults, which tell a union's branches apart.
var goTypes = map[kind]string{
	kindBoolean: "bool", kindInt: "int32", kindLong: "int64", kindFloat: "float32", kindDouble: "float64",
	kindString: "string", kindEnum: "string", kindBytes: "[]uint8", kindFixed: "[]uint8",
	kindArray: "[]interface {}", kindMap: "map[string]interface {}", kindRecord: "map[string]interface {}",
}
