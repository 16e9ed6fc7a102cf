package resharding

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// stepBytes is the size of a run's first steps, which even a slow cluster commits in time.
const stepBytes = 1 << 20

// owner is a shard that has been taken over. Unlike a run's session it does one thing
// at a time, and ends at its first failure.
type owner struct {
	*attempt
	shard   *replica.Shard
	machine *step.Machine
	setup   *journal.Setup
	inbox   *merge.Inbox
	batcher *step.Batcher
	// outputEnds is past all that this shard has written to each output partition.
	outputEnds []int64
	began      time.Time
}

// withShard calls do with a shard of a layout.
func (r *attempt) withShard(index int, of journal.Layout, do func(*replica.Shard) error) error {
	// Seeds are of the layout that the pipeline had. Every later state has a checkpoint to come from.
	var seeds []string
	if of == r.report.From || (of.Shards == 1 && r.report.From.Shards == 1) {
		seeds = r.options.Seeds
	}
	return r.WithShard(index, seeds, func(shard *replica.Shard) error {
		shard.Config = new(*r.Config)
		shard.Config.Shards = of.Shards
		shard.Resharding = &replica.Resharding{From: r.report.From, InputPartitions: of.InputPartitions}
		shard.Logger = r.Logger.With("shard", index)
		return do(shard)
	})
}

// withKeptShard is withShard for a state that will be saved.
func (r *attempt) withKeptShard(index int, of journal.Layout, do func(*replica.Shard) error) error {
	return r.withShard(index, of, func(shard *replica.Shard) error {
		shard.OpenFiles = nil
		if r.Config.HasState() {
			r.UseStateDir(shard)
		}
		return do(shard)
	})
}

// withOwner recovers a shard as a run would, commits its setup, calls do, and saves its checkpoint.
func (r *attempt) withOwner(ctx context.Context, index int, of journal.Layout, do func(*owner) error) error {
	return r.withKeptShard(index, of, func(shard *replica.Shard) error {
		taken, err := shard.Recover(ctx, replica.RecoverOptions{Now: r.Now(), Output: r.topics.Output, AcceptLoss: r.options.AcceptStateLoss})
		if err != nil {
			return err
		}
		output, err := shard.Topic(ctx, r.topics.Output.Topic)
		if err != nil {
			return err
		}
		if err := r.commit(ctx, index, taken.Setup); err != nil {
			return err
		}
		o := &owner{attempt: r, shard: shard, machine: taken.Replica.Machine(), setup: taken.Setup.Setup, outputEnds: slices.Clone(output.High), began: r.Now()}
		o.inbox = merge.NewInbox(o.machine.Read(), time.Duration(r.Config.Order.MaxStall))
		o.batcher = &step.Batcher{
			Output:     r.topics.Output,
			DeadLetter: r.topics.DeadLetter,
			Router:     step.NewRouter(o.setup.InputPartitions, r.topics.Output.Partitions),
			FrameOf:    r.FramesFor(ctx, r.topics.Output.Topic),
		}
		if err := do(o); err != nil {
			return err
		}
		return r.save(ctx, index, taken.Replica)
	})
}

func (o *owner) moment() merge.Moment { return o.Now().Sub(o.began) }

// refill fetches from each source that has no record waiting, up to its end. If some
// record must not be read, stop may say so, and its source then ends there.
func (o *owner) refill(ctx context.Context, ends []int64, stop func(*kgo.Record) bool) error {
	for i, source := range o.setup.Sources {
		for len(o.inbox.Waiting(i)) == 0 {
			from, ended := o.inbox.Fetched(i)
			if ended || from >= ends[i] {
				break
			}
			records, next, err := o.shard.Log.Read(ctx, layout.PartitionOf(source), from, ends[i])
			if err != nil {
				return err
			}
			if at := slices.IndexFunc(records, stop); at >= 0 {
				o.inbox.EndAt(i, records[at].Offset)
			}
			o.inbox.Deliver(i, records, next, o.moment())
		}
	}
	return nil
}

// step takes one and commits it. It reports whether there was anything to do.
func (o *owner) step(ctx context.Context, limits step.Limits) (bool, error) {
	batch := o.batcher.NewBatch()
	e, tally, err := o.machine.Step(ctx, o.inbox, o.Now().UnixMicro(), limits, batch)
	if e == nil {
		return false, errors.Join(err, ctx.Err())
	}
	tail := o.tails[o.shard.Index]
	e.SetupAt = tail.Setup.Offset
	e.LastErasure = tail.Last.NewestErasure(tail.Last.Offset)
	e.Late = tally.Late
	e.DeadLetters = tally.ByReason()
	if len(batch.Outputs) > 0 {
		e.OutputFrom = slices.Clone(o.outputEnds)
	}
	if err := o.commit(ctx, o.shard.Index, e, batch.Outputs, batch.DeadLetters); err != nil {
		return false, err
	}
	for _, record := range batch.Outputs {
		o.outputEnds[record.Partition] = record.Offset + 1
	}
	o.report.Encoded += tally.Encoded
	o.report.Late += tally.Late
	return true, nil
}

// save makes a replica, which is in the state after its shard's last entry, the checkpoint.
func (r *attempt) save(ctx context.Context, shard int, state *replica.Replica) error {
	store, err := r.Store(ctx, shard)
	if err != nil {
		return err
	}
	identity, err := r.Cluster.Identify(ctx, r.Config.JournalTopic())
	if err != nil {
		return err
	}
	tail, machine := r.tails[shard], state.Machine()
	epoch := tail.Setup.Number
	update, err := machine.CaptureAll().Pack(identity.ID, tail.Last.Offset+1)
	if err = errors.Join(err, machine.Err()); err != nil {
		return err
	}
	if files := state.Files(); files != nil {
		files.Own(epoch)
		pin := files.Pin(machine.Encoder().ListFiles())
		defer pin.Release()
		if err := store.Claim(ctx, epoch); err != nil {
			return err
		}
		stored, err := pin.Upload(ctx)
		if err != nil {
			return err
		}
		update.Files = nil
		for _, file := range stored {
			update.Files = append(update.Files, statestore.File(file))
		}
	}
	return store.Save(ctx, epoch, update)
}
