package session

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

var (
	saveBackoff = retry.Backoff{First: 100 * time.Millisecond, Longest: time.Second}
	// fullBackoff is longer, since each attempt fills Redis to its limit before it
	// fails, and meanwhile Redis refuses the writes of all its other clients too.
	fullBackoff = retry.Backoff{First: time.Second, Longest: time.Minute}
)

// saver checkpoints a session in rounds, one at a time and off its hot path. A
// round captures the state, waits for that step to commit, uploads its files, and
// saves the capture. With nothing new, it only checks that the checkpoint is still there.
type saver struct {
	store   *statestore.Store
	workers workers
	log     *slog.Logger
	machine *step.Machine
	// files is nil if all of the state is in memory.
	files     *logstore.Files
	journalID string
	epoch     int64
	every     time.Duration

	// round is the one under way, or nil.
	round *round
	// saved is the entry of the last capture that was saved.
	saved    int64
	needBase bool
	// began is when the last round did. The first is due at once, so that a state
	// that came from a seed is soon in Redis too.
	began time.Time
	// current is when Redis last had all that was committed.
	current time.Time
	// paused means that a snapshot is copying the checkpoint. No round begins meanwhile, unless it is hurried.
	paused bool
	// hurried means that the session is stopping, and rounds follow with no pause.
	hurried bool
	// confirmed means that a round has begun since then.
	confirmed bool
	// failure is the last task's error.
	failure error
}

type round struct {
	// capture is nil if the round only checks.
	capture *step.Capture
	// pin keeps the capture's files, if there is a place for any, while the encoder moves on.
	pin *logstore.Pin
	// nextAt is the journal offset after the capture's entry, once that has committed.
	// Saving sooner could leave Redis with a state that Kafka never reached.
	nextAt int64
	// update is the packed capture. The first task makes it.
	update *statestore.Update
	// failures counts the attempts that have failed, and retryAt is when the next
	// is due. It is zero while the round waits for a commit or for a task.
	failures int
	retryAt  time.Time
	warned   time.Time
}

// saveDone is the event of one attempt at a round.
type saveDone struct{ err error }

// untilDue returns how long it is until proceed has something to do, if no event comes first.
func (s *saver) untilDue() time.Duration {
	switch {
	case s.paused && !s.hurried:
		return math.MaxInt64
	case s.round == nil && (s.hurried || s.began.IsZero()):
		return 0
	case s.round == nil:
		return s.every - s.workers.now().Sub(s.began)
	case s.round.retryAt.IsZero():
		return math.MaxInt64
	}
	return s.round.retryAt.Sub(s.workers.now())
}

func (s *saver) hurry() {
	s.hurried = true
	if s.round != nil && !s.round.retryAt.IsZero() {
		s.round.retryAt = s.workers.now()
		s.round.failures = 0
	}
}

func (s *saver) hasNews() bool { return s.saved != s.machine.Number() || s.needBase }

// atRest reports whether Redis has this session's last capture, and no round is under way.
func (s *saver) atRest() bool { return s.saved > 0 && s.round == nil && !s.needBase }

// confirm returns a task's test of whether Redis has the checkpoint that this owner saved last, and no later epoch.
func (s *saver) confirm() func(context.Context) error {
	store, epoch := s.store, s.epoch
	return func(ctx context.Context) error { return store.Confirm(ctx, epoch) }
}

// hasAll reports whether a hurried saver is done.
func (s *saver) hasAll() bool { return s.confirmed && s.round == nil && !s.hasNews() }

// proceed begins a round, or repeats a failed attempt. Last is the last commit that succeeded.
func (s *saver) proceed(last *commit) error {
	if s.round != nil {
		s.attempt()
		return nil
	}
	s.round = new(round)
	s.began = s.workers.now()
	s.confirmed = s.hurried
	switch {
	case !s.hasNews():
		s.attempt()
		return nil
	case s.needBase:
		s.round.capture = s.machine.CaptureAll()
	default:
		s.round.capture = s.machine.CaptureChanges()
	}
	if err := s.machine.Err(); err != nil {
		return stateLost{err}
	}
	if s.files != nil {
		s.round.pin = s.files.Pin(s.machine.Encoder().ListFiles())
	}
	s.needBase = false
	s.committed(last)
	return nil
}

// abandon gives up the round under way. No task may be running.
func (s *saver) abandon() {
	if s.round != nil {
		s.round.pin.Release()
	}
}

// committed lets a capture of that entry go to Redis.
func (s *saver) committed(job *commit) {
	r := s.round
	if r != nil && r.capture != nil && r.capture.Entry() == job.entry.Number {
		r.nextAt = job.nextAt
		s.attempt()
	}
}

func (s *saver) attempt() {
	r := s.round
	r.retryAt = time.Time{}
	s.workers.submit(saveQueue, func(ctx context.Context) event { return saveDone{s.save(ctx, r)} })
}

// save is a task.
func (s *saver) save(ctx context.Context, r *round) error {
	if r.capture == nil {
		return s.store.Check(ctx, s.epoch)
	}
	if r.update == nil {
		update, err := r.capture.Pack(s.journalID, r.nextAt)
		if err != nil {
			return err
		}
		r.update = &update
	}
	// Even an empty list goes through the pin, since that is what frees the last files.
	if r.pin != nil {
		files, err := s.upload(ctx, r.pin)
		if err != nil {
			return err
		}
		r.update.Files = files
	}
	if err := s.store.Save(ctx, s.epoch, *r.update); err != nil {
		return err
	}
	r.pin.Saved()
	return nil
}

// finish returns an error if the session must end.
func (s *saver) finish(done saveDone) error {
	r := s.round
	s.round = nil
	s.failure = done.err
	switch {
	case done.err == nil:
		s.current = s.began
		if r.capture != nil {
			s.saved = r.capture.Entry()
		}
	case errors.Is(done.err, statestore.ErrFenced):
		r.pin.Release()
		return stateLost{&kafka.Transient{Err: done.err}}
	case logstore.IsFinal(done.err):
		r.pin.Release()
		return stateLost{done.err}
	case errors.Is(done.err, statestore.ErrNeedBase):
		s.log.Warn("Redis has lost the checkpoint, or part of it; saving all of the state again")
		r.pin.Release()
		s.needBase = true
		s.began = time.Time{}
	case r.capture != nil:
		s.retryLater(r, done.err)
	}
	return nil
}

// retryLater keeps a round for as long as Redis or the store is away, since giving
// its update up would force a whole new base. Encoding goes on meanwhile.
func (s *saver) retryLater(r *round, err error) {
	backoff := saveBackoff
	if errors.Is(err, statestore.ErrFull) {
		backoff = fullBackoff
	}
	now, pause := s.workers.now(), backoff.After(r.failures)
	const warningGap = 30 * time.Second
	if now.Sub(r.warned) >= warningGap {
		r.warned = now
		s.log.Warn("cannot save the checkpoint; encoding goes on, but a restart will have more to redo", "error", err, "retry_in", pause)
	}
	r.retryAt = now.Add(pause)
	r.failures++
	s.round = r
}
