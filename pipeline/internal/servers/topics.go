package servers

import (
	"context"
	"errors"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// InputEnds returns, by topic, where each partition that the config reads ends
// for a read_committed reader. It fails if the inputs cannot serve the config.
func (s *Servers) InputEnds(ctx context.Context) (map[string][]int64, error) {
	ends := map[string][]int64{}
	for _, name := range layout.InputsOf(s.Config) {
		t, err := s.Cluster.Topic(ctx, name)
		if errors.Is(err, kafka.ErrNoTopic) {
			return nil, layout.MissingTopic(name)
		}
		if err != nil {
			return nil, err
		}
		ends[name] = t.Stable
	}
	return ends, layout.CheckPartitions(s.Config, len(ends[s.Config.Kafka.Input]))
}

// EnsureJournal creates the journal if need be, and returns its topic ID.
func (s *Servers) EnsureJournal(ctx context.Context) (string, error) {
	keepAll := map[string]string{"retention.ms": "-1", "retention.bytes": "-1", "cleanup.policy": "delete"}
	identity, err := s.Cluster.Ensure(ctx, s.Config.JournalTopic(), s.Config.Shards, keepAll, nil)
	if err != nil {
		return "", err
	}
	return identity.ID, s.CheckShards(ctx, identity.Partitions)
}

// WatchJournal returns when ctx ends, or with an error once the journal is no
// longer the one with the ID. The group shares out the journal's partitions, so
// without them every instance would stand by in silence.
func (s *Servers) WatchJournal(ctx context.Context, id string) error {
	// One broker may be behind the others, so a single answer is not enough.
	const enough = 3
	misses := 0
	partitions := s.Config.Shards
	for retry.Sleep(ctx, time.Second) {
		now, err := s.Cluster.Identify(ctx, s.Config.JournalTopic())
		if errors.Is(err, kafka.ErrNoTopic) || (err == nil && !layout.SameTopic(id, now.ID)) {
			misses++
			if misses == enough {
				return s.journalDeleted()
			}
			continue
		}
		misses = 0
		if err != nil {
			continue
		}
		id = layout.BestID(id, now.ID)
		if now.Partitions == partitions {
			continue
		}
		err = s.CheckShards(ctx, now.Partitions)
		if err == nil {
			partitions = now.Partitions
		} else if ctx.Err() == nil && !kafka.IsTransient(err) {
			return err
		}
	}
	return nil
}

func (s *Servers) journalDeleted() error {
	return layout.LostJournal(s.Config.Name, "its journal has just been deleted")
}

// EnsureWritten creates the output and the dead-letter topic if need be.
func (s *Servers) EnsureWritten(ctx context.Context) (w layout.Written, err error) {
	c := s.Config
	input, err := s.Cluster.Identify(ctx, c.Kafka.Input)
	if errors.Is(err, kafka.ErrNoTopic) {
		return w, layout.MissingTopic(c.Kafka.Input)
	}
	if err != nil {
		return w, err
	}
	if w.Output, err = s.EnsureOutput(ctx, c.Kafka.Output, input.Partitions); err != nil {
		return w, err
	}
	deadLetter := sizedTopic{name: c.Kafka.DeadLetter, partitions: 1, holds: layout.InputsOf(c), room: recordRoom}
	if w.DeadLetter, err = s.ensureSized(ctx, deadLetter); err != nil {
		return w, err
	}
	w.Journal.Topic = c.JournalTopic()
	_, err = s.Cluster.Identify(ctx, w.Journal.Topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		return w, s.journalDeleted()
	}
	if err != nil {
		return w, err
	}
	w.Journal.MaxBytes, err = s.Cluster.MaxBytes(ctx, w.Journal.Topic)
	return w, err
}

// EnsureOutput describes a topic for encoded events, creating it if need be.
func (s *Servers) EnsureOutput(ctx context.Context, topic string, partitions int) (journal.Output, error) {
	return s.ensureSized(ctx, sizedTopic{
		name:       topic,
		partitions: partitions,
		// An output keeps its input's timestamp, however wrong.
		optional: map[string]string{"message.timestamp.after.max.ms": "9223372036854775807"},
		holds:    []string{s.Config.Kafka.Input},
		room:     recordRoom + columnRoom*len(s.Config.Spec().Columns()),
	})
}

// Ensure describes a topic to write to, creating it if need be with those of
// the settings that the broker allows.
func (s *Servers) Ensure(ctx context.Context, topic string, partitions int, settings map[string]string) (journal.Output, error) {
	identity, err := s.Cluster.Ensure(ctx, topic, partitions, nil, settings)
	if err != nil {
		return journal.Output{}, err
	}
	most, err := s.Cluster.MaxBytes(ctx, topic)
	return journal.Output{Topic: topic, Partitions: identity.Partitions, MaxBytes: most}, err
}
