package avro

import (
	"context"
	"errors"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/registry"
	"github.com/streamenc/streamenc/encoder"
)

// Format returns the catalog as a topic's format.
func (c *Catalog) Format() codec.Format { return format{c.cache, c} }

// Generic returns the schema as its [codec.Format] gives it.
func (s *Schema) Generic() codec.Schema { return genericSchema{s} }

// GenericOutput is [Schema.Generic] for a result of [Schema.Enriched] with so many columns.
func (s *Schema) GenericOutput(columns int) codec.OutputSchema {
	return outputSchema{genericSchema{s}, columns}
}

// SchemaOf undoes [Schema.Generic]. It returns nil for another format's schema.
func SchemaOf(schema codec.Schema) *Schema {
	switch schema := schema.(type) {
	case genericSchema:
		return schema.avro
	case outputSchema:
		return schema.avro
	}
	return nil
}

type format struct {
	*registry.Cache[Schema]
	catalog *Catalog
}

func (f format) Resolve(ctx context.Context, value []byte, headers []Header) (codec.Schema, []byte, error) {
	schema, body, err := f.catalog.Resolve(ctx, value, headers)
	if err != nil {
		return nil, nil, err
	}
	return schema.Generic(), body, nil
}

func (f format) Declared(ctx context.Context, topic string) ([]codec.Schema, error) {
	var declared []codec.Schema
	if file := f.catalog.File(); file != nil {
		declared = append(declared, file.Generic())
	}
	latest, _, err := f.catalog.Latest(ctx, topic+"-value")
	if err != nil && !errors.Is(err, codec.ErrBadRecord) {
		return nil, err
	}
	if latest != nil {
		declared = append(declared, latest.Generic())
	}
	return declared, nil
}

func (f format) Frame(ctx context.Context, schema codec.OutputSchema, to codec.Destination) ([]byte, error) {
	return f.catalog.registry.FrameOutput(ctx, SchemaOf(schema).entry(), to)
}

func (f format) CheckFrame(ctx context.Context, schema codec.OutputSchema, to codec.Destination) error {
	return f.catalog.registry.CheckOutput(ctx, SchemaOf(schema).entry(), to)
}

// CheckEvolution is [registry.Registry.CheckEvolution].
func (f format) CheckEvolution(ctx context.Context, schema codec.OutputSchema, to codec.Destination) error {
	return f.catalog.registry.CheckEvolution(ctx, SchemaOf(schema).entry(), to)
}

// genericSchema holds only a pointer, so putting it in an interface does not allocate.
type genericSchema struct{ avro *Schema }

func (s genericSchema) String() string       { return s.avro.String() }
func (s genericSchema) ID() string           { return s.avro.id }
func (s genericSchema) Text() string         { return s.avro.JSON() }
func (s genericSchema) FieldNames() []string { return s.avro.FieldNames() }

func (s genericSchema) AppendJSON(dst, body []byte) ([]byte, error) {
	return s.avro.AppendJSON(dst, body)
}

func (s genericSchema) Plan(fields []string) (codec.Plan, error) {
	return planOf(s.avro.Plan(fields))
}

func (s genericSchema) PlanLoosely(fields []string) (codec.Plan, error) {
	return planOf(s.avro.PlanLoosely(fields))
}

func planOf(plan *Plan, err error) (codec.Plan, error) {
	if err != nil {
		return nil, err
	}
	return genericPlan{plan}, nil
}

func (s genericSchema) Enrich(features codec.Features) (codec.OutputSchema, error) {
	enriched, err := s.avro.Enriched(Output{Columns: features.Columns, Nullable: features.Nullable, Prefix: features.Prefix})
	if err != nil {
		return nil, err
	}
	return enriched.GenericOutput(len(features.Columns)), nil
}

type genericPlan struct{ *Plan }

func (p genericPlan) Missing() []string { return p.Plan.Missing }

func (p genericPlan) HasOneType(field int) bool { return typesOf(p.steps, field) == 1 }

// typesOf counts the types but null that the steps may give a slot.
func typesOf(steps []step, slot int) (count int) {
	for _, st := range steps {
		if st.branches == nil && st.typ.Kind != avrotype.Null && slices.Contains(st.slots, slot) {
			count++
		}
		for _, branch := range st.branches {
			count += typesOf(branch, slot)
		}
	}
	return count
}

type outputSchema struct {
	genericSchema
	columns int
}

func (s outputSchema) AppendRecord(dst, body []byte, result *encoder.Result) []byte {
	return s.avro.AppendFeatures(append(dst, body...), result.Values, result.AsOf, result.Late)
}

func (s outputSchema) MaxGrowth() int { return registry.FrameSize + s.avro.featuresSize(s.columns) }

func (outputSchema) Headers(input []Header) []Header { return StripSchemaHeaders(input) }

func (s outputSchema) TableRow(record []byte) (string, []byte, error) {
	return s.avro.JSON(), record, nil
}
