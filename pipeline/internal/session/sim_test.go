package session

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
	_ "github.com/streamenc/streamenc/internal/testheap"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

var (
	simSchedules     = flag.Int("schedules", 1000, "the number of fault schedules to simulate")
	simFileSchedules = flag.Int("file-schedules", 40, "the number of long ones, with the logs in files")
)

// TestSimulation drives the real takeover and session loop, with the merge, step,
// journal and checkpoint code beneath them, through random faults, on one shard
// or several. A seed fixes a whole schedule, so one that fails
// can be run alone, which also prints what happened in it:
//
//	go test ./pipeline/internal/session -v -run 'TestSimulation/seed=17$'
//
// A seed of 1000 or more needs a -schedules above it.
func TestSimulation(t *testing.T) {
	simulate(t, *simSchedules, (*simWorld).run).require(t, 500, slices.Concat(simCases, simStandbyCases))
}

// TestSimulationWithFiles is [TestSimulation] with a state section, and faults of the
// disks and the store too. Its schedules have enough events for pages to be sealed,
// merged and collected.
func TestSimulationWithFiles(t *testing.T) {
	simulate(t, *simFileSchedules, func(w *simWorld) {
		w.store, w.hasState, w.scale = newSimStore(w), w.Chance(0.75), reference.Pick(w.Generator, 30, simMergeScale)
		w.run()
	}).require(t, 40, simFileCases)
}

// simulate runs the schedules in parallel, once the test's function has returned.
func simulate(t *testing.T, schedules int, run func(*simWorld)) *simCounts {
	// One test's last long schedule then runs beside another's first.
	t.Parallel()
	schemas, err := newSimSchemas()
	if err != nil {
		t.Fatal(err)
	}
	met := &simCounts{of: map[string]int{}}
	// Each schedule runs alone on its server, which the next then reuses.
	idle := make(chan *simRedis, schedules)
	if testing.Short() {
		schedules = (schedules + 19) / 20
	}
	for seed := range uint64(schedules) {
		t.Run(fmt.Sprint("seed=", seed), func(sub *testing.T) {
			sub.Parallel()
			w := &simWorld{Generator: reference.NewGenerator(seed), t: sub, ctx: sub.Context(), schemas: schemas, simCounts: met, scale: 1}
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
			run(w)
		})
	}
	return met
}

