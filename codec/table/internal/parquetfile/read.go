package parquetfile

import (
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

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
				return nil, damaged(err)
			}
			if n > 0 {
				return buffer[:n], nil
			}
			parquet.Release(r.page)
		}
		var err error
		r.page, err = r.pages.ReadPage()
		if err != nil {
			r.page = nil
			if errors.Is(err, io.EOF) {
				return nil, io.EOF
			}
			return nil, damaged(err)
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

// scanner reads only the wanted columns. A batch never spans row groups.
type scanner struct {
	openedFile
	// shapes and readers have an entry for each of the wanted fields at places.
	places  []int
	shapes  []*shape
	readers []leafReader
	buffer  []parquet.Value
	group   int
	// left counts the rows left in the group, and done those read from the file.
	left, done int64
}

func (h *header) newLeafScanner(f *driver.File, paths []avrotype.Path) (driver.Scanner, error) {
	s := &scanner{group: -1, readers: make([]leafReader, len(paths)), buffer: make([]parquet.Value, h.batchRows)}
	for j, path := range paths {
		if path == nil {
			continue
		}
		s.places = append(s.places, j)
		leaf := h.root
		for _, at := range path {
			leaf = leaf.inner[at.Index]
		}
		s.shapes = append(s.shapes, leaf)
	}
	var err error
	s.openedFile, err = openFile(f)
	return s, err
}

func (s *scanner) Scan(b *driver.Batch) (err error) {
	defer recoverDamage(&err)
	for s.left <= 0 {
		s.group++
		if s.group >= len(s.RowGroups()) {
			return io.EOF
		}
		group := s.RowGroups()[s.group]
		s.left = group.NumRows()
		for j, leaf := range s.shapes {
			s.readers[j].close()
			s.readers[j].pages = group.ColumnChunks()[leaf.first].Pages()
		}
	}
	n := int(min(s.left, int64(len(s.buffer)), int64(driver.BatchValues/max(1, b.Width))+1))
	b.Values = slices.Grow(b.Values, n*b.Width)[:n*b.Width]
	var d datum.Datum
	for j, leaf := range s.shapes {
		for i := 0; i < n; {
			values, err := s.readers[j].read(s.buffer[:n-i])
			if errors.Is(err, io.EOF) {
				return damaged(errors.New("a column has fewer values than its row group has rows"))
			}
			if err != nil {
				return err
			}
			for at := range values {
				leaf.setLeaf(&d, &values[at])
				b.Data = d.Value(&b.Values[i*b.Width+s.places[j]], b.Data)
				i++
			}
		}
	}
	b.Group = s.group
	b.Rows = append(b.Rows, make([]driver.Row, n)...)
	s.left -= int64(n)
	s.done += int64(n)
	return nil
}

func (s *scanner) Progress() int64 {
	return int64(float64(s.Size()) * float64(s.done) / float64(max(1, s.NumRows())))
}

func (s *scanner) Close() error {
	for i := range s.readers {
		s.readers[i].close()
	}
	return s.handle.Close()
}

// decoder reads whole rows, going forward. It has its own handle, as it
// runs behind the scanner and perhaps on another goroutine.
type decoder struct {
	openedFile
	root       *shape
	mostValues int
	// group is the next to open, and groupEnd the number of the row after the open one.
	group    int
	groupEnd int64
	rows     parquet.Rows
	// buffer holds the rows before next.
	buffer []parquet.Row
	next   int64
	leaves [][]parquet.Value
}

func (h *header) NewDecoder(f *driver.File, _ driver.CellMode) (driver.Decoder, error) {
	opened, err := openFile(f)
	if err != nil {
		return nil, err
	}
	return &decoder{
		openedFile: opened, root: h.root, mostValues: f.MostValues(),
		buffer: make([]parquet.Row, min(64, h.batchRows)), leaves: make([][]parquet.Value, len(opened.Schema().Columns())),
	}, nil
}

func (c *decoder) Decode(b *driver.Batch, i int, d *datum.Datum) (err error) {
	defer recoverDamage(&err)
	number := b.First + int64(i)
	for ; number >= c.groupEnd; c.group++ {
		c.closeRows()
		group := c.RowGroups()[c.group]
		c.rows = group.Rows()
		c.next = c.groupEnd
		c.groupEnd += group.NumRows()
	}
	for number >= c.next {
		n, err := c.rows.ReadRows(c.buffer[:cap(c.buffer)])
		if n == 0 || err != nil && !errors.Is(err, io.EOF) {
			return damaged(errors.Join(errors.New("cannot read a row"), err))
		}
		c.buffer = c.buffer[:n]
		c.next += int64(n)
	}
	row := c.buffer[len(c.buffer)-int(c.next-number)]
	if len(row) > c.mostValues {
		return driver.TooManyValues(c.mostValues)
	}
	row.Range(func(column int, values []parquet.Value) bool {
		c.leaves[column] = values
		return true
	})
	c.root.assemble(d, c.leaves)
	return nil
}

func (c *decoder) closeRows() {
	if c.rows != nil {
		_ = c.rows.Close() // it only returns buffers
	}
	c.rows = nil
}

func (c *decoder) Close() {
	c.closeRows()
	_ = c.handle.Close() // it was only read
}
