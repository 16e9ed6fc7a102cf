package parquetfile

import (
	"errors"
	"io"

	"github.com/parquet-go/parquet-go"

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
