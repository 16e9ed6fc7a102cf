package table

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/avrofile"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// Field is a column, or a field of a nested record, that holds single values.
type Field struct {
	// Name is dotted, as a config would have it.
	Name string
	// Type and Logical are Avro's names for its type, null aside. In CSV, all are strings.
	Type, Logical string
	// Symbols are an enum's.
	Symbols []string
	// Unit is what a number counts, if the schema says that it is a time.
	Unit codec.Unit
}

// SchemaFields lists the fields of a self-contained Avro schema.
func SchemaFields(schema string) ([]Field, error) {
	parsed, err := avrofile.ParseSchema(schema)
	if err != nil {
		return nil, err
	}
	return scalarFields(parsed.Row), nil
}

// SelectAll replaces [Options.Fields] by every field that can be named in all of
// the input's files, and returns them. It reads JSON Lines through to find them.
func (in *Input) SelectAll(ctx context.Context) ([]Field, error) {
	var all *avrotype.Type
	for _, f := range in.files {
		row := f.Declared
		if row == nil {
			var err error
			row, err = in.infer(ctx, f)
			if err != nil {
				return nil, err
			}
		}
		all = datum.Merge(all, withFields(row, impliedType(f).Fields))
	}
	if all == nil {
		all = datum.ObjectType
	}
	fields := slices.DeleteFunc(scalarFields(all), func(field Field) bool {
		return slices.ContainsFunc(in.files, func(f *driver.File) bool {
			return f.Declared != nil && !hasScalar(f.Declared, field.Name) && f.ImpliedNamed(field.Name) == nil
		})
	})
	in.options.Fields = nil
	for _, field := range fields {
		in.options.Fields = append(in.options.Fields, field.Name)
	}
	for _, f := range in.files {
		if err := in.locateFields(f); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func hasScalar(row *avrotype.Type, name string) bool {
	path, err := locate(row, name)
	return path != nil && err == nil
}

// scalarFields lists a record's fields, each name once. A record that contains itself
// is entered once, and one of very many fields is cut short.
func scalarFields(t *avrotype.Type) (fields []Field) {
	listed := map[string]bool{"": true}
	visits := 0
	var walk func(record *avrotype.Type, prefix string, within []*avrotype.Type)
	walk = func(record *avrotype.Type, prefix string, within []*avrotype.Type) {
		for _, f := range record.Fields {
			name := prefix + f.Name
			inner := f.Type.WithoutNull()
			visits++
			switch {
			case visits > 2*MaxColumns:
				return
			case inner.Kind == avrotype.Record && !slices.Contains(within, inner):
				walk(inner, name+".", append(within, inner))
			case !listed[name] && inner.IsScalar():
				listed[name] = true
				fields = append(fields, Field{name, inner.Kind.String(), inner.LogicalName(), inner.SymbolNames(), inner.Unit})
			}
		}
	}
	walk(t, "", []*avrotype.Type{t})
	return fields
}
