package table

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/streamenc/streamenc/codec"
)

// dialect is how one CSV or TSV file is written. Its rows are split here, not
// by encoding/csv, which gives neither a row's own bytes nor cells without allocating.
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

func (e encoding) separator() byte {
	if e == tsvFile {
		return '\t'
	}
	return ','
}

// inspectCSV takes as the header the row, and the separator, that give the
// most of the wanted fields. With none to go by, it is the first row.
func inspectCSV(f *file, options Options) error {
	text, err := openText(f.path)
	if err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(text, 2*bufferSize))
	if err := errors.Join(err, text.Close()); err != nil {
		return err
	}
	lineEnd := byte('\n')
	if bytes.Contains(head, []byte("\r")) && !bytes.Contains(head, []byte("\n")) {
		lineEnd = '\r'
	}
	var best [2]int
	for _, separator := range []byte{f.format.separator(), ',', '\t', ';', '|'} {
		d := dialect{separator: separator, lineEnd: lineEnd}
		first := true
		for rest := head; len(rest) > 0 && d.above < headerWithin; d.above++ {
			length, _ := d.end(rest)
			if length < 0 && len(head) == 2*bufferSize {
				break
			} else if length < 0 {
				length = len(rest)
			}
			text := bytes.TrimSuffix(rest[:length], []byte("\r"))
			rest = rest[min(length+1, len(rest)):]
			candidate, t := d.withHeader(text)
			if t == nil {
				continue
			}
			score := [2]int{0, len(t.fields)}
			for _, name := range options.Fields {
				score[0] += min(1, len(t.matches(name)))
			}
			if (first || score[0] > 0) && slices.Compare(score[:], best[:]) > 0 {
				best, f.csv, f.declared = score, candidate, t
			}
			first = false
		}
	}
	if f.csv == nil {
		return fmt.Errorf("there is no header in its first %d rows or %d KiB; begin the file with the names of its columns", headerWithin, 2*bufferSize>>10)
	}
	if f.csv.above > 0 {
		slog.Info("skipping the rows above the header", "file", f.name, "rows", f.csv.above)
	}
	f.csv.keys = make([]bool, len(f.csv.names))
	for _, name := range options.Fields {
		for _, i := range f.declared.matches(name) {
			f.csv.keys[i] = !slices.Contains(options.Numbers, name)
		}
	}
	return nil
}

// withHeader returns the dialect and row type that a header would give, or nil if it cannot be one.
func (d dialect) withHeader(text []byte) (*dialect, *typ) {
	separators := bytes.Count(text, []byte{d.separator})
	d.spaced = separators > 0 && separators == bytes.Count(text, []byte{d.separator, ' '})
	var c cells
	if d.blank(text) || c.split(&d, bytes.Clone(text)) != nil {
		return nil, nil
	}
	t := &typ{kind: kindRecord}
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
		t.fields = append(t.fields, field{name: string(cell), typ: stringType})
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

// cells is one row, split.
type cells struct {
	cells [][]byte
	// unquoted holds the cells that had doubled quotes. Its owner empties it.
	unquoted []byte
}

func (c *cells) split(d *dialect, text []byte) error {
	c.cells = c.cells[:0]
	for {
		if d.spaced && len(c.cells) > 0 {
			text = bytes.TrimPrefix(text, []byte(" "))
		}
		var end int
		if len(text) > 0 && text[0] == '"' {
			if end = c.addQuoted(text); end < 0 {
				return fmt.Errorf("the quote that opens cell %d is never closed; inside a cell, write a quote twice", len(c.cells)+1)
			}
			if end < len(text) && text[end] != d.separator {
				return fmt.Errorf("cell %d goes on after its closing quote; inside a cell, write a quote twice", len(c.cells))
			}
		} else {
			if end = bytes.IndexByte(text, d.separator); end < 0 {
				end = len(text)
			}
			c.cells = append(c.cells, text[:end])
		}
		if end == len(text) {
			return nil
		}
		if len(c.cells) > MaxColumns {
			return fmt.Errorf("it has more than %d cells, which is the limit", MaxColumns)
		}
		text = text[end+1:]
	}
}

// addQuoted takes the quoted cell at the start of text, and returns where it ends, or -1.
func (c *cells) addQuoted(text []byte) int {
	start := len(c.unquoted)
	for at := 1; ; {
		n := bytes.IndexByte(text[at:], '"')
		if n < 0 {
			return -1
		}
		quote := at + n
		switch {
		case quote+1 < len(text) && text[quote+1] == '"':
			c.unquoted = append(c.unquoted, text[at:quote+1]...)
			at = quote + 2
			continue
		case at == 1:
			c.cells = append(c.cells, text[1:quote])
		default:
			c.unquoted = append(c.unquoted, text[at:quote]...)
			c.cells = append(c.cells, c.unquoted[start:])
		}
		return quote + 1
	}
}

type csvScanner struct {
	*lines
	file  *file
	cells cells
}

func scanCSV(f *file) (scanner, error) {
	l, err := openLines(f.path, f.csv.end)
	if err != nil {
		return nil, err
	}
	for range f.csv.above + 1 {
		if _, err := l.next(); err != nil {
			return nil, errors.Join(err, l.Close())
		}
	}
	return &csvScanner{lines: l, file: f}, nil
}

func (s *csvScanner) scan(b *Batch) error {
	d := s.file.csv
	for !b.full() {
		text, err := s.next()
		if err != nil {
			return err
		}
		if d.blank(text) {
			b.Empty++
			continue
		}
		i := b.add(text, s.line)
		s.cells.unquoted = b.data // values must last as long as the batch
		err = s.cells.split(d, b.rows[i].bytes)
		b.data = s.cells.unquoted
		if got, want := len(s.cells.cells), len(d.names); err == nil && got != want {
			err = fmt.Errorf("the header has %d cells, but it has %d; give it one for each column, and quote any that holds %q", want, got, d.separator)
		}
		if err != nil {
			b.Reject(i, "", err.Error())
			continue
		}
		values := b.Values(i)
		for j, path := range s.file.paths {
			values[j] = codec.Value{Kind: codec.Text, Text: s.cells.cells[path[0].index]}
		}
	}
	return nil
}

func (d *decoder) decodeCSV(f *file, text []byte, typed bool) error {
	d.cells.unquoted = d.cells.unquoted[:0]
	if err := d.cells.split(f.csv, text); err != nil {
		return err
	}
	d.row.reset(objectType)
	for i, cell := range d.cells.cells {
		item := d.row.add(f.csv.names[i])
		item.reset(stringType)
		item.bytes = cell
		if typed && (len(cell) == 0 || f.inferred == nil || f.inferred.fields[i].typ.bare().kind != kindString) {
			item.guess(f.csv.keys[i])
		}
	}
	return nil
}
