package statestore

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"os"
)

var (
	errSnapshotDamaged  = fmt.Errorf("%w: the file is cut short or altered; copy or write it again", ErrDamaged)
	errSnapshotReplaced = errors.New("it has been replaced by another snapshot since it was opened; start again")
)

// SnapshotFile is a snapshot whose checkpoints are read when they are needed.
type SnapshotFile struct {
	// Digest is the hexadecimal SHA-256 that the file claims for its content.
	// Reading a shard checks it.
	Digest string

	path string
	// content is nil for a file that is opened for each read.
	content *io.SectionReader
	// shardAt is where each shard starts.
	shardAt []int64
	// embedded has each shard's files.
	embedded []*embedded
}

// OpenSnapshot reads a snapshot's digest, its lists of files and the sizes of its
// chunks, and no other content. If the file is cut short, the error wraps [ErrDamaged].
func OpenSnapshot(path string) (*SnapshotFile, error) {
	f := &SnapshotFile{path: path}
	err := f.drainPipe()
	if err == nil {
		err = f.index()
	}
	if err != nil {
		return nil, f.failed(err)
	}
	return f, nil
}

// OpenSnapshotAt is [OpenSnapshot] for one that is not a local file. Its address is for messages.
func OpenSnapshotAt(address string, content *io.SectionReader) (*SnapshotFile, error) {
	f := &SnapshotFile{path: address, content: content}
	if err := f.index(); err != nil {
		return nil, f.failed(err)
	}
	return f, nil
}

func (f *SnapshotFile) failed(err error) error {
	return fmt.Errorf("read snapshot %s: %w", f.path, err)
}

// drainPipe keeps the content of a path that can be read only once.
func (f *SnapshotFile) drainPipe() error {
	info, err := os.Stat(f.path)
	if err != nil || info.Mode().IsRegular() {
		return err
	}
	piped, err := readPiped(f.path)
	f.content = io.NewSectionReader(bytes.NewReader(piped), 0, int64(len(piped)))
	return err
}

func (f *SnapshotFile) index() error {
	return f.withReader(func(r *snapshotReader) error {
		shards, err := r.header()
		if err != nil {
			return err
		}
		for range shards {
			f.shardAt = append(f.shardAt, r.at)
			files, err := r.fileList()
			if err != nil {
				return err
			}
			if err := r.skipParts(); err != nil {
				return err
			}
			starts, err := r.skipFiles(files)
			if err != nil {
				return err
			}
			f.embedded = append(f.embedded, &embedded{snapshot: f, files: files, starts: starts})
		}
		claimed, err := r.trailer()
		f.Digest = hex.EncodeToString(claimed)
		return err
	})
}

// readPiped stops after the magic if that is wrong, as the rest may be endless.
func readPiped(path string) ([]byte, error) {
	pipe, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer pipe.Close()
	magic, err := io.ReadAll(io.LimitReader(pipe, int64(len(snapshotMagic))))
	if err != nil || string(magic) != snapshotMagic {
		return magic, err
	}
	rest, err := io.ReadAll(pipe)
	return append(magic, rest...), err
}

func (f *SnapshotFile) withReader(use func(*snapshotReader) error) error {
	return f.withFile(func(file io.ReaderAt, size int64) error { return use(newSnapshotReader(file, size)) })
}

