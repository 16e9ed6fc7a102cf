package json

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/jsonparse"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// schema is what is known of some records. It has documents, or an envelope, or neither.
type schema struct {
	title, id, text string
	shape           *shape

	// documents is a JSON Schema, and references says where the registry has its other parts.
	documents  *documents
	references []sr.SchemaReference
	// envelope is all that comes before the payload of each record.
	envelope []byte
}

// plain is the schema of records that have none. As a JSON Schema, its text allows anything.
var plain = &schema{title: "plain JSON", text: "{}", shape: unknown}

func (s *schema) String() string { return s.title }
func (s *schema) ID() string     { return s.id }
func (s *schema) Text() string   { return s.text }

func (s *schema) FieldNames() []string { return s.shape.appendNames(nil, "") }

// payload returns the object in a body.
func (s *schema) payload(body []byte) []byte {
	body = bytes.TrimRight(body, space)
	if s.envelope == nil {
		return body
	}
	// A body that ends otherwise is cut short, and must not parse.
	if payload, closed := bytes.CutSuffix(body[len(s.envelope):], []byte("}")); closed {
		return bytes.TrimRight(payload, space)
	}
	return nil
}

const space = " \t\r\n"

// parse fills d from a body.
func (s *schema) parse(body []byte, d *datum.Datum) error {
	payload := s.payload(body)
	err := jsonparse.Parse(payload, d, datum.MaxValues, "send one JSON object in each record, or correct the topic's format")
	if err != nil {
		return registry.Faultf("the record cannot be read: %v", err)
	}
	if !utf8.Valid(payload) {
		return registry.Faultf("the record is not UTF-8, as JSON must be; correct its producer's encoding")
	}
	return nil
}

// AppendJSON leaves out the envelope, and keeps the rest as it was written.
func (s *schema) AppendJSON(dst, body []byte) ([]byte, error) {
	payload := s.payload(body)
	out := bytes.NewBuffer(dst)
	if utf8.Valid(payload) && json.Compact(out, payload) == nil {
		return out.Bytes(), nil
	}
	// It may only have Python's NaN.
	var d datum.Datum
	if err := s.parse(body, &d); err != nil {
		return dst, err
	}
	return d.AppendJSON(dst), nil
}

// shape is what a schema says of one value. The zero shape says nothing.
type shape struct {
	fields map[string]*shape
	// closed means that an object has no other fields.
	closed bool
	// The rest is what Kafka Connect says that the value means.
	unit      codec.Unit
	isDecimal bool
	scale     int
}

// noteConnect takes in Kafka Connect's name for a type, and its parameter scale.
func (s *shape) noteConnect(name, scale string) {
	s.unit = cmp.Or(s.unit, codec.ConnectUnit(name))
	if places, err := strconv.Atoi(scale); err == nil && name == "org.apache.kafka.connect.data.Decimal" {
		s.isDecimal = true
		s.scale = places
	}
}

// unknown is the shape of a field that no schema lists.
var unknown = new(shape)

// find returns the shape under a dotted name, or nil if no record can have that field.
func (s *shape) find(name string) *shape {
	if field := s.fields[name]; field != nil {
		return field
	}
	for dot, c := range name {
		if outer := s.fields[name[:dot]]; c == '.' && outer != nil {
			if field := outer.find(name[dot+1:]); field != nil {
				return field
			}
		}
	}
	if s.closed {
		return nil
	}
	return unknown
}

func (s *shape) appendNames(names []string, prefix string) []string {
	if len(s.fields) == 0 && prefix != "" {
		return append(names, prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(s.fields)) {
		names = s.fields[name].appendNames(names, avrotype.Join(prefix, name))
	}
	return names
}

// inPayload lets a config say payload.FIELD, as it must for a file of whole envelopes.
func (s *schema) inPayload(name string) string {
	rest, prefixed := strings.CutPrefix(name, "payload.")
	if s.envelope == nil || !prefixed || len(s.shape.fields) > 0 && s.shape.find(name) != nil {
		return name
	}
	return rest
}
