package resharding

import (
	"context"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// level is how far the furthest shards have got. Bringing the others there does not
// move it, so each attempt finds the same.
type level struct {
	clock *int64
	// labels has the position in each partition of a label topic.
	labels map[kafka.Partition]int64
}

func (r *attempt) findLevel() level {
	l := level{labels: map[kafka.Partition]int64{}}
	for _, tail := range r.tails[:r.layout().Shards] {
		if !tail.Last.Exists() {
			continue
		}
		if clock := tail.Last.Clock; clock != nil && (l.clock == nil || *clock > *l.clock) {
			l.clock = clock
		}
		for i, source := range tail.Setup.Setup.Sources {
			if p := layout.PartitionOf(source); source.Labels {
				l.labels[p] = max(l.labels[p], tail.Last.Read[i])
			}
		}
	}
	return l
}

// reach encodes the shard's events from before the level's clock, which would be late
// after a merge, and reads the labels that any other shard has.
func (o *owner) reach(ctx context.Context, l level) error {
	o.inbox.HoldFrom(math.MinInt64)
	if l.clock != nil {
		o.inbox.HoldFrom(*l.clock)
	}
	ends := make([]int64, len(o.setup.Sources))
	for i, source := range o.setup.Sources {
		ends[i] = o.shard.EndOf(source)
		if source.Labels {
			// After an accepted loss, the topic may no longer reach that far.
			ends[i] = min(ends[i], l.labels[layout.PartitionOf(source)])
		}
		o.inbox.EndAt(i, ends[i])
	}
	limits := layout.StepLimits(o.Config, stepBytes)
	limits.Held = math.MaxInt64
	if err := o.stepUntilIdle(ctx, ends, limits); err != nil {
		return err
	}
	// Nothing more will be released, so only the limits on reading ahead hold the labels up.
	for i, source := range o.setup.Sources {
		if !source.Labels {
			o.inbox.EndAt(i, 0)
		}
	}
	if err := o.stepUntilIdle(ctx, ends, step.Limits{Records: math.MaxInt32, Bytes: math.MaxInt, Held: math.MaxInt64}); err != nil {
		return err
	}
	return o.warnOfMoved(ctx)
}

// stepUntilIdle stops each partition at its first moved key, whose totals are in another shard.
func (o *owner) stepUntilIdle(ctx context.Context, ends []int64, limits step.Limits) error {
	for {
		if err := o.refill(ctx, ends, o.isOthers); err != nil {
			return err
		}
		if stepped, err := o.step(ctx, limits); !stepped {
			return err
		}
	}
}

func (o *owner) isOthers(record *kgo.Record) bool { return o.isMoved(record, o.setup.Layout()) }

// warnOfMoved looks for events that the shard encoded before it noticed the added partitions.
func (o *owner) warnOfMoved(ctx context.Context) error {
	if o.setup.InputPartitions == o.report.To.InputPartitions {
		return nil
	}
	owned, err := o.lastOwnersSetup(ctx)
	if err != nil || !owned.Exists() {
		return err
	}
	moved := 0
	for i, source := range o.setup.Sources {
		at := owned.Setup.Find(source)
		if source.Labels || at < 0 {
			continue
		}
		records, err := lastRecords(ctx, o.shard, source, o.machine.Read()[i])
		if err != nil {
			return err
		}
		for _, record := range records {
			// Earlier ones were read before the partitions were added, or that owner would have refused.
			if (len(owned.Read) <= at || record.Offset >= owned.Read[at]) && o.isOthers(record) {
				moved++
			}
		}
	}
	for record := range o.machine.HeldRecords {
		if o.isOthers(record) {
			moved--
		}
	}
	if moved <= 0 {
		return nil
	}
	outcome := "from now on they count in their keys' totals"
	if o.setup.HasOthersKeys() {
		outcome = "since the shards began from one seed, their keys' totals will lack them until the pipeline is seeded again"
	}
	o.shard.Logger.Warn("events of moved keys were encoded in this shard before it stopped, so their values lack their keys' history; "+outcome, "at_least", moved)
	return nil
}

// lastOwnersSetup returns the last that a run wrote, if there is one. If that has been trimmed, it has no positions.
func (o *owner) lastOwnersSetup(ctx context.Context) (replica.Entry, error) {
	j, err := o.shard.OpenJournal(ctx)
	setup := o.tails[o.shard.Index].Setup
	for err == nil && setup.Setup.Resharding != nil {
		if setup.Number <= 1 {
			return replica.Entry{}, nil
		}
		setup, err = j.SetupBefore(ctx, setup)
	}
	if replica.IsGap(err) {
		return replica.Entry{Entry: &journal.Entry{Setup: o.setup}}, nil
	}
	return setup, err
}
