package datum

import (
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
)

// Single is [Datum.Value] for any datum. The only nested one that is a single
// value is Debezium's VariableScaleDecimal.
func (d *Datum) Single(v *codec.Value, scratch []byte) ([]byte, error) {
	if !d.IsNested() {
		return d.Value(v, scratch), nil
	}
	if inner := d.unionBranch(); inner != nil && inner.isVariableDecimal() {
		unscaled, ok := bytesOfRunes(inner.Field("value", 1).Bytes)
		if ok {
			return SetDecimal(v, unscaled, inner.Field("scale", 0).Int, scratch)
		}
	}
	switch {
	case d.isVariableDecimal() && (d.Items[0].Type.Kind == avrotype.Null || d.Items[1].Type.Kind == avrotype.Null):
		return Absent.Value(v, scratch), nil
	case d.isVariableDecimal() && d.Field("value", 1).Type.Kind == avrotype.String:
		return SetBase64Decimal(v, d.Field("value", 1).Bytes, d.Field("scale", 0).Int, scratch)
	case d.isVariableDecimal():
		return SetDecimal(v, d.Field("value", 1).Bytes, d.Field("scale", 0).Int, scratch)
	case d.Type == ObjectType && len(d.Items) == 1:
		return scratch, fmt.Errorf("it is of type record, not a single value; if it is a union as Avro's JSON wraps one, add .%.60s to the field's name", d.Items[0].Key)
	}
	return scratch, fmt.Errorf("it is of type %s, not a single value", d.Type.Kind)
}

func (d *Datum) isVariableDecimal() bool {
	if d.Type != ObjectType {
		return d.Type.IsVariableDecimal()
	}
	return len(d.Items) == 2 && d.Field("scale", 0).Type == LongType && d.Field("value", 1).Type == StringType
}

// bytesOfRunes reads bytes as Avro's JSON writes them, one to a character.
func bytesOfRunes(text []byte) (data []byte, ok bool) {
	for _, c := range string(text) {
		if c > 0xff {
			return nil, false
		}
		data = append(data, byte(c))
	}
	return data, true
}

// SetBase64Decimal is [avrowire.SetBase64Decimal] with an error.
func SetBase64Decimal(v *codec.Value, text []byte, scale int64, scratch []byte) ([]byte, error) {
	return withError(avrowire.SetBase64Decimal(v, text, scale, scratch))
}

// SetDecimal is [avrowire.SetDecimal] with an error.
func SetDecimal(v *codec.Value, unscaled []byte, scale int64, scratch []byte) ([]byte, error) {
	return withError(avrowire.SetDecimal(v, unscaled, scale, scratch))
}

func withError(scratch []byte, problem *avrowire.Problem) ([]byte, error) {
	if problem != nil {
		return scratch, errors.New(problem.Text)
	}
	return scratch, nil
}
