package seed

import (
	"context"
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/statestore"
)

// FromHistory is [History] in memory, so it unseals the encoder.
//
// Deprecated: use [History], which takes less memory.
func FromHistory(enc *encoder.Encoder, until int64, partitions int) (statestore.Checkpoint, error) {
	if err := enc.Unseal(); err != nil {
		return statestore.Checkpoint{}, err
	}
	meta, err := Meta{Until: &until, Partitions: partitions}.Marshal()
	return statestore.Checkpoint{Meta: meta, Segments: [][]byte{enc.Checkpoint(true).Data}}, err
}

// Seed is one shard's part of a snapshot file, in memory.
//
// Deprecated: use [File].
type Seed struct {
	Path, Digest string
	Meta         Meta
	Segments     [][]byte
}

// Read loads the shard's part of a snapshot file.
//
// Deprecated: use [Open] and [Load], which never hold the segments beside the state.
func Read(path string, shard, shards int) (*Seed, error) {
	ctx := context.Background()
	file, err := Open(path, shard, shards)
	if err != nil {
		return nil, err
	}
	if len(file.Files()) > 0 {
		return nil, fmt.Errorf("part of snapshot %s is in files, which a seed.Seed cannot hold; use seed.Open and seed.Load", path)
	}
	part, err := statestore.Collect(ctx, file)
	if err != nil {
		return nil, err
	}
	meta, err := file.Meta(ctx)
	if err != nil {
		return nil, err
	}
	return &Seed{Path: path, Digest: file.Digest, Meta: meta, Segments: part.Segments}, nil
}
