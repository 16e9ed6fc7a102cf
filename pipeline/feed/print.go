package feed

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/schemas"
	"github.com/streamenc/streamenc/pipeline/step"
)

// printer turns records into lines of JSON.
type printer struct {
	TailOptions
	config   *config.Config
	registry *sr.Client
	formats  map[string]codec.Format // by topic
	// bareOutput is the schema of what the pipeline writes when it has no registry.
	bareOutput codec.Schema
	printed    map[codec.Schema]bool
}

func newPrinter(ctx context.Context, c *config.Config, o TailOptions) (*printer, error) {
	registry, err := connect.Registry(ctx, c)
	if err != nil {
		return nil, err
	}
	p := &printer{TailOptions: o, config: c, registry: registry, formats: map[string]codec.Format{}, printed: map[codec.Schema]bool{}}
	input, err := p.format(c.Kafka.Input)
	if err != nil || registry != nil {
		return p, err
	}
	declared, err := input.Declared(ctx, c.Kafka.Input)
	if err == nil && len(declared) > 0 {
		p.bareOutput, err = declared[0].Enrich(codec.Features{Columns: c.Spec().Columns(), Nullable: c.Spec().Nullable(), Prefix: c.Kafka.FieldPrefix})
	}
	return p, err
}

func (p *printer) format(topic string) (codec.Format, error) {
	if format := p.formats[topic]; format != nil {
		return format, nil
	}
	format, err := schemas.Open(p.config, p.registry, topic)
	p.formats[topic] = format
	return format, err
}

// resolve finds the schema of a record that is, or once was, on the topic.
func (p *printer) resolve(ctx context.Context, topic string, r *kgo.Record) (codec.Schema, []byte, error) {
	// A topic that is not read can only be the output, or that of a replay.
	if p.bareOutput != nil && !slices.Contains(layout.InputsOf(p.config), topic) {
		return p.bareOutput, r.Value, nil
	}
	format, err := p.format(topic)
	if err != nil {
		return nil, nil, err
	}
	return format.Resolve(ctx, r.Value, r.Headers)
}

// envelope is a line that has more to say than the value.
type envelope struct {
	*rejection
	*metadata
	Value json.RawMessage `json:"value"`
	// A value that does not decode is null, and these say why and what it is.
	Undecodable string `json:"undecodable,omitempty"`
	Bytes       []byte `json:"value_base64,omitempty"`
}

// rejection is what a dead letter's headers say.
type rejection struct {
	Reason string `json:"reason"`
	Error  string `json:"error"`
	Source struct {
		Topic     string `json:"topic"`
		Partition int64  `json:"partition"`
		Offset    int64  `json:"offset"`
	} `json:"source"`
	TruncatedFrom int64 `json:"truncated_from,omitempty"`
}

// metadata is what a record has besides its value.
type metadata struct {
	Key       text  `json:"key"`
	Partition int32 `json:"partition"`
	Offset    int64 `json:"offset"`
	// Timestamp is a time, or milliseconds if RFC 3339 has no form for its year.
	Timestamp any      `json:"timestamp"`
	Headers   []header `json:"headers"`
}

// header is a Kafka header as it is printed.
type header struct {
	Key   string `json:"key"`
	Value text   `json:"value"`
}

// text is shown as a string if it is UTF-8, and otherwise as {"base64": ...}.
type text []byte

func (t text) MarshalJSON() ([]byte, error) {
	switch {
	case t == nil:
		return []byte("null"), nil
	case utf8.Valid(t):
		return json.Marshal(string(t))
	default:
		return json.Marshal(map[string][]byte{"base64": t})
	}
}

// appendLine returns an error only for what is not the record's fault.
func (p *printer) appendLine(ctx context.Context, dst []byte, r *kgo.Record) ([]byte, error) {
	var line envelope
	topic := r.Topic
	// A dead letter that was fed back in passes its headers on to the output.
	if topic != p.config.Kafka.Input && topic != p.config.Kafka.Output {
		line.rejection = rejectionOf(r)
		if line.rejection != nil {
			topic = line.Source.Topic
		}
	}
	var schema codec.Schema
	var err error
	if r.Value != nil {
		var body []byte
		schema, body, err = p.resolve(ctx, topic, r)
		if err == nil {
			line.Value, err = schema.AppendJSON(nil, body)
		}
	}
	switch {
	case err != nil && !errors.Is(err, codec.ErrBadRecord):
		return nil, err
	case p.Schemas:
		return p.appendSchema(dst, schema)
	case err != nil:
		line.Undecodable = err.Error()
		line.Bytes = r.Value
	case line.rejection == nil && !p.Metadata && r.Value == nil:
		return append(dst, "null\n"...), nil
	case line.rejection == nil && !p.Metadata:
		return append(append(dst, line.Value...), '\n'), nil
	}
	if p.Metadata {
		line.metadata = metadataOf(r)
	}
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(line)
	return out.Bytes(), err
}

func (p *printer) appendSchema(dst []byte, schema codec.Schema) ([]byte, error) {
	if schema == nil || p.printed[schema] {
		return dst, nil
	}
	p.printed[schema] = true
	out := bytes.NewBuffer(dst)
	if json.Compact(out, []byte(schema.Text())) != nil {
		return append(dst, schema.Text()...), nil // a .proto file
	}
	return append(out.Bytes(), '\n'), nil
}

func metadataOf(r *kgo.Record) *metadata {
	m := &metadata{r.Key, r.Partition, r.Offset, r.Timestamp.UTC(), []header{}}
	if year := r.Timestamp.UTC().Year(); year < 0 || year > 9999 {
		m.Timestamp = r.Timestamp.UnixMilli()
	}
	for _, h := range r.Headers {
		m.Headers = append(m.Headers, header{h.Key, h.Value})
	}
	return m
}

// rejectionOf returns nil unless the record is a dead letter. The last header of
// each name counts, as one that was fed back in and rejected again has two sets.
func rejectionOf(r *kgo.Record) *rejection {
	var x rejection
	for _, h := range r.Headers {
		number := func() int64 {
			n, _ := strconv.ParseInt(string(h.Value), 10, 64) // we wrote it
			return n
		}
		switch h.Key {
		case step.ReasonHeader:
			x = rejection{Reason: string(h.Value)}
		case step.ErrorHeader:
			x.Error = string(h.Value)
		case step.TopicHeader:
			x.Source.Topic = string(h.Value)
		case step.PartitionHeader:
			x.Source.Partition = number()
		case step.OffsetHeader:
			x.Source.Offset = number()
		case step.TruncatedHeader:
			x.TruncatedFrom = number()
		}
	}
	if x.Reason == "" {
		return nil
	}
	return &x
}
