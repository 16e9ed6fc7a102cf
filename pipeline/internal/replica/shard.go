// Package replica keeps a copy of one shard's state, by taking the shard's
// journalled steps again.
//
// A [Replica] has three stages:
//
//   - Recover: start from a checkpoint, a seed or nothing. See [Journal.StartFrom].
//   - Follow: redo the entries after that start. See [Replica.Follow].
//   - Promote: take a new setup, and so become the state that an owner steps on
//     from. See [Replica.Promote].
//
// [Shard.Recover] does all three for a new owner. Replay and verify stop at the
// second, and give the steps a sink. Nothing here writes to a server, so a crash
// at any point leaves nothing behind.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// Log is the part of Kafka that a replica reads. [kafka.Log] is the real one.
type Log interface {
	Topic(ctx context.Context, name string) (kafka.Topic, error)
	Read(ctx context.Context, p kafka.Partition, from, end int64) (records []*kgo.Record, next int64, err error)
	OffsetAt(ctx context.Context, p kafka.Partition, at time.Time) (int64, error)
}

// Shard is all that one shard's state can be rebuilt from. Use it for one job,
// since it remembers the topics' offsets as it first saw them.
//
// It has one replica at a time: starting another ends the last, and so does
// [Shard.Close], unless the replica has been detached.
type Shard struct {
	Config     *config.Config
	Index      int
	Log        Log
	Formats    step.Formats
	Checkpoint statestore.Source
	// SeedPaths lists the snapshots that the operator has given. Buckets reaches those that are not local.
	SeedPaths []string
	Buckets   backup.Buckets
	Logger    *slog.Logger
	// OpenFiles returns the place for one replica's sealed rows. If it is nil, they stay in memory.
	OpenFiles func(context.Context) (*logstore.Files, error)
	// FileStore returns where the checkpoint's files are. It is nil if the config has no store.
	FileStore func(context.Context) (logstore.Shard, error)
	// Sibling returns another shard of the pipeline, whose past this one needs after a resharding. It may be nil.
	Sibling func(index int) *Shard
	// Splits, if set, is shared with the other shards of the job.
	Splits *Splits
	// Resharding is nil unless reshard is the owner.
	Resharding *Resharding
	// OfThePast means that the seeds may be from before a resharding, and so of any layout.
	OfThePast bool

	// files is those of the present replica, or nil.
	files  *logstore.Files
	topics map[string]kafka.Topic
	// seeds has the shard's parts of the first seedsOpened of SeedPaths.
	seeds       []*seed.File
	seedsOpened int
	// warnings has those of [Shard.warnOfChange].
	warnings []string
}

// Topic returns a topic's offsets as they were when first asked for. It has no
// partitions if it does not exist.
func (s *Shard) Topic(ctx context.Context, name string) (kafka.Topic, error) {
	if t, known := s.topics[name]; known {
		return t, nil
	}
	t, err := s.Log.Topic(ctx, name)
	if err != nil && !errors.Is(err, kafka.ErrNoTopic) {
		return t, err
	}
	if s.topics == nil {
		s.topics = map[string]kafka.Topic{}
	}
	s.topics[name] = t
	return t, nil
}

// EndOf returns where a source of [Shard.Describe] ends, for a read_committed reader.
func (s *Shard) EndOf(source journal.Source) int64 {
	return s.topics[source.Topic].Stable[source.Partition]
}

// Describe returns the config as a first entry, which reads every source from its start.
func (s *Shard) Describe(ctx context.Context, now time.Time) (*journal.Entry, error) {
	setup := layout.SetupOf(s.Config, s.Index)
	e := &journal.Entry{Number: 1, Now: now.UnixMicro(), Setup: setup}
	for i, name := range layout.InputsOf(s.Config) {
		t, err := s.Topic(ctx, name)
		if err != nil {
			return nil, err
		}
		if len(t.Start) == 0 {
			return nil, layout.MissingTopic(name)
		}
		labels := i > 0
		if !labels && s.Resharding != nil {
			setup.Resharding = &s.Resharding.From
			t.Start = t.Start[:min(len(t.Start), s.Resharding.InputPartitions)]
		}
		if !labels {
			setup.InputPartitions = len(t.Start)
		}
		for p, start := range t.Start {
			if labels || p%setup.Shards == s.Index {
				setup.Sources = append(setup.Sources, journal.Source{Topic: name, TopicID: t.ID, Partition: int32(p), Labels: labels})
				e.Read = append(e.Read, start)
			}
		}
	}
	return e, layout.CheckPartitions(s.Config, setup.InputPartitions)
}

// readAll returns the partition's committed records in [from, end).
func (s *Shard) readAll(ctx context.Context, p kafka.Partition, from, end int64) ([]*kgo.Record, error) {
	var all []*kgo.Record
	for from < end {
		records, next, err := s.Log.Read(ctx, p, from, end)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
		from = next
	}
	return all, nil
}

// TimeText spells a time in microseconds for a message.
func TimeText(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
