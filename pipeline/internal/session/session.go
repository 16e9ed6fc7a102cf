// Package session is one owner's run of a shard: from its takeover, through
// steps, commits and checkpoints, to the first failure.
//
// One goroutine holds the state and decides. It hands all I/O to its workers, so
// that one step is encoded while the last is being committed.
//
// Two orders must always hold. Steps commit in the order that they were taken,
// and none after one that failed. A capture of the state goes to Redis only once
// its step has committed and its files are in the store. So whenever a crash comes,
// Redis has the state after some journal entry, and the journal leads from there
// to all that readers saw.
// There is no code to undo a step: after a failure the state is dropped.
package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/step"
)

const (
	// stepGap is the least time between the starts of two steps that are not
	// full. Each is a transaction and a journal entry.
	stepGap = 20 * time.Millisecond
	// measureGap paces [Observer.Measured]. The loop wakes at least this often.
	measureGap = 100 * time.Millisecond
)

// ErrEnded ends a session that has reached [Options.Ends].
var ErrEnded = errors.New("the input has ended")

// Session is a shard that has been taken over.
type Session struct {
	log      *slog.Logger
	workers  workers
	observer Observer

	replica *replica.Replica
	machine *step.Machine
	// files is nil if all of the state is in memory. Grace is state.grace.
	files   *logstore.Files
	grace   time.Duration
	limits  step.Limits
	size    *StepSize
	batcher *step.Batcher
	// spares are batches that are empty.
	spares []*step.Batch

	intake    *intake
	committer *committer
	saver     *saver
	snapshots *snapshotter
	watcher   *watcher
	eraser    *eraser
	warnings  warnings

	// inFlight counts the steps taken and not yet known to have committed.
	inFlight int
	// last is the last commit that succeeded.
	last     *commit
	lastStep time.Time
	measured time.Time
	// idle means that the last step found nothing to do, and no news has come since.
	idle bool
	// backlog means that the last step was at least half full.
	backlog bool
}

// stateLost marks a failure after which the state may not be that of any
// committed step, or is no longer ours to save.
type stateLost struct{ error }

func (e stateLost) Unwrap() error { return e.error }

// Run works until there is a reason to stop, and then commits and saves what it
// can. It returns [ErrEnded], the error that ended the session, or nil if ctx did.
// [Session.Keep] must follow.
func (s *Session) Run(ctx context.Context) error { return markMendable(s.run(ctx)) }

func (s *Session) run(ctx context.Context) error {
	if err := s.workers.start(ctx, s.intake.sources, s.machine.Read()); err != nil {
		return err
	}
	defer s.eraser.abandon()
	defer s.saver.abandon()
	defer s.workers.stop()
	s.startUpkeep()

	s.observer.Started(s.replica)
	var cause error
	pprof.Do(ctx, pprof.Labels("stage", "serial"), func(ctx context.Context) { cause = s.loop(ctx) })
	s.observer.Stopped()
	if errors.As(cause, new(stateLost)) {
		return cause
	}
	if errors.Is(cause, ErrEnded) {
		if err := s.awaitUploads(ctx); err != nil {
			return err
		}
		if err := s.awaitSnapshot(ctx); err != nil {
			return err
		}
	}
	err := s.windDown(s.workers.beginStop())
	if err == nil {
		return cause
	}
	if cause == nil || errors.Is(cause, ErrEnded) {
		return err
	}
	s.log.Warn("stopped without a last checkpoint", "error", err)
	return cause
}

func (s *Session) loop(ctx context.Context) error {
	for ctx.Err() == nil {
		if s.eraser.search() && s.inFlight < mostQueued {
			s.erase()
		}
		if s.stepDue() {
			if err := s.step(ctx); err != nil {
				return err
			}
		}
		held, _ := s.machine.Held()
		if held == 0 && s.idle && s.intake.inbox.Ended() && s.eraser.mayEnd() {
			return ErrEnded
		}
		if err := s.startWhatIsDue(); err != nil {
			return err
		}
		limit := min(s.intake.pace(held > 0), s.untilStep(), s.saver.untilDue(), measureGap)
		if s.eraser.searching() {
			limit = 0
		}
		err := s.handle(s.workers.next(ctx, wait{limit: limit, fetches: s.intake.wantsFetch}))
		// A fetch that is cut off by the stop is no failure.
		if err != nil && (ctx.Err() == nil || errors.As(err, new(stateLost))) {
			return err
		}
	}
	return nil
}

// stepDue lets a backlog run one step ahead of the commits, once what has been
// fetched is taken in: a half-empty step would end the backlog. Otherwise it is
// better to wait for the commit, and take in what arrives meanwhile.
func (s *Session) stepDue() bool { return s.untilStep() <= 0 && !s.intake.hasFetched() }

// untilStep returns how long it is to the next step, if no event comes first.
func (s *Session) untilStep() time.Duration {
	switch {
	case s.idle || s.inFlight == mostQueued:
		return measureGap
	case s.backlog:
		return 0
	case s.inFlight > 0:
		return measureGap
	}
	return stepGap - s.workers.now().Sub(s.lastStep)
}

