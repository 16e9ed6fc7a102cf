package parquetfile

import (
	"encoding/base64"
	"encoding/binary"
	"slices"

	flatbuffers "github.com/google/flatbuffers/go"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
)

// The slots and union tags used here, from Arrow's Message.fbs and Schema.fbs.
const (
	messageVersion    = 0
	messageHeaderType = 1
	messageHeader     = 2
	messageSlots      = 3

	schemaFields   = 1
	schemaMetadata = 2
	schemaSlots    = 3

	fieldName     = 0
	fieldNullable = 1
	fieldTypeType = 2
	fieldType     = 3
	fieldChildren = 5
	fieldSlots    = 6

	tagSchema        = 1
	tagInt           = 2
	tagFloatingPoint = 3
	tagUtf8          = 5
	tagBool          = 6
	doubleWidth      = 2

	// A message starts with this marker and its length.
	arrowMarker = 0xffffffff
	arrowPrefix = 8
)

// extendArrowSchema adds columns to the Arrow schema that pandas, Polars and
// pyarrow keep in a Parquet footer. It holds what Parquet's own types cannot:
// time zones, categoricals, durations. Readers ignore or trust it as a whole,
// so it must list every column. It reports false if the schema is unreadable.
//
// Offsets in a flatbuffer only point forward, so the old message is kept whole
// at the end of the new one, whose list of fields points into it.
func extendArrowSchema(encoded string, columns []driver.Column) (extended string, ok bool) {
	defer func() { ok = recover() == nil && ok }() // flatbuffers checks no bounds itself
	old, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(old) < arrowPrefix || binary.LittleEndian.Uint32(old) != arrowMarker {
		return "", false
	}
	old = old[arrowPrefix:]
	slot := func(n int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*n) }
	message := flatbuffers.Table{Bytes: old, Pos: flatbuffers.GetUOffsetT(old)}
	var schema flatbuffers.Table
	message.Union(&schema, flatbuffers.UOffsetT(message.Offset(slot(messageHeader))))

	b := flatbuffers.NewBuilder(2 * len(old))
	b.Prep(8, len(old))
	base := b.CreateByteVector(old) - flatbuffers.SizeUOffsetT // a builder counts from the end

	var fields []flatbuffers.UOffsetT
	list := flatbuffers.UOffsetT(schema.Offset(slot(schemaFields)))
	for i := range flatbuffers.UOffsetT(schema.VectorLen(list)) {
		fields = append(fields, base-schema.Indirect(schema.Vector(list)+i*flatbuffers.SizeUOffsetT))
	}
	for _, c := range columns {
		fields = append(fields, buildArrowField(b, c))
	}
	b.StartVector(flatbuffers.SizeUOffsetT, len(fields), flatbuffers.SizeUOffsetT)
	for _, f := range slices.Backward(fields) {
		b.PrependUOffsetT(f)
	}
	list = b.EndVector(len(fields))

	b.StartObject(schemaSlots)
	b.PrependUOffsetTSlot(schemaFields, list, 0)
	if at := flatbuffers.UOffsetT(schema.Offset(slot(schemaMetadata))); at != 0 {
		b.PrependUOffsetTSlot(schemaMetadata, base-schema.Indirect(schema.Pos+at), 0)
	}
	header := b.EndObject()
	b.StartObject(messageSlots)
	b.PrependInt16Slot(messageVersion, message.GetInt16Slot(slot(messageVersion), 0), 0)
	b.PrependByteSlot(messageHeaderType, tagSchema, 0)
	b.PrependUOffsetTSlot(messageHeader, header, 0)
	b.Finish(b.EndObject())

	prefix := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, arrowMarker), uint32(len(b.FinishedBytes())))
	return base64.StdEncoding.EncodeToString(append(prefix, b.FinishedBytes()...)), true
}

func buildArrowField(b *flatbuffers.Builder, c driver.Column) flatbuffers.UOffsetT {
	name := b.CreateString(c.Name)
	b.StartVector(flatbuffers.SizeUOffsetT, 0, flatbuffers.SizeUOffsetT)
	children := b.EndVector(0)
	b.StartObject(2)
	var tag byte
	switch c.Type.Kind {
	case avrotype.Double:
		tag = tagFloatingPoint
		b.PrependInt16Slot(0, doubleWidth, 0)
	case avrotype.Long:
		tag = tagInt
		b.PrependInt32Slot(0, 64, 0)      // bits
		b.PrependBoolSlot(1, true, false) // signed
	case avrotype.Boolean:
		tag = tagBool
	default:
		tag = tagUtf8
	}
	t := b.EndObject()
	b.StartObject(fieldSlots)
	b.PrependUOffsetTSlot(fieldName, name, 0)
	b.PrependBoolSlot(fieldNullable, c.Nullable, false)
	b.PrependByteSlot(fieldTypeType, tag, 0)
	b.PrependUOffsetTSlot(fieldType, t, 0)
	b.PrependUOffsetTSlot(fieldChildren, children, 0)
	return b.EndObject()
}
