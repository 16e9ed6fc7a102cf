package csv

import (
	"bytes"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/textfile"
	"github.com/streamenc/streamenc/internal/finding"
)

const (
	// headerWithin is the number of rows among which the header is looked for.
	headerWithin = 50
	// headBytes is how much of a file the header is looked for in.
	headBytes = 512 << 10
)

const noHeaderCure = "if it has no header, add --no-header, or name its columns with --columns (for labels, --label-columns)"

// head is the start of a file, and the dialects that it may be in, the likeliest first.
type head struct {
	text     []byte
	dialects []dialect
}

func newHead(text, separators []byte, backslash bool) *head {
	lineEnd := byte('\n')
	if bytes.Contains(text, []byte("\r")) && !bytes.Contains(text, []byte("\n")) {
		lineEnd = '\r'
	}
	h := &head{text: text}
	for _, separator := range separators {
		h.dialects = append(h.dialects, dialect{separator: separator, lineEnd: lineEnd, backslash: backslash})
	}
	return h
}

// rows gives the cells of the first rows that are well formed and not blank,
// each with the dialect that the file would have if that row were its header.
func (h *head) rows(d dialect) iter.Seq2[dialect, [][]byte] {
	return func(yield func(dialect, [][]byte) bool) {
		d.skip = 0
		d.spaced = false
		ends := rowEnds{dialect: &d}
		for rest := h.text; len(rest) > 0 && d.skip < headerWithin; {
			length, _ := ends.find(rest, false)
			if length < 0 && len(h.text) == headBytes {
				return // the row goes on past the head
			}
			if length < 0 {
				length = len(rest)
			}
			text := textfile.TrimReturns(rest[:length])
			rest = rest[min(length+1, len(rest)):]
			d.skip++

			candidate := d
			separators := bytes.Count(text, []byte{d.separator})
			candidate.spaced = separators > 0 && separators == bytes.Count(text, []byte{d.separator, ' '})
			var c cells
			if !d.blank(text) && c.split(&candidate, bytes.Clone(text)) == nil && !yield(candidate, c.cells) {
				return
			}
		}
	}
}

// findHeader takes as the header the row, and the separator, that give the most
// of the wanted fields, and then the most columns. With no field to go by, it
// is the first row.
func (h *head) findHeader(fields []string) (*dialect, error) {
	var (
		best      dialect
		header    [][]byte
		bestScore [2]int
	)
	for _, d := range h.dialects {
		first := true
		for candidate, cells := range h.rows(d) {
			columns := textColumns(cells)
			found := 0
			for _, name := range fields {
				found += min(1, len(columns.Matches(name)))
			}
			score := [2]int{found, len(cells)}
			if (first || found > 0) && slices.Compare(score[:], bestScore[:]) > 0 {
				bestScore = score
				best = candidate
				header = cells
			}
			first = false
		}
	}
	if header == nil {
		return nil, fmt.Errorf("there is no header in its first %d rows or %d KiB; begin the file with the names of its columns", headerWithin, headBytes>>10)
	}
	best.setHeader(header)
	return &best, nil
}

// withoutHeader takes the separator that splits the most rows into the same
// number of cells. Columns that are given no names are c1, c2 and so on.
func (h *head) withoutHeader(names []string) (*dialect, error) {
	var (
		best      dialect
		firstRow  [][]byte
		width     int
		bestScore = -1
	)
	for _, d := range h.dialects {
		var first [][]byte
		rowsOfWidth := map[int]int{}
		spaced := true
		for candidate, cells := range h.rows(d) {
			if first == nil {
				first = cells
				d = candidate
			}
			spaced = spaced && candidate.spaced
			if len(cells) > 1 {
				rowsOfWidth[len(cells)]++
			}
			score := rowsOfWidth[len(cells)]
			if len(cells) == len(names) {
				score += headerWithin
			}
			if score > bestScore {
				bestScore = score
				best = d
				firstRow = first
				width = len(cells)
			}
		}
		if best.separator == d.separator {
			best.spaced = spaced
		}
	}
	switch {
	case firstRow == nil:
		return nil, fmt.Errorf("there is no whole row of at most %d cells in its first %d rows or %d KiB", datum.MaxColumns, headerWithin, headBytes>>10)
	case len(names) > 0 && len(names) != width:
		return nil, fmt.Errorf("its rows have %d cells, but %d columns are named; give one name for each", width, len(names))
	}
	header := make([][]byte, width)
	for i := range header {
		header[i] = []byte("c" + strconv.Itoa(i+1))
		if len(names) > 0 {
			header[i] = []byte(names[i])
		}
	}
	// Some of a folder's parts may have the header that the others lack.
	if !slices.EqualFunc(header, firstRow, bytes.EqualFold) {
		best.skip = 0
	}
	best.setHeader(header)
	return &best, nil
}

// doubtHeader says so if the row taken as the header may be data, which it may if
// no field that was found in it has a word for its name.
func (h *head) doubtHeader(f *driver.File, d *dialect, wanted driver.Wanted) {
	found := slices.DeleteFunc(slices.Clone(wanted.Fields), func(name string) bool { return f.Declared.Matches(name) == nil })
	if slices.ContainsFunc(found, func(name string) bool { return !isNumber([]byte(name)) }) {
		return
	}
	f.Hint = noHeaderCure
	if len(found) == len(wanted.Fields) && h.looksLikeData(d) {
		row := strings.Join(f.Declared.FieldNames(), string(d.separator))
		f.Note(finding.Finding{
			Kind: finding.NoHeader, Example: fmt.Sprintf("%.60q in %s", row, f.Name), Cure: noHeaderCure,
			Problem: "a row is taken as the header, but has numbers where the row below has them",
		})
	}
}

func (h *head) looksLikeData(d *dialect) bool {
	counted := true // as pandas names the columns of an array
	for i, name := range d.header {
		counted = counted && string(name) == strconv.Itoa(i)
	}
	if counted || !slices.ContainsFunc(d.header, isNumber) {
		return false
	}
	for next, cells := range h.rows(*d) {
		if next.skip > d.skip {
			return slices.EqualFunc(d.header, cells, func(a, b []byte) bool { return len(a) == 0 || len(b) == 0 || isNumber(a) == isNumber(b) })
		}
	}
	return true
}

func isNumber(cell []byte) bool {
	_, err := strconv.ParseFloat(string(cell), 64)
	return err == nil
}
