package config

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/avroname"
)

var (
	topicName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,249}$`)
	// pipelineName leaves room in a topic's name for a suffix.
	pipelineName = regexp.MustCompile(`^[A-Za-z0-9._-]{1,200}$`)
)

// RequireFiles checks that the config can be applied to files, whose rows have
// no Kafka timestamp to stand in for a time field.
func (c *Config) RequireFiles() error {
	const needsTime = "needs event.time; without it a file's rows have an order but no times"
	untimed := c.Event.Time == ""
	rules := []rule{{untimed && c.Event.Dedupe > 0, "event.dedupe", needsTime}}
	for _, t := range c.Targets {
		rules = append(rules,
			rule{untimed && t.Delay > 0, targetKey(t.Name, "delay"), needsTime},
			rule{untimed && t.KnownAt != "", targetKey(t.Name, "known_at"), needsTime},
			rule{untimed && t.Labels != nil, targetKey(t.Name, "labels"), needsTime},
			rule{t.Labels != nil && t.Labels.Time == "", targetKey(t.Name, "labels.time"), "is missing; in a file, a field must say when each label arrived"},
		)
	}
	for i, f := range c.spec.Features {
		key := f.TimedKey()
		rules = append(rules, rule{untimed && key != "", c.specKey(i, key), needsTime})
	}
	return c.firstBroken(rules...)
}

// NamesServers reports whether the config is meant for a live pipeline.
func (c *Config) NamesServers() bool {
	return c.source.written("kafka.brokers") || c.source.written("redis.url")
}

// RequireKafka checks that the config can reach Kafka and read its records.
func (c *Config) RequireKafka() error {
	for _, err := range c.source.unresolved {
		if !strings.HasPrefix(err.Key, "redis.") && !strings.HasPrefix(err.Key, "state.") && !strings.HasPrefix(err.Key, "http.") {
			return err
		}
	}
	k := c.Kafka
	return cmp.Or(c.firstBroken(
		rule{len(k.Brokers) == 0, "kafka.brokers", `is missing; list a broker or more, such as ["localhost:9092"]`},
		rule{c.lacksSchema(k.Input), "kafka.schema_registry", "is missing; give its URL, or kafka.schema_file for bare Avro or Protobuf, or kafka.format: json"},
	), c.firstBroken(c.formatRules("kafka", k.Input, c.keysOf(k.Input))...), c.checkKafkaAccess())
}

// RequireLive checks all that a live pipeline needs.
func (c *Config) RequireLive() error {
	if len(c.source.unresolved) > 0 {
		return c.source.unresolved[0]
	}
	return cmp.Or(
		c.firstBroken(
			rule{c.Name == "", "name", "is missing; a live pipeline needs one, such as card-risk, for its checkpoint and its own topics"},
			rule{!pipelineName.MatchString(c.Name), "name", "goes into topic names, so use up to 200 letters, digits, dots, underscores and hyphens"},
			// An empty variable must not leave /v1/ open.
			rule{c.HTTP.Advertise != "" && c.HTTP.Listen == "", "http.advertise", "needs http.listen, or nothing would answer there"},
			rule{c.source.written("http.token") && !c.HTTP.Token.IsSet(), "http.token", "is empty; give a token or remove the key"},
		),
		c.checkServerTLS(), c.RequireKafka(), c.checkTopics(), c.checkRedisAccess(), c.RequireState(), c.checkOutputNames(), c.checkShards(),
	)
}

// checkTopics makes sure that no topic has two jobs. Targets may share a label
// topic, and it may be the input if a where tells the events from the labels.
func (c *Config) checkTopics() error {
	type use struct{ key, topic, job string }
	uses := []use{
		{"name", c.JournalTopic(), "the journal"},
		{"kafka.input", c.Kafka.Input, "the events to encode"},
		{"kafka.output", c.Kafka.Output, "the encoded events"},
		{"kafka.dead_letter", c.Kafka.DeadLetter, "rejected records"},
	}
	var rules []rule
	timeOn := map[string]string{}
	for _, t := range c.Targets {
		if l := t.Labels; l != nil {
			if !c.LabelsAmongEvents(t.Name) {
				uses = append(uses, use{targetKey(t.Name, "labels.topic"), l.Topic, "labels"})
			}
			section := targetKey(t.Name, "labels")
			rules = append(rules, rule{c.lacksSchema(l.Topic), section + ".schema_file", "is missing; with no kafka.schema_registry, labels need a schema file too"})
			rules = append(rules, c.formatRules(section, l.Topic, topicKeys{l.Format, l.SchemaFile, l.Message})...)
			rules = append(rules, rule{c.LabelsAmongEvents(t.Name) && c.Event.Where == "", targetKey(t.Name, "labels.topic"),
				l.Topic + ` is already the topic for the events to encode; choose another, or say which records are which, ` +
					`as in event.where: 'op in ["c", "r"]' and labels.where: 'op == "u"'`})
			// A record has one place in the merge.
			other, shared := timeOn[l.Topic]
			rules = append(rules, rule{shared && other != l.Time, targetKey(t.Name, "labels.time"),
				"differs from that of another target on the same topic; a record arrives once, so give both the field that says when"})
			timeOn[l.Topic] = l.Time
		}
	}
	jobs := map[string]string{}
	for _, u := range uses {
		switch job := jobs[u.topic]; {
		case u.topic == "":
			return c.Errorf(u.key, "is missing; name the topic for %s", u.job)
		case !topicName.MatchString(u.topic) || u.topic == "." || u.topic == "..":
			return c.Errorf(u.key, "%q is not a topic name; use up to 249 letters, digits, dots, underscores and hyphens", u.topic)
		case job != "" && job != u.job:
			return c.Errorf(u.key, "%s is already the topic for %s; choose another for %s", u.topic, job, u.job)
		}
		jobs[u.topic] = u.job
	}
	return c.firstBroken(rules...)
}

func (c *Config) checkOutputNames() error {
	const cure = "use letters, digits and underscores, and no digit first"
	prefix := c.Kafka.FieldPrefix
	if !avroname.Valid(prefix) {
		return c.Errorf("kafka.field_prefix", "%q cannot begin an Avro field name; %s", prefix, cure)
	}
	for i, f := range c.spec.Features {
		if !avroname.Valid(f.Name) && !f.Hidden {
			return c.Errorf(c.specKey(i, "name"), "the output field %q is not an Avro name; %s", f.Name, cure)
		}
		for _, column := range c.spec.ColumnsOf(f) {
			if column == prefix+"_as_of" || column == prefix+"_late" {
				return c.Errorf(c.specKey(i, "name"), "%s is added to every record; rename the feature or change kafka.field_prefix", column)
			}
		}
	}
	return nil
}

// checkShards refuses what a shard cannot compute from its own partitions alone.
func (c *Config) checkShards() error {
	if c.Shards == 1 {
		return c.firstBroken(rule{c.Kafka.Partitioner != "" && c.PartitionedBy == "", "kafka.partitioner",
			"needs partitioned_by, the field whose text is each record's key"})
	}
	if c.PartitionedBy == "" {
		return c.Errorf("shards", "needs partitioned_by, the field that the input topic is keyed by")
	}
	err := c.spec.CheckSplit(c.PartitionedBy)
	if fault, ok := errors.AsType[*encoder.SpecError](err); ok {
		const orChain = ", or compute it in a second pipeline fed through kafka.output_key"
		fault.Problem += "; " + map[string]string{
			"by":        "add it" + orChain,
			"read_by":   "change it" + orChain,
			"kind":      "use count or mean" + orChain,
			"smoothing": "give a number, such as 10",
			"prior":     "fix it, as in prior: 0.01" + orChain,
		}[fault.Key]
	}
	return c.Locate(err)
}
