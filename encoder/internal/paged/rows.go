package paged

import (
	"iter"
	"math"
	"slices"
)

// Rows is a sparse array of rows. It holds no pointer per row, so the garbage
// collector has little to scan, and it frees a page once that is empty.
//
// A slice of a row is valid until that row is deleted, but see [NewPackedRows].
// Every write must go through [Rows.Edit], or the next segment will miss it.
type Rows struct {
	width int
	count int
	// pages[i] is page number first+i, or nil. The two ends are never nil.
	first int64
	pages []*page
	// packs is set if a page with few rows in use has room for only about those.
	packs bool
	// emptied saves a queue that keeps running empty a trip to the stock each time.
	emptied *page
	// stock is nil until there has been a page.
	stock *stock
	// No row below vacant is unused, row 0 aside.
	vacant int64
}

// NewRows returns an empty array of rows that have width bytes each.
func NewRows(width int) Rows { return Rows{width: width} }

// NewPackedRows is [NewRows] for an array whose rows in use may lie far apart. Its
// memory follows their count. In return, a slice of a row is valid only until any
// row comes into use or is deleted, or the array is compacted.
func NewPackedRows(width int) Rows { return Rows{width: width, packs: true} }

// Width is the size of a row in bytes.
func (r *Rows) Width() int { return r.width }

// Count is the number of rows in use.
func (r *Rows) Count() int { return r.count }

// Bytes is the memory that the array holds, unused rows and spare pages included.
func (r *Rows) Bytes() int64 {
	if r.stock == nil {
		return 0
	}
	return r.stock.bytes + int64(cap(r.pages))*8
}

// End is the number of the first row past the last page.
func (r *Rows) End() int64 {
	if r.count == 0 {
		return 0
	}
	return (r.first + int64(len(r.pages))) << pageShift
}

func (r *Rows) page(i int64) *page {
	if n := uint64(i>>pageShift - r.first); n < uint64(len(r.pages)) {
		return r.pages[n]
	}
	return nil
}

// at is kept out of line, since counting bits would slow its callers' paths for whole pages.
//
//go:noinline
func (r *Rows) at(p *page, slot int) Row {
	at := p.place(slot) * r.width
	return p.data[at : at+r.width]
}

// Get returns row i for reading, or nil if it is unused.
func (r *Rows) Get(i int64) Row {
	p := r.page(i)
	slot := slotOf(i)
	switch {
	case p == nil:
		return nil
	case p.live == PageRows:
	case !p.used.has(slot):
		return nil
	case p.packed():
		return r.at(p, slot)
	}
	return p.data[slot*r.width : (slot+1)*r.width]
}

// Edit returns row i for writing; an unused row comes into use as zeros.
func (r *Rows) Edit(i int64) Row {
	p := r.page(i)
	if p == nil {
		p = r.addPage(i >> pageShift)
	}
	p.settle()
	if p.packed() {
		return r.editPacked(p, i)
	}
	slot := slotOf(i)
	p.dirty.set(slot)
	edited := p.data[slot*r.width : (slot+1)*r.width]
	if !p.uses(slot) {
		p.used.set(slot)
		p.live++
		r.count++
		clear(edited)
	}
	return edited
}

func (r *Rows) editPacked(p *page, i int64) Row {
	slot := slotOf(i)
	if !p.uses(slot) {
		if p.live == p.room {
			p = r.resize(i>>pageShift, p.moreRoom())
		}
		p.use(slot, r.width)
		r.count++
		clear(r.at(p, slot))
	}
	p.dirty.set(slot)
	return r.at(p, slot)
}

// mayPack leaves out the first page, which is the busiest and all that a small array has.
func (r *Rows) mayPack(n int64) bool { return r.packs && n > 0 }

func (r *Rows) isFull(n int64) bool {
	p := r.page(n << pageShift)
	return p != nil && p.live == PageRows
}

// resize gives page n other room.
func (r *Rows) resize(n int64, room int) *page {
	old := r.pages[n-r.first]
	old.settle()
	p := r.stock.take(room, r.width)
	p.copyFrom(old, r.width)
	r.stock.release(old)
	r.pages[n-r.first] = p
	return p
}

