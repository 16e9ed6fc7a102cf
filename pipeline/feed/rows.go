package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/schemas"
)

// rows is a file seen as the records of one topic.
type rows struct {
	input *table.Input
	// fields are those that the pipeline reads from the topic, and the key. The
	// first exact of them are categories and ids, whose spelling matters.
	fields []string
	exact  int
	// The first required of them must be in the file. The config lets records lack the others, and lacking names those that do.
	required int
	lacking  []string
	// values has those of the row that [rows.each] is giving, as its record has them.
	values []codec.Value
	// key is nil if the records have none.
	key *codec.KeyReader

	writer *codec.Writer
	plan   codec.Plan
	// eachRow gives the rows in the form that the writer takes.
	eachRow func(ctx context.Context, do func(b *table.Batch, i int, row []byte) error) error
}

func openRows(ctx context.Context, c *config.Config, o PublishOptions) (*rows, error) {
	read, err := fieldsRead(c, o.Topic)
	if err != nil {
		return nil, err
	}
	var optional []string
	if c.Kafka.OnMissingField == "missing" || c.Kafka.OnMissingField == "reject" {
		optional = slices.Concat(read.exact, read.times, read.others)
		read = topicFields{}
	}
	r := &rows{}
	r.need(read.exact)
	if o.Key != "" {
		var spec encoder.Spec
		if o.Topic == c.Kafka.Input {
			spec = c.Spec() // whose derived fields can be keys
		}
		r.key, err = codec.NewKeyReader(spec, o.Key, codec.TimeOptions(c.Times()), r.place)
		if err != nil {
			return nil, err
		}
	}
	r.exact = len(r.fields)
	r.need(read.times)
	numbers := r.need(read.others)

	r.input, err = table.Open(ctx, o.Input, table.Options{
		Format: o.Format, CSV: o.CSV, Stdin: o.Stdin, Fields: r.fields, Numbers: numbers, SkipNull: c.Spec().SkipTombstones,
	})
	if err != nil {
		return nil, err
	}
	r.required = len(r.fields)
	r.need(optional)
	if err := r.openWriter(ctx, c, o); err != nil {
		return nil, errors.Join(err, r.input.Close())
	}
	return r, nil
}

// place returns a field's position, adding it if it is new.
func (r *rows) place(name string) int {
	if !slices.Contains(r.fields, name) {
		r.fields = append(r.fields, name)
	}
	return slices.Index(r.fields, name)
}

// need adds the fields that are new, and returns them.
func (r *rows) need(names []string) []string {
	start := len(r.fields)
	for _, name := range names {
		r.place(name)
	}
	return r.fields[start:]
}

// openWriter chooses the schema of the records.
func (r *rows) openWriter(ctx context.Context, c *config.Config, o PublishOptions) error {
	registry, err := connect.Registry(ctx, c)
	if err != nil {
		return err
	}
	options := codec.WriterOptions{
		Destination: schemas.DestinationOf(c, o.Topic), SchemaFile: c.SchemaFileFor(o.Topic), Message: c.MessageFor(o.Topic),
		NewSchema: o.NewSchema, Times: codec.TimeOptions(c.Times()),
	}
	isJSON := c.FormatFor(o.Topic) == config.JSON
	needsSchema := !isJSON || o.NewSchema
	switch {
	case options.SchemaFile != "" && o.NewSchema:
		return &table.UsageError{Problem: fmt.Sprintf("--new-schema cannot apply, as topic %s has a schema_file", o.Topic)}
	case options.SchemaFile == "" && registry == nil && needsSchema:
		return c.Errorf("kafka.schema_registry", "is needed for topic %s, which has no schema_file", o.Topic)
	case needsSchema:
		options.RowSchema, err = r.input.AvroSchema(ctx)
		if err != nil {
			return err
		}
	}
	r.eachRow = r.input.EachAvro
	if isJSON {
		r.eachRow = func(ctx context.Context, do func(*table.Batch, int, []byte) error) error {
			return r.input.EachJSON(ctx, r.fields, do)
		}
	}
	r.writer, err = schemas.OpenWriter(ctx, c, registry, options)
	if err != nil {
		return err
	}
	r.plan, err = r.writer.Schema.PlanLoosely(r.fields)
	if err != nil {
		return err
	}
	r.lacking = r.plan.Missing()
	for _, name := range r.lacking {
		if slices.Contains(r.fields[:r.required], name) {
			return fmt.Errorf("%v has no field %q; %s", r.writer.Schema, name, r.writer.Cure)
		}
	}
	return nil
}

// each gives every row's key and unframed value to do. They last only for the call.
func (r *rows) each(ctx context.Context, do func(b *table.Batch, i int, key, body []byte) error) error {
	var converted, scratch, before, after, key []byte
	values := make([]codec.Value, len(r.fields))
	r.values = values
	return r.eachRow(ctx, func(b *table.Batch, i int, body []byte) (err error) {
		if r.writer.Convert != nil {
			converted, err = r.writer.Convert(converted[:0], body)
			body = converted
		}
		if err == nil {
			scratch, err = r.plan.Scan(body, values, scratch[:0])
		}
		if fault, ok := errors.AsType[*codec.FieldError](err); ok {
			return b.Fault(i, fault.Field, fmt.Sprintf("%s, in %v; %s", fault.Problem, r.writer.Schema, r.writer.Cure))
		}
		if err != nil {
			return b.Fault(i, "", err.Error())
		}
		// 1.50 fits a double, but would be another category live than in a backfill.
		for j, inFile := range b.Values(i)[:r.exact] {
			before = inFile.AppendText(before[:0])
			after = values[j].AppendText(after[:0])
			if !bytes.Equal(before, after) {
				return b.Fault(i, r.fields[j], fmt.Sprintf("%.64q would become %.64q, another category or id, in %v; %s", before, after, r.writer.Schema, r.writer.Cure))
			}
		}
		if r.key != nil {
			key, err = r.key.Append(key[:0], values)
		}
		if fault, ok := errors.AsType[*codec.FieldError](err); ok {
			return b.Fault(i, fault.Field, fault.Problem)
		}
		if len(key) == 0 {
			return do(b, i, nil, body)
		}
		return do(b, i, key, body)
	})
}
