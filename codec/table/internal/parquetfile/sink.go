package parquetfile

import (
	"fmt"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// A row group that is written from rows is held in memory until it has one of these.
const (
	groupRows  = 1 << 18
	groupBytes = 64 << 20
)

// heldValues bounds the values that wait to be handed to the library, but for those of one row.
const heldValues = 1 << 18

// fileWriter is given leaf values only, never Go structs.
type fileWriter = parquet.GenericWriter[any]

func newFileWriter(w io.Writer, root parquet.Node, options ...parquet.WriterOption) *fileWriter {
	return parquet.NewGenericWriter[any](w, append(options, parquet.NewSchema("schema", root),
		parquet.Compression(&parquet.Snappy), parquet.DataPageVersion(1), parquet.DictionaryMaxBytes(1<<20))...)
}

// sink writes Parquet from rows of any format.
type sink struct {
	columnSet
	writer *fileWriter
	root   *shredder
	own    int // the fields that are not added
	added  *driver.Added
	// The rows in the open group, and the writer's size when that began.
	grouped int
	began   int64
}

func newSink(out driver.Output, t *avrotype.Type) (driver.Sink, error) {
	if err := datum.CheckColumns(t); err != nil {
		return nil, err
	}
	s := &sink{added: out.Added, own: len(t.Fields)}
	var node parquet.Node
	node, s.root = s.plan(&avrotype.Type{Kind: avrotype.Record, Fields: slices.Concat(t.Fields, out.Added.Row.Type.Fields)}, nil)
	if len(s.leaves) >= parquet.MaxColumnIndex {
		return nil, fmt.Errorf("with the features, the rows have %d columns, which is too many for Parquet; write .avro or .jsonl", len(s.leaves))
	}
	s.writer = newFileWriter(out, node)
	return s, nil
}

func (s *sink) Write(row *datum.Datum) error {
	fields := datum.Finder{Record: row}
	for i, f := range s.root.typ.Fields {
		var d *datum.Datum
		if i < s.own {
			d = fields.Field(f.Name, i)
		} else {
			d = &s.added.Row.Items[i-s.own]
		}
		if err := s.shred(s.root.inner[i], d, levels{}); err != nil {
			return fmt.Errorf("field %s: %w", f.Name, err)
		}
	}
	s.grouped++
	s.rows++
	if s.rows < driver.BatchRows/4 && len(s.text) < driver.BatchBytes && s.values < heldValues {
		return nil
	}
	if err := s.flush(s.writer); err != nil {
		return err
	}
	if s.grouped < groupRows && s.writer.Size()-s.began < groupBytes {
		return nil
	}
	err := s.writer.Flush()
	s.grouped = 0
	s.began = s.writer.Size()
	return err
}

func (s *sink) Finish() error {
	if err := s.flush(s.writer); err != nil {
		return err
	}
	return s.writer.Close()
}
