package encoder

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"slices"
)

const (
	pageShift = 9
	pageRows  = 1 << pageShift
)

// row is one fixed-width record, little-endian. Its layout is part of the
// state format.
type row []byte

func (r row) int(at int) int64       { return int64(binary.LittleEndian.Uint64(r[at : at+8])) }
func (r row) setInt(at int, v int64) { binary.LittleEndian.PutUint64(r[at:at+8], uint64(v)) }
func (r row) float(at int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(r[at : at+8]))
}
func (r row) setFloat(at int, v float64) {
	binary.LittleEndian.PutUint64(r[at:at+8], math.Float64bits(v))
}
func (r row) id(at int) uint32       { return binary.LittleEndian.Uint32(r[at:]) }
func (r row) setID(at int, v uint32) { binary.LittleEndian.PutUint32(r[at:], v) }

type bitmap [pageRows / 64]uint64

func (b *bitmap) has(i int) bool { return b[i>>6]&(1<<(i&63)) != 0 }
func (b *bitmap) set(i int)      { b[i>>6] |= 1 << (i & 63) }
func (b *bitmap) unset(i int)    { b[i>>6] &^= 1 << (i & 63) }

// next returns the first set bit at or after i, or pageRows.
func (b *bitmap) next(i int) int {
	for ; i < pageRows; i = i&^63 + 64 {
		if word := b[i>>6] >> (i & 63); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return pageRows
}

func (b *bitmap) count() (n int) {
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

type page struct {
	data []byte
	live int
	// whole is the newest segment that holds all of this page, or 0.
	whole int64
	// dirty marks the rows edited or deleted since the last segment.
	used, dirty bitmap
}

// uses spares a full page, as most are, a look at its bitmap.
func (p *page) uses(slot int) bool { return p.live == pageRows || p.used.has(slot) }

// rows is a sparse array of rows, and the only place where the encoder keeps
// bulk state. It holds no pointer per row, so the garbage collector has little
// to scan; it frees a page once that is empty; and it knows which rows have
// changed, which makes every structure built on it checkpoint incrementally.
type rows struct {
	width int
	count int
	// pages[i] is page number first+i, or nil. The two ends are never nil.
	first int64
	pages []*page
	// spare saves a queue that keeps running empty from allocating each time.
	spare *page
	// No row below vacant is unused, row 0 aside.
	vacant int64
}

func (r *rows) page(i int64) *page {
	if n := uint64(i>>pageShift - r.first); n < uint64(len(r.pages)) {
		return r.pages[n]
	}
	return nil
}

func (r *rows) at(p *page, slot int) row {
	return p.data[slot*r.width : (slot+1)*r.width]
}

// get returns row i for reading, or nil if it is unused.
func (r *rows) get(i int64) row {
	p, slot := r.page(i), int(i&(pageRows-1))
	if p == nil || !p.uses(slot) {
		return nil
	}
	return r.at(p, slot)
}

// edit returns row i for writing; an unused row comes into use as zeros.
func (r *rows) edit(i int64) row {
	p, slot := r.page(i), int(i&(pageRows-1))
	if p == nil {
		p = r.addPage(i >> pageShift)
	}
	p.dirty.set(slot)
	edited := r.at(p, slot)
	if !p.uses(slot) {
		p.used.set(slot)
		p.live++
		r.count++
		clear(edited)
	}
	return edited
}

func (r *rows) addPage(n int64) *page {
	p := r.spare
	if r.spare = nil; p == nil {
		p = &page{data: make([]byte, pageRows*r.width)}
	}
	p.whole = 0
	switch {
	case len(r.pages) == 0:
		r.first = n
	case n < r.first:
		r.pages = slices.Insert(r.pages, 0, make([]*page, r.first-n)...)
		r.first = n
	}
	for int64(len(r.pages)) <= n-r.first {
		r.pages = append(r.pages, nil)
	}
	r.pages[n-r.first] = p
	return p
}

// delete makes row i unused. Slices of that row are invalid afterwards.
func (r *rows) delete(i int64) {
	p, slot := r.page(i), int(i&(pageRows-1))
	if p == nil || !p.used.has(slot) {
		return
	}
	p.used.unset(slot)
	p.dirty.set(slot)
	r.count--
	r.vacant = min(r.vacant, i)
	if p.live--; p.live > 0 {
		return
	}
	r.pages[i>>pageShift-r.first], r.spare = nil, p
	r.trim()
}

func (r *rows) trim() {
	for len(r.pages) > 0 && r.pages[len(r.pages)-1] == nil {
		r.pages = r.pages[:len(r.pages)-1]
	}
	for len(r.pages) > 0 && r.pages[0] == nil {
		r.pages = r.pages[1:]
		r.first++
	}
}

// allocate brings the lowest unused row above 0 into use. Taking the lowest
// lets the high pages empty out when the state shrinks.
func (r *rows) allocate() (uint32, row) {
	i := max(r.vacant, 1)
	for r.get(i) != nil {
		if i++; r.page(i-1).live == pageRows {
			i = (i + pageRows - 1) &^ (pageRows - 1)
		}
	}
	r.vacant = i + 1
	return uint32(i), r.edit(i)
}

// next returns the first used row at or after i, or nil.
func (r *rows) next(i int64) (int64, row) {
	for i = max(i, r.first<<pageShift); i>>pageShift-r.first < int64(len(r.pages)); i = i&^(pageRows-1) + pageRows {
		if p := r.page(i); p != nil {
			if slot := p.used.next(int(i & (pageRows - 1))); slot < pageRows {
				return i&^(pageRows-1) + int64(slot), r.at(p, slot)
			}
		}
	}
	return 0, nil
}

// all visits the used rows in order. The visitor may delete them.
func (r *rows) all() iter.Seq2[int64, row] {
	return func(yield func(int64, row) bool) {
		for i, found := r.next(0); found != nil && yield(i, found); {
			i, found = r.next(i + 1)
		}
	}
}

func (r *rows) bytes() int64 { return int64(r.count) * int64(r.width) }

// fifo is rows numbered in order of arrival. Any of them may be deleted.
type fifo struct {
	rows
	tail int64
}

func (f *fifo) push() (int64, row) {
	f.tail++
	return f.tail - 1, f.edit(f.tail - 1)
}

// front returns the oldest row, or nil.
func (f *fifo) front() (int64, row) {
	return f.next(0)
}
