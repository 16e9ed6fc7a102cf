package config

import (
	"cmp"
	"strings"
)

// The formats of a topic.
const (
	Avro     = "avro"
	JSON     = "json"
	Protobuf = "protobuf"
)

// topicKeys is what one section of the config says of a topic's records.
type topicKeys struct{ format, schemaFile, message string }

// keysOf returns what the config says of a topic. One that it does not read is like the input.
func (c *Config) keysOf(topic string) topicKeys {
	if topic == c.Kafka.Input {
		return topicKeys{c.Kafka.Format, c.Kafka.SchemaFile, c.Kafka.Message}
	}
	var e topicKeys
	for _, t := range c.Targets {
		if l := t.Labels; l != nil && l.Topic == topic {
			e.format = cmp.Or(e.format, l.Format)
			e.schemaFile = cmp.Or(e.schemaFile, l.SchemaFile)
			e.message = cmp.Or(e.message, l.Message)
		}
	}
	e.format = cmp.Or(e.format, c.Kafka.Format)
	return e
}

// FormatFor returns the format of a topic: [Avro], [JSON] or [Protobuf].
func (c *Config) FormatFor(topic string) string { return cmp.Or(c.keysOf(topic).format, Avro) }

// SchemaFileFor returns the schema file of the input or of a label topic, or
// "" if the config gives none.
func (c *Config) SchemaFileFor(topic string) string { return c.keysOf(topic).schemaFile }

// MessageFor returns the name of a topic's Protobuf message, or "" if the config gives none.
func (c *Config) MessageFor(topic string) string { return c.keysOf(topic).message }

// lacksSchema reports whether nothing says how a topic's records are laid out.
func (c *Config) lacksSchema(topic string) bool {
	return c.FormatFor(topic) != JSON && c.Kafka.SchemaRegistry == "" && c.SchemaFileFor(topic) == ""
}

// formatRules checks the keys of kafka, or of a target's labels, against all else that is said of their topic.
func (c *Config) formatRules(section, topic string, own topicKeys) []rule {
	const differs = "differs from what the config says elsewhere of the same topic; "
	all := c.keysOf(topic)
	return []rule{
		{own.format != "" && own.format != all.format, section + ".format", differs + "give one format"},
		{own.schemaFile != "" && own.schemaFile != all.schemaFile, section + ".schema_file", differs + "give one schema"},
		{own.schemaFile != "" && all.format == JSON, section + ".schema_file", "has no use with format: json, whose records name their own fields; remove it"},
		{strings.HasSuffix(own.schemaFile, ".proto") && all.format == Avro, section + ".schema_file", "is a .proto file, but the topic's format is avro; set format: protobuf"},
		{own.message != "" && own.message != all.message, section + ".message", differs + "give one message"},
		{own.message != "" && all.format != Protobuf, section + ".message", "has a use only with format: protobuf; set that, or remove it"},
	}
}
