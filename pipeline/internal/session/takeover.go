package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// Options is all that a session is given.
type Options struct {
	// Shard is used only during the takeover. Its Checkpoint must be Store, and with
	// a state section its OpenFiles must give files that can be uploaded.
	Shard *replica.Shard
	Store *statestore.Store
	// Writer must have fenced all earlier owners, so that the journal is complete.
	Writer  Transactor
	Cluster Cluster
	Topics  layout.Written
	// FrameOf is as in [step.Batcher].
	FrameOf func(codec.OutputSchema) ([]byte, error)
	// CheckNew may refuse the setup, just before it is committed.
	CheckNew func(context.Context, *journal.Entry) error
	Observer Observer
	// Reopen calls a function with the shard as it is now, on connections of its own. Snapshots need it.
	Reopen func(func(*replica.Shard) error) error
	// Requests may be nil. It must start at the oldest.
	Requests Requests
	// StepSize is that of the owner's last session, or nil.
	StepSize *StepSize

	// Ends, if not nil, has each input's offsets at which the session ends.
	Ends map[string][]int64
	// AcceptLoss goes on even though state or input is gone.
	AcceptLoss bool
	// Kept is from the owner's last session of this shard, or its follower, which must have had the same config.
	Kept Kept
}

// Cluster is what a running session asks of Kafka, besides records. [kafka.Cluster] is the real one.
type Cluster interface {
	Ends(ctx context.Context, partitions []kafka.Partition, stable bool) []int64
	Skip(ctx context.Context, p kafka.Partition, from int64) (int64, error)
	Identify(ctx context.Context, topic string) (kafka.Identity, error)
	CommitOffsets(ctx context.Context, group string, partitions []kafka.Partition, positions []int64) error
	DeleteBefore(ctx context.Context, p kafka.Partition, offset int64) error
}

// TakeOver recovers the shard and commits the new owner's setup. A crash before
// that commit leaves nothing behind. One after it leaves a setup with no steps.
// The session fetches through readers.
func TakeOver(ctx context.Context, o Options, readers Readers) (*Session, error) {
	return takeOver(ctx, o, &goroutines{readers: readers})
}

func takeOver(ctx context.Context, o Options, w workers) (*Session, error) {
	began := w.now()
	taken, err := o.Shard.Recover(ctx, replica.RecoverOptions{Now: began, Output: o.Topics.Output, AcceptLoss: o.AcceptLoss, Kept: o.Kept.state})
	if errors.As(err, new(*statestore.UnreachableError)) {
		return nil, &kafka.Transient{Err: err}
	}
	if err != nil {
		return nil, markMendable(err)
	}
	output, err := o.Shard.Topic(ctx, o.Topics.Output.Topic)
	if err != nil {
		return nil, err
	}
	if len(output.High) < o.Topics.Output.Partitions {
		return nil, &kafka.Transient{Err: fmt.Errorf("topic %s has just been deleted or recreated", o.Topics.Output.Topic)}
	}
	if err := o.CheckNew(ctx, taken.Setup); err != nil {
		return nil, err
	}

	c := &committer{
		writer:     o.Writer,
		journal:    kafka.Partition{Topic: o.Topics.Journal.Topic, Index: int32(o.Shard.Index)},
		setupAt:    taken.Setup.SetupAt,
		outputEnds: output.High,

		lastErasure: taken.Setup.LastErasure,
	}
	first := &commit{entry: taken.Setup, batch: new(step.Batch)}
	if err := c.commit(ctx, first); err != nil {
		return nil, err
	}
	o.Shard.Logger.Info("running", "entry", taken.Setup.Number, "journal_offset", c.setupAt,
		"categories", taken.Replica.Machine().Encoder().Stats().Categories, "redone", taken.Redone, "took", w.now().Sub(began).Round(time.Millisecond))
	taken.Replica.Detach()
	if files := taken.Replica.Files(); files != nil {
		files.Own(taken.Setup.Number)
	}
	s := newSession(o, w, taken, c, first)
	s.snapshots = newSnapshotter(o, w, s.saver, taken.Setup.Setup.Origin.Entry)
	if taken.FromKept {
		o.Kept.extendIn(s.saver)
		o.Shard.Logger.Info("kept the state: it was at the journal's end, so nothing was loaded")
		o.Observer.KeptState()
	}
	return s, nil
}

// NextAt returns the journal offset after the session's setup. It must not be called once that runs.
func (s *Session) NextAt() int64 { return s.last.nextAt }

func newSession(o Options, w workers, taken *replica.Takeover, c *committer, first *commit) *Session {
	cfg, log := o.Shard.Config, o.Shard.Logger
	setup := taken.Setup.Setup
	machine := taken.Replica.Machine()
	if cfg.Shards > 1 {
		machine.ExpectKeys(cfg.PartitionedBy, cfg.Kafka.Partitioner)
	}
	return &Session{
		log:      log,
		workers:  w,
		observer: o.Observer,
		replica:  taken.Replica,
		machine:  machine,
		files:    taken.Replica.Files(),
		grace:    time.Duration(cfg.State.Grace),
		limits:   limitsOf(cfg),
		size:     cmp.Or(o.StepSize, new(StepSize)),
		batcher: &step.Batcher{
			Output:     o.Topics.Output,
			DeadLetter: o.Topics.DeadLetter,
			Router:     step.NewRouter(setup.InputPartitions, o.Topics.Output.Partitions),
			FrameOf:    o.FrameOf,
		},
		intake:  newIntake(o, w, layout.PartitionsOf(setup), machine.Read()),
		watcher: &watcher{cluster: o.Cluster, workers: w, log: log, group: cfg.Name, setup: setup, began: w.now()},
		eraser:  newEraser(o, w, machine, layout.PartitionsOf(setup), taken.Setup.LastErasure),
		saver: &saver{
			store: o.Store, workers: w, log: log, machine: machine, files: taken.Replica.Files(), journalID: taken.JournalID,
			// The setup's number is higher than any earlier owner's.
			epoch:   taken.Setup.Number,
			every:   time.Duration(cfg.Redis.CheckpointEvery),
			current: w.now(),
		},
		committer: c,
		last:      first,
	}
}
