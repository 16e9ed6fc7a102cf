package live

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// simOwner stands in for a session. Each thing that a session's goroutines do
// is a method here, for the schedule to call in any order.
type simOwner struct {
	*simWorld
	writer    *simWriter
	machine   *step.Machine
	inbox     *merge.Inbox
	maker     *step.Maker
	committer *committer
	saver     *saver

	sources []kafka.Partition
	origin  time.Time
	// probe is one that has been answered, and not yet observed.
	probe *merge.Probe
	// uncommitted are the steps in flight, and untold the commits that the saver has yet to hear of.
	uncommitted, untold []*commit
	last                *commit
}

func (w *simWorld) past(c *simConfig, store *statestore.Store, seeds []string) *history.Shard {
	return &history.Shard{Config: c.Config, Log: w.kafka, Catalog: w.catalog, Checkpoint: store.Load, SeedPaths: seeds, Logger: slog.New(slog.DiscardHandler)}
}

func (w *simWorld) newStore() *statestore.Store { return statestore.New(w.redis.client, "sim", 0) }

// takeOver does what runSession does. Earlier owners live on, as zombies. Fault
// is how its setup fails to commit, and pause runs while it waits for Redis.
func (w *simWorld) takeOver(fault string, pause func()) *simOwner {
	o, store := &simOwner{simWorld: w, writer: w.kafka.fence()}, w.newStore()
	w.configOf[o.writer.producer], o.writer.fault = w.config, fault
	past := w.past(w.config, store, w.seeds)
	past.Checkpoint = func(ctx context.Context) (*statestore.Checkpoint, error) {
		pause()
		defer pause()
		saved, err := store.Load(ctx)
		if err == nil && len(saved.Segments) > 1 {
			w.count("checkpoint: a chain loaded")
		}
		return saved, err
	}
	output := journal.Output{Topic: simOutput, Partitions: len(w.kafka.topics[simOutput]), MaxBytes: simMaxBytes}
	taken, err := past.Recover(w.ctx, history.RecoverOptions{Now: w.kafka.now, Output: output})
	if errors.Is(err, errSimulated) && o.isZombie() {
		return nil
	}
	w.must(err)
	w.note("owner %d recovered to entry %d, redoing %d events", o.writer.producer, taken.Setup.Number, taken.Redone)

	ends, _ := w.kafka.Topic(w.ctx, simOutput)
	o.committer = &committer{writer: o.writer, journal: kafka.Partition{Topic: simJournal}, outputEnds: ends.High, setupAt: taken.Setup.SetupAt}
	o.last = &commit{entry: taken.Setup, batch: new(step.Batch)}
	if o.committer.commit(w.ctx, o.last); o.last.err != nil {
		return nil
	}
	for _, source := range taken.Setup.Setup.Sources {
		o.sources = append(o.sources, history.PartitionOf(source))
	}
	o.machine, o.inbox, o.origin = taken.Machine, merge.NewInbox(taken.Machine.Read(), w.maxStall), w.kafka.now
	o.maker = &step.Maker{
		Output: output, DeadLetter: journal.Output{Topic: simRejected, Partitions: 1, MaxBytes: 3 * simMaxBytes},
		Router: step.NewRouter(taken.Setup.Setup.InputPartitions, output.Partitions), Frame: func(*avro.Schema) ([]byte, error) { return nil, nil },
	}
	o.saver = newSaver(store, taken.JournalID, taken.Setup.Number, 0, past.Logger)
	w.owners, w.applied = append(w.owners, o), true
	// A session captures its state at once. The save may come much later.
	o.checkpoint(-1)
	if w.Chance(0.4) {
		o.checkpoint(-1)
	}
	return o
}

func (o *simOwner) isZombie() bool { return o.writer.producer != o.kafka.producer }

func (o *simOwner) die() {
	o.owners = slices.DeleteFunc(o.owners, func(other *simOwner) bool { return other == o })
}

func (o *simOwner) now() merge.Moment { return o.kafka.now.Sub(o.origin) }

