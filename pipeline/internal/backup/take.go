package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// PieceSize bounds what a snapshot takes of memory, and each of its requests to the store.
const PieceSize = 8 << 20

// Copy stores a copy of the checkpoint that is the state after an entry. It has no record yet.
func Copy(ctx context.Context, draft *logstore.Draft, checkpoint statestore.Source, entry int64, now time.Time) (*Snapshot, error) {
	s := &Snapshot{Snapshot: &logstore.Snapshot{Entry: entry, TakenAt: now.UTC()}, store: draft.Shard()}
	pieces := &pieceWriter{ctx: ctx, draft: draft}
	if err := statestore.WriteBody(ctx, pieces, described{checkpoint, draft, s}); err != nil {
		return nil, err
	}
	if err := pieces.flush(); err != nil {
		return nil, err
	}
	s.Pieces = pieces.stored
	return s, nil
}

// described is a checkpoint that fills in its snapshot's record as it is read.
type described struct {
	checkpoint statestore.Source
	draft      *logstore.Draft
	snapshot   *Snapshot
}

func (d described) Read(ctx context.Context, use func(statestore.Stream) error) error {
	s := d.snapshot
	return d.checkpoint.Read(ctx, func(stream statestore.Stream) error {
		meta, err := seed.ParseMeta(stream.Meta)
		if err != nil {
			return err
		}
		if meta.Progress == nil || meta.Entry != s.Entry {
			return errors.New("the checkpoint in Redis is not the one that this owner saved last")
		}
		meta.Held = nil
		if s.Positions, err = meta.Marshal(); err != nil {
			return err
		}
		s.Meta = meta
		s.Journal = meta.Journal
		s.Files = nil
		for _, file := range stream.Files {
			s.Files = append(s.Files, logstore.Stored(file))
		}
		d.draft.Hold(s.Files...)
		return use(stream)
	})
}

type pieceWriter struct {
	ctx     context.Context
	draft   *logstore.Draft
	pending []byte
	stored  []logstore.Stored
}

func (w *pieceWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		n := min(len(rest), PieceSize-len(w.pending))
		w.pending = append(w.pending, rest[:n]...)
		rest = rest[n:]
		if len(w.pending) < PieceSize {
			continue
		}
		if err := w.flush(); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func (w *pieceWriter) flush() error {
	if len(w.pending) == 0 {
		return nil
	}
	piece, err := w.draft.PutPiece(w.ctx, w.pending)
	w.stored = append(w.stored, piece)
	w.pending = w.pending[:0]
	return err
}

// Proven is the sealed files that have been read back from the store. A file never
// changes, and most outlast many snapshots, so each is read for only the first.
type Proven map[logstore.Stored]bool

// ProvenBy returns the files of a snapshot that has a record.
func ProvenBy(s *Snapshot) Proven {
	proven := make(Proven, len(s.Files))
	for _, file := range s.Files {
		proven[file] = true
	}
	return proven
}

// Prove reads a copy back from the store, with the files that are not yet proven, and
// adds those. It builds no state from it, which would double the owner's memory.
func (s *Snapshot) Prove(ctx context.Context, draft *logstore.Draft, proven Proven) error {
	if err := s.Read(ctx, func(statestore.Stream) error { return nil }); err != nil {
		return err
	}
	for _, file := range s.Files {
		if proven[file] {
			continue
		}
		err := s.store.Fetch(ctx, io.Discard, file)
		if errors.Is(err, logstore.ErrDamaged) && draft.Mend(ctx, file) {
			err = s.store.Fetch(ctx, io.Discard, file)
		}
		if err != nil {
			return err
		}
		proven[file] = true
	}
	missing, err := s.store.Missing(ctx, s.Objects())
	if len(missing) > 0 {
		return fmt.Errorf("%s: %w; check that nothing else deletes there", s.store.Address(s.store.Key(missing[0])), logstore.ErrMissing)
	}
	return err
}
