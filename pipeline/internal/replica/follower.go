package replica

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// farBehind is the number of journal offsets past which a load is taken to be quicker
// than the steps. A busy owner writes so many in about three minutes.
const farBehind = 20_000

// Follower keeps a standby's state at the end of the journal, beside the owner.
//
// Between calls its [Kept] holds nothing, or the state after some committed entry,
// so [Shard.Recover] can be given that at any time. No error is final: the next
// call goes on, or begins again from the owner's checkpoint. It never rebuilds a state
// from the input or a seed, since the owner will have saved that one sooner.
type Follower struct {
	shard *Shard
	kept  *Kept
	// needs is the least entry that a checkpoint must have to be of use. While it is
	// not 0, the state that is held can still answer, but cannot go on.
	needs int64
	// checked means that the topics had all that the state needed, and that no read has failed since.
	checked bool
}

// NewFollower goes on from what kept holds, or else fills it. The shard is the
// follower's from now on, and ctx bounds the reads of the state's files.
func (s *Shard) NewFollower(ctx context.Context, kept *Kept) *Follower {
	if !s.Config.HasState() {
		s.OpenFiles = nil
	}
	kept.follows = true
	if kept.Holds() && kept.replica.files != nil {
		kept.replica.files.Disown()
		kept.replica.files.SetContext(ctx)
	}
	return &Follower{shard: s, kept: kept}
}

// Replica returns nil if there is no state.
func (f *Follower) Replica() *Replica { return f.kept.replica }

// ErrAwaitsCheckpoint means that the owner has yet to save one that a follower can go on from.
var ErrAwaitsCheckpoint = errors.New("waiting for the owner's next checkpoint")

// Load does nothing if there is a state that can go on. Ctx bounds the reads of the new state's files.
func (f *Follower) Load(ctx context.Context) error {
	if f.kept.Holds() && f.kept.replica.Failed() {
		f.kept.Drop()
	}
	if f.kept.Holds() && f.needs == 0 {
		return nil
	}
	serves := func(meta seed.Meta) bool { return meta.Progress != nil && meta.Entry >= f.needs }
	saved, err := f.shard.readCheckpoint(ctx, func(meta seed.Meta) bool {
		if serves(meta) {
			f.kept.Drop()
		}
		return serves(meta)
	})
	if errors.Is(err, statestore.ErrNone) || (err == nil && !serves(saved.Meta)) {
		return ErrAwaitsCheckpoint
	}
	if err != nil {
		return err
	}
	j, err := f.reopenJournal(ctx)
	if err != nil {
		return err
	}
	if !j.HasID(saved.Meta.Journal) {
		return fmt.Errorf("the checkpoint was not made from journal %s", j.Partition.Topic)
	}
	r, err := j.StartFrom(ctx, saved)
	if err != nil {
		return err
	}
	r.Detach()
	r.noteRules()
	*f.kept = Kept{replica: r, journalID: j.ID, follows: true, moved: true}
	f.needs = 0
	f.checked = false
	return nil
}

func (f *Follower) reopenJournal(ctx context.Context) (*Journal, error) {
	clear(f.shard.topics)
	return f.shard.OpenJournal(ctx)
}

// CatchUp applies the entries before a stable offset of the journal, after a Load
// that has succeeded. It calls between after each, and stops if that fails.
func (f *Follower) CatchUp(ctx context.Context, end int64, between func() error) error {
	r := f.kept.replica
	if err := f.considerReload(ctx, end); err != nil {
		return err
	}
	if !f.checked {
		j, err := f.reopenJournal(ctx)
		if err != nil {
			return err
		}
		r.journal = j
	}
	// Asking where the topics end takes more requests than a step does. Input that
	// has changed fails the entry's digest, and input that is gone fails the read.
	r.trustsTopics = f.checked
	applied := r.machine.Number()
	err := f.kept.follow(ctx, end, func() error {
		applied = r.machine.Number()
		return between()
	})
	r.trustsTopics = false
	f.checked = err == nil
	if IsGap(err) || errors.Is(err, ErrNewOrigin) {
		f.needs = applied + 1
	}
	return err
}

// considerReload returns an error if the checkpoint is so far ahead that it should replace the state.
func (f *Follower) considerReload(ctx context.Context, end int64) error {
	nextAt := f.kept.replica.nextAt
	if end-nextAt < farBehind {
		return nil
	}
	saved, err := f.shard.readCheckpoint(ctx, func(seed.Meta) bool { return false })
	if err != nil || !saved.HasProgress() || saved.Meta.NextAt-nextAt < farBehind {
		return nil // the steps will do
	}
	f.needs = saved.Meta.Entry
	return fmt.Errorf("the checkpoint is %d entries ahead", saved.Meta.Entry-f.kept.replica.machine.Number())
}

// Reconcile lets the cache drop the files that the owner has stored, and keeps it from dropping others.
func (f *Follower) Reconcile(ctx context.Context) error {
	if !f.kept.Holds() || !f.kept.moved || f.kept.replica.files == nil {
		return nil
	}
	listed, err := f.shard.listedFiles(ctx)
	if err == nil {
		f.kept.replica.files.Reconcile(Stored(listed))
	}
	return err
}

// listedFiles returns the checkpoint's.
func (s *Shard) listedFiles(ctx context.Context) (files []statestore.File, err error) {
	err = s.Checkpoint.Read(ctx, func(stream statestore.Stream) error {
		files = stream.Files
		return nil
	})
	return files, err
}
