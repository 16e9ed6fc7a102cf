package textfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// readSize is small, since what is read past a batch's last row must be copied.
const readSize = 32 << 10

// Lines reads a text file's rows. Unlike a bufio.Scanner, it reads them straight
// into a batch's memory: only one core can do this, so it should copy nothing.
type Lines struct {
	*Reader
	end func(data []byte, last bool) (length, breaks int)
	// data is the text at hand, and next is where its next row starts.
	data []byte
	next int
	// ahead was read past an earlier batch. So much of it is taken, and the rest follows data.
	ahead []byte
	taken int
	// err is what follows all that has been read.
	err error

	// line is where the last row began, and spans the number of lines that it took.
	line, spans int64
	// longest bounds the bytes of a row.
	longest int
}

// OpenLines starts to read rows. The function end returns the length of the
// first row in its argument, or -1 if it is incomplete, and how many line breaks it holds.
// It is told if the row cannot go on, because the file ends or the row is at its limit.
func OpenLines(f *driver.File, end func(data []byte, last bool) (length, breaks int)) (*Lines, error) {
	text, err := Open(f.Path)
	if err != nil {
		return nil, err
	}
	return &Lines{Reader: text, end: end, spans: 1, longest: int(min(driver.MaxRecord, f.RowAllowance()))}, nil
}

// TrimReturns takes the rest of a line's end off a row. On Windows, Python's csv module writes \r\r\n.
func TrimReturns(row []byte) []byte {
	for len(row) > 0 && row[len(row)-1] == '\r' {
		row = row[:len(row)-1]
	}
	return row
}

// Line is the number of the line on which the last row began.
func (l *Lines) Line() int64 { return l.line }

// Spans is the number of lines that the last row took.
func (l *Lines) Spans() int64 { return l.spans }

// Fill gives take one row after another, until an empty batch is full or there is an error, such as io.EOF.
// The rows lie in the batch's Data, to which take must not add.
func (l *Lines) Fill(b *driver.Batch, take func(row []byte) error) (err error) {
	l.putBack()
	l.data = b.Data
	for err == nil && !b.IsFull() && l.next < driver.BatchBytes {
		var row []byte
		row, err = l.Next()
		if err == nil {
			err = take(row)
		}
	}
	b.Data = l.data[:l.next]
	l.putBack()
	return err
}

// putBack lets go of data, and keeps what is left of it for later.
func (l *Lines) putBack() {
	rest := l.data[l.next:]
	if l.taken < len(l.ahead) { // all of it came from there
		l.taken -= len(rest)
	} else {
		l.ahead = append(l.ahead[:0], rest...)
		l.taken = 0
	}
	l.data = nil
	l.next = 0
}

// Next returns a row, or io.EOF. Outside [Lines.Fill], it is only for the first few.
func (l *Lines) Next() ([]byte, error) {
	for {
		rest := l.data[l.next:]
		hasEnded := l.err != nil && l.taken == len(l.ahead)
		length, breaks := l.end(rest, hasEnded || len(rest) > l.longest)
		if length < 0 && len(rest) > 0 && hasEnded && errors.Is(l.err, io.EOF) { // half a row before a read error is no row
			length = len(rest)
		}
		if length >= 0 {
			l.line += l.spans
			l.spans = int64(breaks) + 1
			l.next += min(length+1, len(rest))
			return TrimReturns(rest[:length:length]), nil
		}
		if hasEnded {
			return nil, l.err
		}
		if err := l.readMore(len(rest)); err != nil {
			return nil, err
		}
	}
}

// readMore takes how much of a row has been read. It doubles that, so a long row is looked through only a few times.
func (l *Lines) readMore(held int) error {
	room := l.longest + len("\r\n") - held
	size := min(max(readSize, held), room)
	switch {
	case room <= 0 && l.longest < driver.MaxRecord:
		return driver.PastAllowance(fmt.Sprintf("the row at line %d is longer than %d MiB", l.line+l.spans, l.longest>>20))
	case room <= 0:
		return fmt.Errorf("the row at line %d is longer than the limit of %d MiB", l.line+l.spans, driver.MaxRecord>>20)
	case l.taken < len(l.ahead):
		size = min(size, len(l.ahead)-l.taken)
		l.data = append(l.data, l.ahead[l.taken:][:size]...)
		l.taken += size
	default:
		l.data = slices.Grow(l.data, size)
		size, l.err = l.Read(l.data[len(l.data):][:size])
		l.data = l.data[:len(l.data)+size]
	}
	return nil
}
