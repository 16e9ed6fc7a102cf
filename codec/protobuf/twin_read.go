package protobuf

// This file reads a record of a twin as a message.

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
)

// appendFromAvro takes a valid record of the twin. One that the message cannot hold is a *[codec.FieldError].
func (s *schema) appendFromAvro(dst []byte, twin *twin, row []byte) ([]byte, error) {
	r := rowReader{Scanner: avrowire.NewScanner(row)}
	message := dynamicpb.NewMessage(s.message)
	r.record(message, twin.root, "")
	if r.err != nil {
		return dst, r.err
	}
	return proto.MarshalOptions{Deterministic: true}.MarshalAppend(dst, message)
}

// rowReader keeps the first error, and reads on.
type rowReader struct {
	avrowire.Scanner
	err error
}

func (r *rowReader) fail(path, format string, args ...any) {
	if r.err == nil {
		r.err = &codec.FieldError{Field: path, Problem: fmt.Sprintf(format, args...)}
	}
}

// isNull reads the branch of a nullable value.
func (r *rowReader) isNull(t *avrotype.Type) bool { return t.IsNullable() && r.Long() == nullBranch }

func (r *rowReader) record(m protoreflect.Message, t *avrotype.Type, within string) {
	for d := range all(m.Descriptor().Fields()) {
		path := avrotype.Join(within, string(d.Name()))
		typ := t.Fields[d.Index()].Type
		if r.isNull(typ) {
			if d.Cardinality() == protoreflect.Required {
				r.fail(path, "it is empty, but is required")
			}
			continue
		}
		switch typ = typ.WithoutNull(); {
		case d.IsMap():
			r.EachItem(typ, func(name []byte) {
				key := r.scalar(d.MapKey(), text(name), path)
				// JSON objects are read as records, with null for the keys of other rows.
				if !r.isNull(typ.Items) {
					m.Mutable(d).Map().Set(key.MapKey(), r.value(d.MapValue(), typ.Items.WithoutNull(), avrotype.Join(path, string(name))))
				}
			})
		case d.IsList():
			r.EachItem(typ, func([]byte) {
				if r.isNull(typ.Items) {
					r.fail(path, "it has a null item, which a list cannot hold")
				} else {
					m.Mutable(d).List().Append(r.value(d, typ.Items.WithoutNull(), path))
				}
			})
		default:
			if oneof := d.ContainingOneof(); oneof != nil && m.WhichOneof(oneof) != nil {
				r.fail(path, "%s has a value too, and the oneof %s holds only one", m.WhichOneof(oneof).Name(), oneof.Name())
			}
			m.Set(d, r.value(d, typ, path))
		}
	}
}

func (r *rowReader) value(d protoreflect.FieldDescriptor, t *avrotype.Type, path string) protoreflect.Value {
	var v codec.Value
	if t.Kind != avrotype.Record {
		r.Scalar(t, &v, nil)
	}
	if d.Message() == nil {
		return r.scalar(d, v, path)
	}
	message := dynamicpb.NewMessage(d.Message())
	if t.Kind == avrotype.Record {
		r.record(message, t, path)
		return protoreflect.ValueOfMessage(message)
	}
	parts, err := singleOf(d.Message()).split(v)
	if err != nil {
		r.fail(path, "%.64q %v", v.AppendText(nil), err)
	}
	for i, part := range parts {
		field := d.Message().Fields().Get(i)
		message.Set(field, r.scalar(field, part, path))
	}
	return protoreflect.ValueOfMessage(message)
}

// scalar undoes [valueOf]. It takes a map's key as text, whatever its type.
func (r *rowReader) scalar(d protoreflect.FieldDescriptor, v codec.Value, path string) protoreflect.Value {
	spelled := string(v.AppendText(nil))
	var x any
	var err error
	switch d.Kind() {
	case protoreflect.StringKind:
		x = spelled
	case protoreflect.BytesKind:
		x = []byte(spelled)
	case protoreflect.FloatKind:
		x = float32(v.Float)
	case protoreflect.DoubleKind:
		x = v.Float
	case protoreflect.BoolKind:
		x, err = strconv.ParseBool(spelled)
	case protoreflect.EnumKind:
		x, err = enumNumberOf(d.Enum(), spelled)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		x, err = unsignedOf(v)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		var n uint64
		n, err = strconv.ParseUint(spelled, 10, 32)
		x = uint32(min(n, math.MaxUint32))
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind:
		var n int64
		n, err = strconv.ParseInt(spelled, 10, 32)
		x = int32(n)
	default:
		x, err = strconv.ParseInt(spelled, 10, 64)
	}
	if err != nil && d.Enum() != nil {
		r.fail(path, "%.64q is not a value of its enum, %s", spelled, d.Enum().FullName())
	} else if err != nil {
		r.fail(path, "%.64q does not fit its type, %v", spelled, d.Kind())
	}
	return protoreflect.ValueOf(x)
}

func enumNumberOf(enum protoreflect.EnumDescriptor, spelled string) (protoreflect.EnumNumber, error) {
	if symbol := enum.Values().ByName(protoreflect.Name(spelled)); symbol != nil {
		return symbol.Number(), nil
	}
	n, err := strconv.ParseInt(spelled, 10, 32)
	if err == nil && enum.IsClosed() && enum.Values().ByNumber(protoreflect.EnumNumber(n)) == nil {
		err = errors.New("the enum is closed")
	}
	return protoreflect.EnumNumber(n), err
}

func unsignedOf(v codec.Value) (uint64, error) {
	return strconv.ParseUint(string(v.AppendText(nil)), 10, 64)
}
