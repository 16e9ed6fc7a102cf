package table

import (
	"cmp"
	"context"
	"fmt"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// rowType returns the one type that holds every row of the input. Text files
// declare none, so it reads them through once: a type guessed from the first
// rows would fail, or round, at a later one.
func (in *Input) rowType(ctx context.Context) (*avrotype.Type, error) {
	if in.row != nil {
		return in.row, nil
	}
	var all *avrotype.Type
	for _, f := range in.files {
		if f.Format.Text {
			t, err := in.infer(ctx, f)
			if err != nil {
				return nil, err
			}
			f.Inferred = t
			all = datum.Merge(all, t)
		} else {
			all = datum.Merge(all, f.Declared)
		}
	}
	if all == nil {
		all = datum.ObjectType
	}
	in.row = all
	return all, nil
}

// infer returns the type of a text file's rows, or nil if it has neither rows nor a header.
func (in *Input) infer(ctx context.Context, f *driver.File) (*avrotype.Type, error) {
	var (
		all     *avrotype.Type
		decoder rowDecoder
	)
	defer decoder.close()
	err := (&Reader{in: in, files: []*driver.File{f}}).Each(ctx, func(b *Batch) error {
		for i := range b.Len() {
			if b.Err(i) != nil {
				continue
			}
			d, err := decoder.decode(&b.batch, i)
			if err != nil {
				return err
			}
			if all != nil && datum.Holds(all, d) {
				continue
			}
			all = datum.Merge(all, datum.TypeOf(d))
			if datum.IsTooWide(all) {
				return b.Fault(i, "", fmt.Sprintf("the objects so far have more than %d different keys, which is the limit; write .jsonl, which needs no columns", MaxColumns))
			}
		}
		return nil
	})
	return cmp.Or(all, f.TypeIfEmpty), err
}
