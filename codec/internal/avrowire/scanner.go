// Package avrowire is the one reader of Avro's binary encoding, for topics and
// for files. It checks every byte that it passes, and allocates nothing for a
// length or a count, however large a damaged record says that it is.
package avrowire

import (
	"encoding/binary"
	"math"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// A record past these limits is refused.
const (
	// MaxDepth bounds the nesting of records, arrays and maps.
	MaxDepth = 64
	// MaxEmptyValues bounds the items in one record that take no bytes, as in an
	// array of nulls. The record's size bounds all other items.
	MaxEmptyValues = 1 << 20
	// MaxDecimalBytes bounds a decimal that is turned into text, which takes
	// more than linear time.
	MaxDecimalBytes = 512
)

// Problem is why a record cannot be read.
type Problem struct {
	Text string
	// PastLimit is true if the record may be valid Avro, but is past a limit.
	PastLimit bool
}

var (
	cutShort       = &Problem{Text: "the bytes end too soon"}
	longTooLarge   = &Problem{Text: "a number has more than 64 bits"}
	intTooLarge    = &Problem{Text: "an int has more than 32 bits"}
	badBoolean     = &Problem{Text: "a boolean is neither 0 nor 1"}
	badChoice      = &Problem{Text: "a union or enum has no such choice"}
	badBlockSize   = &Problem{Text: "a block of items is not the size that it claims"}
	tooDeep        = &Problem{Text: "it is nested more than 64 levels deep, which is the limit", PastLimit: true}
	tooManyEmpty   = &Problem{Text: "it holds more than 1,048,576 empty values, which is the limit", PastLimit: true}
	notBase64      = &Problem{Text: "it is not a decimal in base64; have Debezium write decimal.handling.mode=string"}
	scaleTooLarge  = &Problem{Text: "a decimal's scale is beyond 1000, which is the limit", PastLimit: true}
	decimalTooLong = &Problem{Text: "a decimal is longer than 512 bytes, which is the limit", PastLimit: true}
)

// Scanner walks one record. Its first problem moves it to the end, where every
// read gives zero, so only loops have to check for one.
type Scanner struct {
	data    []byte
	at      int
	empties int64
	problem *Problem
}

// NewScanner starts at the beginning of data.
func NewScanner(data []byte) Scanner { return Scanner{data: data} }

// Problem returns the first problem met, or nil.
func (s *Scanner) Problem() *Problem { return s.problem }

// Rest returns the bytes not yet read.
func (s *Scanner) Rest() []byte { return s.data[s.at:] }

// Fail stops the scan, unless an earlier problem has.
func (s *Scanner) Fail(problem *Problem) {
	s.at = len(s.data)
	if s.problem == nil {
		s.problem = problem
	}
}

// Long reads a long.
func (s *Scanner) Long() int64 {
	var u uint64
	for i, shift := s.at, uint(0); i < len(s.data); i, shift = i+1, shift+7 {
		b := s.data[i]
		if shift == 63 && b > 1 {
			s.Fail(longTooLarge)
			return 0
		}
		u |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			s.at = i + 1
			return int64(u>>1) ^ -int64(u&1)
		}
	}
	s.Fail(cutShort)
	return 0
}

// Int reads an int.
func (s *Scanner) Int() int64 {
	n := s.Long()
	if n != int64(int32(n)) {
		s.Fail(intTooLarge)
	}
	return n
}

// Take returns the next n bytes, or nil after a problem.
func (s *Scanner) Take(n int64) []byte {
	if uint64(n) > uint64(len(s.data)-s.at) {
		s.Fail(cutShort)
		return nil
	}
	start := s.at
	s.at += int(n)
	return s.data[start:s.at:s.at]
}

// Sized reads a length and returns that many bytes, or nil after a problem.
func (s *Scanner) Sized() []byte {
	// Nearly every length takes one byte, and is not negative.
	if rest := s.data[s.at:]; len(rest) > 0 && rest[0]&0x81 == 0 {
		if end := 1 + int(rest[0]>>1); end <= len(rest) {
			s.at += end
			return rest[1:end:end]
		}
	}
	return s.Take(s.Long())
}