// fetch delivers some of a source's records, and reports whether it had any.
func (o *simOwner) fetch(source int) bool {
	from, _ := o.inbox.Fetched(source)
	records, next, err := o.kafka.Read(o.ctx, o.sources[source], from, math.MaxInt64)
	if err == nil {
		o.inbox.Deliver(source, records, next, o.now())
	}
	return err == nil
}

// ask observes the last probe's answer, and makes the next. A partition is
// unreachable with the given chance.
func (o *simOwner) ask(unreachable float64) {
	if o.probe != nil {
		o.probe.Answered = o.now()
		for range o.inbox.Observe(*o.probe) {
			o.count("a stalled partition")
		}
	}
	o.probe = &merge.Probe{Asked: o.now()}
	for _, p := range o.sources {
		stable, high := o.kafka.ends(p)
		if o.Chance(unreachable) {
			stable, high = -1, -1
		}
		o.probe.Watermarks = append(o.probe.Watermarks, merge.Watermark{High: high, Stable: reference.Pick(o.Generator, stable, stable, -1)})
	}
}

// step reports whether there was anything to do.
func (o *simOwner) step() bool {
	limits := step.Limits{Records: reference.Pick(o.Generator, 1, 3, 10, 1000), Bytes: reference.Pick(o.Generator, 2000, 1<<20), Held: o.mostHeld}
	job := &commit{batch: o.maker.NewBatch()}
	var err error
	job.entry, job.tally, err = o.machine.Step(o.ctx, o.inbox, o.kafka.now.UnixMicro(), limits, job.batch)
	if o.must(err); job.entry != nil {
		o.uncommitted = append(o.uncommitted, job)
	}
	return job.entry != nil
}

// commit writes the oldest step in flight. An owner whose commit fails is done for.
func (o *simOwner) commit(fault string) {
	job := o.uncommitted[0]
	o.uncommitted, o.writer.fault = o.uncommitted[1:], fault
	o.committer.commit(o.ctx, job)
	o.note("owner %d commits entry %d %+v: %v", o.writer.producer, job.entry.Number, job.entry.Read, job.err)
	if job.err != nil {
		o.die()
		return
	}
	o.last, o.untold = job, append(o.untold, job)
}

// checkpoint takes the next part of a round: the capture, or else the save.
// Unless commands is negative, Redis is cut off after that many.
func (o *simOwner) checkpoint(commands int) {
	ctx, cancel := context.WithCancel(o.ctx)
	defer cancel()
	if commands >= 0 {
		o.redis.cut, o.redis.left = cancel, commands
	}
	epoch := o.redis.epoch()
	if o.saver.idle() {
		o.saver.begin(ctx, o.machine)
		o.untold = []*commit{o.last}
	} else {
		for _, job := range o.untold {
			o.saver.committed(ctx, job.entry.Number, job.nextAt)
		}
		o.untold = nil
	}
	if o.saver.busy {
		outcome := <-o.saver.done
		o.note("owner %d saves entry %d: %v", o.writer.producer, o.saver.captured, outcome)
		o.countSave(outcome)
		if o.saver.finish(outcome) != nil {
			o.die()
		}
	}
	if o.redis.cut = nil; o.redis.epoch() < epoch {
		o.t.Fatalf("owner %d wrote over the checkpoint of epoch %s", o.writer.producer, epoch)
	}
}

func (o *simOwner) countSave(outcome error) {
	switch {
	case errors.Is(outcome, errSimulated):
		o.count("checkpoint: cut short")
	case errors.Is(outcome, statestore.ErrNeedBase):
		o.count("checkpoint: needs a base")
	case errors.Is(outcome, statestore.ErrFenced) && o.isZombie():
		o.count("checkpoint: a zombie's, fenced")
	case outcome == nil && o.isZombie():
		o.count("checkpoint: a zombie's, saved")
	default:
		o.must(outcome)
	}
}

// save commits what is in flight and then checkpoints, as a session that is told to stop does.
func (o *simOwner) save() {
	for len(o.uncommitted) > 0 {
		o.commit("")
	}
	for !o.saver.has(o.machine.Number()) && slices.Contains(o.owners, o) {
		o.checkpoint(-1)
	}
}
