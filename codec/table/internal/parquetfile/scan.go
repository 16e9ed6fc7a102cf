package parquetfile

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// scanner reads only the wanted columns. It unpacks their pages, and gives each
// batch stretches of them to take its values from. A batch never spans row groups.
type scanner struct {
	openedFile
	columns   []pageCutter
	batchRows int
	group     int
	// left counts the rows left in the group, and done those read from the file.
	left, done int64
}

// pageCutter cuts the pages of one column into stretches.
type pageCutter struct {
	// rest is what is left of the open page.
	rest  stretch
	pages parquet.Pages
}

func (h *header) newLeafScanner(f *driver.File, paths []avrotype.Path) (driver.Scanner, error) {
	s := &scanner{group: -1, batchRows: h.batchRows}
	for j, path := range paths {
		if path == nil {
			continue
		}
		rest := stretch{leaf: h.root, place: j}
		for _, at := range path {
			rest.leaf = rest.leaf.inner[at.Index]
			rest.defined = max(rest.defined, byte(rest.leaf.defined))
		}
		s.columns = append(s.columns, pageCutter{rest: rest})
	}
	var err error
	s.openedFile, err = openFile(f)
	return s, err
}

func (s *scanner) Scan(b *driver.Batch) (err error) {
	defer recoverDamage(&err)
	held := driver.WorkOf[stretches](b)
	held.release()
	for s.left <= 0 {
		s.group++
		if s.group >= len(s.RowGroups()) {
			return io.EOF
		}
		group := s.RowGroups()[s.group]
		s.left = group.NumRows()
		for j := range s.columns {
			c := &s.columns[j]
			c.close()
			c.pages = group.ColumnChunks()[c.rest.leaf.first].Pages()
		}
	}
	n := int(min(s.left, int64(s.batchRows), int64(driver.BatchValues/max(1, b.Width))+1))
	for j := range s.columns {
		if err := s.columns[j].cut(n, held); err != nil {
			return err
		}
	}
	b.Values = slices.Grow(b.Values, n*b.Width)[:n*b.Width]
	b.Rows = append(b.Rows, make([]driver.Row, n)...)
	b.Parse = held.parse
	b.Group = s.group
	s.left -= int64(n)
	s.done += int64(n)
	return nil
}

// cut takes the next rows.
func (c *pageCutter) cut(rows int, into *stretches) error {
	for row := 0; row < rows; {
		if c.rest.rows == 0 {
			if err := c.nextPage(); err != nil {
				return err
			}
			continue
		}
		next := c.rest
		next.firstRow = row
		next.rows = min(next.rows, rows-row)
		values := next.rows
		if next.levels != nil {
			next.levels = next.levels[:next.rows]
			values = bytes.Count(next.levels, []byte{next.defined})
			c.rest.levels = c.rest.levels[next.rows:]
		}
		c.rest.rows -= next.rows
		c.rest.firstValue += values
		parquet.Retain(next.page)
		*into = append(*into, next)
		row += next.rows
	}
	return nil
}

func (c *pageCutter) nextPage() error {
	c.releasePage()
	page, err := c.pages.ReadPage()
	if errors.Is(err, io.EOF) {
		return damaged(errors.New("a column has fewer values than its row group has rows"))
	}
	if err != nil {
		return damaged(err)
	}
	c.rest.page = page
	c.rest.rows = int(page.NumValues())
	c.rest.firstValue = 0
	c.rest.levels = nil
	if page.NumNulls() > 0 {
		c.rest.levels = page.DefinitionLevels()
	}
	return nil
}

func (c *pageCutter) releasePage() {
	parquet.Release(c.rest.page)
	c.rest.page = nil
	c.rest.rows = 0
}

func (c *pageCutter) close() {
	c.releasePage()
	if c.pages != nil {
		_ = c.pages.Close() // it only returns buffers
	}
	c.pages = nil
}

func (s *scanner) Progress() int64 {
	return int64(float64(s.Size()) * float64(s.done) / float64(max(1, s.NumRows())))
}

func (s *scanner) Close() error {
	for i := range s.columns {
		s.columns[i].close()
	}
	return s.handle.Close()
}
