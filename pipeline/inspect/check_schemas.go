package inspect

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/schemas"
	"github.com/streamenc/streamenc/pipeline/step"
)

// checkSchemaFiles is all that can be done with no server.
func (k *checker) checkSchemaFiles() {
	for i, topic := range layout.InputsOf(k.config) {
		format, err := schemas.Open(k.config, nil, topic)
		if !k.passes("schema", err) {
			continue
		}
		// With no registry to ask, this is quick and cannot fail.
		declared, _ := format.Declared(context.Background(), topic)
		for _, schema := range declared {
			k.checkFit(journal.Source{Topic: topic, Labels: i > 0}, schema)
		}
	}
}

// checkSchemas tries each input's schema file, its subject's latest schema, and its records.
func (k *checker) checkSchemas(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 4*requestTimeout)
	defer cancel()
	registry, err := connect.Registry(ctx, k.config)
	if !k.passes("registry", err) {
		return
	}
	samples, err := k.sample(ctx)
	if !k.passes("records", err) {
		return
	}
	for i, topic := range layout.InputsOf(k.config) {
		format, err := schemas.Open(k.config, registry, topic)
		if !k.passes("schema", err) {
			return
		}
		likely, err := schemasOf(ctx, format, topic, samples)
		if !k.passes("schema", err) {
			return
		}
		if len(likely) == 0 {
			k.add(Warning, "schema", "topic %s has no record with a schema and no subject %[1]s-value, so its fields are unchecked; check again once it has one", topic)
		}
		for _, schema := range likely {
			if output := k.checkFit(journal.Source{Topic: topic, Labels: i > 0}, schema); output != nil {
				k.checkRegistration(ctx, format, output)
			}
		}
	}
	k.samples = samples
	k.checkRemovedFeatures(samples.running)
	k.tryRecords(ctx, samples)
	k.tryFirstRecords(ctx, samples)
}

// schemasOf lists, without repeats, the schemas that the run is likely to meet on a topic.
func schemasOf(ctx context.Context, format codec.Format, topic string, samples *samples) ([]codec.Schema, error) {
	all, err := format.Declared(ctx, topic)
	if err != nil {
		return nil, err
	}
	for record := range samples.records(topic) {
		schema, _, err := format.Resolve(ctx, record.Value, record.Headers)
		if errors.Is(err, codec.ErrBadRecord) {
			continue
		}
		if err != nil {
			return nil, err
		}
		if !slices.Contains(all, schema) {
			all = append(all, schema)
		}
	}
	// A declared schema is another value than the same one in a record, but has its name.
	named := map[string]bool{}
	return slices.DeleteFunc(all, func(schema codec.Schema) bool {
		repeated := named[schema.String()]
		named[schema.String()] = true
		return repeated
	}), nil
}

// checkFit returns the output's schema, if this is one of events that can be encoded.
func (k *checker) checkFit(source journal.Source, schema codec.Schema) codec.OutputSchema {
	fit, err := step.TrySchema(layout.SetupOf(k.config, 0), source, schema)
	switch {
	case !k.passes("schema", err):
	case fit.Unusable != nil:
		k.add(Warning, "schema", "%v, so all of its records will be rejected; correct the config, or give the field an alias", fit.Unusable)
	case len(fit.Missing) > 0:
		k.add(Warning, "schema", "%v has no %s, which will count as missing in every record; correct the config, or give the field an alias",
			schema, strings.Join(fit.Missing, ", "))
	case fit.Open:
		k.add(OK, "schema", "%v allows every field that the config needs", schema)
	default:
		k.add(OK, "schema", "%v has every field that the config needs", schema)
	}
	return fit.Output
}

// evolvingFormat is a format whose registry may refuse a later output schema.
type evolvingFormat interface {
	CheckEvolution(ctx context.Context, schema codec.OutputSchema, to codec.Destination) error
}

// checkRegistration asks whether the registry would take the output's schema, and those after it.
func (k *checker) checkRegistration(ctx context.Context, format codec.Format, output codec.OutputSchema) {
	const subject = "output schema"
	to := schemas.DestinationOf(k.config, k.config.Kafka.Output)
	err := format.CheckFrame(ctx, output, to)
	if errors.Is(err, errors.ErrUnsupported) {
		k.add(Note, subject, "%v; the run will find out at its first event", err)
	} else if !k.passes(subject, err) {
		return
	}
	if evolving, ok := format.(evolvingFormat); ok {
		if err := evolving.CheckEvolution(ctx, output, to); err != nil {
			k.add(Warning, subject, "%v", err)
		}
	}
}

// checkRemovedFeatures compares the config with the setup in force, which may be
// nil. No registry objects to a removal, since every feature has a default.
func (k *checker) checkRemovedFeatures(running *journal.Setup) {
	if running == nil || running.Output.Topic != k.config.Kafka.Output {
		return
	}
	kept := k.config.Spec().Columns()
	removed := slices.DeleteFunc(running.Spec.Columns(), func(column string) bool { return slices.Contains(kept, column) })
	if len(removed) > 0 {
		k.add(Warning, "output schema", "this config removes %s, which a consumer with an older reader schema then reads as 0 or null, with no error; "+
			"change those consumers first, or write to a new topic", strings.Join(removed, ", "))
	}
	nullable := k.config.Spec().Nullable()
	wasNullable := running.Spec.Nullable()
	for i, column := range running.Spec.Columns() {
		if at := slices.Index(kept, column); at >= 0 && nullable[at] && !wasNullable[i] {
			k.add(Warning, "output schema", "this config lets %s be null, which a consumer with an older reader schema cannot read; "+
				"give the feature an empty: value, or change those consumers first", column)
		}
	}
}
