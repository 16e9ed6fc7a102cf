package live

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// prepareTopics checks the inputs, notes their ends if the run is to stop
// there, and creates the journal. The group needs that to exist.
func (in *instance) prepareTopics(ctx context.Context) error {
	c := in.Config
	ends := map[string][]int64{}
	for _, name := range history.InputsOf(c) {
		t, err := in.Cluster.Topic(ctx, name)
		if errors.Is(err, kafka.ErrNoTopic) {
			err = history.MissingTopic(name)
		}
		if err != nil {
			return err
		}
		ends[name] = t.Stable
	}
	if in.options.UntilEnd {
		in.ends = ends
	}
	if err := history.CheckPartitions(c, len(ends[c.Kafka.Input])); err != nil {
		return err
	}
	identity, err := in.Cluster.Ensure(ctx, c.JournalTopic(), c.Shards,
		map[string]string{"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}, nil)
	if err != nil {
		return err
	}
	in.journalID = identity.ID
	return history.CheckShards(c, identity.Partitions)
}

// watchJournal returns when ctx ends, or with an error once the journal is no
// longer the one prepared. The group shares out the journal's partitions, so
// without them every instance would stand by in silence.
func (in *instance) watchJournal(ctx context.Context) error {
	// One broker may be behind the others, so a single answer is not enough.
	const enough = 3
	for strikes := 0; kafka.Sleep(ctx, time.Second); {
		now, err := in.Cluster.Identify(ctx, in.Config.JournalTopic())
		if errors.Is(err, kafka.ErrNoTopic) || (err == nil && now.ID != in.journalID) {
			if strikes++; strikes == enough {
				return history.LostJournal(in.Config.Name, "its journal has just been deleted")
			}
		} else if strikes = 0; err == nil && now.Partitions != in.Config.Shards {
			return history.CheckShards(in.Config, now.Partitions)
		}
	}
	return nil
}

// written describes the topics that a session writes.
type written struct {
	output, deadLetter, journal journal.Output
}

// deadLetterRoom is what a dead letter's headers may add to a record.
const deadLetterRoom = 4096

// describeWritten creates the output and the dead-letter topic if need be.
func (in *instance) describeWritten(ctx context.Context) (w written, err error) {
	c := in.Config
	input, err := in.Cluster.Identify(ctx, c.Kafka.Input)
	if errors.Is(err, kafka.ErrNoTopic) {
		err = history.MissingTopic(c.Kafka.Input)
	}
	if err != nil {
		return w, err
	}
	if w.output, err = in.EnsureOutput(ctx, c.Kafka.Output, input.Partitions); err != nil {
		return w, err
	}
	// Any record that the input took should fit whole, if we may see that limit.
	most, _ := in.Cluster.MaxBytes(ctx, c.Kafka.Input)
	settings := map[string]string{"max.message.bytes": strconv.Itoa(max(most, w.output.MaxBytes) + deadLetterRoom)}
	if w.deadLetter, err = in.Ensure(ctx, c.Kafka.DeadLetter, 1, settings); err != nil {
		return w, err
	}
	w.journal.Topic = c.JournalTopic()
	if _, err = in.Cluster.Identify(ctx, w.journal.Topic); errors.Is(err, kafka.ErrNoTopic) {
		err = history.LostJournal(c.Name, "its journal has just been deleted")
	}
	if err == nil {
		w.journal.MaxBytes, err = in.Cluster.MaxBytes(ctx, w.journal.Topic)
	}
	return w, err
}

// checkInputs returns a transient error if a topic is no longer as the setup
// has it, so that recovery takes up the new partitions or says why it cannot.
func (in *instance) checkInputs(ctx context.Context, setup *journal.Setup) error {
	for i, source := range setup.Sources {
		if i+1 < len(setup.Sources) && setup.Sources[i+1].Topic == source.Topic {
			continue
		}
		partitions := int(source.Partition) + 1
		if !source.Labels {
			partitions = setup.InputPartitions
		}
		now, err := in.Cluster.Identify(ctx, source.Topic)
		if errors.Is(err, kafka.ErrNoTopic) || (err == nil && (now.ID != source.TopicID || now.Partitions > partitions)) {
			return &kafka.Transient{Err: fmt.Errorf("topic %s was deleted, recreated or given more partitions", source.Topic)}
		}
	}
	return nil
}
