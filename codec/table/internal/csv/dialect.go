package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/textfile"
)

// dialect is how one file is written, as its first rows and the flags show.
type dialect struct {
	separator, lineEnd byte
	// spaced is true if a space follows each separator, and so is no part of the cell.
	spaced bool
	// backslash is true if, inside quotes, a backslash goes before a quote or a backslash.
	backslash bool
	// skip counts the rows before the data: the header, and those above it.
	skip int
	// names are the columns' names, made distinct for the formats that need that.
	names  [][]byte
	header [][]byte
	// keys marks the columns that are read as categories or ids.
	keys []bool
}

// open finds a file's dialect and columns. The usual separator is tried before the others.
func open(f *driver.File, wanted driver.Wanted, usual byte) error {
	text, err := textfile.Open(f.Path)
	if err != nil {
		return err
	}
	start, err := io.ReadAll(io.LimitReader(text, headBytes))
	if err := errors.Join(err, text.Close()); err != nil {
		return err
	}
	// pandas writes a table with no columns as a pair of quotes.
	f.IsEmpty = len(start) < headBytes && len(bytes.Trim(start, "\" \r\n")) == 0
	h := newHead(start, []byte{usual, ',', '\t', ';', '|'}, wanted.BackslashQuotes)
	var d *dialect
	if wanted.NoHeader {
		d, err = h.withoutHeader(wanted.Columns)
	} else {
		d, err = h.findHeader(wanted.Fields)
	}
	if err != nil {
		return err
	}
	if d.skip > 1 {
		slog.Info("skipping the rows above the header", "file", f.Name, "rows", d.skip-1)
	}
	f.Header = d
	f.Declared = d.rowType()
	if !wanted.NoHeader {
		h.doubtHeader(f, d, wanted)
	}
	d.keys = make([]bool, len(d.names))
	for _, name := range wanted.Fields {
		for _, i := range f.Declared.Matches(name) {
			d.keys[i] = !slices.Contains(wanted.Numbers, name)
		}
	}
	f.TypeIfEmpty = &avrotype.Type{Kind: avrotype.Record}
	for _, name := range d.names {
		f.TypeIfEmpty.Fields = append(f.TypeIfEmpty.Fields, avrotype.Field{Name: string(name), Type: datum.NullType})
	}
	return nil
}

// setHeader names the columns.
func (d *dialect) setHeader(header [][]byte) {
	taken := map[string]int{}
	d.header = header
	for _, cell := range header {
		name := string(cell)
		for taken[name] > 0 {
			taken[string(cell)]++
			name = fmt.Sprintf("%s_%d", cell, taken[string(cell)])
		}
		taken[name]++
		d.names = append(d.names, []byte(name))
	}
}

func (d *dialect) rowType() *avrotype.Type { return textColumns(d.header) }

func textColumns(names [][]byte) *avrotype.Type {
	t := &avrotype.Type{Kind: avrotype.Record}
	for _, name := range names {
		t.Fields = append(t.Fields, avrotype.Field{Name: string(name), Type: datum.StringType})
	}
	return t
}

// blank is true of a row of nothing but separators and spaces, as spreadsheets leave.
func (d *dialect) blank(text []byte) bool {
	for _, c := range text {
		if c != d.separator && c != ' ' {
			return false
		}
	}
	return true
}
