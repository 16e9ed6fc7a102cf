package avro

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
)

// Plan reads chosen fields from the records of one schema. It is safe for
// concurrent use.
type Plan struct {
	// Missing lists the fields that the schema has under no name or alias.
	// They scan as Null.
	Missing []string

	schema *Schema
	steps  []step
	width  int
}

// step reads one value. Records that hold a chosen field have no step of their
// own: their fields' steps stand in their place.
type step struct {
	node  *node
	depth int
	name  string // dotted, for messages
	// slots are the places that a chosen scalar goes to. A field can be asked
	// for twice, by name and by alias.
	slots []int
	// branches has the steps for each branch of a union that leads to a chosen field.
	branches [][]step
}

// wanted is a field to be found: rest is the part of its name still to resolve.
type wanted struct {
	slot int
	rest string
}

// Plan prepares to read the named fields. A dotted name reaches into nested
// records, through unions too, unless a field has exactly that name. A field
// may be named by one of its aliases.
func (s *Schema) Plan(fields []string) (*Plan, error) {
	if s.root.kind != kindRecord {
		return nil, fmt.Errorf("%v is not a record, so it has no fields to read", s)
	}
	p := &Plan{schema: s, width: len(fields)}
	var wants []wanted
	for slot, name := range fields {
		if s.root.has(name) {
			wants = append(wants, wanted{slot, name})
		} else {
			p.Missing = append(p.Missing, name)
		}
	}
	var err error
	if p.steps, err = compileFields(nil, s.root, "", 0, wants); err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	return p, nil
}

// find returns the field of a record that a name starts with, and the rest of
// the name. Exact matches come before nested ones, and names before aliases.
func (n *node) find(name string) (index int, rest string) {
	for _, nested := range []bool{false, true} {
		for _, byAlias := range []bool{false, true} {
			for i, f := range n.fields {
				names := []string{f.name}
				if byAlias {
					names = f.aliases
				}
				for _, own := range names {
					if !nested && own == name {
						return i, ""
					}
					if rest, ok := strings.CutPrefix(name, own+"."); nested && ok && f.node.has(rest) {
						return i, rest
					}
				}
			}
		}
	}
	return -1, ""
}

// has reports whether the name is a field of the record, or of one in the union.
func (n *node) has(name string) bool {
	index, _ := n.find(name)
	return name != "" && (index >= 0 || slices.ContainsFunc(n.branches, func(b *node) bool { return b.has(name) }))
}

func compileFields(steps []step, record *node, name string, depth int, wants []wanted) (_ []step, err error) {
	byField := make([][]wanted, len(record.fields))
	for _, w := range wants {
		if i, rest := record.find(w.rest); i >= 0 {
			byField[i] = append(byField[i], wanted{w.slot, rest})
		}
	}
	for i, f := range record.fields {
		if steps, err = compile(steps, f.node, join(name, f.name), depth+1, byField[i]); err != nil {
			return nil, err
		}
	}
	return steps, nil
}

func compile(steps []step, n *node, name string, depth int, wants []wanted) ([]step, error) {
	st := step{node: n, depth: depth, name: name}
	for _, w := range wants {
		if w.rest == "" {
			st.slots = append(st.slots, w.slot)
		}
	}
	switch {
	case len(st.slots) > 0 && !n.isScalar():
		return nil, fmt.Errorf("field %q can hold a record, array or map, which is not one value; "+
			"name a scalar field, such as one inside a record: %s.FIELD", name, name)
	case len(wants) == 0:
	case n.kind == kindRecord:
		return compileFields(steps, n, name, depth, wants)
	case n.kind == kindUnion:
		for _, branch := range n.branches {
			inBranch := slices.DeleteFunc(slices.Clone(wants), func(w wanted) bool { return w.rest != "" && !branch.has(w.rest) })
			branchSteps, err := compile(nil, branch, name, depth, inBranch)
			if err != nil {
				return nil, err
			}
			st.branches = append(st.branches, branchSteps)
		}
	}
	return append(steps, st), nil
}

// Scan checks that body is exactly one record, and fills values with the
// plan's fields, in order. A field under a null record, or in another branch
// of a union, is Null. Errors are *[RecordError].
//
// The values' text must not be changed. It points into body, the schema, or
// scratch, to which decimals and UUIDs are appended and which is returned.
// Only a decimal of more than 64 bits allocates.
func (p *Plan) Scan(body []byte, values []codec.Value, scratch []byte) ([]byte, error) {
	clear(values[:p.width])
	s := scanner{data: body}
	scratch, failedAt := s.run(p.steps, values, scratch)
	return scratch, s.finish(p.schema, failedAt)
}

func (s *scanner) run(steps []step, values []codec.Value, scratch []byte) (_ []byte, failedAt string) {
	for i := range steps {
		switch st := &steps[i]; {
		case st.branches != nil:
			if branch, ok := s.choice(len(st.branches)); ok {
				if scratch, failedAt = s.run(st.branches[branch], values, scratch); failedAt != "" {
					return scratch, failedAt
				}
			}
		case st.slots == nil:
			s.skip(st.node, st.depth)
		default:
			v := &values[st.slots[0]]
			scratch = s.scalar(st.node, v, scratch)
			for _, slot := range st.slots[1:] {
				values[slot] = *v
			}
		}
		if s.problem != "" {
			return scratch, steps[i].name
		}
	}
	return scratch, ""
}
