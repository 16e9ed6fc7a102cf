package avro

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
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
	typ   *avrotype.Type
	depth int
	name  string // dotted, for messages
	// slots are the places that a chosen scalar goes to. A field can be asked
	// for twice, by name and by alias.
	slots []int
	// branches has the steps for each branch of a union that leads to a chosen field.
	// In a map, it has those for the value of each of keys.
	branches [][]step
	keys     []string
}

// wanted is a field to be found: rest is the part of its name still to resolve.
type wanted struct {
	slot int
	rest string
	// reach is how far a name may go.
	reach reach
}

// reach is what a dotted name may lead into.
type reach int

const (
	intoRecords reach = iota
	intoMaps          // as well
)

// Plan prepares to read the named fields. A dotted name reaches into nested
// records, through unions too, unless a field has exactly that name. A field
// may be named by one of its aliases.
//
// Journals replay with these rules, so they never change. [Schema.PlanLoosely] finds more.
func (s *Schema) Plan(fields []string) (*Plan, error) { return s.plan(fields, intoRecords) }

func (s *Schema) plan(fields []string, furthest reach) (*Plan, error) {
	if s.record == nil {
		return nil, fmt.Errorf("%v is not a record, so it has no fields to read", s)
	}
	p := &Plan{schema: s, width: len(fields)}
	var wants []wanted
	for slot, name := range fields {
		switch {
		case hasField(s.record, name, intoRecords):
			wants = append(wants, wanted{slot, name, intoRecords})
		case hasField(s.record, name, furthest):
			wants = append(wants, wanted{slot, name, furthest})
		default:
			p.Missing = append(p.Missing, name)
		}
	}
	var err error
	p.steps, err = compileFields(nil, s.record, "", 0, wants)
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	return p, nil
}

// PlanLoosely is [Schema.Plan], but a name that Plan does not find is matched as
// a file's columns are: in any letter case, and ignoring spaces around the
// field's name. A name that then matches two fields is an error. A dotted name
// also reaches a map's entry, which is Null where the map lacks it.
func (s *Schema) PlanLoosely(fields []string) (*Plan, error) {
	spelled := slices.Clone(fields)
	for i, name := range fields {
		if s.record == nil || hasField(s.record, name, intoRecords) {
			continue
		}
		path, err := s.record.Locate(name)
		if err != nil {
			return nil, fmt.Errorf("%v: %w", s, err)
		}
		if path != nil {
			spelled[i] = path.String()
		}
	}
	return s.plan(spelled, intoMaps)
}

// findField returns the field of a record that a name starts with, or -1, and the
// rest of the name. Whole names come before nested ones, and names before aliases.
func findField(record *avrotype.Type, name string, reach reach) (index int, rest string) {
	ownName := func(f avrotype.Field) []string { return []string{f.Name} }
	aliases := func(f avrotype.Field) []string { return f.Aliases }
	spellings := []func(avrotype.Field) []string{ownName, aliases}

	for _, namesOf := range spellings {
		for i, f := range record.Fields {
			if slices.Contains(namesOf(f), name) {
				return i, ""
			}
		}
	}
	for _, namesOf := range spellings {
		for i, f := range record.Fields {
			for _, own := range namesOf(f) {
				if rest, ok := strings.CutPrefix(name, own+"."); ok && hasField(f.Type, rest, reach) {
					return i, rest
				}
			}
		}
	}
	return -1, ""
}

// hasField reports whether the name is a field of the record, or of one in the union.
func hasField(t *avrotype.Type, name string, reach reach) bool {
	if t.Kind == avrotype.Map && reach == intoMaps {
		key, rest := t.CutKey(name)
		return key != "" && (rest == "" || hasField(t.Items, rest, reach))
	}
	index, _ := findField(t, name, reach)
	return name != "" && (index >= 0 || slices.ContainsFunc(t.Branches, func(b *avrotype.Type) bool { return hasField(b, name, reach) }))
}

func compileFields(steps []step, record *avrotype.Type, name string, depth int, wants []wanted) (_ []step, err error) {
	byField := make([][]wanted, len(record.Fields))
	for _, w := range wants {
		if i, rest := findField(record, w.rest, w.reach); i >= 0 {
			byField[i] = append(byField[i], wanted{w.slot, rest, w.reach})
		}
	}
	for i, f := range record.Fields {
		steps, err = compile(steps, f.Type, avrotype.Join(name, f.Name), depth+1, byField[i])
		if err != nil {
			return nil, err
		}
	}
	return steps, nil
}

