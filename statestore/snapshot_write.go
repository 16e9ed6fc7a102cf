package statestore

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"

	"github.com/streamenc/streamenc/internal/outfile"
)

// A snapshot file is, with each number a uvarint:
//
//	magic, format, shard count
//	for each shard: part count (the meta, then the segments)
//	  for each part: its size
//	    for each chunk: its compressed size, its Snappy block
//	the digest
//
// The digest is the SHA-256 of each shard's segment count, followed by each of
// its parts' size and uncompressed bytes.
//
// Format 2 is written only if a shard has files. Each shard then starts with one
// more part, the list of its files, and ends with their bytes as they are, so that
// they can be read by range. The digest starts with the magic and covers the lists.
// It need not cover the bytes, since a file's name is its checksum.
const (
	snapshotMagic     = "streamenc snapshot\n"
	snapshotPlain     = 1
	snapshotWithFiles = 2
)

// SaveSnapshot replaces the file at path with the checkpoints of all shards, or
// leaves it as it was. It holds a chunk of them at a time.
func SaveSnapshot(ctx context.Context, path string, shards []Source) error {
	f, err := outfile.Create(path)
	if err == nil {
		err = commitSnapshot(ctx, f, shards)
	}
	if err != nil && !errors.As(err, new(sourceError)) {
		return fmt.Errorf("write snapshot %s: %w", path, err)
	}
	return err
}

// SendSnapshot is [SaveSnapshot] to a stream. It goes through a temporary file,
// since a stream cannot start again if an owner replaces a checkpoint meanwhile.
func SendSnapshot(ctx context.Context, to io.Writer, shards []Source) error {
	f, err := outfile.To(to)
	if err != nil {
		return err
	}
	return commitSnapshot(ctx, f, shards)
}

func commitSnapshot(ctx context.Context, f *outfile.File, shards []Source) error {
	defer f.Abort()
	if err := writeUntilWhole(ctx, f, shards); err != nil {
		return err
	}
	return f.Commit()
}

// WriteSnapshot is [SaveSnapshot] for checkpoints in memory.
func WriteSnapshot(path string, shards []Checkpoint) error {
	return SaveSnapshot(context.Background(), path, sourcesOf(shards))
}

// WriteSnapshotTo writes checkpoints in memory to a stream.
func WriteSnapshotTo(to io.Writer, shards []Checkpoint) error {
	return StreamSnapshot(context.Background(), to, sourcesOf(shards))
}

func sourcesOf(shards []Checkpoint) []Source {
	sources := make([]Source, len(shards))
	for i, shard := range shards {
		sources[i] = shard
	}
	return sources
}

// errReplaced means that a source has started again after part of it was written.
var errReplaced = errors.New("the owner replaces the checkpoint faster than it can be copied; try again, or raise redis.checkpoint_every")

// sourceError is a failure to read a checkpoint, and no fault of the file.
type sourceError struct{ error }

func (e sourceError) Unwrap() error { return e.error }

// writeUntilWhole starts the file again whenever a source does.
func writeUntilWhole(ctx context.Context, f *outfile.File, shards []Source) error {
	for attempt := 1; ; attempt++ {
		err := StreamSnapshot(ctx, f, shards)
		if !errors.Is(err, errReplaced) || attempt == loadAttempts {
			return err
		}
		if err := f.Truncate(0); err != nil {
			return err
		}
		if _, err := f.Seek(0, io.SeekStart); err != nil {
			return err
		}
	}
}

// StreamSnapshot is [SendSnapshot] with no temporary file, for sources that no owner
// can replace. After an error, the stream has part of a snapshot.
func StreamSnapshot(ctx context.Context, to io.Writer, shards []Source) error {
	w := &snapshotWriter{out: bufio.NewWriter(to), digest: sha256.New(), plain: make([]byte, chunkSize), packed: make([]byte, maxPackedSize)}
	if len(shards) == 0 {
		w.putHeader(0, false)
	}
	// The header depends on all the shards. The first is not asked twice, as it is often the only one.
	laterFiles, err := anyHasFiles(ctx, shards[min(1, len(shards)):])
	if err != nil {
		return sourceError{err}
	}
	for i, shard := range shards {
		begun := false
		var withFiles Stream
		err := shard.Read(ctx, func(stream Stream) error {
			if begun {
				return errReplaced
			}
			begun = true
			if i == 0 {
				w.putHeader(len(shards), laterFiles || len(stream.Files) > 0)
			}
			withFiles = stream
			return w.putShard(stream)
		})
		// The files come after the read, which would take damage to one for a replaced checkpoint.
		if err == nil {
			err = copyFiles(ctx, w.out, withFiles)
		}
		if failed := w.out.Flush(); failed != nil {
			return failed
		}
		if err != nil {
			return sourceError{err}
		}
	}
	w.put(w.digest.Sum(nil))
	return w.out.Flush()
}

func anyHasFiles(ctx context.Context, shards []Source) (bool, error) {
	found := false
	for _, shard := range shards {
		err := shard.Read(ctx, func(stream Stream) error {
			found = len(stream.Files) > 0
			return nil
		})
		if err != nil || found {
			return found, err
		}
	}
	return false, nil
}

type snapshotWriter struct {
	format int64
	// out keeps its first error for Flush.
	out           *bufio.Writer
	digest        hash.Hash
	plain, packed []byte
}

func (w *snapshotWriter) put(data []byte) { _, _ = w.out.Write(data) }

func (w *snapshotWriter) putNumber(n int64) {
	w.put(binary.AppendUvarint(w.out.AvailableBuffer(), uint64(n)))
}

func hashNumber(digest hash.Hash, n int64) { digest.Write(binary.AppendUvarint(nil, uint64(n))) }

func (w *snapshotWriter) putHeader(shards int, hasFiles bool) {
	w.format = snapshotPlain
	if hasFiles {
		w.format = snapshotWithFiles
		w.digest.Write([]byte(snapshotMagic))
	}
	w.put([]byte(snapshotMagic))
	w.putNumber(w.format)
	w.putNumber(int64(shards))
}

// putShard writes all but the bytes of the files.
func (w *snapshotWriter) putShard(stream Stream) error {
	switch {
	case len(stream.Files) > 0 && stream.Contents == nil:
		return ErrNoContents
	case w.format == snapshotWithFiles:
		if err := w.putFileList(stream.Files); err != nil {
			return err
		}
	case len(stream.Files) > 0:
		// It has sealed its first since the header was written.
		return errReplaced
	}
	w.putNumber(int64(1 + stream.SegmentCount))
	hashNumber(w.digest, int64(stream.SegmentCount))
	if err := w.putPart(bytes.NewReader(stream.Meta), int64(len(stream.Meta))); err != nil {
		return err
	}
	for segment, err := range stream.Segments {
		if err != nil {
			return err
		}
		if err := w.putPart(segment, segment.Size); err != nil {
			return err
		}
	}
	return nil
}

func (w *snapshotWriter) putPart(part io.Reader, size int64) error {
	w.putNumber(size)
	hashNumber(w.digest, size)
	for left := size; left > 0; left -= chunkSize {
		plain := w.plain[:min(left, chunkSize)]
		if _, err := io.ReadFull(part, plain); err != nil {
			return err
		}
		w.digest.Write(plain)
		packed := compress(w.packed, plain)
		w.putNumber(int64(len(packed)))
		w.put(packed)
	}
	return nil
}
