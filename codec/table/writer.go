package table

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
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

func driverColumns(columns []Column) (converted []driver.Column) {
	types := [...]*avrotype.Type{Double: datum.DoubleType, Integer: datum.LongType, Boolean: datum.BoolType, Class: datum.StringType}
	for _, c := range columns {
		converted = append(converted, driver.Column{Name: c.Name, Type: types[c.Kind], Classes: c.Classes, Nullable: c.Nullable})
	}
	return converted
}

// Writer writes the rows of an input, with columns added.
type Writer struct {
	file    *File
	batches driver.BatchWriter
}

// NewWriter starts an output for the input's rows. If the input is text and the
// output needs types, it first reads the input through to find them.
func (in *Input) NewWriter(ctx context.Context, out Output, columns []Column) (*Writer, error) {
	format, err := out.format(in.files[0].Format)
	if err != nil {
		return nil, err
	}
	file, err := createFile(out, format.compression)
	if err != nil {
		return nil, err
	}
	batches, err := in.newBatchWriter(ctx, format.driver, file.forDriver(append(in.trailingColumns(), driverColumns(columns)...)))
	if err != nil {
		file.Abort()
		return nil, err
	}
	return &Writer{file: file, batches: batches}, nil
}

// newBatchWriter takes the format's cheapest way to write the input's files.
func (in *Input) newBatchWriter(ctx context.Context, format *driver.Format, out driver.Output) (driver.BatchWriter, error) {
	if format.NewSplicer != nil {
		if splicer, err := format.NewSplicer(out, in.files); splicer != nil || err != nil {
			return splicer, err
		}
	}
	sink, err := in.newSink(ctx, format, out)
	if err != nil {
		return nil, err
	}
	w := &rowWriter{sink: sink, added: out.Added, trailing: in.trailing}
	if format.Untyped {
		w.decoder.cells = driver.KeepText
	}
	return w, nil
}

func (in *Input) newSink(ctx context.Context, format *driver.Format, out driver.Output) (driver.Sink, error) {
	if format.NewDirectSink != nil {
		if sink, err := format.NewDirectSink(out, in.files); sink != nil || err != nil {
			return sink, err
		}
	}
	row, err := in.rowType(ctx)
	if err != nil {
		return nil, err
	}
	return format.NewSink(out, row)
}

// Write writes the rows of b that are not dropped. Values holds the added
// columns of every row, dropped or not, row after row. Batches must come in
// the order in which they were read, and none may be left out.
func (w *Writer) Write(b *Batch, values []float64) error { return w.batches.Write(&b.batch, values) }

// Commit finishes the output and puts it in place.
func (w *Writer) Commit() error {
	defer w.Abort()
	if err := w.batches.Finish(); err != nil {
		return err
	}
	return w.file.Commit()
}

// Abort discards the output. After Commit it does nothing.
func (w *Writer) Abort() {
	w.batches.Close()
	w.file.Abort()
}

// rowWriter gives a sink one row at a time: as its own bytes if the sink can
// take those, and otherwise decoded.
type rowWriter struct {
	sink    driver.Sink
	added   *driver.Added
	decoder rowDecoder
	// trailing are the implied columns that are among the added ones.
	trailing []avrotype.Field
}

func (w *rowWriter) Write(b *driver.Batch, values []float64) error {
	if len(b.Rows) == 0 {
		return nil
	}
	copier, copying := w.sink.(driver.Copier)
	isInRow := func(c driver.Implied) bool { return !hasField(w.trailing, c.Name()) }
	copying = copying && copier.CanCopy(b.File) && !slices.ContainsFunc(b.File.Implied, isInRow)
	for i := range b.Rows {
		if b.Rows[i].Dropped {
			continue
		}
		w.added.Set(b, values, i)
		if copying {
			if err := copier.Copy(b.Rows[i].Bytes); err != nil {
				return err
			}
			continue
		}
		row, err := w.decoder.decode(b, i)
		if err != nil {
			return err
		}
		setImplied(row, b, i, w.trailing)
		if err := w.sink.Write(row); err != nil {
			return rowError(b, i, "", err.Error())
		}
	}
	return nil
}

func (w *rowWriter) Finish() error { return w.sink.Finish() }

func (w *rowWriter) Close() { w.decoder.close() }
