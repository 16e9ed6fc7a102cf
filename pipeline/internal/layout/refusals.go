package layout

import (
	"errors"
	"fmt"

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
		"keep the count that the pipeline has, or %s", c.Shards, c.JournalTopic(), partitions, reshardIt)
}

const reshardIt = "stop all instances and run streamenc reshard with this config"

// CheckLayout refuses to go on from a setup with another count of shards, or from the middle of a resharding.
func CheckLayout(c *config.Config, old *journal.Setup) error {
	if old.Resharding != nil {
		return fmt.Errorf("pipeline %s is being resharded; wait for streamenc reshard to finish or, if it has stopped, run it again", c.Name)
	}
	if old.Shards != c.Shards {
		return c.Errorf("shards", "is %d, but the pipeline has %d, and another count would split a key's totals; keep %[2]d, or %[3]s", c.Shards, old.Shards, reshardIt)
	}
	return nil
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

// CheckChange refuses the changes that no state, however made, can follow.
func CheckChange(c *config.Config, old, next *journal.Setup) error {
	const startOver = "change it back, or start a pipeline with a new name and output topic, from a seed"
	switch {
	case !old.Reads(c.Kafka.Input):
		return c.Errorf("kafka.input", "is %s, but this pipeline has been reading %s; %s", c.Kafka.Input, old.Sources[0].Topic, startOver)
	case old.TimeSource() != next.TimeSource():
		return c.Errorf("event.time", "was %q when the totals were kept; %s", old.TimeSource(), startOver)
	case old.Times.Unit != "" && old.Times.Unit != next.Times.Unit:
		return c.Errorf("event.time_unit", "was %s when the totals were kept; %s", old.Times.Unit, startOver)
	case old.Times.Zone != next.Times.Zone:
		return c.Errorf("event.time_zone", "was %q when the totals were kept; %s", old.Times.Zone, startOver)
	case c.Shards > 1 && old.InputPartitions != next.InputPartitions:
		return fmt.Errorf("topic %s had %d partitions and now has %d, so its keys have moved between shards and their totals would be split; "+
			reshardIt, c.Kafka.Input, old.InputPartitions, next.InputPartitions)
	}
	return nil
}

// CheckFeatures refuses a config that needs totals that were not kept.
func CheckFeatures(c *config.Config, old encoder.Spec) error {
	change, refused := errors.AsType[*encoder.ChangeError](old.CheckChange(c.Spec()))
	if !refused {
		return nil
	}
	const seedIt = "make a snapshot with this config (replay or backfill, with --snapshot) and run with --seed"
	if change.Feature != "" {
		problem := fmt.Sprintf("%v; to start it warm, %s; or give it start_empty: true", change, seedIt)
		return c.Locate(&encoder.SpecError{Feature: change.Feature, Problem: problem})
	}
	return c.Errorf("event", "%v; change it back, or %s", change, seedIt)
}

// LostJournal is the error for a pipeline that has run, and whose journal does not say so.
func LostJournal(name, evidence string) error {
	return fmt.Errorf("pipeline %s has run before (%s), but its journal lacks those steps, so it cannot tell which events it has produced; "+
		"start a pipeline with a new name and output topic, from a seed to keep the totals; "+
		"or, to start this one over, delete its Redis keys, its output topic and consumer group %[1]s", name, evidence)
}
