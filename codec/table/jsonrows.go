package table

import (
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/jsonl"
)

// EachJSON is [Input.EachAvro] with each row as a JSON object. A line of JSON
// Lines stays as it was written. In any other row, each of the named fields that it has
// is spelled so that a reader of JSON finds it, and finds the same category.
func (in *Input) EachJSON(ctx context.Context, fields []string, do func(b *Batch, i int, body []byte) error) error {
	var spellings []spelling
	if slices.ContainsFunc(in.files, func(f *driver.File) bool { return f.Format != jsonl.Format }) {
		row, err := in.rowType(ctx)
		if err != nil {
			return err
		}
		spellings = in.spellings(row, fields)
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
			if b.batch.File.Format == jsonl.Format {
				body = append(body[:0], b.batch.Rows[i].Bytes...)
			} else {
				row, err := decoder.decode(&b.batch, i)
				if err != nil {
					return err
				}
				for _, s := range spellings {
					s.apply(row)
				}
				body = row.AppendJSON(body[:0])
			}
			if !utf8.Valid(body) {
				return b.Fault(i, "", datum.ErrNotUTF8.Error())
			}
			if err := do(b, i, body); err != nil {
				return err
			}
		}
		return nil
	})
}

// spelling is how one wanted field is written in JSON, whose keys match exactly.
type spelling struct {
	path avrotype.Path
	// keys has the config's name for each step of the path.
	keys [][]byte
	// asText quotes a decimal, since the number 1.50 is the category 1.5.
	asText bool
}

func (in *Input) spellings(row *avrotype.Type, fields []string) (all []spelling) {
	for _, name := range fields {
		path, _ := row.Locate(name) // one that is ambiguous stays as it is
		s := spelling{path: path, asText: !slices.Contains(in.options.Numbers, name)}
		for _, key := range strings.SplitN(name, ".", len(path)) {
			s.keys = append(s.keys, []byte(key))
		}
		if path != nil && len(s.keys) == len(path) {
			all = append(all, s)
		}
	}
	return all
}

func (s *spelling) apply(d *datum.Datum) {
	for i, step := range s.path {
		inner := d.Field(step.Name, step.Index)
		if inner == datum.Absent {
			inner = d.Field(string(s.keys[i]), step.Index) // another field has renamed it
		}
		if inner == datum.Absent {
			return
		}
		inner.Key = s.keys[i]
		d = inner
	}
	if s.asText && d.Type.Logical == avrotype.Decimal {
		d.Bytes = d.AppendText(nil)
		d.Type = datum.StringType
	}
}