func (f *SnapshotFile) withFile(use func(file io.ReaderAt, size int64) error) error {
	if f.content != nil {
		return use(f.content, f.content.Size())
	}
	file, err := os.Open(f.path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	return use(file, info.Size())
}

// Shards is the number of checkpoints in the file.
func (f *SnapshotFile) Shards() int { return len(f.shardAt) }

// Meta reads only a shard's meta, which is therefore not checked against the digest.
func (f *SnapshotFile) Meta(shard int) (meta []byte, err error) {
	err = f.withReader(func(r *snapshotReader) error {
		if _, err := r.header(); err != nil {
			return err
		}
		r.at = f.shardAt[shard]
		if _, err := r.fileList(); err != nil {
			return err
		}
		meta, _, err = r.shardHead()
		return err
	})
	if err != nil {
		return nil, f.failed(err)
	}
	return meta, nil
}

// Shard returns one of the checkpoints. Reading it checks the whole snapshot, but
// for the bytes of its files.
func (f *SnapshotFile) Shard(index int) Source { return snapshotShard{f, index} }

type snapshotShard struct {
	file  *SnapshotFile
	index int
}

func (s snapshotShard) Read(ctx context.Context, use func(Stream) error) error {
	// Damage to the file explains any failure of use, so the file is read on.
	var useErr error
	err := s.file.eachShard(ctx, func(index int, stream Stream) {
		if index == s.index {
			useErr = use(stream)
		}
	})
	if err != nil {
		return err
	}
	return useErr
}

// eachShard visits the checkpoints, and checks the digest.
func (f *SnapshotFile) eachShard(ctx context.Context, visit func(index int, stream Stream)) error {
	err := f.withReader(func(r *snapshotReader) error {
		shards, err := r.header()
		if err != nil {
			return err
		}
		if shards != int64(f.Shards()) {
			return errSnapshotReplaced
		}
		for index, contents := range f.embedded {
			if err := r.streamShard(ctx, contents, func(stream Stream) { visit(index, stream) }); err != nil {
				return err
			}
		}
		claimed, err := r.trailer()
		if err != nil {
			return err
		}
		if !bytes.Equal(claimed, r.digest.Sum(nil)) {
			return errSnapshotDamaged
		}
		if hex.EncodeToString(claimed) != f.Digest {
			return errSnapshotReplaced
		}
		return nil
	})
	if err != nil {
		return f.failed(err)
	}
	return nil
}

// Snapshot is the checkpoints of all shards, in memory.
type Snapshot struct {
	Shards []Checkpoint
	// Digest is a hexadecimal SHA-256 that depends only on Shards.
	Digest string
}

// ReadSnapshot reads and checks a whole snapshot file. If it is cut short or
// altered, the error wraps [ErrDamaged].
func ReadSnapshot(path string) (*Snapshot, error) {
	file, err := OpenSnapshot(path)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Digest: file.Digest}
	err = file.eachShard(context.Background(), func(_ int, stream Stream) {
		whole, _ := stream.collect() // eachShard meets the same error
		snapshot.Shards = append(snapshot.Shards, whole)
	})
	if err != nil {
		return nil, err
	}
	for shard := range file.Shards() {
		if err := file.CheckFiles(context.Background(), shard); err != nil {
			return nil, err
		}
	}
	return snapshot, nil
}

// snapshotReader parses a snapshot. Its memory does not depend on the sizes
// that the file claims.
type snapshotReader struct {
	file     io.ReaderAt
	at, size int64
	// format is known once the header has been read.
	format int64
	// digest has taken all the content read so far.
	digest hash.Hash
	// taken is the buffer of take, and plain that of the last chunk.
	taken, plain []byte
}

func newSnapshotReader(file io.ReaderAt, size int64) *snapshotReader {
	return &snapshotReader{file: file, size: size, digest: sha256.New()}
}

// take returns the next n bytes, which are valid until the next call.
func (r *snapshotReader) take(n int64) ([]byte, error) {
	if n > r.size-r.at {
		return nil, errSnapshotDamaged
	}
	if int64(len(r.taken)) < n {
		r.taken = make([]byte, n)
	}
	_, err := io.ReadFull(io.NewSectionReader(r.file, r.at, n), r.taken[:n])
	r.at += n
	return r.taken[:n], err
}

// number reads one that is at most limit.
func (r *snapshotReader) number(limit int64) (int64, error) {
	start := r.at
	data, err := r.take(min(binary.MaxVarintLen64, r.size-r.at))
	if err != nil {
		return 0, err
	}
	value, length := binary.Uvarint(data)
	if length <= 0 || value > uint64(limit) {
		return 0, errSnapshotDamaged
	}
	r.at = start + int64(length)
	return int64(value), nil
}

