package protobuf

import (
	"context"
	"fmt"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// NewWriter prepares to put Avro rows on a topic, as the message of its schema
// file, or else of its subject's newest schema, or else as one made for them.
func NewWriter(ctx context.Context, client *sr.Client, o codec.WriterOptions) (*codec.Writer, error) {
	f, err := newFormat(client, Options{Topic: o.Topic, SchemaFile: o.SchemaFile, Message: o.Message})
	if err != nil {
		return nil, err
	}
	s := f.bare
	w := &codec.Writer{Cure: codec.CureForFile, Frame: codec.FixedFrame(nil)}
	if s == nil {
		if s, err = f.chooseFramed(ctx, w, o); err != nil {
			return nil, err
		}
	}
	w.Schema = s
	w.Convert, err = s.converterFrom(o)
	return w, err
}

// chooseFramed returns the schema of records that have a frame, and fills in what the writer says of that.
func (f *format) chooseFramed(ctx context.Context, w *codec.Writer, o codec.WriterOptions) (*schema, error) {
	latest, key, err := f.latest(ctx, registry.SubjectOf(o.Destination, ownName(o.Message)))
	if err != nil {
		return nil, err
	}
	var earlier *schema
	if latest != nil {
		earlier, err = latest.choose(o.Message)
	}
	if latest != nil && !o.NewSchema {
		if err != nil {
			return nil, err
		}
		w.Cure = codec.CureForSubject
		w.Frame = codec.FixedFrame(appendIndexes(key.Frame(), earlier.message))
		return earlier, nil
	}
	own, err := ownSchema(o.RowSchema, o.Message, earlier)
	if err != nil {
		return nil, fmt.Errorf("the rows have no schema of their own in Protobuf: %w; write one, and give it as schema_file or register it", err)
	}
	e, err := own.entry()
	w.Cure = codec.CureForOwn
	w.Frame = func(ctx context.Context) ([]byte, error) {
		frame, err := f.registry.Frame(ctx, e, o.Destination)
		return append(frame, firstMessage), err
	}
	return own, err
}

func (s *schema) converterFrom(o codec.WriterOptions) (func(dst, row []byte) ([]byte, error), error) {
	twin, err := s.twin()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", s, err)
	}
	rows, err := avro.Parse(o.RowSchema)
	if err != nil {
		return nil, err
	}
	converter, err := avro.NewConverter(rows, twin.schema, o.Times)
	var between []byte
	return func(dst, row []byte) (_ []byte, err error) {
		if between, err = converter.Append(between[:0], row); err != nil {
			return dst, err
		}
		return s.appendFromAvro(dst, twin, between)
	}, err
}
