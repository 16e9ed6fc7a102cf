package history

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/connect"
	"github.com/streamenc/streamenc/pipeline/journal"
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

	mu    sync.Mutex
	redis redis.UniversalClient
}

// Connect reaches Kafka and the registry. Redis is reached when first needed.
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
	return &Servers{Config: c, Cluster: cluster, Logger: logger}, nil
}

// CheckNew refuses a first setup if the output says that this pipeline has run
// before, or that another has, whose events it would produce again.
func (s *Servers) CheckNew(ctx context.Context, setup *journal.Entry) error {
	if setup.Number > 1 {
		return nil
	}
	output, err := s.Cluster.Topic(ctx, s.Config.Kafka.Output)
	if errors.Is(err, kafka.ErrNoTopic) {
		return nil
	}
	if err != nil || !slices.ContainsFunc(output.High, isPositive) {
		return err
	}
	var events []kafka.Partition
	for _, source := range setup.Setup.Sources {
		if !source.Labels {
			events = append(events, PartitionOf(source))
		}
	}
	ran, err := s.Cluster.HasOffsets(ctx, s.Config.Name, events)
	if ran {
		return LostJournal(s.Config.Name, "its output has records and its group has offsets")
	}
	// A seed says where to go on from.
	if err != nil || setup.Setup.Origin.Seed != "" || slices.Equal(output.Start, output.High) {
		return err
	}
	// Read after the output, the journal has the setup of any shard that has produced.
	own, err := s.Cluster.Topic(ctx, s.Config.JournalTopic())
	if slices.ContainsFunc(own.High, isPositive) || (err != nil && !errors.Is(err, kafka.ErrNoTopic)) {
		return err
	}
	return s.Config.Errorf("kafka.output", "topic %s already has records, and %s is a new pipeline, which would produce every event again; "+
		"choose another output, or change the name back, or go on from the old pipeline's snapshot with --seed", s.Config.Kafka.Output, s.Config.Name)
}

func isPositive(offset int64) bool {
	return offset > 0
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

// WithShard calls do with a shard's past.
func (s *Servers) WithShard(index int, seedPaths []string, do func(*Shard) error) error {
	log := s.Cluster.NewLog()
	defer log.Close()
	logger := s.Logger
	if s.Config.Shards > 1 {
		logger = logger.With("shard", index)
	}
	return do(&Shard{
		Config: s.Config, Index: index, Log: log, Catalog: s.Schemas.Topic, SeedPaths: seedPaths, Logger: logger,
		Checkpoint: func(ctx context.Context) (*statestore.Checkpoint, error) {
			store, err := s.Store(ctx, index)
			if err != nil {
				return nil, err
			}
			return store.Load(ctx)
		},
	})
}

// LoadCheckpoints returns each shard's checkpoint. It needs only Redis.
func LoadCheckpoints(ctx context.Context, c *config.Config) ([]statestore.Checkpoint, error) {
	if err := c.RequireLive(); err != nil {
		return nil, err
	}
	client, err := connect.Redis(ctx, c)
	if err != nil {
		return nil, err
	}
	defer func() { _ = client.Close() }()
	all := make([]statestore.Checkpoint, c.Shards)
	for shard := range all {
		store := statestore.New(client, c.Name, shard)
		saved, err := store.Load(ctx)
		if errors.Is(err, statestore.ErrNone) {
			return nil, fmt.Errorf("no checkpoint is saved under %s; check the config's name, or run the pipeline first", store.Key())
		}
		if err != nil {
			return nil, err
		}
		all[shard] = *saved
	}
	return all, nil
}

// LoadEncoders returns each shard's encoder as it was at its checkpoint.
func LoadEncoders(ctx context.Context, c *config.Config) ([]*encoder.Encoder, error) {
	saved, err := LoadCheckpoints(ctx, c)
	encoders := make([]*encoder.Encoder, len(saved))
	for shard := 0; shard < len(saved) && err == nil; shard++ {
		encoders[shard], err = encoder.Restore(saved[shard].Segments)
	}
	return encoders, err
}
