// Package table reads and writes files of rows: CSV, TSV, JSON Lines, Avro
// containers and Parquet.
//
// A [Reader] picks out only the fields that its caller asked for. A [Writer]
// gives the same rows back with columns added: as the input's own bytes where
// the formats agree, and otherwise through one typed form that every format
// can be read into and written from.
package table

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/avrofile"
	"github.com/streamenc/streamenc/codec/table/internal/csv"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/jsonl"
	"github.com/streamenc/streamenc/codec/table/internal/parquetfile"
)

// Input past these limits is refused.
const (
	// MaxRecord bounds the bytes of one row of a text file, or of an Avro header entry.
	MaxRecord = driver.MaxRecord
	// MaxBlock bounds one block of an Avro container, compressed or not.
	MaxBlock = driver.MaxBlock
	// MaxDepth bounds the nesting of records, arrays and maps.
	MaxDepth = datum.MaxDepth
	// MaxValues bounds the values in one row, nested ones included.
	MaxValues = datum.MaxValues
	// MaxColumns bounds the columns of a table, counting each field of a nested record.
	MaxColumns = datum.MaxColumns
)

// BatchRows is the most rows in a [Batch].
const BatchRows = driver.BatchRows

// Stdio is the path that means standard input or output.
const Stdio = "-"

// drivers lists the formats. A new one needs its package, and a place here and in formatChoice.
var drivers = []*driver.Format{csv.Commas, csv.Tabs, jsonl.Format, avrofile.Format, parquetfile.Format}

const formatChoice = "csv, tsv, jsonl, avro or parquet, with .gz or .zst after the first three"

// defaultDriver serves a pipe whose format nothing tells.
var defaultDriver = csv.Commas

// Format is a kind of file. The zero Format means the one that a file's
// extension names. It can be used as a command-line flag.
type Format struct {
	driver      *driver.Format
	compression string // "", "gz" or "zst"
}

// ParseFormat reads a format spelled as its extension, such as "csv" or "jsonl.gz".
func ParseFormat(name string) (Format, error) {
	base, compression, _ := strings.Cut(strings.ToLower(name), ".")
	for _, d := range drivers {
		isNamed := d.Name == base || slices.Contains(d.Aliases, base)
		if isNamed && (compression == "" || d.Text && (compression == "gz" || compression == "zst")) {
			return Format{d, compression}, nil
		}
	}
	return Format{}, fmt.Errorf("%q is not a format; use %s", name, formatChoice)
}

func (f Format) String() string {
	if f.driver == nil {
		return ""
	}
	return strings.TrimSuffix(f.driver.Name+"."+f.compression, ".")
}

// Set parses a flag's value.
func (f *Format) Set(name string) (err error) {
	*f, err = ParseFormat(name)
	return err
}

// Type names a flag's value in help text.
func (*Format) Type() string { return "format" }

// formatOf returns the format that the path's extension names, or the zero Format.
func formatOf(path string) Format {
	ext := filepath.Ext(path)
	if f, err := ParseFormat(strings.TrimPrefix(filepath.Ext(strings.TrimSuffix(path, ext))+ext, ".")); err == nil {
		return f
	}
	f, _ := ParseFormat(strings.TrimPrefix(ext, "."))
	return f
}

// UsageError is a request that cannot work whatever the files hold.
type UsageError struct{ Problem string }

func (e *UsageError) Error() string { return e.Problem }

func unknownFormat(path, flag string) error {
	return &UsageError{fmt.Sprintf("%s: its extension names no format; give %s as %s", path, flag, formatChoice)}
}
