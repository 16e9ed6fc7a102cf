package history

import (
	"context"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// WithCheckpoints calls use with each shard's checkpoint, not yet read. It needs only
// Redis, and state.store if part of the state is in files.
func WithCheckpoints(ctx context.Context, c *config.Config, use func(shards []statestore.Source) error) error {
	if err := c.RequireLive(); err != nil {
		return err
	}
	client, err := connect.Redis(ctx, c)
	if err != nil {
		return err
	}
	defer client.Close()
	shards := make([]statestore.Source, c.Shards)
	for i := range shards {
		shards[i] = servers.Checkpoint(c, requiredCheckpoint{statestore.New(client, c.Name, i)}, i)
	}
	return use(shards)
}

// requiredCheckpoint says what to do if there is none.
type requiredCheckpoint struct{ store *statestore.Store }

func (r requiredCheckpoint) Read(ctx context.Context, use func(statestore.Stream) error) error {
	err := r.store.Read(ctx, use)
	if errors.Is(err, statestore.ErrNone) {
		return fmt.Errorf("no checkpoint is saved under %s; check the config's name, or run the pipeline first", r.store.Key())
	}
	return err
}

// LoadEncoders returns each shard's encoder as it was at its checkpoint. One
// with files reads them from state.store as it needs them, for as long as ctx lasts.
func LoadEncoders(ctx context.Context, c *config.Config) ([]*encoder.Encoder, error) {
	var encoders []*encoder.Encoder
	err := WithCheckpoints(ctx, c, func(shards []statestore.Source) (err error) {
		encoders, err = loadEach(ctx, shards)
		return err
	})
	return encoders, err
}

// SnapshotEncoders is [LoadEncoders] for a snapshot file. It needs no config and no server.
func SnapshotEncoders(ctx context.Context, path string) ([]*encoder.Encoder, error) {
	snapshot, err := statestore.OpenSnapshot(path)
	if err != nil {
		return nil, err
	}
	shards := make([]statestore.Source, snapshot.Shards())
	for i := range shards {
		shards[i] = snapshot.Shard(i)
	}
	return loadEach(ctx, shards)
}

func loadEach(ctx context.Context, shards []statestore.Source) ([]*encoder.Encoder, error) {
	var encoders []*encoder.Encoder
	for _, shard := range shards {
		state, err := seed.Load(ctx, shard)
		if err != nil {
			return nil, err
		}
		encoders = append(encoders, state.Encoder)
	}
	return encoders, nil
}
