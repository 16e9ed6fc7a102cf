package history

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// CheckShards compares the config with the journal's number of partitions.
func CheckShards(c *config.Config, partitions int) error {
	if partitions == c.Shards {
		return nil
	}
	return c.Errorf("shards", "is %d, but journal %s has %d partitions, one per shard, and another count would split a key's totals; "+
		"keep %[3]d, or start a pipeline with a new name and output topic, from a backfill's seed", c.Shards, c.JournalTopic(), partitions)
}

// RulesOf returns what a config computes.
func RulesOf(c *config.Config) journal.Rules {
	rules := journal.Rules{Spec: c.Spec(), OnMissingField: c.Kafka.OnMissingField, OutputKey: c.Kafka.OutputKey, FieldPrefix: c.Kafka.FieldPrefix}
	for _, target := range rules.Spec.Targets {
		if target.Stream == nil {
			continue
		}
		if rules.LabelTopics == nil {
			rules.LabelTopics = map[string]string{}
		}
		rules.LabelTopics[target.Name] = c.LabelTopic(target.Name)
	}
	return rules
}

// InputsOf lists the topics that a config reads: the events', then the labels'.
func InputsOf(c *config.Config) []string {
	return append([]string{c.Kafka.Input}, slices.Compact(slices.Sorted(maps.Values(RulesOf(c).LabelTopics)))...)
}

// Describe returns the config as a first entry, which reads every source from its start.
func (s *Shard) Describe(ctx context.Context, now time.Time) (*journal.Entry, error) {
	c := s.Config
	setup := &journal.Setup{
		Rules: RulesOf(c), Times: journal.Times(c.Times()),
		Wait: time.Duration(c.Order.Wait), MaxAhead: time.Duration(c.Order.MaxAhead), RejectLate: c.Order.Late == "reject",
		Shard: s.Index, Shards: c.Shards, Origin: journal.Origin{Entry: 1},
	}
	e := &journal.Entry{Number: 1, Now: now.UnixMicro(), Setup: setup}
	for i, name := range InputsOf(c) {
		t, err := s.topic(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(t.Start) == 0 {
			return nil, MissingTopic(name)
		}
		if i == 0 {
			setup.InputPartitions = len(t.Start)
		}
		for p, start := range t.Start {
			if i > 0 || p%c.Shards == s.Index {
				setup.Sources = append(setup.Sources, journal.Source{Topic: name, TopicID: t.ID, Partition: int32(p), Labels: i > 0})
				e.Read = append(e.Read, start)
			}
		}
	}
	return e, CheckPartitions(c, setup.InputPartitions)
}

// MissingTopic is the error for an input that does not exist.
func MissingTopic(name string) error {
	return fmt.Errorf("topic %s does not exist; check its name in the config, or create it, for example with streamenc publish", name)
}

// CheckPartitions makes sure that each shard has a partition of the input.
func CheckPartitions(c *config.Config, partitions int) error {
	if partitions >= c.Shards {
		return nil
	}
	return c.Errorf("shards", "is %d, but topic %s has only %d partitions; use at most that many", c.Shards, c.Kafka.Input, partitions)
}

// checkLayout refuses the changes that no state, however made, can follow.
func checkLayout(c *config.Config, old, next *journal.Setup) error {
	const startOver = "change it back, or start a pipeline with a new name and output topic, from a seed"
	switch {
	case !old.Reads(c.Kafka.Input):
		return c.Errorf("kafka.input", "is %s, but this pipeline has been reading %s; %s", c.Kafka.Input, old.Sources[0].Topic, startOver)
	case old.Spec.Time != next.Spec.Time:
		return c.Errorf("event.time", "was %q when the totals were kept; %s", old.Spec.Time, startOver)
	case old.Times.Unit != "" && old.Times.Unit != next.Times.Unit:
		return c.Errorf("event.time_unit", "was %s when the totals were kept; %s", old.Times.Unit, startOver)
	case old.Times.Zone != next.Times.Zone:
		return c.Errorf("event.time_zone", "was %q when the totals were kept; %s", old.Times.Zone, startOver)
	case c.Shards > 1 && old.InputPartitions != next.InputPartitions:
		return fmt.Errorf("topic %s had %d partitions and now has %d, so its keys have moved between shards and their totals would be split; "+
			"start a pipeline with a new name and output topic, from a backfill's seed", c.Kafka.Input, old.InputPartitions, next.InputPartitions)
	}
	return nil
}

// checkFeatures refuses a config that needs totals that were not kept.
func checkFeatures(c *config.Config, old encoder.Spec) error {
	change, refused := errors.AsType[*encoder.ChangeError](old.CheckChange(c.Spec()))
	if !refused {
		return nil
	}
	const seedIt = "make a snapshot with this config (replay or backfill, with --snapshot) and run with --seed"
	if at := slices.IndexFunc(c.Spec().Features, func(f encoder.Feature) bool { return f.Name == change.Feature }); at >= 0 {
		return c.Errorf(fmt.Sprintf("features[%d]", at), "%v; to start it warm, %s; or give it start_empty: true", change, seedIt)
	}
	return c.Errorf("event", "%v; change it back, or %s", change, seedIt)
}

// carryPositions makes e go on from where an earlier setup's sources were read
// to. If some cannot, it moves them to what Kafka has and returns the gap.
func (s *Shard) carryPositions(ctx context.Context, e *journal.Entry, old *journal.Setup, read []int64) (lost, err error) {
	for i, source := range e.Setup.Sources {
		was := old.Find(source)
		if was < 0 {
			continue
		}
		t, err := s.topic(ctx, source.Topic)
		if err != nil {
			return nil, err
		}
		switch start, high := t.Start[source.Partition], t.High[source.Partition]; {
		case old.Sources[was].TopicID != source.TopicID:
			lost = gap("topic %s was deleted and recreated, so any records not yet read from it are gone", source.Topic)
		case read[was] < start:
			lost = gap("retention took offsets %d to %d of %v before they were read", read[was], start-1, source)
		case read[was] > high:
			lost, e.Read[i] = gap("%v was read to offset %d, but now ends at %d: the broker has lost records", source, read[was], high), high
		default:
			e.Read[i] = read[was]
		}
	}
	return lost, nil
}
