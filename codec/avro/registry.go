package avro

import (
	"context"
	"encoding/binary"
	"errors"

	twmb "github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// ErrUnavailable is wrapped by errors that may pass: the registry is down,
// overloaded or failing. They say nothing about the record.
var ErrUnavailable = codec.ErrUnavailable

// MaxReferences bounds the schemas that one refers to, directly or not.
const MaxReferences = registry.MaxReferences

func (c *Catalog) fetch(ctx context.Context, k registry.Key) (*Schema, error) {
	if k.IsFingerprint() {
		return c.search(ctx, k)
	}
	linked, err := c.registry.Fetch(ctx, k)
	if err != nil {
		return nil, err
	}
	return parseLinked(linked)
}

// parseLinked parses a registry's schema together with those that it refers to.
func parseLinked(linked registry.Linked) (*Schema, error) {
	var parser avrotype.Parser
	var parsed *twmb.Schema
	for _, part := range append(linked.Referred, registry.Referred{Schema: linked.Schema}) {
		var err error
		parsed, err = parser.Parse(part.Schema.Schema)
		if err != nil {
			return nil, recordErrorf("the schema with %s is not valid Avro: %v", linked.Key, err)
		}
	}
	schema := newSchema(parsed, linked.Key.String())
	schema.id = linked.Key.String()
	return schema, nil
}

// fingerprint returns the start of a single-object message of the schema.
func (s *Schema) fingerprint() registry.Key {
	return registry.FingerprintKey(binary.BigEndian.Uint64(s.parsed.Fingerprint(twmb.NewRabin())))
}

// search finds a schema by fingerprint, for which registries have no index.
// Schemas that differ only in defaults, aliases or logical types share one;
// the lowest ID wins, so that later registrations cannot change a replay.
func (c *Catalog) search(ctx context.Context, k registry.Key) (*Schema, error) {
	all, err := c.registry.All(ctx, k)
	if err != nil {
		return nil, err
	}
	for _, listed := range all {
		var schema *Schema
		linked, err := c.registry.Link(ctx, registry.IDKey(listed.ID), listed.Schema)
		if err == nil {
			schema, err = parseLinked(linked)
		}
		switch {
		case errors.Is(err, codec.ErrBadRecord): // someone else's schema, of no use here
		case err != nil:
			return nil, err
		case schema.fingerprint() == k:
			schema.id = k.String()
			return schema, nil
		}
	}
	return nil, registry.Unknown("schema with " + k.String())
}

// Latest returns a subject's newest schema and the frame for its records, or
// nil if there is no such subject or no registry.
func (c *Catalog) Latest(ctx context.Context, subject string) (schema *Schema, frame []byte, err error) {
	linked, err := c.registry.Latest(ctx, subject)
	if linked == nil {
		return nil, nil, ownError(err)
	}
	schema, err = parseLinked(*linked)
	if err != nil {
		return nil, nil, err
	}
	return schema, linked.Key.Frame(), nil
}

// Frame registers a schema for a topic, or without AutoRegister looks it up,
// and returns the bytes to put before each of its records. With no registry
// records are bare, and there are none. It asks the registry on every call.
func (c *Catalog) Frame(ctx context.Context, schema *Schema, o Output) ([]byte, error) {
	return c.registry.Frame(ctx, schema.entry(), o.destination())
}

func (s *Schema) entry() registry.Entry {
	return registry.Entry{Schema: sr.Schema{Schema: s.JSON()}, Record: s.name(), Title: s.String()}
}
