package erase

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
)

// mostFileBytes is far more than [MostValues] need.
const mostFileBytes = 64 << 20

var (
	// startsWithPair tells a list from a table, whose first row has no equals sign in its first name.
	startsWithPair = regexp.MustCompile(`^\s*[^\x00-\x1f,;"{=]+=`)
	// separatorHint is the line that Excel takes before a CSV header.
	separatorHint = regexp.MustCompile(`^sep=[,;|\t]\r?\n`)
	lineEnd       = regexp.MustCompile(`\r\n|\r|\n`)
)

// ParsePair reads FIELD=VALUE.
func ParsePair(text, place string) (Value, error) {
	field, value, found := strings.Cut(text, "=")
	if !found {
		return Value{}, fmt.Errorf("%s has no equals sign; write FIELD=VALUE", place)
	}
	return Value{Field: strings.TrimSpace(field), Text: value, Place: place}, nil
}

// ReadFile returns the values in a file, or in stdin if the path is "-". That is either a list, with
// FIELD=VALUE on each line, or a table in any format whose columns are all fields to erase.
func ReadFile(ctx context.Context, spec encoder.Spec, path string, stdin io.Reader) (values []Value, warnings []string, err error) {
	name := "standard input"
	// A pipe can be read only once.
	tablePath := table.Stdio
	if path != table.Stdio {
		file, err := os.Open(path)
		if err != nil {
			return nil, nil, err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			tablePath = path
		}
		name = path
		stdin = file
	}
	data, err := io.ReadAll(io.LimitReader(stdin, mostFileBytes+1))
	if err != nil {
		return nil, nil, err
	}
	if len(data) > mostFileBytes {
		return nil, nil, fmt.Errorf("%s has over %d MiB, and a request takes at most %d values; split it", name, mostFileBytes>>20, MostValues)
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w; save it as UTF-8", name, err)
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil, fmt.Errorf("%s is empty; put FIELD=VALUE on each line", name)
	}
	if separatorHint.Match(text) {
		// An empty line keeps the numbers of the others.
		return readTable(ctx, spec, table.Stdio, name, separatorHint.ReplaceAll(text, []byte("\n")))
	}
	if startsWithPair.Match(text) {
		values, err = readList(string(text), name)
		return values, nil, err
	}
	return readTable(ctx, spec, tablePath, name, data)
}

func readList(text, name string) (values []Value, err error) {
	for i, line := range lineEnd.Split(text, -1) {
		if strings.TrimSpace(line) == "" {
			continue
		}
		v, err := ParsePair(line, fmt.Sprintf("%s line %d", name, i+1))
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func readTable(ctx context.Context, spec encoder.Spec, path, name string, data []byte) (values []Value, warnings []string, err error) {
	csv, _ := table.ParseFormat("csv") // that is one
	in, err := table.Open(ctx, path, table.Options{Stdin: bytes.NewReader(data), Fallback: csv})
	if err != nil {
		return nil, nil, err
	}
	defer in.Close()
	columns, err := in.SelectAll(ctx)
	if err != nil {
		return nil, nil, err
	}
	fields := make([]string, len(columns))
	for i, column := range columns {
		fields[i] = keptAs(spec, column.Name)
		if fields[i] == "" {
			return nil, nil, fmt.Errorf("%s column %d: %w. The file must begin with a header that names only fields to erase, or have FIELD=VALUE on each line",
				name, i+1, notKept(spec, column.Name))
		}
	}
	err = in.NewReader().Each(ctx, func(b *table.Batch) error {
		for i := range b.Len() {
			if err := b.Err(i); err != nil {
				return err
			}
			for column, cell := range b.Values(i) {
				// One column may be longer than another.
				if text := cell.AppendText(nil); len(text) > 0 {
					values = append(values, Value{Field: fields[column], Text: string(text), Place: placeOf(b, i, name, fields[column])})
				}
			}
		}
		return nil
	})
	for _, found := range in.Findings() {
		warnings = append(warnings, found.Problem+"; "+found.Cure)
	}
	return values, warnings, err
}

// keptAs returns the field that a column's name spells, perhaps in another letter case, or "".
func keptAs(spec encoder.Spec, column string) string {
	kept := spec.KeptFields()
	if slices.Contains(kept, column) {
		return column
	}
	kept = slices.DeleteFunc(kept, func(name string) bool { return !strings.EqualFold(name, strings.TrimSpace(column)) })
	if len(kept) != 1 {
		return ""
	}
	return kept[0]
}

func placeOf(b *table.Batch, i int, name, field string) string {
	row := b.Fault(i, field, "")
	if row.Line > 0 {
		return fmt.Sprintf("%s line %d, %s", name, row.Line, field)
	}
	return fmt.Sprintf("%s row %d, %s", name, row.Row, field)
}
