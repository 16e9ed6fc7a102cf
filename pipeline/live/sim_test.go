package live

import (
	"context"
	"flag"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/redis/go-redis/v9"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/statestore"
)

var simSchedules = flag.Int("schedules", 1000, "the number of fault schedules to simulate")

// TestSimulation drives the real merge, step, journal, recovery and checkpoint
// code through random faults. A seed fixes a whole schedule, so one that fails
// can be run alone, which also prints what happened in it:
//
//	go test ./pipeline/live -v -run 'TestSimulation/seed=17$'
//
// A seed of 1000 or more needs a -schedules above it.
func TestSimulation(t *testing.T) {
	schemas, err := newSimSchemas()
	if err != nil {
		t.Fatal(err)
	}
	met := &simCounts{of: map[string]int{}}
	t.Cleanup(func() { met.check(t) })
	// Each schedule runs alone on its server, which the next then reuses.
	idle := make(chan *simRedis, *simSchedules)
	for seed := range uint64(*simSchedules) {
		t.Run(fmt.Sprint("seed=", seed), func(sub *testing.T) {
			sub.Parallel()
			w := &simWorld{Generator: reference.NewGenerator(seed), t: sub, ctx: sub.Context(), schemas: schemas, simCounts: met}
			select {
			case w.redis = <-idle:
			default:
				w.redis = newSimRedis(t)
			}
			defer func() {
				w.redis.FlushAll()
				idle <- w.redis
				if sub.Failed() && testing.Verbose() {
					sub.Log("\n" + strings.Join(w.notes, "\n"))
				}
			}()
			w.run()
		})
	}
}

func newSimRedis(t *testing.T) *simRedis {
	r := &simRedis{Miniredis: miniredis.RunT(t)}
	r.client = redis.NewClient(&redis.Options{Addr: r.Addr(), PoolSize: 1, ReadTimeout: time.Minute, PoolTimeout: time.Minute})
	t.Cleanup(func() { _ = r.client.Close() })
	// The handshake must not count as commands of a save.
	if err := r.client.Ping(context.Background()).Err(); err != nil {
		t.Error(err)
	}
	r.client.AddHook(r)
	return r
}

// simCounts counts what the schedules met.
type simCounts struct {
	mu sync.Mutex
	of map[string]int
}

func (c *simCounts) count(what string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.of[what]++
}

// check fails if a full run never met a fault that it is meant to cover.
func (c *simCounts) check(t *testing.T) {
	for _, what := range []string{
		failsAmidRecords, failsBeforeEnd, failsInDoubt, failsAfterCommit, "commit: a zombie's", "crash", "a takeover during a takeover",
		"checkpoint: a chain loaded", "checkpoint: cut short", "checkpoint: needs a base",
		"checkpoint: a zombie's, fenced", "checkpoint: a zombie's, saved",
		"redis: flushed", "redis: rolled back", "redis: a chunk corrupt", "redis: a chunk evicted",
		"change: formulas", "change: a seed from history", "change: a seed with progress", "a start from a seed", "a partition added",
		"a producer's clock a year ahead", "an aborted upstream transaction", "a stalled partition",
		"encoded", "encoded late", "late", "duplicate", "unmatched", "invalid", "tombstone", "too_large",
	} {
		if t.Logf("%7d %s", c.of[what], what); c.of[what] == 0 && c.of["schedules"] >= 500 {
			t.Errorf("no schedule met this: %s", what)
		}
	}
}

// simWorld is one schedule: producers, servers, the operator and the owners.
type simWorld struct {
	*reference.Generator
	*simCounts
	t     *testing.T
	ctx   context.Context
	notes []string

	kafka   *simKafka
	redis   *simRedis
	schemas simSchemas
	// rollBack takes Redis back to an earlier moment.
	rollBack func()

	// ordered producers write in order of time, so nothing may be late.
	ordered  bool
	maxStall time.Duration
	mostHeld int64
	records  []simRecord
	produced int
	// upstream is a producer's open transaction.
	upstream   *simTransaction
	registered bool

	// config and seeds are what the next owner starts with, and applied says that one has.
	config  *simConfig
	seeds   []string
	applied bool
	// seededUntil is the end of the history that the pipeline began with.
	seededUntil int64
	// configOf is by producer ID.
	configOf map[int64]*simConfig
	owners   []*simOwner
}

