package table

import (
	"errors"
	"io"
	"path/filepath"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/folder"
)

// An implied column is one that a file has but does not store: a partition, or the
// range index of pandas. No scanner or decoder knows of it. If no file stores it, it
// is trailing: it is written as the added columns are, so that rows can still be copied.

// settleImplied keeps those of a file's implied columns that it does not store. It
// adds any wanted field that only a folder above the input's own gives.
func (in *Input) settleImplied(f *driver.File) error {
	if path, err := filepath.Abs(f.Path); err == nil {
		for _, value := range folder.Partitions(filepath.Dir(path)) {
			name := string(value.Key)
			if slices.Contains(in.options.Fields, name) && f.ImpliedNamed(name) == nil {
				f.Implied = append(f.Implied, driver.Implied{First: value})
			}
		}
	}
	if len(f.Implied) == 0 {
		return nil
	}
	stored, err := in.storedColumns(f)
	if err != nil {
		return err
	}
	candidates := f.Implied
	f.Implied = nil
	for _, c := range candidates {
		switch name := c.Name(); {
		case stored.Matches(name) != nil || f.ImpliedNamed(name) != nil:
		case slices.Contains(in.options.Adds, name):
			in.noteHiddenColumn(f, name)
		default:
			f.Implied = append(f.Implied, c)
		}
	}
	return nil
}

// storedColumns returns the columns that a file declares, or else those of its
// implied ones that are keys of its first rows.
func (in *Input) storedColumns(f *driver.File) (*avrotype.Type, error) {
	if f.Declared != nil {
		return f.Declared, nil
	}
	scanner, err := f.Header.NewScanner(f, driver.Wanted{})
	if err != nil {
		return nil, err
	}
	var b driver.Batch
	b.Reset(f, 0, 0)
	if err := scanner.Scan(&b); err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, scanner.Close())
	}
	if b.Parse != nil {
		if err := b.Parse(&b); err != nil {
			return nil, errors.Join(err, scanner.Close())
		}
	}
	var decoder rowDecoder
	defer decoder.close()
	stored := impliedType(f)
	has := map[string]bool{}
	for i := range b.Rows {
		if row, err := decoder.decode(&b, i); err == nil {
			for _, field := range stored.Fields {
				has[field.Name] = has[field.Name] || row.Field(field.Name, 0) != datum.Absent
			}
		}
	}
	stored.Fields = slices.DeleteFunc(stored.Fields, func(field avrotype.Field) bool { return !has[field.Name] })
	return stored, scanner.Close()
}

// impliedType is the record of a file's implied columns.
func impliedType(f *driver.File) *avrotype.Type {
	t := &avrotype.Type{Kind: avrotype.Record}
	for _, c := range f.Implied {
		t.Fields = append(t.Fields, avrotype.Field{Name: c.Name(), Type: c.First.Type})
	}
	return t
}

// withFields returns a row type that ends with the given fields, in place of any of its own by those names.
func withFields(row *avrotype.Type, fields []avrotype.Field) *avrotype.Type {
	if len(fields) == 0 {
		return row
	}
	extended := withoutFields(row, fields)
	extended.Fields = append(extended.Fields, fields...)
	return extended
}

func withoutFields(row *avrotype.Type, fields []avrotype.Field) *avrotype.Type {
	t := &avrotype.Type{Kind: avrotype.Record}
	if row != nil {
		t.Name = row.Name
		t.Fields = slices.DeleteFunc(slices.Clone(row.Fields), func(f avrotype.Field) bool { return hasField(fields, f.Name) })
	}
	return t
}

func hasField(fields []avrotype.Field, name string) bool {
	return slices.ContainsFunc(fields, func(f avrotype.Field) bool { return f.Name == name })
}

// findTrailing gives each implied column one type in all files, and notes those that are trailing.
func (in *Input) findTrailing() {
	var all *avrotype.Type
	for _, f := range in.files {
		all = datum.Merge(all, impliedType(f))
	}
	for _, field := range all.Fields {
		if field.Type.Kind == avrotype.Null {
			field.Type = datum.StringType.OrNull()
		}
		isTrailing := true
		for _, f := range in.files {
			c := f.ImpliedNamed(field.Name)
			switch {
			case c == nil && (f.Declared == nil || hasField(f.Declared.Fields, field.Name)):
				isTrailing = false
			case c != nil && c.Step == 0 && c.First.Type != datum.NullType && field.Type.WithoutNull().Kind == avrotype.String:
				c.First.Bytes = c.First.AppendText(nil)
				c.First.Type = datum.StringType
			}
		}
		if isTrailing {
			in.trailing = append(in.trailing, field)
		}
	}
}

// trailingColumns describes the trailing columns to a format.
func (in *Input) trailingColumns() (columns []driver.Column) {
	for _, f := range in.trailing {
		columns = append(columns, driver.Column{Name: f.Name, Type: f.Type.WithoutNull(), Nullable: f.Type.IsNullable(), IsImplied: true})
	}
	return columns
}

// setImplied puts a file's implied columns in row i, but for those in except.
func setImplied(row *datum.Datum, b *driver.Batch, i int, except []avrotype.Field) {
	for at := range b.File.Implied {
		c := &b.File.Implied[at]
		if name := c.Name(); !hasField(except, name) {
			item := row.Field(name, 0)
			if item == datum.Absent {
				item = row.Add(c.First.Key)
			}
			c.Set(item, b, i)
		}
	}
}

// pickImplied sets the wanted fields that are implied, in every row of a batch.
func pickImplied(b *driver.Batch) {
	var d datum.Datum
	for j, c := range b.File.Picks {
		for i := 0; c != nil && i < len(b.Rows); i++ {
			c.Set(&d, b, i)
			b.Data = d.Value(&b.ValuesOf(i)[j], b.Data)
		}
	}
}
