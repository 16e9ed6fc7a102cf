package resharding

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// plan finds the two layouts, and refuses all that it can before anything is written.
func (r *attempt) plan(ctx context.Context) error {
	c := r.Config
	ends, err := r.InputEnds(ctx)
	if err != nil {
		return err
	}
	if err := r.readTails(ctx); err != nil {
		return err
	}
	r.report.To = journal.Layout{Shards: c.Shards, InputPartitions: len(ends[c.Kafka.Input])}
	r.report.From = r.layout()
	unfinished := slices.IndexFunc(r.tails, func(t replica.Tail) bool { return t.Setup.Exists() && t.Setup.Setup.Resharding != nil })
	if unfinished >= 0 {
		r.report.From = *r.tails[unfinished].Setup.Setup.Resharding
	}
	from, to := r.report.From, r.report.To
	// One shard takes up new partitions by itself.
	differs := from != to && max(from.Shards, to.Shards) > 1
	r.report.Needed = differs || unfinished >= 0 || r.hasUnclaimedPartition()
	if !r.report.Needed {
		return nil
	}
	if err := r.checkConfig(); err != nil {
		return err
	}
	if err := r.foresee(ctx); err != nil {
		return err
	}
	return r.checkPartitioner(ctx)
}

// hasUnclaimedPartition reports whether somebody has given the journal one that is no shard's.
func (r *attempt) hasUnclaimedPartition() bool {
	return slices.ContainsFunc(r.tails[r.layout().Shards:], func(t replica.Tail) bool { return !t.Last.Exists() })
}

func (r *attempt) readTails(ctx context.Context) error {
	c := r.Config
	identity, err := r.Cluster.Identify(ctx, c.JournalTopic())
	if errors.Is(err, kafka.ErrNoTopic) {
		return fmt.Errorf("there is no journal %s, so there is nothing to reshard; check the config's name, or just run a new pipeline with the count that you want", c.JournalTopic())
	}
	if err != nil {
		return err
	}
	r.tails = make([]replica.Tail, identity.Partitions)
	for index := range r.tails {
		err := r.WithShard(index, nil, func(shard *replica.Shard) (err error) {
			if len(r.writers) > 0 {
				shard.Resharding = &replica.Resharding{From: r.report.From}
			}
			r.tails[index], err = shard.Tail(ctx)
			return err
		})
		if err != nil {
			return err
		}
	}
	if !r.tails[0].Last.Exists() {
		return fmt.Errorf("shard 0 has never run, so journal %s does not say how the keys are divided; run the pipeline with shards: %d first", c.JournalTopic(), identity.Partitions)
	}
	return nil
}

func (r *attempt) checkConfig() error {
	c := r.Config
	if c.Kafka.Partitioner == "" {
		return c.Errorf("kafka.partitioner", "is missing, and reshard must know to which partition each key goes; give the producers', java or librdkafka, and partitioned_by")
	}
	if err := c.Spec().CheckSplit(c.PartitionedBy); err != nil {
		return c.Errorf("features", "%v; its totals cannot be moved between shards, so reshard without it, and add it afterwards", err)
	}
	return nil
}

// foresee finds a shard that could not be recovered.
func (r *attempt) foresee(ctx context.Context) error {
	now := r.layout()
	for index := range now.Shards {
		err := r.withShard(index, now, func(shard *replica.Shard) error {
			_, err := shard.Foresee(ctx, r.Now())
			return err
		})
		// The recovery itself has the last word, and with the loss accepted only it can tell what is left.
		if err != nil && !kafka.IsTransient(err) && (!r.options.AcceptStateLoss || errors.As(err, new(*config.Error))) {
			return err
		}
	}
	return nil
}

// checkStopped waits out the session of an instance that has just died.
func (r *attempt) checkStopped(ctx context.Context) error {
	const margin, longest = time.Second, 30 * time.Second
	group := layout.OwnersGroup(r.Config.Name)
	deadline := r.Now().Add(min(time.Duration(r.Config.Kafka.SessionTimeout)+margin, longest))
	for {
		running, err := r.Cluster.HasMembers(ctx, group)
		if !running {
			return err
		}
		if r.Now().After(deadline) || !r.Sleep(ctx, 200*time.Millisecond) {
			return fmt.Errorf("pipeline %s is running, since group %s has members; stop all of its instances, standbys too, and try again. "+
				"One that was killed is a member until kafka.session_timeout has passed", r.Config.Name, group)
		}
	}
}
