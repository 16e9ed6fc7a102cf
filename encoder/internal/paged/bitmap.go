package paged

import "math/bits"

// bitmap has a bit for each row of a page.
type bitmap [PageRows / 64]uint64

const bitmapBytes = PageRows / 8

func (b *bitmap) has(i int) bool { return b[i>>6]&(1<<(i&63)) != 0 }
func (b *bitmap) set(i int)      { b[i>>6] |= 1 << (i & 63) }
func (b *bitmap) unset(i int)    { b[i>>6] &^= 1 << (i & 63) }

func (b *bitmap) empty() bool { return b[0]|b[1]|b[2]|b[3]|b[4]|b[5]|b[6]|b[7] == 0 }

// next returns the first set bit at or after i, or PageRows.
func (b *bitmap) next(i int) int {
	for ; i < PageRows; i = i&^63 + 64 {
		if word := b[i>>6] >> (i & 63); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return PageRows
}

// nextUnset returns the first bit at or after i that is not set, or PageRows.
func (b *bitmap) nextUnset(i int) int {
	for ; i < PageRows; i = i&^63 + 64 {
		if word := ^b[i>>6] >> (i & 63); word != 0 {
			return i + bits.TrailingZeros64(word)
		}
	}
	return PageRows
}

func (b *bitmap) count() (n int) {
	for _, word := range b {
		n += bits.OnesCount64(word)
	}
	return n
}

// countBelow counts the set bits before i.
func (b *bitmap) countBelow(i int) int {
	n := bits.OnesCount64(b[i>>6] & (1<<(i&63) - 1))
	for _, word := range b[:i>>6] {
		n += bits.OnesCount64(word)
	}
	return n
}

// nth returns the set bit that has n others before it.
func (b *bitmap) nth(n int) int {
	if b.countBelow(n) == n && b.has(n) {
		return n
	}
	at := b.next(0)
	for range n {
		at = b.next(at + 1)
	}
	return at
}

// runs visits each run of set bits, by its start and its end.
func (b *bitmap) runs(yield func(start, end int) bool) {
	for start := b.next(0); start < PageRows; {
		end := b.nextUnset(start)
		if !yield(start, end) {
			return
		}
		start = b.next(end)
	}
}

// Set is a set of row numbers below an end.
type Set struct{ pages []bitmap }

// Reset empties the set, and gives it an end that is a multiple of [PageRows].
func (s *Set) Reset(end int64) {
	pages := int(end >> pageShift)
	if pages > cap(s.pages) || pages < cap(s.pages)/4 {
		s.pages = make([]bitmap, pages, pages+pages/4)
	}
	s.pages = s.pages[:pages]
	clear(s.pages)
}

// End is the first number that the set has no room for.
func (s *Set) End() int64 { return int64(len(s.pages)) << pageShift }

// Add puts i in the set, if it is below the end.
func (s *Set) Add(i int64) {
	if i < s.End() {
		s.pages[i>>pageShift].set(slotOf(i))
	}
}

// Has reports whether i, which must be below the end, is in the set.
func (s *Set) Has(i int64) bool { return s.pages[i>>pageShift].has(slotOf(i)) }

// Bytes is the set's size in memory.
func (s *Set) Bytes() int64 { return int64(cap(s.pages)) * bitmapBytes }
