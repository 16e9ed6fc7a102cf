// Package protobuf is the [codec.Format] of topics whose records are Protobuf
// messages: framed for a registry, or bare and described by a .proto file.
//
// A plan checks a record and picks out a few fields without building the message.
// Since two messages end to end are one message, the output is then the input's
// own bytes and the features. All that is not on that path, such as printing and
// publishing, goes by way of the message's twin in Avro.
package protobuf

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// Options describes a topic.
type Options struct {
	Topic string
	// SchemaFile is the .proto file of records that have no frame, or "".
	SchemaFile string
	// Message names the records' message where no frame does. It may be "" if the schema leaves no doubt.
	Message string
}

// format also has the methods of its cache, by which a schema that the registry denies is waited for.
type format struct {
	*registry.Cache[file]
	registry registry.Registry
	message  string
	// bare is nil if there is no schema file.
	bare *schema
}

// New returns a topic's format. The registry may be nil.
func New(client *sr.Client, o Options) (codec.Format, error) {
	f, err := newFormat(client, o)
	if err != nil {
		return nil, err
	}
	return f, nil
}

func newFormat(client *sr.Client, o Options) (*format, error) {
	f := &format{registry: registry.Registry{Client: client, Subject: o.Topic + "-value", Type: sr.TypeProtobuf}, message: o.Message}
	f.Cache = registry.NewCache(func(ctx context.Context, k registry.Key) (*file, error) {
		linked, err := f.registry.Fetch(ctx, k)
		if err != nil {
			return nil, err
		}
		return parseRegistered(linked)
	})
	if o.SchemaFile == "" {
		return f, nil
	}
	descriptor, err := compileFile(o.SchemaFile)
	if err != nil {
		return nil, err
	}
	f.bare, err = newFile(file{descriptor: descriptor, origin: o.SchemaFile, local: true}).choose(o.Message)
	return f, err
}

func parseRegistered(linked registry.Linked) (*file, error) {
	descriptor, err := compileLinked(linked)
	if err != nil {
		return nil, registry.Faultf("the schema with %s is not valid Protobuf: %.500s", linked.Key, err.Error())
	}
	id := linked.Key.String()
	return newFile(file{descriptor: descriptor, origin: id, id: id, references: linked.References}), nil
}

// Resolve never has to guess, since no message starts with the frame's byte 00.
func (f *format) Resolve(ctx context.Context, value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	k, indexes, inHeader, err := registry.HeaderKey(headers)
	if f.registry.Client == nil {
		inHeader = false // the schema file must do
	} else if err != nil {
		return nil, nil, err
	}
	framed := false
	if !inHeader {
		k, indexes, framed = registry.CutFrame(value)
	}
	switch {
	case framed && f.registry.Client == nil:
		return nil, nil, registry.Faultf("the value is framed, with schema %v; set kafka.schema_registry", k)
	case !inHeader && !framed && f.bare != nil:
		return f.bare, value, nil
	case !inHeader && !framed:
		return nil, nil, registry.Faultf("the value (%d bytes, starting %x) has no Confluent frame; "+
			"if it is bare Protobuf, set schema_file; if it is Avro or JSON, set format", len(value), value[:min(len(value), 8)])
	}
	file, err := f.Lookup(ctx, k)
	if err != nil {
		return nil, nil, err
	}
	if inHeader && len(indexes) == 0 {
		indexes = []byte{firstMessage}
	}
	s, body, err := file.cutIndexes(indexes)
	if err != nil {
		return nil, nil, err
	}
	if inHeader {
		body = value
	}
	return s, body, nil
}

func (f *format) Declared(ctx context.Context, topic string) (declared []codec.Schema, err error) {
	if f.bare != nil {
		declared = append(declared, f.bare)
	}
	latest, _, err := f.latest(ctx, topic+"-value")
	if err != nil && !errors.Is(err, codec.ErrBadRecord) {
		return nil, err
	}
	if latest == nil {
		return declared, nil
	}
	// Where the config does not say which message it is, only records can.
	s, err := latest.choose(f.message)
	if err == nil {
		return append(declared, s), nil
	}
	if f.message != "" && f.bare == nil {
		return nil, err
	}
	return declared, nil
}

// latest returns a subject's newest file and its key, or nil.
func (f *format) latest(ctx context.Context, subject string) (*file, registry.Key, error) {
	linked, err := f.registry.Latest(ctx, subject)
	if linked == nil {
		return nil, registry.Key{}, err
	}
	latest, err := parseRegistered(*linked)
	return latest, linked.Key, err
}
