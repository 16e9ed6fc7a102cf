package paged

import (
	"math/bits"
	"slices"
	"unsafe"
)

const pageShift = 9

// PageRows is the number of rows in a page. It is part of the stored format.
const PageRows = 1 << pageShift

func slotOf(i int64) int { return int(i & (PageRows - 1)) }

// A page has room for a power of two of rows, from leastRoom to PageRows.
const (
	leastRoom = 4
	roomSizes = pageShift + 1
)

// page stands for PageRows rows. With room for them all, each is at its slot, and
// unused ones hold stale bytes that are never read or saved. With less it is
// packed: it holds just the rows in use, in order. What is saved is the same.
type page struct {
	data []byte
	room int
	// live counts the bits of used. A page in an array has at least one.
	live int
	// whole is the newest segment that holds all of this page, or 0.
	whole int64
	// owed is what the last segment may still need of the page; see [Capture].
	owed *debt
	used bitmap
	// dirty marks the rows edited or deleted since the last segment.
	dirty bitmap
}

func newPage(room, width int) *page {
	// Growing shows, as the capacity, what the allocator really gave.
	return &page{room: room, data: slices.Grow([]byte(nil), room*width)[:room*width]}
}

func (p *page) bytes() int64 { return int64(unsafe.Sizeof(*p)) + int64(cap(p.data)) }

func (p *page) packed() bool { return p.room < PageRows }

// uses spares a full page, as most are, a look at its bitmap.
func (p *page) uses(slot int) bool { return p.live == PageRows || p.used.has(slot) }

// place says which row of data a slot has, or would have.
func (p *page) place(slot int) int {
	if p.packed() {
		return p.used.countBelow(slot)
	}
	return slot
}

// run returns the bytes of the slots from start to end, which must all be in use.
func (p *page) run(start, end, width int) []byte {
	return p.data[p.place(start)*width:][:(end-start)*width]
}

// use brings a slot into use, with stale bytes. There must be room.
func (p *page) use(slot, width int) {
	if p.packed() {
		at := p.place(slot) * width
		copy(p.data[at+width:], p.data[at:p.live*width])
	}
	p.used.set(slot)
	p.live++
}

func (p *page) vacate(slot, width int) {
	if p.packed() {
		at := p.place(slot) * width
		copy(p.data[at:], p.data[at+width:p.live*width])
	}
	p.used.unset(slot)
	p.live--
}

// roomy reports whether the page is worth making smaller. The bar is low, since
// unused rows are often used again soon.
func (p *page) roomy() bool { return p.room > leastRoom && p.live <= max(1, p.room/16) }

// moreRoom skips the largest packed size, in which each new row would move many others.
func (p *page) moreRoom() int {
	if p.room >= PageRows/4 {
		return PageRows
	}
	return 2 * p.room
}

// roomFor returns the least room that holds so many rows.
func roomFor(rows int) int { return max(leastRoom, 1<<bits.Len(uint(rows-1))) }

// copyFrom makes p the same page as another, which may have other room.
func (p *page) copyFrom(other *page, width int) {
	p.live = other.live
	p.whole = other.whole
	p.used = other.used
	p.dirty = other.dirty
	for start, end := range p.used.runs {
		copy(p.run(start, end, width), other.run(start, end, width))
	}
}

// stock counts an array's pages by their room. It keeps a few spare ones, so that
// an array whose rows come and go at a steady rate allocates nothing.
type stock struct {
	inUse [roomSizes]int
	spare [roomSizes][]*page
	bytes int64
}

func sizeOf(room int) int { return bits.TrailingZeros(uint(room)) }

// take returns an empty page.
func (s *stock) take(room, width int) *page {
	size := sizeOf(room)
	if len(s.spare[size]) == 0 {
		p := newPage(room, width)
		s.count(p)
		return p
	}
	s.inUse[size]++
	p := s.pop(size)
	*p = page{data: p.data, room: room}
	return p
}

// count adds a page that came from elsewhere.
func (s *stock) count(p *page) {
	s.inUse[sizeOf(p.room)]++
	s.bytes += p.bytes()
}

func (s *stock) release(p *page) {
	size := sizeOf(p.room)
	s.inUse[size]--
	s.spare[size] = append(s.spare[size], p)
	most := 1
	if p.packed() {
		// How many pages have each size wanders, the more widely the more there are.
		most = PageRows/p.room + s.inUse[size]/4
	}
	s.limitSpares(size, most)
}

func (s *stock) limitSpares(size, most int) {
	for len(s.spare[size]) > most {
		s.bytes -= s.pop(size).bytes()
	}
}

func (s *stock) pop(size int) *page {
	last := len(s.spare[size]) - 1
	p := s.spare[size][last]
	s.spare[size] = slices.Delete(s.spare[size], last, last+1)
	return p
}