func newSimRedis(t *testing.T) *simRedis {
	r := &simRedis{Miniredis: miniredis.RunT(t), left: -1}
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

// require fails if so many schedules or more never met a case that they are meant to cover.
func (c *simCounts) require(t *testing.T, schedules int, cases []string) {
	t.Cleanup(func() {
		for _, what := range cases {
			if t.Logf("%7d %s", c.of[what], what); c.of[what] == 0 && c.of["schedules"] >= schedules {
				t.Errorf("no schedule met this: %s", what)
			}
		}
	})
}

var simCases = []string{
	failsAmidRecords, failsBeforeEnd, failsInDoubt, failsAfterCommit, "commit: a zombie's", "crash", "a takeover during a takeover",
	"checkpoint: a chain loaded", "checkpoint: cut short", "checkpoint: needs a base",
	"checkpoint: a zombie's, fenced", "checkpoint: a zombie's, saved",
	"redis: flushed", "redis: rolled back", "redis: a chunk corrupt", "redis: a chunk evicted",
	"change: formulas", "change: a seed from history", "change: a seed with progress", "a start from a seed", "a partition added",
	"a producer's clock a year ahead", "an aborted upstream transaction",
	"going on without a partition that is unreachable or behind an open transaction; its records may be late",
	"an outlier", "several shards", "several shards: a seed adopted", "several shards: compared with one",
	"step: taken while the last commits", "SIGTERM", "SIGTERM: out of time", "session: stopped cleanly", "session: reached the end",
	keptWithChain, keptWithoutChain, keptOvertaken, "foreseen beside an owner",
	"encoded", "encoded late", "late", "duplicate", "unmatched", "invalid", "tombstone", "too_large",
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

	// store is nil if the schedule has no files. Until hasState, configs do without it.
	store     *simStore
	hasState  bool
	idleDisks []*simDisk
	// backups is nil if the schedule takes no snapshots.
	backups *simBackups

	// scale multiplies the events, the durations, and all that is taken at a time.
	scale int
	// ordered producers write in order of time, so nothing may be late.
	ordered  bool
	shards   int
	records  []simRecord
	produced int
	// upstream is a producer's open transaction.
	upstream   *simTransaction
	registered bool

	// config and seeds are what the next owner starts with, and applied says, by shard, that one has.
	config  *simConfig
	seeds   []string
	applied []bool
	// seededUntil is the end of the history that the pipeline began with.
	seededUntil int64
	// configOf is by producer ID.
	configOf map[int64]*simConfig
	owners   []*simOwner
	// kept has the states of owners that have ended and may come back.
	kept []simKept
	// erasures is nil if the schedule has none.
	erasures *simErasures
	standbys []*simStandby
	// reshards means that the operator changes the layout, and nothing else of the config.
	reshards bool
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
	// The checks see all that was ever written.
	clear(w.kafka.starts)
	w.check()
	w.count("schedules")
}

func (w *simWorld) prepare() {
	w.ordered, w.Extreme, w.shards = w.Chance(0.5), w.Chance(0.3), reference.Pick(w.Generator, 1, 1, 1, 1, 2, 3)
	if !w.ordered {
		w.Disorder = 0.2
	}
	w.Span *= w.scale
	if w.scale == simMergeScale {
		w.shards = 1
	}
	spec := w.fitShards(w.Spec())
	if w.scale == simMergeScale {
		spec.Dedupe = time.Duration(w.Span*3/2) * w.Tick
	}
	w.lay(spec, w.Input(spec, 40*w.scale))
	w.hideSecret()
	for backlog := w.IntN(len(w.records) / 2); w.produced < backlog; {
		w.produce()
	}
	// Later seeds of such a pipeline are merged afresh, which would bring erased values back.
	if w.ordered && w.produced > 0 && w.erasures == nil && w.Chance(0.15) {
		w.inject("a start from a seed")
		w.commitUpstream()
		w.seededUntil = w.records[w.IntN(w.produced)].Time()
		w.snapshot(history.ReplayOptions{Fresh: true, Until: &w.seededUntil})
	}
}

// lay makes the topics and the first config, for records that are yet to be produced.
func (w *simWorld) lay(spec encoder.Spec, records []reference.Record) {
	for _, r := range records {
		w.records = append(w.records, simRecord{Record: r})
	}
	w.kafka = &simKafka{
		random: w.Generator, now: time.UnixMicro(w.Start).Add(-time.Hour), topics: map[string][][]simSlot{}, starts: map[kafka.Partition]int64{},
		producers: make([]int64, w.shards), open: make([]*simTransaction, w.shards), unreachable: 0.1, mostRead: 12 * int64(w.scale),
	}
	if !w.ordered && w.Chance(0.3) {
		w.inject("history is published")
		w.kafka.now = w.kafka.now.Add(30 * 24 * time.Hour)
	}
	for _, topic := range []string{simOutput, "t0", "t1", "t2"} {
		w.kafka.topics[topic] = make([][]simSlot, 1+w.IntN(3))
	}
	w.kafka.topics[simEvents] = make([][]simSlot, w.shards+w.IntN(3))
	w.kafka.topics[simJournal], w.kafka.topics[simRejected] = make([][]simSlot, w.shards), make([][]simSlot, 1)
	w.config, w.configOf, w.rollBack, w.seededUntil = w.newConfig(spec), map[int64]*simConfig{}, func() {}, math.MinInt64
	w.applied = make([]bool, w.shards)
	if w.shards > 1 {
		w.inject("several shards")
		w.keepIDsInOneShard()
	}
}

// act lets one party do one thing.
func (w *simWorld) act() {
	w.kafka.now = w.kafka.now.Add(time.Duration(w.IntN(100)) * time.Millisecond)
	w.mayRequest()
	shard := w.IntN(w.shards)
	switch n := w.IntN(1000); {
	case n < 3 || !slices.ContainsFunc(w.owners, func(o *simOwner) bool { return o.shard == shard }):
		w.restart(shard)
	case w.backups != nil && n >= 880:
		w.actOnSnapshots()
	case w.store != nil && n >= 800:
		w.actOnFiles()
	case n < 80:
		for range (w.scale + 1) / 2 {
			w.produce()
		}
	case n < 95:
		w.commitUpstream()
	case n < 96:
		w.registered = true
	case n < 100:
		w.harmRedis()
	case n < 104 && w.reshards:
		if !slices.Contains(w.applied, false) {
			w.reshard()
		}
	case n < 103 && !slices.Contains(w.applied, false):
		w.changeConfig()
	case n == 103 && w.Chance(0.3):
		w.addPartition()
	case n >= 770 && n < 800:
		w.follow(shard)
	default:
		w.work(reference.Pick(w.Generator, w.owners...))
	}
}

func (w *simWorld) work(o *simOwner) {
	switch n := w.IntN(1000); {
	case o.stalledFor > 0:
		o.stall()
	case n < 2:
		w.inject("crash")
		o.die()
		o.session.replica.Close()
		o.freeDisk()
	case n < 3:
		w.inject("SIGTERM")
		o.terminate()
		if w.Chance(0.2) {
			w.inject("SIGTERM: out of time")
			o.abandon()
		}
	case n < 6:
		o.loseMembership()
	case n < 25:
		o.save(reference.Pick(w.Generator, -1, -1, -1, w.IntN(7)))
	case n < 40:
		o.runTask(watchQueue)
	case n < 300:
		o.fetch(w.IntN(len(o.sources)))
	case n < 450:
		o.runTask(probeQueue)
	case n < 600 && len(o.tasks[commitQueue]) > 0:
		if o.isZombie() {
			w.inject("commit: a zombie's")
		}
		o.commit(w.commitFault(0.04))
	default:
		o.turn()
	}
}

func (w *simWorld) commitFault(chance float64) string {
	if !w.Chance(chance) {
		return ""
	}
	return w.inject(reference.Pick(w.Generator, failsAmidRecords, failsBeforeEnd, failsInDoubt, failsAfterCommit))
}

// addPartition leaves a sharded pipeline's events alone, whose keys it would move.
func (w *simWorld) addPartition() {
	w.inject("a partition added")
	topic := "t0"
	if w.shards == 1 && w.Chance(0.5) {
		topic = simEvents
	}
	w.kafka.topics[topic] = append(w.kafka.topics[topic], nil)
	// What is written there before an owner has noticed may be late.
	for shard := 0; w.ordered && shard < w.shards; shard++ {
		w.restart(shard)
	}
}

func (w *simWorld) restart(shard int) {
	w.foresee(shard)
	kept, promoted := w.promote(shard)
	if !promoted {
		kept = w.comeBack(shard)
	}
	how := simTakeover{kept: kept.Kept, disk: kept.disk, diskLimit: kept.diskLimit, fault: w.commitFault(0.1), pause: func() {
		w.tidyMeanwhile(shard)
		if !w.Chance(0.03) {
			return
		}
		w.inject("a takeover during a takeover")
		if other := w.takeOver(shard, simTakeover{}); other != nil {
			other.stopCleanly()
		}
	}}
	if w.store != nil {
		w.varyFiles(shard, &how)
	}
	o := w.takeOver(shard, how)
	// A session captures its state at once. The save may come much later.
	if o != nil && w.Chance(0.4) {
		o.save(-1)
	}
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
		w.forgetFences()
	case n == 1:
		w.inject("redis: a chunk corrupt")
		w.must(w.redis.Set(reference.Pick(w.Generator, chunks...), "corrupt"))
	case n == 2:
		w.inject("redis: a chunk evicted")
		w.redis.Del(reference.Pick(w.Generator, chunks...))
	default:
		w.inject("redis: rolled back")
		earlier()
		w.forgetFences()
	}
}

