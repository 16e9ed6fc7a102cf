package e2e

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

// cardFeatures can be split by card. The backfill that they are compared with has no shards.
const cardFeatures = `
shards: ${SHARDS}
partitioned_by: card
event: {time: at, time_unit: ms, id: id}
targets:
  fraud:
    field: fraud
    labels: {topic: "${NAME}-labels", id: id, time: at, horizon: 10m, early: 5s, default: 0}
  amount: {field: amount, type: continuous}
features:
  - {name: card_risk, by: [card], of: fraud, prior: 0.1, half_life: 20m}
  - {name: pair_risk, by: [card, merchant], of: fraud, prior: card_risk}
  - {name: card_spend, kind: sum, by: [card], of: amount, window: 5m}
`

func newShardedTrial(s *scene, shards int, yaml string) *trial {
	s.Env["SHARDS"] = fmt.Sprint(shards)
	return newTrial(s, cardFeatures+yaml, 12).WithLabels(makePast(60, 8000))
}

func TestThreeInstancesShareSixShardsAsOneDiesAndAnotherJoins(t *testing.T) {
	t.Parallel()
	s, yaml := newScene(t), serving+live
	var cluster testbed.RedisGroup
	if testbed.Real() {
		var err error
		cluster, err = testbed.StartCluster(testbed.RedisOptions{})
		s.Must(err)
		t.Cleanup(cluster.Close)
		s = newSceneOn(t, &testbed.Servers{Kafka: shared.Kafka, Registry: shared.Registry, Redis: cluster[0].URL})
		yaml = strings.Replace(yaml, "redis:\n", "redis:\n  cluster: true\n", 1)
	}
	r := newShardedTrial(s, 6, yaml)
	share := func(each int, instances ...instance) {
		t.Helper()
		for _, i := range instances {
			i.WantLog("joining the group")
			i.WantMetrics(fmt.Sprintf("shards_running %d$", each))
		}
	}
	first, second, third := r.Launch(), r.Launch(), r.Launch()
	share(2, first, second, third)
	r.Flow(2000)
	r.Feed(2000)
	second.Kill()
	share(3, first, third)
	fourth := r.Launch()
	r.Feed(2000)
	share(2, first, third, fourth)
	r.Flow(2000)
	r.WantVerified()

	used := 0
	for _, node := range cluster {
		used += min(1, int(node.Admin.DBSize(r.Context()).Val()))
	}
	if cluster != nil && used < 2 {
		t.Errorf("the checkpoints are on %d of the cluster's nodes", used)
	}
}

func TestALoneInstanceRunsSeedsAndReplaysAllShards(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 4, live)
	want := r.Backfill(r.config, r.payments, r.chargebacks)
	seed := r.Seed(r.config, r.past, 10)
	r.Feed(5000)
	r.Drain(0, "--seed", seed)
	r.MustRun("snapshot", "-c", r.config, "-o", "shards.snap")
	r.Feed(3000)
	r.Drain(0)

	want = want.of(r.between(10, 99).payments)
	r.WantValues(r.Read(r.Output), want, tolerance)
	r.WantValues(r.Read(r.Output), r.Values(paymentFields, "replay", "-c", r.config, "--seed", seed), 0)
	r.MustRun("verify", "-c", r.config, "--seed", seed)
	r.WantValues(r.Read(r.Output), r.Values(paymentFields, "replay", "-c", r.config, "--seed", seed, "--fresh"), tolerance)
	if since := r.Values(paymentFields, "replay", "-c", r.config, "--seed", "shards.snap"); len(since) != 3000 {
		t.Errorf("a replay from the snapshot gave %d events, want the 3000 after it", len(since))
	}
}

func TestShardsRefuseAnotherLayout(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 2, live)
	owner := r.Owner()
	r.Flow(300)

	r.Env["SHARDS"] = "3"
	r.Drain(2).WantLog("run streamenc reshard")
	r.Env["SHARDS"] = "2"
	r.AddPartitions(r.Input, 1)
	owner.WantExit(1)
	owner.WantLog("had 12 partitions and now has 13")
	owner.WantLog("run streamenc reshard")
	r.WantRight()

	// Some cards now go to the other shard.
	r.Feed(300)
	r.Run(1, "replay", "-c", r.config, "--fresh", "-o", "split.csv").WantLog("replay with shards: 1 and --fresh")
	r.Env["SHARDS"] = "1"
	got := r.Values(paymentFields, "replay", "-c", r.config, "--fresh")
	if want := r.Backfill(r.config, r.payments[:r.fed], r.chargebacks); !reflect.DeepEqual(got, want) {
		t.Errorf("a fresh replay as one shard gives\n%v\nand backfill\n%v", got, want)
	}
}

