package avro

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/streamenc/streamenc/codec"
)

// convertLeaf returns a scalar as goavro encodes it for a type stripped of its
// logical type. Errors read on from the value's text.
func (c *Converter) convertLeaf(l leaf, to *node) (any, error) {
	text := l.AppendText(nil)
	switch to.logical {
	case date, millis, micros, nanos:
		return c.toTime(l, text, to)
	case decimal:
		return toDecimal(text, to)
	case uuidBytes:
		id, err := uuid.ParseBytes(text)
		if err != nil {
			return nil, errors.New("is not a UUID")
		}
		return id[:], nil
	}
	switch to.kind {
	case kindBoolean:
		if n, err := l.Number(); err == nil && (n == 0 || n == 1) {
			return n == 1, nil
		}
	case kindInt, kindLong:
		if l.Kind == codec.Bool {
			return l.Int, nil
		}
		if n, ok := scaled(text, 0); ok && n.IsInt64() && (to.kind == kindLong || n.Int64() == int64(int32(n.Int64()))) {
			return n.Int64(), nil
		}
	case kindFloat, kindDouble:
		n, err := l.Number()
		if err != nil { // Infinity, which is no label but is a double
			n, err = strconv.ParseFloat(string(text), 64)
		}
		switch {
		case err != nil, l.Kind == codec.Text && (math.IsNaN(n) && !bytes.EqualFold(text, []byte("NaN")) || padded.Match(text)):
		case to.kind == kindDouble:
			return n, nil
		case math.Abs(n) <= math.MaxFloat32 || math.IsInf(n, 0) || math.IsNaN(n):
			return float32(n), nil
		}
	case kindString:
		if utf8.Valid(text) {
			return string(text), nil
		}
	case kindBytes, kindFixed:
		if to.kind == kindBytes || len(text) == to.size {
			return text, nil
		}
	case kindEnum:
		if slices.ContainsFunc(to.symbols, func(symbol []byte) bool { return bytes.Equal(symbol, text) }) {
			return string(text), nil
		}
	}
	return nil, fmt.Errorf("does not fit its type, %s", to.name)
}

var (
	// numeral bounds the exponent, as big.Rat would work out any power of ten.
	numeral = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)
	// padded text, such as 007, is a code: as a number it would lose its zeros.
	padded = regexp.MustCompile(`^\s*[+-]?0\d`)
)

// scaled returns the number times 10^scale, if that is exactly a whole number.
func scaled(text []byte, scale int) (*big.Int, bool) {
	if text = bytes.TrimSpace(text); len(text) > 4*MaxDecimalBytes || !numeral.Match(text) || padded.Match(text) {
		return nil, false
	}
	n, ok := new(big.Rat).SetString(string(text))
	if !ok {
		return nil, false
	}
	n.Mul(n, new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)))
	return n.Num(), n.IsInt()
}

func toDecimal(text []byte, to *node) (any, error) {
	n, ok := scaled(text, to.scale)
	if !ok || len(new(big.Int).Abs(n).String()) > to.precision {
		return nil, fmt.Errorf("does not fit a decimal of %d digits, %d of them after the point", to.precision, to.scale)
	}
	size := n.BitLen()/8 + 1
	if to.kind == kindFixed {
		size = to.size // it holds the precision, or the schema would not have parsed as a decimal
	}
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
	}
	return n.FillBytes(make([]byte, size)), nil
}

func (c *Converter) toTime(l leaf, text []byte, to *node) (any, error) {
	if l.node.logical == to.logical && l.node.local == to.local {
		return (&scanner{data: l.raw}).long(), nil
	}
	times := c.times
	if l.Kind == codec.Time || l.Kind == codec.Date {
		times.Format = ""
	}
	if times.Unit == "" { // a plain number is then in the type's own unit
		if n, ok := scaled(text, 0); ok && n.IsInt64() && times.Format == "" {
			return n.Int64(), nil
		}
	}
	t, err := codec.ParseTime(string(text), times)
	if err != nil {
		return nil, fmt.Errorf("is not a time: %w", err)
	}
	if to.local || to.logical == date { // these hold a reading of the zone's clocks
		_, offset := time.UnixMicro(t).In(c.zone).Zone()
		t += int64(offset) * 1e6
	}
	unit := map[logical]int64{date: microsPerDay, millis: 1000, micros: 1}[to.logical]
	switch {
	case to.logical == nanos && saturate(t, 1000) == math.MaxInt64:
		return nil, errors.New("is outside the years 1678 to 2262, which its type holds")
	case to.logical == nanos:
		return t * 1000, nil
	case t%unit != 0:
		return nil, errors.New("is more precise than its type, so it would be rounded")
	}
	return t / unit, nil
}