func (w *simWorld) note(format string, args ...any) {
	if testing.Verbose() {
		w.notes = append(w.notes, fmt.Sprintf(format, args...))
	}
}

func (w *simWorld) inject(fault string) string {
	w.note("%s", fault)
	w.count(fault)
	return fault
}

func (w *simWorld) must(err error) {
	if w.t.Helper(); err != nil {
		w.t.Fatal(err)
	}
}

func (w *simWorld) run() {
	w.prepare()
	for w.produced < len(w.records) {
		w.act()
	}
	w.finish()
	w.check()
	w.count("schedules")
}

func (w *simWorld) prepare() {
	w.ordered, w.maxStall, w.mostHeld, w.Extreme = w.Chance(0.5), math.MaxInt64/4, math.MaxInt64, w.Chance(0.3)
	if !w.ordered {
		w.Disorder, w.maxStall, w.mostHeld = 0.2, 3*time.Second, reference.Pick[int64](w.Generator, 3000, math.MaxInt64)
	}
	spec := w.Spec()
	for _, r := range w.Input(spec, 40) {
		w.records = append(w.records, simRecord{Record: r})
	}
	w.kafka = &simKafka{random: w.Generator, now: time.UnixMicro(w.Start).Add(-time.Hour), topics: map[string][][]simSlot{}}
	for _, topic := range []string{simEvents, simOutput, "t0", "t1", "t2"} {
		w.kafka.topics[topic] = make([][]simSlot, 1+w.IntN(3))
	}
	w.kafka.topics[simJournal], w.kafka.topics[simRejected] = make([][]simSlot, 1), make([][]simSlot, 1)
	w.config, w.configOf, w.rollBack, w.seededUntil = w.newConfig(spec), map[int64]*simConfig{}, func() {}, math.MinInt64
	for backlog := w.IntN(len(w.records) / 2); w.produced < backlog; {
		w.produce()
	}
	if w.ordered && w.produced > 0 && w.Chance(0.15) {
		w.inject("a start from a seed")
		w.commitUpstream()
		w.seededUntil = w.records[w.IntN(w.produced)].Time()
		w.snapshot(history.ReplayOptions{Fresh: true, Until: &w.seededUntil})
	}
}

// act lets one party do one thing.
func (w *simWorld) act() {
	w.kafka.now = w.kafka.now.Add(time.Duration(w.IntN(100)) * time.Millisecond)
	switch n := w.IntN(1000); {
	case len(w.owners) == 0 || n < 3:
		w.restart()
	case n < 100:
		w.produce()
	case n < 115:
		w.commitUpstream()
	case n < 116:
		w.registered = true
	case n < 120:
		w.harmRedis()
	case n < 123 && w.applied:
		w.changeConfig()
	default:
		w.work(reference.Pick(w.Generator, w.owners...))
	}
}

func (w *simWorld) work(o *simOwner) {
	switch n := w.IntN(1000); {
	case n < 2:
		w.inject("crash")
		o.die()
	case n < 20:
		o.checkpoint(reference.Pick(w.Generator, -1, -1, -1, w.IntN(7)))
	case n < 400:
		o.fetch(w.IntN(len(o.sources)))
	case n < 600:
		o.ask(0.1)
	case n < 800 && len(o.uncommitted) < 2:
		o.step()
	case len(o.uncommitted) > 0:
		if o.isZombie() {
			w.inject("commit: a zombie's")
		}
		o.commit(w.commitFault(0.04))
	}
}

func (w *simWorld) commitFault(chance float64) string {
	if !w.Chance(chance) {
		return ""
	}
	return w.inject(reference.Pick(w.Generator, failsAmidRecords, failsBeforeEnd, failsInDoubt, failsAfterCommit))
}

