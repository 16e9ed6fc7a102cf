package protobuf

// This file makes a schema for the rows of a file.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/internal/avroname"
)

const dateFile = "google/type/date.proto"

// ownName is the full name of the rows' message, given the config's.
func ownName(message string) string { return cmp.Or(strings.TrimPrefix(message, "."), "Row") }

// ownSchema spells in proto3 the rows that an Avro schema describes. Each scalar is
// optional, so that an empty cell is not a zero. Earlier is the subject's message, or nil.
func ownSchema(avroSchema, message string, earlier *schema) (*schema, error) {
	parsed, err := avrotype.Parse(avroSchema)
	if err != nil {
		return nil, err
	}
	name := protoreflect.FullName(ownName(message))
	var before protoreflect.MessageDescriptor
	if earlier != nil {
		before = earlier.message
		name = before.ParentFile().Package().Append(before.Name())
	}
	d := drafter{file: &descriptorpb.FileDescriptorProto{Name: new(string(name.Name()) + ".proto"), Syntax: new("proto3")}}
	if name.Parent() != "" {
		d.file.Package = new(string(name.Parent()))
	}
	root, err := d.message(name, avrotype.Of(parsed).Row(), before)
	if err != nil {
		return nil, err
	}
	d.file.MessageType = append(d.file.MessageType, root)
	descriptor, err := compileMade(d.file, nil)
	if err != nil {
		return nil, err
	}
	return newFile(file{descriptor: descriptor}).messages[0], nil
}

// drafter adds to a file.
type drafter struct {
	file *descriptorpb.FileDescriptorProto
	// within has the records around the one at hand.
	within []*avrotype.Type
}

// message gives each field the number that it had before, and a new field one that no other has had.
func (d *drafter) message(name protoreflect.FullName, record *avrotype.Type, before protoreflect.MessageDescriptor) (*descriptorpb.DescriptorProto, error) {
	if slices.Contains(d.within, record) {
		return nil, fmt.Errorf("the record %v contains itself", record)
	}
	d.within = append(d.within, record)
	defer func() { d.within = d.within[:len(d.within)-1] }()

	m := &descriptorpb.DescriptorProto{Name: new(string(name.Name()))}
	last := reserveRemoved(m, record, before)
	for _, f := range record.Fields {
		field := &descriptorpb.FieldDescriptorProto{Name: &f.Name, Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()}
		if len(f.Aliases) > 0 {
			field.JsonName = &f.Aliases[len(f.Aliases)-1] // the column's own name, if it was renamed
		}
		var innerBefore protoreflect.MessageDescriptor
		if old := fieldNamed(before, f.Name); old != nil {
			field.Number = new(int32(old.Number()))
			innerBefore = cmp.Or(old.MapValue(), old).Message()
		} else {
			last++
			field.Number = new(last)
		}
		if err := d.addField(name, m, field, f.Type.WithoutNull(), innerBefore); err != nil {
			return nil, err
		}
	}
	return m, nil
}

func fieldNamed(message protoreflect.MessageDescriptor, name string) protoreflect.FieldDescriptor {
	if message == nil {
		return nil
	}
	return message.Fields().ByName(protoreflect.Name(name))
}

// reserveRemoved returns the highest number that has been used.
func reserveRemoved(m *descriptorpb.DescriptorProto, record *avrotype.Type, before protoreflect.MessageDescriptor) (last int32) {
	if before == nil {
		return 0
	}
	reserve := func(start, end protoreflect.FieldNumber) {
		m.ReservedRange = append(m.ReservedRange, &descriptorpb.DescriptorProto_ReservedRange{Start: new(int32(start)), End: new(int32(end))})
	}
	for span := range all(before.ReservedRanges()) {
		reserve(span[0], span[1])
		last = max(last, int32(span[1])-1)
	}
	for old := range all(before.Fields()) {
		if !slices.Contains(record.FieldNames(), string(old.Name())) {
			reserve(old.Number(), old.Number()+1)
		}
		last = max(last, int32(old.Number()))
	}
	return last
}

