package table

import (
	"context"
	"math"
	"reflect"
	"slices"
)

// ColumnKind says how the numbers given for an added column are stored.
type ColumnKind int

// The kinds of added column.
const (
	Double  ColumnKind = iota
	Integer            // a whole number
	Boolean            // 0 or 1
	Class              // an index into Column.Classes, stored as that text
)

// Column is one that a [Writer] adds to every row.
type Column struct {
	Name    string
	Kind    ColumnKind
	Classes []string
	// Nullable lets NaN stand for null.
	Nullable bool
}

func (c Column) typ() *typ {
	t := [...]*typ{Double: doubleType, Integer: longType, Boolean: boolType, Class: stringType}[c.Kind]
	if c.Nullable {
		return t.orNull()
	}
	return t
}

// added is the columns that a writer adds, and their values for one row.
type added struct {
	columns []Column
	typ     *typ
	row     datum
}

func newAdded(columns []Column) *added {
	a := &added{columns: columns, typ: &typ{kind: kindRecord}}
	a.row.reset(a.typ)
	for _, c := range columns {
		a.typ.fields = append(a.typ.fields, field{name: c.Name, typ: c.typ()})
		a.row.add([]byte(c.Name))
	}
	return a
}

// set takes row i of a batch's values.
func (a *added) set(values []float64, i int) {
	for j, v := range values[i*len(a.columns) : (i+1)*len(a.columns)] {
		switch c, d := &a.columns[j], &a.row.items[j]; {
		case c.Nullable && math.IsNaN(v):
			d.typ = nullType
		case c.Kind == Double:
			d.typ, d.f = doubleType, v
		case c.Kind == Class:
			d.typ, d.bytes = stringType, append(d.bytes[:0], c.Classes[int(v)]...)
		case c.Kind == Boolean:
			d.typ, d.n = boolType, int64(v)
		default:
			d.typ, d.n = longType, int64(v)
		}
	}
}

// sink writes rows of one type in one format, each followed by the added columns.
type sink interface {
	// write takes a row in the typed form.
	write(row *datum) error
	close() error
}

// copier is a sink that can take some files' rows as their own bytes.
type copier interface {
	canCopy(f *file) bool
	copy(row []byte) error
}

// Writer writes the rows of an input, with columns added.
type Writer struct {
	file    *File
	added   *added
	decoder decoder
	typed   bool
	// Exactly one of these is set.
	sink    sink
	splicer *splicer
}

// NewWriter starts an output for the input's rows. If the input is text and the
// output needs types, it first reads the input through to find them.
func (in *Input) NewWriter(ctx context.Context, out Output, columns []Column) (*Writer, error) {
	first := in.files[0]
	format, err := out.format(first.format)
	if err != nil {
		return nil, err
	}
	w := &Writer{added: newAdded(columns), typed: !format.encoding.delimited()}
	if w.file, err = createFile(out, format.compression); err != nil {
		return nil, err
	}
	all := func(is func(f *file) bool) bool {
		return !slices.ContainsFunc(in.files, func(f *file) bool { return !is(f) })
	}
	switch e := format.encoding; {
	case e == jsonlFile && all(func(f *file) bool { return !f.format.delimited() }):
		w.sink = &jsonlSink{file: w.file, added: w.added}
	case e.delimited() && all(func(f *file) bool { return f.format.delimited() }):
		w.sink, err = newCSVSink(w.file, e, in.csvColumns(), w.added)
	case e == avroFile && all(func(f *file) bool { return f.format == e && f.avro == first.avro }):
		w.sink, err = newAvroSink(w.file, first.declared, first.avro, w.added)
	case e == parquetFile && all(func(f *file) bool {
		return f.format == e && reflect.DeepEqual(f.parquet.elements[1:], first.parquet.elements[1:])
	}):
		w.splicer, err = newSplicer(w.file, first, w.added)
	default:
		var t *typ
		if t, err = in.rowType(ctx); err == nil {
			w.sink, err = newSink(w.file, e, t, w.added)
		}
	}
	if err != nil {
		w.file.Abort()
		return nil, err
	}
	return w, nil
}

func newSink(file *File, e encoding, t *typ, a *added) (sink, error) {
	switch e {
	case jsonlFile:
		return &jsonlSink{file: file, added: a}, nil
	case avroFile:
		return newAvroSink(file, t, "", a)
	case parquetFile:
		return newParquetSink(file, t, a), nil
	default:
		var columns []csvColumn
		for _, name := range t.names() {
			columns = append(columns, csvColumn{name, name})
		}
		return newCSVSink(file, e, columns, a)
	}
}

// Write writes the rows of b that are not dropped. Values holds the added
// columns of every row, dropped or not, row after row. Batches must come in
// the order in which they were read, and none may be left out.
func (w *Writer) Write(b *Batch, values []float64) error {
	if w.splicer != nil {
		return w.splicer.write(b, values)
	}
	copier, copying := w.sink.(copier)
	copying = copying && copier.canCopy(b.file)
	for i := range b.rows {
		if b.rows[i].dropped {
			continue
		}
		w.added.set(values, i)
		if copying {
			if err := copier.copy(b.rows[i].bytes); err != nil {
				return err
			}
			continue
		}
		row, err := w.decoder.decode(b, i, w.typed)
		if err != nil {
			return err
		}
		if err := w.sink.write(row); err != nil {
			return b.Fault(i, "", err.Error())
		}
	}
	return nil
}

// Commit finishes the output and puts it in place.
func (w *Writer) Commit() (err error) {
	defer w.Abort()
	if w.splicer != nil {
		err = w.splicer.close()
	} else {
		err = w.sink.close()
	}
	if err != nil {
		return err
	}
	return w.file.Commit()
}

// Abort discards the output. After Commit it does nothing.
func (w *Writer) Abort() {
	w.decoder.close()
	if w.splicer != nil {
		w.splicer.release()
	}
	w.file.Abort()
}
