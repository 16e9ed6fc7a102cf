package parquetfile

import (
	"bytes"

	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// addedGroup holds the added columns of one row group, until that is written.
type addedGroup struct {
	added *driver.Added
	// dropped has an entry for each row seen.
	dropped []bool
	// doubles has an entry for each column. Those that are not given doubles are among the others.
	doubles []doubleChunk

	// The library writes the others, as a file of their own. It is nil if there are none.
	writer  *fileWriter
	others  []int
	columns columnSet
	root    *shredder
	file    bytes.Buffer
}

// isGivenDouble is true of the columns of features.
func isGivenDouble(c *driver.Column) bool { return c.Type == datum.DoubleType && !c.IsImplied }

func newAddedGroup(added *driver.Added) *addedGroup {
	g := &addedGroup{added: added, doubles: make([]doubleChunk, len(added.Columns))}
	others := &avrotype.Type{Kind: avrotype.Record}
	for j := range added.Columns {
		if !isGivenDouble(&added.Columns[j]) {
			g.others = append(g.others, j)
			others.Fields = append(others.Fields, added.Row.Type.Fields[j])
		}
	}
	if len(g.others) > 0 {
		var node parquet.Node
		node, g.root = g.columns.plan(others, nil)
		g.writer = newFileWriter(&g.file, node)
	}
	return g
}

func (g *addedGroup) reset() {
	g.dropped = g.dropped[:0]
	clear(g.doubles)
	if g.writer != nil {
		g.file.Reset()
		g.writer.Reset(&g.file)
	}
}

// add takes the next batch, and the pages that have been made of its doubles.
func (g *addedGroup) add(b *driver.Batch, values []float64, doubles []doublePage) error {
	for j := range doubles {
		g.doubles[j].add(&doubles[j])
	}
	for i := range b.Rows {
		g.dropped = append(g.dropped, b.Rows[i].Dropped)
	}
	if g.writer == nil {
		return nil
	}
	for i := range b.Rows {
		if b.Rows[i].Dropped {
			continue
		}
		g.added.Set(b, values, i)
		for at, j := range g.others {
			if err := g.columns.shred(g.root.inner[at], &g.added.Row.Items[j], levels{}); err != nil {
				return err
			}
		}
	}
	return g.columns.flush(g.writer)
}

// writeTo ends the group, which must have a row, and writes each column's chunk.
func (g *addedGroup) writeTo(w *groupWriter, to *footerGroup) error {
	var others []footerChunk
	if g.writer != nil {
		written, err := finishInMemory(g.writer, &g.file)
		if err != nil {
			return err
		}
		others = written.Groups[0].Chunks
	}
	for j := range g.added.Columns {
		var err error
		if c := &g.added.Columns[j]; isGivenDouble(c) {
			w.list(to, g.doubles[j].meta(c.Name))
			err = g.doubles[j].bytes.moveTo(&w.out)
		} else {
			err = w.copyChunk(to, others[0].Meta, bytes.NewReader(g.file.Bytes()))
			others = others[1:]
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finishInMemory closes the file that w is writing to a buffer, and returns its footer.
func finishInMemory(w *fileWriter, file *bytes.Buffer) (*footer, error) {
	if err := w.Close(); err != nil {
		return nil, err
	}
	return readFooter(bytes.NewReader(file.Bytes()), int64(file.Len()))
}
