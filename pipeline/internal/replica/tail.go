package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// unreadError means that an entry's input could not be read, so the machine is as it was.
type unreadError struct{ error }

func (e unreadError) Unwrap() error { return e.error }

// ErrNewOrigin means that the owner's state no longer comes from the one that a follower has.
var ErrNewOrigin = errors.New("the owner has begun again from a seed, or from what was left after a loss")

// follow applies the entries before end. After an error it holds the state after
// some entry, or nothing if one broke off.
func (k *Kept) follow(ctx context.Context, end int64, between func() error) error {
	r := k.replica
	for e, err := range r.journal.Entries(ctx, r.nextAt, end) {
		if err != nil {
			return err
		}
		// To go on would hold two states at once.
		if e.IsOrigin() {
			return fmt.Errorf("at journal entry %d: %w", e.Number, ErrNewOrigin)
		}
		err = r.Apply(ctx, e, nil)
		if errors.As(err, new(unreadError)) {
			r.nextAt = e.Offset
			return err
		}
		if err != nil {
			k.Drop()
			return err
		}
		k.moved = true
		if err := errors.Join(between(), ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

// takeTail brings a follower's state to the end of a journal whose writers have been
// fenced. It drops one that cannot get there, and fails only if another try may do better.
func (r *recovery) takeTail(ctx context.Context, kept *Kept) error {
	if !r.journal.HasID(kept.journalID) {
		return nil
	}
	follower := kept.replica
	follower.journal = r.journal
	if follower.files != nil {
		follower.files.SetContext(ctx)
	}
	if follower.Failed() {
		r.dropFollowed(kept, follower.machine.Err())
		return nil
	}
	err := kept.follow(ctx, r.journal.End, func() error { return nil })
	if kafka.IsTransient(err) || ctx.Err() != nil {
		return errors.Join(err, ctx.Err())
	}
	if err != nil {
		r.dropFollowed(kept, err)
		return nil
	}
	return r.inheritFiles(ctx, kept)
}

// inheritFiles leaves a follower's state relying on no object that a takeover from the
// checkpoint would not. The last owner may delete any other, even after the fence.
func (r *recovery) inheritFiles(ctx context.Context, kept *Kept) error {
	files := kept.replica.files
	if !kept.moved || files.Stats().Files == 0 {
		return nil
	}
	listed, err := r.shard.listedFiles(ctx)
	if err != nil && !isAbsent(err) {
		return err
	}
	// With no checkpoint, this state is the best that there is.
	if stranded := files.Reconcile(Stored(listed)); stranded > 0 && err == nil {
		r.dropFollowed(kept, fmt.Errorf("%d of its files are neither in state.dir nor in the checkpoint", stranded))
	}
	return nil
}

func (r *recovery) dropFollowed(kept *Kept, cause error) {
	r.shard.Logger.Warn("the standby's state cannot be promoted; loading the checkpoint", "cause", cause)
	kept.Drop()
}

// expecter is a [Log] that is quicker when told what comes next, as [kafka.Log] is.
type expecter interface {
	Expect(partitions []kafka.Partition, from []int64)
}

// expectInput tells the log where each source that matters is about to be read.
func (r *Replica) expectInput(read []int64) {
	log, ok := r.journal.shard.Log.(expecter)
	if !ok {
		return
	}
	partitions := make([]kafka.Partition, 0, len(read))
	from := make([]int64, 0, len(read))
	for i, source := range r.machine.Setup().Sources {
		if r.machine.Uses(i) {
			partitions = append(partitions, layout.PartitionOf(source))
			from = append(from, read[i])
		}
	}
	log.Expect(partitions, from)
}
