package paged

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// coldRows is the sealed rows of a [Log]. A file never changes, so deleted rows are
// marked in memory, and edited ones are copied there. A file with many edits is replaced.
type coldRows struct {
	pageReader
	gone  marks
	edits overlay
	// crowded lists the files whose edits are worth a rewrite. Editing has yet to
	// go through the one that holds the row editingAt.
	crowded   []*logFile
	editingAt int64
}

// A logFile's own is the number of its rows that have been edited.
type logFile = listedFile[int64]

// crowdedShare bounds both costs of edits: at most one sealed row in so many has a
// copy in memory, and at most so many rows are rewritten for each edit.
const crowdedShare = 16

func newColdRows(shelf *sealed.Shelf, shape rowShape) *coldRows {
	return &coldRows{pageReader: newPageReader(shelf, shape), gone: newMarks(), edits: newOverlay(shape.width()), editingAt: -1}
}

func (c *coldRows) get(i int64, how access) Row {
	switch {
	case c.gone.has(i):
		return nil
	case c.edits.has(i):
		return c.edits.get(i)
	}
	return c.stored(i, how)
}

func (c *coldRows) mustGet(i int64, how access) Row {
	r := c.get(i, how)
	if r == nil {
		c.shelf.Fail(fmt.Errorf("no file has row %d of a log", i))
		r = make(Row, c.shape.width())
	}
	return r
}

// next returns the first used row at or after i, or nil.
func (c *coldRows) next(i int64) (int64, Row) {
	for {
		number, r := c.nextStored(i)
		switch {
		case r == nil:
			return 0, nil
		case c.gone.has(number):
			i = number + 1
		case c.edits.has(number):
			return number, c.edits.get(number)
		default:
			return number, r
		}
	}
}

func (c *coldRows) edit(i int64) Row {
	if c.edits.has(i) {
		return c.edits.edit(i)
	}
	original := c.mustGet(i, oneRow)
	c.countEdit(i)
	return c.edits.add(i, original)
}

// countEdit reports whether a file has the row.
func (c *coldRows) countEdit(i int64) bool {
	f := c.fileOf(i)
	if f == nil {
		return false
	}
	f.own++
	if f.own == (f.end-f.first)/crowdedShare+1 {
		c.crowded = append(c.crowded, f)
	}
	return true
}

// rewriteOne replaces a crowded file, if there is one, by another with its edits in place.
func (c *coldRows) rewriteOne(head int64) {
	at := slices.IndexFunc(c.crowded, func(f *logFile) bool { return c.editingAt < f.first || c.editingAt >= f.end })
	if at < 0 {
		return
	}
	old := c.crowded[at]
	rows := span{max(old.first, head), old.end, old.stamp}
	file, ok := c.shape.write(c.shelf, rows.first, rows.end, func(i int64) Row { return c.get(i, rowsInOrder) })
	if !ok {
		return
	}
	c.list.add(file, rows)
	c.remove(old)
	c.edits.drop(old.first, old.end)
	c.forgetPages(old.first, old.end)
}

func (c *coldRows) remove(f *logFile) {
	c.list.remove(f)
	c.crowded = slices.DeleteFunc(c.crowded, func(other *logFile) bool { return other == f })
}

// dropBefore frees all that concerns the pages before that of row i.
func (c *coldRows) dropBefore(i int64) {
	c.gone.dropBefore(i)
	c.edits.drop(0, i)
	c.forgetPages(0, i)
	for len(c.list.files) > 0 && c.list.files[0].end <= i {
		c.remove(c.list.files[0])
	}
}

func (c *coldRows) rearrange(places []int) {
	c.edits.copies.rearrange(c.shape.ids, places)
	c.pageReader.rearrange(places)
}

// restore rebuilds what is not saved, and reports whether the loaded rows, all before end, are safe to use.
func (c *coldRows) restore(end int64) bool {
	if !c.list.restore() || !c.edits.copies.Allocated() {
		return false
	}
	for _, f := range slices.Backward(c.list.files) {
		if f.end > end || slotOf(f.end) != 0 {
			return false
		}
		end = f.first
	}
	for at, r := range c.edits.copies.All() {
		i := r.Int(0)
		// A rewritten file starts at the head, which may be past an edit in the same page.
		if !c.countEdit(i|(PageRows-1)) || c.edits.edited.has(i) {
			return false
		}
		c.edits.link(i, uint32(at))
	}
	return true
}

func (c *coldRows) bytes() int64 { return c.pageReader.bytes() + c.edits.bytes() }
