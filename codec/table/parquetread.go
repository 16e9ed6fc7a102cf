package table

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
)

const parquetMagic = "PAR1"

// openParquetFile is a Parquet file and the handle under it.
type openParquetFile struct {
	*parquet.File
	handle *os.File
}

// surviveParquet turns a panic, which damaged pages can cause inside the library, into an error.
func surviveParquet(err *error) {
	if cause := recover(); cause != nil {
		*err = damagedParquet(fmt.Errorf("%v", cause))
	}
}

func damagedParquet(err error) error {
	return fmt.Errorf("it is not Parquet, or is damaged or encrypted: %s", err.Error()) // not wrapped: it may be io.EOF
}

func openParquet(f *file) (p openParquetFile, err error) {
	if p.handle, err = os.Open(f.path); err != nil {
		return p, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.handle.Close())
		}
	}()
	defer surviveParquet(&err)
	p.File, err = parquet.OpenFile(p.handle, f.info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.ReadBufferSize(64<<10))
	if err != nil {
		return p, damagedParquet(err)
	}
	return p, nil
}

func inspectParquet(f *file) (err error) {
	p, err := openParquet(f)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.handle.Close()) }()
	defer surviveParquet(&err)
	for _, path := range p.Schema().Columns() {
		if len(path) > MaxDepth {
			return fmt.Errorf("column %s: %w", path[0], errTooDeep)
		}
	}
	f.parquet = &parquetSchema{elements: p.Metadata().Schema, root: contentOf(p.Root())}
	f.declared = f.parquet.root.typ
	return nil
}

// leafReader reads the values of one column chunk.
type leafReader struct {
	pages  parquet.Pages
	page   parquet.Page
	values parquet.ValueReader
}

// read returns some values, at most len(buffer), that last until the next call; or io.EOF.
func (r *leafReader) read(buffer []parquet.Value) ([]parquet.Value, error) {
	for {
		if r.page != nil {
			n, err := r.values.ReadValues(buffer)
			if err != nil && !errors.Is(err, io.EOF) {
				return nil, damagedParquet(err)
			}
			if n > 0 {
				return buffer[:n], nil
			}
			parquet.Release(r.page)
		}
		var err error
		if r.page, err = r.pages.ReadPage(); err != nil {
			r.page = nil
			if errors.Is(err, io.EOF) {
				return nil, io.EOF
			}
			return nil, damagedParquet(err)
		}
		r.values = r.page.Values()
	}
}

func (r *leafReader) close() {
	if r.page != nil {
		parquet.Release(r.page)
	}
	if r.pages != nil {
		_ = r.pages.Close() // it only returns buffers
	}
	*r = leafReader{}
}

// parquetScanner reads only the wanted columns. A batch never spans row groups.
type parquetScanner struct {
	openParquetFile
	shapes  []*shape
	readers []leafReader
	buffer  []parquet.Value
	group   int
	// left counts the rows left in the group, and done those read from the file.
	left, done int64
}

func scanParquet(f *file) (scanner, error) {
	s := &parquetScanner{group: -1, readers: make([]leafReader, len(f.paths)), buffer: make([]parquet.Value, batchRows)}
	for _, path := range f.paths {
		leaf := f.parquet.root
		for _, at := range path {
			leaf = leaf.inner[at.index]
		}
		s.shapes = append(s.shapes, leaf)
	}
	var err error
	s.openParquetFile, err = openParquet(f)
	return s, err
}

func (s *parquetScanner) scan(b *Batch) (err error) {
	defer surviveParquet(&err)
	for s.left <= 0 {
		if s.group++; s.group >= len(s.RowGroups()) {
			return io.EOF
		}
		group := s.RowGroups()[s.group]
		s.left = group.NumRows()
		for j, leaf := range s.shapes {
			s.readers[j].close()
			s.readers[j].pages = group.ColumnChunks()[leaf.first].Pages()
		}
	}
	n := int(min(s.left, batchRows))
	b.values = slices.Grow(b.values, n*b.width)[:n*b.width]
	var d datum
	for j, leaf := range s.shapes {
		for i := 0; i < n; {
			values, err := s.readers[j].read(s.buffer[:n-i])
			if errors.Is(err, io.EOF) {
				return damagedParquet(errors.New("a column has fewer values than its row group has rows"))
			} else if err != nil {
				return err
			}
			for at := range values {
				leaf.setLeaf(&d, &values[at])
				b.data = d.value(&b.values[i*b.width+j], b.data)
				i++
			}
		}
	}
	b.group, b.rows = s.group, append(b.rows, make([]row, n)...)
	s.left, s.done = s.left-int64(n), s.done+int64(n)
	return nil
}

func (s *parquetScanner) progress() int64 {
	return int64(float64(s.Size()) * float64(s.done) / float64(max(1, s.NumRows())))
}

func (s *parquetScanner) Close() error {
	for i := range s.readers {
		s.readers[i].close()
	}
	return s.handle.Close()
}

// parquetCursor reads whole rows, going forward. It has its own handle, as it
// runs behind the scanner and perhaps on another goroutine.
type parquetCursor struct {
	openParquetFile
	file *file
	// group is the next to open, and groupEnd the number of the row after the open one.
	group    int
	groupEnd int64
	rows     parquet.Rows
	// buffer holds the rows before next.
	buffer []parquet.Row
	next   int64
	leaves [][]parquet.Value
}

func (c *parquetCursor) read(f *file, number int64, d *datum) (err error) {
	defer surviveParquet(&err)
	if c.file != f {
		c.close()
		if c.openParquetFile, err = openParquet(f); err != nil {
			return err
		}
		c.file, c.buffer, c.leaves = f, make([]parquet.Row, 64), make([][]parquet.Value, len(c.Schema().Columns()))
	}
	for ; number >= c.groupEnd; c.group++ {
		c.closeRows()
		group := c.RowGroups()[c.group]
		c.rows, c.next, c.groupEnd = group.Rows(), c.groupEnd, c.groupEnd+group.NumRows()
	}
	for number >= c.next {
		n, err := c.rows.ReadRows(c.buffer[:cap(c.buffer)])
		if n == 0 || err != nil && !errors.Is(err, io.EOF) {
			return damagedParquet(errors.Join(errors.New("cannot read a row"), err))
		}
		c.buffer, c.next = c.buffer[:n], c.next+int64(n)
	}
	row := c.buffer[len(c.buffer)-int(c.next-number)]
	if len(row) > MaxValues {
		return errTooMany
	}
	row.Range(func(column int, values []parquet.Value) bool {
		c.leaves[column] = values
		return true
	})
	f.parquet.root.assemble(d, c.leaves)
	return nil
}

func (c *parquetCursor) closeRows() {
	if c.rows != nil {
		_ = c.rows.Close() // it only returns buffers
	}
	c.rows = nil
}

func (c *parquetCursor) close() {
	c.closeRows()
	if c.file != nil {
		_ = c.handle.Close() // it was only read
	}
	*c = parquetCursor{}
}
