package resharding

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/internal/partitioner"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

// sampleSize is how many offsets are looked at in each partition.
const sampleSize = 1000

// checkPartitioner tries kafka.partitioner on the input's newest events. If that is
// wrong, a split sends totals to shards that their keys never reach, and nothing fails.
func (r *attempt) checkPartitioner(ctx context.Context) error {
	c := r.Config
	var sampled, misplaced int
	var example *kgo.Record
	err := r.withShard(0, journal.Layout{Shards: 1, InputPartitions: r.report.To.InputPartitions}, func(shard *replica.Shard) error {
		described, err := shard.Describe(ctx, r.Now())
		if err != nil {
			return err
		}
		reader := step.NewMachine(step.Options{Formats: shard.Formats})
		if err := reader.Configure(ctx, described); err != nil {
			return err
		}
		for i, source := range described.Setup.Sources[:described.Setup.InputPartitions] {
			records, err := lastRecords(ctx, shard, source, shard.EndOf(source))
			if err != nil {
				return err
			}
			for _, record := range records {
				key, err := reader.FieldOf(ctx, i, record, c.PartitionedBy)
				if err != nil {
					return err
				}
				if len(key) == 0 {
					continue
				}
				sampled++
				if !r.couldBeIn(key, record.Partition, 1) {
					misplaced++
					example = record
				}
			}
		}
		return nil
	})
	// A wrong partitioner misplaces at least a quarter. A few are some producer's own fault.
	if err != nil || misplaced*10 <= sampled {
		return err
	}
	return c.Errorf("kafka.partitioner", "is %s, but %d of the input's %d newest events, such as %s, are not in the partition that it gives their %s; "+
		"name the one that the producers use, and check that each record's key is that field's text",
		c.Kafka.Partitioner, misplaced, sampled, kafkarecord.Place(example), c.PartitionedBy)
}

// lastRecords returns a sample of those just before an offset.
func lastRecords(ctx context.Context, shard *replica.Shard, source journal.Source, end int64) (all []*kgo.Record, err error) {
	t, err := shard.Topic(ctx, source.Topic)
	if err != nil {
		return nil, err
	}
	for from := max(t.Start[source.Partition], end-sampleSize); from < end; {
		var records []*kgo.Record
		records, from, err = shard.Log.Read(ctx, layout.PartitionOf(source), from, end)
		if err != nil {
			return nil, err
		}
		all = append(all, records...)
	}
	return all, nil
}

// couldBeIn reports whether a key goes to a partition under some count of them, from least to the present one.
func (r *attempt) couldBeIn(key []byte, partition int32, least int) bool {
	for count := r.report.To.InputPartitions; count >= least; count-- {
		if partitioner.Named(r.Config.Kafka.Partitioner).Partition(key, count) == partition {
			return true
		}
	}
	return false
}

// isMoved reports whether a record of the input is in another shard than its key's
// under a layout, for having been placed by another count of partitions.
func (r *attempt) isMoved(record *kgo.Record, under journal.Layout) bool {
	if record.Topic != r.Config.Kafka.Input || len(record.Key) == 0 {
		return false
	}
	least := 1
	if r.report.From.Shards > 1 {
		least = r.report.From.InputPartitions
	}
	home := partitioner.Named(r.Config.Kafka.Partitioner).Partition(record.Key, under.InputPartitions)
	return int(home)%under.Shards != int(record.Partition)%under.Shards && r.couldBeIn(record.Key, record.Partition, least)
}
