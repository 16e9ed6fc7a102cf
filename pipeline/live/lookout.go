package live

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/statestore"
)

// outlook says whether an instance could take any shard over. The zero value is not knowing.
type outlook struct {
	known bool
	// refusal is the error that a takeover would end in.
	refusal error
}

func (o outlook) isGood() bool { return o.known && o.refusal == nil }

// lookout keeps the outlook of an instance that has no shard up to date.
type lookout struct {
	instance *instance
	cancel   context.CancelFunc
	done     chan struct{}
	// passed has, by shard, the journal offset of the last setup that the instance could follow.
	passed map[int]int64
	// said is the last refusal that was logged.
	said string
}

func startLookout(in *instance) *lookout {
	ctx, cancel := context.WithCancel(in.ctx)
	l := &lookout{instance: in, cancel: cancel, done: make(chan struct{}), passed: map[int]int64{}}
	go func() {
		defer close(l.done)
		l.run(ctx)
	}()
	return l
}

// stop leaves the outlook unknown.
func (l *lookout) stop() {
	l.cancel()
	<-l.done
	l.instance.setOutlook(outlook{})
}

func (l *lookout) run(ctx context.Context) {
	const longestGap = 5 * time.Second
	in := l.instance
	for {
		began := time.Now()
		err := l.look(ctx)
		pause := min(time.Duration(in.config.Kafka.SessionTimeout), longestGap)
		switch {
		case ctx.Err() != nil:
			return
		case kafka.IsTransient(err) || errors.As(err, new(*statestore.UnreachableError)):
			// An outage says nothing of the config, so the outlook stays as it is.
			in.options.Logger.Info("cannot tell just now whether this instance could take over", "cause", err)
		case err != nil:
			l.logRefusal(err)
			in.setOutlook(outlook{known: true, refusal: err})
			// A refusal can pass with no new setup, but trying a large seed is dear.
			pause = max(pause, 4*time.Since(began))
		default:
			l.said = ""
			in.setOutlook(outlook{known: true})
		}
		if !retry.Sleep(ctx, pause) {
			return
		}
	}
}

func (l *lookout) logRefusal(refusal error) {
	if refusal.Error() != l.said {
		l.said = refusal.Error()
		l.instance.options.Logger.Error("this instance could not take over, so it is not ready, and stays out of the group while others run", "cause", refusal)
	}
}

// look foresees the takeover of each shard that has a new setup.
func (l *lookout) look(ctx context.Context) error {
	in := l.instance
	for index := range in.config.Shards {
		// A setup that comes after this is read costs one more look, and is never missed.
		var setupAt int64
		err := in.servers.WithShard(index, nil, func(shard *replica.Shard) (err error) {
			setupAt, err = shard.LastSetupAt(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if passed, ever := l.passed[index]; ever && passed == setupAt {
			continue
		}
		if err := in.foresee(ctx, index); err != nil {
			return err
		}
		l.passed[index] = setupAt
	}
	return nil
}

// foresee returns the error that a takeover of the shard would end in. It takes
// no account of --accept-state-loss, which a standby does not get to use.
func (in *instance) foresee(ctx context.Context, index int) error {
	return in.servers.WithShard(index, in.options.Seeds, func(shard *replica.Shard) error {
		// Its lines would read as those of a real takeover.
		shard.Logger = slog.New(slog.DiscardHandler)
		in.servers.UseStateDir(shard)
		setup, err := shard.Foresee(ctx, time.Now())
		if err != nil {
			return err
		}
		return in.servers.CheckNew(ctx, setup)
	})
}
