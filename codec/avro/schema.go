// Package avro reads and extends the Avro records on Kafka topics without
// building them in memory.
//
// A [Catalog] finds a record's [Schema] from its framing. A [Plan] checks the
// record and slices out the few fields that are needed. As a record is its
// fields end to end, the output is then a new frame, the input's own bytes and
// [AppendFeatures]: fields of any type pass through untouched.
package avro

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	twmb "github.com/twmb/avro"
)

// Schema is a parsed, self-contained writer schema. It is safe for concurrent use.
type Schema struct {
	parsed *twmb.Schema
	root   *node
	origin string // where it came from, for messages
}

// laxNames accepts the names that some writers allow and the specification does not.
var laxNames = twmb.WithLaxNames(nil)

// Parse reads a schema that refers to no other.
func Parse(schemaJSON string) (*Schema, error) {
	parsed, err := twmb.Parse(repairDefaults(schemaJSON), laxNames)
	if err != nil {
		return nil, err
	}
	return newSchema(parsed, ""), nil
}

func newSchema(parsed *twmb.Schema, origin string) *Schema {
	return &Schema{parsed: parsed, root: namedNodes{}.build(parsed.Root(), ""), origin: origin}
}

// repairDefaults drops "default": null from fields that cannot be null. Java's
// Avro long allowed it, so registries hold such schemas, and a writer's
// defaults play no part in reading. Any other text is returned as it is.
func repairDefaults(schemaJSON string) string {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(schemaJSON))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil || !dropNullDefaults(tree) {
		return schemaJSON // the parser explains bad JSON better
	}
	repaired, _ := json.Marshal(tree) // it came from JSON
	return string(repaired)
}

func dropNullDefaults(tree any) (dropped bool) {
	switch tree := tree.(type) {
	case []any:
		for _, item := range tree {
			dropped = dropNullDefaults(item) || dropped
		}
	case map[string]any:
		if value, ok := tree["default"]; ok && value == nil && !allowsNull(tree["type"]) {
			delete(tree, "default")
			dropped = true
		}
		for _, key := range []string{"type", "fields", "items", "values"} {
			dropped = dropNullDefaults(tree[key]) || dropped
		}
	}
	return dropped
}

func allowsNull(typ any) bool {
	switch typ := typ.(type) {
	case []any:
		return slices.ContainsFunc(typ, allowsNull)
	case map[string]any:
		return allowsNull(typ["type"])
	default:
		return typ == "null"
	}
}

// JSON returns the schema's text, with every type that it refers to defined in it.
func (s *Schema) JSON() string { return s.parsed.String() }

// Root returns a copy of the schema's parsed tree.
func (s *Schema) Root() *twmb.SchemaNode { return s.parsed.Root() }

// String names the schema for a message, such as "schema shop.Payment (ID 7)".
func (s *Schema) String() string {
	if s.origin == "" {
		return "schema " + s.root.name
	}
	return fmt.Sprintf("schema %s (%s)", s.root.name, s.origin)
}

