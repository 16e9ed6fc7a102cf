// Package layout says what a config means for a pipeline on Kafka: the topics
// that it reads, the setup that it journals, and the changes that it refuses.
// It does no I/O.
package layout

import (
	"fmt"
	"slices"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// OwnersGroup names the consumer group in which a pipeline's instances share out its shards.
func OwnersGroup(pipeline string) string { return pipeline + "-owners" }

// TransactionalID names the writer of a pipeline's shard.
func TransactionalID(pipeline string, shard int) string {
	return fmt.Sprintf("%s-shard-%d", pipeline, shard)
}

// Written describes the topics that an owner writes.
type Written struct {
	Output, DeadLetter, Journal journal.Output
}

// MaxBytes returns the size of the largest batch that each takes, by name.
func (w Written) MaxBytes() map[string]int {
	sizes := map[string]int{}
	for _, topic := range []journal.Output{w.Output, w.DeadLetter, w.Journal} {
		sizes[topic.Topic] = topic.MaxBytes
	}
	return sizes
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
	for _, topic := range InputsOf(c) {
		from := c.FromOn(topic)
		if from == nil {
			continue
		}
		if rules.From == nil {
			rules.From = map[string]map[string]string{}
		}
		rules.From[topic] = from
	}
	return rules
}

// InputsOf lists the topics that a config reads: the events', then those of only labels.
func InputsOf(c *config.Config) []string {
	var labels []string
	for _, t := range c.Targets {
		if t.Labels != nil && !c.LabelsAmongEvents(t.Name) {
			labels = append(labels, t.Labels.Topic)
		}
	}
	slices.Sort(labels)
	return append([]string{c.Kafka.Input}, slices.Compact(labels)...)
}

// SetupOf returns a new pipeline's setup for a shard, without its sources and its output.
func SetupOf(c *config.Config, shard int) *journal.Setup {
	return &journal.Setup{
		Rules:         RulesOf(c),
		Times:         journal.Times(c.Times()),
		Wait:          time.Duration(c.Order.Wait),
		MaxAhead:      time.Duration(c.Order.MaxAhead),
		RejectLate:    c.Order.Late == "reject",
		WaitingLabels: waitingLabels(c),
		AnyCase:       c.Kafka.OnMissingField == "missing",
		Formats:       formatsOf(c),
		Shard:         shard,
		Shards:        c.Shards,
		Origin:        journal.Origin{Entry: 1},
	}
}

// PartitionOf names a source's partition.
func PartitionOf(source journal.Source) kafka.Partition {
	return kafka.Partition{Topic: source.Topic, Index: source.Partition}
}

// PartitionsOf names those of a setup's sources.
func PartitionsOf(setup *journal.Setup) []kafka.Partition {
	partitions := make([]kafka.Partition, len(setup.Sources))
	for i, source := range setup.Sources {
		partitions[i] = PartitionOf(source)
	}
	return partitions
}
