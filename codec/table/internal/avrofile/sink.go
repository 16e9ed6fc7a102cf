package avrofile

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/klauspost/compress/flate"
	twmb "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// sink writes the blocks of a container, with the deflate codec, which every Avro reader has.
// The library's writer has one block open at a time, and so could use only one core.
type sink struct {
	out    driver.Output
	schema *Schema // without the added columns
	marker [syncSize]byte

	// block holds so many rows.
	block      []byte
	rows       int64
	compressor *flate.Writer
	packed     bytes.Buffer
}

func newDirectSink(out driver.Output, files []*driver.File) (driver.Sink, error) {
	schemas, ok := driver.HeadersOf[*Schema](files)
	if !ok || slices.ContainsFunc(schemas, func(s *Schema) bool { return s.Text != schemas[0].Text }) {
		return nil, nil
	}
	return NewSink(out, schemas[0])
}

func newSinkForType(out driver.Output, row *avrotype.Type) (driver.Sink, error) {
	schema, err := SchemaFor(row)
	if err != nil {
		return nil, err
	}
	return NewSink(out, schema)
}

// anySchema satisfies the library, which needs a parsed schema only for values
// that it encodes itself. It writes only the header, and is given its text.
var anySchema = twmb.MustParse(`"null"`)

// NewSink starts a container for the rows of a schema.
func NewSink(out driver.Output, schema *Schema) (driver.Sink, error) {
	text, err := schema.extend(out.Added.Row.Type)
	if err != nil {
		return nil, err
	}
	// The marker is usually random. This one lets the same rows give the same bytes.
	digest := sha256.Sum256([]byte(text))
	header := &sink{schema: schema, marker: [syncSize]byte(digest[:])}
	writer, err := ocf.NewWriter(out, anySchema, ocf.WithSchema(text), ocf.WithSyncMarker(header.marker), ocf.WithCodec(ocf.DeflateCodec(flate.BestSpeed)))
	if err != nil {
		return nil, err
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	return header.Fork(out)
}

func (s *sink) Fork(out driver.Output) (driver.Sink, error) {
	compressor, err := flate.NewWriter(nil, flate.BestSpeed)
	return &sink{out: out, schema: s.schema, marker: s.marker, compressor: compressor}, err
}

func (s *sink) CanCopy(f *driver.File) bool {
	schema, ok := f.Header.(*Schema)
	return ok && schema.Text == s.schema.Text
}

func (s *sink) Copy(row []byte) error { return s.endRow(append(s.block, row...)) }

func (s *sink) Write(row *datum.Datum) error {
	block, err := s.schema.Append(s.block, row)
	if err != nil {
		return err
	}
	return s.endRow(block)
}

// endRow takes the block with a row's own fields appended.
func (s *sink) endRow(block []byte) error {
	block, err := appendDatum(block, s.out.Added.Row.Type, &s.out.Added.Row)
	if err != nil {
		return err
	}
	s.block = block
	s.rows++
	if len(s.block) < driver.BufferSize {
		return nil
	}
	return s.Finish()
}

// Finish writes the open block, which is all that a container needs at its end.
func (s *sink) Finish() error {
	if s.rows == 0 {
		return nil
	}
	s.packed.Reset()
	s.compressor.Reset(&s.packed)
	_, err := s.compressor.Write(s.block)
	if err := errors.Join(err, s.compressor.Close()); err != nil {
		return err
	}
	s.block = binary.AppendVarint(binary.AppendVarint(s.block[:0], s.rows), int64(s.packed.Len()))
	_, err = s.out.Write(append(append(s.block, s.packed.Bytes()...), s.marker[:]...))
	s.block = s.block[:0]
	s.rows = 0
	return err
}
