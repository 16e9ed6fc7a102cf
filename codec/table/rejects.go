package table

import (
	"bytes"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

var rejectType = &avrotype.Type{Kind: avrotype.Record, Name: "Reject", Fields: []avrotype.Field{
	{Name: "file", Type: datum.StringType},
	{Name: "row", Type: datum.LongType},
	{Name: "field", Type: datum.StringType},
	{Name: "error", Type: datum.StringType},
	{Name: "record", Type: datum.StringType},
}}

// RejectWriter writes a table of bad rows. Their cells may not fit the input's
// columns, so each is one value: its own text, or JSON if its file is binary.
type RejectWriter struct {
	file    *File
	format  *driver.Format
	sink    driver.Sink
	decoder rowDecoder
	row     datum.Datum
}

// NewRejectWriter starts an output, as CSV if its extension names no format.
func NewRejectWriter(out Output) (*RejectWriter, error) {
	format, err := out.format(defaultDriver)
	if err != nil {
		format.driver = defaultDriver
	}
	w := &RejectWriter{format: format.driver}
	w.file, err = createFile(out, format.compression)
	if err != nil {
		return nil, err
	}
	w.sink, err = w.format.NewSink(w.file.forDriver(nil), rejectType)
	if err != nil {
		w.file.Abort()
		return nil, err
	}
	return w, nil
}

// Write adds row i, which has an [Batch.Err]. A file's rows must come in order.
func (w *RejectWriter) Write(b *Batch, i int) error {
	record := b.batch.Rows[i].Bytes
	if !b.batch.File.Format.Text {
		row, err := w.decoder.decode(&b.batch, i)
		if err != nil {
			return err
		}
		record = row.AppendJSON(nil)
	}
	if !w.format.Untyped { // a cell can hold any bytes, but a string must be UTF-8
		record = bytes.ToValidUTF8(record, []byte("\uFFFD"))
	}
	fault := b.batch.Rows[i].Fault
	e := b.Fault(i, fault.Field, fault.Problem)
	w.row.Reset(rejectType)
	for _, f := range rejectType.Fields {
		w.row.AddField(f.Name).Reset(f.Type)
	}
	for name, text := range map[string]string{"file": e.File, "field": e.Field, "error": e.Problem} {
		w.row.Field(name, 0).Bytes = []byte(strings.ToValidUTF8(text, "\uFFFD"))
	}
	w.row.Field("row", 0).Int = e.Row
	w.row.Field("record", 0).Bytes = record
	return w.sink.Write(&w.row)
}

// Rewind lets a file's rows come again from its start.
func (w *RejectWriter) Rewind() { w.decoder.close() }

// Commit finishes the output and puts it in place.
func (w *RejectWriter) Commit() error {
	defer w.Abort()
	if err := w.sink.Finish(); err != nil {
		return err
	}
	return w.file.Commit()
}

// Abort discards the output. After Commit it does nothing.
func (w *RejectWriter) Abort() {
	w.decoder.close()
	w.file.Abort()
}
