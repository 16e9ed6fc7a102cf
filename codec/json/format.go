// Package json is the [codec.Format] of topics whose records are JSON objects:
// plain, framed for a registry with JSON Schema, or in Kafka Connect's envelope.
// One topic can mix them, and each output is wrapped as its input was.
//
// A record's fields have the values that they would have on a line of a JSON
// Lines file. Its output is its own bytes, with the features as the last keys.
package json

import (
	"bytes"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// format also has the methods of its cache, by which a schema that the registry denies is waited for.
type format struct {
	*registry.Cache[schema]
	registry  registry.Registry
	envelopes envelopes
}

// New returns a topic's format. The registry may be nil.
func New(client *sr.Client, topic string) codec.Format { return newFormat(client, topic) }

func newFormat(client *sr.Client, topic string) *format {
	f := &format{registry: registry.Registry{Client: client, Subject: topic + "-value", Type: sr.TypeJSON}}
	f.Cache = registry.NewCache(func(ctx context.Context, k registry.Key) (*schema, error) {
		linked, err := f.registry.Fetch(ctx, k)
		if err != nil {
			return nil, err
		}
		return parseRegistered(linked)
	})
	return f
}

// byteOrderMark is what .NET's writers put first, unless they are told not to.
var byteOrderMark = []byte("\ufeff")

func (f *format) Resolve(ctx context.Context, value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	k, named, err := registry.WholeHeaderKey(headers)
	if f.registry.Client == nil {
		named = false // the value can be read without it
	} else if err != nil {
		return nil, nil, err
	}
	if !named {
		k, value, named = registry.CutFrame(value)
	}
	value = bytes.TrimPrefix(value, byteOrderMark)
	if !named {
		return f.envelopes.schemaOf(value), value, nil
	}
	if f.registry.Client == nil {
		return nil, nil, registry.Faultf("the value is not JSON; if it is framed, with schema %v, set kafka.schema_registry", k)
	}
	s, err := f.Lookup(ctx, k)
	if err != nil {
		return nil, nil, err
	}
	return s, value, nil
}

func (f *format) Declared(ctx context.Context, topic string) ([]codec.Schema, error) {
	latest, _, err := f.latest(ctx, topic+"-value")
	if err != nil && !errors.Is(err, codec.ErrBadRecord) {
		return nil, err
	}
	if latest == nil {
		return nil, nil
	}
	return []codec.Schema{latest}, nil
}

// latest returns a subject's newest schema and its frame, or nil.
func (f *format) latest(ctx context.Context, subject string) (*schema, []byte, error) {
	linked, err := f.registry.Latest(ctx, subject)
	if linked == nil {
		return nil, nil, err
	}
	s, err := parseRegistered(*linked)
	return s, linked.Key.Frame(), err
}

// registryFor returns one with no client for an output that gets no frame.
func (f *format) registryFor(o codec.OutputSchema) (registry.Registry, registry.Entry) {
	s := o.(*output).schema
	if s.documents == nil {
		return registry.Registry{}, registry.Entry{}
	}
	return f.registry, s.entry()
}

func (f *format) Frame(ctx context.Context, o codec.OutputSchema, to codec.Destination) ([]byte, error) {
	r, entry := f.registryFor(o)
	return r.FrameOutput(ctx, entry, to)
}

func (f *format) CheckFrame(ctx context.Context, o codec.OutputSchema, to codec.Destination) error {
	r, entry := f.registryFor(o)
	return r.CheckOutput(ctx, entry, to)
}

// CheckEvolution is [registry.Registry.CheckEvolution].
func (f *format) CheckEvolution(ctx context.Context, o codec.OutputSchema, to codec.Destination) error {
	r, entry := f.registryFor(o)
	return r.CheckEvolution(ctx, entry, to)
}