func (d *drafter) addField(name protoreflect.FullName, m *descriptorpb.DescriptorProto, field *descriptorpb.FieldDescriptorProto, t *avrotype.Type, before protoreflect.MessageDescriptor) error {
	typed := field
	if t.Kind == avrotype.Map {
		entry := newEntry(field.GetName())
		m.NestedType = append(m.NestedType, entry)
		setMessage(field, name.Append(protoreflect.Name(entry.GetName())))
		typed = entry.Field[1]
	}
	isRepeated := t.Kind == avrotype.Array || t.Kind == avrotype.Map
	if isRepeated {
		field.Label = descriptorpb.FieldDescriptorProto_LABEL_REPEATED.Enum()
		t = t.Items.WithoutNull()
	}
	switch {
	case t.Kind == avrotype.Record:
		innerName := name.Append(protoreflect.Name(typeNameFor(field.GetName(), "Record")))
		inner, err := d.message(innerName, t, before)
		if err != nil {
			return err
		}
		m.NestedType = append(m.NestedType, inner)
		setMessage(typed, innerName)
	case !t.IsScalar():
		return fmt.Errorf("field %s has a list or a map directly in another, or values of several shapes", field.GetName())
	default:
		d.setScalar(typed, t)
	}
	if isRepeated {
		m.Field = append(m.Field, field)
	} else {
		addOptional(m, field, protoreflect.Proto3)
	}
	return nil
}

// newEntry returns the message of a map's entries, with no type yet for their value.
func newEntry(field string) *descriptorpb.DescriptorProto {
	optional := descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum()
	return &descriptorpb.DescriptorProto{
		Name: new(typeNameFor(field, "Entry")), Options: &descriptorpb.MessageOptions{MapEntry: new(true)},
		Field: []*descriptorpb.FieldDescriptorProto{
			{Name: new("key"), Number: new(int32(1)), Label: optional, Type: descriptorpb.FieldDescriptorProto_TYPE_STRING.Enum()},
			{Name: new("value"), Number: new(int32(2)), Label: optional},
		},
	}
}

// typeNameFor names a type after a field, as protoc does a map's entries.
func typeNameFor(field, suffix string) string { return avroname.Safe(camelCase("_"+field) + suffix) }

func setMessage(field *descriptorpb.FieldDescriptorProto, name protoreflect.FullName) {
	field.Type = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum()
	field.TypeName = new("." + string(name))
}

var scalarTypes = map[avrotype.Kind]descriptorpb.FieldDescriptorProto_Type{
	avrotype.Boolean: descriptorpb.FieldDescriptorProto_TYPE_BOOL,
	avrotype.Int:     descriptorpb.FieldDescriptorProto_TYPE_INT32,
	avrotype.Long:    descriptorpb.FieldDescriptorProto_TYPE_INT64,
	avrotype.Float:   descriptorpb.FieldDescriptorProto_TYPE_FLOAT,
	avrotype.Double:  descriptorpb.FieldDescriptorProto_TYPE_DOUBLE,
	avrotype.Bytes:   descriptorpb.FieldDescriptorProto_TYPE_BYTES,
	avrotype.Fixed:   descriptorpb.FieldDescriptorProto_TYPE_BYTES,
}

// setScalar makes a string of whatever Protobuf has no type for, such as a time with no zone.
func (d *drafter) setScalar(field *descriptorpb.FieldDescriptorProto, t *avrotype.Type) {
	field.Type = cmp.Or(scalarTypes[t.Kind], descriptorpb.FieldDescriptorProto_TYPE_STRING).Enum()
	switch {
	case t.Local, t.Logical == avrotype.Decimal, t.Logical == avrotype.UUID:
		field.Type = descriptorpb.FieldDescriptorProto_TYPE_STRING.Enum()
	case t.Logical == avrotype.Date:
		d.setImported(field, "google.type.Date", dateFile)
	case t.Logical.IsInstant():
		d.setImported(field, timestampName, timestampFile)
	}
}

func (d *drafter) setImported(field *descriptorpb.FieldDescriptorProto, name protoreflect.FullName, path string) {
	setMessage(field, name)
	if !slices.Contains(d.file.Dependency, path) {
		d.file.Dependency = append(d.file.Dependency, path)
	}
}
