package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/internal/suggest"
)

// kind follows Avro, whose types can hold those of the other formats.
type kind uint8

const (
	kindNull kind = iota
	kindBool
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

var kindNames = []string{
	"null", "boolean", "int", "long", "float", "double", "string", "bytes",
	"fixed", "enum", "record", "array", "map", "union",
}

// typ is the type of a column or of a row. It is never changed once built.
// Unlike in Avro, a field may have any name. A record may contain itself.
type typ struct {
	kind             kind
	logical          string // Avro's name for it, such as "timestamp-micros"
	name             string
	precision, scale int
	size             int
	symbols          []string
	fields           []field
	elem             *typ
	branches         []*typ
	// wide marks whole numbers that a double would round.
	wide bool
}

type field struct {
	name    string
	aliases []string
	typ     *typ
}

var (
	nullType   = &typ{kind: kindNull}
	boolType   = &typ{kind: kindBool}
	longType   = &typ{kind: kindLong}
	wideType   = &typ{kind: kindLong, wide: true}
	doubleType = &typ{kind: kindDouble}
	stringType = &typ{kind: kindString}
	// objectType and listType are the types of JSON values, which only their items describe.
	objectType = &typ{kind: kindRecord}
	listType   = &typ{kind: kindArray, elem: nullType}
)

func (t *typ) nullable() bool {
	return t.kind == kindNull || slices.ContainsFunc(t.branches, (*typ).nullable)
}

// bare returns t without null. It is a union only if several other types remain.
func (t *typ) bare() *typ {
	switch {
	case t.kind != kindUnion:
		return t
	case len(t.branches) == 0:
		return nullType
	case len(t.branches) == 1 || len(t.branches) == 2 && t.branches[1].kind == kindNull:
		return t.branches[0]
	case len(t.branches) == 2 && t.branches[0].kind == kindNull:
		return t.branches[1]
	}
	return t
}

func (t *typ) orNull() *typ {
	switch {
	case t.nullable():
		return t
	case t.kind == kindUnion:
		return &typ{kind: kindUnion, branches: append([]*typ{nullType}, t.branches...)}
	}
	return &typ{kind: kindUnion, branches: []*typ{nullType, t}}
}

func (t *typ) names() []string {
	names := make([]string, len(t.fields))
	for i, f := range t.fields {
		names[i] = f.name
	}
	return names
}

// branchFor returns the branch of a union that holds values of type v. A merged
// union has one branch beside null, and it holds every value.
func (t *typ) branchFor(v *typ) int {
	if i := slices.IndexFunc(t.branches, func(b *typ) bool { return b.kind == v.kind && b.name == v.name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.branches, func(b *typ) bool { return b.kind != kindNull })
}

// equalTypes compares structure. Seen holds the pairs already under comparison,
// so that records that contain themselves end.
func equalTypes(a, b *typ, seen map[[2]*typ]bool) bool {
	if a == b || seen[[2]*typ{a, b}] {
		return true
	}
	if a.kind != b.kind || a.logical != b.logical || a.name != b.name || a.size != b.size || a.wide != b.wide ||
		a.precision != b.precision || a.scale != b.scale || !slices.Equal(a.symbols, b.symbols) {
		return false
	}
	seen[[2]*typ{a, b}] = true
	equal := func(x, y *typ) bool { return equalTypes(x, y, seen) }
	return (a.elem == nil || equal(a.elem, b.elem)) && slices.EqualFunc(a.branches, b.branches, equal) &&
		slices.EqualFunc(a.fields, b.fields, func(x, y field) bool { return x.name == y.name && equal(x.typ, y.typ) })
}

// merge returns a type that holds the values of both a and b, either of which
// may be nil. Where nothing narrower does, that is text.
func merge(a, b *typ) *typ { return merger{}.merge(a, b) }

// merger remembers the merged records, as one may be reached again from inside itself.
type merger map[[2]*typ]*typ

func (m merger) merge(a, b *typ) *typ {
	switch {
	case a == nil:
		return b
	case b == nil || equalTypes(a, b, map[[2]*typ]bool{}):
		return a
	case a.nullable() || b.nullable():
		return m.mergeBare(a.bare(), b.bare()).orNull()
	}
	return m.mergeBare(a.bare(), b.bare())
}

func (m merger) mergeBare(a, b *typ) *typ {
	if a.kind > b.kind {
		a, b = b, a
	}
	plain := a.logical == "" && b.logical == ""
	switch {
	case a.kind == kindNull || equalTypes(a, b, map[[2]*typ]bool{}):
		return b
	case plain && a.kind >= kindInt && b.kind == kindLong:
		if a.wide {
			return a
		}
		return b
	case plain && a.kind >= kindInt && b.kind <= kindDouble && !a.wide:
		return doubleType
	case a.kind != b.kind:
	case a.kind == kindArray || a.kind == kindMap:
		return &typ{kind: a.kind, elem: m.merge(a.elem, b.elem)}
	case a.kind == kindRecord:
		return m.mergeRecords(a, b)
	}
	return stringType
}

func (m merger) mergeRecords(a, b *typ) *typ {
	if t := m[[2]*typ{a, b}]; t != nil {
		return t
	}
	t := &typ{kind: kindRecord, name: a.name}
	m[[2]*typ{a, b}] = t
	rest := slices.Clone(b.fields)
	for _, f := range a.fields {
		other := nullType
		if i := slices.IndexFunc(rest, func(g field) bool { return g.name == f.name }); i >= 0 {
			other = rest[i].typ
			rest = slices.Delete(rest, i, i+1)
		}
		f.typ = m.merge(f.typ, other)
		t.fields = append(t.fields, f)
	}
	for _, f := range rest {
		f.typ = f.typ.orNull()
		t.fields = append(t.fields, f)
	}
	return t
}

// matchers are the ways in which a field can answer to a name, best first.
// Warehouses change the case of column names, and people leave spaces after them.
var matchers = []func(f field, name string) bool{
	func(f field, name string) bool { return f.name == name },
	func(f field, name string) bool { return slices.Contains(f.aliases, name) },
	func(f field, name string) bool { return strings.EqualFold(strings.TrimSpace(f.name), name) },
}

// matches returns the fields that answer best to the name.
func (t *typ) matches(name string) (found []int) {
	for _, match := range matchers {
		for i, f := range t.fields {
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

// step is one field on the way from a row to a value.
type step struct {
	index int
	name  string
}

// locate returns the way from a record to the named field, or nil. A dotted name
// reaches into nested records, through unions too, unless a field has that name.
func (t *typ) locate(name string) ([]step, error) {
	for _, branch := range t.branches {
		if path, err := branch.locate(name); path != nil || err != nil {
			return path, err
		}
	}
	switch found := t.matches(name); {
	case len(found) > 1:
		return nil, fmt.Errorf("columns %d and %d are both named %q; rename one", found[0]+1, found[1]+1, name)
	case len(found) == 1:
		if k := t.fields[found[0]].typ.bare().kind; k == kindRecord || k == kindArray || k == kindMap {
			return nil, fmt.Errorf("column %q is of type %s, not a single value; name a field such as merchant.id", name, kindNames[k])
		}
		return []step{{found[0], t.fields[found[0]].name}}, nil
	}
	for dot, c := range name {
		if c != '.' {
			continue
		}
		for _, i := range t.matches(name[:dot]) {
			if rest, err := t.fields[i].typ.locate(name[dot+1:]); rest != nil || err != nil {
				return append([]step{{i, t.fields[i].name}}, rest...), err
			}
		}
	}
	return nil, nil
}

// dottedNames lists a record's fields as a config would name them, down to a depth.
func (t *typ) dottedNames(depth int) (names []string) {
	for _, f := range t.fields {
		inner := f.typ.bare()
		if inner.kind != kindRecord || depth == 0 {
			names = append(names, f.name)
			continue
		}
		for _, name := range inner.dottedNames(depth - 1) {
			names = append(names, f.name+"."+name)
		}
	}
	return names
}

func missingColumn(name string, row *typ) error {
	const depth, listed = 3, 20
	known := row.dottedNames(depth)
	if near := suggest.Near(name, known); len(near) > 0 {
		return fmt.Errorf("there is no column %q; did you mean %s?", name, quoteAll(near, " or "))
	}
	more := ""
	if len(known) > listed {
		known, more = known[:listed], fmt.Sprintf(" and %d more", len(known)-listed)
	}
	return fmt.Errorf("there is no column %q; the columns are %s%s", name, quoteAll(known, ", "), more)
}

func takenColumn(name string) error {
	return fmt.Errorf("there is already a column %q, which the output would add; rename the feature or drop the column", name)
}

func quoteAll(names []string, between string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.60q", name)
	}
	return strings.Join(quoted, between)
}
