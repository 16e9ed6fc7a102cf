package paged

import "iter"

// marks is a set of row numbers, with a bitmap for each page that has any.
type marks struct{ pages Rows }

func newMarks() marks { return marks{NewPackedRows(bitmapBytes)} }

func (m *marks) has(i int64) bool {
	bits := m.pages.Get(i >> pageShift)
	return bits != nil && bits[slotOf(i)>>3]&(1<<(i&7)) != 0
}

func (m *marks) add(i int64) { m.pages.Edit(i >> pageShift)[slotOf(i)>>3] |= 1 << (i & 7) }

// take removes the marks of the pages from that of first to just before that of end, and visits them.
func (m *marks) take(first, end int64) iter.Seq[int64] {
	return func(yield func(int64) bool) {
		for {
			n, bits := m.pages.Next(first >> pageShift)
			if bits == nil || n >= end>>pageShift {
				return
			}
			var marked bitmap
			for word := range marked {
				marked[word] = uint64(bits.Int(8 * word))
			}
			m.pages.Delete(n)
			for slot := marked.next(0); slot < PageRows; slot = marked.next(slot + 1) {
				if !yield(n<<pageShift + int64(slot)) {
					return
				}
			}
		}
	}
}

// dropBefore removes the marks of the pages before that of end.
func (m *marks) dropBefore(end int64) {
	for n, bits := m.pages.Next(0); bits != nil && n < end>>pageShift; n, bits = m.pages.Next(0) {
		m.pages.Delete(n)
	}
}
