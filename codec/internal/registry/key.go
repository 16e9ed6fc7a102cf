package registry

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrowire"
)

const schemaHeader = "__value_schema_id"

// The first byte of each way to name a schema.
const (
	byID          = 0x00 // Confluent: then a big-endian ID of 4 bytes
	byGUID        = 0x01 // Confluent, in a header: then 16 bytes
	byFingerprint = 0xC3 // Avro's single object: then 0x01 and a little-endian CRC-64-AVRO
)

// FrameSize is the length of Confluent's frame.
const FrameSize = 1 + 4

const (
	guidSize        = 1 + 16
	fingerprintSize = 2 + 8
)

// Key is the bytes that name a schema on the wire, padded with zeros.
type Key [guidSize]byte

// IDKey returns the key of a registry's ID.
func IDKey(id int) (k Key) {
	binary.BigEndian.PutUint32(k[1:], uint32(id))
	return k
}

// FingerprintKey returns the start of a single-object message of Avro.
func FingerprintKey(fingerprint uint64) Key {
	k := Key{byFingerprint, 0x01}
	binary.LittleEndian.PutUint64(k[2:], fingerprint)
	return k
}

// IsFingerprint reports whether the key is a [FingerprintKey].
func (k Key) IsFingerprint() bool { return k[0] == byFingerprint }

func (k Key) id() int { return int(int32(binary.BigEndian.Uint32(k[1:]))) }

// Frame returns the bytes that go before a record, if the key is an [IDKey].
func (k Key) Frame() []byte { return k[:FrameSize:FrameSize] }

// String is stored in checkpoints, so its spelling must never change.
func (k Key) String() string {
	switch k[0] {
	case byID:
		return fmt.Sprintf("ID %d", k.id())
	case byGUID:
		return "GUID " + k.guid()
	default:
		return fmt.Sprintf("fingerprint %016x", binary.LittleEndian.Uint64(k[2:]))
	}
}

func (k Key) guid() string { return string(avrowire.AppendUUID(nil, k[1:])) }

// parseKey undoes [Key.String].
func parseKey(name string) (Key, error) {
	kind, text, _ := strings.Cut(name, " ")
	switch kind {
	case "ID":
		id, err := strconv.ParseInt(text, 10, 32)
		return IDKey(int(id)), err
	case "GUID":
		guid, err := hex.DecodeString(strings.ReplaceAll(text, "-", ""))
		k := Key{byGUID}
		copy(k[1:], guid)
		return k, err
	case "fingerprint":
		fingerprint, err := strconv.ParseUint(text, 16, 64)
		return FingerprintKey(fingerprint), err
	}
	return Key{}, fmt.Errorf("%q is not the name of a schema in a registry", name)
}

// CutFrame splits a value that starts like Confluent's frame.
func CutFrame(value []byte) (k Key, body []byte, ok bool) {
	if len(value) < FrameSize || value[0] != byID {
		return k, value, false
	}
	copy(k[:], value[:FrameSize])
	return k, value[FrameSize:], true
}

// CutAvroFrame is [CutFrame] for a single-object frame too. A bare record can start like either.
func CutAvroFrame(value []byte) (k Key, body []byte, ok bool) {
	if len(value) < fingerprintSize || value[0] != byFingerprint || value[1] != 0x01 {
		return CutFrame(value)
	}
	copy(k[:], value[:fingerprintSize])
	return k, value[fingerprintSize:], true
}

// HeaderKey reads the last header that names the value's schema, as Confluent's
// readers do. Rest is what follows the key, where Protobuf has its message indexes.
func HeaderKey(headers []codec.Header) (k Key, rest []byte, ok bool, err error) {
	for _, header := range slices.Backward(headers) {
		if !isSchemaHeader(header) {
			continue
		}
		if v := header.Value; len(v) >= guidSize && v[0] == byGUID {
			return Key(v), v[guidSize:], true, nil
		}
		k, rest, ok = CutFrame(header.Value)
		if !ok {
			return k, nil, false, ErrBadHeader
		}
		return k, rest, true, nil
	}
	return k, nil, false, nil
}

// WholeHeaderKey is [HeaderKey] for a format that has nothing after the key.
func WholeHeaderKey(headers []codec.Header) (k Key, ok bool, err error) {
	k, rest, ok, err := HeaderKey(headers)
	if len(rest) > 0 {
		return k, false, ErrBadHeader
	}
	return k, ok, err
}

// ErrBadHeader is the fault of a record whose header names no schema.
var ErrBadHeader error = Faultf("the header %s is not the byte 01 and a GUID of 16 bytes", schemaHeader)

func isSchemaHeader(h codec.Header) bool { return h.Key == schemaHeader }

// StripSchemaHeaders returns the headers without any that names the value's
// schema: readers trust it over the frame, so on an output record it would make
// them use the input's. The argument is not changed.
func StripSchemaHeaders(headers []codec.Header) []codec.Header {
	if !slices.ContainsFunc(headers, isSchemaHeader) {
		return headers
	}
	return slices.DeleteFunc(slices.Clone(headers), isSchemaHeader)
}
