package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// TransactionalID names the writer of a pipeline's shard.
func TransactionalID(pipeline string, shard int) string {
	return fmt.Sprintf("%s-shard-%d", pipeline, shard)
}

// runSession takes the shard over, and runs it until something ends that.
func (s *shard) runSession(ctx context.Context) error {
	began := time.Now()
	topics, err := s.describeWritten(ctx)
	if err != nil {
		return err
	}
	if err := s.confirm(ctx); err != nil {
		return err
	}
	// From here on no earlier owner can commit, so the journal is complete.
	writer, err := s.Cluster.NewWriter(ctx, TransactionalID(s.Config.Name, s.index), map[string]int{
		topics.output.Topic: topics.output.MaxBytes, topics.deadLetter.Topic: topics.deadLetter.MaxBytes, topics.journal.Topic: topics.journal.MaxBytes,
	})
	if err != nil {
		return err
	}
	defer writer.Close()
	store, err := s.Store(ctx, s.index)
	if err != nil {
		return err
	}
	taken, err := s.recover(ctx, store, topics.output)
	if err != nil {
		return err
	}
	output, err := s.Cluster.Topic(ctx, topics.output.Topic)
	if err != nil {
		return err
	}
	setup := taken.Setup.Setup
	sources := make([]kafka.Partition, len(setup.Sources))
	for i, source := range setup.Sources {
		sources[i] = history.PartitionOf(source)
	}
	if err := s.CheckNew(ctx, taken.Setup); err != nil {
		return err
	}

	// The setup's number is higher than any earlier owner's, and serves as our epoch in Redis.
	c := &committer{writer: writer, journal: kafka.Partition{Topic: topics.journal.Topic, Index: int32(s.index)}, outputEnds: output.High, setupAt: taken.Setup.SetupAt}
	first := &commit{entry: taken.Setup, batch: new(step.Batch)}
	if c.commit(ctx, first); first.err != nil {
		return first.err
	}
	s.log.Info("running", "entry", taken.Setup.Number, "journal_offset", c.setupAt,
		"categories", taken.Machine.Encoder().Stats().Categories, "redone", taken.Redone, "took", time.Since(began).Round(time.Millisecond))
	maker := &step.Maker{
		Output: topics.output, DeadLetter: topics.deadLetter,
		Router: step.NewRouter(setup.InputPartitions, topics.output.Partitions), Frame: s.Schemas.Framer(ctx, topics.output.Topic),
	}
	saver := newSaver(store, taken.JournalID, taken.Setup.Number, time.Duration(s.Config.Redis.CheckpointEvery), s.log)
	return s.newSession(taken.Machine, sources, maker, c, saver, first).run(ctx)
}

// confirm waits out a rebalance, after which the shard is either still ours or revoked.
func (s *shard) confirm(ctx context.Context) (err error) {
	for range 50 {
		if err = s.group.Confirm(ctx); !errors.As(err, new(*kafka.Transient)) || !kafka.Sleep(ctx, 100*time.Millisecond) {
			break
		}
	}
	return err
}

func (s *shard) recover(ctx context.Context, store *statestore.Store, output journal.Output) (taken *history.Takeover, err error) {
	err = s.WithShard(s.index, s.options.Seeds, func(past *history.Shard) error {
		past.Checkpoint = func(ctx context.Context) (*statestore.Checkpoint, error) {
			saved, err := store.Load(ctx)
			if err != nil && !errors.Is(err, statestore.ErrNewer) {
				err = &kafka.Transient{Err: err}
			}
			return saved, err
		}
		taken, err = past.Recover(ctx, history.RecoverOptions{Now: time.Now(), Output: output, AcceptLoss: s.mayLose})
		return err
	})
	return taken, err
}

// commit is one entry on its way to Kafka.
type commit struct {
	entry *journal.Entry
	batch *step.Batch
	tally step.Tally
	began time.Time

	// nextAt is the journal offset after the entry, once it has committed.
	nextAt int64
	err    error
}

// transactor is a transactional [kafka.Writer], or a simulation of one.
type transactor interface {
	Write(ctx context.Context, groups ...[]*kgo.Record) error
}

// committer writes entries with their output, one at a time and in order.
type committer struct {
	writer  transactor
	journal kafka.Partition
	setupAt int64
	// outputEnds is past all that this shard has written to each output partition.
	outputEnds []int64
}

// commit makes the output, the dead letters and the entry visible together or
// not at all. After a crash or an error it may be either, and the next owner
// learns which from the journal.
func (c *committer) commit(ctx context.Context, job *commit) {
	if job.entry.SetupAt = c.setupAt; len(job.batch.Outputs) > 0 {
		job.entry.OutputFrom = slices.Clone(c.outputEnds)
	}
	record := &kgo.Record{Topic: c.journal.Topic, Partition: c.journal.Index}
	if record.Value, job.err = job.entry.Marshal(); job.err != nil {
		return
	}
	if job.err = c.writer.Write(ctx, []*kgo.Record{record}, job.batch.Outputs, job.batch.DeadLetters); job.err != nil {
		return
	}
	if job.nextAt = record.Offset + 1; job.entry.Setup != nil {
		c.setupAt = record.Offset
	}
	for _, r := range job.batch.Outputs {
		c.outputEnds[r.Partition] = r.Offset + 1
	}
}
