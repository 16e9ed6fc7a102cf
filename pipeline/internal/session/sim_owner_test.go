package session

import (
	"context"
	"errors"
	"iter"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/statestore"
)

// simOwner is the workers of a real session. The session's loop runs as a
// coroutine that stands still in next, and its tasks and fetches run only when
// the schedule says, so a seed fixes the order of everything.
type simOwner struct {
	*simWorld
	shard   int
	writer  *simWriter
	session *Session

	// resume runs the loop up to its next wait, and reports whether it is still running.
	resume func() (struct{}, bool)
	yield  func(struct{}) bool
	crash  func()
	// terminate is SIGTERM, and abandon the end of the time that it allows.
	terminate, abandon context.CancelFunc
	work               context.Context
	ended              bool
	outcome            error

	// tasks have not run yet, and events have not reached the loop.
	tasks   [queueCount][]task
	events  [queueCount][]event
	sources []kafka.Partition
	cursors []int64
	paused  []bool
	fetched []fetchDone

	// disk is nil, and upkeep zero, under a config with no state section.
	disk      *simDisk
	diskLimit int64
	upkeep    upkeep
	// stalledFor counts the turns in which the loop will not run.
	stalledFor int
	// superseded means that Redis had a later epoch when the last collection began.
	superseded bool
	// unfenced means that Redis has lost data since the owner was deposed, and so may take it for the owner.
	unfenced bool
}

func (w *simWorld) newStore(shard int) *statestore.Store {
	return statestore.New(w.redis.client, "sim", shard)
}

// pausingStore lets other things happen before and after a checkpoint is read.
type pausingStore struct {
	*statestore.Store
	world *simWorld
	pause func()
}

func (s pausingStore) Read(ctx context.Context, use func(statestore.Stream) error) error {
	s.pause()
	defer s.pause()
	return s.Store.Read(ctx, func(stream statestore.Stream) error {
		if stream.SegmentCount > 1 {
			s.world.count("checkpoint: a chain loaded")
		}
		return use(stream)
	})
}

type simTakeover struct {
	// fault is how the setup fails to commit, if it does.
	fault string
	// pause, if set, runs while the owner waits for Redis.
	pause func()
	// untilEnd gives the session the inputs' present ends.
	untilEnd bool
	// kept is from an earlier session with the same config.
	kept Kept
	// disk is that of the kept state, if it has one. DiskLimit is 0 for none.
	disk      *simDisk
	diskLimit int64
}

// takeOver fences a shard and starts a session. Earlier owners live on, as zombies.
func (w *simWorld) takeOver(shard int, how simTakeover) *simOwner {
	o := &simOwner{simWorld: w, shard: shard, writer: w.kafka.fence(shard)}
	w.configOf[o.writer.producer] = w.config
	o.writer.fault = how.fault
	if how.pause == nil {
		how.pause = func() {}
	}
	store := w.newStore(shard)
	options := Options{
		Shard: &replica.Shard{
			Config: w.config.Config, Index: shard, Log: w.kafka, Formats: w.formats,
			Checkpoint: pausingStore{store, w, how.pause}, SeedPaths: w.seeds, Logger: slog.New(simLog{w}), Sibling: w.sibling,
		},
		Store: store, Writer: o.writer, Cluster: simTrimmer{w.kafka, o}, Reopen: o.reopen, Observer: simObserver{}, Kept: how.kept,
		Requests: w.requestReader(),
		Topics:   w.written(),
		FrameOf:  func(codec.OutputSchema) ([]byte, error) { return nil, nil },
		CheckNew: func(context.Context, *journal.Entry) error { return nil },
	}
	if how.untilEnd {
		options.Ends = w.kafka.stableEnds()
	}
	if w.hasState {
		o.useFiles(options.Shard, how)
	}
	var err error
	o.session, err = takeOver(w.ctx, options, o)
	options.Shard.Close()
	if errors.Is(err, errSimulated) && (how.fault != "" || o.isZombie()) || o.endedByFiles(err) || o.endedBySnapshots(err) {
		w.note("owner %d cannot take over: %v", o.writer.producer, err)
		if !how.kept.Holds() {
			o.freeDisk()
		}
		return nil
	}
	w.must(err)
	w.note("owner %d has shard %d at entry %d", o.writer.producer, shard, o.session.machine.Number())
	w.owners = append(w.owners, o)
	w.applied[shard] = true
	o.begin()
	return o
}

