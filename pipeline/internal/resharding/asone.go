package resharding

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// idleGap is the pause after a step that found little or nothing to do.
const idleGap = 20 * time.Millisecond

// runAsOne takes up the added partitions, and encodes every record that another count of them has placed.
func (r *attempt) runAsOne(ctx context.Context) error {
	from, to := r.report.From, r.report.To
	var settle time.Duration
	if from.InputPartitions != to.InputPartitions {
		settle = DefaultSettle
	}
	if r.options.Settle != nil {
		settle = *r.options.Settle
	}
	// One shard takes up partitions by itself, so any count may have placed its unread records.
	mayHaveMoved := from.InputPartitions != to.InputPartitions || from.Shards == 1 || settle > 0
	return r.withOwner(ctx, 0, journal.Layout{Shards: 1, InputPartitions: to.InputPartitions}, func(o *owner) error {
		if to.Shards == 1 || !mayHaveMoved {
			return nil
		}
		r.Logger.Info("running as one shard, until the keys have moved", "at_least", settle)
		return o.passChange(ctx, settle)
	})
}

// passChange runs as a session would, with the same waits. It ends once it has read all that
// was written within settle, and holds no moved key's record of those.
func (o *owner) passChange(ctx context.Context, settle time.Duration) error {
	partitions := layout.PartitionsOf(o.setup)
	limits := layout.StepLimits(o.Config, stepBytes)
	// change has, by source, an offset from which every producer knew of all partitions.
	var change []int64
	for change == nil || !o.isPast(change) {
		probe := merge.Probe{Asked: o.moment()}
		high := o.Cluster.Ends(ctx, partitions, false)
		stable := o.Cluster.Ends(ctx, partitions, true)
		probe.Answered = o.moment()
		for i := range partitions {
			probe.Watermarks = append(probe.Watermarks, merge.Watermark{High: high[i], Stable: stable[i]})
		}
		for _, source := range o.inbox.Observe(probe) {
			o.shard.Logger.Warn("going on without a partition that is unreachable or behind an open transaction; its records may be late", "partition", partitions[source].String())
		}
		if change == nil && probe.Asked >= settle && slices.Min(high) >= 0 {
			change = high
		}
		if err := o.refill(ctx, stable, func(*kgo.Record) bool { return false }); err != nil {
			return err
		}
		if _, err := o.step(ctx, limits); err != nil {
			return err
		}
		if !o.hasBacklog() && !o.Sleep(ctx, idleGap) {
			return ctx.Err()
		}
	}
	return nil
}

func (o *owner) hasBacklog() bool {
	const records = 1000
	var lag int64
	for i := range o.setup.Sources {
		lag += o.inbox.Lag(i)
	}
	return lag > records
}

// isPast goes by the input alone. Its partitions are the first sources, in order.
func (o *owner) isPast(change []int64) bool {
	for i, read := range o.machine.Read()[:o.setup.InputPartitions] {
		if read < change[i] {
			return false
		}
	}
	// A key that has moved within one shard counts too, since the next resharding could part its two partitions.
	partitions := o.report.To.InputPartitions
	finest := journal.Layout{Shards: partitions, InputPartitions: partitions}
	for record := range o.machine.HeldRecords {
		if o.isMoved(record, finest) && record.Offset < change[record.Partition] {
			return false
		}
	}
	return true
}
