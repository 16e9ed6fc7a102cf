package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// noColumnsCure is for rows that are too wide only when they are put together.
const noColumnsCure = "write .jsonl, which needs no columns"

// rowType returns the one type that holds every row of the input, without its
// trailing columns. Text files declare none, so it reads them through once: a type
// guessed from the first rows would fail, or round, at a later one.
func (in *Input) rowType(ctx context.Context) (*avrotype.Type, error) {
	if in.row != nil {
		return in.row, nil
	}
	var types []*avrotype.Type
	for _, f := range in.files {
		t := f.Declared
		if f.Format.Text {
			var err error
			t, err = in.infer(ctx, f)
			if err != nil {
				return nil, err
			}
			f.Inferred = t
		}
		if len(f.Implied) > 0 {
			t = withoutFields(withFields(t, impliedType(f).Fields), in.trailing)
		}
		types = append(types, t)
	}
	row, err := datum.MergeExactly(types, func(i int, show func(*datum.Datum)) error {
		if in.files[i].Format.Text {
			return nil // its type is from its rows
		}
		return in.eachRow(ctx, in.files[i], func(_ *Batch, _ int, row *datum.Datum) error {
			show(cmp.Or(row, datum.Absent))
			return nil
		})
	})
	if errors.Is(err, datum.ErrTooWide) {
		return nil, fmt.Errorf("%s and the other files together: %w; %s", in.files[0].Name, err, noColumnsCure)
	}
	in.row = row
	return row, err
}

// infer returns the type of a text file's rows, or nil if it has neither rows nor a header.
func (in *Input) infer(ctx context.Context, f *driver.File) (*avrotype.Type, error) {
	var inference datum.Inference
	err := in.eachRow(ctx, f, func(b *Batch, i int, row *datum.Datum) error {
		if row == nil {
			return nil
		}
		if err := inference.Add(row); err != nil {
			return b.Fault(i, "", err.Error()+"; "+noColumnsCure)
		}
		return nil
	})
	return cmp.Or(inference.Type(), f.TypeIfEmpty), err
}
