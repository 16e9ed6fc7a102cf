package table

import (
	"context"
	"slices"
)

// Field is a column, or a field of a nested record, that holds single values.
type Field struct {
	// Name is dotted, as a config would have it.
	Name string
	// Type and Logical are Avro's names for its type, null aside. In CSV, all are strings.
	Type, Logical string
	// Symbols are an enum's.
	Symbols []string
}

// SchemaFields lists the fields of a self-contained Avro schema.
func SchemaFields(schema string) ([]Field, error) {
	row, err := parseAvroSchema(schema)
	if err != nil {
		return nil, err
	}
	return row.scalars(), nil
}

// SelectAll replaces [Options.Fields] by every field that can be named in all of
// the input's files, and returns them. It reads JSON Lines through to find them.
func (in *Input) SelectAll(ctx context.Context) ([]Field, error) {
	var all *typ
	for _, f := range in.files {
		row := f.declared
		if row == nil {
			var err error
			if row, err = in.infer(ctx, f); err != nil {
				return nil, err
			}
		}
		all = merge(all, row)
	}
	if all == nil {
		all = objectType
	}
	fields := slices.DeleteFunc(all.scalars(), func(field Field) bool {
		return slices.ContainsFunc(in.files, func(f *file) bool { return f.declared != nil && !f.declared.has(field.Name) })
	})
	in.options.Fields = nil
	for _, field := range fields {
		in.options.Fields = append(in.options.Fields, field.Name)
	}
	for _, f := range in.files {
		if f.paths = nil; f.declared != nil {
			if err := in.locateFields(f); err != nil {
				return nil, err
			}
		}
	}
	return fields, nil
}

func (t *typ) has(name string) bool {
	path, err := t.locate(name)
	return path != nil && err == nil
}

// scalars lists a record's fields, each name once. A record that contains itself
// is entered once, and one of very many fields is cut short.
func (t *typ) scalars() (fields []Field) {
	compound := func(t *typ) bool { return t.kind == kindRecord || t.kind == kindArray || t.kind == kindMap }
	listed, visits := map[string]bool{"": true}, 0
	var walk func(record *typ, prefix string, within []*typ)
	walk = func(record *typ, prefix string, within []*typ) {
		for _, f := range record.fields {
			name, inner := prefix+f.name, f.typ.bare()
			switch visits++; {
			case visits > 2*MaxColumns:
				return
			case inner.kind == kindRecord && !slices.Contains(within, inner):
				walk(inner, name+".", append(within, inner))
			case !listed[name] && !compound(inner) && !slices.ContainsFunc(inner.branches, compound):
				listed[name] = true
				fields = append(fields, Field{name, kindNames[inner.kind], inner.logical, inner.symbols})
			}
		}
	}
	walk(t, "", []*typ{t})
	return fields
}
