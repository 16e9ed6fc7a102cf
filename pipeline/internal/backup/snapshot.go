// Package backup is the snapshots that a pipeline keeps in its own store.
//
// Each is one shard's: a copy of what Redis had, in pieces, and a record that lists
// those and the sealed files. The record is written last, and only once all that it
// lists has been read back. So a snapshot that has a record was once known to be sound.
package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Snapshot is one that a store has. It is a [statestore.Source].
type Snapshot struct {
	*logstore.Snapshot
	// Meta has progress, and lacks the held records.
	Meta seed.Meta
	// Whole means that the store had all of its objects when it was listed.
	Whole bool

	store logstore.Shard
}

// Address is the snapshot's, as --seed takes it.
func (s *Snapshot) Address() string { return s.store.Address(s.Key) }

// Listing is what a store has of one shard's snapshots.
type Listing struct {
	// Snapshots has the newest first.
	Snapshots []*Snapshot
	// Unreadable has the keys of the records that are damaged, or were never finished.
	Unreadable []string
}

// List reads the records of the snapshots that were taken of a journal.
func List(ctx context.Context, store logstore.Shard, journalID string) (Listing, error) {
	return list(ctx, store, func(record *logstore.Snapshot) bool { return layout.SameTopic(record.Journal, journalID) })
}

func list(ctx context.Context, store logstore.Shard, wanted func(*logstore.Snapshot) bool) (Listing, error) {
	records, unreadable, err := store.Snapshots(ctx)
	if err != nil {
		return Listing{}, err
	}
	records = slices.DeleteFunc(records, func(record *logstore.Snapshot) bool { return !wanted(record) })
	whole, err := store.Whole(ctx, records)
	if err != nil {
		return Listing{}, err
	}
	listing := Listing{Unreadable: unreadable}
	for _, record := range records {
		meta, err := seed.ParseMeta(record.Positions)
		if err != nil {
			return Listing{}, fmt.Errorf("snapshot %s: %w", store.Address(record.Key), err)
		}
		listing.Snapshots = append(listing.Snapshots, &Snapshot{Snapshot: record, Meta: meta, Whole: slices.Contains(whole, record), store: store})
	}
	return listing, nil
}

// Whole returns the snapshots that lack nothing, newest first.
func (l Listing) Whole() []*Snapshot {
	return slices.DeleteFunc(slices.Clone(l.Snapshots), func(s *Snapshot) bool { return !s.Whole })
}

// SealedFiles lists those that the snapshot refers to.
func (s *Snapshot) SealedFiles() []statestore.File {
	var files []statestore.File
	for _, file := range s.Files {
		files = append(files, statestore.File(file))
	}
	return files
}

// Read streams the snapshot from the store. Its error is use's, or wraps
// [statestore.ErrDamaged], or is a [*statestore.UnreachableError].
func (s *Snapshot) Read(ctx context.Context, use func(statestore.Stream) error) error {
	body := newBody(ctx, s.store, s.Pieces)
	err := statestore.ReadBody(ctx, io.NewSectionReader(body, 0, body.size()), func(stream statestore.Stream) error {
		stream.Files = s.SealedFiles()
		stream.Contents = sealedContents{s.store}
		return use(stream)
	})
	switch {
	case errors.Is(body.failure, logstore.ErrMissing), errors.Is(body.failure, logstore.ErrDamaged):
		return fmt.Errorf("%w: %w", statestore.ErrDamaged, body.failure)
	case body.failure != nil:
		return &statestore.UnreachableError{Err: body.failure}
	}
	return err
}

// body reads a snapshot's pieces as one file. It is meant to be read in order.
type body struct {
	ctx    context.Context
	store  logstore.Shard
	pieces []logstore.Stored
	// starts has each piece's offset, and then the end.
	starts []int64
	// fetched has the last two pieces, by their place: a reader of numbers steps back a few bytes.
	fetched map[int][]byte
	// failure is the store's, however the reader has put it since.
	failure error
}

func newBody(ctx context.Context, store logstore.Shard, pieces []logstore.Stored) *body {
	b := &body{ctx: ctx, store: store, pieces: pieces, starts: []int64{0}, fetched: map[int][]byte{}}
	for _, piece := range pieces {
		b.starts = append(b.starts, b.size()+piece.Size)
	}
	return b
}

func (b *body) size() int64 { return b.starts[len(b.starts)-1] }

func (b *body) ReadAt(into []byte, offset int64) (int, error) {
	n := 0
	for n < len(into) && offset < b.size() {
		after, _ := slices.BinarySearch(b.starts, offset+1)
		piece, err := b.piece(after - 1)
		if err != nil {
			return n, err
		}
		copied := copy(into[n:], piece[offset-b.starts[after-1]:])
		n += copied
		offset += int64(copied)
	}
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}

func (b *body) piece(place int) ([]byte, error) {
	if content, found := b.fetched[place]; found || b.failure != nil {
		return content, b.failure
	}
	delete(b.fetched, place-2)
	content := bytes.NewBuffer(make([]byte, 0, b.pieces[place].Size))
	b.failure = b.store.Fetch(b.ctx, content, b.pieces[place])
	b.fetched[place] = content.Bytes()
	return content.Bytes(), b.failure
}
