package protobuf

import (
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// entryOf spells a file as a descriptor in base64, as Confluent's Python and .NET
// clients do. They can read no other form, and not every registry converts.
func entryOf(file protoreflect.FileDescriptor, references []sr.SchemaReference) (registry.Entry, error) {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(protodesc.ToFileDescriptorProto(file))
	text := base64.StdEncoding.EncodeToString(data)
	return registry.Entry{Schema: sr.Schema{Schema: text, Type: sr.TypeProtobuf, References: references}, Title: "the import " + file.Path()}, err
}

func (s *schema) entry() (registry.Entry, error) {
	e, err := entryOf(s.file.descriptor, s.file.references)
	e.Record = string(s.message.FullName())
	e.Title = s.String()
	return e, err
}

func (f *format) Frame(ctx context.Context, o codec.OutputSchema, to codec.Destination) ([]byte, error) {
	if f.registry.Client == nil {
		return nil, nil
	}
	s := o.(*output).schema
	e, err := s.entry()
	if err == nil && s.file.local {
		e.References, err = f.registerImports(ctx, s.file.descriptor, to, map[string]sr.SchemaReference{})
	}
	if err != nil {
		return nil, err
	}
	frame, err := f.registry.FrameOutput(ctx, e, to)
	if err != nil {
		return nil, err
	}
	return append(frame, firstMessage), nil
}

// registerImports gives each import a subject that begins with the topic's name,
// and so leaves alone the one that the file's owners may have. Done has those so far, by path.
func (f *format) registerImports(ctx context.Context, file protoreflect.FileDescriptor, to codec.Destination, done map[string]sr.SchemaReference) (references []sr.SchemaReference, err error) {
	for imported := range all(file.Imports()) {
		path := imported.Path()
		if isBuiltIn(path) {
			continue
		}
		if _, registered := done[path]; !registered {
			inner, err := f.registerImports(ctx, imported.FileDescriptor, to, done)
			if err != nil {
				return nil, err
			}
			e, err := entryOf(imported.FileDescriptor, inner)
			if err != nil {
				return nil, err
			}
			e.Record = strings.ReplaceAll(path, "/", "-")
			done[path], err = f.registry.Refer(ctx, path, e, codec.Destination{Topic: to.Topic, Strategy: "topic_record", AutoRegister: to.AutoRegister})
			if err != nil {
				return nil, err
			}
		}
		references = append(references, done[path])
	}
	return references, nil
}

func (f *format) CheckFrame(ctx context.Context, o codec.OutputSchema, to codec.Destination) error {
	if f.registry.Client == nil {
		return nil
	}
	s := o.(*output).schema
	e, err := s.entry()
	if err == nil && s.file.local {
		lookUp := codec.Destination{Topic: to.Topic}
		e.References, err = f.registerImports(ctx, s.file.descriptor, lookUp, map[string]sr.SchemaReference{})
		if err != nil && to.AutoRegister {
			return registry.Undecided(fmt.Sprintf("the imports of %v are not in the registry yet", s))
		}
	}
	if err != nil {
		return err
	}
	return f.registry.CheckOutput(ctx, e, to)
}

// CheckEvolution is [registry.Registry.CheckEvolution].
func (f *format) CheckEvolution(ctx context.Context, o codec.OutputSchema, to codec.Destination) error {
	e, err := o.(*output).entry()
	if err != nil {
		return err
	}
	return f.registry.CheckEvolution(ctx, e, to)
}
