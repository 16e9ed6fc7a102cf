// Package live runs a pipeline on Kafka: it takes the shards that the group
// assigns to it, recovers each, and then steps, commits and checkpoints.
package live

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Options are the choices of one run.
type Options struct {
	// UntilEnd stops at the end offsets seen at the start.
	UntilEnd bool
	// Seeds lists snapshot files. One that the pipeline has not adopted yet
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
func OwnersGroup(pipeline string) string { return pipeline + "-owners" }

// instance is one process's part in a pipeline.
type instance struct {
	*history.Servers
	options Options
	metrics *metrics
	group   *kafka.Group
	// journalID is the journal's topic ID.
	journalID string
	// ends has each input's end offsets, with Options.UntilEnd.
	ends map[string][]int64
	// ctx ends when the instance is to stop.
	ctx  context.Context
	stop context.CancelFunc

	mu     sync.Mutex
	joined bool
	// acceptLoss is the option, until the first assignment.
	acceptLoss bool
	shards     map[int32]*shard
	summary    Summary
	failure    error
}

// Run runs the pipeline until ctx ends, or with UntilEnd until the input does.
// Either way it commits and checkpoints what it has done, and returns nil.
func Run(ctx context.Context, c *config.Config, o Options) (Summary, error) {
	if o.Logger == nil {
		o.Logger = slog.Default()
	}
	in := &instance{options: o, acceptLoss: o.AcceptStateLoss, shards: map[int32]*shard{}}
	in.ctx, in.stop = context.WithCancel(ctx)
	defer in.stop()
	if err := in.run(c); err != nil && ctx.Err() == nil {
		return Summary{}, err
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.summary, in.failure
}

func (in *instance) run(c *config.Config) (err error) {
	// A standby would otherwise find a bad seed only when it is needed.
	for _, path := range in.options.Seeds {
		if _, err := seed.Read(path, 0, c.Shards); err != nil {
			return err
		}
	}
	if in.Servers, err = history.Connect(in.ctx, c, in.options.Logger); err != nil {
		return err
	}
	defer in.Close()
	if _, err := in.Store(in.ctx, 0); err != nil {
		return err
	}
	in.metrics = newMetrics(c.Shards, func() int { return len(in.running(anyShard)) })
	stopServing, err := in.serve()
	if err != nil {
		return err
	}
	defer stopServing()
	if err := in.prepareTopics(in.ctx); err != nil {
		return err
	}

	in.Logger.Info("joining the group", "group", OwnersGroup(c.Name), "input", c.Kafka.Input, "output", c.Kafka.Output)
	group, err := in.Cluster.Join(OwnersGroup(c.Name), c.JournalTopic(), time.Duration(c.Kafka.SessionTimeout), func(g *kafka.Group) kafka.Owner {
		in.group = g
		return in
	})
	if err != nil {
		return err
	}
	if err := in.watchJournal(in.ctx); err != nil {
		in.Refused(err)
	}
	// The last checkpoint is saved before leaving, so the next owner has nothing to redo.
	in.Revoked(in.owned())
	group.Leave()
	return nil
}

func (in *instance) owned() (indexes []int32) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for index := range in.shards {
		indexes = append(indexes, index)
	}
	return indexes
}

// Assigned starts the shards.
func (in *instance) Assigned(indexes []int32) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ctx.Err() != nil {
		return
	}
	for _, index := range indexes {
		in.shards[index] = in.startShard(int(index))
	}
	if in.joined, in.acceptLoss = true, false; len(in.shards) == 0 {
		in.Logger.Info("standing by: another instance runs the pipeline")
	}
	in.stopIfEnded()
}

// Revoked stops the shards, and waits for their last commits and checkpoints.
func (in *instance) Revoked(indexes []int32) {
	var stopping []*shard
	in.mu.Lock()
	for _, index := range indexes {
		if s := in.shards[index]; s != nil {
			s.cancel()
			stopping = append(stopping, s)
		}
	}
	in.mu.Unlock()
	for _, s := range stopping {
		<-s.done
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, index := range indexes {
		delete(in.shards, index)
	}
}

// Lost stops the shards. An instance outside the group is no standby.
func (in *instance) Lost(indexes []int32) {
	in.mu.Lock()
	in.joined = false
	in.mu.Unlock()
	in.Revoked(indexes)
}

// Refused stops the instance.
func (in *instance) Refused(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.failure == nil {
		in.failure = err
	}
	in.stop()
}

// stopIfEnded needs in.mu.
func (in *instance) stopIfEnded() {
	for _, s := range in.shards {
		if !s.ended {
			return
		}
	}
	if len(in.shards) > 0 {
		in.stop()
	}
}

// shard is an assignment of one shard to this instance.
type shard struct {
	*instance
	index  int
	log    *slog.Logger
	cancel context.CancelFunc
	done   chan struct{}
	// mayLose applies --accept-state-loss to the loss that the operator knew of:
	// only in the instance's first assignment, and until the shard has run.
	mayLose bool
	// ended, session and bytes are guarded by the instance's mutex. The session
	// is nil while the shard is recovering.
	ended   bool
	session *session
	bytes   int64
}

func (in *instance) startShard(index int) *shard {
	ctx, cancel := context.WithCancel(in.ctx)
	s := &shard{instance: in, index: index, log: in.Logger, cancel: cancel, done: make(chan struct{}), mayLose: in.acceptLoss}
	if in.Config.Shards > 1 {
		s.log = s.log.With("shard", index)
	}
	go func() {
		defer close(s.done)
		defer in.metrics.forget(index)
		if err := s.own(ctx); err != nil {
			in.Refused(err)
		}
	}()
	return s
}

// errEnded ends a session that has reached the end offsets.
var errEnded = errors.New("the input has ended")

// own runs one session after another. There is no code to undo a step: whatever
// goes wrong, the state is dropped and recovered from what Kafka has committed.
func (s *shard) own(ctx context.Context) error {
	const shortest, longest = 100 * time.Millisecond, 5 * time.Second
	for pause := shortest; ; pause = min(2*pause, longest) {
		began := time.Now()
		err := s.runSession(ctx)
		switch {
		case errors.Is(err, errEnded):
			s.mu.Lock()
			defer s.mu.Unlock()
			s.ended = true
			s.stopIfEnded()
			return nil
		case ctx.Err() != nil:
			if err != nil && !errors.Is(err, context.Canceled) {
				s.log.Warn("stopped without a last checkpoint; the next owner will redo the last steps", "error", err)
			}
			return nil
		case !errors.As(err, new(*kafka.Transient)):
			return err
		}
		if time.Since(began) > time.Minute {
			pause = shortest
		}
		s.log.Warn("recovering from the journal", "cause", err)
		s.metrics.recoveries.Inc()
		if !kafka.Sleep(ctx, pause) {
			return nil
		}
	}
}
