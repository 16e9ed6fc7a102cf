package avrotype

import (
	"fmt"
	"slices"
	"strings"
)

// matchers are the ways in which a field can answer to a name, best first.
// Warehouses change the case of column names, and people leave spaces after them.
var matchers = []func(f Field, name string) bool{
	func(f Field, name string) bool { return f.Name == name },
	func(f Field, name string) bool { return slices.Contains(f.Aliases, name) },
	func(f Field, name string) bool { return strings.EqualFold(strings.TrimSpace(f.Name), name) },
}

// Matches returns the indexes of the record's fields that answer best to the name.
func (t *Type) Matches(name string) (found []int) {
	for _, match := range matchers {
		for i, f := range t.Fields {
			if match(f, name) {
				found = append(found, i)
			}
		}
		if found != nil {
			break
		}
	}
	return found
}

// Step is one field, or one entry of a map, on the way from a record to a value.
type Step struct {
	// Index is -1 for an entry, whose Name is its key.
	Index int
	Name  string
	Type  *Type
}

// IsEntry reports whether the step goes into a map.
func (s Step) IsEntry() bool { return s.Index < 0 }

func (t *Type) step(index int) Step {
	return Step{Index: index, Name: t.Fields[index].Name, Type: t.Fields[index].Type}
}

// Path leads from a record to one of its fields, however deeply nested.
type Path []Step

// String is the path's dotted name, as the schema spells it.
func (p Path) String() string {
	name := ""
	for _, step := range p {
		name = Join(name, step.Name)
	}
	return name
}

// AmbiguousError says that two fields of one record answer equally well to a name.
type AmbiguousError struct {
	Name          string
	First, Second Step
}

func (e *AmbiguousError) Error() string {
	return fmt.Sprintf("%q could be the field %q or the field %q; spell it as one of them", e.Name, e.First.Name, e.Second.Name)
}

// Locate returns the path from a record to the named field, or nil. A dotted name
// reaches into nested records and maps, through unions too, unless a field has that name.
//
// Errors are *[AmbiguousError]. If only an enclosing record is ambiguous, the
// path through the first of the two comes with the error.
func (t *Type) Locate(name string) (Path, error) {
	for _, branch := range t.Branches {
		if path, err := branch.Locate(name); path != nil || err != nil {
			return path, err
		}
	}
	if t.Kind == Map {
		return t.locateEntry(name)
	}
	switch found := t.Matches(name); {
	case len(found) > 1:
		return nil, &AmbiguousError{Name: name, First: t.step(found[0]), Second: t.step(found[1])}
	case len(found) == 1:
		return Path{t.step(found[0])}, nil
	}
	for dot, c := range name {
		if c != '.' {
			continue
		}
		if path, err := t.locateInside(name[:dot], name[dot+1:]); path != nil || err != nil {
			return path, err
		}
	}
	return nil, nil
}

// CutKey splits a name within a map. All of it is the key, dots and all, unless the map's values are nested.
func (t *Type) CutKey(name string) (key, rest string) {
	if t.Items.IsSingle() {
		return name, ""
	}
	key, rest, _ = strings.Cut(name, ".")
	return key, rest
}

func (t *Type) locateEntry(name string) (Path, error) {
	key, rest := t.CutKey(name)
	entry := Path{{Index: -1, Name: key, Type: t.Items}}
	switch {
	case key == "":
		return nil, nil
	case rest == "":
		return entry, nil
	}
	inner, err := t.Items.Locate(rest)
	if inner == nil {
		return nil, err
	}
	return append(entry, inner...), err
}

// locateInside finds the field inner in the one record that answers to outer and has it.
func (t *Type) locateInside(outer, inner string) (Path, error) {
	var found Path
	for _, i := range t.Matches(outer) {
		rest, err := t.Fields[i].Type.Locate(inner)
		switch {
		case found != nil && (rest != nil || err != nil):
			return found, &AmbiguousError{Name: outer, First: found[0], Second: t.step(i)}
		case rest != nil:
			found = append(Path{t.step(i)}, rest...)
		}
		if err != nil {
			return found, err
		}
	}
	return found, nil
}
