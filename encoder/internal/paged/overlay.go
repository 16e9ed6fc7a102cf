package paged

import "encoding/binary"

// overlay holds edited copies of sealed rows, each after its number. They are few
// and far apart, so they are stored end to end. Under their own numbers each would
// keep a page, which every checkpoint would have to visit.
type overlay struct {
	copies Rows
	index  Index
	// edited spares most reads a look in the index.
	edited marks
}

const copyAt = 8

func newOverlay(width int) overlay {
	return overlay{copies: NewRows(copyAt + width), edited: newMarks()}
}

func hashNumber(i int64) uint32 {
	var key [8]byte
	binary.LittleEndian.PutUint64(key[:], uint64(i))
	return Hash(key[:])
}

// place returns where the copy of a row is. There must be one.
func (o *overlay) place(i int64) uint32 {
	at, _ := o.index.Find(hashNumber(i), func(at uint32) bool { return o.copies.Get(int64(at)).Int(0) == i })
	return at
}

func (o *overlay) has(i int64) bool { return o.copies.count > 0 && o.edited.has(i) }

func (o *overlay) get(i int64) Row { return o.copies.Get(int64(o.place(i)))[copyAt:] }

func (o *overlay) edit(i int64) Row { return o.copies.Edit(int64(o.place(i)))[copyAt:] }

// add copies a row that has no copy yet.
func (o *overlay) add(i int64, original Row) Row {
	at, r := o.copies.Allocate()
	r.SetInt(0, i)
	copy(r[copyAt:], original)
	o.link(i, at)
	return r[copyAt:]
}

func (o *overlay) link(i int64, at uint32) {
	o.index.Insert(hashNumber(i), at)
	o.edited.add(i)
}

// drop deletes the copies in the pages from that of first to just before that of end.
func (o *overlay) drop(first, end int64) {
	for i := range o.edited.take(first, end) {
		at := o.place(i)
		o.index.Remove(hashNumber(i), at)
		o.copies.Delete(int64(at))
	}
}

// bytes is the memory of what is not saved.
func (o *overlay) bytes() int64 { return o.index.Bytes() + o.edited.pages.Bytes() }
