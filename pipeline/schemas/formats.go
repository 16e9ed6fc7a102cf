package schemas

// This file is the one place that chooses among formats.

import (
	"context"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/json"
	"github.com/streamenc/streamenc/codec/protobuf"
	"github.com/streamenc/streamenc/config"
)

// Open returns the format that the config gives a topic. The registry may be
// nil. Unlike a [Set], the result does not wait for a registry that is down.
func Open(c *config.Config, registry *sr.Client, topic string) (codec.Format, error) {
	switch c.FormatFor(topic) {
	case config.JSON:
		return json.New(registry, topic), nil
	case config.Protobuf:
		return protobuf.New(registry, protobuf.Options{Topic: topic, SchemaFile: c.SchemaFileFor(topic), Message: c.MessageFor(topic)})
	}
	catalog, err := avro.NewTopicCatalog(registry, c.SchemaFileFor(topic), topic)
	if err != nil {
		return nil, err
	}
	return catalog.Format(), nil
}

// OpenWriter returns what puts rows on a topic in its format. It takes them as
// JSON for a topic of JSON, and otherwise as Avro.
func OpenWriter(ctx context.Context, c *config.Config, registry *sr.Client, o codec.WriterOptions) (*codec.Writer, error) {
	switch c.FormatFor(o.Topic) {
	case config.JSON:
		return json.NewWriter(ctx, registry, o)
	case config.Protobuf:
		return protobuf.NewWriter(ctx, registry, o)
	}
	return avro.NewWriter(ctx, registry, o)
}
