package statestore

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/zeebo/xxh3"
)

// copySize is how much of a file is read at a time. Each read may be a request to a store.
const copySize = 8 << 20

// copyFile writes a whole file, and then says whether it was the one that its name stands for.
func copyFile(ctx context.Context, to io.Writer, contents Contents, file File, buffer []byte) (intact bool, err error) {
	sum := xxh3.New()
	for at := int64(0); at < file.Size; at += int64(len(buffer)) {
		piece := buffer[:min(file.Size-at, int64(len(buffer)))]
		if err := contents.ReadFile(ctx, file, at, piece); err != nil {
			return false, err
		}
		_, _ = sum.Write(piece) // a hash takes every write
		if _, err := to.Write(piece); err != nil {
			return false, err
		}
	}
	return fmt.Sprintf("%x", sum.Sum128().Bytes()) == file.Name, nil
}

// copyFiles writes a checkpoint's files end to end.
func copyFiles(ctx context.Context, to io.Writer, stream Stream) error {
	buffer := make([]byte, min(copySize, totalSize(stream.Files)))
	for _, file := range stream.Files {
		intact, err := copyFile(ctx, to, stream.Contents, file, buffer)
		if err != nil {
			return err
		}
		if !intact {
			return fmt.Errorf("%w: its file %s does not match its checksum", ErrDamaged, file.Name)
		}
	}
	return nil
}

// CheckFiles reads all of the checkpoint's files against their names.
func (s Stream) CheckFiles(ctx context.Context) error {
	if len(s.Files) > 0 && s.Contents == nil {
		return ErrNoContents
	}
	return copyFiles(ctx, io.Discard, s)
}

// putFileList leaves the epochs out, as they mean nothing outside a pipeline's store.
func (w *snapshotWriter) putFileList(files []File) error {
	files = slices.Clone(files)
	for i := range files {
		files[i].Epoch = 0
	}
	list, err := marshalFiles(files)
	if err != nil {
		return err
	}
	return w.putPart(bytes.NewReader(list), int64(len(list)))
}

// fileList reads the list that starts a shard, if the format has one.
func (r *snapshotReader) fileList() ([]File, error) {
	if r.format < snapshotWithFiles {
		return nil, nil
	}
	list, err := io.ReadAll(r.part())
	if err != nil {
		return nil, err
	}
	files, err := parseFiles(list)
	if err != nil {
		return nil, errSnapshotDamaged
	}
	return files, nil
}

// skipFiles passes over the bytes that end a shard, and returns where each file starts.
func (r *snapshotReader) skipFiles(files []File) (map[string]int64, error) {
	starts := make(map[string]int64, len(files))
	for _, file := range files {
		if file.Size > r.size-r.at {
			return nil, errSnapshotDamaged
		}
		starts[file.Name] = r.at
		r.at += file.Size
	}
	return starts, nil
}

// embedded is the [Contents] of one of a snapshot's shards. It opens the snapshot
// for each read, and so needs no closing.
type embedded struct {
	snapshot *SnapshotFile
	files    []File
	starts   map[string]int64
}

func (e *embedded) ReadFile(ctx context.Context, file File, offset int64, into []byte) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	start, listed := e.starts[file.Name]
	if !listed || offset < 0 || offset+int64(len(into)) > file.Size {
		return e.snapshot.failed(fmt.Errorf("%w: it has no file %s with bytes up to %d", ErrDamaged, file.Name, offset+int64(len(into))))
	}
	err := e.snapshot.withFile(func(from io.ReaderAt, size int64) error {
		if start+file.Size > size {
			return errSnapshotDamaged
		}
		_, err := from.ReadAt(into, start+offset)
		return err
	})
	if err != nil {
		return e.snapshot.failed(err)
	}
	return nil
}

// Files lists those that a shard has. Like [SnapshotFile.Meta], it is not checked against the digest.
func (f *SnapshotFile) Files(shard int) []File { return f.embedded[shard].files }

// CheckFiles reads all of a shard's files against their names. Nothing else that
// reads a snapshot does, since they may be far larger than the rest.
func (f *SnapshotFile) CheckFiles(ctx context.Context, shard int) error {
	e := f.embedded[shard]
	buffer := make([]byte, min(copySize, totalSize(e.files)))
	for _, file := range e.files {
		intact, err := copyFile(ctx, io.Discard, e, file, buffer)
		if err != nil {
			return err
		}
		if !intact {
			return f.failed(errSnapshotDamaged)
		}
	}
	return nil
}
