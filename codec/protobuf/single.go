package protobuf

// This file says which messages stand for a single value, and what each scalar is as a field of an event.

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/datum"
)

// single is a well-known message that stands for one value.
type single struct {
	// parts has the kinds of its fields, which are numbered from 1.
	parts []protoreflect.Kind
	// avroType is that of the value in a twin. It is nil for a wrapper, whose value is its one part.
	avroType any
	// join sets v to the value of the parts, and may append its text to scratch.
	join func(parts []codec.Value, v *codec.Value, scratch []byte) ([]byte, error)
	// split undoes join.
	split func(v codec.Value) ([]codec.Value, error)
}

const timestampName = "google.protobuf.Timestamp"

var singles = map[protoreflect.FullName]*single{
	timestampName: {
		[]protoreflect.Kind{protoreflect.Int64Kind, protoreflect.Int32Kind},
		map[string]any{"type": "long", "logicalType": "timestamp-micros"}, joinTimestamp, splitTimestamp,
	},
	"google.type.Date": {
		[]protoreflect.Kind{protoreflect.Int32Kind, protoreflect.Int32Kind, protoreflect.Int32Kind},
		map[string]any{"type": "int", "logicalType": "date"}, joinDate, splitDate,
	},
	"confluent.type.Decimal": {
		[]protoreflect.Kind{protoreflect.BytesKind, protoreflect.Uint32Kind, protoreflect.Int32Kind},
		"string", joinDecimal, splitDecimal,
	},
	"google.type.Decimal":         wrapper(protoreflect.StringKind),
	"google.protobuf.DoubleValue": wrapper(protoreflect.DoubleKind),
	"google.protobuf.FloatValue":  wrapper(protoreflect.FloatKind),
	"google.protobuf.Int64Value":  wrapper(protoreflect.Int64Kind),
	"google.protobuf.UInt64Value": wrapper(protoreflect.Uint64Kind),
	"google.protobuf.Int32Value":  wrapper(protoreflect.Int32Kind),
	"google.protobuf.UInt32Value": wrapper(protoreflect.Uint32Kind),
	"google.protobuf.BoolValue":   wrapper(protoreflect.BoolKind),
	"google.protobuf.StringValue": wrapper(protoreflect.StringKind),
	"google.protobuf.BytesValue":  wrapper(protoreflect.BytesKind),
}

// singleOf returns nil for any other message, and for one that only has a well-known name.
func singleOf(message protoreflect.MessageDescriptor) *single {
	if message == nil {
		return nil
	}
	s := singles[message.FullName()]
	if s == nil || message.Fields().Len() != len(s.parts) {
		return nil
	}
	for i, kind := range s.parts {
		part := message.Fields().Get(i)
		if part.Kind() != kind || int(part.Number()) != i+1 || part.HasPresence() || part.IsList() {
			return nil
		}
	}
	return s
}

func wrapper(kind protoreflect.Kind) *single {
	return &single{
		parts: []protoreflect.Kind{kind},
		join: func(parts []codec.Value, v *codec.Value, scratch []byte) ([]byte, error) {
			*v = parts[0]
			return scratch, nil
		},
		split: func(v codec.Value) ([]codec.Value, error) { return []codec.Value{v}, nil },
	}
}

func whole(n int64) codec.Value { return codec.Value{Kind: codec.Int, Int: n} }

func text(data []byte) codec.Value { return codec.Value{Kind: codec.Text, Text: data} }

var errTimestamp = errors.New("it is not a valid Timestamp, which lies in the years 1 to 9999; its seconds may be milliseconds")

// joinTimestamp allows negative nanoseconds, which a producer gets by dividing a time before 1970.
func joinTimestamp(parts []codec.Value, v *codec.Value, scratch []byte) ([]byte, error) {
	const first, last = -62_135_596_800, 253_402_300_799
	seconds, nanos := parts[0].Int, parts[1].Int
	if seconds < first || seconds > last || nanos <= -1e9 || nanos >= 1e9 {
		return scratch, errTimestamp
	}
	*v = codec.Value{Kind: codec.Time, Int: time.Unix(seconds, nanos).UnixMicro()}
	return scratch, nil
}

