package protobuf

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/internal/protonumber"
)

// plan is a [codec.Plan] and a [codec.Refuser]. It is not safe for concurrent use.
//
// A message may come in pieces, with its fields in any order and any number of
// times. So a scan first leaves each chosen scalar in a slot, where a later one
// replaces it, and only then makes the values.
type plan struct {
	schema *schema
	root   *layout
	// checks has the layout of each message in which nothing is chosen.
	checks  map[protoreflect.FullName]*layout
	slots   []codec.Value
	wanted  []wanted
	missing []string
	// refused has the errors for numbers that the schema lacks and a record must not have.
	refused map[protowire.Number]error
	// scratch is the scan's.
	scratch []byte
}

// wanted is a field that the plan was asked for.
type wanted struct {
	name string
	// slot is that of its value or, if it is a single, of its first part. It is -1 if the schema lacks it.
	slot   int
	single *single
}

// layout is how to read a message, at one place in the record.
type layout struct {
	// fields has them by index, and low those with small numbers by number.
	fields, low []*field
	message     protoreflect.MessageDescriptor
	// presets are what the chosen fields are if the message is there and they are not.
	presets []preset
}

type preset struct {
	slot  int
	value codec.Value
}

// field is how to read one field of a layout.
type field struct {
	descriptor protoreflect.FieldDescriptor
	kind       protoreflect.Kind
	wire       protowire.Type
	repeated   bool
	checksUTF8 bool
	// inner is set for a message, and is shared until something in it is chosen.
	inner *layout

	// slot is where a chosen scalar goes, or -1. Within has that, or the slots of all that is chosen inside.
	slot   int
	within []int
	// displaces has the slots of the other members of its oneof.
	displaces []int
	symbols   map[int32][]byte
	// entries has the chosen ones of a map. Inner then reads an entry's key into keySlot.
	entries []entry
	keySlot int
}

// entry is how to read a map's entry with one key.
type entry struct {
	key    string
	layout *layout
}

// PlanLoosely is Plan, which is loose already.
func (s *schema) PlanLoosely(names []string) (codec.Plan, error) { return s.Plan(names) }

func (s *schema) Plan(names []string) (codec.Plan, error) {
	twin, err := s.twin()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	p := s.newPlan()
	for _, name := range names {
		path, err := twin.root.Locate(name)
		switch {
		case err != nil:
			return nil, fmt.Errorf("%v: %w", s, err)
		case path == nil:
			p.missing = append(p.missing, name)
			p.wanted = append(p.wanted, wanted{name: name, slot: -1})
		case !path[len(path)-1].Type.IsScalar():
			return nil, fmt.Errorf("%v: field %q is a message, a list or a map, which is not one value; "+
				"name a scalar field, such as one inside a message or a map: %[2]s.FIELD", s, name)
		default:
			slots, single := p.choose(p.root, p.root.fields[path[0].Index], path[1:])
			p.wanted = append(p.wanted, wanted{name, slots[0], single})
		}
	}
	return p, nil
}

// newPlan returns one that only checks.
func (s *schema) newPlan() *plan {
	p := &plan{schema: s, checks: map[protoreflect.FullName]*layout{}, refused: map[protowire.Number]error{}}
	p.root = new(layout)
	p.fill(p.root, s.message)
	return p
}

func (p *plan) fill(l *layout, message protoreflect.MessageDescriptor) {
	const lowNumbers = 256
	l.message = message
	for d := range all(message.Fields()) {
		f := &field{descriptor: d, kind: d.Kind(), wire: wireTypeOf(d.Kind()), repeated: d.Cardinality() == protoreflect.Repeated, slot: -1}
		strict, _ := d.(interface{ EnforceUTF8() bool })
		f.checksUTF8 = f.kind == protoreflect.StringKind && strict != nil && strict.EnforceUTF8()
		if d.Message() != nil {
			f.inner = p.checkOf(d.Message())
		}
		l.fields = append(l.fields, f)
		if number := int(d.Number()); number < lowNumbers {
			l.low = append(l.low, make([]*field, max(number+1-len(l.low), 0))...)
			l.low[number] = f
		}
	}
}

func (p *plan) checkOf(message protoreflect.MessageDescriptor) *layout {
	l := p.checks[message.FullName()]
	if l == nil {
		l = new(layout)
		p.checks[message.FullName()] = l // first, as it may contain itself
		p.fill(l, message)
	}
	return l
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind, protoreflect.FloatKind:
		return protowire.Fixed32Type
	case protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind, protoreflect.DoubleKind:
		return protowire.Fixed64Type
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	default:
		return protowire.VarintType
	}
}

// choose gives slots to the value at the end of a path, which starts inside a layout's field.
func (p *plan) choose(l *layout, f *field, rest avrotype.Path) (slots []int, s *single) {
	if f.inner != nil && f.within == nil {
		f.inner = new(layout)
		p.fill(f.inner, f.descriptor.Message())
	}
	switch {
	case f.inner == nil:
		slots = []int{p.chooseScalar(l, f)}
	case len(rest) == 0:
		s = singleOf(f.inner.message)
		for _, part := range f.inner.fields {
			slots = append(slots, p.chooseScalar(f.inner, part))
		}
	case rest[0].IsEntry():
		entry := p.entryOf(f, rest[0].Name)
		slots, s = p.choose(entry, entry.fields[1], rest[1:])
	default:
		slots, s = p.choose(f.inner, f.inner.fields[rest[0].Index], rest[1:])
	}
	f.within = append(f.within, slots...)
	for _, other := range l.fields {
		if oneof := f.descriptor.ContainingOneof(); other != f && oneof != nil && oneof == other.descriptor.ContainingOneof() {
			other.displaces = append(other.displaces, slots...)
		}
	}
	return slots, s
}

func (p *plan) chooseScalar(l *layout, f *field) (slot int) {
	if f.slot >= 0 {
		return f.slot
	}
	f.slot = len(p.slots)
	p.slots = append(p.slots, codec.Value{})
	if isNeverNull(f.descriptor) {
		value, _ := valueOf(f.descriptor, f.descriptor.Default()) // it is a scalar
		l.presets = append(l.presets, preset{f.slot, value})
	}
	if enum := f.descriptor.Enum(); enum != nil {
		f.symbols = map[int32][]byte{}
		for symbol := range all(enum.Values()) {
			// Of several names for one number, the first counts.
			f.symbols[int32(symbol.Number())] = []byte(enum.Values().ByNumber(symbol.Number()).Name())
		}
	}
	return f.slot
}

// isNeverNull reports whether a scalar that a message leaves out has its default, as proto3's zeros do.
func isNeverNull(d protoreflect.FieldDescriptor) bool {
	return d.Message() == nil && (!d.HasPresence() || d.HasDefault() && d.ContainingOneof() == nil || d.ContainingMessage().IsMapEntry())
}

func (p *plan) entryOf(f *field, key string) *layout {
	f.keySlot = p.chooseScalar(f.inner, f.inner.fields[0])
	at := slices.IndexFunc(f.entries, func(e entry) bool { return e.key == key })
	if at >= 0 {
		return f.entries[at].layout
	}
	l := new(layout)
	p.fill(l, f.inner.message)
	f.entries = append(f.entries, entry{key, l})
	return l
}

func (p *plan) Missing() []string { return p.missing }

func (p *plan) HasOneType(field int) bool { return p.wanted[field].slot >= 0 }

// Refuse is for a record that another pipeline has encoded, read with the schema from before that.
func (p *plan) Refuse(name string, err error) {
	p.refused[protowire.Number(protonumber.Of(name))] = err
}
