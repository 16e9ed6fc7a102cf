package csv

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// column is a column's key in a row, and its heading, which may repeat another's.
type column struct{ key, heading string }

// columnsOfFiles lists the columns of all the files, with their headings as they were written.
func columnsOfFiles(dialects []*dialect) (columns []column) {
	seen := map[string]bool{}
	for _, d := range dialects {
		for i, name := range d.names {
			if !seen[string(name)] {
				seen[string(name)] = true
				columns = append(columns, column{string(name), string(d.header[i])})
			}
		}
	}
	return columns
}

func columnsOfType(row *avrotype.Type) (columns []column) {
	for _, name := range row.FieldNames() {
		columns = append(columns, column{name, name})
	}
	return columns
}

// sink writes rows. Until a line ends, every cell in it has a separator after it.
type sink struct {
	out        driver.Output
	separator  byte
	columns    []column
	line, cell []byte
}

func newSink(out driver.Output, separator byte, columns []column) (driver.Sink, error) {
	s := &sink{out: out, separator: separator, columns: columns}
	for _, c := range columns {
		s.addCell([]byte(c.heading))
	}
	for _, c := range out.Added.Columns {
		s.addCell([]byte(c.Name))
	}
	return s, s.endLine()
}

func (s *sink) Fork(out driver.Output) (driver.Sink, error) {
	return &sink{out: out, separator: s.separator, columns: s.columns}, nil
}

func (s *sink) CanCopy(f *driver.File) bool {
	d, ok := f.Header.(*dialect)
	return ok && d.separator == s.separator && !d.spaced && !d.backslash && !s.out.ForSpreadsheet &&
		slices.EqualFunc(s.columns, d.names, func(c column, name []byte) bool { return c.key == string(name) })
}

func (s *sink) Copy(row []byte) error {
	s.line = append(append(s.line, row...), s.separator)
	return s.endRow()
}

func (s *sink) Write(row *datum.Datum) error {
	fields := datum.Finder{Record: row}
	for i, c := range s.columns {
		s.addDatum(fields.Field(c.key, i))
	}
	return s.endRow()
}

func (s *sink) endRow() error {
	for i := range s.out.Added.Row.Items {
		s.addDatum(&s.out.Added.Row.Items[i])
	}
	return s.endLine()
}

func (s *sink) addDatum(d *datum.Datum) {
	if d.Type.Kind == avrotype.Double {
		s.line = append(datum.AppendFloat(s.line, d.Float, 64), s.separator)
		return
	}
	s.cell = d.AppendText(s.cell[:0])
	s.addCell(s.cell)
}

// addCell appends a cell and a separator.
func (s *sink) addCell(cell []byte) {
	if s.out.ForSpreadsheet && isFormula(cell) {
		cell = append([]byte("'"), cell...)
	}
	// A spreadsheet may split at another separator than ours, and find a formula after it.
	if bytes.IndexByte(cell, s.separator) < 0 && !bytes.ContainsAny(cell, "\"\r\n") &&
		(!s.out.ForSpreadsheet || !bytes.ContainsAny(cell, ",;\t")) {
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

func (s *sink) endLine() error {
	s.line = append(s.line[:max(0, len(s.line)-1)], '\n')
	_, err := s.out.Write(s.line)
	s.line = s.line[:0]
	return err
}

func (*sink) Finish() error { return nil }