// count reads a number of things that take at least a byte each.
func (r *snapshotReader) count() (int64, error) { return r.number(r.size - r.at) }

func (r *snapshotReader) partSize() (int64, error) { return r.number(math.MaxInt64 - chunkSize) }

func (r *snapshotReader) packedSize() (int64, error) {
	return r.number(min(int64(maxPackedSize), max(0, r.size-r.at-sha256.Size)))
}

// header returns the number of shards.
func (r *snapshotReader) header() (int64, error) {
	magic, err := r.take(min(int64(len(snapshotMagic)), r.size))
	if err != nil {
		return 0, err
	}
	if string(magic) != snapshotMagic {
		return 0, errors.New("it is not a snapshot; streamenc snapshot and backfill --snapshot write them")
	}
	r.format, err = r.number(math.MaxInt64)
	switch {
	case err != nil:
		return 0, err
	case r.format > snapshotWithFiles:
		return 0, fmt.Errorf("it has format %d but this build reads up to %d; %w", r.format, snapshotWithFiles, ErrNewer)
	case r.format == snapshotWithFiles:
		r.digest.Write([]byte(snapshotMagic))
	case r.format != snapshotPlain:
		return 0, errSnapshotDamaged
	}
	return r.count()
}

// trailer returns the digest that ends the file.
func (r *snapshotReader) trailer() ([]byte, error) {
	if r.size-r.at != sha256.Size {
		return nil, errSnapshotDamaged
	}
	return r.take(sha256.Size)
}

func (r *snapshotReader) skipParts() error {
	parts, err := r.count()
	if err != nil {
		return err
	}
	for range parts {
		size, err := r.partSize()
		if err != nil {
			return err
		}
		for range chunkCount(size) {
			packed, err := r.packedSize()
			if err != nil {
				return err
			}
			r.at += packed
		}
	}
	return nil
}

// shardHead reads a shard up to its first segment.
func (r *snapshotReader) shardHead() (meta []byte, segments int64, err error) {
	parts, err := r.count()
	if err != nil {
		return nil, 0, err
	}
	if parts == 0 {
		return nil, 0, errSnapshotDamaged
	}
	hashNumber(r.digest, parts-1)
	meta, err = io.ReadAll(r.part())
	return meta, parts - 1, err
}

// streamShard reads a whole shard, however much of it use takes.
func (r *snapshotReader) streamShard(ctx context.Context, contents Contents, use func(Stream)) error {
	files, err := r.fileList()
	if err != nil {
		return err
	}
	if len(files) == 0 {
		contents = nil
	}
	meta, left, err := r.shardHead()
	if err != nil {
		return err
	}
	segments := func(yield func(Segment, error) bool) {
		for more := true; more && left > 0; left-- {
			if err != nil {
				yield(Segment{}, err)
				return
			}
			part := r.part()
			more = yield(Segment{part, part.left}, nil)
			err = errors.Join(part.finish(), ctx.Err())
		}
	}
	use(Stream{Meta: meta, SegmentCount: int(left), Segments: segments, Files: files, Contents: contents})
	// The rest is read for the digest. Its error is in err.
	segments(func(Segment, error) bool { return true })
	if err != nil {
		return err
	}
	_, err = r.skipFiles(files)
	return err
}

// part starts on the next part. An error shows in reading it.
func (r *snapshotReader) part() *partReader {
	size, err := r.partSize()
	hashNumber(r.digest, size)
	return &partReader{left: size, nextChunk: r.chunk, err: err}
}

func (r *snapshotReader) chunk(size int) ([]byte, error) {
	packedSize, err := r.packedSize()
	if err != nil {
		return nil, err
	}
	packed, err := r.take(packedSize)
	if err != nil {
		return nil, err
	}
	if len(r.plain) < size {
		r.plain = make([]byte, size)
	}
	plain := r.plain[:size]
	if !decompress(plain, packed) {
		return nil, errSnapshotDamaged
	}
	r.digest.Write(plain)
	return plain, nil
}
