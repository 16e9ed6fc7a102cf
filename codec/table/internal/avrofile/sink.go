package avrofile

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"

	"github.com/klauspost/compress/flate"
	twmb "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// sink writes a container with the deflate codec, which every Avro reader has.
type sink struct {
	writer *ocf.Writer
	schema *Schema // without the added columns
	added  *driver.Added
	record []byte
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
// that it encodes itself. The sink gives it bytes, and the header's text.
var anySchema = twmb.MustParse(`"null"`)

// NewSink starts a container for the rows of a schema.
func NewSink(out driver.Output, schema *Schema) (driver.Sink, error) {
	text, err := schema.extend(out.Added.Row.Type)
	if err != nil {
		return nil, err
	}
	codec, err := newDeflate()
	if err != nil {
		return nil, err
	}
	// The marker is usually random. This one lets the same rows give the same bytes.
	digest := sha256.Sum256([]byte(text))
	writer, err := ocf.NewWriter(out, anySchema, ocf.WithSchema(text), ocf.WithSyncMarker([syncSize]byte(digest[:])),
		ocf.WithCodec(codec), ocf.WithBlockBytes(driver.BufferSize))
	if err != nil {
		return nil, err
	}
	return &sink{writer: writer, schema: schema, added: out.Added}, nil
}

func (s *sink) CanCopy(f *driver.File) bool {
	schema, ok := f.Header.(*Schema)
	return ok && schema.Text == s.schema.Text
}

func (s *sink) Copy(row []byte) error {
	s.record = append(s.record[:0], row...)
	return s.endRow()
}

func (s *sink) Write(row *datum.Datum) (err error) {
	s.record, err = s.schema.Append(s.record[:0], row)
	if err != nil {
		return err
	}
	return s.endRow()
}

func (s *sink) endRow() (err error) {
	s.record, err = appendDatum(s.record, s.added.Row.Type, &s.added.Row)
	if err != nil {
		return err
	}
	_, err = s.writer.Write(s.record)
	return err
}

func (s *sink) Finish() error { return s.writer.Close() }

// deflate is the library's codec with another compressor, which is kept from block
// to block. The library's own makes a backfill of Avro to Avro take about a quarter more CPU.
type deflate struct {
	ocf.Codec
	compressor *flate.Writer
	packed     bytes.Buffer
}

func newDeflate() (*deflate, error) {
	compressor, err := flate.NewWriter(nil, flate.BestSpeed)
	return &deflate{Codec: ocf.DeflateCodec(flate.BestSpeed), compressor: compressor}, err
}

func (d *deflate) Compress(block []byte) ([]byte, error) {
	d.packed.Reset()
	d.compressor.Reset(&d.packed)
	_, err := d.compressor.Write(block)
	err = errors.Join(err, d.compressor.Close())
	return d.packed.Bytes(), err
}
