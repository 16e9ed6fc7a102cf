package session

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/resharding"
	"github.com/streamenc/streamenc/statestore"
)

var simReshardSchedules = flag.Int("reshard-schedules", 60, "the number of schedules that change the counts of shards and partitions")

// What the schedules must meet of resharding.
const (
	reshardToMore     = "reshard: to more shards"
	reshardToFewer    = "reshard: to fewer shards"
	reshardPartitions = "reshard: partitions added"
	reshardEncoded    = "reshard: encoded events on the way"
	reshardFailed     = "reshard: an attempt failed"
	reshardOtherGoal  = "reshard: finished with another count"
	reshardRefuses    = "reshard: an instance refuses to go on from an unfinished one"
	reshardZombie     = "reshard: beside an owner that does not know that it has lost its place"
)

// TestSimulationWithResharding has the real stages change the layout amid the usual faults, and fails
// their commits too. Its input is in order, so every event must get the values that one shard would give.
func TestSimulationWithResharding(t *testing.T) {
	simulate(t, *simReshardSchedules, func(w *simWorld) {
		w.reshards, w.ordered, w.shards = true, true, 1+w.IntN(3)
		spec := w.fitShards(w.Spec())
		w.lay(spec, w.Input(spec, 60))
		w.keepIDsInOneShard()
		// Which of an event's labels of one instant comes last depends on their partitions.
		for _, target := range spec.Targets {
			w.kafka.topics[target.Name] = make([][]simSlot, 1)
		}
		for w.produced < len(w.records) {
			w.act()
		}
		w.finish()
		w.checkAsOneShard()
		w.count("schedules")
	}).require(t, 60, []string{
		reshardToMore, reshardToFewer, reshardPartitions, reshardEncoded, reshardFailed, reshardOtherGoal, reshardRefuses, reshardZombie,
		failsAmidRecords, failsBeforeEnd, failsInDoubt, failsAfterCommit, "redis: flushed", "redis: rolled back", "encoded", "duplicate",
	})
}

// reshard is the operator's whole job, with attempts until one has finished.
func (w *simWorld) reshard() {
	addsPartitions := w.Chance(0.5)
	for _, o := range slices.Clone(w.owners) {
		switch {
		case w.Chance(0.4):
			o.stopCleanly()
		case addsPartitions || w.Chance(0.5):
			o.die()
		default:
			w.inject(reshardZombie)
		}
	}
	w.commitUpstream()
	if addsPartitions {
		w.inject(reshardPartitions)
		w.kafka.topics[simEvents] = append(w.kafka.topics[simEvents], make([][]simSlot, 1+w.IntN(2))...)
	}
	before := w.shards
	for attempt := 0; ; attempt++ {
		if attempt == 0 || w.Chance(0.2) {
			w.kafka.writeMarkers()
			w.shards = 1 + w.IntN(min(4, len(w.kafka.topics[simEvents])))
			w.config = w.newConfig(w.config.spec)
			w.count(map[bool]string{true: reshardOtherGoal}[attempt > 0])
		}
		if w.attemptResharding(attempt < 6) {
			break
		}
		if attempt == 20 {
			w.t.Fatal("attempts with no fault go on failing")
		}
		w.inject(reshardFailed)
		w.wantRefusalIfUnfinished()
		if w.Chance(0.3) {
			w.harmRedis()
		}
	}
	w.count(map[int]string{1: reshardToMore, -1: reshardToFewer}[min(max(w.shards-before, -1), 1)])
	w.applied = make([]bool, w.shards)
}

func (w *simWorld) attemptResharding(faulty bool) (finished bool) {
	for range w.IntN(4) {
		w.produceCommitted()
	}
	sleeps := 0
	world := resharding.World{
		Config: w.config.Config, Logger: slog.New(simLog{w}), Servers: simServers{w}, Cluster: w.kafka,
		NewWriter: func(_ context.Context, shard int, _ map[string]int) (resharding.Writer, error) {
			return simReshardWriter{w, w.kafka.fence(shard), faulty}, nil
		},
		FramesFor: func(context.Context, string) func(codec.OutputSchema) ([]byte, error) {
			return func(codec.OutputSchema) ([]byte, error) { return nil, nil }
		},
		Now: func() time.Time { return w.kafka.now },
		Sleep: func(context.Context, time.Duration) bool {
			w.kafka.now = w.kafka.now.Add(time.Second)
			if sleeps++; sleeps == 5000 {
				w.t.Fatal("it runs as one shard for ever")
			}
			if w.Chance(0.1) {
				w.produceCommitted()
			}
			return true
		},
	}
	report, err := resharding.Run(w.ctx, world, resharding.Options{Settle: new(reference.Pick(w.Generator, 0, 5*time.Second))})
	w.note("reshard %+v: %v", report, err)
	if report.Encoded > 0 {
		w.count(reshardEncoded)
	}
	if errors.Is(err, errSimulated) {
		return false
	}
	w.must(err)
	return true
}

