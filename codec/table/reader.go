package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/streamenc/streamenc/codec"
)

// A batch ends at the first of these. It is small enough to stay in cache from
// one goroutine to the next, and large enough that handing it over costs nothing.
const (
	batchRows  = 1024
	batchBytes = 1 << 20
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

	file   *file
	first  int64 // the file's rows before these
	rows   []row
	data   []byte // the rows' bytes, and the text of values
	width  int
	values []codec.Value
	group  int // the Parquet row group
}

type row struct {
	bytes   []byte // as in the file, without a line end; nil for Parquet
	line    int64
	err     *RowError
	dropped bool
}

// Len is the number of rows.
func (b *Batch) Len() int { return len(b.rows) }

// Values returns [Options.Fields] of row i. They mean nothing if the row has an [Batch.Err].
func (b *Batch) Values(i int) []codec.Value { return b.values[i*b.width : (i+1)*b.width] }

// Err returns a [*RowError] if row i could not be read or was rejected, else nil.
func (b *Batch) Err(i int) error {
	if b.rows[i].err == nil {
		return nil
	}
	return b.rows[i].err
}

// Fault describes a problem with row i.
func (b *Batch) Fault(i int, field, problem string) *RowError {
	return &RowError{File: b.file.name, Row: b.first + int64(i) + 1, Line: b.rows[i].line, Field: field, Problem: problem}
}

// Reject gives row i an [Batch.Err], and drops it.
func (b *Batch) Reject(i int, field, problem string) {
	b.rows[i].err, b.rows[i].dropped = b.Fault(i, field, problem), true
}

// Drop keeps row i out of what a [Writer] writes.
func (b *Batch) Drop(i int) { b.rows[i].dropped = true }

// Dropped says whether row i was dropped, rejected or unreadable.
func (b *Batch) Dropped(i int) bool { return b.rows[i].dropped }

func (b *Batch) full() bool { return len(b.rows) >= batchRows || len(b.data) >= batchBytes }

// add appends a copy of a row's bytes, and returns its index.
func (b *Batch) add(bytes []byte, line int64) int {
	start := len(b.data)
	b.data = append(b.data, bytes...)
	b.rows = append(b.rows, row{bytes: b.data[start:], line: line})
	b.values = slices.Grow(b.values, b.width)[:len(b.values)+b.width]
	return len(b.rows) - 1
}

// pick sets field j of row i from a decoded row.
func (b *Batch) pick(i, j int, name string, d *datum) {
	if d.nested() {
		b.Reject(i, name, fmt.Sprintf("it is of type %s, not a single value", kindNames[d.typ.kind]))
		return
	}
	b.data = d.value(&b.Values(i)[j], b.data)
}

// scanner reads one file. Scan fills a batch, and returns io.EOF with or after the last rows.
type scanner interface {
	scan(b *Batch) error
	// progress is about how many of the file's bytes have been read.
	progress() int64
	io.Closer
}

// Reader is one pass over an input.
type Reader struct {
	in      *Input
	files   []*file // those not finished
	scanner scanner
	rows    int64 // read from this file
	bytes   int64 // in the finished files
}

// NewReader starts at the input's first row.
func (in *Input) NewReader() *Reader { return &Reader{in: in, files: in.files} }

// Next refills b, perhaps with no rows. It returns io.EOF after the last batch.
// A bad row is not its error, but the row's [Batch.Err].
func (r *Reader) Next(b *Batch) (err error) {
	if len(r.files) == 0 {
		return io.EOF
	}
	f := r.files[0]
	if r.scanner == nil {
		if r.scanner, err = r.open(f); err != nil {
			r.scanner = nil
			return fmt.Errorf("%s: %w", f.name, err)
		}
	}
	*b = Batch{file: f, first: r.rows, rows: b.rows[:0], data: b.data[:0], width: len(r.in.options.Fields), values: b.values[:0]}
	err = r.scanner.scan(b)
	r.rows += int64(b.Len())
	b.Progress = r.bytes + r.scanner.progress()
	if errors.Is(err, io.EOF) {
		r.files, r.rows, r.bytes = r.files[1:], 0, r.bytes+f.info.Size()
		return r.Close()
	}
	if err != nil {
		return fmt.Errorf("%s: row %d: %w", f.name, r.rows+1, err)
	}
	return nil
}

func (r *Reader) open(f *file) (scanner, error) {
	switch f.format {
	case jsonlFile:
		return scanJSONL(f, r.in.options)
	case avroFile:
		return scanAvro(f, r.in.options.Fields)
	case parquetFile:
		return scanParquet(f)
	default:
		return scanCSV(f)
	}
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
		if err := r.Next(&b); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := do(&b); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// decoder gives whole rows, which only conversion needs. Rows must be asked for in order.
type decoder struct {
	row     datum
	cells   cells
	parquet parquetCursor
}

// decode returns row i, valid until the next call. CSV cells are strings unless typed is set.
func (d *decoder) decode(b *Batch, i int, typed bool) (*datum, error) {
	var err error
	switch f, bytes := b.file, b.rows[i].bytes; f.format {
	case csvFile, tsvFile:
		err = d.decodeCSV(f, bytes, typed)
	case jsonlFile:
		err = parseJSON(bytes, &d.row)
	case avroFile:
		_, err = decodeAvro(f.declared, bytes, &d.row)
	case parquetFile:
		err = d.parquet.read(f, b.first+int64(i), &d.row)
	}
	if err != nil {
		return nil, b.Fault(i, "", err.Error())
	}
	return &d.row, nil
}

func (d *decoder) close() { d.parquet.close() }
