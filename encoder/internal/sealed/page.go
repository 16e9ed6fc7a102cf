package sealed

import (
	"encoding/binary"
	"math/bits"
)

// PageRows is the most rows in a page.
const PageRows = 512

// Slots has a bit for each row of a page.
type Slots [PageRows / 64]uint64

const slotsBytes = PageRows / 8

// FirstSlots returns the slots below n.
func FirstSlots(n int) (s Slots) {
	for i := range s {
		s[i] = 1<<max(n-64*i, 0) - 1
	}
	return s
}

func (s *Slots) has(i int) bool { return s[i>>6]&(1<<(i&63)) != 0 }

// below counts the set bits before i, which may be PageRows.
func (s *Slots) below(i int) (n int) {
	for _, word := range s[:i>>6] {
		n += bits.OnesCount64(word)
	}
	if i < PageRows {
		n += bits.OnesCount64(s[i>>6] & (1<<(i&63) - 1))
	}
	return n
}

func (s *Slots) appendTo(data []byte) []byte {
	for _, word := range s {
		data = binary.LittleEndian.AppendUint64(data, word)
	}
	return data
}

// padding ends a page, so that any packed value can be read as 8 bytes.
const padding = 8

// A page is its used slots, its count of columns as a varint, the columns and the padding.
func appendPage(data []byte, used *Slots, columns [][]uint64) []byte {
	data = binary.AppendUvarint(used.appendTo(data), uint64(len(columns)))
	for _, values := range columns {
		data = appendColumn(data, values)
	}
	return append(data, make([]byte, padding)...)
}

// Page reads a stored page where it lies. A row is a used slot, and rows count from 0.
type Page struct {
	Used    Slots
	rows    int
	columns []column
}

// Parse turns to another page, and reports whether it is well formed.
func (p *Page) Parse(data []byte) bool {
	in := parser{data: data}
	p.Used = in.slots()
	p.rows = p.Used.below(PageRows)
	p.columns = p.columns[:0]
	for left := in.number(); left > 0 && !in.short; left-- {
		p.columns = append(p.columns, in.column(p.rows))
	}
	return !in.short && len(in.data) == padding
}

// Rows is the number of used slots.
func (p *Page) Rows() int { return p.rows }

// Columns is the number of values in a row.
func (p *Page) Columns() int { return len(p.columns) }

// Row returns a slot's row, and whether it has one.
func (p *Page) Row(slot int) (int, bool) { return p.Used.below(slot), p.Used.has(slot) }

// Value reads one value, and none of the others.
func (p *Page) Value(column, row int) uint64 { return p.columns[column].value(row) }

// Column reads all of a column into the start of buffer, and returns that.
func (p *Page) Column(column int, buffer *[PageRows]uint64) []uint64 {
	p.columns[column].unpack(buffer[:p.rows])
	return buffer[:p.rows]
}

// parser gives zeros once the data has run out.
type parser struct {
	data  []byte
	short bool
}

// skip reports whether there were n bytes.
func (in *parser) skip(n int) bool {
	in.short = in.short || n > len(in.data)
	if !in.short {
		in.data = in.data[n:]
	}
	return !in.short
}

func (in *parser) number() uint64 {
	value, length := binary.Uvarint(in.data)
	if length <= 0 {
		in.short = true
		return 0
	}
	in.skip(length)
	return value
}

func (in *parser) slots() (s Slots) {
	data := in.data
	if in.skip(slotsBytes) {
		for i := range s {
			s[i] = binary.LittleEndian.Uint64(data[8*i:])
		}
	}
	return s
}
