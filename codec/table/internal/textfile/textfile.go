// Package textfile reads the rows of a text file, whatever its compression and byte-order mark.
package textfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// readSize is small enough that rows are still in the cache when they are cut.
const readSize = 32 << 10

// Reader reads a file as UTF-8.
type Reader struct {
	driver.CountedFile
	text io.Reader
	zstd *zstd.Decoder
}

// Open starts to read a file. It refuses one that is plainly not text.
func Open(path string) (*Reader, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	t := &Reader{CountedFile: driver.CountedFile{File: file}}
	raw := bufio.NewReaderSize(&t.CountedFile, readSize)
	var plain io.Reader = raw
	switch magic, _ := raw.Peek(4); { // a read error comes again
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		plain, err = gzip.NewReader(raw)
	case string(magic) == "\x28\xb5\x2f\xfd":
		t.zstd, err = zstd.NewReader(raw, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(driver.MaxBlock))
		plain = t.zstd
	case string(magic) == "PK\x03\x04":
		err = errors.New("it is a zip archive or an Excel workbook; unpack it, or save it as CSV")
	case string(magic) == "Obj\x01":
		err = errors.New("it is an Avro container; give --input-format avro")
	case string(magic) == "PAR1":
		err = errors.New("it is a Parquet file; give --input-format parquet")
	case len(magic) == 4 && (magic[0]|magic[2] == 0 || magic[1]|magic[3] == 0):
		err = errors.New("it is UTF-16 with no byte-order mark, or is not text; save it as UTF-8")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	t.text = withoutMark(plain)
	return t, nil
}

// withoutMark takes off a byte-order mark, and converts the text as that asks.
// Text with none is passed on as it is, since converting copies it twice.
func withoutMark(text io.Reader) io.Reader {
	const lowestOfMarks = 0xef
	buffered := bufio.NewReader(text)
	if first, _ := buffered.Peek(1); len(first) == 1 && first[0] < lowestOfMarks { // a read error comes again
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// Read fills p if it can. A bufio.Scanner looks through a long row again after
// every read, so short reads would cost the square of the row's length.
func (t *Reader) Read(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = t.text.Read(p[n:])
		n += more
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the file is damaged or cut short: %w", err)
	}
	return n, err
}

// Close closes the file.
func (t *Reader) Close() error {
	if t.zstd != nil {
		t.zstd.Close()
	}
	return t.CountedFile.Close()
}

// Lines reads a text file's rows.
type Lines struct {
	*Reader
	scanner *bufio.Scanner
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
	l := &Lines{Reader: text, scanner: bufio.NewScanner(text), spans: 1, longest: int(min(driver.MaxRecord, f.RowAllowance()))}
	l.scanner.Buffer(make([]byte, 2*readSize), l.longest+2)
	l.scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		length, breaks := end(data, atEOF || len(data) > l.longest)
		switch {
		case length >= 0:
		case atEOF && len(data) > 0 && l.scanner.Err() == nil: // half a row before a read error is no row
			length = len(data)
		default:
			return 0, nil, nil
		}
		l.line += l.spans
		l.spans = int64(breaks) + 1
		return min(length+1, len(data)), TrimReturns(data[:length]), nil
	})
	return l, nil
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

// Next returns a row that is valid until the next call, or io.EOF.
func (l *Lines) Next() ([]byte, error) {
	if l.scanner.Scan() {
		return l.scanner.Bytes(), nil
	}
	switch err := l.scanner.Err(); {
	case errors.Is(err, bufio.ErrTooLong) && l.longest < driver.MaxRecord:
		return nil, driver.PastAllowance(fmt.Sprintf("the row at line %d is longer than %d MiB", l.line+l.spans, l.longest>>20))
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("the row at line %d is longer than the limit of %d MiB", l.line+l.spans, driver.MaxRecord>>20)
	case err != nil:
		return nil, err
	}
	return nil, io.EOF
}
