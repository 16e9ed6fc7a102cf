package datum

import (
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// IsTooWide reports whether any record in an inferred type has more than MaxColumns fields.
func IsTooWide(t *avrotype.Type) bool {
	t = t.WithoutNull()
	return len(t.Fields) > MaxColumns || t.Items != nil && IsTooWide(t.Items) ||
		slices.ContainsFunc(t.Fields, func(f avrotype.Field) bool { return IsTooWide(f.Type) })
}

// Holds reports whether an inferred type needs no widening for d.
func Holds(t *avrotype.Type, d *Datum) bool {
	if d.Type.Kind == avrotype.Null {
		return t.IsNullable()
	}
	t = t.WithoutNull()
	switch {
	case t.Kind == avrotype.String:
		return true
	case t.Kind == avrotype.Double && d.Type == LongType:
		return true
	case t.Kind != d.Type.Kind:
		return false
	case t.Kind == avrotype.Array:
		return !slices.ContainsFunc(d.Items, func(item Datum) bool { return !Holds(t.Items, &item) })
	case t.Kind == avrotype.Record:
		found := 0
		for i, f := range t.Fields {
			item := d.Field(f.Name, i)
			if !Holds(f.Type, item) {
				return false
			}
			if item != Absent {
				found++
			}
		}
		return found == len(d.Items)
	}
	return t.Wide || !d.Type.Wide
}

// TypeOf returns the narrowest type that holds d.
func TypeOf(d *Datum) *avrotype.Type {
	switch d.Type.Kind {
	case avrotype.Record:
		t := &avrotype.Type{Kind: avrotype.Record}
		for i := range d.Items {
			t.Fields = append(t.Fields, avrotype.Field{Name: string(d.Items[i].Key), Type: TypeOf(&d.Items[i])})
		}
		return t
	case avrotype.Array:
		var elem *avrotype.Type
		for i := range d.Items {
			if elem == nil || !Holds(elem, &d.Items[i]) {
				elem = Merge(elem, TypeOf(&d.Items[i]))
			}
		}
		if elem != nil {
			return &avrotype.Type{Kind: avrotype.Array, Items: elem}
		}
	default:
	}
	return d.Type
}