func (s *Session) step(ctx context.Context) error {
	batch := s.takeBatch()
	began := s.workers.now()
	limits := s.size.within(s.limits)
	entry, tally, err := s.machine.Step(ctx, s.intake.inbox, began.UnixMicro(), limits, batch)
	if err != nil && !errors.As(err, new(*step.Halt)) {
		return stateLost{err}
	}
	s.idle = entry == nil
	if s.idle {
		s.spares = append(s.spares, batch)
		return err
	}
	entry.Late = tally.Late
	entry.DeadLetters = tally.ByReason()
	s.lastStep = began
	s.backlog = tally.Fill >= 0.5
	s.submit(&commit{entry: entry, batch: batch, tally: tally, began: began, mostBytes: limits.Bytes})
	return nil
}

// erase takes the step of a request that is ready.
func (s *Session) erase() {
	began := s.workers.now()
	s.submit(&commit{entry: s.eraser.erase(began), batch: s.takeBatch(), began: began, mostBytes: s.size.within(s.limits).Bytes})
}

func (s *Session) takeBatch() *step.Batch {
	if len(s.spares) == 0 {
		return s.batcher.NewBatch()
	}
	batch := s.spares[len(s.spares)-1]
	s.spares = s.spares[:len(s.spares)-1]
	return batch
}

func (s *Session) submit(job *commit) {
	s.inFlight++
	s.workers.submit(commitQueue, func(ctx context.Context) event { return s.runCommit(ctx, job) })
}

// runCommit is a task. It tells the observer itself, since the loop may have ended by then.
func (s *Session) runCommit(ctx context.Context, job *commit) event {
	began := s.workers.now()
	err := s.committer.commit(ctx, job)
	done := commitDone{job: job, took: s.workers.now().Sub(began), err: err}
	if err != nil {
		return done
	}
	s.observer.Committed(Committed{Tally: job.tally, Began: job.began, NextAt: job.nextAt, Outputs: job.batch.Outputs})
	job.batch.Reset()
	return done
}

// startWhatIsDue does the work that goes by the clock.
func (s *Session) startWhatIsDue() error {
	s.snapshots.startIfDue()
	if s.saver.untilDue() <= 0 {
		if err := s.saver.proceed(s.last); err != nil {
			return err
		}
	}
	s.watcher.startIfDue(s.last.entry)
	s.eraser.lookIfDue()
	now := s.workers.now()
	if now.Sub(s.measured) < measureGap {
		return nil
	}
	s.measured = now
	measured := s.observer.Measured(s.status())
	// The observer or a lookup may have met a file that cannot be read.
	if err := s.machine.Err(); err != nil {
		return stateLost{err}
	}
	return measured
}

func (s *Session) handle(e event) error {
	switch e := e.(type) {
	case fetchDone:
		s.idle = false
		return s.intake.deliver(e)
	case probeDone:
		s.idle = false
		s.intake.observe(e)
	case commitDone:
		return s.committed(e)
	case saveDone:
		return s.saver.finish(e)
	case snapshotDone:
		s.snapshots.finish(e)
	case watchDone:
		return s.watcher.finish(e)
	case requestsDone:
		s.eraser.finish(e)
	}
	return nil
}

func (s *Session) committed(done commitDone) error {
	s.inFlight--
	s.size.learn(done)
	if done.err != nil {
		return stateLost{done.err}
	}
	job := done.job
	s.warnings.about(s.log, s.workers.now(), &job.tally)
	s.eraser.committed(job.entry)
	// Until there is output, the store's bandwidth is for the reads that it waits for.
	if s.files != nil && job.entry.Outputs > 0 {
		s.files.StartWarming()
	}
	s.spares = append(s.spares, job.batch)
	job.batch = nil
	s.last = job
	s.saver.committed(job)
	return nil
}

// windDown waits for the steps taken to commit, and saves the state after them.
func (s *Session) windDown(ctx context.Context) error {
	for s.inFlight > 0 {
		if err := s.awaitWrite(measureGap); err != nil {
			return err
		}
	}
	s.watcher.commitOffsets(ctx, s.last.entry)
	// A round is due even with nothing new, since Redis may have lost the last one.
	s.saver.hurry()
	for !s.saver.hasAll() {
		if err := s.advanceSaver(); err != nil {
			return err
		}
		if failure := s.saver.failure; failure != nil && ctx.Err() != nil {
			return fmt.Errorf("all output is committed, but the last checkpoint could not be saved: %w", failure)
		}
	}
	return nil
}

// advanceSaver is one turn of a session that takes no more steps.
func (s *Session) advanceSaver() error {
	if s.saver.untilDue() <= 0 {
		if err := s.saver.proceed(s.last); err != nil {
			return err
		}
	}
	return s.awaitWrite(min(s.saver.untilDue(), measureGap))
}

// awaitWrite handles the next event if it is a commit's or a save's. It needs no
// context, since those tasks end with theirs.
func (s *Session) awaitWrite(limit time.Duration) error {
	switch e := s.workers.next(context.Background(), wait{limit: limit}); e.(type) {
	case commitDone, saveDone:
		return s.handle(e)
	case snapshotDone:
		// A session that is stopping leaves its snapshot to the next.
		if !s.saver.hurried {
			return s.handle(e)
		}
	}
	return nil
}
