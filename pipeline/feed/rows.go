package feed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/connect"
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

	schema    *avro.Schema
	converter *avro.Converter // nil if the schema is the file's own
	plan      *avro.Plan
	cure      string // for a row that does not fit the schema
	frame     func(context.Context) ([]byte, error)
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

	r.input, err = table.Open(ctx, o.Input, table.Options{Format: o.Format, CSV: o.CSV, Stdin: o.Stdin, Fields: r.fields, Numbers: numbers})
	if err != nil {
		return nil, err
	}
	r.required = len(r.fields)
	r.need(optional)
	if err := r.chooseSchema(ctx, c, o); err != nil {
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

// chooseSchema takes the topic's schema file, or else its subject's newest
// schema, or else the file's own.
func (r *rows) chooseSchema(ctx context.Context, c *config.Config, o PublishOptions) error {
	text, err := r.input.AvroSchema(ctx)
	if err != nil {
		return err
	}
	own, err := avro.Parse(text)
	if err != nil {
		return err
	}
	registry, err := connect.Registry(ctx, c)
	if err != nil {
		return err
	}
	catalog, err := avro.NewCatalog(registry, c.SchemaFileFor(o.Topic))
	if err != nil {
		return err
	}
	output := avro.Output{Topic: o.Topic, Strategy: c.Kafka.Registry.SubjectStrategy, AutoRegister: c.Kafka.Registry.AutoRegister}

	var frame []byte
	r.frame = func(context.Context) ([]byte, error) { return frame, nil }
	r.schema = catalog.File()
	switch {
	case r.schema != nil && o.NewSchema:
		return &table.UsageError{Problem: fmt.Sprintf("--new-schema cannot apply, as topic %s has a schema_file", o.Topic)}
	case r.schema != nil:
		r.cure = "correct the file, or the schema_file"
	case registry == nil:
		return c.Errorf("kafka.schema_registry", "is needed for topic %s, which has no schema_file", o.Topic)
	case !o.NewSchema:
		r.cure = "correct the file, or give --new-schema to register the file's own as a new version"
		r.schema, frame, err = catalog.Latest(ctx, output.Subject(own))
		if err != nil {
			return err
		}
	}
	if r.schema == nil {
		r.schema = own
		r.cure = "spell the column's values alike"
		r.frame = func(ctx context.Context) ([]byte, error) { return catalog.Frame(ctx, own, output) }
	} else if r.schema.JSON() != own.JSON() {
		r.converter, err = avro.NewConverter(own, r.schema, codec.TimeOptions(c.Times()))
		if err != nil {
			return err
		}
	}
	r.plan, err = r.schema.PlanLoosely(r.fields)
	if err != nil {
		return err
	}
	r.lacking = r.plan.Missing
	for _, name := range r.lacking {
		if slices.Contains(r.fields[:r.required], name) {
			return fmt.Errorf("%v has no field %q; %s", r.schema, name, r.cure)
		}
	}
	return nil
}

// each gives every row's key and Avro body to do. They last only for the call.
func (r *rows) each(ctx context.Context, do func(b *table.Batch, i int, key, body []byte) error) error {
	var converted, scratch, before, after, key []byte
	values := make([]codec.Value, len(r.fields))
	r.values = values
	return r.input.EachAvro(ctx, func(b *table.Batch, i int, body []byte) (err error) {
		if r.converter != nil {
			converted, err = r.converter.Append(converted[:0], body)
			body = converted
		}
		if err == nil {
			scratch, err = r.plan.Scan(body, values, scratch[:0])
		}
		if fault, ok := errors.AsType[*codec.FieldError](err); ok {
			return b.Fault(i, fault.Field, fmt.Sprintf("%s, in %v; %s", fault.Problem, r.schema, r.cure))
		}
		if err != nil {
			return b.Fault(i, "", err.Error())
		}
		// 1.50 fits a double, but would be another category live than in a backfill.
		for j, inFile := range b.Values(i)[:r.exact] {
			before = inFile.AppendText(before[:0])
			after = values[j].AppendText(after[:0])
			if !bytes.Equal(before, after) {
				return b.Fault(i, r.fields[j], fmt.Sprintf("%.64q would become %.64q, another category or id, in %v; %s", before, after, r.schema, r.cure))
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
