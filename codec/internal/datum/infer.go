package datum

import "github.com/streamenc/streamenc/codec/internal/avrotype"

// Inference finds the narrowest type that holds many rows of JSON or CSV. A row
// costs in proportion to its own size, however many keys the others had. The zero
// Inference has seen none.
type Inference struct {
	root inferred
	// extra counts the leaves beyond the first.
	extra int
}

// inferred is what has been seen at one place in the rows.
type inferred struct {
	// typ holds every value but null, and is nil if there was no other. For nested
	// values it is ObjectType or ListType.
	typ      *avrotype.Type
	nullable bool
	// values counts all that were seen here, and objects those that were objects.
	values, objects int

	name   string
	fields []*inferred
	byName map[string]*inferred
	items  *inferred
}

// Add widens the type to hold a row. It returns [ErrTooWide] once the type has too many columns.
func (f *Inference) Add(row *Datum) error {
	f.add(&f.root, row)
	if f.extra >= MaxColumns {
		return ErrTooWide
	}
	return nil
}

// Type returns the type, or nil if no row was added.
func (f *Inference) Type() *avrotype.Type {
	if f.root.values == 0 {
		return nil
	}
	return f.root.build(false)
}

func (f *Inference) add(n *inferred, d *Datum) {
	n.values++
	switch {
	case d.Type.Kind == avrotype.Null:
		n.nullable = true
		return
	case n.typ == nil:
		n.typ = d.Type
	case n.typ != d.Type:
		f.extra -= n.leaves() - 1
		n.typ = mergeUnlike(n.typ, d.Type)
		n.fields = nil
		n.byName = nil
		n.items = nil
	}
	switch n.typ.Kind {
	case avrotype.Record:
		n.objects++
		for i := 0; i < len(d.Items) && f.extra < MaxColumns; i++ {
			f.add(f.field(n, d.Items[i].Key, i), &d.Items[i])
		}
	case avrotype.Array:
		if n.items == nil {
			n.items = &inferred{nullable: len(d.Items) == 0}
		}
		for i := range d.Items {
			f.add(n.items, &d.Items[i])
		}
	default:
	}
}

// field returns the place of one of an object's keys. It looks first at the likely position.
func (f *Inference) field(n *inferred, key []byte, likely int) *inferred {
	if likely < len(n.fields) && n.fields[likely].name == string(key) {
		return n.fields[likely]
	}
	if field := n.byName[string(key)]; field != nil {
		return field
	}
	if n.byName == nil {
		n.byName = map[string]*inferred{}
	} else {
		f.extra++
	}
	field := &inferred{name: string(key)}
	n.fields = append(n.fields, field)
	n.byName[field.name] = field
	return field
}

func (n *inferred) leaves() (count int) {
	if n.items != nil {
		return n.items.leaves()
	}
	for _, field := range n.fields {
		count += field.leaves()
	}
	return max(1, count)
}

func (n *inferred) build(wasAbsent bool) *avrotype.Type {
	t := n.typ
	switch {
	case t == nil:
		return NullType
	case t.Kind == avrotype.Array:
		t = &avrotype.Type{Kind: avrotype.Array, Items: n.items.build(false)}
	case t.Kind == avrotype.Record:
		t = &avrotype.Type{Kind: avrotype.Record}
		for _, field := range n.fields {
			t.Fields = append(t.Fields, avrotype.Field{Name: field.name, Type: field.build(field.values < n.objects)})
		}
	}
	if n.nullable || wasAbsent {
		return t.OrNull()
	}
	return t
}
