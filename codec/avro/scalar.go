package avro

import (
	"encoding/hex"
	"math"
	"math/big"
	"strconv"

	"github.com/streamenc/streamenc/codec"
)

const microsPerDay = 86_400_000_000

// scalar reads a value of a kind before kindRecord into v, which must be zero.
// Text that is not in the record as such is appended to scratch.
func (s *scanner) scalar(n *node, v *codec.Value, scratch []byte) []byte {
	switch n.kind {
	case kindBoolean:
		v.Kind, v.Int = codec.Bool, s.boolean()
	case kindInt:
		if v.Kind, v.Int = codec.Int, s.int(); n.logical == date {
			v.Kind, v.Int = codec.Date, saturate(v.Int, microsPerDay)
		}
	case kindLong:
		if v.Kind, v.Int = codec.Int, s.long(); n.logical != plain {
			v.Kind, v.Local, v.Int = codec.Time, n.local, toMicros(v.Int, n.logical)
		}
	case kindFloat:
		v.Kind, v.Float = codec.Float32, s.float()
	case kindDouble:
		v.Kind, v.Float = codec.Float, s.double()
	case kindEnum:
		if i, ok := s.choice(len(n.symbols)); ok {
			v.Kind, v.Text = codec.Text, n.symbols[i]
		}
	case kindString, kindBytes:
		v.Kind, v.Text = codec.Text, s.take(s.long())
	case kindFixed:
		v.Kind, v.Text = codec.Text, s.take(int64(n.size))
	}
	if n.logical != decimal && n.logical != uuidBytes || s.problem != "" {
		return scratch
	}
	start := len(scratch)
	switch {
	case n.logical == uuidBytes:
		scratch = appendUUID(scratch, v.Text)
	case len(v.Text) > MaxDecimalBytes:
		s.fail("a decimal is longer than 512 bytes, which is the limit")
	default:
		scratch = appendDecimal(scratch, v.Text, n.scale)
	}
	v.Text = scratch[start:len(scratch):len(scratch)]
	return scratch
}

func toMicros(n int64, unit logical) int64 {
	switch {
	case unit == millis:
		return saturate(n, 1000)
	case unit == nanos && n%1000 < 0:
		return n/1000 - 1
	case unit == nanos:
		return n / 1000
	}
	return n
}

// saturate multiplies without wrapping round, which could land on a valid time.
func saturate(n, factor int64) int64 {
	if n > math.MaxInt64/factor || n < math.MinInt64/factor {
		return math.MaxInt64
	}
	return n * factor
}

func appendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// appendDecimal appends a big-endian two's-complement number over 10^scale. It
// keeps trailing zeros, as a database's export of the same column does.
func appendDecimal(dst, unscaled []byte, scale int) []byte {
	var buffer [20]byte
	var digits []byte
	if n, ok := toInt64(unscaled); ok {
		digits = strconv.AppendInt(buffer[:0], n, 10)
	} else {
		n := new(big.Int).SetBytes(unscaled)
		if unscaled[0] >= 0x80 {
			n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(unscaled))))
		}
		digits = n.Append(nil, 10)
	}
	if digits[0] == '-' {
		dst, digits = append(dst, '-'), digits[1:]
	}
	point := max(len(digits)-scale, 0)
	if dst = append(dst, digits[:point]...); point == 0 {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(dst, '.')
	}
	for range scale - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits[point:]...)
}

func toInt64(bigEndian []byte) (n int64, ok bool) {
	if len(bigEndian) > 0 && bigEndian[0] >= 0x80 {
		n = -1
	}
	for _, b := range bigEndian {
		if n<<8>>8 != n {
			return 0, false
		}
		n = n<<8 | int64(b)
	}
	return n, true
}
