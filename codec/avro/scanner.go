package avro

import (
	"encoding/binary"
	"fmt"
	"math"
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
	// maxScale bounds the zeros that pad a decimal's text. Past it, a decimal is plain bytes.
	maxScale = 1000
)

// RecordError is the fault of one record: the stream can go on without it.
type RecordError struct {
	// Unknown is set if the record names a schema that nobody has.
	Unknown bool
	Problem string
}

func (e *RecordError) Error() string { return e.Problem }

func recordErrorf(format string, args ...any) *RecordError {
	return &RecordError{Problem: fmt.Sprintf(format, args...)}
}

const (
	cutShort = "the bytes end too soon"
	tooDeep  = "it is nested more than 64 levels deep, which is the limit"
	tooMany  = "it holds more than 1,048,576 empty values, which is the limit"
)

// scanner walks one record. Its first problem moves it to the end, where every
// read gives zero, so only loops have to check for one.
type scanner struct {
	data    []byte
	at      int
	empties int64
	problem string
}

func (s *scanner) fail(problem string) {
	if s.at = len(s.data); s.problem == "" {
		s.problem = problem
	}
}

// finish says what was wrong with the record, if anything. Left-over bytes
// count: features appended after them would be read from the wrong place.
func (s *scanner) finish(schema *Schema, field string) error {
	switch {
	case s.problem != "" && field != "":
		return recordErrorf("the record does not fit %v at field %q: %s", schema, field, s.problem)
	case s.problem != "":
		return recordErrorf("the record does not fit %v: %s", schema, s.problem)
	case s.at < len(s.data):
		return recordErrorf("the record does not fit %v: %d bytes are left over", schema, len(s.data)-s.at)
	}
	return nil
}

func (s *scanner) long() int64 {
	var u uint64
	for i, shift := s.at, uint(0); i < len(s.data); i, shift = i+1, shift+7 {
		b := s.data[i]
		if shift == 63 && b > 1 {
			s.fail("a number has more than 64 bits")
			return 0
		}
		u |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			s.at = i + 1
			return int64(u>>1) ^ -int64(u&1)
		}
	}
	s.fail(cutShort)
	return 0
}

func (s *scanner) int() int64 {
	n := s.long()
	if n != int64(int32(n)) {
		s.fail("an int has more than 32 bits")
	}
	return n
}

// take returns the next n bytes, or nil after a problem.
func (s *scanner) take(n int64) []byte {
	if uint64(n) > uint64(len(s.data)-s.at) {
		s.fail(cutShort)
		return nil
	}
	start := s.at
	s.at += int(n)
	return s.data[start:s.at:s.at]
}

func (s *scanner) boolean() int64 {
	if b := s.take(1); len(b) == 1 && b[0] <= 1 {
		return int64(b[0])
	}
	s.fail("a boolean is neither 0 nor 1")
	return 0
}

func (s *scanner) float() float64 {
	if b := s.take(4); b != nil {
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(b)))
	}
	return 0
}

func (s *scanner) double() float64 {
	if b := s.take(8); b != nil {
		return math.Float64frombits(binary.LittleEndian.Uint64(b))
	}
	return 0
}

// choice reads which of n branches or symbols follows.
func (s *scanner) choice(n int) (int, bool) {
	i := s.long()
	if uint64(i) >= uint64(n) {
		s.fail("a union or enum has no such choice")
	}
	return int(i), s.problem == ""
}

// enter reports whether a record, array or map at this depth may be read.
func (s *scanner) enter(depth int) bool {
	if depth >= MaxDepth {
		s.fail(tooDeep)
	}
	return s.problem == ""
}

func (s *scanner) countEmpty(n int64) {
	if n > MaxEmptyValues-s.empties {
		s.fail(tooMany)
		return
	}
	s.empties += n
}

// eachItem calls read for each item of an array or map, after any key.
func (s *scanner) eachItem(n *node, read func(key []byte)) {
	for count := s.long(); count != 0; count = s.long() {
		start, size, sized := s.at, int64(0), count < 0
		if sized {
			count, size = -count, s.long()
			start = s.at
		}
		switch {
		case count < 0: // the one long that has no opposite
			s.fail(cutShort)
		case n.kind == kindArray && n.items.empty:
			s.countEmpty(count)
		case count > int64(len(s.data)-s.at):
			s.fail(cutShort)
		}
		for ; count > 0 && s.problem == ""; count-- {
			var key []byte
			if n.kind == kindMap {
				key = s.take(s.long())
			}
			read(key)
		}
		// Readers that jump by the size must see the same record as we do.
		if sized && size != int64(s.at-start) {
			s.fail("a block of items is not the size that it claims")
		}
	}
}

// skip checks a value and moves past it.
func (s *scanner) skip(n *node, depth int) {
	switch n.kind {
	case kindNull:
	case kindBoolean:
		s.boolean()
	case kindInt:
		s.int()
	case kindLong:
		s.long()
	case kindFloat:
		s.take(4)
	case kindDouble:
		s.take(8)
	case kindString, kindBytes:
		s.take(s.long())
	case kindFixed:
		s.take(int64(n.size))
	case kindEnum:
		s.choice(len(n.symbols))
	case kindUnion:
		if i, ok := s.choice(len(n.branches)); ok {
			s.skip(n.branches[i], depth)
		}
	case kindRecord:
		// Empty records are not entered: a small schema can nest 2^60 of them.
		if !n.empty && s.enter(depth) {
			for i := range n.fields {
				s.skip(n.fields[i].node, depth+1)
			}
		}
	case kindArray, kindMap:
		if s.enter(depth) {
			s.eachItem(n, func([]byte) { s.skip(n.items, depth+1) })
		}
	}
}

// Check reports whether body is exactly one record of the schema.
func (s *Schema) Check(body []byte) error {
	scan := scanner{data: body}
	scan.skip(s.root, 0)
	return scan.finish(s, "")
}
