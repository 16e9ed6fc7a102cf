package json

import (
	"bytes"
	"cmp"
	"encoding/json"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
)

// envelopes has the schemas that records have carried in Kafka Connect's
// envelope, {"schema": ..., "payload": ...}. It is safe for concurrent use.
type envelopes struct {
	last    atomic.Pointer[schema]
	mu      sync.Mutex
	byStart map[string]*schema
}

var envelopeStart = regexp.MustCompile(`^\s*\{\s*"schema"\s*:\s*[{n]`)

const payloadKey = `"payload":`

// schemaOf returns the schema of a value that has no frame.
func (e *envelopes) schemaOf(value []byte) *schema {
	if last := e.last.Load(); last != nil && bytes.HasPrefix(value, last.envelope) {
		return last
	}
	// The first test only saves the time of the second.
	if !bytes.HasPrefix(bytes.TrimLeft(value, space+"{"), []byte(`"schema"`)) || !envelopeStart.Match(value) {
		return plain
	}
	at := bytes.Index(value, []byte(payloadKey))
	if at < 0 {
		return plain
	}
	start := value[:at+len(payloadKey)]

	e.mu.Lock()
	defer e.mu.Unlock()
	s := e.byStart[string(start)]
	if s == nil {
		s = parseEnvelope(slices.Clone(start))
	}
	if s == nil {
		return plain
	}
	if e.byStart == nil {
		e.byStart = map[string]*schema{}
	}
	e.byStart[string(start)] = s
	e.last.Store(s)
	return s
}

// connectSchema is a schema of Kafka Connect, as its JSON converter writes it.
type connectSchema struct {
	Type       string            `json:"type"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Fields     []connectSchema   `json:"fields,omitempty"`
	// Field is its name in a struct.
	Field string `json:"field"`
}

// parseEnvelope reads all that comes before a payload. It returns nil if that is not Kafka Connect's.
func parseEnvelope(start []byte) *schema {
	var envelope map[string]json.RawMessage
	if json.Unmarshal(slices.Concat(start, []byte("null}")), &envelope) != nil || len(envelope) != 2 {
		return nil
	}
	var connect *connectSchema
	if json.Unmarshal(envelope["schema"], &connect) != nil || connect != nil && connect.Type == "" {
		return nil
	}
	s := &schema{title: "Connect's envelope with no schema", text: string(envelope["schema"]), shape: new(shape), envelope: start}
	if connect != nil {
		s.title = "Connect schema " + cmp.Or(connect.Name, connect.Type)
		s.shape = connect.shape()
	}
	return s
}

func (c *connectSchema) shape() *shape {
	s := &shape{fields: map[string]*shape{}, closed: c.Type != "map"}
	s.noteConnect(c.Name, c.Parameters["scale"])
	for i := range c.Fields {
		s.fields[c.Fields[i].Field] = c.Fields[i].shape()
	}
	return s
}

// extendEnvelope returns the schema with fields added. Connect's converter drops
// any that the schema lacks, and refuses a third key in the envelope.
func (s *schema) extendEnvelope(added []addedField) (*schema, error) {
	var connect map[string]any
	if err := unmarshal(s.text, &connect); err != nil || connect == nil {
		return s, err
	}
	fields, _ := connect["fields"].([]any)
	for _, f := range added {
		fields = append(fields, f.kind.connectSchema(f.name))
	}
	connect["fields"] = fields
	text, err := json.Marshal(connect)
	if err != nil {
		return nil, err
	}
	return parseEnvelope(slices.Concat([]byte(`{"schema":`), text, []byte(","+payloadKey))), nil
}

func (k addedKind) connectSchema(field string) connectSchema {
	switch k {
	case asOf:
		return connectSchema{Type: "string", Optional: true, Name: "io.debezium.time.ZonedTimestamp", Field: field}
	case late:
		return connectSchema{Type: "boolean", Optional: true, Field: field}
	default:
		return connectSchema{Type: "double", Optional: true, Field: field}
	}
}
