package protobuf

// This file makes the output's schema.
//
// It is a file of its own, in a package of its own, so that one program can hold
// the code generated from both it and the input's. It has copies of the types that
// it needs from the input's file, and the same imports.

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/internal/avroname"
	"github.com/streamenc/streamenc/internal/protonumber"
)

const timestampFile = "google/protobuf/timestamp.proto"

func (s *schema) Enrich(features codec.Features) (codec.OutputSchema, error) {
	made := s.copyForOutput()
	encoded := made.MessageType[0]
	names := features.Names()
	// A class in a feature's name may be any text. Protobuf allows the names that Avro does.
	for i, name := range slices.Concat(avroname.TakeAll(features.Columns, map[string]bool{}), names[len(features.Columns):]) {
		added := &descriptorpb.FieldDescriptorProto{
			Name: &name, Number: new(protonumber.Of(names[i])),
			Label: descriptorpb.FieldDescriptorProto_LABEL_OPTIONAL.Enum(), Type: descriptorpb.FieldDescriptorProto_TYPE_DOUBLE.Enum(),
		}
		switch {
		case i == len(features.Columns):
			added.Type = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum()
			added.TypeName = new("." + timestampName)
		case i > len(features.Columns):
			added.Type = descriptorpb.FieldDescriptorProto_TYPE_BOOL.Enum()
		case name != names[i]:
			added.JsonName = &names[i]
		}
		if err := checkFree(encoded, added); err != nil {
			return nil, fmt.Errorf("features cannot be added to %v: %w; %s", s, err, features.Cure(i))
		}
		addOptional(encoded, added, s.message.Syntax())
	}
	descriptor, err := compileMade(made, s.file.descriptor)
	if err != nil {
		return nil, fmt.Errorf("features cannot be added to %v: %w; rename the feature, or choose another kafka.field_prefix", s, err)
	}
	return newOutput(newFile(file{descriptor: descriptor, references: s.file.references, local: s.file.local}).messages[0], features), nil
}

func checkFree(message *descriptorpb.DescriptorProto, added *descriptorpb.FieldDescriptorProto) error {
	if !avroname.Valid(added.GetName()) {
		return fmt.Errorf("%q cannot name a field, which has only ASCII letters, digits and _, and no digit first", added.GetName())
	}
	for _, f := range message.Field {
		if f.GetName() == added.GetName() || f.GetJsonName() == added.GetName() {
			return fmt.Errorf("it already has a field %q", added.GetName())
		}
		if f.GetNumber() == added.GetNumber() {
			return fmt.Errorf("%s would get the field number %d, which %s has", added.GetName(), f.GetNumber(), f.GetName())
		}
	}
	return nil
}

// addOptional adds a field whose absence a reader can tell from 0.
func addOptional(message *descriptorpb.DescriptorProto, field *descriptorpb.FieldDescriptorProto, syntax protoreflect.Syntax) {
	message.Field = append(message.Field, field)
	isMessage := field.TypeName != nil
	switch {
	case syntax == protoreflect.Proto3 && !isMessage:
		field.Proto3Optional = new(true)
		field.OneofIndex = new(int32(len(message.OneofDecl)))
		message.OneofDecl = append(message.OneofDecl, &descriptorpb.OneofDescriptorProto{Name: new("_" + field.GetName())})
	case syntax == protoreflect.Editions && !isMessage:
		field.Options = &descriptorpb.FieldOptions{Features: &descriptorpb.FeatureSet{FieldPresence: descriptorpb.FeatureSet_EXPLICIT.Enum()}}
	case syntax == protoreflect.Editions:
		field.Options = &descriptorpb.FieldOptions{Features: &descriptorpb.FeatureSet{MessageEncoding: descriptorpb.FeatureSet_LENGTH_PREFIXED.Enum()}}
	}
}

// copyForOutput returns a file whose first message is this one under a new name.
func (s *schema) copyForOutput() *descriptorpb.FileDescriptorProto {
	own := protodesc.ToFileDescriptorProto(s.file.descriptor)
	c := copier{from: s.message, needed: map[protoreflect.Name]bool{}}
	c.pack = avrotype.Join(own.GetPackage(), "encoded")
	c.name = string(s.message.Name()) + "Encoded"
	for s.file.descriptor.Messages().ByName(protoreflect.Name(c.name)) != nil || s.file.descriptor.Enums().ByName(protoreflect.Name(c.name)) != nil {
		c.name += "_"
	}
	made := &descriptorpb.FileDescriptorProto{
		Name: new(strings.ReplaceAll(c.pack, ".", "/") + "/" + c.name + ".proto"), Package: &c.pack,
		Syntax: own.Syntax, Edition: own.Edition, Dependency: own.Dependency,
	}
	if features := own.GetOptions().GetFeatures(); features != nil {
		made.Options = &descriptorpb.FileOptions{Features: features}
	}
	if !slices.Contains(made.Dependency, timestampFile) {
		made.Dependency = append(made.Dependency, timestampFile)
	}

	encoded := c.copy(s.message, true)
	encoded.Name = &c.name
	encoded.ReservedRange = nil // the input's may run to the largest number
	encoded.ReservedName = nil
	made.MessageType = append(made.MessageType, encoded)
	for i := 0; i < len(c.messages); i++ { //nolint:intrange // each copy may lengthen the list
		made.MessageType = append(made.MessageType, c.copy(c.messages[i], false))
	}
	for _, enum := range own.EnumType {
		if c.needed[protoreflect.Name(enum.GetName())] {
			made.EnumType = append(made.EnumType, proto.CloneOf(enum))
		}
	}
	return made
}

// copier moves messages from the input's file to the output's package.
type copier struct {
	from protoreflect.MessageDescriptor
	// pack and name are those of the output's message.
	pack, name string
	// needed has the top-level types that the copies refer to, and messages those of them that are messages.
	needed   map[protoreflect.Name]bool
	messages []protoreflect.MessageDescriptor
}

// copy leaves out extensions, whose numbers are the original's. Their values stay in the bytes.
func (c *copier) copy(message protoreflect.MessageDescriptor, isEncoded bool) *descriptorpb.DescriptorProto {
	copied := protodesc.ToDescriptorProto(message)
	copied.Extension = nil
	copied.ExtensionRange = nil
	for i, field := range copied.Field {
		switch d := message.Fields().Get(i); {
		case d.Message() != nil:
			field.TypeName = new(c.nameOf(d.Message(), isEncoded))
		case d.Enum() != nil:
			field.TypeName = new(c.nameOf(d.Enum(), isEncoded))
		}
	}
	for nested := range all(message.Messages()) {
		copied.NestedType[nested.Index()] = c.copy(nested, isEncoded)
	}
	return copied
}

// nameOf returns what a type is called in the output's message, or outside it.
func (c *copier) nameOf(t protoreflect.Descriptor, inEncoded bool) string {
	file := c.from.ParentFile()
	if t.ParentFile().Path() != file.Path() {
		return "." + string(t.FullName())
	}
	if inner, isNested := strings.CutPrefix(string(t.FullName()), string(c.from.FullName())+"."); isNested && inEncoded {
		return "." + c.pack + "." + c.name + "." + inner
	}
	top := t
	for top.Parent().Parent() != nil {
		top = top.Parent()
	}
	if message, isMessage := top.(protoreflect.MessageDescriptor); isMessage && !c.needed[top.Name()] {
		c.messages = append(c.messages, message)
	}
	c.needed[top.Name()] = true
	return "." + c.pack + "." + strings.TrimPrefix(string(t.FullName()), string(file.Package())+".")
}
