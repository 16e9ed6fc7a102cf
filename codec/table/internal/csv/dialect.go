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

// dialect is how one file is written, as its header shows.
type dialect struct {
	separator, lineEnd byte
	// spaced is true if a space follows each separator, and so is no part of the cell.
	spaced bool
	// above counts the rows before the header.
	above int
	// names are the columns' names, made distinct for the formats that need that.
	names  [][]byte
	header [][]byte
	// keys marks the columns that are read as categories or ids.
	keys []bool
}

// headerWithin is the number of rows among which the header is looked for.
const headerWithin = 50

// headBytes is how much of a file the header is looked for in.
const headBytes = 512 << 10

// open finds a file's header. The usual separator is tried before the others.
func open(f *driver.File, wanted driver.Wanted, usual byte) error {
	text, err := textfile.Open(f.Path)
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(text, headBytes))
	if err := errors.Join(err, text.Close()); err != nil {
		return err
	}
	d, columns := findHeader(head, wanted.Fields, []byte{usual, ',', '\t', ';', '|'})
	if d == nil {
		return fmt.Errorf("there is no header in its first %d rows or %d KiB; begin the file with the names of its columns", headerWithin, headBytes>>10)
	}
	if d.above > 0 {
		slog.Info("skipping the rows above the header", "file", f.Name, "rows", d.above)
	}
	d.keys = make([]bool, len(d.names))
	for _, name := range wanted.Fields {
		for _, i := range columns.Matches(name) {
			d.keys[i] = !slices.Contains(wanted.Numbers, name)
		}
	}
	f.Header = d
	f.Declared = columns
	f.TypeIfEmpty = &avrotype.Type{Kind: avrotype.Record}
	for _, name := range d.names {
		f.TypeIfEmpty.Fields = append(f.TypeIfEmpty.Fields, avrotype.Field{Name: string(name), Type: datum.NullType})
	}
	return nil
}

// findHeader takes as the header the row, and the separator, that give the most
// of the wanted fields, and then the most columns. With no field to go by, it
// is the first row. It returns nil if no row can be a header.
func findHeader(head []byte, fields []string, separators []byte) (best *dialect, columns *avrotype.Type) {
	lineEnd := byte('\n')
	if bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\n")) {
		lineEnd = '\r'
	}
	var bestScore [2]int
	for _, separator := range separators {
		d := dialect{separator: separator, lineEnd: lineEnd}
		first := true
		for rest := head; len(rest) > 0 && d.above < headerWithin; d.above++ {
			length, _ := d.end(rest)
			if length < 0 && len(head) == headBytes {
				break // the row goes on past the head
			}
			if length < 0 {
				length = len(rest)
			}
			text := bytes.TrimSuffix(rest[:length], []byte("\r"))
			rest = rest[min(length+1, len(rest)):]
			candidate, t := d.withHeader(text)
			if t == nil {
				continue
			}
			found := 0
			for _, name := range fields {
				found += min(1, len(t.Matches(name)))
			}
			score := [2]int{found, len(t.Fields)}
			if (first || found > 0) && slices.Compare(score[:], bestScore[:]) > 0 {
				bestScore = score
				best = candidate
				columns = t
			}
			first = false
		}
	}
	return best, columns
}

// withHeader returns the dialect and row type that a header would give, or nil if it cannot be one.
func (d dialect) withHeader(text []byte) (*dialect, *avrotype.Type) {
	separators := bytes.Count(text, []byte{d.separator})
	d.spaced = separators > 0 && separators == bytes.Count(text, []byte{d.separator, ' '})
	var c cells
	if d.blank(text) || c.split(&d, bytes.Clone(text)) != nil {
		return nil, nil
	}
	t := &avrotype.Type{Kind: avrotype.Record}
	taken := map[string]int{}
	d.header = c.cells
	for _, cell := range c.cells {
		name := string(cell)
		for taken[name] > 0 {
			taken[string(cell)]++
			name = fmt.Sprintf("%s_%d", cell, taken[string(cell)])
		}
		taken[name]++
		d.names = append(d.names, []byte(name))
		t.Fields = append(t.Fields, avrotype.Field{Name: string(cell), Type: datum.StringType})
	}
	return &d, t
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

// end finds the first line end outside quotes. A quote opens a cell only at its start.
func (d *dialect) end(data []byte) (length, breaks int) {
	length = bytes.IndexByte(data, d.lineEnd)
	if length >= 0 && bytes.IndexByte(data[:length], '"') < 0 {
		return length, 0
	}
	const start, bare, quoted = 0, 1, 2
	state := start
	for i, c := range data {
		switch {
		case state == quoted && c == '"':
			state = start // so that a doubled quote opens again
		case state == quoted:
			if c == d.lineEnd {
				breaks++
			}
		case c == d.lineEnd:
			return i, breaks
		case c == d.separator:
			state = start
		case state == start && c == '"':
			state = quoted
		case c != ' ' || !d.spaced:
			state = bare
		}
	}
	return -1, breaks
}
