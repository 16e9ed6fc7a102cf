package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

// checkSchemaFiles is all that can be done with no server.
func (k *checker) checkSchemaFiles() {
	for i, topic := range history.InputsOf(k.config) {
		catalog, err := avro.NewCatalog(nil, k.config.SchemaFileFor(topic))
		if k.passes("schema", err) && catalog.File() != nil {
			k.checkFit(journal.Source{Topic: topic, Labels: i > 0}, catalog.File())
		}
	}
}

// checkSchemas tries each input's schema file, its subject's latest schema, and its records.
func (k *checker) checkSchemas(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 4*patience)
	defer cancel()
	registry, err := connect.Registry(ctx, k.config)
	if !k.passes("registry", err) {
		return
	}
	samples, err := k.sample(ctx)
	if !k.passes("records", err) {
		return
	}
	for i, topic := range history.InputsOf(k.config) {
		catalog, err := avro.NewCatalog(registry, k.config.SchemaFileFor(topic))
		if !k.passes("schema", err) {
			return
		}
		schemas, err := schemasOf(ctx, catalog, topic, samples)
		if !k.passes("schema", err) {
			return
		}
		if len(schemas) == 0 {
			k.add(Warning, "schema", "topic %s has no record with a schema and no subject %[1]s-value, so its fields are unchecked; check again once it has one", topic)
		}
		for _, schema := range schemas {
			if enriched := k.checkFit(journal.Source{Topic: topic, Labels: i > 0}, schema); enriched != nil && registry != nil {
				k.passes("output schema", k.checkRegistration(ctx, registry, catalog, enriched))
			}
		}
	}
	k.tryRecords(ctx, samples)
}

// schemasOf lists, without repeats, the schemas that the run is likely to meet on a topic.
func schemasOf(ctx context.Context, catalog *avro.Catalog, topic string, samples *samples) (schemas []*avro.Schema, err error) {
	seen := map[string]bool{}
	met := map[*avro.Schema]bool{nil: true}
	add := func(schema *avro.Schema) {
		if !met[schema] && !seen[schema.String()] {
			schemas, seen[schema.String()] = append(schemas, schema), true
		}
		met[schema] = true
	}
	add(catalog.File())
	latest, _, err := catalog.Latest(ctx, topic+"-value")
	if err != nil && !errors.As(err, new(*avro.RecordError)) {
		return nil, err
	}
	add(latest)
	for record := range samples.records(topic) {
		schema, _, err := catalog.Resolve(ctx, record.Value, record.Headers)
		if err != nil && !errors.As(err, new(*avro.RecordError)) {
			return nil, err
		}
		add(schema)
	}
	return schemas, nil
}

// checkFit returns the output's schema, if this is one of events that can be encoded.
func (k *checker) checkFit(source journal.Source, schema *avro.Schema) *avro.Schema {
	fit, err := step.FitOf(history.RulesOf(k.config), source, schema)
	switch {
	case !k.passes("schema", err):
	case fit.Unusable != nil:
		k.add(Warning, "schema", "%v, so all of its records will be rejected; correct the config, or give the field an Avro alias", fit.Unusable)
	case len(fit.Missing) > 0:
		k.add(Warning, "schema", "%v has no %s, which will count as missing in every record; correct the config, or give the field an Avro alias",
			schema, strings.Join(fit.Missing, ", "))
	default:
		k.add(OK, "schema", "%v has every field that the config needs", schema)
	}
	return fit.Enriched
}

// checkRegistration asks whether the registry would take the output's schema.
func (k *checker) checkRegistration(ctx context.Context, registry *sr.Client, catalog *avro.Catalog, enriched *avro.Schema) error {
	settings := k.config.Kafka.Registry
	output := avro.Output{Topic: k.config.Kafka.Output, Strategy: settings.SubjectStrategy}
	// This only looks the schema up.
	if _, err := catalog.Frame(ctx, enriched, output); err == nil || !settings.AutoRegister {
		return err
	}
	subject := output.Subject(enriched)
	if latest, _, err := catalog.Latest(ctx, subject); latest == nil {
		return err
	}
	result, err := registry.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -1, sr.Schema{Schema: enriched.JSON()})
	if err != nil {
		k.add(Note, "output schema", "the registry would not say whether subject %s takes the new schema; the run will find out at its first event", subject)
	} else if !result.Is {
		return fmt.Errorf("subject %s would refuse it (%.500s); write to a new topic, or relax the subject's compatibility level", subject, strings.Join(result.Messages, " "))
	}
	return nil
}