func (w *simWorld) forgetFences() {
	for _, o := range w.owners {
		o.unfenced = o.isZombie()
	}
}

// changeConfig gives the next owner other formulas, or new features with a seed.
// The owner that is running goes on until it is replaced.
func (w *simWorld) changeConfig() {
	spec := w.config.spec
	spec.Features = slices.Clone(spec.Features)
	clear(w.applied)
	clock := w.committedClock()
	switch {
	case clock != nil && w.ordered && !w.hasLostInput() && w.Chance(0.5):
		w.inject("change: a seed from history")
		w.config = w.newConfig(w.withFeature(spec))
		until := max(w.seededUntil, *clock-w.Int64N(20)*w.Tick.Microseconds())
		w.snapshot(history.ReplayOptions{Fresh: w.seededUntil > math.MinInt64, Until: &until})
	case w.seededUntil == math.MinInt64 && !w.hasLostInput() && w.Chance(0.5):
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
		w.config = w.newConfig(w.fitShards(spec))
	}
	if w.Chance(0.5) {
		w.restart(w.IntN(w.shards))
	}
}

// withFeature adds a feature, or now and then leaves the spec as it is.
func (w *simWorld) withFeature(spec encoder.Spec) encoder.Spec {
	if w.Chance(0.8) {
		spec.Features = append(spec.Features, w.Feature(spec, fmt.Sprint("added", len(w.seeds))))
	}
	return w.fitShards(spec)
}

