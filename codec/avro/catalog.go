package avro

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec/internal/registry"
)

// Header is a Kafka record header.
type Header = kgo.RecordHeader

// Catalog finds the schemas of one topic's records. It is safe for concurrent use.
type Catalog struct {
	registry registry.Registry
	cache    *registry.Cache[Schema]
	file     *Schema
	fileKey  registry.Key
}

// NewCatalog returns a catalog of a registry's schemas, or of the schema of
// bare records in a file, or both. Either may be left out, as nil or "".
func NewCatalog(client *sr.Client, schemaFile string) (*Catalog, error) {
	c := &Catalog{registry: registry.Registry{Client: client, Type: sr.TypeAvro}}
	c.cache = registry.NewCache(c.fetch)
	if schemaFile == "" {
		return c, nil
	}
	text, err := os.ReadFile(schemaFile)
	if err != nil {
		return nil, fmt.Errorf("read schema_file: %w", err)
	}
	c.file, err = Parse(string(text))
	if err != nil {
		return nil, fmt.Errorf("schema_file %s is not a self-contained Avro schema: %w", schemaFile, err)
	}
	c.file.origin = schemaFile
	c.fileKey = c.file.fingerprint()
	return c, nil
}

// NewTopicCatalog is [NewCatalog] for a topic whose name is known. With that, a
// registry also finds the IDs of a context other than its default one.
func NewTopicCatalog(client *sr.Client, schemaFile, topic string) (*Catalog, error) {
	c, err := NewCatalog(client, schemaFile)
	if err != nil {
		return nil, err
	}
	c.registry.Subject = topic + "-value"
	return c, nil
}

// File returns the schema in the catalog's file, or nil.
func (c *Catalog) File() *Schema { return c.file }

// Resolve returns a Kafka record's schema, and its value without the frame. It
// does not allocate for a schema that it has met, and gives the same *Schema.
//
// A *[RecordError] is this record's fault. After [ErrUnavailable], try again.
// Any other error, such as a refused password, will fail every record.
func (c *Catalog) Resolve(ctx context.Context, value []byte, headers []Header) (*Schema, []byte, error) {
	if len(headers) == 0 && c.file == nil {
		if schema := c.cache.LastIfFramed(value); schema != nil {
			return schema, value[registry.FrameSize:], nil
		}
	}
	if c.registry.Client != nil {
		switch k, ok, err := registry.WholeHeaderKey(headers); {
		case err != nil:
			return nil, nil, ownError(err)
		case ok:
			schema, err := c.cache.Lookup(ctx, k)
			return schema, value, ownError(err)
		}
	}
	k, body, framed := registry.CutAvroFrame(value)
	if c.file != nil {
		if framed && k == c.fileKey {
			return c.file, body, nil
		}
		// A bare record starts like a frame whenever its first field is 0, null or
		// empty. Only its fit tells, and that needs no registry, so it comes first.
		if !framed || c.file.fits(value) {
			return c.file, value, nil
		}
	}
	switch {
	case c.registry.Client == nil && c.file == nil:
		return nil, nil, errors.New("this topic has no schema; set kafka.schema_registry or a schema_file for it")
	case c.registry.Client == nil:
		return nil, nil, recordErrorf("%v; if it is framed, with schema %v, set kafka.schema_registry", c.file.Check(value), k)
	case !framed:
		return nil, nil, recordErrorf("the value (%d bytes, starting %x) has no Confluent or single-object frame; "+
			"if it is bare Avro, set schema_file; if it is JSON or Protobuf, set format", len(value), value[:min(len(value), 8)])
	}
	schema, err := c.cache.Lookup(ctx, k)
	return schema, body, ownError(err)
}

// StripSchemaHeaders returns the headers without any that names the value's
// schema, which on an output record would be the input's. The argument is not changed.
func StripSchemaHeaders(headers []Header) []Header { return registry.StripSchemaHeaders(headers) }