func (w *simWorld) restart() {
	if w.Chance(0.05) {
		w.inject("a partition added")
		topic := reference.Pick(w.Generator, simEvents, "t0")
		w.kafka.topics[topic] = append(w.kafka.topics[topic], nil)
	}
	w.takeOver(w.commitFault(0.1), func() {
		if w.Chance(0.03) {
			w.inject("a takeover during a takeover")
			w.takeOver("", func() {}).save()
		}
	})
}

func (w *simWorld) harmRedis() {
	earlier := w.rollBack
	w.rollBack = w.redis.backUp()
	chunks := slices.DeleteFunc(w.redis.Keys(), func(key string) bool { return !strings.Contains(key, "chunk") })
	switch n := w.IntN(5); {
	case len(chunks) == 0:
	case n == 0:
		w.inject("redis: flushed")
		w.redis.FlushAll()
	case n == 1:
		w.inject("redis: a chunk corrupt")
		w.must(w.redis.Set(reference.Pick(w.Generator, chunks...), "corrupt"))
	case n == 2:
		w.inject("redis: a chunk evicted")
		w.redis.Del(reference.Pick(w.Generator, chunks...))
	default:
		w.inject("redis: rolled back")
		earlier()
	}
}

// changeConfig gives the next owner other formulas, or new features with a seed.
// The owner that is running goes on until it is replaced.
func (w *simWorld) changeConfig() {
	spec := w.config.spec
	spec.Features, w.applied = slices.Clone(spec.Features), false
	clock := w.committedClock()
	switch {
	case clock != nil && w.ordered && w.Chance(0.5):
		w.inject("change: a seed from history")
		w.config = w.newConfig(w.withFeature(spec))
		until := max(w.seededUntil, *clock-w.Int64N(20)*w.Tick.Microseconds())
		w.snapshot(history.ReplayOptions{Fresh: w.seededUntil > math.MinInt64, Until: &until})
	case w.seededUntil == math.MinInt64 && w.Chance(0.5):
		w.inject("change: a seed with progress")
		w.config = w.newConfig(w.withFeature(spec))
		w.snapshot(history.ReplayOptions{})
	default:
		w.inject("change: formulas")
		for i := range spec.Features {
			w.Tune(&spec.Features[i])
		}
		if at := w.IntN(len(spec.Features)); len(spec.Features) > 1 {
			spec.Features = slices.Delete(spec.Features, at, at+1)
		}
		w.config = w.newConfig(spec)
	}
	if w.Chance(0.5) {
		w.restart()
	}
}

// withFeature adds a feature, or now and then leaves the spec as it is.
func (w *simWorld) withFeature(spec encoder.Spec) encoder.Spec {
	if w.Chance(0.8) {
		spec.Features = append(spec.Features, w.Feature(spec, fmt.Sprint("added", len(w.seeds))))
	}
	return spec
}

// snapshot does what replay --snapshot does, and gives the file to later owners.
func (w *simWorld) snapshot(o history.ReplayOptions) {
	o.Snapshot = filepath.Join(w.t.TempDir(), "seed")
	state, err := w.past(w.config, w.newStore(), nil).Replay(w.ctx, o, new(history.Report))
	w.must(err)
	w.must(statestore.WriteSnapshot(o.Snapshot, []statestore.Checkpoint{state}))
	w.seeds = append(w.seeds, o.Snapshot)
}

// finish ends the faults, and lets a last owner take all of the input. It uses
// whatever the others left in Redis.
func (w *simWorld) finish() {
	w.commitUpstream()
	o := w.takeOver("", func() {})
	for idle := 0; idle < 4; idle++ {
		w.kafka.now = w.kafka.now.Add(time.Minute)
		o.ask(0)
		for source := range o.sources {
			if o.fetch(source) {
				idle = 0
			}
		}
		for o.step() {
			o.commit("")
			idle = 0
		}
	}
}