func (w *simWorld) written() layout.Written {
	return layout.Written{
		Output:     journal.Output{Topic: simOutput, Partitions: len(w.kafka.topics[simOutput]), MaxBytes: simMaxBytes},
		DeadLetter: journal.Output{Topic: simRejected, Partitions: 1, MaxBytes: 3 * simMaxBytes},
		Journal:    journal.Output{Topic: simJournal},
	}
}

// simCrash unwinds a loop that is never to run again.
type simCrash struct{}

func (o *simOwner) begin() {
	var ctx context.Context
	ctx, o.terminate = context.WithCancel(o.ctx)
	o.work, o.abandon = context.WithCancel(o.ctx)
	o.resume, o.crash = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (simCrash{}) {
				panic(cause)
			}
		}()
		o.yield = yield
		o.outcome = o.session.Run(ctx)
	})
	// A finished subtest keeps its cleanups, and through this one it would keep its whole world.
	crash := o.crash
	o.t.Cleanup(func() {
		crash()
		crash = nil
	})
	o.turn()
}

func (o *simOwner) isZombie() bool { return o.writer.producer != o.kafka.producers[o.shard] }

func (o *simOwner) die() {
	o.crash()
	o.ended = true
	o.owners = slices.DeleteFunc(o.owners, func(other *simOwner) bool { return other == o })
}

// turn lets the loop take one event, or time out, and run up to its next wait.
func (o *simOwner) turn() {
	limits := &o.session.limits
	limits.Records, limits.Bytes = o.scale*reference.Pick(o.Generator, 1, 3, 10, 1000), o.scale*reference.Pick(o.Generator, 2000, 1<<20)
	if _, running := o.resume(); running {
		return
	}
	o.note("owner %d ends: %v", o.writer.producer, o.outcome)
	switch {
	case o.outcome == nil:
		o.count("session: stopped cleanly")
	case errors.Is(o.outcome, ErrEnded):
		o.count("session: reached the end")
	case o.endedByFiles(o.outcome):
	case !kafka.IsTransient(o.outcome) && o.work.Err() == nil:
		o.t.Fatalf("owner %d stopped for good: %v", o.writer.producer, o.outcome)
	}
	o.die()
	o.keep()
}

func (o *simOwner) now() time.Time { return o.kafka.now }

func (o *simOwner) start(_ context.Context, sources []kafka.Partition, positions []int64) error {
	o.sources, o.cursors, o.paused = sources, positions, make([]bool, len(sources))
	return nil
}

func (o *simOwner) stop()                         {}
func (o *simOwner) beginStop() context.Context    { return o.work }
func (o *simOwner) pause(source int, paused bool) { o.paused[source] = paused }
func (o *simOwner) hasFetched() bool              { return len(o.fetched) > 0 }

func (o *simOwner) submit(q queue, t task) {
	if len(o.tasks[q])+len(o.events[q]) == mostQueued {
		o.t.Fatalf("queue %d is full, so the real loop would block", q)
	}
	if len(o.tasks[q]) > 0 && q == commitQueue {
		o.count("step: taken while the last commits")
	}
	o.tasks[q] = append(o.tasks[q], t)
}

func (o *simOwner) next(_ context.Context, w wait) event {
	if !o.yield(struct{}{}) {
		panic(simCrash{})
	}
	if w.fetches && len(o.fetched) > 0 && (o.Chance(0.5) || !o.hasEvents()) {
		return shift(&o.fetched)
	}
	for _, q := range o.Perm(int(queueCount)) {
		if len(o.events[q]) > 0 {
			return shift(&o.events[q])
		}
	}
	return nil
}

func (o *simOwner) hasEvents() bool {
	return slices.ContainsFunc(o.events[:], func(events []event) bool { return len(events) > 0 })
}

func shift[T any](list *[]T) T {
	first := (*list)[0]
	*list = (*list)[1:]
	return first
}

// fetch reads some of a source's records, and reports whether it had any.
func (o *simOwner) fetch(source int) bool {
	if o.paused[source] || len(o.fetched) == 2 {
		return false
	}
	records, next, err := o.kafka.Read(o.ctx, o.sources[source], o.cursors[source], math.MaxInt64)
	if err != nil {
		return false
	}
	o.cursors[source] = next
	o.fetched = append(o.fetched, fetchDone{all: []kafka.Fetched{{Place: source, Records: records, Next: next}}})
	return true
}

