package e2e

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

var (
	reshardRounds = flag.Int("reshard.rounds", 1, "how many times TestAReshardingThatIsKilledIsFinishedByTheNext changes the layout")
	reshardSeed   = flag.Uint64("reshard.seed", 1, "the seed of its layouts and kills")
)

// byJava ends a live config whose input is partitioned as a scene's is.
const byJava = "  partitioner: ${PARTITIONER:-java}\n"

func newReshardTrial(s *scene, shards int, partitions int32, events int, yaml string) *trial {
	s.Env["SHARDS"] = fmt.Sprint(shards)
	features := strings.Replace(delayedCardFeatures, "id: id}", "id: id, dedupe: 30m}", 1)
	r := newTrial(s, features+yaml+live+byJava, partitions).WithLabels(makeTiedPast(70, events))
	r.oracle = cardOracle
	return r
}

func (r *trial) reshardArgs(shards int, flags ...string) []string {
	r.Env["SHARDS"] = fmt.Sprint(shards)
	return append([]string{"reshard", "-c", r.config, "--settle", "0s"}, flags...)
}

// Reshard runs the command to its end, and checks what it prints.
func (r *trial) Reshard(shards int, want string, flags ...string) instance {
	r.t.Helper()
	i := r.MustRun(r.reshardArgs(shards, flags...)...)
	if !strings.Contains(i.Stdout(), want) {
		r.t.Fatalf("reshard said %q, want %q", i.Stdout(), want)
	}
	return i
}

// FeedUnevenly feeds n payments, and runs the pipeline when it has only the labels and shard 0's.
func (r *trial) FeedUnevenly(n int, partitions int) {
	r.t.Helper()
	hash := kgo.StickyKeyPartitioner(nil).ForTopic("")
	var first, rest []*kgo.Record
	for _, record := range r.Next(n) {
		if record.Topic == r.Input && hash.Partition(record, partitions)%r.shards() != 0 {
			rest = append(rest, record)
		} else {
			first = append(first, record)
		}
	}
	r.Produce(first...)
	r.Drain(0)
	r.Produce(rest...)
}

func (r *trial) shards() (count int) {
	_, err := fmt.Sscan(r.Env["SHARDS"], &count)
	r.Must(err)
	return count
}

func TestReshardTakesUpAddedPartitionsAndAnyCountOfShards(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	r := newReshardTrial(s, 2, 4, 5000, s.UseFolder())
	r.Feed(1500)
	// What is erased must not come back, and what it teaches later must not be erased again.
	erased := r.payments[1499]
	r.RequestErasure("card="+erased.card, "merchant="+erased.merchant)
	r.oracle = afterErasing(cardOracle, 1500, erased, " again")
	r.Drain(0)
	// Shard 1 is left minutes behind shard 0. Then cards move, with unread payments on both sides of the change.
	r.FeedUnevenly(700, 4)
	r.Feed(300)
	r.AddPartitions(r.Input, 1)
	r.Feed(500)
	r.Drain(1).WantLog("run streamenc reshard")

	r.Env["PARTITIONER"] = "librdkafka"
	r.Run(2, r.reshardArgs(4)...).WantLog("not in the partition that it gives their card")
	delete(r.Env, "PARTITIONER")
	r.Reshard(4, "would reshard from 2 shards over 4 partitions to 4 shards over 5", "--dry-run")
	r.Reshard(4, "(0 late)")
	r.Feed(500)
	r.Repeat(r.payments[100:120])
	r.Drain(0)

	r.Reshard(2, "from 4 shards over 5 partitions to 2 shards")
	r.Reshard(2, "nothing to do")
	r.Env["SHARDS"] = "4"
	r.Drain(2).WantLog("but the pipeline has 2")
	r.Env["SHARDS"] = "2"
	// With no checkpoint, the state is rebuilt across both changes.
	r.SetKeys(keys{})
	r.Feed(1500)
	r.Drain(0)
	r.WantVerified()
	r.WantValues(r.Read(r.Output), r.Values(paymentFields, "replay", "-c", r.config), 0)
	r.WantLabels(r.FinalLabels("replay", "-c", r.config), r.BackfillLabels(r.config, past{r.payments, r.chargebacks[:r.reported]}))
}

func TestReshardMergesShardsThatBeganFromOneSeed(t *testing.T) {
	t.Parallel()
	r := newReshardTrial(newScene(t), 3, 3, 3000, "")
	seed := r.Seed(r.config, r.past, 4)
	r.Feed(1800)
	r.Drain(0, "--seed", seed)
	r.Reshard(1, "to 1 shard over")
	r.Feed(600)
	r.Drain(0, "--seed", seed)
	r.Feed(300)
	r.Reshard(2, "from 1 shard over")
	r.Feed(300)
	r.Drain(0, "--seed", seed)

	output := r.Read(r.Output)
	r.WantValues(output, cardOracle(r.past).of(r.between(4, 99).payments), tolerance)
	r.MustRun("verify", "-c", r.config, "--seed", seed).WantVerifiedEvents(len(output))
	r.WantValues(output, r.Values(paymentFields, "replay", "-c", r.config, "--seed", seed), 0)
}

