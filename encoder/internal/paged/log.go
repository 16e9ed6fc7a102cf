package paged

import "github.com/streamenc/streamenc/encoder/internal/sealed"

// Log is a [FIFO] whose older rows may be sealed in files. A slice of a sealed row
// is valid only until the next call.
//
// Every row before end is sealed or gone, and every row before head is gone.
type Log struct {
	// Hot has the rows from end on.
	Hot       FIFO
	head, end int64
	// cold is nil until [Log.Shelve].
	cold *coldRows
}

// NewLog returns an empty log of rows that have width bytes each.
func NewLog(width int) Log { return Log{Hot: NewFIFO(width)} }

// Shelve makes a new log [Sealable]. Its rows are words of 8 bytes, and then so many ids of 4.
func (l *Log) Shelve(shelf *sealed.Shelf, ids int) {
	l.cold = newColdRows(shelf, shapeOf(l.Hot.width, ids))
}

// ExpectReaders makes room for so many places from which a shelved log is read in order at once.
func (l *Log) ExpectReaders(readers int) { l.cold.expectReaders(readers) }

// Tail is the next row's number.
func (l *Log) Tail() int64 { return l.Hot.Tail }

// Count is the number of rows in use. Sealed ones are counted right only if all
// rows were pushed, and have gone oldest first.
func (l *Log) Count() int { return l.Hot.count + int(l.end-l.head) }

// Push adds a row of zeros, and returns it with its number.
func (l *Log) Push() (int64, Row) { return l.Hot.Push() }

// Skip uses up a number without a row.
func (l *Log) Skip() { l.Hot.Tail++ }

// Spans reports, without reading a file, whether row i may be in use.
func (l *Log) Spans(i int64) bool { return (l.head <= i && i < l.end) || l.Hot.Get(i) != nil }

// Get returns row i for reading, or nil if it is unused.
func (l *Log) Get(i int64) Row {
	switch {
	case i >= l.end:
		return l.Hot.Get(i)
	case i < l.head:
		return nil
	}
	return l.cold.get(i, oneRow)
}

// At is Get for a row that must be in use. After a failure it gives zeros.
func (l *Log) At(i int64) Row { return l.at(i, oneRow) }

// AtCursor is At for a caller that will next want the rows that follow.
func (l *Log) AtCursor(i int64) Row { return l.at(i, rowsInOrder) }

func (l *Log) at(i int64, how access) Row {
	if i >= l.end {
		return l.Hot.Get(i)
	}
	return l.cold.mustGet(i, how)
}

// Edit returns a row that is in use, for writing.
func (l *Log) Edit(i int64) Row {
	if i >= l.end {
		return l.Hot.Edit(i)
	}
	return l.cold.edit(i)
}

// WillEditFrom says that the rows from i on are about to be edited in order, so that
// their file is not worth rewriting yet.
func (l *Log) WillEditFrom(i int64) { l.cold.editingAt = i }

// Next returns the first used row at or after i, or nil.
func (l *Log) Next(i int64) (int64, Row) {
	if i < l.end && l.head < l.end {
		number, r := l.cold.next(max(i, l.head))
		if r != nil || l.cold.shelf.Err() != nil {
			return number, r
		}
	}
	return l.Hot.Next(i)
}

// Front returns the oldest row, or nil.
func (l *Log) Front() (int64, Row) { return l.Next(0) }

// Delete makes row i unused, if it is not already. It reads no file.
func (l *Log) Delete(i int64) {
	switch {
	case i >= l.end:
		l.Hot.Delete(i)
	case i == l.head:
		l.moveHead(i + 1)
	case i > l.head:
		l.cold.gone.add(i)
	}
}

// DropBefore deletes all rows before i. It reads no file.
func (l *Log) DropBefore(i int64) {
	if l.head < min(i, l.end) {
		l.moveHead(min(i, l.end))
	}
	for number, r := l.Hot.Front(); r != nil && number < i; number, r = l.Hot.Next(number + 1) {
		l.Hot.Delete(number)
	}
}

func (l *Log) moveHead(to int64) {
	if to>>pageShift != l.head>>pageShift {
		l.cold.dropBefore(to)
	}
	l.head = to
}

// Rearrange changes the ids that end each row of a shelved log. Id i becomes what
// id places[i] was, or 0 if that is negative. It reads no file.
func (l *Log) Rearrange(places []int) {
	l.Hot.rearrange(l.cold.shape.ids, places)
	l.cold.rearrange(places)
}

// Parts lists what is saved of the rows in memory.
func (l *Log) Parts() Parts { return l.Hot.Parts() }
