package paged

import (
	"encoding/binary"
	"io"
	"maps"
	"slices"
)

// State is saved as a chain of numbered segments. In each, an array is the number
// of its first page and its count of pages, as unsigned varints, and then for each
// page one of these tags and what the tag calls for.
const (
	pageAbsent    byte = iota
	pageUnchanged      // as in the segment before
	pageChanged        // the used bitmap, a bitmap of the rows that follow, and those rows
	pageWhole          // the used bitmap and its rows
)

// longestCycle bounds how many segments it takes to rewrite every page.
const longestCycle = 256

// bufferSize is about how many bytes are read or written at once.
const bufferSize = 64 << 10

// Parts lists all that a structure saves, in the order of the stored format.
// Indexes are left out, since they are rebuilt.
type Parts struct {
	Scalars []*int64
	Arrays  []*Rows
}

// Join lists the scalars of each in turn, and likewise the arrays.
func Join(all ...Parts) (joined Parts) {
	for _, p := range all {
		joined.Scalars = append(joined.Scalars, p.Scalars...)
		joined.Arrays = append(joined.Arrays, p.Arrays...)
	}
	return joined
}

// Scope says how much a segment holds.
type Scope int

// The scopes.
const (
	Changes    Scope = iota // what has changed since the segment before, and a share of the oldest pages
	Everything              // every page, so that no older segment is needed
)

// Plan chooses the pages that a segment holds whole, and captures each array. It returns
// the exact number of bytes that [Writer.Rows] then writes for the captures, and the
// oldest segment that a reader needs beside this one.
//
// If a planned segment is not written and kept, the next must have Everything.
func Plan(arrays []*Rows, segment int64, scope Scope) (captures []Capture, size, oldest int64) {
	cutoff, budget := markChanged(arrays, scope)
	oldest = segment
	var extent [2 * binary.MaxVarintLen64]byte
	for _, r := range arrays {
		c := Capture{first: r.first, pages: make([]*debt, len(r.pages))}
		size += int64(len(c.appendExtent(extent[:0])))
		for i, p := range r.pages {
			switch {
			case p == nil:
			case p.whole < cutoff:
				p.whole = 0
			case p.whole == cutoff && budget > 0:
				p.whole = 0
				budget -= p.live * r.width
			case p.whole != 0:
				oldest = min(oldest, p.whole)
			}
			c.pages[i] = p.owe(segment, r.width)
			size += int64(c.pages[i].size())
		}
		captures = append(captures, c)
	}
	return captures, size, oldest
}

// markChanged clears the whole field of the pages that must be written whole. It
// returns which others to rewrite, about as many bytes as have changed: all that
// were last whole before the segment cutoff, and budget bytes of those last whole in it.
func markChanged(arrays []*Rows, scope Scope) (cutoff int64, budget int) {
	var total, changed int
	bytesByAge := map[int64]int{}
	for _, r := range arrays {
		for _, p := range r.pages {
			if p == nil {
				continue
			}
			total += p.live * r.width
			edited := p.edited()
			count := edited.count()
			if scope == Everything || p.whole == 0 || count == p.live {
				p.whole = 0
				changed += 2*bitmapBytes + p.live*r.width
				continue
			}
			bytesByAge[p.whole] += p.live * r.width
			if !p.dirty.empty() {
				changed += 2*bitmapBytes + count*r.width
			}
		}
	}
	budget = max(changed, total/longestCycle)
	for _, age := range slices.Sorted(maps.Keys(bytesByAge)) {
		if budget < bytesByAge[age] {
			return age, budget
		}
		budget -= bytesByAge[age]
		cutoff = age + 1
	}
	return cutoff, budget
}

// edited marks the rows in use that have changed since the last segment.
func (p *page) edited() bitmap {
	edited := p.dirty
	for i := range edited {
		edited[i] &= p.used[i]
	}
	return edited
}

// Writer writes one segment. After the first error it drops what it is given.
type Writer struct {
	buffer []byte
	// to is nil if the buffer keeps the whole segment.
	to      io.Writer
	written int64
	err     error
}

// NewWriter returns a writer that passes a segment of size bytes on to w in pieces.
func NewWriter(w io.Writer, size int64) *Writer {
	return &Writer{to: w, buffer: make([]byte, 0, min(size, 2*bufferSize))}
}

// NewMemoryWriter returns a writer that keeps a segment of size bytes for [Writer.Kept].
func NewMemoryWriter(size int64) *Writer { return &Writer{buffer: make([]byte, 0, size)} }

// Kept returns what a memory writer was given.
func (w *Writer) Kept() []byte { return w.buffer }

// Bytes writes data as it is.
func (w *Writer) Bytes(data []byte) { w.buffer = append(w.buffer, data...) }

// Rows writes a capture, and lets go of its pages as it does.
func (w *Writer) Rows(c Capture) {
	w.buffer = c.appendExtent(w.buffer)
	for i, d := range c.pages {
		w.buffer = d.appendTo(w.buffer)
		c.pages[i] = nil
		if w.to != nil && len(w.buffer) >= bufferSize {
			w.flush()
		}
	}
}

// Finish writes what is buffered. It returns the bytes written in all, and the first error.
func (w *Writer) Finish() (int64, error) {
	w.flush()
	return w.written, w.err
}

func (w *Writer) flush() {
	if w.err == nil && len(w.buffer) > 0 {
		n, err := w.to.Write(w.buffer)
		w.written += int64(n)
		w.err = err
	}
	w.buffer = w.buffer[:0]
}
