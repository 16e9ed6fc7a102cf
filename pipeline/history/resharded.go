package history

import (
	"context"
	"errors"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// journalPartitions counts the shards that the pipeline has or once had.
func (s *Servers) journalPartitions(ctx context.Context) (int, error) {
	identity, err := s.Cluster.Identify(ctx, s.Config.JournalTopic())
	if errors.Is(err, kafka.ErrNoTopic) {
		err = nil
	}
	return max(identity.Partitions, s.Config.Shards), err
}

// newestOutput takes a shard's last setup.
func newestOutput(ctx context.Context, shard *replica.Shard, setup *journal.Setup) (journal.Output, error) {
	if !setup.IsSpare() || shard.Sibling == nil {
		return setup.Output, nil
	}
	tail, err := shard.Sibling(0).Tail(ctx)
	if err != nil || !tail.Setup.Exists() {
		return setup.Output, err
	}
	return tail.Setup.Setup.Output, nil
}

// partitionsToReplay includes the shards that have gone if their events are wanted.
func (s *Servers) partitionsToReplay(ctx context.Context, o ReplayOptions) (int, error) {
	if o.Fresh || o.To == nil {
		return s.Config.Shards, nil
	}
	return s.journalPartitions(ctx)
}

// checkBeginning is [replica.Journal.CheckBeginning] for every shard that the live one's state may come from.
func (r *replay) checkBeginning(ctx context.Context, live *journal.Setup) error {
	if err := r.journal.CheckBeginning(ctx); err != nil || live.Origin.Regrouped == nil {
		return err
	}
	return r.shard.CheckBeginnings(ctx)
}

// runFormer gives the events of a shard that a resharding has taken away. The
// shards that are left have started at the same place, or have said that they could not.
func (r *replay) runFormer(ctx context.Context) error {
	r.shard.OfThePast = true
	if err := r.open(ctx); err != nil || !r.last.Exists() {
		return err
	}
	follower, err := r.startFormer(ctx)
	if follower == nil || err != nil {
		return err
	}
	return r.follow(ctx, follower)
}

// startFormer returns nil if the replay starts after the shard had gone.
func (r *replay) startFormer(ctx context.Context) (*replica.Replica, error) {
	first := r.shard.Sibling(0)
	described, err := first.Describe(ctx, time.Now())
	if err != nil {
		return nil, err
	}
	tail, err := first.Tail(ctx)
	if err != nil {
		return nil, err
	}
	o := replica.OverrideOptions{Override: &step.Override{Rules: described.Setup.Rules}, End: r.journal.End, MaxAhead: described.Setup.MaxAhead}
	o.Labels = replica.NewLabelsOf(described, tail.Setup.Setup)
	for i, source := range o.Labels.Sources {
		o.Labels.Ends[i] = first.EndOf(source)
	}
	if r.options.Seed == "" {
		err := r.shard.CheckBeginnings(ctx)
		if replica.IsGap(err) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		return r.journal.StartOverridden(ctx, o)
	}
	seeds, err := r.shard.Seeds(ctx)
	// Any other seed is of the present shards, and so from after this one had gone.
	if err != nil || len(seeds) == 0 || !seeds[0].IsHistory() || seeds[0].Meta.Partitions != 0 {
		return nil, err
	}
	o.From = seeds[0]
	return r.journal.StartOverridden(ctx, o)
}
