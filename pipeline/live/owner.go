package live

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/internal/metrics"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/internal/session"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// owner runs one shard for as long as that is assigned to its instance. It is
// the [session.Observer] of its sessions.
type owner struct {
	instance *instance
	shard    int
	log      *slog.Logger
	cancel   context.CancelFunc
	done     chan struct{}
	// acceptLoss applies --accept-state-loss to the loss that the operator knew of:
	// only in the instance's first assignment, and until the shard has run.
	acceptLoss bool
	gauges     *metrics.Gauges
	stepSize   session.StepSize
	// kept is what the last session left. Others may read it once done is closed.
	kept session.Kept
	// follower, unless it is nil, has the state and goes on following until the fence.
	follower *follower

	// progress is guarded by the instance's mutex.
	progress struct {
		// replica is nil while the shard is recovering.
		replica *replica.Replica
		size    stateSize
		ended   bool
		// nextAt is the journal offset after the last entry that the owner committed.
		nextAt int64
	}
}

// startOwner needs in.mu.
func startOwner(in *instance, shard int, kept session.Kept, f *follower) *owner {
	ctx, cancel := context.WithCancel(in.ctx)
	o := &owner{instance: in, shard: shard, log: in.servers.LoggerFor(shard), cancel: cancel, done: make(chan struct{}), acceptLoss: in.acceptLoss, kept: kept}
	if f != nil {
		o.follower = f
		context.AfterFunc(ctx, f.cancel)
	}
	go func() {
		defer close(o.done)
		defer o.hideIfUnkept()
		defer o.takeFollowed()
		defer in.metrics.Forget(shard)
		if err := o.run(ctx); err != nil {
			in.Refused(err)
		}
	}()
	return o
}

// takeFollowed ends the following, if there is any.
func (o *owner) takeFollowed() {
	if o.follower != nil {
		o.kept = o.follower.handOver()
		o.follower = nil
	}
}

// hideIfUnkept keeps lookups from a state that a failed takeover has used up, and from
// one whose files can no longer be fetched: a read that fails would end it.
func (o *owner) hideIfUnkept() {
	if !o.kept.Holds() || o.instance.config.HasState() {
		o.instance.hide(o.shard)
	}
}

var sessionBackoff = retry.Backoff{First: 100 * time.Millisecond, Longest: 5 * time.Second}

// run runs one session after another. Whatever goes wrong in one, the next
// recovers from what Kafka has committed.
func (o *owner) run(ctx context.Context) error {
	for failures := 0; ; failures++ {
		began := time.Now()
		err := o.runSession(ctx)
		switch {
		case errors.Is(err, session.ErrEnded):
			o.markEnded()
			return nil
		case ctx.Err() != nil:
			if err != nil && !errors.Is(err, context.Canceled) {
				o.log.Warn("stopped without a last checkpoint; the next owner will redo the last steps", "error", err)
			}
			return nil
		case !kafka.IsTransient(err):
			return err
		}
		if time.Since(began) > time.Minute {
			failures = 0
		}
		o.log.Warn("recovering from the journal", "cause", err)
		o.instance.metrics.Recoveries.Inc()
		if !retry.Sleep(ctx, sessionBackoff.After(failures)) {
			return nil
		}
	}
}

func (o *owner) markEnded() {
	o.instance.mu.Lock()
	defer o.instance.mu.Unlock()
	o.progress.ended = true
	o.instance.stopIfEnded()
}

// runSession takes the shard over, and runs it until something ends that.
func (o *owner) runSession(ctx context.Context) error {
	in := o.instance
	if err := o.checkMissingOutput(ctx); err != nil {
		return err
	}
	topics, err := in.servers.EnsureWritten(ctx)
	if err != nil {
		return err
	}
	if err := o.confirmAssignment(ctx); err != nil {
		return err
	}
	// From here on no earlier owner can commit, so the journal is complete.
	writer, err := in.servers.Cluster.NewWriter(ctx, TransactionalID(in.config.Name, o.shard), topics.MaxBytes())
	if err != nil {
		return err
	}
	defer writer.Close()
	o.takeFollowed()
	store, err := in.servers.Store(ctx, o.shard)
	if err != nil {
		return err
	}
	var taken *session.Session
	err = in.servers.WithShard(o.shard, in.options.Seeds, func(shard *replica.Shard) (err error) {
		shard.Checkpoint = store
		in.servers.UseStateDir(shard)
		taken, err = session.TakeOver(ctx, session.Options{
			Shard:      shard,
			Store:      store,
			Writer:     writer,
			Cluster:    in.servers.Cluster,
			Topics:     topics,
			FrameOf:    in.servers.Schemas.FramesFor(ctx, topics.Output.Topic),
			CheckNew:   in.servers.CheckNew,
			StepSize:   &o.stepSize,
			Observer:   o,
			Reopen:     func(do func(*replica.Shard) error) error { return in.servers.WithShard(o.shard, nil, do) },
			Requests:   o.requests(),
			Ends:       in.ends,
			AcceptLoss: o.acceptLoss,
			Kept:       o.kept,
		}, in.servers.Cluster)
		return err
	})
	if err != nil {
		o.hideIfUnkept()
		return err
	}
	stopPulse := o.startPulse(ctx, taken.NextAt())
	err = taken.Run(ctx)
	stopPulse()
	o.kept = taken.Keep(err)
	return err
}

// requests is nil for a config that can have none.
func (o *owner) requests() session.Requests {
	in := o.instance
	if erasures.CheckTopic(in.config) != nil {
		return nil
	}
	return erasures.NewReader(in.servers.Cluster, in.config.ErasuresTopic(), o.log)
}

// KeptState counts a takeover that loaded nothing.
func (o *owner) KeptState() { o.instance.ownership.StatesKept.Inc() }

// checkMissingOutput keeps a deleted output from being created again by a takeover
// that would then be refused. Its readers would find it empty, and see no error.
func (o *owner) checkMissingOutput(ctx context.Context) error {
	in := o.instance
	_, err := in.servers.Cluster.Identify(ctx, in.config.Kafka.Output)
	if !errors.Is(err, kafka.ErrNoTopic) || o.acceptLoss {
		return nil
	}
	return in.servers.WithShard(o.shard, nil, func(shard *replica.Shard) error { return shard.CheckOutput(ctx) })
}

// confirmAssignment waits out a rebalance, after which the shard is either still ours or revoked.
func (o *owner) confirmAssignment(ctx context.Context) error {
	const attempts = 50
	for attempt := 1; ; attempt++ {
		err := o.instance.group.Confirm(ctx)
		if !kafka.IsTransient(err) || attempt == attempts || !retry.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}
