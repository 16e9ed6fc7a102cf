// Package csv reads and writes CSV and TSV. Rows are split here, not by
// encoding/csv, which gives neither a row's own bytes nor cells without allocating.
package csv

import (
	"fmt"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// The two formats differ in the separator that they write, and try first when reading.
var (
	Commas = newFormat(',', "csv")
	Tabs   = newFormat('\t', "tsv", "tab")
)

func newFormat(separator byte, name string, aliases ...string) *driver.Format {
	return &driver.Format{
		Name: name, Aliases: aliases, Text: true, Untyped: true,
		Open: func(f *driver.File, wanted driver.Wanted) error { return open(f, wanted, separator) },
		NewDirectSink: func(out driver.Output, files []*driver.File) (driver.Sink, error) {
			dialects, ok := driver.HeadersOf[*dialect](files)
			if !ok {
				return nil, nil
			}
			columns := columnsOfFiles(dialects)
			if len(columns) > datum.MaxColumns {
				return nil, fmt.Errorf("%s and the other files together: %w", files[0].Name, datum.ErrTooWide)
			}
			return newSink(out, separator, columns)
		},
		NewSink: func(out driver.Output, row *avrotype.Type) (driver.Sink, error) {
			return newSink(out, separator, columnsOfType(row))
		},
	}
}
