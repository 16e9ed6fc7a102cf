// Package seed gives meaning to saved state: a checkpoint in Redis, or a
// snapshot file that a backfill, a replay or a checkpoint hands to a live run.
// Each is a [Meta] and an encoder's segments.
package seed

import (
	"context"
	"fmt"
	"io"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/statestore"
)

// State is a shard's saved state, loaded.
type State struct {
	Meta    Meta
	Encoder *encoder.Encoder
	// Sealed is nil if all of the state is in memory.
	Sealed *Sealed
}

// Load builds the state as the source is read, in little more memory than the state's own.
//
// It reads none of the state's files. The encoder reads them from the source by
// range, for as long as ctx lasts, unless [encoder.Encoder.UseFiles] gives it another place.
func Load(ctx context.Context, source statestore.Source) (State, error) {
	var state State
	err := source.Read(ctx, func(stream statestore.Stream) error {
		meta, err := ParseMeta(stream.Meta)
		if err != nil {
			return err
		}
		state, err = LoadStream(ctx, meta, stream)
		return err
	})
	if err != nil {
		return State{}, err
	}
	return state, nil
}

// LoadStream is [Load] within a source's Read, for a caller that has parsed the meta.
func LoadStream(ctx context.Context, meta Meta, stream statestore.Stream) (State, error) {
	enc, err := encoder.Load(stream.Readers())
	if err != nil {
		return State{}, err
	}
	state := State{Meta: meta, Encoder: enc}
	if len(enc.ListFiles()) == 0 {
		return state, nil
	}
	state.Sealed = &Sealed{Files: stream.Files, Contents: stream.Contents}
	files := newReadOnly(ctx, state.Sealed)
	enc.UseFiles(files)
	return state, files.checkListed(enc)
}

// Base returns all of an encoder's state as one segment. It is compressed as it
// is copied, since a plain copy would double the memory.
func Base(enc *encoder.Encoder) *statestore.Compressed {
	base := new(statestore.Compressed)
	_, _ = enc.NextSegment(true).WriteTo(base) // a Compressed takes every write
	return base
}

// History packs an encoder that has seen all that is stamped before until.
// Partitions is as in [Meta]. An encoder that has files needs [HistoryWithFiles].
func History(enc *encoder.Encoder, until int64, partitions int) (statestore.Source, error) {
	meta, err := Meta{Until: &until, Partitions: partitions}.Marshal()
	return statestore.Update{Meta: meta, Compressed: Base(enc), Keep: 1, Files: FilesOf(enc)}, err
}

// HistoryWithFiles is [History] for an encoder that may have sealed rows into files.
// They are read when the source is, so the encoder must take nothing until then.
func HistoryWithFiles(enc *encoder.Encoder, files encoder.Files, until int64, partitions int) (statestore.Source, error) {
	state, err := History(enc, until, partitions)
	return statestore.WithContents(state, ContentsOf(files)), err
}

// Write saves such an encoder as a snapshot file. Call it before [encoder.Encoder.Finish],
// so that open events stay open.
func Write(path string, enc *encoder.Encoder, until int64) error {
	state, err := History(enc, until, 0)
	if err != nil {
		return err
	}
	return statestore.SaveSnapshot(context.Background(), path, []statestore.Source{state})
}

// File is one shard's part of a snapshot file, not yet read. A pipeline is often
// given a seed that it adopted long ago, and then needs only its digest.
type File struct {
	Path, Digest string
	// Series is set if the seed was asked for as the newest of a pipeline's own snapshots.
	// It ends the digest of each of those, so that a newer one is not taken for a new seed.
	Series string
	statestore.Source

	snapshot outline
	part     int
}

// outline is what is known of each of a snapshot's parts without reading it.
type outline interface {
	Meta(part int) ([]byte, error)
	Files(part int) []statestore.File
	CheckFiles(ctx context.Context, part int) error
}

// Open finds the shard's part of a snapshot file. A backfill's snapshot has one
// part, which serves every shard: each uses only the categories that it meets.
func Open(path string, shard, shards int) (*File, error) {
	snapshot, err := statestore.OpenSnapshot(path)
	if err != nil {
		return nil, err
	}
	return partOf(path, snapshot, shard, shards)
}

// OpenAt is [Open] for a snapshot file that is not on a local disk.
func OpenAt(address string, content *io.SectionReader, shard, shards int) (*File, error) {
	snapshot, err := statestore.OpenSnapshotAt(address, content)
	if err != nil {
		return nil, err
	}
	return partOf(address, snapshot, shard, shards)
}

func partOf(path string, snapshot *statestore.SnapshotFile, shard, shards int) (*File, error) {
	parts := snapshot.Shards()
	if parts == 0 {
		return nil, fmt.Errorf("snapshot %s holds no state", path)
	}
	part := min(shard, parts-1)
	f := &File{Path: path, Digest: snapshot.Digest, Source: snapshot.Shard(part), snapshot: snapshot, part: part}
	if parts == shards {
		return f, nil
	}
	meta, err := f.Meta(context.Background())
	if err != nil {
		return nil, err
	}
	if parts != 1 || meta.Until == nil {
		return nil, &CountError{Path: path, Shards: parts, Wanted: shards}
	}
	return f, nil
}

// CountError means that a snapshot is of another count of shards.
type CountError struct {
	Path           string
	Shards, Wanted int
}

func (e *CountError) Error() string {
	return fmt.Sprintf("snapshot %s is of %d shards, but the config has %d; make one with backfill --snapshot, which suits any number, "+
		"or leave it out if the pipeline has been resharded since it adopted it", e.Path, e.Shards, e.Wanted)
}

// Meta reads the part's meta, and none of its segments.
func (f *File) Meta(ctx context.Context) (Meta, error) {
	data, err := f.snapshot.Meta(f.part)
	if err != nil {
		return Meta{}, err
	}
	meta, err := ParseMeta(data)
	if err == nil {
		return meta, nil
	}
	// An altered file must not pass for a newer build's.
	if damage := f.Check(ctx); damage != nil {
		return Meta{}, damage
	}
	return Meta{}, fmt.Errorf("snapshot %s: %w", f.Path, err)
}

// Files lists the part's sealed files, and reads none.
func (f *File) Files() []statestore.File { return f.snapshot.Files(f.part) }

// CheckFiles reads the part's sealed files against their checksums.
func (f *File) CheckFiles(ctx context.Context) error { return f.snapshot.CheckFiles(ctx, f.part) }

// Check reads all but the sealed files against the digest, and keeps none of it.
func (f *File) Check(ctx context.Context) error {
	return f.Read(ctx, func(statestore.Stream) error { return nil })
}
