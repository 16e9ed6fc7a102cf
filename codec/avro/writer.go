package avro

import (
	"context"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
)

// NewWriter prepares to put Avro rows on a topic, in its schema file, or else in
// its subject's newest schema, or else in their own.
func NewWriter(ctx context.Context, client *sr.Client, o codec.WriterOptions) (*codec.Writer, error) {
	own, err := Parse(o.RowSchema)
	if err != nil {
		return nil, err
	}
	catalog, err := NewCatalog(client, o.SchemaFile)
	if err != nil {
		return nil, err
	}
	output := Output{Topic: o.Topic, Strategy: o.Strategy, AutoRegister: o.AutoRegister}
	schema := catalog.File()
	w := &codec.Writer{Cure: codec.CureForFile}
	var frame []byte
	if schema == nil && !o.NewSchema {
		w.Cure = codec.CureForSubject
		schema, frame, err = catalog.Latest(ctx, output.Subject(own))
		if err != nil {
			return nil, err
		}
	}
	if schema == nil {
		register := func(ctx context.Context) ([]byte, error) { return catalog.Frame(ctx, own, output) }
		return &codec.Writer{Schema: own.Generic(), Cure: codec.CureForOwn, Frame: register}, nil
	}
	w.Schema = schema.Generic()
	w.Frame = codec.FixedFrame(frame)
	if schema.JSON() == own.JSON() {
		return w, nil
	}
	converter, err := NewConverter(own, schema, o.Times)
	w.Convert = converter.Append
	return w, err
}
