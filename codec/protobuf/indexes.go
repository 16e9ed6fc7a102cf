package protobuf

// After a schema's ID, Confluent's frame says which of the file's messages the
// record is: a count, and so many positions, each within the message before. All
// are zigzag varints, and a count of 0 stands for the file's first message.

import (
	"encoding/binary"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamenc/streamenc/codec/internal/registry"
)

// firstMessage is the indexes of every schema that this package makes.
const firstMessage = 0

// cutIndexes returns the message that some bytes begin by naming, and the rest of them.
func (f *file) cutIndexes(data []byte) (*schema, []byte, error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 {
		return nil, nil, f.badIndexes()
	}
	data = data[size:]
	var found *schema
	for level, messages := int64(0), f.messages; level < max(count, 1); level++ {
		var index int64
		if count > 0 {
			if index, size = binary.Varint(data); size <= 0 {
				return nil, nil, f.badIndexes()
			}
			data = data[size:]
		}
		if index < 0 || index >= int64(len(messages)) || messages[index].message.IsMapEntry() {
			return nil, nil, f.badIndexes()
		}
		found = messages[index]
		messages = found.nested
	}
	return found, data, nil
}

func (f *file) badIndexes() error {
	return registry.Faultf("the message indexes after the schema's ID name no message of the schema with %s; "+
		"if the producer frames records itself, it must put the byte 00 there for the first message", f.id)
}

func appendIndexes(dst []byte, message protoreflect.MessageDescriptor) []byte {
	var indexes []int
	for d := protoreflect.Descriptor(message); d.Parent() != nil; d = d.Parent() {
		indexes = append(indexes, d.Index())
	}
	if slices.Equal(indexes, []int{0}) {
		return append(dst, firstMessage)
	}
	dst = binary.AppendVarint(dst, int64(len(indexes)))
	for _, index := range slices.Backward(indexes) {
		dst = binary.AppendVarint(dst, int64(index))
	}
	return dst
}
