package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// RowError is what is wrong with one row.
type RowError struct {
	File string
	// Row counts a file's rows of data from 1. Line is 0 in a binary file.
	Row, Line int64
	// Field is empty if the row as a whole is at fault.
	Field   string
	Problem string
}

func (e *RowError) Error() string {
	place := fmt.Sprintf("%s: row %d", e.File, e.Row)
	if e.Line > 0 {
		place += fmt.Sprintf(" (line %d)", e.Line)
	}
	if e.Field != "" {
		place += ": field " + e.Field
	}
	return place + ": " + e.Problem
}

// Batch is some consecutive rows of one file. The zero Batch is ready for [Reader.Next].
type Batch struct {
	// Progress is about how many bytes of the input lie up to the batch's end.
	Progress int64
	// Empty counts the rows with nothing in them, which were skipped.
	Empty int

	batch driver.Batch
	// err ends the reading after the batch's rows.
	err error
	// numbers has the places of the fields that are read as numbers.
	// HasMarks is true if some cell there may have a mark that is not a decimal point.
	numbers  []int
	hasMarks bool

	// draft is from the writer draftOf. It has the batch's rows if isPrepared.
	draft      driver.Draft
	draftOf    *Writer
	isPrepared bool
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.batch.Rows) }

// Values returns [Options.Fields] of row i. They mean nothing if the row has an [Batch.Err].
func (b *Batch) Values(i int) []codec.Value { return b.batch.ValuesOf(i) }

// Err returns a [*RowError] if row i could not be read or was rejected, else nil.
func (b *Batch) Err(i int) error {
	if fault := b.batch.Rows[i].Fault; fault != nil {
		return b.Fault(i, fault.Field, fault.Problem)
	}
	return nil
}

// Fault describes a problem with row i.
func (b *Batch) Fault(i int, field, problem string) *RowError {
	return rowError(&b.batch, i, field, problem)
}

func rowError(b *driver.Batch, i int, field, problem string) *RowError {
	return &RowError{File: b.File.Name, Row: b.First + int64(i) + 1, Line: b.Rows[i].Line, Field: field, Problem: problem}
}

// Reject gives row i an [Batch.Err], and drops it.
func (b *Batch) Reject(i int, field, problem string) { b.batch.Reject(i, field, problem) }

// Drop keeps row i out of what a [Writer] writes.
func (b *Batch) Drop(i int) { b.batch.Rows[i].Dropped = true }

// Dropped says whether row i was dropped, rejected or unreadable.
func (b *Batch) Dropped(i int) bool { return b.batch.Rows[i].Dropped }

// IsNull says whether row i is null as a whole, as a tombstone is exported. It then has an [Batch.Err].
func (b *Batch) IsNull(i int) bool { return b.batch.Rows[i].Null }

// Reader is one pass over an input.
//
// [Reader.Next] is three steps, which can also be taken apart: [Reader.Cut], [Batch.Parse]
// and [Reader.Check]. The first and the last must each get the batches in order, but
// any step may run beside the others, and the second beside itself.
type Reader struct {
	in      *Input
	files   []*driver.File // those not finished
	scanner driver.Scanner
	numbers []int // the places of the fields that are read as numbers
	rows    int64 // read from this file
	bytes   int64 // in the finished files

	// checked is the file of the last batch checked, and columns what that has shown.
	checked *driver.File
	columns []numberColumn
}

// NewReader starts at the input's first row.
func (in *Input) NewReader() *Reader { return &Reader{in: in, files: in.files} }

// Next refills b, perhaps with no rows. It returns io.EOF after the last batch.
// A bad row is not its error, but the row's [Batch.Err].
func (r *Reader) Next(b *Batch) error {
	if err := r.Cut(b); err != nil {
		return err
	}
	b.Parse()
	return r.Check(b)
}