func TestAKeyThatMovedBeforeItsShardStoppedIsReportedAndMadeWhole(t *testing.T) {
	t.Parallel()
	r := newReshardTrial(newScene(t), 2, 2, 900, "")
	r.Feed(300)
	// These go where a third partition sends them, as if the shards had not yet noticed it.
	hash := kgo.StickyKeyPartitioner(nil).ForTopic("")
	var unnoticed []*kgo.Record
	unsent := map[any]bool{}
	for _, record := range r.Next(100) {
		if record.Topic == r.Input {
			record.Partition = int32(hash.Partition(record, 3))
		}
		if record.Partition == 2 {
			unsent[r.Decode(record)["id"]] = true
		} else {
			unnoticed = append(unnoticed, record)
		}
	}
	r.Produce(unnoticed...)
	r.Drain(0)
	r.AddPartitions(r.Input, 1)
	r.Reshard(3, "(0 late)").WantLog("events of moved keys were encoded in this shard")
	r.Feed(500)
	r.Drain(0)

	// What would have gone to the third partition was never produced.
	produced := slices.DeleteFunc(slices.Clone(r.payments), func(p payment) bool { return unsent[p.id] })
	want := cardOracle(past{produced, r.chargebacks}).of(r.payments[400:])
	since := slices.DeleteFunc(r.Read(r.Output), func(record *kgo.Record) bool { return want[r.Decode(record)["id"].(string)] == nil })
	r.WantValues(since, want, tolerance)
	r.MustRun("verify", "-c", r.config).WantVerifiedEvents(len(produced))
}

func TestInstancesShareOutFewerShardsThanTheJournalHasPartitions(t *testing.T) {
	t.Parallel()
	r := newReshardTrial(newScene(t), 4, 4, 600, serving)
	r.Feed(300)
	r.Drain(0)
	r.Reshard(2, "to 2 shards")
	for _, i := range []instance{r.Launch(), r.Launch()} {
		i.WantLog("joining the group")
		i.WantMetrics("shards_running 1$")
	}
	r.Flow(300)
	r.Run(1, r.reshardArgs(3)...).WantLog("stop all of its instances")
	r.Env["SHARDS"] = "2"
	r.WantRight()
}

// ReshardThroughKills kills each attempt once it has added to the journal, each time by
// somewhat more, until one finishes. It returns how many it killed.
func (r *trial) ReshardThroughKills(shards int, random *rand.Rand) (kills int) {
	r.t.Helper()
	admin := kadm.NewClient(r.Client())
	defer admin.Close()
	written := func() (total int64) {
		ends, _ := admin.ListEndOffsets(r.Context(), r.Journal)
		ends.Each(func(end kadm.ListedOffset) { total += max(end.Offset, 0) })
		return total
	}
	for allowed := int64(1); ; allowed += 1 + random.Int64N(8) {
		limit := written() + allowed
		attempt := r.Start(r.reshardArgs(shards)...)
		for deadline := time.Now().Add(patience); !attempt.Exited() && written() < limit; time.Sleep(time.Millisecond) {
			if time.Now().After(deadline) {
				r.t.Fatal("reshard has neither written nor ended")
			}
		}
		if attempt.Exited() {
			attempt.WantExit(0)
			return kills
		}
		attempt.Kill()
		kills++
	}
}

func TestAReshardingThatIsKilledIsFinishedByTheNext(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(*reshardSeed, 0))
	s := newScene(t)
	partitions := 4
	r := newReshardTrial(s, 3, int32(partitions), 2000**reshardRounds, "limits: {step_records: 100}\n"+s.UseFolder())
	for round := range *reshardRounds {
		r.Feed(800)
		r.FeedUnevenly(400, partitions)
		if round == 0 || random.IntN(2) == 0 {
			r.AddPartitions(r.Input, 1)
			partitions++
		}
		r.Feed(400)
		shards := 2
		if round > 0 {
			shards = 1 + random.IntN(4)
		}
		t.Logf("to %d shards over %d partitions, through %d kills", shards, partitions, r.ReshardThroughKills(shards, random))
		r.Feed(400)
		r.Drain(0)
	}
	r.WantVerified()
}

func TestAnUnfinishedReshardingStopsInstancesAndOldSnapshotsStillServe(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["SNAPSHOT_EVERY"] = "1ms"
	r := newReshardTrial(s, 2, 3, 900, s.UseFolder()+withSnapshots)
	r.Feed(300)
	r.Drain(0)
	// This run's snapshots have all of the first one's steps.
	r.Drain(0)
	r.Expire(r.Input, 1)
	r.AddPartitions(r.Input, 1)

	// With the default --settle it stays one shard for minutes, and keeps the output flowing.
	r.Env["SHARDS"] = "3"
	attempt := r.Start("reshard", "-c", r.config)
	r.Flow(300)
	attempt.Kill()
	r.Drain(1).WantLog("is being resharded")
	r.Reshard(3, "from 2 shards over 3 partitions to 3 shards over 4")

	r.SetKeys(keys{})
	r.Env["SNAPSHOT_EVERY"] = "1h"
	r.Feed(300)
	r.Drain(0)
	r.WantRight()
	r.MustRun("verify", "-c", r.config).WantVerifiedEvents(600)
}
