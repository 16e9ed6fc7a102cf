// Package statestore keeps checkpoints, in Redis or in a snapshot file. It
// does not know what they hold.
//
// A checkpoint is a meta, a chain of segments and perhaps a list of files. Each
// place that keeps one is a [Source], which gives it a chunk at a time, so that a
// reader never holds the checkpoint beside the state that it builds from it.
//
// In Redis a checkpoint is immutable chunks and a manifest that lists them.
// The chunks are written first and the manifest is swapped last, so a crash at
// any point leaves the old checkpoint or the new one. Each script checks the
// writer's epoch, so an owner that has been replaced changes nothing.
package statestore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
)

var (
	// ErrNone means that there is no checkpoint.
	ErrNone = errors.New("no checkpoint is saved")
	// ErrDamaged means that part of a checkpoint or snapshot is missing or altered.
	ErrDamaged = errors.New("saved state is damaged")
	// ErrNewer means that the checkpoint has a format that this build cannot read.
	ErrNewer = errors.New("upgrade streamenc")
	// ErrFenced means that a later epoch has claimed the store.
	ErrFenced = errors.New("a newer owner has claimed the checkpoint")
	// ErrFull means that Redis has refused a write for want of memory.
	ErrFull = errors.New("raise maxmemory to hold two checkpoints, as the old one stays until the new one is whole")
	// ErrNeedBase means that the segments that an update would keep are not there.
	ErrNeedBase = errors.New("the stored checkpoint cannot be extended; it needs a new base")
)

// Source is a place that has one shard's checkpoint.
type Source interface {
	// Read calls use with the checkpoint. What use has made counts only if Read
	// returns nil, since damage may come to light at the very end. If the
	// checkpoint is replaced meanwhile, use is called again with the new one.
	Read(ctx context.Context, use func(Stream) error) error
}

// Stream is a checkpoint that is being read. It is valid during one call of a
// [Source]'s use.
type Stream struct {
	Meta         []byte
	SegmentCount int
	// Segments visits them once, oldest first. Each is valid until the next.
	Segments iter.Seq2[Segment, error]
	// Files lists those that the segments need, and Contents has their bytes. That
	// is nil if the source only lists them. Both stay valid after the call.
	Files    []File
	Contents Contents
}

// Segment is one increment of a checkpoint that is being read.
type Segment struct {
	io.Reader
	Size int64
}

// Readers returns the segments without their sizes.
func (s Stream) Readers() iter.Seq2[io.Reader, error] {
	return func(yield func(io.Reader, error) bool) {
		for segment, err := range s.Segments {
			if !yield(segment.Reader, err) {
				return
			}
		}
	}
}

// Checkpoint is one shard's saved state, all in memory. It is a [Source].
type Checkpoint struct {
	Meta []byte
	// Segments has the oldest first.
	Segments [][]byte
	// Files and Contents are as in [Stream].
	Files    []File
	Contents Contents
}

// Read calls use once.
func (c Checkpoint) Read(_ context.Context, use func(Stream) error) error {
	segments := func(yield func(Segment, error) bool) {
		for _, data := range c.Segments {
			if !yield(Segment{bytes.NewReader(data), int64(len(data))}, nil) {
				return
			}
		}
	}
	return use(Stream{Meta: c.Meta, SegmentCount: len(c.Segments), Segments: segments, Files: c.Files, Contents: c.Contents})
}

// Collect reads a checkpoint into memory, all but the bytes of its files.
func Collect(ctx context.Context, source Source) (*Checkpoint, error) {
	var whole Checkpoint
	err := source.Read(ctx, func(stream Stream) (err error) {
		whole, err = stream.collect()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &whole, nil
}

func (s Stream) collect() (Checkpoint, error) {
	whole := Checkpoint{Meta: s.Meta, Segments: [][]byte{}, Files: s.Files, Contents: s.Contents}
	for segment, err := range s.Segments {
		if err != nil {
			return Checkpoint{}, err
		}
		data, err := io.ReadAll(segment)
		if err != nil {
			return Checkpoint{}, err
		}
		whole.Segments = append(whole.Segments, data)
	}
	return whole, nil
}

// Update turns one checkpoint into the next: Meta and the newest Keep
// segments, the new one included. With Keep 1 it is a base, which needs no earlier one.
type Update struct {
	Meta, Segment []byte
	Keep          int
	// Compressed, if set, is the new segment, and Segment is ignored.
	Compressed *Compressed
	// MetaBlocks, if set, make up the meta, and Meta is ignored.
	MetaBlocks []Block
	// Files lists all that the new checkpoint needs, not only the new ones.
	Files []File
}

func (u Update) metaBlocks() []Block {
	if u.MetaBlocks != nil {
		return u.MetaBlocks
	}
	return []Block{func() []byte { return u.Meta }}
}

// Read makes a base a [Source], so that it can go to a snapshot file.
func (u Update) Read(ctx context.Context, use func(Stream) error) error {
	if u.Keep != 1 {
		return ErrNeedBase
	}
	var meta []byte
	for _, block := range u.metaBlocks() {
		meta = append(meta, block()...)
	}
	if u.Compressed == nil {
		return Checkpoint{Meta: meta, Segments: [][]byte{u.Segment}, Files: u.Files}.Read(ctx, use)
	}
	only := func(yield func(Segment, error) bool) { yield(u.Compressed.Open(), nil) }
	return use(Stream{Meta: meta, SegmentCount: 1, Segments: only, Files: u.Files})
}
