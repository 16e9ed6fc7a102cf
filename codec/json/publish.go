package json

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/registry"
	"github.com/streamenc/streamenc/internal/avroname"
)

// NewWriter prepares to put JSON objects on a topic. They are framed for the
// newest schema of its subject, or with NewSchema for their own, and else are plain.
func NewWriter(ctx context.Context, client *sr.Client, o codec.WriterOptions) (*codec.Writer, error) {
	f := newFormat(client, o.Topic)
	w := &codec.Writer{Schema: plain, Frame: codec.FixedFrame(nil), Cure: "correct the file"}
	if o.NewSchema {
		own, err := ownSchema(o.RowSchema)
		if err != nil {
			return nil, err
		}
		w.Schema = own
		w.Frame = func(ctx context.Context) ([]byte, error) { return f.registry.Frame(ctx, own.entry(), o.Destination) }
		return w, nil
	}
	latest, frame, err := f.latest(ctx, registry.SubjectOf(o.Destination, "Row"))
	if latest == nil || err != nil {
		return w, err
	}
	validator, err := latest.documents.compile()
	if err != nil {
		return nil, fmt.Errorf("%v cannot be used to check the rows: %w", latest, err)
	}
	w.Schema = latest
	w.Frame = codec.FixedFrame(frame)
	w.Cure = codec.CureForSubject
	w.Convert = func(dst, row []byte) ([]byte, error) { return append(dst, row...), validate(validator, row) }
	return w, nil
}

func (d *documents) compile() (*jsonschema.Schema, error) {
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft7) // as Confluent's serializers have it
	compiler.UseLoader(d)
	const root = "registry:///"
	if err := compiler.AddResource(root, d.byName[""]); err != nil {
		return nil, err
	}
	return compiler.Compile(root)
}

// Load is a [jsonschema.URLLoader] that has only what the registry has given.
func (d *documents) Load(url string) (any, error) {
	if document := d.byName[d.documentNamed(url)]; document != nil {
		return document, nil
	}
	return nil, errors.New("it is not among the schema's references in the registry")
}

func validate(validator *jsonschema.Schema, row []byte) error {
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(row))
	if err == nil {
		err = validator.Validate(value)
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(invalid.Causes) > 0 {
		invalid = invalid.Causes[0]
	}
	return &codec.FieldError{Field: strings.Join(invalid.InstanceLocation, "."), Problem: fmt.Sprintf("%.200s", invalid.BasicOutput().Error)}
}

// ownSchema spells as a JSON Schema the rows that an Avro schema describes.
func ownSchema(avroSchema string) (*schema, error) {
	parsed, err := avrotype.Parse(avroSchema)
	if err != nil {
		return nil, err
	}
	root := spell(avrotype.Of(parsed).Row(), map[*avrotype.Type]bool{})
	root["$schema"] = "http://json-schema.org/draft-07/schema#"
	root["title"] = "Row"
	text, err := json.Marshal(root)
	d := &documents{byName: map[string]any{"": root}}
	return d.schema(sr.Schema{Schema: string(text)}), err
}

// keyOf undoes the renaming of a column for Avro's sake, which leaves its name as the last alias.
func keyOf(f avrotype.Field) string {
	if len(f.Aliases) > 0 {
		if alias := f.Aliases[len(f.Aliases)-1]; strings.EqualFold(avroname.Safe(alias), f.Name) {
			return alias
		}
	}
	return f.Name
}

// spell allows anything for a value whose JSON has no one type, and for a record within itself.
func spell(t *avrotype.Type, within map[*avrotype.Type]bool) map[string]any {
	nullable := t.IsNullable()
	t = t.WithoutNull()
	keywords := map[string]any{}
	name := "string"
	switch {
	case within[t], t.Kind == avrotype.Null, t.Kind == avrotype.Union, t.Logical == avrotype.Decimal:
		return keywords
	case t.Logical != avrotype.Plain:
	case t.Kind == avrotype.Boolean:
		name = "boolean"
	case t.Kind <= avrotype.Long:
		name = "integer"
	case t.Kind <= avrotype.Double:
		name = "number"
	case t.Kind == avrotype.Array:
		name = "array"
		keywords["items"] = spell(t.Items, within)
	case t.Kind == avrotype.Map:
		name = "object"
		keywords["additionalProperties"] = spell(t.Items, within)
	case t.Kind == avrotype.Record:
		name = "object"
		within[t] = true
		properties := map[string]any{}
		for _, f := range t.Fields {
			properties[keyOf(f)] = spell(f.Type, within)
		}
		delete(within, t)
		keywords["properties"] = properties
	}
	keywords["type"] = name
	if nullable {
		keywords["type"] = []string{"null", name}
	}
	return keywords
}
