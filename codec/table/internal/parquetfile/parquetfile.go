// Package parquetfile reads and writes Parquet.
package parquetfile

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// Format is Parquet.
var Format = &driver.Format{
	Name: "parquet", Aliases: []string{"pq"}, Start: magic, End: magic, ByColumn: true,
	Open: readHeader, NewSplicer: newSplicer, NewSink: newSink,
}

// header is a file's columns, and how to put its rows together from them.
type header struct {
	elements []format.SchemaElement
	root     *shape
	// batchRows is how many rows may be held at once.
	batchRows int
}

const magic = "PAR1"

// openedFile is a Parquet file and the handle under it.
type openedFile struct {
	*parquet.File
	handle *os.File
}

// recoverDamage turns a panic, which damaged pages can cause inside the library, into an error.
func recoverDamage(err *error) {
	if cause := recover(); cause != nil {
		*err = damaged(fmt.Errorf("%v", cause))
	}
}

func damaged(err error) error {
	return fmt.Errorf("it is not Parquet, or is damaged or encrypted: %s", err.Error()) // not wrapped: it may be io.EOF
}

func openFile(f *driver.File) (p openedFile, err error) {
	p.handle, err = os.Open(f.Path)
	if err != nil {
		return p, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.handle.Close())
		}
	}()
	defer recoverDamage(&err)
	p.File, err = parquet.OpenFile(p.handle, f.Info.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true),
		parquet.ReadBufferSize(readBuffer(f)), codecs)
	if err != nil {
		return p, damaged(err)
	}
	return p, nil
}

// readBuffer is the size of each column's buffer. The columns of a small file are many times smaller than the usual one.
func readBuffer(f *driver.File) int {
	const least, usual, share = 4 << 10, 64 << 10, 1 << 10
	if f.Info.Size()/share < least {
		return least
	}
	return usual
}

func readHeader(f *driver.File, _ driver.Wanted) (err error) {
	p, err := openFile(f)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, p.handle.Close()) }()
	defer recoverDamage(&err)
	f.IsEmpty = !slices.ContainsFunc(p.RowGroups(), func(g parquet.RowGroup) bool { return g.NumRows() != 0 })
	for _, path := range p.Schema().Columns() {
		if len(path) > datum.MaxDepth {
			return fmt.Errorf("column %s: %w", path[0], datum.ErrTooDeep)
		}
	}
	if len(p.Schema().Columns()) > datum.MaxColumns {
		return datum.ErrTooWide
	}
	batchRows, err := checkClaims(f, p)
	if err != nil {
		return err
	}
	root := contentOf(p.Root())
	f.Header = &header{elements: p.Metadata().Schema, root: root, batchRows: batchRows}
	f.Declared = root.typ
	implyRangeIndex(f, p)
	return nil
}