// Cut takes the next rows, and does as little else as it can. It returns io.EOF after the last batch.
func (r *Reader) Cut(b *Batch) error {
	if len(r.files) == 0 {
		return io.EOF
	}
	f := r.files[0]
	if r.scanner == nil {
		scanner, err := f.Header.NewScanner(f, r.in.options.wanted())
		if err != nil {
			return fmt.Errorf("%s: %w", f.Name, err)
		}
		r.scanner = scanner
		r.numbers = numberPlaces(r.in.options)
	}
	b.batch.Reset(f, r.rows, len(r.in.options.Fields))
	err := r.scanner.Scan(&b.batch)
	r.rows += int64(b.Len())
	b.Progress = r.bytes + r.scanner.Progress()
	b.Empty = b.batch.Empty
	b.err = nil
	b.numbers = r.numbers
	b.isPrepared = false
	switch {
	case errors.Is(err, io.EOF):
		r.files = r.files[1:]
		r.rows = 0
		r.bytes += f.Info.Size()
		return r.Close()
	case err != nil:
		b.err = err
		r.files = nil
	}
	return nil
}

// Parse finds the values and the faults of the rows that were cut.
func (b *Batch) Parse() {
	if b.batch.Parse != nil {
		b.err = cmp.Or(b.batch.Parse(&b.batch), b.err)
	}
	pickImplied(&b.batch)
	b.hasMarks = hasMarks(&b.batch, b.numbers)
}

// Check returns what is wrong with the file, as far as a batch that has been parsed.
func (r *Reader) Check(b *Batch) error {
	if r.checked != b.batch.File {
		r.checked = b.batch.File
		r.columns = numberColumns(r.in.options)
	}
	for i := 0; i < len(r.columns) && b.hasMarks; i++ {
		if err := r.columns[i].check(&b.batch); err != nil {
			return err
		}
	}
	if b.err != nil {
		return fmt.Errorf("%s: row %d: %w", b.batch.File.Name, b.batch.First+int64(b.Len())+1, b.err)
	}
	return nil
}

// Close releases the file being read.
func (r *Reader) Close() error {
	if r.scanner == nil {
		return nil
	}
	s := r.scanner
	r.scanner = nil
	return s.Close()
}

// Each calls do with every batch, which it must not keep, and closes the reader.
func (r *Reader) Each(ctx context.Context, do func(*Batch) error) error {
	defer func() { _ = r.Close() }() // nothing was written, so nothing can be lost
	var b Batch
	for ctx.Err() == nil {
		err := r.Next(&b)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := do(&b); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// eachRow gives do every row of one file, as it is stored. That of a bad row is nil.
func (in *Input) eachRow(ctx context.Context, f *driver.File, do func(b *Batch, i int, row *datum.Datum) error) error {
	var decoder rowDecoder
	defer decoder.close()
	return (&Reader{in: in, files: []*driver.File{f}}).Each(ctx, func(b *Batch) (err error) {
		for i := 0; i < b.Len() && err == nil; i++ {
			var row *datum.Datum
			if !b.Dropped(i) {
				row, err = decoder.decode(&b.batch, i)
			}
			if err == nil {
				err = do(b, i, row)
			}
		}
		return err
	})
}

// rowDecoder gives whole rows, from one file after another. A file's rows must
// be asked for in order. The zero rowDecoder guesses the types of cells.
type rowDecoder struct {
	cells   driver.CellMode
	file    *driver.File
	decoder driver.Decoder // for file, if that is set
	row     datum.Datum
}

// decode returns row i, valid until the next call. Errors are *[RowError].
func (d *rowDecoder) decode(b *driver.Batch, i int) (*datum.Datum, error) {
	if d.file != b.File {
		d.close()
		decoder, err := b.File.Header.NewDecoder(b.File, d.cells)
		if err != nil {
			return nil, rowError(b, i, "", err.Error())
		}
		d.file = b.File
		d.decoder = decoder
	}
	if err := d.decoder.Decode(b, i, &d.row); err != nil {
		return nil, rowError(b, i, "", err.Error())
	}
	return &d.row, nil
}

func (d *rowDecoder) close() {
	if d.file != nil {
		d.decoder.Close()
	}
	d.file = nil
}
