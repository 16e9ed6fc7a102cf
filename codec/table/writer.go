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
	forker, canFork := sink.(driver.Forker)
	if !canFork || slices.ContainsFunc(in.files, func(f *driver.File) bool { return f.Format.ByColumn }) {
		return w, nil
	}
	return &forkingWriter{rowWriter: w, forker: forker, out: out}, nil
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

// Prepare does as much of [Writer.Write] as needs no other batch. It may be left out.
// It can run for many batches at once, and beside the writing of others.
func (w *Writer) Prepare(b *Batch, values []float64) (err error) {
	if b.draftOf != w {
		b.draft, err = w.batches.NewDraft()
		if err != nil {
			return err
		}
		b.draftOf = w
	}
	b.isPrepared = true
	return b.draft.Prepare(&b.batch, values)
}

// Write writes the rows of b that are not dropped. Values holds the added
// columns of every row, dropped or not, row after row. Batches must come in
// the order in which they were read, and none may be left out.
func (w *Writer) Write(b *Batch, values []float64) error {
	if !b.isPrepared || b.draftOf != w {
		if err := w.Prepare(b, values); err != nil {
			return err
		}
	}
	return b.draft.Write(&b.batch, values)
}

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
