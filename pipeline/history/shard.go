// Package history rebuilds a shard's state by taking its journalled steps
// again. Recovery does that silently; replay and verify do it with somewhere to
// send the output.
package history

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// Log is the part of Kafka that history reads. [kafka.Log] is the real one.
type Log interface {
	Topic(ctx context.Context, name string) (kafka.Topic, error)
	Read(ctx context.Context, p kafka.Partition, from, end int64) (records []*kgo.Record, next int64, err error)
	OffsetAt(ctx context.Context, p kafka.Partition, at time.Time) (int64, error)
}

// Shard is what is left of one shard's past. Use it for one job, since it
// remembers the topics' offsets as it first saw them.
type Shard struct {
	Config  *config.Config
	Index   int
	Log     Log
	Catalog step.Catalog
	// Checkpoint is a [statestore.Store]'s Load.
	Checkpoint func(context.Context) (*statestore.Checkpoint, error)
	// SeedPaths lists the snapshot files that the operator has given.
	SeedPaths []string
	Logger    *slog.Logger

	topics map[string]kafka.Topic
	seeds  []*seed.Seed
}

// GapError means that something needed to rebuild the state is gone.
type GapError struct {
	Problem string
	// Changed means that the input is there, but is not what was first read.
	Changed bool
}

func (e *GapError) Error() string { return e.Problem }

func gap(format string, args ...any) error { return &GapError{Problem: fmt.Sprintf(format, args...)} }

// SeedError means that the state began from a snapshot that was not given.
type SeedError struct {
	Entry  int64
	Digest string
}

func (e *SeedError) Error() string {
	return fmt.Sprintf("at journal entry %d the pipeline took its state from a snapshot (digest %.12s); give that file with --seed", e.Entry, e.Digest)
}

// topic returns a topic with no partitions if it does not exist.
func (s *Shard) topic(ctx context.Context, name string) (kafka.Topic, error) {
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

func (s *Shard) loadSeeds() error {
	for _, path := range s.SeedPaths[len(s.seeds):] {
		loaded, err := seed.Read(path, s.Index, s.Config.Shards)
		if err != nil {
			return err
		}
		s.seeds = append(s.seeds, loaded)
	}
	return nil
}

// checkpoint returns the saved state in the form of a seed, or nil if there is
// none that is whole.
func (s *Shard) checkpoint(ctx context.Context) (*seed.Seed, error) {
	saved, err := s.Checkpoint(ctx)
	switch {
	case errors.Is(err, statestore.ErrNone):
		return nil, nil
	case errors.Is(err, statestore.ErrDamaged):
		s.Logger.Warn("the checkpoint is damaged and will not be used", "error", err)
		return nil, nil
	case err != nil:
		return nil, err
	}
	meta, err := seed.ParseMeta(saved.Meta)
	if err != nil {
		return nil, fmt.Errorf("checkpoint: %w", err)
	}
	return &seed.Seed{Path: "the checkpoint", Meta: meta, Segments: saved.Segments}, nil
}

// readAll returns the partition's committed records in [from, end).
func (s *Shard) readAll(ctx context.Context, p kafka.Partition, from, end int64) (all []*kgo.Record, err error) {
	for from < end {
		var records []*kgo.Record
		if records, from, err = s.Log.Read(ctx, p, from, end); err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// PartitionOf names a source's partition.
func PartitionOf(source journal.Source) kafka.Partition {
	return kafka.Partition{Topic: source.Topic, Index: source.Partition}
}

func timeText(micros int64) string { return time.UnixMicro(micros).UTC().Format(time.RFC3339Nano) }
