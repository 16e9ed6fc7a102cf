// Package recordpart names the parts of a Kafka record, other than its value,
// that a field can come from. Journals store these names, so they never change.
package recordpart

import (
	"fmt"
	"strings"
)

// Encoding is how a part's bytes hold a value.
type Encoding string

// The encodings.
const (
	Text  Encoding = "text"
	Bytes Encoding = "bytes"
	// Integer is signed and big-endian, as Kafka's own serializers write it.
	Integer Encoding = "integer"
	// Framed is a single value whose schema is in the registry.
	Framed Encoding = "framed"
)

// Part is the key, a field of the key, or a header.
type Part struct {
	// Header is empty for the key, and Field for a whole one.
	Header, Field string
	// As is empty if there is a Field.
	As Encoding
}

// Parse reads key, key.FIELD or header.NAME, and perhaps "as ENCODING" after it.
func Parse(text string) (Part, error) {
	name, as, hasEncoding := strings.Cut(text, " as ")
	p := Part{As: Encoding(as)}
	if !hasEncoding {
		p.As = Text
	}
	switch kind, rest, _ := strings.Cut(name, "."); {
	case name == "key":
	case kind == "header" && rest != "":
		p.Header = rest
	case kind == "key" && rest != "" && !hasEncoding:
		return Part{Field: rest}, nil
	case kind == "key" && rest != "":
		return Part{}, fmt.Errorf("a field of the key has its own type; write just %s", name)
	default:
		return Part{}, fmt.Errorf("%q is not a part of a record; write key, key.FIELD or header.NAME", name)
	}
	if p.As == Text || p.As == Bytes || p.As == Integer || p.As == Framed && p.Header == "" {
		return p, nil
	}
	return Part{}, fmt.Errorf("%s cannot be read as %q; write text, integer or bytes, or for the key, framed", name, as)
}

// String names the part without its encoding.
func (p Part) String() string {
	switch {
	case p.Header != "":
		return "header." + p.Header
	case p.Field != "":
		return "key." + p.Field
	}
	return "key"
}
