package spill

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"os"
	"slices"

	"github.com/streamenc/streamenc/internal/outfile"
)

// Log keeps records in the order in which they were added. Any number of readers
// may go through it, also between additions, so it serves as a queue too.
type Log struct {
	memory int
	count  int64
	// Each record follows its length. The file has the first written bytes, and tail the rest.
	file    *os.File
	written int64
	tail    Record
}

// NewLog takes the bytes to hold in memory, or 0 for 16 MiB.
func NewLog(memory int) *Log { return &Log{memory: cmp.Or(memory, defaultMemory)} }

// Count is the number of records added.
func (l *Log) Count() int64 { return l.count }

// Add copies a record.
func (l *Log) Add(record []byte) (err error) {
	l.tail.PutBytes(record)
	l.count++
	if len(l.tail) < l.memory {
		return nil
	}
	if l.file == nil {
		if l.file, err = outfile.Scratch(); err != nil {
			return err
		}
	}
	if _, err := l.file.WriteAt(l.tail, l.written); err != nil {
		return failed(err)
	}
	l.written += int64(len(l.tail))
	l.tail = l.tail[:0]
	return nil
}

// Close frees the memory and the file. It may be called again.
func (l *Log) Close() {
	if l.file != nil {
		outfile.Discard(l.file)
	}
	*l = Log{}
}

// Reader is a place in a [Log].
type Reader struct {
	bytes  *bufio.Reader
	record []byte
}

// NewReader starts at the first record.
func (l *Log) NewReader() *Reader {
	return &Reader{bytes: bufio.NewReaderSize(&cursor{log: l}, 64<<10)}
}

// Next returns a record, which is valid until the next call. The caller must
// know by [Log.Count] that there is one.
func (r *Reader) Next() (Record, error) {
	size, err := binary.ReadUvarint(r.bytes)
	if err != nil {
		return nil, failed(err)
	}
	r.record = slices.Grow(r.record[:0], int(size))[:size]
	_, err = io.ReadFull(r.bytes, r.record)
	return r.record, failed(err)
}

// cursor reads a log's bytes, wherever they lie by now.
type cursor struct {
	log    *Log
	offset int64
}

func (c *cursor) Read(into []byte) (n int, err error) {
	l := c.log
	switch {
	case c.offset < l.written:
		n, err = l.file.ReadAt(into[:min(int64(len(into)), l.written-c.offset)], c.offset)
	case c.offset < l.written+int64(len(l.tail)):
		n = copy(into, l.tail[c.offset-l.written:])
	default:
		err = io.EOF
	}
	c.offset += int64(n)
	return n, err
}
