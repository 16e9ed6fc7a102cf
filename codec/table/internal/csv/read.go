package csv

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/textfile"
)

// scanner reads the rows below the header.
type scanner struct {
	*textfile.Lines
	dialect *dialect
	file    *driver.File
	// cells is for the few rows that are in doubt.
	cells cells
	// doubted is true once a row has been found to hold others.
	doubted bool
	// totalAt is the line of the last row read, if that looks like a sum of the others, or else 0.
	totalAt int64
}

func (d *dialect) NewScanner(f *driver.File, _ driver.Wanted) (driver.Scanner, error) {
	ends := &rowEnds{dialect: d}
	lines, err := textfile.OpenLines(f, ends.find)
	if err != nil {
		return nil, err
	}
	for range d.skip {
		if _, err := lines.Next(); err != nil {
			return nil, errors.Join(err, lines.Close())
		}
	}
	ends.width = len(d.names)
	return &scanner{Lines: lines, dialect: d, file: f}, nil
}

func (s *scanner) Scan(b *driver.Batch) error {
	b.Parse = s.dialect.parse
	err := s.Fill(b, func(text []byte) error {
		if s.dialect.blank(text) {
			b.Empty++
			return nil
		}
		b.AddHeld(text, s.Line())
		s.doubtRow(text)
		return nil
	})
	if errors.Is(err, io.EOF) {
		s.doubtLastRow()
	}
	return err
}

// splitter is the memory for splitting a batch's rows.
type splitter struct {
	bare  bareRow
	cells cells
}

// parse splits a batch's rows into cells.
func (d *dialect) parse(b *driver.Batch) error {
	s := driver.WorkOf[splitter](b)
	s.cells.unquoted = s.cells.unquoted[:0]
	for i := range b.Rows {
		text := b.Rows[i].Bytes
		isBare := s.bare.split(d, text)
		if !isBare {
			if err := d.splitRow(&s.cells, text); err != nil {
				b.Reject(i, "", d.explain(text, err))
				continue
			}
		}
		values := b.ValuesOf(i)
		for j, path := range b.File.Paths {
			switch {
			case path == nil:
			case isBare:
				values[j].SetText(s.bare.cell(text, path[0].Index))
			default:
				values[j].SetText(s.cells.cells[path[0].Index])
			}
		}
	}
	return nil
}

// splitRow fails unless the text is a row of data, with a cell for each column.
func (d *dialect) splitRow(c *cells, text []byte) error {
	if err := c.split(d, text); err != nil {
		return err
	}
	if got := len(c.cells); got != len(d.names) {
		return fmt.Errorf("the header has %d cells, but it has %d; give it one for each column, and quote any that holds %q", len(d.names), got, d.separator)
	}
	if d.isHeader(c.cells) {
		return errHeaderAgain
	}
	return nil
}

// explain says what is wrong with a row that cannot be split into its cells.
func (d *dialect) explain(text []byte, err error) string {
	if !d.backslash && bytes.Contains(text, []byte(`\"`)) {
		return err.Error() + `; if a backslash escapes its quotes, as Spark writes \", add --backslash-quotes`
	}
	return err.Error()
}

func (d *dialect) NewDecoder(f *driver.File, mode driver.CellMode) (driver.Decoder, error) {
	var c cells
	return driver.DecodeFunc(func(text []byte, row *datum.Datum) error {
		c.unquoted = c.unquoted[:0]
		if err := c.split(d, text); err != nil {
			return err
		}
		row.Reset(datum.ObjectType)
		for i, cell := range c.cells {
			item := row.Add(d.names[i])
			item.Reset(datum.StringType)
			item.Bytes = cell
			if mode == driver.GuessTypes && (len(cell) == 0 || !isTextColumn(f, i)) {
				d.guessType(item, i)
			}
		}
		return nil
	}), nil
}

// isTextColumn reports whether a reading of the whole file has found a column to be text.
func isTextColumn(f *driver.File, column int) bool {
	return f.Inferred != nil && f.Inferred.Fields[column].Type.WithoutNull().Kind == avrotype.String
}

// guessType gives a CSV cell a type, but only one that keeps it exactly: 007 and
// 1.50 stay text. So does 1.0 in a key, whose category would become 1.
func (d *dialect) guessType(item *datum.Datum, column int) {
	var space [32]byte
	cell := item.Bytes
	switch {
	case len(cell) == 0:
		item.Type = datum.NullType
	case string(cell) == "true":
		item.Type = datum.BoolType
		item.Int = 1
	case string(cell) == "false":
		item.Type = datum.BoolType
		item.Int = 0
	case len(cell) > len(space) || cell[0] != '-' && (cell[0] < '0' || cell[0] > '9'):
	case !bytes.ContainsAny(cell, ".e"):
		if n, err := strconv.ParseInt(string(cell), 10, 64); err == nil && bytes.Equal(strconv.AppendInt(space[:0], n, 10), cell) {
			item.SetWhole(n)
		}
	default:
		f, err := strconv.ParseFloat(string(cell), 64)
		if err == nil && !math.IsInf(f, 0) && bytes.Equal(datum.AppendFloat(space[:0], f, 64), cell) &&
			(!d.keys[column] || bytes.Equal(codec.Value{Kind: codec.Float, Float: f}.AppendText(space[:0]), cell)) {
			item.Type = datum.DoubleType
			item.Float = f
		}
	}
}
