package table

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// csvColumn is a column's key in a row, and its heading, which may repeat another's.
type csvColumn struct{ key, heading string }

// csvColumns lists the columns of an input that is all CSV and TSV.
func (in *Input) csvColumns() (columns []csvColumn) {
	seen := map[string]bool{}
	for _, f := range in.files {
		for i, name := range f.csv.names {
			if !seen[string(name)] {
				seen[string(name)] = true
				columns = append(columns, csvColumn{string(name), string(f.csv.header[i])})
			}
		}
	}
	return columns
}

type csvSink struct {
	file       *File
	separator  byte
	columns    []csvColumn
	added      *added
	line, cell []byte
}

func newCSVSink(file *File, e encoding, columns []csvColumn, a *added) (sink, error) {
	s := &csvSink{file: file, separator: e.separator(), columns: columns, added: a}
	for _, c := range columns {
		s.addCell([]byte(c.heading))
	}
	for _, c := range a.columns {
		s.addCell([]byte(c.Name))
	}
	return s, s.endLine()
}

func (s *csvSink) canCopy(f *file) bool {
	return f.csv != nil && f.csv.separator == s.separator && !f.csv.spaced && !s.file.out.ForSpreadsheet &&
		slices.EqualFunc(s.columns, f.csv.names, func(c csvColumn, name []byte) bool { return c.key == string(name) })
}

func (s *csvSink) copy(row []byte) error {
	s.line = append(append(s.line, row...), s.separator)
	return s.endRow()
}

func (s *csvSink) write(row *datum) error {
	for i, c := range s.columns {
		s.addDatum(row.field(c.key, i))
	}
	return s.endRow()
}

func (s *csvSink) endRow() error {
	for i := range s.added.row.items {
		s.addDatum(&s.added.row.items[i])
	}
	return s.endLine()
}

func (s *csvSink) addDatum(d *datum) {
	if d.typ.kind == kindDouble {
		s.line = append(appendFloat(s.line, d.f, 64), s.separator)
		return
	}
	s.cell = d.appendText(s.cell[:0])
	s.addCell(s.cell)
}

// addCell appends a cell and a separator.
func (s *csvSink) addCell(cell []byte) {
	if s.file.out.ForSpreadsheet && isFormula(cell) {
		cell = append([]byte("'"), cell...)
	}
	// A spreadsheet may split at another separator than ours, and find a formula after it.
	if bytes.IndexByte(cell, s.separator) < 0 && !bytes.ContainsAny(cell, "\"\r\n") &&
		(!s.file.out.ForSpreadsheet || !bytes.ContainsAny(cell, ",;\t")) {
		s.line = append(append(s.line, cell...), s.separator)
		return
	}
	s.line = append(s.line, '"')
	for _, c := range cell {
		if c == '"' {
			s.line = append(s.line, '"')
		}
		s.line = append(s.line, c)
	}
	s.line = append(s.line, '"', s.separator)
}

func isFormula(cell []byte) bool {
	cell = bytes.TrimLeft(cell, " ")
	if len(cell) == 0 || strings.IndexByte("=+-@\t\r\n", cell[0]) < 0 {
		return false
	}
	_, err := strconv.ParseFloat(string(cell), 64)
	return err != nil || bytes.ContainsAny(cell, "iInNxX") // Go also reads -inf and -0x1p2
}

func (s *csvSink) endLine() error {
	s.line = append(s.line[:max(0, len(s.line)-1)], '\n')
	_, err := s.file.Write(s.line)
	s.line = s.line[:0]
	return err
}

func (*csvSink) close() error { return nil }

type jsonlSink struct {
	file  *File
	added *added
	line  []byte
}

func (*jsonlSink) canCopy(f *file) bool { return f.format == jsonlFile }

func (s *jsonlSink) copy(row []byte) error {
	s.line = append(s.line[:0], row...)
	return s.endRow()
}

func (s *jsonlSink) write(row *datum) error {
	if s.line = row.appendJSON(s.line[:0]); !utf8.Valid(s.line) {
		return errNotUTF8
	}
	return s.endRow()
}

// endRow reopens the object in s.line to take the added columns.
func (s *jsonlSink) endRow() error {
	s.line = bytes.TrimRight(s.line[:len(s.line)-1], " \t\r")
	for i := range s.added.row.items {
		item := &s.added.row.items[i]
		if len(s.line) > 1 {
			s.line = append(s.line, ',')
		}
		s.line = item.appendJSON(append(appendJSONString(s.line, item.key), ':'))
	}
	s.line = append(s.line, "}\n"...)
	_, err := s.file.Write(s.line)
	return err
}

func (*jsonlSink) close() error { return nil }
