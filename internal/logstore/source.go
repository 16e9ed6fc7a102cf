package logstore

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/encoder"
)

// source is a copy of one file that is not in the local folder.
type source interface {
	open(ctx context.Context, offset, length int64) (io.ReadCloser, error)
	// explain adds the place to an error, and the cure to one that is final.
	explain(err error) error
}

type storeSource struct {
	shard Shard
	file  Stored
}

func (s storeSource) open(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	return s.shard.Store.Get(ctx, s.shard.Key(s.file), offset, length)
}

func (s storeSource) explain(err error) error {
	const rebuild = "the next start rebuilds the state from the journal, if Kafka still has the input"
	cure := ""
	switch {
	case errors.Is(err, ErrMissing):
		cure = "; restore it, and check that nothing else deletes there and that state.grace outlasts this command; otherwise " + rebuild
	case errors.Is(err, ErrDamaged):
		cure = "; restore it from a backup, or delete it so that " + rebuild
	}
	return fmt.Errorf("read %s: %w%s", s.shard.address(s.file), err, cure)
}

// originSource is a file within a snapshot. That is on a local disk, so every failure is final.
type originSource struct {
	name    string
	content io.ReaderAt
}

func (s originSource) open(_ context.Context, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(s, offset, length)), nil
}

func (s originSource) ReadAt(into []byte, offset int64) (int, error) {
	n, err := s.content.ReadAt(into, offset)
	if n < len(into) {
		return n, fmt.Errorf("%w (%w)", ErrDamaged, err)
	}
	return n, nil
}

func (s originSource) explain(err error) error {
	return fmt.Errorf("read the file %s within the snapshot: %w; copy or make the snapshot again", s.name, err)
}

func readRange(ctx context.Context, from source, offset int64, into []byte) error {
	body, err := from.open(ctx, offset, int64(len(into)))
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = io.ReadFull(body, into)
	return err
}

func nameOf(content []byte) string { return spell(xxh3.Hash128(content)) }

func spell(sum xxh3.Uint128) string {
	digits := sum.Bytes()
	return hex.EncodeToString(digits[:])
}

// copyVerified copies a whole file, and returns [ErrDamaged] if that is not what its name says.
func copyVerified(to io.Writer, from io.Reader, file encoder.File) error {
	sum := xxh3.New()
	if _, err := io.CopyN(io.MultiWriter(sum, to), from, file.Size); err != nil {
		return err
	}
	if spell(sum.Sum128()) != file.Name {
		return ErrDamaged
	}
	return nil
}

func verify(content io.ReaderAt, file encoder.File) error {
	return copyVerified(io.Discard, io.NewSectionReader(content, 0, file.Size), file)
}