func (r *Rows) addPage(n int64) *page {
	if r.stock == nil {
		r.stock = new(stock)
	}
	room := PageRows
	// An array that is being filled in order will fill this page too.
	if r.mayPack(n) && !r.isFull(n-1) {
		room = leastRoom
	}
	p := r.emptied
	if p != nil && p.room == room {
		r.emptied = nil
		p.whole = 0
	} else {
		p = r.stock.take(room, r.width)
	}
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

// Delete makes row i unused, if it is not already.
func (r *Rows) Delete(i int64) {
	p := r.page(i)
	slot := slotOf(i)
	if p == nil || !p.used.has(slot) {
		return
	}
	p.settle()
	p.vacate(slot, r.width)
	p.dirty.set(slot)
	r.count--
	r.vacant = min(r.vacant, i)
	switch n := i >> pageShift; {
	case p.live == 0:
		r.pages[n-r.first] = nil
		r.setAside(p)
		r.trim()
	case r.mayPack(n) && p.roomy():
		r.resize(n, roomFor(2*p.live))
	}
}

func (r *Rows) setAside(empty *page) {
	if r.emptied != nil {
		r.stock.release(r.emptied)
	}
	r.emptied = empty
}

// Compact gives each page the least room that will do, and frees the spare ones.
func (r *Rows) Compact() {
	r.setAside(nil)
	for i, p := range r.pages {
		if n := r.first + int64(i); p != nil && r.mayPack(n) && roomFor(p.live) < p.room {
			r.resize(n, roomFor(p.live))
		}
	}
	for size := 0; r.stock != nil && size < roomSizes; size++ {
		r.stock.limitSpares(size, 0)
	}
}

func (r *Rows) trim() {
	for len(r.pages) > 0 && r.pages[len(r.pages)-1] == nil {
		r.pages = r.pages[:len(r.pages)-1]
	}
	for len(r.pages) > 0 && r.pages[0] == nil {
		r.pages = r.pages[1:]
		r.first++
	}
}

// Allocate brings the lowest unused row above 0 into use. Taking the lowest
// lets the high pages empty out when the state shrinks.
func (r *Rows) Allocate() (uint32, Row) {
	i := r.nextUnused(max(r.vacant, 1))
	r.vacant = i + 1
	return uint32(i), r.Edit(i)
}

// nextUnused returns the first unused row at or after i.
func (r *Rows) nextUnused(i int64) int64 {
	for p := r.page(i); p != nil; p = r.page(i) {
		if p.live < PageRows {
			if slot := p.used.nextUnset(slotOf(i)); slot < PageRows {
				return i&^(PageRows-1) + int64(slot)
			}
		}
		i = nextPageStart(i)
	}
	return i
}

func nextPageStart(i int64) int64 { return i&^(PageRows-1) + PageRows }

// Allocated reports whether loaded rows could all have come from [Rows.Allocate].
func (r *Rows) Allocated() bool { return r.End() <= math.MaxUint32 && r.Get(0) == nil }

// Next returns the first used row at or after i, or nil.
func (r *Rows) Next(i int64) (int64, Row) {
	// A walk through a log nearly always finds the very row.
	if found := r.Get(i); found != nil {
		return i, found
	}
	for i = max(i, r.first<<pageShift); i>>pageShift-r.first < int64(len(r.pages)); i = nextPageStart(i) {
		if p := r.page(i); p != nil {
			if slot := p.used.next(slotOf(i)); slot < PageRows {
				number := i&^(PageRows-1) + int64(slot)
				if p.packed() {
					return number, r.at(p, slot)
				}
				return number, p.data[slot*r.width : (slot+1)*r.width]
			}
		}
	}
	return 0, nil
}

// All visits the used rows in order. The visitor may delete them.
func (r *Rows) All() iter.Seq2[int64, Row] {
	return func(yield func(int64, Row) bool) {
		for i, found := r.Next(0); found != nil && yield(i, found); {
			i, found = r.Next(i + 1)
		}
	}
}

// MaxTouch is the most rows that one [Rows.Touch] reads without allocating.
const MaxTouch = 64

// Touch reads both ends of each row to bring it into the processor's cache, and
// returns their sum. Each loop's reads need none of the others, so the processor waits for many at once.
func (r *Rows) Touch(ids []uint32) (sum byte) {
	// A large array's pages are themselves too many for the cache, and each takes three of its lines.
	for _, id := range ids {
		if p := r.page(int64(id)); p != nil {
			word := slotOf(int64(id)) >> 6
			sum += byte(p.live) + byte(p.used[word]) + byte(p.dirty[word])
		}
	}
	// A row may lie across two lines.
	var places [2 * MaxTouch]*byte
	found := places[:0]
	for _, id := range ids {
		if p := r.page(int64(id)); p != nil {
			at := min(p.place(slotOf(int64(id))), p.room-1) * r.width
			found = append(found, &p.data[at], &p.data[at+r.width-1])
		}
	}
	for _, place := range found {
		sum += *place
	}
	return sum
}
