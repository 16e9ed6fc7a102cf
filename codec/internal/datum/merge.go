package datum

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// The types that values have when their format declares none.
var (
	NullType   = &avrotype.Type{Kind: avrotype.Null}
	BoolType   = &avrotype.Type{Kind: avrotype.Boolean}
	LongType   = &avrotype.Type{Kind: avrotype.Long}
	wideType   = &avrotype.Type{Kind: avrotype.Long, Wide: true}
	DoubleType = &avrotype.Type{Kind: avrotype.Double}
	StringType = &avrotype.Type{Kind: avrotype.String}
	// digitsType is the text of numbers that no one type of number holds. A whole one has no point.
	digitsType = &avrotype.Type{Kind: avrotype.String, Wide: true}
	// ObjectType and ListType are the types of JSON values, which only their items describe.
	ObjectType = &avrotype.Type{Kind: avrotype.Record}
	ListType   = &avrotype.Type{Kind: avrotype.Array, Items: NullType}
)

// BranchFor returns the branch of a union that holds values of type v. A merged
// union has one branch beside null, and it holds every value.
func BranchFor(t, v *avrotype.Type) int {
	if i := slices.IndexFunc(t.Branches, func(b *avrotype.Type) bool { return b.Kind == v.Kind && b.Name == v.Name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(t.Branches, func(b *avrotype.Type) bool { return b.Kind != avrotype.Null })
}

// equalTypes compares structure. Seen holds the pairs already under comparison,
// so that records that contain themselves end.
func equalTypes(a, b *avrotype.Type, seen map[[2]*avrotype.Type]bool) bool {
	if a == b || seen[[2]*avrotype.Type{a, b}] {
		return true
	}
	if a.Kind != b.Kind || a.Logical != b.Logical || a.Local != b.Local || a.Name != b.Name || a.Size != b.Size || a.Wide != b.Wide ||
		a.Unit != b.Unit || a.Precision != b.Precision || a.Scale != b.Scale || !slices.EqualFunc(a.Symbols, b.Symbols, bytes.Equal) {
		return false
	}
	seen[[2]*avrotype.Type{a, b}] = true
	equal := func(x, y *avrotype.Type) bool { return equalTypes(x, y, seen) }
	return (a.Items == nil || equal(a.Items, b.Items)) && slices.EqualFunc(a.Branches, b.Branches, equal) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y avrotype.Field) bool { return x.Name == y.Name && equal(x.Type, y.Type) })
}

// Merge returns a type that holds the values of both a and b, either of which
// may be nil. Where nothing narrower does, that is text.
func Merge(a, b *avrotype.Type) *avrotype.Type { return merger{}.merge(a, b) }

// merger remembers the merged records, as one may be reached again from inside itself.
type merger map[[2]*avrotype.Type]*avrotype.Type

func (m merger) merge(a, b *avrotype.Type) *avrotype.Type {
	switch {
	case a == nil:
		return b
	case b == nil || equalTypes(a, b, map[[2]*avrotype.Type]bool{}):
		return a
	case a.IsNullable() || b.IsNullable():
		return m.mergeBare(a.WithoutNull(), b.WithoutNull()).OrNull()
	}
	return m.mergeBare(a.WithoutNull(), b.WithoutNull())
}

func (m merger) mergeBare(a, b *avrotype.Type) *avrotype.Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	plain := a.Logical == avrotype.Plain && b.Logical == avrotype.Plain
	switch {
	case a.Kind == avrotype.Null || equalTypes(a, b, map[[2]*avrotype.Type]bool{}):
		return b
	case plain && a.Kind >= avrotype.Int && b.Kind <= avrotype.Long && a.Unit != b.Unit:
		return LongType
	case plain && a.Kind >= avrotype.Int && b.Kind == avrotype.Long:
		if a.Wide {
			return a
		}
		return b
	case plain && a.Kind >= avrotype.Int && b.Kind <= avrotype.Double && !a.Wide:
		return DoubleType
	case a.Wide || b.Wide || (a.Kind == avrotype.Float || a.Kind == avrotype.Double) && b.Logical == avrotype.Decimal:
		return digitsType
	case a.Kind != b.Kind:
	case a.Kind == avrotype.Array || a.Kind == avrotype.Map:
		return &avrotype.Type{Kind: a.Kind, Items: m.merge(a.Items, b.Items)}
	case a.Kind == avrotype.Record:
		return m.mergeRecords(a, b)
	}
	return StringType
}

func (m merger) mergeRecords(a, b *avrotype.Type) *avrotype.Type {
	if t := m[[2]*avrotype.Type{a, b}]; t != nil {
		return t
	}
	t := &avrotype.Type{Kind: avrotype.Record, Name: a.Name}
	m[[2]*avrotype.Type{a, b}] = t
	rest := typesByName(b)
	for _, f := range a.Fields {
		f.Type = m.merge(f.Type, cmp.Or(rest[f.Name], NullType))
		delete(rest, f.Name)
		t.Fields = append(t.Fields, f)
	}
	for _, f := range b.Fields {
		if rest[f.Name] != nil {
			f.Type = f.Type.OrNull()
			t.Fields = append(t.Fields, f)
		}
	}
	return t
}

// typesByName indexes a record's fields. Of two with one name, it has the first.
func typesByName(record *avrotype.Type) map[string]*avrotype.Type {
	types := make(map[string]*avrotype.Type, len(record.Fields))
	for _, f := range slices.Backward(record.Fields) {
		types[f.Name] = f.Type
	}
	return types
}

// mergeUnlike is [Merge] for the types of two values of JSON or CSV, which differ
// and are not null. It is called for row after row, and seldom has work to do.
func mergeUnlike(held, other *avrotype.Type) *avrotype.Type {
	if held.Kind == avrotype.String && (held.Wide || !other.Wide) || other == LongType && (held == DoubleType || held == wideType) {
		return held
	}
	return Merge(held, other)
}
