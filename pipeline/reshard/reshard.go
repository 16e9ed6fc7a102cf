// Package reshard changes a pipeline's counts of shards and of input partitions, from its own state.
package reshard

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/resharding"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
)

// DefaultSettle is how long Java's and librdkafka's producers go without asking for a topic's partitions.
const DefaultSettle = resharding.DefaultSettle

// Options are the choices of one resharding.
type Options = resharding.Options

// Report says what a resharding did.
type Report = resharding.Report

// Run gives the pipeline the config's count of shards, over all of the input's
// partitions. After an error, or if it is killed, it must be run again.
func Run(ctx context.Context, c *config.Config, o Options) (Report, error) {
	logger := cmp.Or(o.Logger, slog.Default())
	s, err := servers.Connect(ctx, c, logger)
	if err != nil {
		return Report{}, err
	}
	defer s.Close()
	return resharding.Run(ctx, resharding.World{
		Config: c, Logger: logger, Servers: s, Cluster: s.Cluster,
		NewWriter: func(ctx context.Context, shard int, maxBytes map[string]int) (resharding.Writer, error) {
			return s.Cluster.NewWriter(ctx, layout.TransactionalID(c.Name, shard), maxBytes)
		},
		FramesFor:    s.Schemas.FramesFor,
		ReadErasures: erasures.NewReader(s.Cluster, c.ErasuresTopic(), logger).Read,
		Now:          time.Now,
		Sleep:        retry.Sleep,
	}, o)
}
