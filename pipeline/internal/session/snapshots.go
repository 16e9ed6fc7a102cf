package session

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/statestore"
)

// snapshotter keeps a session's backups, off its hot path. A snapshot is three tasks:
// copy the checkpoint from Redis, prove and publish the copy, and let go of what it replaces.
//
// The schedule is in the store: the next one is due an interval after the newest there.
// No failure ends the session. A nil snapshotter does nothing.
type snapshotter struct {
	work    *snapshotWork
	workers workers
	log     *slog.Logger
	saver   *saver
	every   time.Duration

	// surveyed means that the store has been asked for the newest.
	surveyed bool
	busy     bool
	// newest is when the newest was taken, or else when the pipeline began.
	newest time.Time
	// dueAt is when the next attempt is.
	dueAt time.Time
	// failures counts the attempts that have failed in a row.
	failures int
	// ended counts the attempts that have come to an end, in whatever way.
	ended  int
	counts SnapshotStatus
}

// SnapshotStatus is how a session's backups stand.
type SnapshotStatus struct {
	// Age is the newest snapshot's. With none it is the pipeline's, and until the store has answered, the session's.
	Age time.Duration
	// Failures counts the session's attempts to take one that have failed, and
	// TrimFailures those to delete old ones or the journal's start.
	Failures, TrimFailures int
}

// snapshotDone is the event of one task.
type snapshotDone struct {
	// finish runs in the loop.
	finish func()
}

func newSnapshotter(o Options, w workers, saver *saver, origin int64) *snapshotter {
	cfg := o.Shard.Config
	if !cfg.TakesSnapshots() {
		return nil
	}
	work := &snapshotWork{
		options: cfg.State.Snapshots, reopen: o.Reopen, cluster: o.Cluster, log: o.Shard.Logger,
		draft: saver.files.Draft(), origin: origin, proven: backup.Proven{},
	}
	return &snapshotter{work: work, workers: w, log: o.Shard.Logger, saver: saver, every: time.Duration(work.options.Every), newest: w.now()}
}

func (s *snapshotter) status() *SnapshotStatus {
	if s == nil {
		return nil
	}
	status := s.counts
	status.Age = s.workers.now().Sub(s.newest)
	return &status
}

func (s *snapshotter) isDue() bool { return !s.busy && !s.workers.now().Before(s.dueAt) }

func (s *snapshotter) startIfDue() {
	switch {
	case s == nil || !s.isDue():
	case !s.surveyed:
		s.survey()
	case s.saver.atRest():
		s.copy()
	}
}

// submit runs a task, and then in the loop the function that it returns.
func (s *snapshotter) submit(run func(context.Context) (finish func())) {
	s.busy = true
	s.workers.submit(snapshotQueue, func(ctx context.Context) event { return snapshotDone{run(ctx)} })
}

func (s *snapshotter) finish(done snapshotDone) {
	s.busy = false
	done.finish()
}

func (s *snapshotter) survey() {
	s.submit(func(ctx context.Context) func() {
		found, err := s.work.survey(ctx)
		return func() {
			if err != nil {
				s.fail(err)
				return
			}
			s.surveyed = true
			s.failures = 0
			// An earlier owner's clock may have been ahead.
			if !found.since.IsZero() && found.since.Before(s.newest) {
				s.newest = found.since
			}
			if !found.outdated {
				s.dueAt = s.newest.Add(s.every)
			}
		}
	})
}

// copy holds the checkpoints up meanwhile. Otherwise one that is large would
// always be replaced before a slow store had taken it.
func (s *snapshotter) copy() {
	s.saver.paused = true
	entry, now := s.saver.saved, s.workers.now()
	s.submit(func(ctx context.Context) func() {
		copied, err := s.work.copy(ctx, entry, now)
		return func() {
			s.saver.paused = false
			if errors.Is(err, statestore.ErrDamaged) {
				s.saver.needBase = true
			}
			if err != nil {
				s.fail(err)
				return
			}
			s.publish(copied)
		}
	})
}

func (s *snapshotter) publish(copied *backup.Snapshot) {
	confirm := s.saver.confirm()
	s.submit(func(ctx context.Context) func() {
		err := s.work.publish(ctx, copied, confirm)
		return func() {
			if err != nil {
				s.fail(err)
				return
			}
			s.failures = 0
			s.newest = copied.TakenAt
			s.dueAt = s.newest.Add(s.every)
			s.log.Info("took a snapshot", "snapshot", copied.Address(), "entry", copied.Entry, "took", s.workers.now().Sub(s.newest).Round(time.Millisecond))
			s.letGo(copied)
		}
	})
}

func (s *snapshotter) letGo(taken *backup.Snapshot) {
	confirm := s.saver.confirm()
	s.submit(func(ctx context.Context) func() {
		err := s.work.letGo(ctx, taken, confirm)
		return func() {
			s.ended++
			if err != nil {
				s.counts.TrimFailures++
				s.log.Warn("cannot delete old snapshots or trim the journal; encoding goes on, and the next snapshot tries again", "error", err)
			}
		}
	})
}

func (s *snapshotter) fail(err error) {
	pause := retry.Backoff{First: time.Second, Longest: min(s.every, 5*time.Minute)}.After(s.failures)
	s.failures++
	s.ended++
	s.counts.Failures++
	s.dueAt = s.workers.now().Add(pause)
	s.log.Warn("cannot take a snapshot; encoding goes on", "error", err, "retry_in", pause)
}

// awaitSnapshot lets a session at its input's end make one attempt at a snapshot that
// is due. A pipeline that only ever runs to the end would otherwise have none.
func (s *Session) awaitSnapshot(ctx context.Context) error {
	if s.snapshots == nil {
		return nil
	}
	ended := s.snapshots.ended
	for ctx.Err() == nil && s.snapshots.ended == ended && s.saver.failure == nil && (s.snapshots.busy || s.snapshots.isDue()) {
		s.snapshots.startIfDue()
		if err := s.advanceSaver(); err != nil {
			return err
		}
	}
	return nil
}
