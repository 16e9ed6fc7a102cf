package paged

import "math"

// MostSpan bounds how far apart the numbers of a FIFO's rows may be.
const MostSpan = math.MaxUint32

// FIFO is rows numbered in order of arrival. Any of them may be deleted.
type FIFO struct {
	Rows
	// Tail is the next row's number. It only grows, and no row at or after it is in use.
	Tail int64
}

// NewFIFO returns an empty FIFO of rows that have width bytes each.
func NewFIFO(width int) FIFO { return FIFO{Rows: NewRows(width)} }

// Push adds a row of zeros, and returns it with its number.
func (f *FIFO) Push() (int64, Row) {
	f.Tail++
	return f.Tail - 1, f.Edit(f.Tail - 1)
}

// Front returns the oldest row, or nil.
func (f *FIFO) Front() (int64, Row) { return f.Next(0) }

// Parts lists what is saved.
func (f *FIFO) Parts() Parts { return Parts{Scalars: []*int64{&f.Tail}, Arrays: []*Rows{&f.Rows}} }

// Sound reports whether a loaded FIFO is safe to use.
func (f *FIFO) Sound() bool {
	if f.Tail < 0 || f.Tail >= 1<<60 {
		return false
	}
	if _, beyond := f.Next(f.Tail); beyond != nil {
		return false
	}
	first, _ := f.Front()
	return f.count == 0 || f.Tail-first < MostSpan
}
