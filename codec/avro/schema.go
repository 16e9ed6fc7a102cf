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
	"fmt"
	"slices"

	twmb "github.com/twmb/avro"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// Schema is a parsed, self-contained writer schema. It is safe for concurrent use.
type Schema struct {
	parsed *twmb.Schema
	root   *avrotype.Type
	// record is root, or its record if root is a union of that and null. Otherwise it is nil.
	record *avrotype.Type
	origin string // where it came from, for messages
	// id is how records name it in a registry, such as "ID 7", or else "".
	id string
	// features is set in a result of [Schema.Enriched] that has a nullable feature.
	features *nullableFeatures
}

// Parse reads a schema that refers to no other. Mistakes that play no part in
// reading, such as a default that does not fit its type, are repaired.
func Parse(schemaJSON string) (*Schema, error) {
	parsed, err := avrotype.Parse(schemaJSON)
	if err != nil {
		return nil, err
	}
	return newSchema(parsed, ""), nil
}

func newSchema(parsed *twmb.Schema, origin string) *Schema {
	root := avrotype.Of(parsed)
	return &Schema{parsed: parsed, root: root, record: root.Row(), origin: origin}
}

// name is the full name of the schema's record, or else of its type.
func (s *Schema) name() string { return cmp.Or(s.record, s.root).String() }

// JSON returns the schema's text, with every type that it refers to defined in it.
func (s *Schema) JSON() string { return s.parsed.String() }

// Root returns a copy of the schema's parsed tree.
func (s *Schema) Root() *twmb.SchemaNode { return s.parsed.Root() }

// String names the schema for a message, such as "schema shop.Payment (ID 7)".
func (s *Schema) String() string {
	if s.origin == "" {
		return "schema " + s.name()
	}
	return fmt.Sprintf("schema %s (%s)", s.name(), s.origin)
}

// FieldNames lists the dotted names of the scalar fields, to suggest from. A
// record that contains itself is entered once, and the list stops at 10,000.
func (s *Schema) FieldNames() []string {
	const most = 10_000
	var names []string
	var walk func(n *avrotype.Type, name string, within []*avrotype.Type)
	visits := 0
	walk = func(n *avrotype.Type, name string, within []*avrotype.Type) {
		visits++
		switch {
		case visits > 2*most || len(names) == most || slices.Contains(within, n):
		case n.IsScalar():
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		default:
			for _, branch := range n.Branches {
				if branch.Kind == avrotype.Record {
					walk(branch, name, within)
				}
			}
			for _, f := range n.Fields {
				walk(f.Type, avrotype.Join(name, f.Name), append(within, n))
			}
		}
	}
	walk(s.root, "", nil)
	return names
}
