package replica

import (
	"context"

	"github.com/streamenc/streamenc/pipeline/seed"
)

// open finds what there is to recover from, and drafts the new setup.
func (r *recovery) open(ctx context.Context, o RecoverOptions) error {
	s := r.shard
	// The state goes where the run would have it, whoever is asking.
	if !s.Config.HasState() {
		s.OpenFiles = nil
	}
	if err := s.OpenSeeds(ctx); err != nil {
		return err
	}
	if err := r.openKept(ctx, o.Kept); err != nil {
		return err
	}
	if r.kept == nil {
		if err := r.openCheckpoint(ctx); err != nil {
			return err
		}
	}
	next, err := s.Describe(ctx, o.Now)
	if err != nil {
		return err
	}
	output, err := s.Topic(ctx, s.Config.Kafka.Output)
	if err != nil {
		return err
	}
	next.Setup.Output = o.Output
	next.Setup.Output.TopicID = output.ID
	r.next = Entry{Entry: next, Offset: r.journal.End}
	return nil
}

// openKept takes up the kept state if it ends, or can follow to, where the journal does, and otherwise lets it go.
func (r *recovery) openKept(ctx context.Context, kept *Kept) error {
	if !kept.Holds() {
		return nil
	}
	if err := r.openJournal(ctx); err != nil {
		return err
	}
	kept.replica.redone = 0
	if kept.follows {
		if err := r.takeTail(ctx, kept); err != nil {
			return err
		}
	}
	if kept.Holds() && kept.endsJournal(r.journal, r.last) {
		r.kept = kept
		return nil
	}
	if kept.Holds() {
		r.shard.Logger.Info("dropping the state that was kept: the journal has gone on without it")
	}
	kept.Drop()
	// The journal's end must be read again, after the checkpoint.
	clear(r.shard.topics)
	return nil
}

// openCheckpoint reads the checkpoint first. Read after the journal, it could be that
// of an owner that has replaced us meanwhile, and would make the journal look lost.
func (r *recovery) openCheckpoint(ctx context.Context) error {
	r.checkpoint, r.noCheckpoint = r.shard.readCheckpoint(ctx, func(meta seed.Meta) bool {
		return !r.foresight && r.shard.noSeedReplaces(meta)
	})
	if r.noCheckpoint != nil && !isAbsent(r.noCheckpoint) {
		return r.noCheckpoint
	}
	return r.openJournal(ctx)
}

func (r *recovery) openJournal(ctx context.Context) (err error) {
	if r.journal, err = r.shard.OpenJournal(ctx); err != nil {
		return err
	}
	if !r.foresight {
		// The writers before us are fenced, and nothing of theirs may be missed.
		r.journal.End = r.journal.high
	}
	r.last, err = r.journal.Last(ctx)
	return err
}

// noSeedReplaces reports whether a checkpoint has adopted every seed given.
// Otherwise a seed's state takes its place, and loading it would double the memory.
func (s *Shard) noSeedReplaces(checkpoint seed.Meta) bool {
	return checkpoint.Progress != nil && len(s.seedsNotIn(checkpoint.Setup.Seeds)) == 0
}
