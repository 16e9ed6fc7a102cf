package session

import (
	"context"
	"errors"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/statestore"
)

// upkeep is the work on a session's files that nothing waits for: uploading them
// early, filling the local disk, and deleting from the store what is no longer listed.
type upkeep struct {
	files     *logstore.Files
	journalID string
	grace     time.Duration
	// confirm returns nil only if Redis has the checkpoint that this owner saved last, and no later epoch.
	confirm func(context.Context) error
}

func (s *Session) startUpkeep() {
	if s.files == nil {
		return
	}
	s.workers.maintain(upkeep{files: s.files, journalID: s.saver.journalID, grace: s.grace, confirm: s.saver.confirm()})
}

// markMendable marks the failures of files that a new session gets past.
//
// A file that was only on the local disk is made again from the journal. One that
// has gone from the store makes the checkpoint count as damaged, so the state is
// rebuilt or the takeover is refused. A full disk, a damaged seed or a damaged
// copy in the store would only be met again, so those stop the run.
func markMendable(err error) error {
	if errors.Is(err, logstore.ErrLost) || errors.Is(err, logstore.ErrMissing) {
		return &kafka.Transient{Err: err}
	}
	return err
}

// upload puts a capture's files in the store, and returns their list for the manifest.
//
// A crash after this and before the swap leaves files that nothing lists, which the
// next owner deletes. The other order could leave a manifest whose files are nowhere.
func (s *saver) upload(ctx context.Context, pin *logstore.Pin) ([]statestore.File, error) {
	// An upload may take long. Meanwhile no deposed owner must be confirmed.
	if err := s.store.Claim(ctx, s.epoch); err != nil {
		return nil, err
	}
	stored, err := pin.Upload(ctx)
	if err != nil {
		return nil, err
	}
	files := make([]statestore.File, len(stored))
	for i, file := range stored {
		files[i] = statestore.File(file)
	}
	return files, nil
}

// awaitUploads gives a session at its input's end the time that its files need, which
// after a large seed is far more than stopTimeout. It waits only while they make progress.
func (s *Session) awaitUploads(ctx context.Context) error {
	if s.files == nil {
		return nil
	}
	left := s.files.Stats().PendingBytes
	progressed := s.workers.now()
	for left > 0 && ctx.Err() == nil && s.workers.now().Sub(progressed) < stopTimeout {
		if err := s.advanceSaver(); err != nil {
			return err
		}
		if now := s.files.Stats().PendingBytes; now < left {
			left = now
			progressed = s.workers.now()
		}
	}
	return nil
}
