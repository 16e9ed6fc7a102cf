package live

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/internal/session"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

const (
	// followGap is the least time between two looks at the journal's end.
	followGap = 25 * time.Millisecond
	// lastRoundLimit is how long a promotion waits for the follower's own readers.
	lastRoundLimit = time.Second
	// upkeepGap paces the measuring of the state, and reconcileGap the looks at the checkpoint's files.
	upkeepGap    = 100 * time.Millisecond
	reconcileGap = 10 * time.Second
)

var followBackoff = retry.Backoff{First: 50 * time.Millisecond, Longest: 2 * time.Second}

// follower keeps the state of a shard that the instance does not run, until it
// does. Nothing that goes wrong here stops the instance.
type follower struct {
	instance *instance
	shard    int
	log      *slog.Logger
	cancel   context.CancelFunc
	// finishing ends when the state is wanted for a promotion, and overdue a while later.
	finishing, overdue context.Context
	finish, hurry      context.CancelFunc
	done               chan struct{}
	// kept is the state. Others may use it once done is closed.
	kept session.Kept

	state                             *replica.Follower
	measured, reconciled, nextTidying time.Time
	// said is the last failure that was logged, and caughtUp means that its end has been too.
	said     string
	caughtUp bool
	// stopWarming ends the filling of the cache for the replica that warmed shows.
	warmed      *replica.View
	stopWarming func()

	// progress is guarded by the instance's mutex.
	progress struct {
		// reached is when it began, until it has reached the journal's end.
		reached time.Time
		size    stateSize
		// crowdedOut means that limits.memory had no room for the state, at the last try.
		crowdedOut bool
	}
}

// startFollower needs in.mu.
func startFollower(in *instance, shard int, kept session.Kept) *follower {
	ctx, cancel := context.WithCancel(in.ctx)
	f := &follower{instance: in, shard: shard, log: in.servers.LoggerFor(shard), cancel: cancel, done: make(chan struct{}), kept: kept}
	f.finishing, f.finish = context.WithCancel(ctx)
	f.overdue, f.hurry = context.WithCancel(ctx)
	f.stopWarming = func() {}
	f.progress.reached = time.Now()
	go func() {
		defer close(f.done)
		_ = in.servers.WithShard(shard, nil, func(s *replica.Shard) error {
			in.servers.UseStateDir(s)
			if log, ok := s.Log.(*kafka.Log); ok {
				log.FollowEnds()
			}
			f.state = f.kept.Follow(ctx, s)
			f.run(ctx)
			return nil
		})
	}()
	return f
}

// handOver stops following, and returns the state. After the fence, one more round
// leaves the promotion no tail, and the follower's readers are already where that is.
// A load that is under way is waited for, since the promotion would only begin it again.
func (f *follower) handOver() session.Kept {
	f.finish()
	defer time.AfterFunc(lastRoundLimit, f.hurry).Stop()
	<-f.done
	return f.kept
}

func (f *follower) run(ctx context.Context) {
	defer func() { f.stopWarming() }()
	failures := 0
	for ctx.Err() == nil {
		began := time.Now()
		last := f.finishing.Err() != nil
		if last && f.state.Replica() == nil {
			return
		}
		err := f.round(ctx)
		if last || f.overdue.Err() != nil {
			return
		}
		pause := followGap - time.Since(began)
		if err == nil {
			failures = 0
		} else {
			pause = f.afterFailure(err, failures, time.Since(began))
			failures++
		}
		retry.Sleep(f.finishing, pause)
	}
}

// round gets a state if there is none, and brings it to where the journal ends now.
func (f *follower) round(ctx context.Context) error {
	in := f.instance
	if err := f.state.Load(ctx); err != nil {
		return err
	}
	f.warmCache(ctx)
	asked := time.Now()
	end := in.journalEnd(f.overdue, f.shard)
	if end < 0 {
		return errors.New("the journal's broker does not say where that ends")
	}
	if err := f.state.CatchUp(f.overdue, end, f.keepUp); err != nil {
		return err
	}
	if err := f.keepUp(); err != nil {
		return err
	}
	f.noteReached(asked)
	return nil
}

func (f *follower) noteReached(at time.Time) {
	in := f.instance
	r := f.state.Replica()
	in.mu.Lock()
	in.shown[f.shard] = shown{r.View(), at}
	f.progress.reached = at
	f.progress.crowdedOut = false
	in.mu.Unlock()
	if !f.caughtUp {
		f.log.Info("following the journal", "entry", r.Machine().Number(), "categories", r.Machine().Encoder().Stats().Categories)
	}
	f.caughtUp = true
	f.said = ""
}

// keepUp does the work that goes by the clock. The state is between two steps.
func (f *follower) keepUp() error {
	if time.Since(f.measured) < upkeepGap {
		return nil
	}
	f.measured = time.Now()
	if f.instance.config.HTTP.Listen != "" {
		f.state.Replica().ReadAhead()
	}
	if time.Since(f.reconciled) >= reconcileGap {
		f.reconciled = time.Now()
		// A Redis that is away must not hold the following up for long, and the next look makes up for it.
		ctx, cancel := context.WithTimeout(f.finishing, time.Second)
		defer cancel()
		_ = f.state.Reconcile(ctx)
	}
	return f.checkMemory()
}

// warmCache has the files of a new state fetched in the background, before the owner can delete them.
func (f *follower) warmCache(ctx context.Context) {
	r := f.state.Replica()
	if f.warmed == r.View() {
		return
	}
	f.stopWarming()
	f.warmed = r.View()
	f.measured = time.Time{}
	files := r.Files()
	if files == nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var warming sync.WaitGroup
	warming.Go(func() { files.KeepWarm(ctx) })
	f.stopWarming = func() {
		cancel()
		warming.Wait()
	}
}

// afterFailure returns how long to pause.
func (f *follower) afterFailure(err error, failures int, took time.Duration) time.Duration {
	f.caughtUp = false
	pause := followBackoff.After(failures)
	crowded := errors.As(err, new(*crowdedError))
	if crowded {
		f.kept.Drop()
		// Only another load can tell whether there is room again.
		pause = max(time.Minute, 20*took)
	}
	if f.state.Replica() == nil {
		f.stopWarming()
		f.instance.mu.Lock()
		f.progress.size = stateSize{}
		f.progress.crowdedOut = crowded
		f.instance.mu.Unlock()
	}
	if err.Error() == f.said {
		return pause
	}
	f.said = err.Error()
	if errors.Is(err, replica.ErrAwaitsCheckpoint) {
		f.log.Info(f.said)
	} else {
		f.log.Warn("cannot follow the journal just now; trying again", "cause", err)
	}
	return pause
}
