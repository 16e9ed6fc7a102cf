package parquetfile

import (
	"errors"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// isLeaf reports whether a path ends at a column with one value for each row.
func isLeaf(path avrotype.Path) bool {
	return !slices.ContainsFunc(path, avrotype.Step.IsEntry) && path[len(path)-1].Type.IsScalar()
}

// nestedScanner takes the fields from whole rows. That is slower, and is for when
// no one column holds some field, such as a map's entry.
type nestedScanner struct {
	// Scanner reads no column, and only cuts the rows into batches.
	driver.Scanner
	rows  driver.Decoder
	paths []avrotype.Path
	names []string
	row   datum.Datum
}

// NewScanner is part of [driver.Header].
func (h *header) NewScanner(f *driver.File, wanted driver.Wanted) (driver.Scanner, error) {
	if !slices.ContainsFunc(f.Paths, func(path avrotype.Path) bool { return path != nil && !isLeaf(path) }) {
		return h.newLeafScanner(f, f.Paths)
	}
	counter, err := h.newLeafScanner(f, nil)
	if err != nil {
		return nil, err
	}
	rows, err := h.NewDecoder(f, driver.KeepText)
	if err != nil {
		return nil, errors.Join(err, counter.Close())
	}
	return &nestedScanner{Scanner: counter, rows: rows, paths: f.Paths, names: wanted.Fields}, nil
}

func (s *nestedScanner) Scan(b *driver.Batch) error {
	if err := s.Scanner.Scan(b); err != nil {
		return err
	}
	b.Parse = nil // the values are set here
	for i := range b.Rows {
		if err := s.rows.Decode(b, i, &s.row); err != nil {
			return err
		}
		for j, path := range s.paths {
			if path != nil {
				b.Pick(i, j, s.names[j], s.row.Follow(path))
			}
		}
	}
	return nil
}

func (s *nestedScanner) Close() error {
	s.rows.Close()
	return s.Scanner.Close()
}
