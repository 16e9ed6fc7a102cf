// Package jsonl reads and writes JSON Lines: one object on each line.
package jsonl

import (
	"bytes"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/jsonparse"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/textfile"
	"github.com/streamenc/streamenc/internal/expr"
)

// Format is JSON Lines.
var Format = &driver.Format{
	Name: "jsonl", Aliases: []string{"ndjson", "json"}, Text: true,
	Open: func(f *driver.File, _ driver.Wanted) error {
		f.Header = noHeader{}
		return nil
	},
	NewDirectSink: func(out driver.Output, files []*driver.File) (driver.Sink, error) {
		// A line needs no columns, but a cell's type depends on the rest of its column.
		if slices.ContainsFunc(files, func(f *driver.File) bool { return f.Format.Untyped }) {
			return nil, nil
		}
		return &sink{out: out}, nil
	},
	NewSink: func(out driver.Output, _ *avrotype.Type) (driver.Sink, error) { return &sink{out: out}, nil },
}

// noHeader stands for the header of a file in which each row names its own fields.
type noHeader struct{}

func (noHeader) NewDecoder(f *driver.File, _ driver.CellMode) (driver.Decoder, error) {
	return lineParser(f), nil
}

func (noHeader) NewScanner(f *driver.File, wanted driver.Wanted) (driver.Scanner, error) {
	lines, err := textfile.OpenLines(f, func(data []byte, _ bool) (length, breaks int) { return bytes.IndexByte(data, '\n'), 0 })
	if err != nil {
		return nil, err
	}
	return &scanner{Lines: lines, wanted: wanted, parse: lineParser(f)}, nil
}

func lineParser(f *driver.File) driver.DecodeFunc {
	most := f.MostValues()
	return func(text []byte, d *datum.Datum) error {
		return jsonparse.Parse(text, d, most, "write one object on each line")
	}
}

// scanner parses each line whole, so that a row it accepts can be copied as JSON.
type scanner struct {
	*textfile.Lines
	wanted driver.Wanted
	parse  driver.DecodeFunc
}

func (s *scanner) Scan(b *driver.Batch) error {
	b.Parse = s.parseRows
	return s.Fill(b, func(text []byte) error {
		text = bytes.TrimSpace(text)
		switch {
		case len(text) == 0:
			b.Empty++
		case text[0] == '[' && b.First == 0 && len(b.Rows) == 0:
			return errors.New("it starts a JSON array, not one object on each line; convert it with jq -c '.[]'")
		default:
			b.AddHeld(text, s.Line())
		}
		return nil
	})
}

func (s *scanner) parseRows(b *driver.Batch) error {
	row := driver.WorkOf[datum.Datum](b)
	for i := range b.Rows {
		if err := s.parseRow(b, i, row); err != nil {
			b.Rows = b.Rows[:i+1]
			return err
		}
	}
	return nil
}

// parseRow returns only an error that is the whole file's.
func (s *scanner) parseRow(b *driver.Batch, i int, row *datum.Datum) error {
	switch err := s.parse(b.Rows[i].Bytes, row); {
	case err != nil:
		b.Reject(i, "", err.Error())
	case row.Type == datum.NullType:
		b.RejectNull(i, "it is not a JSON object, but null")
	case row.Type != datum.ObjectType:
		b.Reject(i, "", "it is not a JSON object; write one object on each line")
	default:
		return s.pick(b, i, row)
	}
	return nil
}

func (s *scanner) pick(b *driver.Batch, i int, row *datum.Datum) error {
	for _, name := range s.wanted.Adds {
		if row.Field(name, 0) != datum.Absent {
			return driver.TakenColumn(name)
		}
	}
	for _, name := range s.wanted.Derived {
		if row.Lookup(name) != datum.Absent {
			return expr.Hides(name)
		}
	}
	for j, name := range s.wanted.Fields {
		b.Pick(i, j, name, row.Lookup(name))
	}
	return nil
}

// sink writes each row as one object, with the added columns as its last keys.
type sink struct {
	out  driver.Output
	line []byte
}

func (*sink) Fork(out driver.Output) (driver.Sink, error) { return &sink{out: out}, nil }

func (*sink) CanCopy(f *driver.File) bool { return f.Header == noHeader{} }

func (s *sink) Copy(row []byte) error {
	s.line = append(s.line[:0], row...)
	return s.endRow()
}

func (s *sink) Write(row *datum.Datum) error {
	s.line = row.AppendJSON(s.line[:0])
	if !utf8.Valid(s.line) {
		return datum.ErrNotUTF8
	}
	return s.endRow()
}

// endRow reopens the object in s.line to take the added columns.
func (s *sink) endRow() error {
	s.line = bytes.TrimRight(s.line[:len(s.line)-1], " \t\r")
	for i := range s.out.Added.Row.Items {
		item := &s.out.Added.Row.Items[i]
		if len(s.line) > 1 {
			s.line = append(s.line, ',')
		}
		s.line = item.AppendJSON(append(datum.AppendJSONString(s.line, item.Key), ':'))
	}
	s.line = append(s.line, "}\n"...)
	_, err := s.out.Write(s.line)
	return err
}

func (*sink) Finish() error { return nil }
