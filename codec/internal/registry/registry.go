// Package registry is what all topic formats need of a schema registry: how a
// record names its schema, fetching that with all that it refers to, and
// registering the output's.
//
// Every error says whose fault it is, as [codec.Format] requires.
package registry

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"
)

// MaxReferences bounds the schemas that one refers to, directly or not.
const MaxReferences = 1000

// Registry is a registry as one topic's format uses it.
type Registry struct {
	// Client is nil if there is no registry. Then there are no subjects, and records have no frames.
	Client *sr.Client
	// Subject is where the registry is asked to look for an ID first, or "".
	Subject string
	// Type is that of the topic's schemas.
	Type sr.SchemaType
}

// Linked is a registry's schema with all that it refers to.
type Linked struct {
	Key Key
	sr.Schema
	// Referred has each schema after those that it refers to in turn.
	Referred []Referred
}

// Referred is a schema, and the name by which another refers to it.
type Referred struct {
	Name string
	sr.Schema
}

// inBestForm asks for Protobuf as descriptors. Confluent's text of one with a map is not valid Protobuf.
func (r Registry) inBestForm(ctx context.Context) context.Context {
	if r.Type != sr.TypeProtobuf {
		return ctx
	}
	return sr.WithParams(ctx, sr.Format("serialized"))
}

// Fetch returns the schema with an ID or a GUID.
func (r Registry) Fetch(ctx context.Context, k Key) (Linked, error) {
	var found sr.SubjectSchema
	var err error
	if k[0] == byGUID {
		found, err = r.Client.SchemaByGUID(r.inBestForm(ctx), k.guid())
	} else {
		found.Schema, err = r.fetchID(r.inBestForm(ctx), k.id())
	}
	if err != nil {
		return Linked{}, fetchError(ctx, "schema with "+k.String(), err)
	}
	return r.Link(ctx, k, found.Schema)
}

// fetchID asks under the topic's subject first, as Confluent's readers do: each
// context numbers its own schemas. A mirrored topic's schemas, or those of the
// record strategy, are under other subjects, and a registry may then deny the ID
// or refuse the question. So it is asked once more with no subject.
func (r Registry) fetchID(ctx context.Context, id int) (sr.Schema, error) {
	if r.Subject != "" {
		schema, err := r.Client.SchemaByID(sr.WithParams(ctx, sr.Subject(r.Subject)), id)
		if err == nil || mayPass(err) {
			return schema, err
		}
	}
	return r.Client.SchemaByID(ctx, id)
}

// formatNames has, for each type, its name in a message and its name in a config.
var formatNames = map[sr.SchemaType][2]string{
	sr.TypeAvro:     {"Avro", "avro"},
	sr.TypeJSON:     {"JSON Schema", "json"},
	sr.TypeProtobuf: {"Protobuf", "protobuf"},
}

// Link fetches all that a schema refers to.
func (r Registry) Link(ctx context.Context, k Key, schema sr.Schema) (Linked, error) {
	linked := Linked{Key: k, Schema: schema}
	seen := map[sr.SchemaReference]bool{}
	var follow func(sr.Schema) error
	follow = func(schema sr.Schema) error {
		if schema.Type != r.Type {
			return Faultf("the schema with %s is %v, not %s; if the whole topic is, give it format: %s",
				k, schema.Type, formatNames[r.Type][0], formatNames[schema.Type][1])
		}
		for _, reference := range schema.References {
			name := reference.Name
			if r.Type == sr.TypeAvro {
				reference.Name = "" // its types name themselves, and may be defined only once
			}
			if seen[reference] {
				continue
			}
			seen[reference] = true
			if len(seen) > MaxReferences {
				return Faultf("the schema with %s refers to more than %d others, which is the limit", k, MaxReferences)
			}
			referred, err := r.Client.SchemaByVersion(sr.WithParams(r.inBestForm(ctx), sr.ShowDeleted), reference.Subject, reference.Version)
			if err != nil {
				return fetchError(ctx, fmt.Sprintf("version %d of subject %q, which the schema with %s refers to", reference.Version, reference.Subject, k), err)
			}
			if err := follow(referred.Schema); err != nil {
				return err
			}
			linked.Referred = append(linked.Referred, Referred{name, referred.Schema})
		}
		return nil
	}
	err := follow(schema)
	return linked, err
}

// Latest returns a subject's newest schema, or nil if there is no such subject.
func (r Registry) Latest(ctx context.Context, subject string) (*Linked, error) {
	if r.Client == nil {
		return nil, nil
	}
	latest, err := r.Client.SchemaByVersion(r.inBestForm(ctx), subject, -1)
	if isNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, registryError(ctx, fmt.Sprintf("fetch subject %q", subject), err)
	}
	linked, err := r.Link(ctx, IDKey(latest.ID), latest.Schema)
	if err != nil {
		return nil, err
	}
	return &linked, nil
}

// All lists every schema, with the lowest ID first, to find one that has no index.
func (r Registry) All(ctx context.Context, wanted Key) ([]sr.SubjectSchema, error) {
	const page = 1000
	var all []sr.SubjectSchema
	listed := map[sr.SubjectVersion]bool{}
	// It ends on a page with nothing new, as some registries ignore the offset.
	for before := -1; len(listed) > before; {
		before = len(listed)
		schemas, err := r.Client.AllSchemas(sr.WithParams(ctx, sr.ShowDeleted, sr.Offset(before), sr.Limit(page)))
		if err != nil {
			return nil, registryError(ctx, "list schemas to find the one with "+wanted.String(), err)
		}
		for _, s := range schemas {
			listed[sr.SubjectVersion{Subject: s.Subject, Version: s.Version}] = true
		}
		all = append(all, schemas...)
	}
	slices.SortFunc(all, func(a, b sr.SubjectSchema) int { return a.ID - b.ID })
	return slices.CompactFunc(all, func(a, b sr.SubjectSchema) bool { return a.ID == b.ID }), nil
}
