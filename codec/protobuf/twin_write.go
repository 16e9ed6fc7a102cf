package protobuf

// This file writes a message as a record of its twin.

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// The branches of a nullable value, as Avro writes their numbers.
const nullBranch, valueBranch = 0, 2

func (s *schema) asAvro(body []byte) (*twin, []byte, error) {
	twin, err := s.twin()
	if err != nil {
		return nil, nil, registry.Faultf("%v: %v", s, err)
	}
	// The library would pass over some of what the pipeline rejects, and panics on a map's key of the wrong type.
	checker := s.checkers.Get().(*plan)
	defer s.checkers.Put(checker)
	if _, err := checker.Scan(body, nil, nil); err != nil {
		return nil, nil, err
	}
	message := dynamicpb.NewMessage(s.message)
	if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(body, message); err != nil {
		return nil, nil, registry.Faultf("the record does not fit %v: %v", s, err)
	}
	return twin, appendRecord(nil, message, twin.root), nil
}

func appendRecord(dst []byte, m protoreflect.Message, t *avrotype.Type) []byte {
	for d := range all(m.Descriptor().Fields()) {
		typ := t.Fields[d.Index()].Type
		switch {
		case d.IsMap():
			dst = appendMap(append(dst, valueBranch), d, m.Get(d).Map(), typ.WithoutNull().Items)
		case d.IsList():
			list := m.Get(d).List()
			dst = appendCount(append(dst, valueBranch), list.Len())
			for item := range all(list) {
				dst = appendValue(dst, d, item, typ.WithoutNull().Items)
			}
			dst = append(dst, 0)
		case isNullable(d) && !m.Has(d):
			dst = append(dst, nullBranch)
		default:
			dst = appendValue(dst, d, m.Get(d), typ)
		}
	}
	return dst
}

// appendCount starts the one block of an array or a map, which an empty one lacks.
func appendCount(dst []byte, count int) []byte {
	if count == 0 {
		return dst
	}
	return binary.AppendVarint(dst, int64(count))
}

// appendMap sorts the entries, so that equal messages give equal rows.
func appendMap(dst []byte, d protoreflect.FieldDescriptor, entries protoreflect.Map, t *avrotype.Type) []byte {
	var keys []protoreflect.MapKey
	for key := range entries.Range {
		keys = append(keys, key)
	}
	slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return cmp.Compare(a.String(), b.String()) })
	dst = appendCount(dst, len(keys))
	for _, key := range keys {
		dst = appendValue(avrowire.AppendBytes(dst, []byte(key.String())), d.MapValue(), entries.Get(key), t)
	}
	return append(dst, 0)
}

// appendValue gives null for a single that is not valid, such as a date with no year.
// The record was accepted, as no feature reads that field, and so it must have a row.
func appendValue(dst []byte, d protoreflect.FieldDescriptor, x protoreflect.Value, t *avrotype.Type) []byte {
	var v codec.Value
	isRecord := t.WithoutNull().Kind == avrotype.Record
	if !isRecord {
		var err error
		if v, err = valueOf(d, x); err != nil || v.Kind == codec.Null {
			return append(dst, nullBranch)
		}
	}
	if t.IsNullable() {
		dst = append(dst, valueBranch)
	}
	switch t = t.WithoutNull(); {
	case isRecord:
		return appendRecord(dst, x.Message(), t)
	case t.Logical == avrotype.Decimal:
		n, _ := unsignedOf(v) // it is a uint64
		return avrowire.AppendBytes(dst, unscaledOf(n))
	case t.Kind == avrotype.String, t.Kind == avrotype.Bytes:
		return avrowire.AppendBytes(dst, v.AppendText(nil))
	case v.Kind == codec.Bool:
		return append(dst, byte(v.Int))
	case v.Kind == codec.Float32:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(v.Float)))
	case v.Kind == codec.Float:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(v.Float))
	case v.Kind == codec.Date:
		return binary.AppendVarint(dst, v.Int/avrowire.MicrosPerDay)
	default:
		return binary.AppendVarint(dst, v.Int)
	}
}

// unscaledOf returns a number as the bytes of a decimal.
func unscaledOf(n uint64) []byte { return binary.BigEndian.AppendUint64([]byte{0}, n) }
