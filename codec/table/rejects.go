package table

import (
	"bytes"
	"strings"
)

var rejectType = &typ{kind: kindRecord, name: "Reject", fields: []field{
	{name: "file", typ: stringType},
	{name: "row", typ: longType},
	{name: "field", typ: stringType},
	{name: "error", typ: stringType},
	{name: "record", typ: stringType},
}}

// RejectWriter writes a table of bad rows. Their cells may not fit the input's
// columns, so each is one value: its own text, or JSON if its file is binary.
type RejectWriter struct {
	file    *File
	sink    sink
	decoder decoder
	row     datum
}

// NewRejectWriter starts an output, as CSV if its extension names no format.
func NewRejectWriter(out Output) (*RejectWriter, error) {
	format, err := out.format(csvFile)
	if err != nil {
		format.encoding = csvFile
	}
	w := &RejectWriter{}
	if w.file, err = createFile(out, format.compression); err != nil {
		return nil, err
	}
	if w.sink, err = newSink(w.file, format.encoding, rejectType, newAdded(nil)); err != nil {
		w.file.Abort()
		return nil, err
	}
	return w, nil
}

// Write adds row i, which has an [Batch.Err]. A file's rows must come in order.
func (w *RejectWriter) Write(b *Batch, i int) error {
	record := b.rows[i].bytes
	if !b.file.format.text() {
		row, err := w.decoder.decode(b, i, true)
		if err != nil {
			return err
		}
		record = row.appendJSON(nil)
	}
	if _, exact := w.sink.(*csvSink); !exact {
		record = bytes.ToValidUTF8(record, []byte("\uFFFD"))
	}
	e := b.rows[i].err
	w.row.reset(rejectType)
	for j, text := range []string{e.File, "", e.Field, e.Problem, ""} {
		item := w.row.addField(rejectType.fields[j].name)
		item.typ, item.bytes = rejectType.fields[j].typ, []byte(strings.ToValidUTF8(text, "\uFFFD"))
	}
	w.row.field("row", 0).n, w.row.field("record", 0).bytes = e.Row, record
	return w.sink.write(&w.row)
}

// Commit finishes the output and puts it in place.
func (w *RejectWriter) Commit() error {
	defer w.Abort()
	if err := w.sink.close(); err != nil {
		return err
	}
	return w.file.Commit()
}

// Abort discards the output. After Commit it does nothing.
func (w *RejectWriter) Abort() {
	w.decoder.close()
	w.file.Abort()
}
