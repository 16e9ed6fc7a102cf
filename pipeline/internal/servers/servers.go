// Package servers holds a pipeline's connections, and makes the topics that it writes.
package servers

import (
	"context"
	"log/slog"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/schemas"
	"github.com/streamenc/streamenc/statestore"
)

// Servers is a config's connections. It is safe for concurrent use.
type Servers struct {
	Config  *config.Config
	Cluster *kafka.Cluster
	Schemas *schemas.Set
	Logger  *slog.Logger
	// FileWork counts for all the files that have been opened in state.dir.
	FileWork logstore.Counters
	disk     *logstore.Disk

	mu        sync.Mutex
	redis     redis.UniversalClient
	fileStore logstore.Store
}

// Connect reaches Kafka and the registry. Redis and state.store are reached when first needed.
func Connect(ctx context.Context, c *config.Config, logger *slog.Logger) (*Servers, error) {
	s, err := ConnectKafka(ctx, c, logger)
	if err != nil {
		return nil, err
	}
	registry, err := connect.Registry(ctx, c)
	if err == nil {
		s.Schemas, err = schemas.New(c, registry, logger)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// ConnectKafka is [Connect] for a job that reads no events, and so needs no Schemas.
func ConnectKafka(ctx context.Context, c *config.Config, logger *slog.Logger) (*Servers, error) {
	if err := c.RequireLive(); err != nil {
		return nil, err
	}
	cluster, err := kafka.Connect(ctx, c)
	if err != nil {
		return nil, err
	}
	return &Servers{Config: c, Cluster: cluster, Logger: logger, disk: new(logstore.Disk)}, nil
}

// Close closes the connections.
func (s *Servers) Close() {
	s.Cluster.Close()
	if s.redis != nil {
		_ = s.redis.Close()
	}
}

// Store returns a new handle on a shard's checkpoint.
func (s *Servers) Store(ctx context.Context, shard int) (*statestore.Store, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.redis == nil {
		client, err := connect.Redis(ctx, s.Config)
		if err != nil {
			return nil, err
		}
		s.redis = client
	}
	return statestore.New(s.redis, s.Config.Name, shard), nil
}

// LoggerFor returns the logger of one shard.
func (s *Servers) LoggerFor(shard int) *slog.Logger {
	if s.Config.Shards == 1 {
		return s.Logger
	}
	return s.Logger.With("shard", shard)
}

// WithShard calls do with what the servers have of a shard. Redis is reached
// only if do reads the checkpoint. Its replicas spill to TMPDIR, and end with the call
// unless they are detached.
func (s *Servers) WithShard(index int, seedPaths []string, do func(*replica.Shard) error) error {
	log := s.Cluster.NewLog()
	defer log.Close()
	shard := s.newShard(index, seedPaths, log)
	defer shard.Close()
	return do(shard)
}

func (s *Servers) newShard(index int, seedPaths []string, log *kafka.Log) *replica.Shard {
	shard := &replica.Shard{
		Config:     s.Config,
		Index:      index,
		Log:        log,
		Formats:    s.Schemas.Resolver,
		Checkpoint: lazyStore{s, index},
		SeedPaths:  seedPaths,
		Buckets:    BucketsOf(s.Config),
		Logger:     s.LoggerFor(index),
		OpenFiles:  func(ctx context.Context) (*logstore.Files, error) { return logstore.Temp(ctx), nil },
	}
	if s.Config.HasState() {
		shard.FileStore = func(ctx context.Context) (logstore.Shard, error) { return s.FileStore(ctx, index) }
	}
	shard.Sibling = func(other int) *replica.Shard {
		sibling := s.newShard(other, seedPaths, log)
		sibling.OfThePast = true
		return sibling
	}
	return shard
}

// CheckShards compares the config with a journal that has so many partitions.
func (s *Servers) CheckShards(ctx context.Context, partitions int) error {
	log := s.Cluster.NewLog()
	defer log.Close()
	return (&replica.Shard{Config: s.Config, Log: log, Logger: s.Logger}).CheckShards(ctx, partitions)
}

// lazyStore is a shard's checkpoint, for a job that may not need Redis.
type lazyStore struct {
	servers *Servers
	shard   int
}

func (l lazyStore) Read(ctx context.Context, use func(statestore.Stream) error) error {
	store, err := l.servers.Store(ctx, l.shard)
	if err != nil {
		return err
	}
	return store.Read(ctx, use)
}
