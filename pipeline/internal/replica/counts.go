package replica

import (
	"context"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/statestore"
)

// Resharding is set in a shard that reshard itself is taking over.
type Resharding struct {
	// From goes in its setups.
	From journal.Layout
	// InputPartitions is how many of the input's it knows of.
	InputPartitions int
}

// CheckShards compares the config with a journal that has so many partitions. It may have
// more than there are shards, if the first of those says that it is spare.
func (s *Shard) CheckShards(ctx context.Context, partitions int) error {
	c := s.Config
	if partitions <= c.Shards {
		return layout.CheckShards(c, partitions)
	}
	last, err := s.lastOf(ctx, c.Shards)
	if err != nil {
		return err
	}
	if last.Exists() && last.Setup != nil && last.Setup.IsSpare() {
		return layout.CheckLayout(c, last.Setup)
	}
	return layout.CheckShards(c, partitions)
}

// lastOf returns the last entry in a partition of the journal, if it has one.
func (s *Shard) lastOf(ctx context.Context, index int) (Entry, error) {
	j, err := s.journalOf(ctx, index)
	if err != nil {
		return Entry{}, err
	}
	return j.Last(ctx)
}

// journalOf returns another partition of the journal, only to read its entries.
func (s *Shard) journalOf(ctx context.Context, index int) (*Journal, error) {
	other := &Shard{Config: s.Config, Index: index, Log: s.Log, Logger: s.Logger, Checkpoint: noCheckpoint{}, topics: s.topics}
	// Those may have a setup that has been trimmed.
	if s.Sibling != nil {
		sibling := s.Sibling(index)
		other.Checkpoint = sibling.Checkpoint
		other.FileStore = sibling.FileStore
	}
	return other.openPartition(ctx)
}

// checkFirstShard keeps a shard from beginning in a partition that has been added to
// the journal. It would produce again the events that another shard has.
func (r *recovery) checkFirstShard(ctx context.Context) error {
	s := r.shard
	if s.Index == 0 || s.Resharding != nil {
		return nil
	}
	j, err := s.journalOf(ctx, 0)
	if err != nil {
		return err
	}
	last, err := j.Last(ctx)
	if err != nil || !last.Exists() {
		return err
	}
	setup, err := j.SetupOf(ctx, last)
	if err != nil {
		return err
	}
	return layout.CheckLayout(s.Config, setup.Setup)
}

// Tail is the end of a journal partition.
type Tail struct {
	// Last is the last entry and Setup the one in force after it, or neither exists.
	Last, Setup Entry
}

// Tail reads the shard's, whatever count of shards the config has. If reshard is the
// owner, which has fenced all others, it waits for their last transaction to end.
func (s *Shard) Tail(ctx context.Context) (Tail, error) {
	j, err := s.openPartition(ctx)
	if err != nil {
		return Tail{}, err
	}
	if s.Resharding != nil {
		j.End = j.high
	}
	last, err := j.Last(ctx)
	if err != nil || !last.Exists() {
		return Tail{}, err
	}
	setup, err := j.SetupOf(ctx, last)
	return Tail{last, setup}, err
}

type noCheckpoint struct{}

func (noCheckpoint) Read(context.Context, func(statestore.Stream) error) error {
	return statestore.ErrNone
}

// CheckBeginnings is [Journal.CheckBeginning] for each shard that the pipeline has ever had.
func (s *Shard) CheckBeginnings(ctx context.Context) error {
	t, err := s.Topic(ctx, s.Config.JournalTopic())
	if err != nil {
		return err
	}
	for index := range t.High {
		j, err := s.journalOf(ctx, index)
		if err != nil {
			return err
		}
		if err := j.CheckBeginning(ctx); err != nil {
			return err
		}
	}
	return nil
}
