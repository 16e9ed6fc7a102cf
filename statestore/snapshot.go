package statestore

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"
)

// A snapshot file is, with each number a uvarint:
//
//	magic, format, shard count
//	for each shard: part count (the meta, then the segments)
//	  for each part: its size
//	    for each chunk: its compressed size, its Snappy block
//	SHA-256 of the uncompressed content
const (
	snapshotMagic  = "streamenc snapshot\n"
	snapshotFormat = 1
)

// Snapshot is the checkpoints of all shards.
type Snapshot struct {
	Shards []Checkpoint
	// Digest is a hexadecimal SHA-256 that depends only on Shards.
	Digest string
}

func digest(shards []Checkpoint) []byte {
	h := sha256.New()
	for _, shard := range shards {
		h.Write(binary.AppendUvarint(nil, uint64(len(shard.Segments))))
		for _, part := range shard.parts() {
			h.Write(binary.AppendUvarint(nil, uint64(len(part))))
			h.Write(part)
		}
	}
	return h.Sum(nil)
}

// WriteSnapshot replaces the file at path with a whole snapshot, or leaves it as it was.
func WriteSnapshot(path string, shards []Checkpoint) error {
	if err := replaceFile(path, func(w io.Writer) error { return WriteSnapshotTo(w, shards) }); err != nil {
		return fmt.Errorf("write snapshot %s: %w", path, err)
	}
	return nil
}

func replaceFile(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file; give the name of one")
	}
	temporary := filepath.Join(filepath.Dir(path), ".snapshot-"+rand.Text())
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temporary)
	if err := errors.Join(write(f), f.Sync(), f.Close()); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

// WriteSnapshotTo writes a snapshot to a stream.
func WriteSnapshotTo(to io.Writer, shards []Checkpoint) error {
	// A bufio.Writer keeps its first error for Flush.
	w := bufio.NewWriter(to)
	put := func(b []byte) { _, _ = w.Write(b) }
	number := func(n int) { put(binary.AppendUvarint(w.AvailableBuffer(), uint64(n))) }
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)

	put([]byte(snapshotMagic))
	number(snapshotFormat)
	number(len(shards))
	for _, shard := range shards {
		number(1 + len(shard.Segments))
		for _, part := range shard.parts() {
			number(len(part))
			for _, chunk := range split(part) {
				packed := compress(*buffer, chunk)
				number(len(packed))
				put(packed)
			}
		}
	}
	put(digest(shards))
	return w.Flush()
}

// ReadSnapshot reads and checks a snapshot file. If it is cut short or
// altered, the error wraps [ErrDamaged].
func ReadSnapshot(path string) (*Snapshot, error) {
	snapshot, err := readSnapshot(path)
	if err != nil {
		return nil, fmt.Errorf("read snapshot %s: %w", path, err)
	}
	return snapshot, nil
}

func readSnapshot(path string) (*Snapshot, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	// The magic comes first, so that a large file of another kind is not read.
	magic, err := io.ReadAll(io.LimitReader(f, int64(len(snapshotMagic))))
	if err != nil {
		return nil, err
	}
	if string(magic) != snapshotMagic {
		return nil, errors.New("it is not a snapshot; streamenc snapshot and backfill --snapshot write them")
	}
	body, err := io.ReadAll(f)
	if err != nil {
		return nil, err
	}
	return parseSnapshot(body)
}

var errSnapshotDamaged = fmt.Errorf("%w: the file is cut short or altered; copy or write it again", ErrDamaged)

func parseSnapshot(body []byte) (*Snapshot, error) {
	format, n := binary.Uvarint(body)
	if n > 0 && format > snapshotFormat {
		return nil, fmt.Errorf("it has format %d but this build reads up to %d; upgrade streamenc", format, snapshotFormat)
	}
	if format != snapshotFormat {
		return nil, errSnapshotDamaged
	}
	r := snapshotReader{rest: body[n:]}
	r.decoders.SetLimit(readers())
	var shards []Checkpoint
	for i := r.number(1); i > 0 && !r.damaged; i-- {
		shards = append(shards, r.shard())
	}
	if r.decoders.Wait() != nil || r.damaged || !bytes.Equal(r.rest, digest(shards)) {
		return nil, errSnapshotDamaged
	}
	return &Snapshot{Shards: shards, Digest: hex.EncodeToString(r.rest)}, nil
}

type snapshotReader struct {
	rest     []byte
	damaged  bool
	decoders errgroup.Group
}

// number reads a count of things, of which at most perByte fit in a byte of
// what is left. So memory stays in proportion to the file.
func (r *snapshotReader) number(perByte int) int {
	value, n := binary.Uvarint(r.rest)
	if r.damaged = r.damaged || n <= 0 || value > uint64(perByte*(len(r.rest)-n)); r.damaged {
		return 0
	}
	r.rest = r.rest[n:]
	return int(value)
}

func (r *snapshotReader) shard() Checkpoint {
	var parts [][]byte
	for i := r.number(1); i > 0 && !r.damaged; i-- {
		parts = append(parts, r.part())
	}
	if parts == nil {
		r.damaged = true
		return Checkpoint{}
	}
	return fromParts(parts)
}

func (r *snapshotReader) part() []byte {
	part := make([]byte, r.number(maxExpansion))
	for _, chunk := range split(part) {
		size := r.number(1)
		if r.damaged = r.damaged || len(chunk) > size*maxExpansion; r.damaged {
			break
		}
		packed := r.rest[:size]
		r.rest = r.rest[size:]
		r.decoders.Go(func() error {
			if !decompress(chunk, packed) {
				return errSnapshotDamaged
			}
			return nil
		})
	}
	return part
}
