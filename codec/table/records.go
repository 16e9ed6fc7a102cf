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

	"github.com/streamenc/streamenc/internal/avroname"
)

// EachAvro gives every row of the input to do as Avro, with [Options.Fields]
// still in its batch. All rows have the schema that [Input.AvroSchema] returns.
// The body lasts only for the call. A row that cannot be read ends the pass
// with a [*RowError].
func (in *Input) EachAvro(ctx context.Context, do func(b *Batch, i int, body []byte) error) error {
	t, err := in.rowType(ctx)
	if err != nil {
		return err
	}
	var (
		decoder decoder
		body    []byte
	)
	defer decoder.close()
	return in.NewReader().Each(ctx, func(b *Batch) error {
		for i := range b.rows {
			if err := b.Err(i); err != nil {
				return err
			}
			row, err := decoder.decode(b, i, true)
			if err != nil {
				return err
			}
			if body, err = appendAvro(body[:0], t, row); err != nil {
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
	t, err := in.rowType(ctx)
	if err != nil {
		return "", err
	}
	aliased, own := t, in.files[0].avro
	for _, name := range in.options.Fields {
		if found := t.matches(name); len(found) == 1 && t.fields[found[0]].name != name && !slices.Contains(t.fields[found[0]].aliases, name) {
			aliased, own = &typ{kind: kindRecord, name: t.name, fields: slices.Clone(aliased.fields)}, ""
			f := &aliased.fields[found[0]]
			f.aliases = append(slices.Clone(f.aliases), name)
		}
	}
	if own != "" && t == in.files[0].declared {
		return own, nil
	}
	return avroSchema(aliased)
}

// RecordWriter writes Avro records of any number of schemas as one table, whose
// columns are those of all the schemas. As those are known only at the end, the
// records wait in a temporary file.
type RecordWriter struct {
	file     *File
	encoding encoding
	spool    *os.File
	buffer   *bufio.Writer
	schemas  []string
	types    []*typ
	frame    []byte
}

// NewRecordWriter starts an output.
func NewRecordWriter(out Output) (*RecordWriter, error) {
	format, err := out.format(avroFile)
	if err != nil {
		return nil, err
	}
	w := &RecordWriter{encoding: format.encoding}
	if w.file, err = createFile(out, format.compression); err != nil {
		return nil, err
	}
	if w.spool, err = os.CreateTemp("", "streamenc-records-*"); err != nil {
		w.file.Abort()
		return nil, err
	}
	w.buffer = bufio.NewWriterSize(w.spool, bufferSize)
	return w, nil
}

// Declare adds a schema's columns to the table, even if no record has it.
func (w *RecordWriter) Declare(schema string) error {
	_, err := w.indexOf(schema)
	return err
}

func (w *RecordWriter) indexOf(schema string) (int, error) {
	if i := slices.Index(w.schemas, schema); i >= 0 {
		return i, nil
	}
	t, err := parseAvroSchema(schema)
	if err != nil {
		return 0, err
	}
	// A column that was renamed for Avro's sake gets its own name back, as a backfill would write it.
	for i, f := range t.fields {
		if at := slices.IndexFunc(f.aliases, func(alias string) bool { return !avroname.Valid(alias) }); at >= 0 && w.encoding != avroFile {
			t.fields[i].name = f.aliases[at]
		}
	}
	w.schemas, w.types = append(w.schemas, schema), append(w.types, t)
	return len(w.schemas) - 1, nil
}

// Write adds a record. The schema is its JSON, with no reference to another.
func (w *RecordWriter) Write(schema string, body []byte) error {
	i, err := w.indexOf(schema)
	if err != nil {
		return err
	}
	w.frame = appendAvroBytes(binary.AppendVarint(w.frame[:0], int64(i)), body)
	_, err = w.buffer.Write(w.frame)
	return err
}

// Commit writes the table and puts it in place.
func (w *RecordWriter) Commit(ctx context.Context) error {
	defer w.Abort()
	if err := w.buffer.Flush(); err != nil {
		return err
	}
	sink, err := w.newSink()
	if err != nil {
		return err
	}
	r := bufio.NewReaderSize(io.NewSectionReader(w.spool, 0, 1<<62), bufferSize)
	var row datum
	for n := 1; ctx.Err() == nil; n++ {
		t, err := w.readBack(r)
		if errors.Is(err, io.EOF) {
			if err := sink.close(); err != nil {
				return err
			}
			return w.file.Commit()
		}
		if err == nil {
			_, err = decodeAvro(t, w.frame, &row)
		}
		if err == nil {
			err = sink.write(&row)
		}
		if err != nil {
			return fmt.Errorf("%s: row %d: %w", w.file.out.Path, n, err)
		}
	}
	return ctx.Err()
}

func (w *RecordWriter) newSink() (sink, error) {
	none := newAdded(nil)
	if w.encoding == avroFile && len(w.schemas) == 1 {
		return newAvroSink(w.file, w.types[0], w.schemas[0], none)
	}
	// Later versions usually only add fields, so their order is the one to keep.
	var all *typ
	for _, t := range slices.Backward(w.types) {
		all = merge(all, t)
	}
	if all == nil {
		all = objectType
	}
	return newSink(w.file, w.encoding, all, none)
}

// readBack reads a record's body into w.frame, and returns its type.
func (w *RecordWriter) readBack(r *bufio.Reader) (*typ, error) {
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
	return w.types[i], err
}

// Abort discards the output. After Commit it does nothing.
func (w *RecordWriter) Abort() {
	discard(w.spool)
	w.file.Abort()
}
