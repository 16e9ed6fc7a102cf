package table

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
)

type jsonlScanner struct {
	*lines
	options Options
	row     datum
}

func scanJSONL(f *file, options Options) (scanner, error) {
	l, err := openLines(f.path, func(data []byte) (int, int) { return bytes.IndexByte(data, '\n'), 0 })
	return &jsonlScanner{lines: l, options: options}, err
}

func (s *jsonlScanner) scan(b *Batch) error {
	for !b.full() {
		text, err := s.next()
		if err != nil {
			return err
		}
		if text = bytes.TrimSpace(text); len(text) == 0 {
			b.Empty++
			continue
		}
		if text[0] == '[' && b.first == 0 && b.Len() == 0 {
			return errors.New("it starts a JSON array, not one object on each line; convert it with jq -c '.[]'")
		}
		i := b.add(text, s.line)
		if err = parseJSON(text, &s.row); err == nil && s.row.typ != objectType {
			err = errors.New("it is not a JSON object; write one object on each line")
		}
		if err != nil {
			b.Reject(i, "", err.Error())
			continue
		}
		for _, name := range s.options.Adds {
			if s.row.field(name, 0) != nullDatum {
				return takenColumn(name)
			}
		}
		for j, name := range s.options.Fields {
			b.pick(i, j, name, s.row.lookup(name))
		}
	}
	return nil
}

// lookup finds a dotted name in a JSON object. It returns nullDatum itself if there is no such key.
func (d *datum) lookup(name string) *datum {
	found := d.field(name, 0)
	for i := 0; found == nullDatum && i < len(d.items); i++ {
		item := &d.items[i]
		if rest, ok := strings.CutPrefix(name, string(item.key)); ok && item.typ == objectType && strings.HasPrefix(rest, ".") {
			found = item.lookup(rest[1:])
		}
	}
	return found
}

var errAllSeen = errors.New("every field was seen")

// checkJSONFields reads until each wanted field has turned up. A row may leave
// a key out, but one that no row has is a mistake, not a missing value.
func (in *Input) checkJSONFields(ctx context.Context) error {
	files := slices.DeleteFunc(slices.Clone(in.files), func(f *file) bool { return f.format != jsonlFile })
	unseen := slices.Clone(in.options.Fields)
	var (
		keys *typ
		row  datum
	)
	err := (&Reader{in: in, files: files}).Each(ctx, func(b *Batch) error {
		for i := 0; i < b.Len() && len(unseen) > 0; i++ {
			if parseJSON(b.rows[i].bytes, &row) != nil || row.typ != objectType {
				continue
			}
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return row.lookup(name) != nullDatum })
			if b.first == 0 && len(unseen) > 0 && (keys == nil || !keys.tooWide()) {
				keys = merge(keys, typeOf(&row))
			}
		}
		if len(unseen) == 0 {
			return errAllSeen
		}
		return nil
	})
	switch {
	case errors.Is(err, errAllSeen):
		return nil
	case err != nil || keys == nil:
		return err
	}
	return errors.New(files[0].name + ": " + missingColumn(unseen[0], keys).Error())
}