// produceCommitted leaves no transaction open, which only a turn of the schedule could end.
func (w *simWorld) produceCommitted() {
	w.produce()
	w.commitUpstream()
}

// wantRefusalIfUnfinished has an instance with the new config look at shard 0.
func (w *simWorld) wantRefusalIfUnfinished() {
	setups := slices.DeleteFunc(w.entriesOf(0), func(r *kgo.Record) bool { return w.entryIn(r).Setup == nil })
	if w.entryIn(setups[len(setups)-1]).Setup.Resharding == nil || w.kafka.open[0] != nil {
		return
	}
	shard := w.shardOf(0)
	defer shard.Close()
	if _, err := shard.Foresee(w.ctx, w.kafka.now); err == nil || !strings.Contains(err.Error(), "reshard") {
		w.t.Fatalf("during a resharding, a takeover would end in %v", err)
	}
	w.count(reshardRefuses)
}

// shardOf returns a shard in memory, as the present config has it.
func (w *simWorld) shardOf(index int) *replica.Shard {
	return &replica.Shard{
		Config: w.config.Config, Index: index, Log: w.kafka, Formats: w.formats,
		Checkpoint: w.newStore(index), Logger: slog.New(simLog{w}), Sibling: w.sibling,
	}
}

func (w *simWorld) sibling(index int) *replica.Shard {
	shard := w.shardOf(index)
	shard.OfThePast = true
	return shard
}

// checkAsOneShard holds every event to the reference, which sees all records in the order of their making.
func (w *simWorld) checkAsOneShard() {
	got := w.results()
	var good []reference.Record
	var numbers []int
	for n, r := range w.records {
		if r.bad != "" {
			w.expect(got, n, r.bad, 0)
			continue
		}
		good = append(good, r.Record)
		numbers = append(numbers, n)
	}
	history := reference.New(w.config.spec, good)
	for i, n := range numbers {
		if good[i].Event != nil {
			w.checkRecord(got, simRelease{number: n}, history, i)
		}
	}
}

// simServers is the servers as a resharding sees them.
type simServers struct{ *simWorld }

func (s simServers) InputEnds(context.Context) (map[string][]int64, error) {
	return s.kafka.stableEnds(), nil
}

func (s simServers) EnsureWritten(context.Context) (layout.Written, error) { return s.written(), nil }

func (s simServers) Store(_ context.Context, shard int) (*statestore.Store, error) {
	return s.newStore(shard), nil
}

func (s simServers) WithShard(index int, _ []string, do func(*replica.Shard) error) error {
	shard := s.shardOf(index)
	defer shard.Close()
	return do(shard)
}

func (s simServers) UseStateDir(*replica.Shard) { s.t.Fatal("these schedules have no state section") }

func (k *simKafka) Grow(_ context.Context, topic string, partitions int) error {
	for len(k.topics[topic]) < partitions {
		k.topics[topic] = append(k.topics[topic], nil)
		k.producers, k.open = append(k.producers, 0), append(k.open, nil)
	}
	return nil
}

// writeMarkers completes the commits that were decided, as a coordinator does long before an operator can edit a config.
func (k *simKafka) writeMarkers() {
	for shard, open := range k.open {
		if open != nil && open.decided {
			k.end(open, true)
			k.open[shard] = nil
		}
	}
}

// HasMembers does not know of an owner that has lost its place.
func (k *simKafka) HasMembers(context.Context, string) (bool, error) { return false, nil }

// simReshardWriter lets the owners that are left act before each write, and fails some.
type simReshardWriter struct {
	world  *simWorld
	writer *simWriter
	faulty bool
}

func (s simReshardWriter) Close() {}

func (s simReshardWriter) Write(ctx context.Context, groups ...[]*kgo.Record) error {
	w := s.world
	for turns := w.IntN(4); turns > 0 && len(w.owners) > 0; turns-- {
		w.work(reference.Pick(w.Generator, w.owners...))
	}
	if s.faulty {
		s.writer.fault = w.commitFault(0.08)
	}
	return s.writer.Write(ctx, groups...)
}
