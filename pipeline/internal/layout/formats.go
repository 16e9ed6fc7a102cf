package layout

import (
	"cmp"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/protonumber"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// formatsOf returns a setup's Formats.
func formatsOf(c *config.Config) map[string]string {
	formats := map[string]string{}
	for _, topic := range InputsOf(c) {
		if format := c.FormatFor(topic); format != config.Avro {
			formats[topic] = format
		}
	}
	if len(formats) == 0 {
		return nil
	}
	return formats
}

// CheckFormats refuses another format for a topic, in which the journal's steps could not
// be taken again. Last is the journal's last entry: until it has an event, a mistake can be corrected.
func CheckFormats(c *config.Config, old *journal.Setup, last *journal.Entry) error {
	for i, source := range old.Sources {
		was := cmp.Or(old.Formats[source.Topic], config.Avro)
		if last.Clock == nil || last.Read[i] == 0 || was == c.FormatFor(source.Topic) || !slices.Contains(InputsOf(c), source.Topic) {
			continue
		}
		return c.Errorf("kafka.format", "topic %s has been read as %s, and would now be %s; change that back (labels.format sets a label topic's own), "+
			"or start a pipeline with a new name and new topics, from a seed", source.Topic, was, c.FormatFor(source.Topic))
	}
	return nil
}

// RetiredFields returns the Retired of the setup that follows old. It refuses a new
// field whose name happens to give the Protobuf number of one that is gone.
func RetiredFields(c *config.Config, old *journal.Setup) ([]string, error) {
	if c.FormatFor(c.Kafka.Input) != config.Protobuf {
		return nil, nil
	}
	now := codec.Features{Columns: c.Spec().Columns(), Prefix: c.Kafka.FieldPrefix}.Names()
	before := codec.Features{Columns: old.Spec.Columns(), Prefix: old.FieldPrefix}.Names()
	var retired []string
	for _, name := range slices.Concat(old.Retired, before) {
		if slices.Contains(now, name) {
			continue
		}
		number := protonumber.Of(name)
		if at := slices.IndexFunc(now, func(other string) bool { return protonumber.Of(other) == number }); at >= 0 {
			return nil, c.Errorf("features", "%s would get the Protobuf field number %d, which the output has used for %s; give it another name", now[at], number, name)
		}
		retired = append(retired, name)
	}
	return retired, nil
}
