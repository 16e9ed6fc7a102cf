package table

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/jsonparse"
	"github.com/streamenc/streamenc/codec/table/internal/avrofile"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/jsonl"
	"github.com/streamenc/streamenc/internal/avroname"
	"github.com/streamenc/streamenc/internal/outfile"
	"github.com/streamenc/streamenc/internal/spill"
)

// EachAvro gives every row of the input to do as Avro, with [Options.Fields]
// still in its batch. All rows have the schema that [Input.AvroSchema] returns.
// The body lasts only for the call. A row that cannot be read ends the pass
// with a [*RowError].
func (in *Input) EachAvro(ctx context.Context, do func(b *Batch, i int, body []byte) error) error {
	schema, err := in.avroSchema(ctx)
	if err != nil {
		return err
	}
	var (
		decoder rowDecoder
		body    []byte
	)
	defer decoder.close()
	return in.NewReader().Each(ctx, func(b *Batch) error {
		for i := range b.Len() {
			if in.options.SkipNull && b.IsNull(i) {
				continue
			}
			if err := b.Err(i); err != nil {
				return err
			}
			row, err := decoder.decode(&b.batch, i)
			if err != nil {
				return err
			}
			setImplied(row, &b.batch, i, nil)
			body, err = schema.Append(body[:0], row)
			if err != nil {
				return b.Fault(i, "", err.Error())
			}
			if err := do(b, i, body); err != nil {
				return err
			}
		}
		return nil
	})
}

// AvroSchema returns the one Avro schema that holds every row of the input. It
// reads text files through to find their types. A column whose name Avro does
// not allow is renamed, and keeps its own name as an alias; so does one that
// answers to one of [Options.Fields] only in another letter case.
func (in *Input) AvroSchema(ctx context.Context) (string, error) {
	schema, err := in.avroSchema(ctx)
	if err != nil {
		return "", err
	}
	return schema.Text, nil
}

func (in *Input) avroSchema(ctx context.Context) (*avrofile.Schema, error) {
	row, err := in.rowType(ctx)
	if err != nil {
		return nil, err
	}
	row = withFields(row, in.trailing)
	aliased := row
	for _, name := range in.options.Fields {
		found := row.Matches(name)
		if len(found) != 1 || row.Fields[found[0]].Name == name || slices.Contains(row.Fields[found[0]].Aliases, name) {
			continue
		}
		aliased = &avrotype.Type{Kind: avrotype.Record, Name: row.Name, Fields: slices.Clone(aliased.Fields)}
		f := &aliased.Fields[found[0]]
		f.Aliases = append(slices.Clone(f.Aliases), name)
	}
	if own, ok := in.files[0].Header.(*avrofile.Schema); ok && aliased == own.Row {
		return own, nil
	}
	return avrofile.SchemaFor(aliased)
}

// RecordWriter writes JSON objects, or Avro records of any number of schemas, as one table, whose
// columns are those of all the schemas. As those are known only at the end, the
// records wait in a temporary file.
type RecordWriter struct {
	file   *File
	format *driver.Format
	spool  *os.File
	buffer *bufio.Writer
	// texts has each schema as it was given, and schemas the same, parsed.
	texts   []string
	schemas []*avrofile.Schema
	// objects finds the type that holds all of the JSON objects.
	objects datum.Inference
	row     datum.Datum
	frame   []byte
	// added follows each record's own columns, and addedValues has a record of numbers for each.
	added       []Column
	addedValues *spill.Log
}

// NewRecordWriter starts an output.
func NewRecordWriter(out Output) (*RecordWriter, error) {
	format, err := out.format(avrofile.Format)
	if err != nil {
		return nil, err
	}
	w := &RecordWriter{format: format.driver, addedValues: spill.NewLog(0)}
	w.file, err = createFile(out, format.compression)
	if err != nil {
		return nil, err
	}
	w.spool, err = outfile.Scratch()
	if err != nil {
		w.file.Abort()
		return nil, err
	}
	w.buffer = bufio.NewWriterSize(w.spool, driver.BufferSize)
	return w, nil
}

// AddColumns puts columns after those of the records. It must come before any record,
// and by the commit [RecordWriter.WriteAdded] must have been called once for each.
func (w *RecordWriter) AddColumns(columns []Column) { w.added = columns }

// WriteAdded gives the added columns of the first record that still lacks them.
func (w *RecordWriter) WriteAdded(values []float64) error {
	record := spill.Record(w.frame[:0])
	for _, v := range values {
		record.PutFloat(v)
	}
	w.frame = record
	return w.addedValues.Add(record)
}

// checkFree refuses a record's column that has the name of an added one.
func (w *RecordWriter) checkFree(name string) error {
	if slices.ContainsFunc(w.added, func(c Column) bool { return c.Name == name }) {
		return driver.TakenColumn(name)
	}
	return nil
}

// nextAdded returns a function that moves the added columns on to the next record.
func (w *RecordWriter) nextAdded(added *driver.Added) func() error {
	reader := w.addedValues.NewReader()
	values := make([]float64, len(w.added))
	return func() error {
		if len(values) == 0 {
			return nil
		}
		record, err := reader.Next()
		if err != nil {
			return err
		}
		for i := range values {
			values[i] = record.Float()
		}
		added.Set(nil, values, 0)
		return nil
	}
}

// Declare adds a schema's columns to the table, even if no record has it.
func (w *RecordWriter) Declare(schema string) error {
	_, err := w.indexOf(schema)
	return err
}

