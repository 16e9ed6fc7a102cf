package session

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Transactor is a transactional [kafka.Writer], or a simulation of one.
type Transactor interface {
	Write(ctx context.Context, groups ...[]*kgo.Record) error
}

// commit is one entry on its way to Kafka.
type commit struct {
	entry *journal.Entry
	batch *step.Batch
	tally step.Tally
	began time.Time
	// mostBytes is the limit that the step was taken under.
	mostBytes int
	// nextAt is the journal offset after the entry, once it has committed.
	nextAt int64
}

// commitDone is the event of a commit that has succeeded or failed.
type commitDone struct {
	job  *commit
	took time.Duration
	err  error
}

// committer writes entries with their output, one at a time and in order.
type committer struct {
	writer  Transactor
	journal kafka.Partition
	setupAt int64
	// lastErasure is nil before the shard's first.
	lastErasure *journal.ErasureMark
	// outputEnds is past all that this shard has written to each output partition.
	outputEnds []int64
	// failure ends all commits, since each step builds on the one before.
	failure error
}

// commit makes the output, the dead letters and the entry visible together or
// not at all. After a crash or an error it may be either, and the next owner
// learns which from the journal.
func (c *committer) commit(ctx context.Context, job *commit) error {
	if c.failure == nil {
		c.failure = c.write(ctx, job)
	}
	return c.failure
}

func (c *committer) write(ctx context.Context, job *commit) error {
	job.entry.SetupAt = c.setupAt
	job.entry.LastErasure = c.lastErasure
	if len(job.batch.Outputs) > 0 {
		job.entry.OutputFrom = slices.Clone(c.outputEnds)
	}
	line, err := job.entry.Marshal()
	if err != nil {
		return err
	}
	record := &kgo.Record{Topic: c.journal.Topic, Partition: c.journal.Index, Value: line}
	if err := c.writer.Write(ctx, []*kgo.Record{record}, job.batch.Outputs, job.batch.DeadLetters); err != nil {
		return err
	}
	job.nextAt = record.Offset + 1
	c.lastErasure = job.entry.NewestErasure(record.Offset)
	if job.entry.Setup != nil {
		c.setupAt = record.Offset
	}
	for _, r := range job.batch.Outputs {
		c.outputEnds[r.Partition] = r.Offset + 1
	}
	return nil
}
