package avrofile

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

var (
	// ErrNullRow is the fault of a row that is null as a whole.
	ErrNullRow = errors.New("the record is null, which its schema allows, so it has no fields to read")

	errDoesNotFit = errors.New("its bytes do not fit the Avro schema; the file is damaged")
	tooManyValues = &avrowire.Problem{Text: datum.ErrTooMany.Error(), PastLimit: true}
)

// Decode fills row from the start of data, and returns what follows it.
func (s *Schema) Decode(data []byte, row *datum.Datum) ([]byte, error) {
	r := recordReader{most: datum.MaxValues}
	return r.decode(s, data, row)
}

func (r *recordReader) decode(s *Schema, data []byte, row *datum.Datum) ([]byte, error) {
	r.Scanner = avrowire.NewScanner(data)
	r.values = 0
	r.read(s.root, row, 0)
	if s.root.Empty {
		r.free += int64(r.values)
	}
	switch problem := r.Problem(); {
	case problem == nil:
		return r.Rest(), nil
	case problem == tooManyValues:
		return nil, driver.TooManyValues(r.most)
	case problem.PastLimit:
		return nil, errors.New(problem.Text)
	default:
		return nil, errDoesNotFit
	}
}

// recordReader builds a datum as it scans. After a problem, the datum means nothing.
type recordReader struct {
	avrowire.Scanner
	// values counts those of this record, which may have no more than most.
	values, most int
	// free counts, over all records, the values in rows and items that took no bytes.
	free int64
}

func (r *recordReader) read(t *avrotype.Type, d *datum.Datum, depth int) {
	r.values++
	if r.values > r.most {
		r.Fail(tooManyValues)
	}
	if t.Kind == avrotype.Union {
		if i, ok := r.Choice(len(t.Branches)); ok {
			t = t.Branches[i]
		}
	}
	if r.Problem() != nil {
		return
	}
	d.Reset(t)
	switch t.Kind {
	case avrotype.Boolean:
		d.Int = r.Boolean()
	case avrotype.Int:
		d.Int = r.Int()
	case avrotype.Long:
		d.Int = r.Long()
	case avrotype.Enum:
		symbol, _ := r.Choice(len(t.Symbols))
		d.Int = int64(symbol)
	case avrotype.Float:
		d.Float = r.Float()
	case avrotype.Double:
		d.Float = r.Double()
	case avrotype.String, avrotype.Bytes, avrotype.Fixed:
		d.Bytes = r.Bytes(t)
	case avrotype.Record:
		if r.Enter(depth) {
			for i := range t.Fields {
				r.read(t.Fields[i].Type, d.AddField(t.Fields[i].Name), depth+1)
			}
		}
	case avrotype.Array, avrotype.Map:
		if r.Enter(depth) {
			before := r.values
			r.EachItem(t, func(key []byte) { r.read(t.Items, d.Add(key), depth+1) })
			if t.Kind == avrotype.Array && t.Items.Empty {
				r.free += int64(r.values - before)
			}
		}
	case avrotype.Null, avrotype.Union:
	}
}

// Append appends a row as a record of the schema.
func (s *Schema) Append(dst []byte, row *datum.Datum) ([]byte, error) {
	return appendDatum(dst, s.root, row)
}

// appendDatum appends d as type t, which is d's own type or one merged from it.
func appendDatum(dst []byte, t *avrotype.Type, d *datum.Datum) (_ []byte, err error) {
	switch t.Kind {
	case avrotype.Union:
		i := datum.BranchFor(t, d.Type)
		return appendDatum(binary.AppendVarint(dst, int64(i)), t.Branches[i], d)
	case avrotype.Boolean:
		return append(dst, byte(d.Int)), nil
	case avrotype.Int, avrotype.Long, avrotype.Enum:
		return binary.AppendVarint(dst, d.Int), nil
	case avrotype.Float:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(d.Float))), nil
	case avrotype.Double:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(d.Number())), nil
	case avrotype.String:
		var scratch []byte
		text, err := d.StringOf(t, &scratch)
		return avrowire.AppendBytes(dst, text), err
	case avrotype.Bytes:
		return avrowire.AppendBytes(dst, d.Bytes), nil
	case avrotype.Fixed:
		return append(dst, d.Bytes...), nil
	case avrotype.Record:
		fields := datum.Finder{Record: d}
		for i, f := range t.Fields {
			dst, err = appendDatum(dst, f.Type, fields.Field(f.Name, i))
			if err != nil {
				return nil, fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	case avrotype.Array, avrotype.Map:
		if len(d.Items) > 0 {
			dst = binary.AppendVarint(dst, int64(len(d.Items)))
		}
		for i := range d.Items {
			if t.Kind == avrotype.Map {
				dst = avrowire.AppendBytes(dst, d.Items[i].Key)
			}
			dst, err = appendDatum(dst, t.Items, &d.Items[i])
			if err != nil {
				return nil, err
			}
		}
		dst = append(dst, 0)
	case avrotype.Null:
	}
	return dst, nil
}
