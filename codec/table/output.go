package table

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"syscall"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/outfile"
)

// Output says where and how to write.
type Output struct {
	// Path is a file, or "-" for Stdout.
	Path   string
	Stdout io.Writer
	// Format overrides the extension. A pipe without one gets the input's
	// format if that is text, and otherwise CSV.
	Format Format
	// ForSpreadsheet puts an apostrophe before the CSV and TSV cells that a
	// spreadsheet would run as formulas.
	ForSpreadsheet bool
}

// piped is true if the output cannot be put in place by renaming a file.
func (o Output) piped() bool { return o.Path == Stdio || outfile.IsStream(o.Path) }

func (o Output) start() (*outfile.File, error) {
	if o.Path == Stdio {
		return outfile.To(o.Stdout)
	}
	return outfile.Create(o.Path)
}

// format returns the format to write, for rows that were read in the given one.
func (o Output) format(input *driver.Format) (Format, error) {
	format := cmp.Or(o.Format, formatOf(o.Path))
	switch {
	case format != Format{}:
	case !o.piped():
		return format, unknownFormat(o.Path, "--output-format")
	case input.Text:
		format.driver = input
	default:
		format.driver = defaultDriver
	}
	return format, nil
}

// gatherSize is less than most batches take, so that they are written without being copied.
const gatherSize = 32 << 10

// File is an output that appears whole, at [File.Commit], or not at all. Until
// then it is a temporary file, even if it is bound for a pipe.
type File struct {
	out  Output
	temp *outfile.File
	// disk is nil if the output is bound for a pipe.
	disk       *writingBack
	buffer     *bufio.Writer
	compressor io.WriteCloser
	w          io.Writer
}

// CreateFile starts an output of plain bytes.
func CreateFile(out Output) (*File, error) { return createFile(out, "") }

func createFile(out Output, compression string) (*File, error) {
	temp, err := out.start()
	if errors.Is(err, outfile.ErrFolder) {
		return nil, &UsageError{out.Path + " is a folder; name a file to write"}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", out.Path, err)
	}
	f := &File{out: out, temp: temp, buffer: bufio.NewWriterSize(temp, gatherSize)}
	if !out.piped() {
		f.disk = newWritingBack(temp.File)
		f.buffer.Reset(f.disk)
	}
	f.w = f.buffer
	switch compression {
	case "gz":
		f.compressor = gzip.NewWriter(f.buffer)
	case "zst":
		f.compressor, err = zstd.NewWriter(f.buffer)
		if err != nil {
			f.Abort()
			return nil, err
		}
	}
	if f.compressor != nil {
		f.w = f.compressor
	}
	return f, nil
}

func (f *File) Write(p []byte) (int, error) {
	n, err := f.w.Write(p)
	return n, f.explain(err)
}

// forDriver returns the file as a format writes to it.
func (f *File) forDriver(columns []driver.Column) driver.Output {
	return driver.Output{Writer: f, Added: driver.NewAdded(columns), ForSpreadsheet: f.out.ForSpreadsheet}
}

func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot write %s: %w", f.out.Path, err)
}

// Commit puts the output in place.
func (f *File) Commit() error {
	defer f.Abort()
	if f.compressor != nil {
		if err := f.compressor.Close(); err != nil {
			return f.explain(err)
		}
	}
	if err := f.buffer.Flush(); err != nil {
		return f.explain(err)
	}
	if f.disk != nil {
		if err := f.disk.wait(); err != nil {
			return f.explain(err)
		}
	}
	err := f.temp.Commit()
	if errors.Is(err, syscall.EPIPE) {
		return nil // a reader such as head may stop early
	}
	return f.explain(err)
}

// Abort discards the output. After Commit it does nothing.
func (f *File) Abort() { f.temp.Abort() }