// runTask runs the queue's oldest task, if it has one.
func (o *simOwner) runTask(q queue) event {
	if len(o.tasks[q]) == 0 {
		return nil
	}
	outcome := shift(&o.tasks[q])(o.work)
	o.events[q] = append(o.events[q], outcome)
	return outcome
}

// commit writes the oldest step in flight. Fault is how that fails, if it does.
func (o *simOwner) commit(fault string) {
	o.writer.fault = fault
	if done, ran := o.runTask(commitQueue).(commitDone); ran {
		o.note("owner %d commits entry %d %v: %v", o.writer.producer, done.job.entry.Number, done.job.entry.Read, done.err)
	}
}

// save makes one attempt at a checkpoint. Unless commands is negative, Redis is cut off after that many.
func (o *simOwner) save(commands int) {
	epoch, version := o.redis.epoch(o.shard), o.redis.version(o.shard)
	o.redis.left = commands
	done, ran := o.runTask(saveQueue).(saveDone)
	o.redis.left = -1
	if !ran {
		return
	}
	o.note("owner %d saves: %v", o.writer.producer, done.err)
	if o.redis.epoch(o.shard) < epoch {
		o.t.Fatalf("owner %d wrote over the checkpoint of epoch %s", o.writer.producer, epoch)
	}
	if o.store != nil && o.redis.version(o.shard) != version {
		o.checkListed()
	}
	if o.redis.version(o.shard) != version {
		o.checkSecret()
	}
	switch {
	case errors.Is(done.err, errStoreDown), errors.Is(done.err, logstore.ErrLost), errors.Is(done.err, logstore.ErrMissing):
	case errors.Is(done.err, errSimulated) || o.work.Err() != nil:
		o.count("checkpoint: cut short")
	case errors.Is(done.err, statestore.ErrNeedBase):
		o.count("checkpoint: needs a base")
	case errors.Is(done.err, statestore.ErrFenced) && o.isZombie():
		o.count("checkpoint: a zombie's, fenced")
	case done.err == nil && o.isZombie():
		o.count("checkpoint: a zombie's, saved")
	default:
		o.must(done.err)
	}
}

// proceed runs all that the session waits for with no fault, and gives it the outcomes.
func (o *simOwner) proceed() {
	o.commit("")
	o.save(-1)
	o.runTask(probeQueue)
	for len(o.tasks[watchQueue]) > 0 {
		o.runTask(watchQueue)
	}
	o.backUp()
	for o.turn(); !o.ended && o.hasEvents(); {
		o.turn()
	}
}

// drain takes all of the input with no fault, until so many rounds in a row have found nothing to do.
func (o *simOwner) drain(rounds int, gap time.Duration) {
	for idle := 0; idle < rounds && !o.ended; idle++ {
		o.kafka.now = o.kafka.now.Add(gap)
		entry := o.session.machine.Number()
		for source := range o.sources {
			if o.fetch(source) {
				idle = 0
			}
		}
		if o.proceed(); o.session.machine.Number() != entry || len(o.fetched) > 0 {
			idle = 0
		}
	}
}

// stopCleanly is SIGTERM with no fault.
func (o *simOwner) stopCleanly() {
	o.terminate()
	if o.store != nil {
		o.store.down = false
	}
	for attempt := 0; !o.ended; attempt++ {
		if attempt == 100 {
			o.t.Fatalf("owner %d does not stop", o.writer.producer)
		}
		o.kafka.now = o.kafka.now.Add(100 * time.Millisecond)
		o.proceed()
	}
}

type simObserver struct{}

func (simObserver) Started(*replica.Replica) {}
func (simObserver) Stopped()                 {}
func (simObserver) Committed(Committed)      {}
func (simObserver) Measured(Status) error    { return nil }

// simLog counts the warnings, so that a schedule can be known to have met one.
type simLog struct{ world *simWorld }

func (simLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (l simLog) WithAttrs([]slog.Attr) slog.Handler             { return l }
func (l simLog) WithGroup(string) slog.Handler                  { return l }

func (l simLog) Handle(_ context.Context, r slog.Record) error {
	l.world.count(r.Message)
	return nil
}