func (w *RecordWriter) indexOf(schema string) (int, error) {
	if i := slices.Index(w.texts, schema); i >= 0 {
		return i, nil
	}
	parsed, err := avrofile.ParseSchema(schema)
	if err != nil {
		return 0, err
	}
	// A column that was renamed for Avro's sake gets its own name back, as a backfill would write it.
	for i, f := range parsed.Row.Fields {
		if at := slices.IndexFunc(f.Aliases, func(alias string) bool { return !avroname.Valid(alias) }); at >= 0 && w.format != avrofile.Format {
			parsed.Row.Fields[i].Name = f.Aliases[at]
		}
		if err := w.checkFree(parsed.Row.Fields[i].Name); err != nil {
			return 0, err
		}
	}
	w.texts = append(w.texts, schema)
	w.schemas = append(w.schemas, parsed)
	return len(w.schemas) - 1, nil
}

// jsonIndex stands in the spool for the schema of a JSON object.
const jsonIndex = -1

// Write adds a record. The schema is its JSON, with no reference to another, or [codec.JSONRows].
func (w *RecordWriter) Write(schema string, body []byte) (err error) {
	i := jsonIndex
	if schema == codec.JSONRows {
		err = w.noteObject(body)
	} else {
		i, err = w.indexOf(schema)
	}
	if err != nil {
		return err
	}
	w.frame = avrowire.AppendBytes(binary.AppendVarint(w.frame[:0], int64(i)), body)
	_, err = w.buffer.Write(w.frame)
	return err
}

// noteObject widens the table's columns to hold a JSON object.
func (w *RecordWriter) noteObject(body []byte) error {
	needsColumns := w.format != jsonl.Format
	if !needsColumns && w.added == nil {
		return nil
	}
	if err := w.parseObject(body); err != nil {
		return err
	}
	for i := range w.row.Items {
		if err := w.checkFree(string(w.row.Items[i].Key)); err != nil {
			return err
		}
	}
	if needsColumns && w.objects.Add(&w.row) != nil {
		return fmt.Errorf("the records so far have more than %d different keys, which is the limit; write .jsonl, which needs no columns", MaxColumns)
	}
	return nil
}

func (w *RecordWriter) parseObject(body []byte) error {
	return jsonparse.Parse(body, &w.row, datum.MaxValues, "write one object")
}

// Commit writes the table and puts it in place.
func (w *RecordWriter) Commit(ctx context.Context) error {
	defer w.Abort()
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	out := w.file.forDriver(driverColumns(w.added))
	sink, err := w.newSink(ctx, out)
	if err != nil {
		return err
	}
	nextAdded := w.nextAdded(out.Added)
	r := bufio.NewReaderSize(io.NewSectionReader(w.spool, 0, 1<<62), driver.BufferSize)
	for n := 1; ctx.Err() == nil; n++ {
		schema, err := w.readBack(r)
		if errors.Is(err, io.EOF) {
			if err := sink.Finish(); err != nil {
				return err
			}
			return w.file.Commit()
		}
		if err == nil {
			err = nextAdded()
		}
		if err == nil {
			err = w.writeFrame(sink, schema)
		}
		if err != nil {
			return fmt.Errorf("%s: row %d: %w", w.file.out.Path, n, err)
		}
	}
	return ctx.Err()
}

// writeFrame gives the sink the record in w.frame. That of a JSON object has no schema.
func (w *RecordWriter) writeFrame(sink driver.Sink, schema *avrofile.Schema) (err error) {
	copier, copies := sink.(driver.Copier)
	switch {
	case schema != nil:
		_, err = schema.Decode(w.frame, &w.row)
	case copies && w.format == jsonl.Format:
		return copier.Copy(w.frame)
	default:
		err = w.parseObject(w.frame)
	}
	if err != nil {
		return err
	}
	if w.row.Type.Kind == avrotype.Null {
		return avrofile.ErrNullRow
	}
	return sink.Write(&w.row)
}

func (w *RecordWriter) newSink(ctx context.Context, out driver.Output) (driver.Sink, error) {
	objects := w.objects.Type()
	if w.format == avrofile.Format && len(w.schemas) == 1 && objects == nil {
		return avrofile.NewSink(out, w.schemas[0])
	}
	// Later versions usually only add fields, so their order is the one to keep.
	types := []*avrotype.Type{objects}
	for _, schema := range slices.Backward(w.schemas) {
		types = append(types, schema.Row)
	}
	all, err := datum.MergeExactly(types, func(i int, show func(*datum.Datum)) error { return w.showRows(ctx, types[i], show) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", w.file.out.Path, err)
	}
	return w.format.NewSink(out, all)
}

// showRows decodes the records of one schema. One that cannot be decoded fails later, when it is written.
func (w *RecordWriter) showRows(ctx context.Context, of *avrotype.Type, show func(*datum.Datum)) error {
	r := bufio.NewReaderSize(io.NewSectionReader(w.spool, 0, 1<<62), driver.BufferSize)
	var row datum.Datum
	for ctx.Err() == nil {
		schema, err := w.readBack(r)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if schema == nil || schema.Row != of {
			continue
		}
		if _, err := schema.Decode(w.frame, &row); err == nil {
			show(&row)
		}
	}
	return ctx.Err()
}

// readBack reads a record's body into w.frame, and returns its schema.
func (w *RecordWriter) readBack(r *bufio.Reader) (*avrofile.Schema, error) {
	i, err := binary.ReadVarint(r)
	if err != nil {
		return nil, err
	}
	size, err := binary.ReadVarint(r)
	if err != nil {
		return nil, err
	}
	w.frame = slices.Grow(w.frame[:0], int(size))[:size]
	_, err = io.ReadFull(r, w.frame)
	if i == jsonIndex {
		return nil, err
	}
	return w.schemas[i], err
}

// Abort discards the output. After Commit it does nothing.
func (w *RecordWriter) Abort() {
	outfile.Discard(w.spool)
	w.addedValues.Close()
	w.file.Abort()
}
