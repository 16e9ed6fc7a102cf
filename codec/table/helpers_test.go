package table_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec/table"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal(t testing.TB, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func failsWith(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}

// save writes a file in a new folder, and returns its path.
func save(t testing.TB, name, content string) string {
	t.Helper()
	return saveIn(t, t.TempDir(), name, content)
}

func saveIn(t testing.TB, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func load(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return string(data)
}

// pick returns the text of some fields, with | between fields and / after rows, or the first error.
func pick(t testing.TB, path string, fields ...string) (string, error) {
	t.Helper()
	return pickWith(t, path, table.Options{Fields: fields})
}

func pickWith(t testing.TB, path string, options table.Options) (string, error) {
	t.Helper()
	in, err := table.Open(t.Context(), path, options)
	if err != nil {
		return "", err
	}
	return pickFrom(t, in)
}

func pickFrom(t testing.TB, in *table.Input) (string, error) {
	t.Helper()
	defer func() { must(t, in.Close()) }()
	var text []byte
	err := in.NewReader().Each(t.Context(), func(b *table.Batch) error {
		for i := range b.Len() {
			if err := b.Err(i); err != nil {
				return err
			}
			for j, v := range b.Values(i) {
				if j > 0 {
					text = append(text, '|')
				}
				text = v.AppendText(text)
			}
			text = append(text, '/')
		}
		return nil
	})
	return string(text), err
}

// warned is pick for an input that must be readable. It also returns the warnings, one to a line.
func warned(t testing.TB, path string, fields ...string) (rows, warnings string) {
	t.Helper()
	in, err := table.Open(t.Context(), path, table.Options{Fields: fields})
	must(t, err)
	rows, err = pickFrom(t, in)
	must(t, err)
	for _, f := range in.Findings() {
		warnings += f.String() + "\n"
	}
	return rows, warnings
}

func contains(t testing.TB, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want it to have %q", got, want)
	}
}

// conversion copies a table. Every added column gets the row's number from 0.
type conversion struct {
	options table.Options
	output  table.Output
	columns []table.Column
	drop    func(row int) bool
}

func (c conversion) try(t testing.TB, from, name string) (string, error) {
	t.Helper()
	c.output.Path = filepath.Join(t.TempDir(), name)
	in, err := table.Open(t.Context(), from, c.options)
	if err != nil {
		return "", err
	}
	defer func() { must(t, in.Close()) }()
	w, err := in.NewWriter(t.Context(), c.output, c.columns)
	if err != nil {
		return "", err
	}
	defer w.Abort()
	row := 0
	err = in.NewReader().Each(t.Context(), func(b *table.Batch) error {
		var values []float64
		for i := range b.Len() {
			for range c.columns {
				values = append(values, float64(row))
			}
			if c.drop != nil && c.drop(row) {
				b.Drop(i)
			}
			row++
		}
		return w.Write(b, values)
	})
	if err != nil {
		return "", err
	}
	return c.output.Path, w.Commit()
}

func (c conversion) run(t testing.TB, from, name string) string {
	t.Helper()
	path, err := c.try(t, from, name)
	must(t, err)
	return path
}

var (
	plain    = conversion{}
	numbered = conversion{columns: []table.Column{{Name: "row"}}}
)

func asJSONL(t testing.TB, path string) string {
	t.Helper()
	return load(t, plain.run(t, path, "out.jsonl"))
}
