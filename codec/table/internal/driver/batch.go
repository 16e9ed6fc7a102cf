package driver

import (
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/datum"
)

// A batch ends at the first of these. It is small enough to stay in a core's cache
// from reading to writing, and large enough that waiting for its turn costs little.
const (
	BatchRows   = 1024
	BatchBytes  = 1 << 20
	BatchValues = 1 << 16
)

// Batch is some consecutive rows of one file. It owns their bytes and the text
// of their values, so it stays valid while its scanner fills other batches.
type Batch struct {
	File *File
	// First counts the file's rows before these.
	First int64
	Rows  []Row
	// Empty counts the rows with nothing in them, which were skipped.
	Empty int
	// Group is the index of the row group, in a format that has them.
	Group int

	// Values has the wanted fields, Width for each row.
	Values []codec.Value
	Width  int
	// Data holds the rows' bytes, and the text of values.
	Data []byte

	// Parse is nil, or the rest of the scanner's work: it fills Values and finds the
	// rows' faults. It may run on any goroutine, while the scanner goes on or after it
	// has closed. If it fails, it cuts Rows short at that point.
	Parse func(b *Batch) error
	work  any
}

// WorkOf returns memory that a format keeps with a batch, from one filling to the next.
func WorkOf[T any](b *Batch) *T {
	work, ok := b.work.(*T)
	if !ok {
		work = new(T)
		b.work = work
	}
	return work
}

// Row is one row of a batch. If it has a Fault, it is Dropped.
type Row struct {
	// Bytes are as in the file, without a line end. A format that stores columns has none.
	Bytes   []byte
	Line    int64
	Fault   *Fault
	Dropped bool
	// Null marks a row that is null as a whole, as a tombstone is exported. It has a Fault.
	Null bool
}

// Fault is what is wrong with a row. Field is empty if it is the row as a whole.
type Fault struct{ Field, Problem string }

// Reset empties the batch for rows of f, and keeps its space.
func (b *Batch) Reset(f *File, first int64, width int) {
	*b = Batch{File: f, First: first, Width: width, Rows: b.Rows[:0], Values: b.Values[:0], Data: b.Data[:0], work: b.work}
}

// IsFull reports whether the batch should end.
func (b *Batch) IsFull() bool {
	return len(b.Rows) >= BatchRows || len(b.Data) >= BatchBytes || len(b.Values) >= BatchValues
}

// Add appends a row with a copy of its bytes, and returns its index.
func (b *Batch) Add(bytes []byte, line int64) int {
	start := len(b.Data)
	b.Data = append(b.Data, bytes...)
	return b.AddHeld(b.Data[start:], line)
}

// AddHeld is Add for bytes that the batch holds already.
func (b *Batch) AddHeld(bytes []byte, line int64) int {
	b.Rows = append(b.Rows, Row{Bytes: bytes, Line: line})
	b.Values = slices.Grow(b.Values, b.Width)[:len(b.Values)+b.Width]
	return len(b.Rows) - 1
}

// ValuesOf returns the wanted fields of row i.
func (b *Batch) ValuesOf(i int) []codec.Value { return b.Values[i*b.Width : (i+1)*b.Width] }

// Pick sets wanted field j of row i, which has the given name, from a decoded value.
func (b *Batch) Pick(i, j int, name string, d *datum.Datum) {
	var err error
	b.Data, err = d.Single(&b.ValuesOf(i)[j], b.Data)
	if err != nil {
		b.Reject(i, name, err.Error())
	}
}

// RejectNull is Reject for a row that is null as a whole.
func (b *Batch) RejectNull(i int, problem string) {
	b.Reject(i, "", problem+"; to pass over tombstones, set event.tombstones: skip")
	b.Rows[i].Null = true
}

// Reject gives row i a fault, and drops it.
func (b *Batch) Reject(i int, field, problem string) {
	b.Rows[i].Fault = &Fault{Field: field, Problem: problem}
	b.Rows[i].Dropped = true
}