func compile(steps []step, t *avrotype.Type, name string, depth int, wants []wanted) ([]step, error) {
	st := step{typ: t, depth: depth, name: name}
	for _, w := range wants {
		if w.rest == "" {
			st.slots = append(st.slots, w.slot)
		}
	}
	switch {
	case len(st.slots) > 0 && !t.IsSingle():
		return nil, fmt.Errorf("field %q can hold a record, array or map, which is not one value; "+
			"name a scalar field, such as one inside a record or a map: %s.FIELD", name, name)
	case len(wants) == 0:
	case t.Kind == avrotype.Record:
		if st.slots != nil { // a decimal, whose step only looks ahead
			steps = append(steps, st)
		}
		return compileFields(steps, t, name, depth, wants)
	case t.Kind == avrotype.Map:
		if err := st.compileEntries(wants); err != nil {
			return nil, err
		}
	case t.Kind == avrotype.Union:
		for _, branch := range t.Branches {
			inBranch := slices.DeleteFunc(slices.Clone(wants), func(w wanted) bool { return w.rest != "" && !hasField(branch, w.rest, w.reach) })
			branchSteps, err := compile(nil, branch, name, depth, inBranch)
			if err != nil {
				return nil, err
			}
			st.branches = append(st.branches, branchSteps)
		}
	}
	return append(steps, st), nil
}

func (st *step) compileEntries(wants []wanted) error {
	byKey := map[string][]wanted{}
	for _, w := range wants {
		key, rest := st.typ.CutKey(w.rest)
		byKey[key] = append(byKey[key], wanted{w.slot, rest, w.reach})
	}
	st.keys = slices.Sorted(maps.Keys(byKey))
	for _, key := range st.keys {
		steps, err := compile(nil, st.typ.Items, avrotype.Join(st.name, key), st.depth+1, byKey[key])
		if err != nil {
			return err
		}
		st.branches = append(st.branches, steps)
	}
	return nil
}

// Scan checks that body is exactly one record, and fills values with the
// plan's fields, in order. A field under a null record, or in another branch
// of a union, is Null. A body that is null as a whole is refused. Errors are
// *[RecordError].
//
// The values' text must not be changed. It points into body, the schema, or
// scratch, to which decimals and UUIDs are appended and which is returned.
// Only a decimal of more than 64 bits allocates.
func (p *Plan) Scan(body []byte, values []codec.Value, scratch []byte) ([]byte, error) {
	clear(values[:p.width])
	scan := avrowire.NewScanner(body)
	if root := p.schema.root; root.Kind == avrotype.Union {
		if i, ok := scan.Choice(len(root.Branches)); ok && root.Branches[i].Kind == avrotype.Null {
			return scratch, recordErrorf("the record is null, which %v allows, so it has no fields to read", p.schema)
		}
	}
	scratch, failedAt := runSteps(&scan, p.steps, values, scratch)
	return scratch, p.schema.scanError(&scan, failedAt)
}

func runSteps(scan *avrowire.Scanner, steps []step, values []codec.Value, scratch []byte) (_ []byte, failedAt string) {
	for i := range steps {
		st := &steps[i]
		switch {
		case st.typ.Kind == avrotype.String:
			// Most fields are, and this saves each two calls.
			text := scan.Sized()
			for _, slot := range st.slots {
				values[slot].Kind = codec.Text
				values[slot].Text = text
			}
		case st.keys != nil:
			scratch = runEntries(scan, st, values, scratch)
		case st.branches != nil:
			if branch, ok := scan.Choice(len(st.branches)); ok {
				scratch, failedAt = runSteps(scan, st.branches[branch], values, scratch)
				if failedAt != "" {
					return scratch, failedAt
				}
			}
		case st.slots == nil:
			scan.Skip(st.typ, st.depth)
		default:
			v := &values[st.slots[0]]
			if st.typ.Kind == avrotype.Record {
				scratch = peekDecimal(scan, st.typ, v, scratch)
			} else {
				scratch = scan.Scalar(st.typ, v, scratch)
			}
			for _, slot := range st.slots[1:] {
				values[slot] = *v
			}
		}
		if scan.Problem() != nil {
			return scratch, st.name
		}
	}
	return scratch, ""
}

// peekDecimal leaves the scanner before the record, whose fields have steps of their own.
func peekDecimal(scan *avrowire.Scanner, t *avrotype.Type, v *codec.Value, scratch []byte) []byte {
	ahead := *scan
	scratch = ahead.VariableDecimal(t, v, scratch)
	if problem := ahead.Problem(); problem != nil {
		scan.Fail(problem)
	}
	return scratch
}

// runEntries reads a map. Of two entries with one key, the last counts.
func runEntries(scan *avrowire.Scanner, st *step, values []codec.Value, scratch []byte) []byte {
	if !scan.Enter(st.depth) {
		return scratch
	}
	scan.EachItem(st.typ, func(key []byte) {
		for i, wanted := range st.keys {
			if wanted == string(key) {
				clearSlots(st.branches[i], values)
				scratch, _ = runSteps(scan, st.branches[i], values, scratch)
				return
			}
		}
		scan.Skip(st.typ.Items, st.depth+1)
	})
	return scratch
}

func clearSlots(steps []step, values []codec.Value) {
	for i := range steps {
		for _, slot := range steps[i].slots {
			values[slot] = codec.Value{}
		}
		for _, branch := range steps[i].branches {
			clearSlots(branch, values)
		}
	}
}
