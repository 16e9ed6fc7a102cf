// Package driver is what a file format must provide to package table, and what
// table hands it. Formats know this package and not each other.
package driver

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/internal/finding"
)

// Input past these limits is refused.
const (
	// MaxRecord bounds the bytes of one row of a text file, or of an Avro header entry.
	MaxRecord = 16 << 20
	// MaxBlock bounds what is unpacked at once.
	MaxBlock = 256 << 20
)

// BufferSize is the size of reads and writes.
const BufferSize = 256 << 10

// Format is one kind of file.
type Format struct {
	// Name is its usual extension, with no dot, and Aliases are its others.
	Name    string
	Aliases []string
	// Start and End are the marks that such a file has, if any, and by which it is known under any name.
	Start, End string
	// Text is true if rows are lines of text. Such a file can be compressed as
	// a whole, and must be read through to find the types of its columns.
	Text bool
	// Untyped is true if a value does not show its own type either, as a cell of CSV does not.
	Untyped bool
	// ByColumn is true if a row has no bytes of its own, so that one decoder must read all of a file's.
	ByColumn bool

	// Open reads the start of a file, and sets its Header and what that declares.
	Open func(f *File, wanted Wanted) error

	// An output is written by the first of these three that applies. The first
	// two may be nil, and return nil if they do not apply to the input's files.

	// NewSplicer writes whole batches, without decoding their rows.
	NewSplicer func(out Output, files []*File) (BatchWriter, error)
	// NewDirectSink writes rows without the cost of finding one type for all.
	NewDirectSink func(out Output, files []*File) (Sink, error)
	// NewSink writes rows from any format, all of which the given type holds.
	NewSink func(out Output, row *avrotype.Type) (Sink, error)
}

// Wanted is what the reader of an input asked for. The table package's Options describe each.
type Wanted struct {
	Fields, Numbers, Adds, Derived []string

	NoHeader, BackslashQuotes bool
	Columns                   []string
}

// File is one file of an input.
type File struct {
	// Name is for messages. Path differs from it if the file is the copy of a pipe.
	Name, Path string
	Info       fs.FileInfo
	Format     *Format

	Header Header
	// Declared is the row type that the header gives: all strings for CSV, nil for JSON Lines.
	Declared *avrotype.Type
	// TypeIfEmpty is the row type of a text file that has a header and no rows.
	TypeIfEmpty *avrotype.Type
	// Inferred is the row type of a text file, once it has been read through.
	Inferred *avrotype.Type
	// Implied are the columns that the file has but does not store.
	Implied []Implied
	// Each wanted field has either a path in Declared, or one of those. If the file
	// declares nothing, Paths is empty, and a field with no pick is a key.
	Paths []avrotype.Path
	Picks []*Implied

	// IsLogged is true if a table's log has named the file as one of its own.
	IsLogged bool
	// IsEmpty is true if the file is known to have no rows, even if it could not be opened.
	IsEmpty bool
	// Hint, if set, tells why the file may lack a column that is wanted.
	Hint string

	mutex sync.Mutex
	found finding.List
}

// Note keeps a mistake that the file shows. Each kind counts once, however often the file is read.
func (f *File) Note(mistake finding.Finding) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	mistake.Count = 1
	mistake.Noun = "file"
	if f.found.Find(mistake) == nil {
		f.found.Add(mistake)
	}
}

// Findings returns the mistakes noted.
func (f *File) Findings() finding.List {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	return slices.Clone(f.found)
}

// Header is what a format has learned from the start of a file. Any number of
// scanners and decoders can use it at once.
type Header interface {
	NewScanner(f *File, wanted Wanted) (Scanner, error)
	NewDecoder(f *File, cells CellMode) (Decoder, error)
}

// HeadersOf returns the files' headers, or false unless all are of type H.
func HeadersOf[H Header](files []*File) ([]H, bool) {
	var headers []H
	for _, f := range files {
		header, ok := f.Header.(H)
		if !ok {
			return nil, false
		}
		headers = append(headers, header)
	}
	return headers, true
}

// Scanner splits a file into rows, and reads only their wanted fields.
type Scanner interface {
	// Scan fills an empty batch, and leaves what it can to [Batch.Parse].
	// It returns io.EOF with or after the last rows.
	Scan(b *Batch) error
	// Progress is about how many of the file's bytes have been read.
	Progress() int64
	io.Closer
}

// CellMode says what a [Decoder] makes of the cells of an untyped format.
type CellMode int

// The modes.
const (
	GuessTypes CellMode = iota // a cell that spells a number or a boolean exactly becomes one
	KeepText                   // every cell is a string
)

// Decoder gives the whole rows of one file, which only conversion needs. Rows
// must be asked for in order.
type Decoder interface {
	// Decode fills row from row i of the batch. It is valid until the next call.
	Decode(b *Batch, i int, row *datum.Datum) error
	Close()
}

// DecodeFunc is a [Decoder] that needs only a row's bytes, and holds nothing open.
type DecodeFunc func(bytes []byte, row *datum.Datum) error

// Decode calls the function.
func (f DecodeFunc) Decode(b *Batch, i int, row *datum.Datum) error { return f(b.Rows[i].Bytes, row) }

// Close does nothing.
func (DecodeFunc) Close() {}

// Output is where a format writes.
type Output struct {
	io.Writer
	// Added has the columns that follow each row's own.
	Added *Added
	// ForSpreadsheet asks that no cell can run as a formula.
	ForSpreadsheet bool
}

// Sink writes rows, each followed by the present values of the added columns.
type Sink interface {
	Write(row *datum.Datum) error
	// Finish writes what the sink has held back, and the end of the file.
	Finish() error
}

// Copier is a [Sink] that can take some files' rows as their own bytes.
type Copier interface {
	CanCopy(f *File) bool
	Copy(row []byte) error
}

// Forker is a [Sink] whose file is a header, and then rows that need not know of each other.
type Forker interface {
	// Fork returns a sink that writes no header. What it has written to out at each Finish can follow the header.
	Fork(out Output) (Sink, error)
}

// Draft writes the rows of a batch that are not dropped, in two steps. Both take
// the added columns of every row, dropped or not, row after row.
type Draft interface {
	// Prepare may run beside any other draft's work.
	Prepare(b *Batch, added []float64) error
	// Write follows it. The drafts of one writer get every batch of the input, in order and one at a time.
	Write(b *Batch, added []float64) error
}

// BatchWriter writes batches.
type BatchWriter interface {
	// NewDraft returns one that can take batch after batch. It may be called on any goroutine.
	NewDraft() (Draft, error)
	// Finish writes what the writer has held back, and the end of the file.
	Finish() error
	// Close releases what it holds, finished or not. It can be called again.
	Close()
}

// TakenColumn is the error for an input that has a column which the output would add.
func TakenColumn(name string) error {
	return fmt.Errorf("there is already a column %q, which the output would add; rename the feature or drop the column", name)
}

// CountedFile is an open file that knows how much of it has been read.
type CountedFile struct {
	File *os.File
	read int64
}

func (c *CountedFile) Read(p []byte) (int, error) {
	n, err := c.File.Read(p)
	c.read += int64(n)
	return n, err
}

// Progress is the number of bytes read.
func (c *CountedFile) Progress() int64 { return c.read }

// Close closes the file.
func (c *CountedFile) Close() error { return c.File.Close() }