func splitTimestamp(v codec.Value) ([]codec.Value, error) {
	t := time.UnixMicro(v.Int)
	return []codec.Value{whole(t.Unix()), whole(int64(t.Nanosecond()))}, nil
}

var errDate = errors.New("it is not a whole date, with a year, a month and a day")

func joinDate(parts []codec.Value, v *codec.Value, scratch []byte) ([]byte, error) {
	year, month, day := int(parts[0].Int), time.Month(parts[1].Int), int(parts[2].Int)
	t := time.Date(year, month, day, 0, 0, 0, 0, time.UTC)
	switch {
	case year == 0 && month == 0 && day == 0:
		*v = codec.Value{}
	case year < 1 || year > 9999 || t.Month() != month || t.Day() != day || t.Year() != year:
		return scratch, errDate
	default:
		*v = codec.Value{Kind: codec.Date, Int: t.UnixMicro()}
	}
	return scratch, nil
}

func splitDate(v codec.Value) ([]codec.Value, error) {
	year, month, day := time.UnixMicro(v.Int).UTC().Date()
	return []codec.Value{whole(int64(year)), whole(int64(month)), whole(int64(day))}, nil
}

func joinDecimal(parts []codec.Value, v *codec.Value, scratch []byte) ([]byte, error) {
	return datum.SetDecimal(v, parts[0].Text, parts[2].Int, scratch)
}

func splitDecimal(v codec.Value) ([]codec.Value, error) {
	before, after, _ := strings.Cut(string(v.Text), ".")
	n, ok := new(big.Int).SetString(before+after, 10)
	if !ok || strings.ContainsAny(after, "+-") {
		return nil, errors.New("is not a decimal")
	}
	precision := len(new(big.Int).Abs(n).String())
	size := n.BitLen()/8 + 1
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return []codec.Value{text(n.FillBytes(make([]byte, size))), whole(int64(precision)), whole(int64(len(after)))}, nil
}

// valueOf is the slow twin of what a plan gives for a scalar or a single. Text is in memory of its own.
func valueOf(field protoreflect.FieldDescriptor, x protoreflect.Value) (v codec.Value, err error) {
	switch x := x.Interface().(type) {
	case bool:
		v.Kind = codec.Bool
		if x {
			v.Int = 1
		}
	case int32:
		v = whole(int64(x))
	case uint32:
		v = whole(int64(x))
	case int64:
		v = whole(x)
	case uint64:
		setUnsigned(&v, x, nil)
	case float32:
		v = codec.Value{Kind: codec.Float32, Float: float64(x)}
	case float64:
		v = codec.Value{Kind: codec.Float, Float: x}
	case string:
		v = text([]byte(x))
	case []byte:
		v = text(x)
	case protoreflect.EnumNumber:
		v = whole(int64(x))
		if symbol := field.Enum().Values().ByNumber(x); symbol != nil {
			v = text([]byte(symbol.Name()))
		}
	case *dynamicpb.Message:
		var parts []codec.Value
		for part := range all(field.Message().Fields()) {
			v, _ := valueOf(part, x.Get(part)) // it is a scalar
			parts = append(parts, v)
		}
		_, err = singleOf(field.Message()).join(parts, &v, nil)
	}
	return v, err
}

// setUnsigned gives a number that no long holds as its digits, as JSON's reader does.
func setUnsigned(v *codec.Value, n uint64, scratch []byte) []byte {
	if n <= math.MaxInt64 {
		*v = whole(int64(n))
		return scratch
	}
	start := len(scratch)
	scratch = strconv.AppendUint(scratch, n, 10)
	*v = text(slices.Clip(scratch[start:]))
	return scratch
}