// FieldNames lists the dotted names of the scalar fields, to suggest from. A
// record that contains itself is entered once, and the list stops at 10,000.
func (s *Schema) FieldNames() []string {
	const most = 10_000
	var names []string
	var walk func(n *node, name string, within []*node)
	visits := 0
	walk = func(n *node, name string, within []*node) {
		switch visits++; {
		case visits > 2*most || len(names) == most || slices.Contains(within, n):
		case n.isScalar():
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		default:
			for _, branch := range n.branches {
				if branch.kind == kindRecord {
					walk(branch, name, within)
				}
			}
			for _, f := range n.fields {
				walk(f.node, join(name, f.name), append(within, n))
			}
		}
	}
	walk(s.root, "", nil)
	return names
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// kind is how a value is laid out. Scalars come before kindRecord.
type kind uint8

const (
	kindNull kind = iota
	kindBoolean
	kindInt
	kindLong
	kindFloat
	kindDouble
	kindString
	kindBytes
	kindFixed
	kindEnum
	kindRecord
	kindArray
	kindMap
	kindUnion
)

var kindNames = strings.Fields("null boolean int long float double string bytes fixed enum record array map union")

// logical is a logical type that changes what a value means here. The others,
// such as time-millis, read as the type that they annotate.
type logical uint8

const (
	plain logical = iota
	decimal
	uuidBytes
	date
	millis
	micros
	nanos
)

var logicalNames = map[string]logical{
	"decimal": decimal, "uuid": uuidBytes, "date": date,
	"timestamp-millis": millis, "timestamp-micros": micros, "timestamp-nanos": nanos,
}

// node is a type with its references resolved, so a recursive type is a cycle.
type node struct {
	kind    kind
	logical logical
	local   bool // a timestamp with no zone
	// empty marks a type whose values take no bytes: null, and records of such.
	empty bool

	name                   string // the full name, or else the kind's
	size, precision, scale int
	symbols                [][]byte
	fields                 []field
	items                  *node // of an array or map
	branches               []*node
}

type field struct {
	name       string
	aliases    []string
	node       *node
	fallback   any // the default
	hasDefault bool
}

// isScalar reports whether every value of the type fits a codec.Value.
func (n *node) isScalar() bool {
	if n.kind == kindUnion {
		return !slices.ContainsFunc(n.branches, func(b *node) bool { return b.kind >= kindRecord })
	}
	return n.kind < kindRecord
}

// namedNodes holds the named types met so far, by full name.
type namedNodes map[string]*node

func (named namedNodes) build(from *twmb.SchemaNode, namespace string) *node {
	k := slices.Index(kindNames, from.Type)
	if from.Type == "error" {
		k = int(kindRecord)
	}
	// A reference may be spelled like a kind: nothing stops a type being named "map".
	defines := k >= 0 && (kind(k) < kindFixed || from.Name != "" || from.Items != nil || from.Values != nil || from.Branches != nil)
	if !defines {
		return cmp.Or(named[join(namespace, from.Type)], named[from.Type], named[strings.TrimPrefix(from.Type, ".")])
	}

	n := &node{kind: kind(k), name: kindNames[k], size: from.Size, precision: from.Precision, scale: from.Scale}
	if from.OkLogicalType() && from.Scale <= maxScale && n.kind != kindString {
		name, local := strings.CutPrefix(from.LogicalType, "local-")
		n.logical, n.local = logicalNames[name], local
	}
	if n.kind == kindFixed || n.kind == kindEnum || n.kind == kindRecord {
		n.name, namespace = fullName(from)
		named[n.name] = n
	}
	switch n.kind {
	case kindNull, kindFixed:
		n.empty = n.kind == kindNull || n.size == 0
	case kindEnum:
		for _, symbol := range from.Symbols {
			n.symbols = append(n.symbols, slices.Clip([]byte(symbol)))
		}
	case kindRecord:
		for i := range from.Fields {
			f := &from.Fields[i]
			n.fields = append(n.fields, field{f.Name, f.Aliases, named.build(&f.Type, namespace), f.Default, f.HasDefault})
		}
		n.empty = !slices.ContainsFunc(n.fields, func(f field) bool { return !f.node.empty })
	case kindArray:
		n.items = named.build(from.Items, namespace)
	case kindMap:
		n.items = named.build(from.Values, namespace)
	case kindUnion:
		for i := range from.Branches {
			n.branches = append(n.branches, named.build(&from.Branches[i], namespace))
		}
	}
	return n
}

func fullName(n *twmb.SchemaNode) (name, namespace string) {
	if dot := strings.LastIndexByte(n.Name, '.'); dot >= 0 {
		return join(n.Name[:dot], n.Name[dot+1:]), n.Name[:dot]
	}
	return join(n.Namespace, n.Name), n.Namespace
}
