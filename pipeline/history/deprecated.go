package history

// This file keeps the released names of recovery and of making topics, which
// belong to the live run and have no use in a command.

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// Log is the part of Kafka that a [Shard] reads. [kafka.Log] is the real one.
//
// Deprecated: only [Shard] uses it.
type Log interface {
	Topic(ctx context.Context, name string) (kafka.Topic, error)
	Read(ctx context.Context, p kafka.Partition, from, end int64) (records []*kgo.Record, next int64, err error)
	OffsetAt(ctx context.Context, p kafka.Partition, at time.Time) (int64, error)
}

// Shard is what is left of one shard's past. Use it for one job, since it
// remembers the topics' offsets as it first saw them.
//
// Deprecated: it reads only Avro, and holds a checkpoint beside its state. Use
// [Servers.Replay], [Servers.Verify], live.Run or inspect.StatusOf.
type Shard struct {
	Config  *config.Config
	Index   int
	Log     Log
	Catalog step.Catalog //nolint:staticcheck // as released
	// Checkpoint is a [statestore.Store]'s Load.
	Checkpoint func(context.Context) (*statestore.Checkpoint, error)
	// SeedPaths lists the snapshot files that the operator has given.
	SeedPaths []string
	Logger    *slog.Logger

	shard replica.Shard
}

// inner copies the fields at each call, since the caller may have set them meanwhile.
func (s *Shard) inner() *replica.Shard {
	s.shard.Config = s.Config
	s.shard.Index = s.Index
	s.shard.Log = s.Log
	s.shard.Formats = s.Catalog.Formats()
	s.shard.Checkpoint = loadedWhole(s.Checkpoint)
	s.shard.SeedPaths = s.SeedPaths
	s.shard.Logger = s.Logger
	return &s.shard
}

// loadedWhole makes a function that loads a checkpoint a [statestore.Source].
type loadedWhole func(context.Context) (*statestore.Checkpoint, error)

func (load loadedWhole) Read(ctx context.Context, use func(statestore.Stream) error) error {
	checkpoint, err := load(ctx)
	if err != nil {
		return err
	}
	if len(checkpoint.Files) > 0 {
		return errHasFiles
	}
	return checkpoint.Read(ctx, use)
}

var errHasFiles = errors.New("part of the checkpoint is in files, which history.Shard cannot read; use Servers.Replay, Servers.Verify or live.Run")

// WithShard calls do with a shard's past.
//
// Deprecated: see [Shard].
func (s *Servers) WithShard(index int, seedPaths []string, do func(*Shard) error) error {
	return s.inner().WithShard(index, seedPaths, func(shard *replica.Shard) error {
		return do(&Shard{
			Config: s.Config, Index: index, Log: shard.Log, Catalog: s.Schemas.Topic, SeedPaths: seedPaths, Logger: shard.Logger,
			Checkpoint: func(ctx context.Context) (*statestore.Checkpoint, error) {
				return statestore.Collect(ctx, shard.Checkpoint)
			},
		})
	})
}

// Describe returns the config as a first entry, which reads every source from its start.
func (s *Shard) Describe(ctx context.Context, now time.Time) (*journal.Entry, error) {
	return s.inner().Describe(ctx, now)
}

// Takeover is a recovered shard, ready for a new owner.
//
// Deprecated: see [Shard].
type Takeover struct {
	// Machine has already applied Setup, which must be committed before any step.
	Machine   *step.Machine
	Setup     *journal.Entry
	JournalID string
	// Redone counts the events that were encoded again, without output.
	Redone int
}

// RecoverOptions is what a new owner brings to its setup.
//
// Deprecated: see [Shard].
type RecoverOptions struct {
	Now    time.Time
	Output journal.Output
	// AcceptLoss goes on from the journal's offsets, with whatever state and input are left.
	AcceptLoss bool
}

// Recover rebuilds the state after the last committed step. The caller must
// have fenced all earlier owners.
func (s *Shard) Recover(ctx context.Context, o RecoverOptions) (*Takeover, error) {
	taken, err := s.inner().Recover(ctx, replica.RecoverOptions{Now: o.Now, Output: o.Output, AcceptLoss: o.AcceptLoss})
	if err != nil {
		return nil, exported(err)
	}
	return &Takeover{Machine: taken.Replica.Machine(), Setup: taken.Setup, JournalID: taken.JournalID, Redone: taken.Redone}, nil
}

