package servers

import (
	"context"
	"log/slog"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// FileStore returns a shard's part of state.store, which the config must have.
func (s *Servers) FileStore(ctx context.Context, shard int) (logstore.Shard, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.fileStore == nil {
		store, err := connect.StateStore(ctx, s.Config)
		if err != nil {
			return logstore.Shard{}, err
		}
		s.fileStore = store
	}
	return logstore.Shard{Store: s.fileStore, Pipeline: s.Config.Name, Number: shard}, nil
}

// BucketsOf reaches the buckets that seeds are in, with the server and the keys of the config's state section.
func BucketsOf(c *config.Config) backup.Buckets {
	return func(name string) (logstore.Store, error) { return connect.Bucket(c, name) }
}

// UseStateDir makes a shard's replicas keep their files as an owner's do, and not in TMPDIR.
func (s *Servers) UseStateDir(shard *replica.Shard) {
	shard.OpenFiles = func(ctx context.Context) (*logstore.Files, error) { return s.openCache(ctx, shard.Index, shard.Logger) }
}

// ProbeState reaches state.store, and opens a cache in state.dir.
func (s *Servers) ProbeState(ctx context.Context) error {
	files, err := s.openCache(ctx, 0, s.Logger)
	if err != nil {
		return err
	}
	return files.Close()
}

func (s *Servers) openCache(ctx context.Context, shard int, log *slog.Logger) (*logstore.Files, error) {
	store, err := s.FileStore(ctx, shard)
	if err != nil {
		return nil, err
	}
	return logstore.Open(ctx, logstore.Options{Dir: s.Config.State.Dir, Shard: store, Log: log, Counters: &s.FileWork, Disk: s.disk})
}

// Checkpoint returns a shard's checkpoint in Redis with the contents of its files.
// It reaches state.store only if there are any. A read waits while that is down.
func Checkpoint(c *config.Config, inRedis statestore.Source, shard int) statestore.Source {
	return checkpointWithFiles{c, inRedis, shard}
}

type checkpointWithFiles struct {
	config  *config.Config
	inRedis statestore.Source
	shard   int
}

func (c checkpointWithFiles) Read(ctx context.Context, use func(statestore.Stream) error) error {
	return c.inRedis.Read(ctx, func(stream statestore.Stream) error {
		if len(stream.Files) == 0 || !c.config.HasState() {
			return use(stream)
		}
		store, err := connect.StateStore(ctx, c.config)
		if err != nil {
			return err
		}
		// Nothing is written to them, so they make no folder and need no closing.
		files := logstore.Temp(ctx)
		files.FromStore(logstore.Shard{Store: store, Pipeline: c.config.Name, Number: c.shard}, replica.Stored(stream.Files))
		stream.Contents = seed.ContentsOf(files)
		return use(stream)
	})
}
