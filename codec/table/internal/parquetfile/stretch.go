package parquetfile

import (
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// stretch is some rows of one page, of a column that has one value or null in each row.
type stretch struct {
	leaf *shape
	// place is the column's among the wanted fields.
	place int
	// defined is the definition level of a row that has a value.
	defined byte

	page parquet.Page
	// firstRow is a place in the batch, and firstValue one in the page, which holds no nulls.
	firstRow, firstValue int
	rows                 int
	// levels has one for each row, or is nil if none is null.
	levels []byte
}

// stretches hold on to the pages that a batch's values point into.
type stretches []stretch

func (all *stretches) release() {
	for _, s := range *all {
		parquet.Release(s.page)
	}
	clear(*all)
	*all = (*all)[:0]
}

func (all *stretches) parse(b *driver.Batch) (err error) {
	defer func() {
		if err != nil {
			b.Rows = b.Rows[:0]
		}
	}()
	defer recoverDamage(&err)
	clear(b.Values)
	for i := range *all {
		(*all)[i].fill(b)
	}
	return nil
}

// fill sets a batch's values, which are null so far. It reads the page's own arrays, and copies
// no text: by way of the library's values and a datum, this took a third of a backfill.
func (s *stretch) fill(b *driver.Batch) {
	t := s.leaf.typ
	if t.Kind == avrotype.Null {
		return
	}
	data := s.page.Data()
	var indexes []int32
	if dictionary := s.page.Dictionary(); dictionary != nil {
		indexes = data.Int32()
		data = dictionary.Page().Data()
	}
	each := func(yield func(v *codec.Value, at int) bool) {
		values := b.Values[s.firstRow*b.Width+s.place:]
		next := s.firstValue
		for row := range s.rows {
			if s.levels != nil && s.levels[row] != s.defined {
				continue
			}
			at := next
			next++
			if indexes != nil {
				at = int(indexes[at])
			}
			if !yield(&values[row*b.Width], at) {
				return
			}
		}
	}
	switch isPlain := s.leaf.set == nil; {
	case t == datum.StringType && data.Kind() == encoding.ByteArray:
		text, offsets := data.ByteArray()
		for v, at := range each {
			v.Kind = codec.Text
			v.Text = text[offsets[at]:offsets[at+1]:offsets[at+1]]
		}
	case isPlain && t.Kind == avrotype.Long:
		numbers := data.Int64()
		for v, at := range each {
			avrowire.SetWhole(v, t, numbers[at])
		}
	case t.Kind == avrotype.Double:
		numbers := data.Double()
		for v, at := range each {
			v.Kind = codec.Float
			v.Float = numbers[at]
		}
	case t.Kind == avrotype.Boolean:
		bits := data.Boolean()
		for v, at := range each {
			v.Kind = codec.Bool
			v.Int = int64(bits[at/8] >> (at % 8) & 1)
		}
	default:
		var d datum.Datum
		for v, at := range each {
			value := valueAt(&data, at)
			s.leaf.setLeaf(&d, &value)
			b.Data = d.Value(v, b.Data)
		}
	}
}

// valueAt returns one of a page's values, of a kind that may need converting.
func valueAt(data *encoding.Values, at int) parquet.Value {
	switch data.Kind() {
	case encoding.Int32:
		return parquet.Int32Value(data.Int32()[at])
	case encoding.Int64:
		return parquet.Int64Value(data.Int64()[at])
	case encoding.Int96:
		return parquet.Int96Value(data.Int96()[at])
	case encoding.Float:
		return parquet.FloatValue(data.Float()[at])
	case encoding.FixedLenByteArray:
		bytes, size := data.FixedLenByteArray()
		return parquet.FixedLenByteArrayValue(bytes[at*size : (at+1)*size])
	default:
		bytes, offsets := data.ByteArray()
		return parquet.ByteArrayValue(bytes[offsets[at]:offsets[at+1]])
	}
}
