package resharding

import (
	"context"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/statestore"
)

// World is all that a resharding reaches. The simulation gives it one of its own.
type World struct {
	Config *config.Config
	Logger *slog.Logger
	Servers
	Cluster Cluster
	// NewWriter fences a shard's earlier writers.
	NewWriter    func(ctx context.Context, shard int, maxBytes map[string]int) (Writer, error)
	FramesFor    func(ctx context.Context, topic string) func(codec.OutputSchema) ([]byte, error)
	ReadErasures func(context.Context) ([]erasures.Request, error)
	Now          func() time.Time
	// Sleep reports whether ctx lasted.
	Sleep func(context.Context, time.Duration) bool
}

// Servers is as the type of that name in package servers.
type Servers interface {
	InputEnds(ctx context.Context) (map[string][]int64, error)
	EnsureWritten(ctx context.Context) (layout.Written, error)
	Store(ctx context.Context, shard int) (*statestore.Store, error)
	WithShard(index int, seedPaths []string, do func(*replica.Shard) error) error
	UseStateDir(shard *replica.Shard)
}

// Cluster is as [kafka.Cluster].
type Cluster interface {
	Ends(ctx context.Context, partitions []kafka.Partition, stable bool) []int64
	Identify(ctx context.Context, topic string) (kafka.Identity, error)
	Grow(ctx context.Context, topic string, partitions int) error
	HasMembers(ctx context.Context, group string) (bool, error)
}

// Writer is as [kafka.Writer].
type Writer interface {
	Write(ctx context.Context, groups ...[]*kgo.Record) error
	Close()
}
