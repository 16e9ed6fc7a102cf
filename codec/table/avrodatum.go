package table

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/streamenc/streamenc/codec/avro"
)

var errBadAvro = errors.New("its bytes do not fit the Avro schema; the file is damaged")

// avroDecoder consumes bytes. After its first error it reads only zeros.
type avroDecoder struct {
	rest   []byte
	values int
	err    error
}

// decodeAvro fills d from the start of data, and returns what follows it.
func decodeAvro(t *typ, data []byte, d *datum) ([]byte, error) {
	a := avroDecoder{rest: data}
	a.decode(t, d, 0)
	return a.rest, a.err
}

func (a *avroDecoder) fail(err error) {
	if a.rest = nil; a.err == nil {
		a.err = err
	}
}

func (a *avroDecoder) long() int64 {
	n, size := binary.Varint(a.rest)
	if size <= 0 {
		a.fail(errBadAvro)
		return 0
	}
	a.rest = a.rest[size:]
	return n
}

func (a *avroDecoder) take(n int64) []byte {
	if n < 0 || n > int64(len(a.rest)) {
		a.fail(errBadAvro)
		return make([]byte, 8)
	}
	taken := a.rest[:n]
	a.rest = a.rest[n:]
	return taken
}

func (a *avroDecoder) within(n, low, high int64) int64 {
	if n < low || n > high {
		a.fail(errBadAvro)
		return 0
	}
	return n
}

func (a *avroDecoder) decode(t *typ, d *datum, depth int) {
	if a.values++; a.values > MaxValues {
		a.fail(errTooMany)
	}
	if t.kind == kindUnion {
		if i := a.within(a.long(), 0, int64(len(t.branches)-1)); a.err == nil {
			t = t.branches[i]
		}
	}
	if t.kind >= kindRecord && depth >= MaxDepth {
		a.fail(errTooDeep)
	}
	if a.err != nil {
		return
	}
	d.reset(t)
	switch t.kind {
	case kindBool:
		d.n = a.within(int64(a.take(1)[0]), 0, 1)
	case kindInt:
		d.n = a.within(a.long(), math.MinInt32, math.MaxInt32)
	case kindLong:
		d.n = a.long()
	case kindEnum:
		d.n = a.within(a.long(), 0, int64(len(t.symbols)-1))
	case kindFloat:
		d.f = float64(math.Float32frombits(binary.LittleEndian.Uint32(a.take(4))))
	case kindDouble:
		d.f = math.Float64frombits(binary.LittleEndian.Uint64(a.take(8)))
	case kindString, kindBytes:
		d.bytes = a.take(a.long())
	case kindFixed:
		d.bytes = a.take(int64(t.size))
	case kindRecord:
		for i := range t.fields {
			a.decode(t.fields[i].typ, d.addField(t.fields[i].name), depth+1)
		}
	case kindArray, kindMap:
		a.items(t, d, depth)
	case kindNull, kindUnion:
	}
	if t.logical == "decimal" && len(d.bytes) > avro.MaxDecimalBytes {
		a.fail(fmt.Errorf("a decimal is longer than %d bytes, which is the limit", avro.MaxDecimalBytes))
	}
}

func (a *avroDecoder) items(t *typ, d *datum, depth int) {
	for count := a.long(); count != 0; count = a.long() {
		if count < 0 {
			count = -count
			a.long() // the block's size
		}
		for ; count > 0 && a.err == nil; count-- {
			var key []byte
			if t.kind == kindMap {
				key = a.take(a.long())
			}
			a.decode(t.elem, d.add(key), depth+1)
		}
	}
}

func appendAvroBytes(dst, bytes []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(bytes))), bytes...)
}

// appendAvro appends d as type t, which is d's own type or one merged from it.
func appendAvro(dst []byte, t *typ, d *datum) (_ []byte, err error) {
	switch t.kind {
	case kindUnion:
		i := t.branchFor(d.typ)
		return appendAvro(binary.AppendVarint(dst, int64(i)), t.branches[i], d)
	case kindBool:
		return append(dst, byte(d.n)), nil
	case kindInt, kindLong, kindEnum:
		return binary.AppendVarint(dst, d.n), nil
	case kindFloat:
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(d.f))), nil
	case kindDouble:
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(d.number())), nil
	case kindString:
		var scratch []byte
		text, err := d.stringOf(&scratch)
		return appendAvroBytes(dst, text), err
	case kindBytes:
		return appendAvroBytes(dst, d.bytes), nil
	case kindFixed:
		return append(dst, d.bytes...), nil
	case kindRecord:
		for i, f := range t.fields {
			if dst, err = appendAvro(dst, f.typ, d.field(f.name, i)); err != nil {
				return nil, fmt.Errorf("field %s: %w", f.name, err)
			}
		}
	case kindArray, kindMap:
		if len(d.items) > 0 {
			dst = binary.AppendVarint(dst, int64(len(d.items)))
		}
		for i := range d.items {
			if t.kind == kindMap {
				dst = appendAvroBytes(dst, d.items[i].key)
			}
			if dst, err = appendAvro(dst, t.elem, &d.items[i]); err != nil {
				return nil, err
			}
		}
		dst = append(dst, 0)
	case kindNull:
	}
	return dst, nil
}
