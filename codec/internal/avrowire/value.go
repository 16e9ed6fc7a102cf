package avrowire

import (
	"encoding/hex"
	"math"
	"math/big"
	"strconv"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// MicrosPerDay is the length of a date's unit.
const MicrosPerDay = 86_400_000_000

// Scalar reads a value that is neither nested nor a union into v, which must be
// zero. Text that is not in the record as such is appended to scratch.
func (s *Scanner) Scalar(t *avrotype.Type, v *codec.Value, scratch []byte) []byte {
	switch t.Kind {
	case avrotype.Boolean:
		v.Kind = codec.Bool
		v.Int = s.Boolean()
	case avrotype.Int:
		SetWhole(v, t, s.Int())
	case avrotype.Long:
		SetWhole(v, t, s.Long())
	case avrotype.Float:
		v.Kind = codec.Float32
		v.Float = s.Float()
	case avrotype.Double:
		v.Kind = codec.Float
		v.Float = s.Double()
	case avrotype.Enum:
		if i, ok := s.Choice(len(t.Symbols)); ok {
			v.Kind = codec.Text
			v.Text = t.Symbols[i]
		}
	case avrotype.String:
		v.Kind = codec.Text
		v.Text = s.Sized()
	case avrotype.Bytes, avrotype.Fixed:
		v.Kind = codec.Text
		v.Text = s.Bytes(t)
		if t.Logical != avrotype.Plain && s.problem == nil {
			start := len(scratch)
			scratch = AppendText(scratch, t, v.Text)
			v.Text = scratch[start:len(scratch):len(scratch)]
		}
	}
	return scratch
}

// SetWhole sets v, which must be zero, to what an int or long of type t stands for.
func SetWhole(v *codec.Value, t *avrotype.Type, n int64) {
	v.Kind = codec.Int
	v.Int = n
	if t.Logical.IsInstant() {
		setInstant(v, t)
	} else {
		v.Unit = t.Unit
	}
}

// setInstant turns v's count of t's units into microseconds, rounded down.
func setInstant(v *codec.Value, t *avrotype.Type) {
	v.Kind = codec.Time
	v.Local = t.Local
	switch t.Logical {
	case avrotype.Date:
		v.Kind = codec.Date
		v.Int = Saturate(v.Int, MicrosPerDay)
	case avrotype.TimestampMillis:
		v.Int = Saturate(v.Int, 1000)
	case avrotype.TimestampNanos:
		nanos := v.Int
		v.Int = nanos / 1000
		if nanos%1000 < 0 {
			v.Int--
		}
	}
}

// Saturate multiplies, and gives the largest long in place of a product out of
// range. Wrapping round could land on a valid time.
func Saturate(n, factor int64) int64 {
	if n > math.MaxInt64/factor || n < math.MinInt64/factor {
		return math.MaxInt64
	}
	return n * factor
}

// UUIDSize is the length of a UUID that is stored as a fixed.
const UUIDSize = 16

// AppendText appends the category that a string, bytes or fixed of type t stands for.
func AppendText(dst []byte, t *avrotype.Type, bytes []byte) []byte {
	switch {
	case t.Logical == avrotype.Decimal:
		return appendDecimal(dst, bytes, max(t.Scale, 0))
	case t.Logical == avrotype.UUID && t.Kind != avrotype.String && len(bytes) == UUIDSize:
		return AppendUUID(dst, bytes)
	}
	return append(dst, bytes...)
}

// AppendUUID appends 16 bytes as lower-case hexadecimal, with hyphens.
func AppendUUID(dst, id []byte) []byte {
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
		dst = append(dst, '-')
		digits = digits[1:]
	}
	point := max(len(digits)-scale, 0)
	dst = append(dst, digits[:point]...)
	if point == 0 {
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
