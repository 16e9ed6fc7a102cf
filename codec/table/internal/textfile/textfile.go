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
	raw := bufio.NewReaderSize(&t.CountedFile, readSize/2)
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

// Read fills p if it can. [Lines] looks through a long row again after
// every read, so short ones would cost the square of the row's length.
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
