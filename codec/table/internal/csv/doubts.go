package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unicode"

	"github.com/streamenc/streamenc/internal/finding"
)

// A well-formed row may still not be one row of data.

var errHeaderAgain = errors.New("it repeats the header, as when files are joined end to end; remove it, or give the files' folder as the input")

// isHeader reports whether a row has the columns' names. In a file of one column, that may be a value.
func (d *dialect) isHeader(cells [][]byte) bool {
	return len(cells) > 1 && slices.EqualFunc(cells[1:], d.header[1:], bytes.Equal) &&
		bytes.HasSuffix(bytes.TrimSuffix(cells[0], []byte(`"`)), d.header[0]) // it may keep its byte-order mark
}

// doubtRow looks at the row that has just been read. It splits only one that might matter.
func (s *scanner) doubtRow(text []byte) {
	holdsRows := s.Spans() > 1 && !s.doubted && s.dialect.holdsWholeRows(text)
	if !holdsRows && s.totalAt == 0 && !mayBeTotal(text) {
		return
	}
	s.cells.unquoted = s.cells.unquoted[:0]
	if s.dialect.splitRow(&s.cells, text) != nil {
		return
	}
	s.totalAt = 0
	if isTotal(s.cells.cells) {
		s.totalAt = s.Line()
	}
	if holdsRows {
		s.doubted = true
		s.file.Note(finding.Finding{
			Kind: finding.StrayQuote, Example: fmt.Sprintf("lines %d to %d of %s", s.Line(), s.Line()+s.Spans()-1, s.file.Name),
			Problem: "a quoted cell takes in lines that would each be a whole row, and they are read as one",
			Cure:    "if the quote on the first of them is a stray one, remove it",
		})
	}
}

func (s *scanner) doubtLastRow() {
	if s.totalAt > 0 {
		s.file.Note(finding.Finding{
			Kind: finding.TotalRow, Example: fmt.Sprintf("line %d of %s", s.totalAt, s.file.Name),
			Problem: "the last row looks like a spreadsheet's total, but is read as any other", Cure: "remove it",
		})
	}
}

// mayBeTotal reports whether a row starts as each word of [isTotal] does.
func mayBeTotal(text []byte) bool {
	text = bytes.TrimPrefix(text, []byte(`"`))
	switch string(text[:min(len(text), 4)]) {
	case "Tota", "TOTA", "tota", "Gran":
		return true
	}
	return false
}

// isTotal reports whether a row has that word first, and then only sums and empty cells.
func isTotal(cells [][]byte) bool {
	switch string(cells[0]) {
	case "Total", "TOTAL", "total", "Totals", "Grand Total", "Grand total":
		return !slices.ContainsFunc(cells[1:], func(c []byte) bool { return bytes.ContainsFunc(c, unicode.IsLetter) })
	}
	return false
}

// holdsWholeRows reports whether most lines of a well-formed row would each be a
// row, were it not for its quotes. A stray quote that a later one happens to close
// looks like that, and text seldom does.
func (d *dialect) holdsWholeRows(text []byte) bool {
	const fewestSeparators = 4 // below the first line; an address can have fewer by chance
	separators := len(d.names) - 1
	whole, others := 0, 0
	for line := range bytes.SplitSeq(text, []byte{d.lineEnd}) {
		if bytes.Count(line, []byte{d.separator}) == separators {
			whole++
		} else if len(bytes.TrimSpace(line)) > 0 {
			others++
		}
	}
	return (whole-1)*separators >= fewestSeparators && whole > 3*others
}
