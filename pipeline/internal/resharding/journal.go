package resharding

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// fence takes every shard's transactional ID, and then reads where each stands.
//
// An instance that starts meanwhile takes an ID back. So the first entry in each partition
// is written under that partition's own ID, and fails then. Once a partition has such
// an entry no instance writes to it, and shard 0's ID may write to all at once.
func (r *attempt) fence(ctx context.Context) (err error) {
	if r.topics, err = r.EnsureWritten(ctx); err != nil {
		return err
	}
	// A writer would not learn of a partition that is added after it. No instance
	// begins in an empty one, since shard 0 says how many shards there are.
	if err := r.Cluster.Grow(ctx, r.Config.JournalTopic(), r.report.To.Shards); err != nil {
		return err
	}
	for shard := range max(len(r.tails), r.report.To.Shards) {
		writer, err := r.NewWriter(ctx, shard, r.topics.MaxBytes())
		if err != nil {
			return err
		}
		r.writers = append(r.writers, writer)
	}
	if err := r.readTails(ctx); err != nil {
		return err
	}
	if len(r.tails) != len(r.writers) {
		return errors.New("the journal's count of partitions has just changed, so another reshard may be running")
	}
	return nil
}

func (r *attempt) closeWriters() {
	for _, writer := range r.writers {
		writer.Close()
	}
}

// claimSpares writes a first entry in each partition from one on, under its own ID.
func (r *attempt) claimSpares(ctx context.Context, from int) error {
	for shard := from; shard < len(r.tails); shard++ {
		if err := r.commit(ctx, shard, r.spare(shard, from)); err != nil {
			return err
		}
	}
	return nil
}

// spare returns the next setup of a partition that is beyond so many shards.
func (r *attempt) spare(partition, shards int) *journal.Entry {
	setup := layout.SetupOf(r.Config, partition)
	setup.Shards = shards
	setup.Resharding = &r.report.From
	e := r.next(partition, setup, nil, nil)
	setup.Origin = journal.Origin{Entry: e.Number}
	return e
}

// next makes a setup the entry after a partition's last.
func (r *attempt) next(shard int, setup *journal.Setup, read []int64, clock *int64) *journal.Entry {
	e := &journal.Entry{Number: 1, Now: r.Now().UnixMicro(), Setup: setup, Read: read, Clock: clock}
	if tail := r.tails[shard]; tail.Last.Exists() {
		e.Number = tail.Last.Number + 1
		e.SetupAt = tail.Setup.Offset
		e.LastErasure = tail.Last.NewestErasure(tail.Last.Offset)
	}
	return e
}

// commit writes a shard's next entry, with the records that it describes.
func (r *attempt) commit(ctx context.Context, shard int, e *journal.Entry, described ...[]*kgo.Record) error {
	record, err := r.recordOf(shard, e)
	if err != nil {
		return err
	}
	if err := r.writers[shard].Write(ctx, append(described, []*kgo.Record{record})...); err != nil {
		return err
	}
	r.committed(shard, e, record)
	return nil
}

// commitSetups writes one in each partition, or none.
func (r *attempt) commitSetups(ctx context.Context, setups []*journal.Entry) (err error) {
	records := make([]*kgo.Record, len(setups))
	for shard, e := range setups {
		if records[shard], err = r.recordOf(shard, e); err != nil {
			return err
		}
	}
	if err := r.writers[0].Write(ctx, records); err != nil {
		return err
	}
	for shard, e := range setups {
		r.committed(shard, e, records[shard])
	}
	return nil
}

func (r *attempt) recordOf(shard int, e *journal.Entry) (*kgo.Record, error) {
	line, err := e.Marshal()
	return &kgo.Record{Topic: r.Config.JournalTopic(), Partition: int32(shard), Value: line}, err
}

func (r *attempt) committed(shard int, e *journal.Entry, record *kgo.Record) {
	tail := &r.tails[shard]
	tail.Last = replica.Entry{Entry: e, Offset: record.Offset}
	if e.Setup != nil {
		tail.Setup = tail.Last
	}
}
