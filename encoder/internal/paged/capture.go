package paged

import (
	"encoding/binary"
	"sync"
)

// Capture is what a segment holds of one array, as that was when the segment was planned.
// It may be written once, on any goroutine, while the array goes on changing.
//
// Planning copies no row, since copying those of a large state would stop the
// stream. Each page instead owes the segment its rows. They are taken by the
// writer or, if that has not come yet, just before the page next changes.
type Capture struct {
	first int64
	pages []*debt
}

// debt is one page's part of a segment.
type debt struct {
	mu sync.Mutex
	// page is nil once the rows have been taken. If not by the writer, they are in bytes.
	page  *page
	bytes []byte
	width int
	// written is the rows owed, and tag is pageWhole or pageChanged.
	written bitmap
	tag     byte
}

// These stand for the pages that owe only a tag.
var (
	absent    = &debt{bytes: []byte{pageAbsent}}
	unchanged = &debt{bytes: []byte{pageUnchanged}}
)

// owe records that the page is saved in the segment, and returns its part of that.
func (p *page) owe(segment int64, width int) *debt {
	if p == nil {
		return absent
	}
	p.settle()
	switch {
	case p.whole == 0:
		p.whole = segment
		p.owed = &debt{page: p, width: width, written: p.used, tag: pageWhole}
	case p.dirty.empty():
		return unchanged
	default:
		p.owed = &debt{page: p, width: width, written: p.edited(), tag: pageChanged}
	}
	p.dirty = bitmap{}
	return p.owed
}

// settle must come before any change to the page's rows or to which are in use.
func (p *page) settle() {
	if p.owed != nil {
		p.copyOwed()
	}
}

func (p *page) copyOwed() {
	d := p.owed
	p.owed = nil
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.page != nil {
		d.bytes = d.take(make([]byte, 0, d.size()))
	}
}

// size is the number of bytes that appendTo appends.
func (d *debt) size() int {
	switch {
	case d.page == nil:
		return len(d.bytes)
	case d.tag == pageWhole:
		return 1 + bitmapBytes + d.written.count()*d.width
	}
	return 1 + 2*bitmapBytes + d.written.count()*d.width
}

func (d *debt) appendTo(data []byte) []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.page == nil {
		return append(data, d.bytes...)
	}
	return d.take(data)
}

// take needs d.mu.
func (d *debt) take(data []byte) []byte {
	data = append(data, d.tag)
	if d.tag == pageChanged {
		data = appendBitmap(data, &d.page.used)
	}
	data = appendBitmap(data, &d.written)
	for start, end := range d.written.runs {
		data = append(data, d.page.run(start, end, d.width)...)
	}
	d.page = nil
	return data
}

func (c Capture) appendExtent(data []byte) []byte {
	data = binary.AppendUvarint(data, uint64(c.first))
	return binary.AppendUvarint(data, uint64(len(c.pages)))
}

func appendBitmap(data []byte, b *bitmap) []byte {
	for _, word := range b {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}