// Boolean reads a boolean as 0 or 1.
func (s *Scanner) Boolean() int64 {
	if b := s.Take(1); len(b) == 1 && b[0] <= 1 {
		return int64(b[0])
	}
	s.Fail(badBoolean)
	return 0
}

// Float reads a float.
func (s *Scanner) Float() float64 {
	if b := s.Take(4); b != nil {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return 0
}

// Double reads a double.
func (s *Scanner) Double() float64 {
	if b := s.Take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// Bytes reads a string, bytes or fixed that is to be used, and not only skipped.
func (s *Scanner) Bytes(t *avrotype.Type) []byte {
	size := int64(t.Size)
	if t.Kind != avrotype.Fixed {
		size = s.Long()
	}
	bytes := s.Take(size)
	if len(bytes) > MaxDecimalBytes && t.Logical == avrotype.Decimal {
		s.Fail(decimalTooLong)
	}
	return bytes
}

// Choice reads which of n branches or symbols follows. It reports false after a problem.
func (s *Scanner) Choice(n int) (int, bool) {
	i := s.Long()
	if uint64(i) >= uint64(n) {
		s.Fail(badChoice)
	}
	return int(i), s.problem == nil
}

// Enter reports whether a record, array or map at this depth may be read.
func (s *Scanner) Enter(depth int) bool {
	if depth >= MaxDepth {
		s.Fail(tooDeep)
	}
	return s.problem == nil
}

// CountEmpty counts n values that take no bytes against [MaxEmptyValues].
func (s *Scanner) CountEmpty(n int64) {
	if n > MaxEmptyValues-s.empties {
		s.Fail(tooManyEmpty)
		return
	}
	s.empties += n
}

// EachItem calls read for each item of an array or map, after any key.
func (s *Scanner) EachItem(t *avrotype.Type, read func(key []byte)) {
	for count := s.Long(); count != 0; count = s.Long() {
		var size int64
		hasSize := count < 0
		if hasSize {
			count = -count
			size = s.Long()
		}
		start := s.at
		switch {
		case count < 0: // the one long that has no opposite
			s.Fail(cutShort)
		case t.Kind == avrotype.Array && t.Items.Empty:
			s.CountEmpty(count)
		case count > int64(len(s.data)-s.at):
			s.Fail(cutShort)
		}
		for ; count > 0 && s.problem == nil; count-- {
			var key []byte
			if t.Kind == avrotype.Map {
				key = s.Sized()
			}
			read(key)
		}
		// Readers that jump by the size must see the same record as we do.
		if hasSize && size != int64(s.at-start) {
			s.Fail(badBlockSize)
		}
	}
}

// Skip checks a value and moves past it.
func (s *Scanner) Skip(t *avrotype.Type, depth int) {
	switch t.Kind {
	case avrotype.Null:
	case avrotype.Boolean:
		s.Boolean()
	case avrotype.Int:
		s.Int()
	case avrotype.Long:
		s.Long()
	case avrotype.Float:
		s.Take(4)
	case avrotype.Double:
		s.Take(8)
	case avrotype.String, avrotype.Bytes:
		s.Sized()
	case avrotype.Fixed:
		s.Take(int64(t.Size))
	case avrotype.Enum:
		s.Choice(len(t.Symbols))
	case avrotype.Union:
		if i, ok := s.Choice(len(t.Branches)); ok {
			s.Skip(t.Branches[i], depth)
		}
	case avrotype.Record:
		// Empty records are not entered: a small schema can nest 2^60 of them.
		if !t.Empty && s.Enter(depth) {
			for i := range t.Fields {
				s.Skip(t.Fields[i].Type, depth+1)
			}
		}
	case avrotype.Array, avrotype.Map:
		if s.Enter(depth) {
			s.EachItem(t, func([]byte) { s.Skip(t.Items, depth+1) })
		}
	}
}

// AppendBytes appends a string or bytes as [Scanner.Bytes] reads it.
func AppendBytes(dst, bytes []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(bytes))), bytes...)
}
