package avro

import (
	"github.com/streamenc/streamenc/codec/internal/avrowire"
)

// A record past these limits is refused.
const (
	// MaxDepth bounds the nesting of records, arrays and maps.
	MaxDepth = avrowire.MaxDepth
	// MaxEmptyValues bounds the items in one record that take no bytes, as in an
	// array of nulls. The record's size bounds all other items.
	MaxEmptyValues = avrowire.MaxEmptyValues
	// MaxDecimalBytes bounds a decimal that is turned into text, which takes
	// more than linear time.
	MaxDecimalBytes = avrowire.MaxDecimalBytes
)

// Check reports whether body is exactly one record of the schema.
func (s *Schema) Check(body []byte) error {
	scan := avrowire.NewScanner(body)
	scan.Skip(s.root, 0)
	return s.scanError(&scan, "")
}

// fits is Check without the cost of an error.
func (s *Schema) fits(body []byte) bool {
	scan := avrowire.NewScanner(body)
	scan.Skip(s.root, 0)
	return scan.Problem() == nil && len(scan.Rest()) == 0
}

// scanError says what was wrong with a scanned record, if anything. Left-over
// bytes count: features appended after them would be read from the wrong place.
func (s *Schema) scanError(scan *avrowire.Scanner, field string) error {
	switch problem := scan.Problem(); {
	case problem != nil && field != "":
		return recordErrorf("the record does not fit %v at field %q: %s", s, field, problem.Text)
	case problem != nil:
		return recordErrorf("the record does not fit %v: %s", s, problem.Text)
	case len(scan.Rest()) > 0:
		return recordErrorf("the record does not fit %v: %d bytes are left over", s, len(scan.Rest()))
	}
	return nil
}
