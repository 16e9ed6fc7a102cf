// Package live runs a pipeline on Kafka: it takes the shards that the group
// assigns to it, recovers each, and then steps, commits and checkpoints.
package live

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/metrics"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/internal/serve"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
	"github.com/streamenc/streamenc/pipeline/internal/session"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Options are the choices of one run.
type Options struct {
	// UntilEnd stops at the end offsets seen at the start.
	UntilEnd bool
	// Seeds lists snapshots, as files or in a store. One that the pipeline has not adopted yet
	// replaces its state.
	Seeds []string
	// AcceptStateLoss goes on even though state or input is gone.
	AcceptStateLoss bool
	// Profiling serves Go's profiles under /debug/pprof/, to those who may use /v1/.
	Profiling bool
	// Logger defaults to slog's.
	Logger *slog.Logger
	// Listening, if set, is told the address of the HTTP server.
	Listening func(net.Addr)
}

// Summary counts what a run committed.
type Summary = step.Tally

// OwnersGroup names the consumer group in which a pipeline's instances share out its shards.
func OwnersGroup(pipeline string) string { return layout.OwnersGroup(pipeline) }

// TransactionalID names the writer of a pipeline's shard.
func TransactionalID(pipeline string, shard int) string {
	return layout.TransactionalID(pipeline, shard)
}

// Run runs the pipeline until ctx ends, or with UntilEnd until the input does.
// Either way it commits and checkpoints what it has done, and returns nil.
func Run(ctx context.Context, c *config.Config, o Options) (Summary, error) {
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	in := &instance{config: c, options: o, acceptLoss: o.AcceptStateLoss, owners: map[int32]*owner{}}
	in.kept = map[int32]session.Kept{}
	in.followers = map[int32]*follower{}
	in.shown = map[int]shown{}
	in.changed = make(chan struct{}, 1)
	in.ctx, in.stop = context.WithCancel(ctx)
	defer in.stop()
	if err := in.run(); err != nil && ctx.Err() == nil {
		return Summary{}, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	in.advise(atTheEnd)
	return in.summary, in.failure
}

func (in *instance) run() (err error) {
	// A standby would otherwise find a wrong file only when it is needed.
	for _, path := range in.options.Seeds {
		if _, err := backup.OpenSeed(in.ctx, in.config, servers.BucketsOf(in.config), path, 0); err != nil {
			return err
		}
	}
	if in.servers, err = servers.Connect(in.ctx, in.config, in.options.Logger); err != nil {
		return err
	}
	defer in.servers.Close()
	if _, err := in.servers.Store(in.ctx, 0); err != nil {
		return err
	}
	if err := in.checkState(); err != nil {
		return err
	}
	in.metrics = metrics.New(in.config.Shards, in.Running)
	in.metrics.CountThrottling(in.servers.Cluster.FetchesThrottled, in.servers.Cluster.WritesThrottled)
	if in.config.HasState() {
		in.metrics.WatchFiles(in.config.State.Dir, &in.servers.FileWork)
	}
	in.ownership = in.metrics.NewOwnership()
	in.metrics.WatchReadiness(in.Readiness)
	if in.config.TakesSnapshots() {
		in.metrics.ShowSnapshotInterval(time.Duration(in.config.State.Snapshots.Every))
	}
	if in.config.Limits.Memory > 0 {
		in.metrics.WatchStateLimit(in.stateLimitRatio)
	}
	in.metrics.WatchFollowers(in.followed)
	// The requests under way end first.
	defer in.dropStates()
	if in.config.HTTP.Listen != "" {
		server, err := in.serve()
		if err != nil {
			return err
		}
		defer server.Close()
	}
	journalID, err := in.awaitTopics()
	if err != nil {
		return err
	}
	return in.takePart(journalID)
}

// checkState finds a wrong state section at the start, and not when a standby is needed.
func (in *instance) checkState() error {
	if !in.config.HasState() {
		return nil
	}
	return in.servers.ProbeState(in.ctx)
}

// startPatience outlasts the election of new leaders after a broker's death. It is
// bounded so that a cluster that stays broken is an error, and not a silence.
const startPatience = time.Minute

// awaitTopics is [instance.openTopics], tried again while Kafka may yet get better.
func (in *instance) awaitTopics() (journalID string, err error) {
	deadline := time.Now().Add(startPatience)
	for failures := 0; ; failures++ {
		journalID, err = in.openTopics()
		if !kafka.IsTransient(err) || in.ctx.Err() != nil || time.Now().After(deadline) {
			return journalID, err
		}
		in.options.Logger.Warn("Kafka is not ready; trying again", "cause", err)
		if !retry.Sleep(in.ctx, sessionBackoff.After(failures)) {
			return "", err
		}
	}
}

// openTopics checks the inputs, and makes the journal, whose partitions the group shares out.
func (in *instance) openTopics() (journalID string, err error) {
	ends, err := in.servers.InputEnds(in.ctx)
	if err != nil {
		return "", err
	}
	in.inputPartitions.Store(int64(len(ends[in.config.Kafka.Input])))
	if in.options.UntilEnd {
		in.ends = ends
	}
	return in.servers.EnsureJournal(in.ctx)
}

func (in *instance) serve() (*serve.Server, error) {
	server, err := serve.Start(in.ctx, serve.Options{
		Config: in.config, Instance: in, Metrics: in.metrics, Logger: in.options.Logger, Profiling: in.options.Profiling,
	})
	if err == nil && in.options.Listening != nil {
		in.options.Listening(server.Addr())
	}
	return server, err
}

// takePart runs shards or stands by, until the instance stops.
func (in *instance) takePart(journalID string) error {
	var watching sync.WaitGroup
	watching.Go(func() { in.watchAddresses(in.ctx) })
	watching.Go(func() {
		if err := in.servers.WatchJournal(in.ctx, journalID); err != nil {
			in.Refused(err)
		}
	})
	defer watching.Wait()
	defer in.stop()
	return (&membership{instance: in}).run()
}