func TestASecondPipelineEncodesTheFirstsOutputByAnotherKey(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 3, live+"  output_key: merchant\n")
	// The first pipeline's shards work off their backlog each at its own pace, so the wait must span it.
	second := r.Config(`
shards: 2
partitioned_by: merchant
event: {time: at, time_unit: ms, id: id}
order: {wait: 1h}
targets: {declined: {field: declined, delay: 2s}}
features: [{name: merchant_declines, by: [merchant], prior: 0.2}]
` + strings.NewReplacer("name: ${NAME}", "name: ${NAME}-2", "-in", "-out", "-out", "-out-2").Replace(live) + "  field_prefix: second\n")
	r.Feed(len(r.payments))
	r.Drain(0)
	r.MustRun("run", "-c", second, "--until-end").WantLog("(0 late)")

	output := r.Read(r.Output + "-2")
	r.WantValues(output, r.Backfill(r.config, r.payments, r.chargebacks), tolerance)
	r.WantValues(output, r.Backfill(second, r.payments, nil), tolerance)
	hash := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for _, record := range output {
		fields := r.Decode(record)
		if fields["merchant"] != string(record.Key) || int(record.Partition) != hash.Partition(record, 12) || fields["second_as_of"] != fields["streamenc_as_of"] {
			t.Fatalf("partition %d has %v under key %q", record.Partition, fields, record.Key)
		}
	}
	r.MustRun("verify", "-c", second)
}

func TestAnExportedModelGivesWhatTheNextEventWouldGet(t *testing.T) {
	t.Parallel()
	for _, shards := range []string{"", "shards: 3\npartitioned_by: card\n"} {
		r := newTrial(newScene(t), shards+`
event: {time: at, time_unit: ms}
targets: {declined: {field: declined}}
features:
  - {name: card_declines, by: [card], prior: 0.2}
  - {name: pair_declines, by: [card, merchant], prior: card_declines}`+live, 3)
		r.Feed(2000)
		r.Drain(0)
		r.MustRun("export", "-c", r.config, "--model", "model.json")
		r.MustRun("snapshot", "-c", r.config, "-o", "all.snap")
		if r.MustRun("export", "--snapshot", "all.snap", "--model", "-").Stdout() != r.Text(filepath.Join(r.Dir, "model.json")) {
			t.Errorf("with %q, a snapshot gives another model than its checkpoint", shards)
		}

		// Events of one instant do not see each other.
		next := slices.Clone(r.payments[2000:2100])
		for i := range next {
			next[i].at = r.payments[1999].at + 1
		}
		want := r.Backfill(r.config, slices.Concat(r.payments[:2000], next), nil).of(next)
		if got := r.Values(paymentFields, "transform", "--model", "model.json", "-i", r.PaymentsFile(next)); !reflect.DeepEqual(got, want) {
			t.Errorf("with %q, transform gives\n%v\nand backfill\n%v", shards, got, want)
		}
	}
}

func TestASeedOfShardsSuitsOnlyTheirPartitions(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 2, live)
	r.Feed(5000)
	r.Drain(0)
	r.MustRun("replay", "-c", r.config, "--until", minute(10), "--snapshot", "shards.snap")
	r.Drain(0, "--seed", "shards.snap")
	s := newScene(t)
	s.Env["SHARDS"] = "2"
	other := newTrial(s, cardFeatures+live, 13).WithLabels(r.past)
	other.Drain(1, "--seed", filepath.Join(r.Dir, "shards.snap")).WantLog("12 partitions, and the input has 13")
}

func TestShardsThatAreCaughtUpTakeASeedWithAnothersNewestEvent(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 4, live)
	r.Feed(len(r.between(-1, 10).payments))
	r.Drain(0)
	r.Drain(0, "--seed", r.Seed(r.config, r.past, 10))
	r.Feed(1000)
	r.Drain(0)
	r.WantRight()
}
