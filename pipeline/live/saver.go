package live

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// saver checkpoints a session, one capture at a time and off its hot path. Its
// methods belong to the session's goroutine.
type saver struct {
	store     *statestore.Store
	journalID string
	epoch     int64
	every     time.Duration
	log       *slog.Logger

	// waiting is a capture whose entry has not committed yet. Saving it sooner
	// could leave Redis with a state that Kafka never reached.
	waiting *step.Capture
	busy    bool
	done    chan error
	// captured is the entry of the last capture, and saved that of the last one saved.
	captured, saved int64
	needBase        bool
	// began is when the last round did, and current when Redis last had all that was committed.
	began, current time.Time
}

func newSaver(store *statestore.Store, journalID string, epoch int64, every time.Duration, log *slog.Logger) *saver {
	return &saver{store: store, journalID: journalID, epoch: epoch, every: every, log: log, done: make(chan error, 1), current: time.Now()}
}

// due reports whether a round should begin. The first is at once, so that a
// state that came from a seed is soon in Redis too.
func (s *saver) due() bool { return s.idle() && time.Since(s.began) >= s.every }

func (s *saver) idle() bool { return !s.busy && s.waiting == nil }

// has reports whether Redis has the state after the entry.
func (s *saver) has(entry int64) bool { return s.saved == entry && !s.needBase }

// begin starts a round. If there is nothing new, it only checks that the
// checkpoint is still there.
func (s *saver) begin(ctx context.Context, m *step.Machine) {
	s.began = time.Now()
	if !s.has(m.Number()) {
		s.waiting = m.Capture(s.needBase)
		s.captured, s.needBase = m.Number(), false
		return
	}
	s.start(func() error { return s.store.Check(ctx, s.epoch) })
}

func (s *saver) start(job func() error) {
	s.busy = true
	go func() { s.done <- job() }()
}

// committed lets a capture of that entry go to Redis.
func (s *saver) committed(ctx context.Context, entry, nextAt int64) {
	capture := s.waiting
	if capture == nil || capture.Entry() != entry {
		return
	}
	s.waiting = nil
	s.start(func() error {
		update, err := capture.Pack(s.journalID, nextAt)
		if err != nil {
			return err
		}
		// Giving this update up would force a whole new base, so it is repeated
		// for as long as Redis is away. Encoding goes on meanwhile.
		for attempt := 0; ; attempt++ {
			err := s.store.Save(ctx, s.epoch, update)
			if err == nil || errors.Is(err, statestore.ErrFenced) || errors.Is(err, statestore.ErrNeedBase) || ctx.Err() != nil {
				return err
			}
			if attempt%30 == 0 {
				s.log.Warn("cannot save the checkpoint; encoding goes on, but a restart will have more to redo", "error", err)
			}
			if !kafka.Sleep(ctx, min(100*time.Millisecond<<min(attempt, 4), time.Second)) {
				return err
			}
		}
	})
}

// finish takes a round's outcome from s.done. It returns an error if the
// session must end.
func (s *saver) finish(err error) error {
	s.busy = false
	switch {
	case err == nil:
		s.saved, s.current = s.captured, s.began
	case errors.Is(err, statestore.ErrFenced):
		return &kafka.Transient{Err: err}
	case errors.Is(err, statestore.ErrNeedBase):
		s.log.Warn("Redis has lost the checkpoint, or part of it; saving all of the state again")
		s.needBase, s.began = true, time.Time{}
	case s.saved != s.captured:
		s.needBase = true
	}
	return nil
}