// Survey is the end of a shard's journal.
//
// Deprecated: see [Shard].
type Survey struct {
	// Last is the last committed entry and Setup the one in force, or both are nil.
	Last  *journal.Entry
	Setup *journal.Setup
}

// Survey reads the journal's last entry, and visits those from span before it
// up to it. It may run beside an owner.
func (s *Shard) Survey(ctx context.Context, span time.Duration, visit func(*journal.Entry)) (Survey, error) {
	survey, err := s.inner().Survey(ctx, span, visit)
	return Survey(survey), exported(err)
}

// Replay replays one shard, from the last of its seeds if it has any. It
// returns the state if o asks for a snapshot.
func (s *Shard) Replay(ctx context.Context, o ReplayOptions, report *Report) (statestore.Checkpoint, error) {
	if o.WithLabels {
		return statestore.Checkpoint{}, errors.New("labels are joined across all shards; use Servers.Replay")
	}
	r := &replay{shard: s.inner(), options: o, report: report, keys: newKeyShards(s.Config)}
	state, err := r.run(ctx)
	if err != nil || state.Source == nil {
		return statestore.Checkpoint{}, exported(err)
	}
	// A Shard's replicas keep all their rows in memory, so there are no files to close.
	whole, err := statestore.Collect(ctx, state)
	if err != nil {
		return statestore.Checkpoint{}, err
	}
	return *whole, nil
}

// Verify verifies one shard, adding to the report.
func (s *Shard) Verify(ctx context.Context, report *Report) error {
	return exported(verifyShard(ctx, s.inner(), report))
}

// LoadCheckpoints returns each shard's checkpoint. It needs only Redis, and
// state.store if any has files. Those are listed, and not loaded.
//
// Deprecated: use [WithCheckpoints], which does not hold them in memory.
func LoadCheckpoints(ctx context.Context, c *config.Config) ([]statestore.Checkpoint, error) {
	var all []statestore.Checkpoint
	err := WithCheckpoints(ctx, c, func(shards []statestore.Source) error {
		for _, shard := range shards {
			whole, err := statestore.Collect(ctx, shard)
			if err != nil {
				return err
			}
			all = append(all, *whole)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return all, nil
}

// CheckNew refuses a first setup if the output says that this pipeline has run
// before, or that another has, whose events it would produce again.
//
// Deprecated: live.Run and inspect.Check do this themselves.
func (s *Servers) CheckNew(ctx context.Context, setup *journal.Entry) error {
	return s.inner().CheckNew(ctx, setup)
}

// EnsureOutput describes a topic for encoded events, creating it if need be.
//
// Deprecated: live.Run and [Servers.NewToTopic] make their own topics.
func (s *Servers) EnsureOutput(ctx context.Context, topic string, partitions int) (journal.Output, error) {
	return s.inner().EnsureOutput(ctx, topic, partitions)
}

// Ensure describes a topic to write to, creating it if need be with those of
// the settings that the broker allows.
//
// Deprecated: use [kafka.Cluster.Ensure].
func (s *Servers) Ensure(ctx context.Context, topic string, partitions int, settings map[string]string) (journal.Output, error) {
	return s.inner().Ensure(ctx, topic, partitions, settings)
}

// RulesOf returns what a config computes.
//
// Deprecated: only a [Shard] needs it.
func RulesOf(c *config.Config) journal.Rules { return layout.RulesOf(c) }

// PartitionOf names a source's partition.
//
// Deprecated: only a [Shard] needs it.
func PartitionOf(source journal.Source) kafka.Partition { return layout.PartitionOf(source) }

// CheckShards compares the config with the journal's number of partitions.
//
// Deprecated: use inspect.Check.
func CheckShards(c *config.Config, partitions int) error { return layout.CheckShards(c, partitions) }

// CheckPartitions makes sure that each shard has a partition of the input.
//
// Deprecated: use inspect.Check.
func CheckPartitions(c *config.Config, partitions int) error {
	return layout.CheckPartitions(c, partitions)
}

// MissingTopic is the error for an input that does not exist.
//
// Deprecated: use inspect.Check.
func MissingTopic(name string) error { return layout.MissingTopic(name) }

// LostJournal is the error for a pipeline that has run, and whose journal does not say so.
//
// Deprecated: use inspect.Check.
func LostJournal(name, evidence string) error { return layout.LostJournal(name, evidence) }
