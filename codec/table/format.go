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
	"strings"
)

// Input past these limits is refused.
const (
	// MaxRecord bounds the bytes of one row of a text file, or of an Avro header entry.
	MaxRecord = 16 << 20
	// MaxBlock bounds one block of an Avro container, compressed or not.
	MaxBlock = 256 << 20
	// MaxDepth bounds the nesting of records, arrays and maps.
	MaxDepth = 64
	// MaxValues bounds the values in one row, nested ones included.
	MaxValues = 1 << 20
	// MaxColumns bounds the columns of a table, and the fields of a nested record.
	MaxColumns = 10_000
)

// Stdio is the path that means standard input or output.
const Stdio = "-"

type encoding string

const (
	csvFile     encoding = "csv"
	tsvFile     encoding = "tsv"
	jsonlFile   encoding = "jsonl"
	avroFile    encoding = "avro"
	parquetFile encoding = "parquet"
)

var encodings = map[string]encoding{
	"csv": csvFile, "tsv": tsvFile, "tab": tsvFile,
	"jsonl": jsonlFile, "ndjson": jsonlFile, "json": jsonlFile,
	"avro": avroFile, "parquet": parquetFile, "pq": parquetFile,
}

func (e encoding) delimited() bool { return e == csvFile || e == tsvFile }
func (e encoding) text() bool      { return e.delimited() || e == jsonlFile }

// Format is a kind of file. The zero Format means the one that a file's
// extension names. It can be used as a command-line flag.
type Format struct {
	encoding    encoding
	compression string // "", "gz" or "zst"
}

const formatChoice = "csv, tsv, jsonl, avro or parquet, with .gz or .zst after the first three"

// ParseFormat reads a format spelled as its extension, such as "csv" or "jsonl.gz".
func ParseFormat(name string) (Format, error) {
	base, compression, _ := strings.Cut(strings.ToLower(name), ".")
	f := Format{encodings[base], compression}
	if f.encoding == "" || compression != "" && (!f.encoding.text() || compression != "gz" && compression != "zst") {
		return Format{}, fmt.Errorf("%q is not a format; use %s", name, formatChoice)
	}
	return f, nil
}

func (f Format) String() string {
	return strings.TrimSuffix(string(f.encoding)+"."+f.compression, ".")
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
