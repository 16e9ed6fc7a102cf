package session

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
)

// snapshotWork is the tasks of a [snapshotter]. Only they touch it, one at a time.
//
// A deposed owner may run any of them, and does no harm. Each write follows a
// confirmation, but none relies on it: what it publishes is a true state of the journal,
// it deletes only snapshots older than enough whole ones, and it trims only behind those left.
type snapshotWork struct {
	options config.Snapshots
	reopen  func(func(*replica.Shard) error) error
	cluster Cluster
	log     *slog.Logger
	draft   *logstore.Draft
	// origin is the entry at which the state last began anew.
	origin int64
	proven backup.Proven
}

// lastSnapshot is where the schedule stands.
type lastSnapshot struct {
	// since is when the newest was taken, or else when the pipeline began. It is zero if
	// the journal's first entry is this owner's setup, whose commit marker is still on its way.
	since time.Time
	// outdated means that it is from before a seed or a loss, and so serves no recovery.
	outdated bool
}

func (w *snapshotWork) withJournal(ctx context.Context, use func(*replica.Journal) error) error {
	return w.reopen(func(shard *replica.Shard) error {
		j, err := shard.OpenJournal(ctx)
		if err != nil {
			return err
		}
		return use(j)
	})
}

func (w *snapshotWork) survey(ctx context.Context) (last lastSnapshot, err error) {
	err = w.withJournal(ctx, func(j *replica.Journal) error {
		listing, err := backup.List(ctx, w.draft.Shard(), j.ID)
		if err != nil {
			return err
		}
		whole := listing.Whole()
		if len(whole) == 0 {
			last.since, err = j.Began(ctx)
			return err
		}
		last = lastSnapshot{since: whole[0].TakenAt, outdated: whole[0].Entry < w.origin}
		w.proven = backup.ProvenBy(whole[0])
		return nil
	})
	return last, err
}

func (w *snapshotWork) copy(ctx context.Context, entry int64, now time.Time) (copied *backup.Snapshot, err error) {
	err = w.reopen(func(shard *replica.Shard) (err error) {
		copied, err = backup.Copy(ctx, w.draft, shard.Checkpoint, entry, now)
		return err
	})
	if err != nil {
		w.draft.Release()
	}
	return copied, err
}

func (w *snapshotWork) publish(ctx context.Context, copied *backup.Snapshot, confirm func(context.Context) error) error {
	defer w.draft.Release()
	if err := copied.Prove(ctx, w.draft, w.proven); err != nil {
		return fmt.Errorf("read it back: %w", err)
	}
	w.proven = backup.ProvenBy(copied)
	// A successor knows nothing of our draft, and may be deleting its files.
	if err := confirm(ctx); err != nil {
		return fmt.Errorf("confirm the shard's ownership: %w", err)
	}
	return w.draft.Publish(ctx, copied.Snapshot)
}

func (w *snapshotWork) letGo(ctx context.Context, taken *backup.Snapshot, confirm func(context.Context) error) error {
	oldest, err := backup.Prune(ctx, taken, w.options.Keep, confirm)
	if err != nil || !w.options.TrimJournal {
		return err
	}
	return w.withJournal(ctx, func(j *replica.Journal) error {
		if !j.HasID(taken.Journal) {
			return nil // the run is about to stop
		}
		return w.trim(ctx, j, oldest.Meta.NextAt, confirm)
	})
}

// trim deletes what it can of the journal before the offset end. A crash at any
// point leaves the store with a copy of the setup that the first step points to.
func (w *snapshotWork) trim(ctx context.Context, j *replica.Journal, end int64, confirm func(context.Context) error) error {
	cut, err := j.FindCut(ctx, end)
	if err != nil || cut.Offset == j.Start {
		return err
	}
	store := w.draft.Shard()
	if err := backup.SaveSetup(ctx, store, j.ID, cut.Setup.Offset, cut.Setup.Setup); err != nil {
		return err
	}
	if err := confirm(ctx); err != nil {
		return fmt.Errorf("confirm the shard's ownership: %w", err)
	}
	if err := w.cluster.DeleteBefore(ctx, j.Partition, cut.Offset); err != nil {
		return err
	}
	w.log.Info("trimmed the journal", "journal_offset", cut.Offset)
	return backup.DropSetups(ctx, store, j.ID, cut.Setup.Offset, confirm)
}