// fitShards changes the features to ones that shards can compute, if there are several.
func (w *simWorld) fitShards(spec encoder.Spec) encoder.Spec {
	for i := range spec.Features {
		f := &spec.Features[i]
		if w.shards == 1 && !w.reshards {
			break
		}
		if !slices.Contains(f.By, simShardKey) {
			f.By = append(slices.Clone(f.By), simShardKey)
		}
		if f.Kind == encoder.Frequency || f.Kind == encoder.WOE {
			f.Kind = encoder.Count
		}
		if f.Kind == encoder.Mean && f.Parent == "" {
			f.Prior = new(0.125)
		}
		f.Auto = false
	}
	return spec
}

// snapshot does what replay --snapshot does, and gives the file to later owners.
func (w *simWorld) snapshot(o history.ReplayOptions) {
	o.Snapshot = filepath.Join(w.t.TempDir(), "seed")
	states := make([]statestore.Source, w.shards)
	for shard := range states {
		state, err := w.past(w.config, shard, nil).Replay(w.ctx, o, new(history.Report))
		w.must(err)
		if states[shard] = &state; w.store != nil && w.Chance(0.8) {
			states[shard] = w.sealed(&state)
		}
	}
	w.must(statestore.SaveSnapshot(w.ctx, o.Snapshot, states))
	w.seeds = append(w.seeds, o.Snapshot)
	if w.shards > 1 && len(w.configOf) > 0 {
		w.count("several shards: a seed adopted")
	}
}

// finish ends the faults, and lets a last owner of each shard take all of the
// input. It uses whatever the others left in Redis, and must leave a checkpoint
// with nothing to redo.
func (w *simWorld) finish() {
	w.commitUpstream()
	w.kafka.unreachable = 0
	if w.store != nil {
		w.store.down, w.store.flaky = false, 0
	}
	for shard := range w.shards {
		untilEnd := w.Chance(0.5)
		o := w.takeOver(shard, simTakeover{untilEnd: untilEnd})
		o.drain(8, time.Minute)
		if w.backups != nil {
			o.drain(8, time.Minute) // for the tasks of a last snapshot
		}
		if o.ended != untilEnd {
			w.t.Fatalf("the session has ended: %v, but was to end at the input's end: %v", o.ended, untilEnd)
		}
		if !o.ended {
			o.checkTidy()
		}
		o.stopCleanly()
		data, err := w.newStore(shard).Meta(w.ctx)
		w.must(err)
		meta, err := seed.ParseMeta(data)
		if entries := w.entriesOf(shard); err != nil || meta.Entry != int64(len(entries)) {
			w.t.Fatalf("shard %d stopped at entry %d, and its checkpoint is %+v: %v", shard, len(entries), meta.Progress, err)
		}
	}
}
