package protobuf

import (
	"encoding/binary"
	"math"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/registry"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/protonumber"
)

// output is a [codec.OutputSchema].
type output struct {
	*schema
	// tags and nullable have an item for each feature.
	tags             [][]byte
	nullable         []bool
	asOfTag, lateTag []byte
}

func newOutput(s *schema, features codec.Features) *output {
	tagOf := func(name string, wire protowire.Type) []byte {
		return protowire.AppendTag(nil, protowire.Number(protonumber.Of(name)), wire)
	}
	o := &output{schema: s, nullable: make([]bool, len(features.Columns))}
	copy(o.nullable, features.Nullable)
	for _, column := range features.Columns {
		o.tags = append(o.tags, tagOf(column, protowire.Fixed64Type))
	}
	rest := features.Names()[len(features.Columns):]
	o.asOfTag = tagOf(rest[0], protowire.BytesType)
	o.lateTag = tagOf(rest[1], protowire.VarintType)
	return o
}

// AppendRecord writes zeros too, and leaves out only a feature that is null.
func (o *output) AppendRecord(dst, body []byte, result *encoder.Result) []byte {
	dst = append(dst, body...)
	for i, v := range result.Values {
		if !o.nullable[i] || !math.IsNaN(v) {
			dst = binary.LittleEndian.AppendUint64(append(dst, o.tags[i]...), math.Float64bits(v))
		}
	}
	dst = appendTimestamp(append(dst, o.asOfTag...), time.UnixMicro(result.AsOf))
	return append(append(dst, o.lateTag...), byte(protowire.EncodeBool(result.Late)))
}

// appendTimestamp appends the message with its length, which takes one byte.
func appendTimestamp(dst []byte, t time.Time) []byte {
	const seconds, nanos = 1, 2
	at := len(dst)
	dst = protowire.AppendVarint(protowire.AppendTag(append(dst, 0), seconds, protowire.VarintType), uint64(t.Unix()))
	if t.Nanosecond() != 0 {
		dst = protowire.AppendVarint(protowire.AppendTag(dst, nanos, protowire.VarintType), uint64(t.Nanosecond()))
	}
	dst[at] = byte(len(dst) - at - 1)
	return dst
}

func (o *output) MaxGrowth() int {
	const (
		frame     = registry.FrameSize + 1
		tag       = binary.MaxVarintLen32
		timestamp = 3 + binary.MaxVarintLen64 + binary.MaxVarintLen32
	)
	return frame + len(o.tags)*(tag+8) + tag + timestamp + tag + 1
}

func (*output) Headers(input []codec.Header) []codec.Header {
	return registry.StripSchemaHeaders(input)
}

func (o *output) TableRow(record []byte) (string, []byte, error) {
	twin, row, err := o.asAvro(record)
	if err != nil {
		return "", nil, err
	}
	return twin.schema.JSON(), row, nil
}
