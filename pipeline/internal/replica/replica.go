package replica

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Replica is a machine and its place in the journal.
//
// Under a [step.Override] it keeps its own state throughout. Otherwise it
// follows the live run in everything, including the seeds that the run adopted.
//
// One goroutine moves it on, and after an error must drop it. Any number of
// others may call [Replica.Peek] meanwhile.
type Replica struct {
	journal *Journal
	// guard is held while the machine changes, or is replaced.
	guard   fairLock
	machine *step.Machine
	// restUntil needs the guard; see [Replica.PeekAt].
	restUntil time.Time
	// rules changes only under the guard.
	rules atomic.Pointer[Rules]
	// view is nil until it is asked for.
	view *View
	// files is nil if all of the machine's state is in memory.
	files *logstore.Files
	// migrated means that the state had no files when it was loaded, and has now.
	migrated bool
	// nextAt is the journal offset after the last entry that was redone.
	nextAt int64
	// redone counts the events encoded again.
	redone int

	// history is the seed that the replica began with, if that has no positions.
	history *Saved
	// overridden is how the replica began, if it has an override.
	overridden *OverrideOptions
	// covered lists the sources whose lost records are known to be in history.
	covered []journal.Source
	// acceptLoss makes do with input that is missing or changed.
	acceptLoss bool
	// trustsTopics reads input without first making sure that Kafka has it.
	trustsTopics bool
}

// Machine returns the state. Applying an entry may replace it.
func (r *Replica) Machine() *step.Machine { return r.machine }

// NextAt is the journal offset of the next entry to apply, or one before it that holds none.
func (r *Replica) NextAt() int64 { return r.nextAt }

// Follow applies the entries before the offset end, without output.
func (r *Replica) Follow(ctx context.Context, end int64) error {
	for e, err := range r.journal.Entries(ctx, r.nextAt, end) {
		if err != nil {
			return err
		}
		if err := r.Apply(ctx, e, nil); err != nil {
			return err
		}
	}
	return nil
}

// Apply takes the next entry again. The sink may be nil.
func (r *Replica) Apply(ctx context.Context, e Entry, sink step.Sink) error {
	if want := r.machine.Number() + 1; e.Number != want {
		return gap("journal %v has entry %d at offset %d, where entry %d should be", r.journal.Partition, e.Number, e.Offset, want)
	}
	r.nextAt = e.Offset + 1
	switch {
	case e.Setup == nil:
		return r.redo(ctx, e, sink)
	case r.machine.FollowsJournal() && e.IsOrigin():
		return r.restartAt(ctx, e)
	}
	// From where the live run adopted our seed, its skips are the right ones.
	if r.history != nil && !r.machine.FollowsJournal() && e.Setup.Origin.Seed == r.history.Digest {
		r.machine.Override.SkipBefore = nil
	}
	if !r.machine.FollowsJournal() {
		return r.applyOverridden(ctx, e)
	}
	return r.configure(ctx, e.Entry)
}

// Promote applies a setup that comes after all that the replica has followed.
// From then on its machine has that setup's rules, whatever override it had.
func (r *Replica) Promote(ctx context.Context, setup *journal.Entry) error {
	r.machine.Override = nil
	return r.configure(ctx, setup)
}

func (r *Replica) configure(ctx context.Context, setup *journal.Entry) error {
	r.guard.Lock()
	defer r.guard.Unlock()
	if err := r.machine.Configure(ctx, setup); err != nil {
		// The encoder may have other features than any rules, so no lookup may go on.
		r.rules.Store(nil)
		return err
	}
	r.noteRules()
	return nil
}

// restartAt replaces the state with that of an origin, as the live run did.
func (r *Replica) restartAt(ctx context.Context, origin Entry) error {
	rebuilt, err := r.journal.StartAt(ctx, origin)
	if err != nil {
		return err
	}
	r.become(rebuilt)
	return nil
}

// become takes over another replica's state.
func (r *Replica) become(rebuilt *Replica) {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.machine = rebuilt.machine
	r.files = rebuilt.files
	r.machine.Guard = r.guard
}

func (r *Replica) redo(ctx context.Context, e Entry, sink step.Sink) error {
	sources, read := r.machine.Setup().Sources, r.machine.Read()
	if len(e.Read) != len(sources) {
		return gap("journal entry %d has %d positions for %d partitions", e.Number, len(e.Read), len(sources))
	}
	r.expectInput(read)
	inputs := make([]step.Input, len(sources))
	for i, source := range sources {
		if !r.machine.Uses(i) {
			inputs[i].Partial = true
			continue
		}
		var err error
		if inputs[i], err = r.readInput(ctx, source, read[i], e.Read[i]); err != nil {
			return unreadError{err}
		}
	}
	tally, err := r.machine.RedoWith(ctx, e.Entry, inputs, step.RedoOptions{Sink: sink, AcceptLoss: r.acceptLoss})
	r.redone += tally.Encoded
	if diverged, ok := errors.AsType[*step.DivergedError](err); ok {
		return &GapError{Problem: diverged.Error(), Changed: true}
	}
	return err
}

// readInput returns what Kafka still has of a source's records in [from, end).
func (r *Replica) readInput(ctx context.Context, source journal.Source, from, end int64) (step.Input, error) {
	if from == end {
		return step.Input{}, nil
	}
	start, err := r.readableFrom(ctx, source, from, end)
	if err != nil {
		return step.Input{}, err
	}
	records, err := r.journal.shard.readAll(ctx, layout.PartitionOf(source), start, end)
	return step.Input{Records: records, Partial: start > from}, err
}
