package protobuf

import (
	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
)

// variableDecimal reads Debezium's VariableScaleDecimal. Unlike a [single], it is known
// by its fields, and those can be named too. So their slots need not be side by side.
type variableDecimal struct {
	scale, value int
	inBase64     bool
}

// newVariableDecimal returns nil for any other type. Slots are those of the message's fields.
func newVariableDecimal(t *avrotype.Type, slots []int) *variableDecimal {
	t = t.WithoutNull()
	if !t.IsVariableDecimal() {
		return nil
	}
	return &variableDecimal{scale: slots[0], value: slots[1], inBase64: t.Fields[1].Type.WithoutNull().Kind == avrotype.String}
}

func (d *variableDecimal) read(slots []codec.Value, v *codec.Value, scratch []byte) ([]byte, error) {
	scale, value := &slots[d.scale], &slots[d.value]
	switch {
	case scale.Kind == codec.Null || value.Kind == codec.Null:
		*v = codec.Value{}
		return scratch, nil
	case d.inBase64:
		return datum.SetBase64Decimal(v, value.Text, scale.Int, scratch)
	}
	return datum.SetDecimal(v, value.Text, scale.Int, scratch)
}
