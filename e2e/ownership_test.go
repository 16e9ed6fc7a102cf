package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// WantUnfit waits until /readyz and the log say why the instance could not take over.
func (i instance) WantUnfit(cause string) {
	i.scene.t.Helper()
	i.scene.Eventually("/readyz to give a cause", func() bool {
		status, body := i.Get("/readyz")
		if status == http.StatusOK {
			i.scene.t.Fatalf("an instance that cannot take over is ready: %s", body)
		}
		return strings.HasPrefix(body, "unfit: ") && strings.Contains(body, cause)
	})
	i.WantLog(cause)
	i.WantMetrics(`ready 0$`)
}

func TestAStandbyThatCannotTakeOverIsNeverReady(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), streamFeatures+serving+live, 3).WithLabels(makePast(70, 3000))
	owner := r.Owner()
	r.Flow(2000)
	more := r.Config(streamFeatures + newFeature + serving + live)
	otherUnit := r.Config(strings.Replace(streamFeatures, "time_unit: ms", "time_unit: us", 1) + serving + live)
	lacksFeature := r.Seed(r.config, r.past, 2)

	unseeded := r.Start("run", "-c", more)
	unseeded.WantUnfit("feature pair_risk needs totals that were not kept")
	for cause, args := range map[string][]string{
		"event.time_unit":           {"-c", otherUnit},
		"does not suit this config": {"-c", more, "--seed", lacksFeature},
		"let it catch up first":     {"-c", more, "--seed", r.Seed(more, r.past, 99)},
	} {
		unfit := r.Start(append([]string{"run"}, args...)...)
		unfit.WantUnfit(cause)
		unfit.Stop()
	}
	seeded := r.Start("run", "-c", more, "--seed", r.Seed(more, r.past, 3))
	seeded.API().Await("/readyz", "", "standby")

	// Once the seed is adopted, the same config can do without it.
	owner.Stop()
	seeded.WantLog("msg=running")
	unseeded.API().Await("/readyz", "", "standby")
	r.Flow(500)
	r.AwaitSameAnswer(seeded.API(), unseeded.API())
}

func TestAStandbyLooksAgainAtANewSetup(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), streamFeatures+newFeature+serving+live, 3).WithLabels(makePast(71, 1000))
	owner := r.Owner()
	r.Flow(300)
	via := r.Proxies()
	standby := r.Standby()
	standby.API().Await("/readyz", "", "standby")

	// It is kept from the shard, while an owner with fewer features takes that.
	r.Direct()
	via.kafka.Hold(is(kmsg.JoinGroup, kmsg.Heartbeat))
	owner.Stop()
	fewer := r.Start("run", "-c", r.Config(streamFeatures+live))
	fewer.WantLog("msg=running")
	via.kafka.Mend()
	standby.WantLog("could not take over")
	standby.WantUnfit("feature pair_risk needs totals that were not kept")

	// Alone, it fails as any start with that config does.
	fewer.Stop()
	standby.WantExit(2)
}

func TestAnInstanceThatCannotRunAShardTakesNone(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 2, live)
	owner := r.Owner()
	r.Flow(500)
	unfit := r.Start("run", "-c", r.Config(cardFeatures+"  - {name: slow, of: fraud, by: [card], half_life: 77h, prior: 0.1}\n"+serving+live))
	unfit.WantUnfit("feature slow needs totals that were not kept")
	r.Flow(500)
	if takeovers := strings.Count(owner.Stderr(), "msg=running"); takeovers != 2 || strings.Contains(unfit.Stderr(), "joining the group") {
		t.Errorf("the good instance took its 2 shards over %d times, and the other said:\n%s", takeovers, unfit.Stderr())
	}
}

func TestAnOwnerThatLosesItsMembershipKeepsItsState(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+serving+cold+live, 3)
	via := r.Proxies()
	owner := r.Owner()
	r.Flow(300)
	admin, group := kadm.NewClient(r.Client()), r.Name+"-owners"
	expel := func() {
		via.kafka.Hold(is(kmsg.Heartbeat, kmsg.JoinGroup))
		r.Eventually("the group to be empty", func() bool {
			described, err := admin.DescribeGroups(r.Context(), group)
			return err == nil && len(described[group].Members) == 0
		})
	}
	// A load would read the checkpoint's chunks.
	loaded := via.redis.Set(&trap{matches: has("$3\r\nget\r\n")})
	expel()
	owner.WantLogAgain("msg=running", via.kafka.Mend)
	r.Flow(300)
	if loaded.sprung.Load() {
		t.Fatal("the owner loaded its checkpoint")
	}
	owner.WantLog("lost its place in the group")
	owner.WantMetrics(`memberships_lost_total 1$`, `states_kept_total 1$`)

	// Another instance comes and goes meanwhile, so this time the state is stale.
	expel()
	r.Direct()
	r.Feed(300)
	r.Drain(0)
	owner.WantLogAgain("msg=running", via.kafka.Mend)
	r.Flow(300)
	if !loaded.sprung.Load() {
		t.Fatal("the owner did not load the other's checkpoint")
	}
	owner.WantMetrics(`states_kept_total 1$`)
	owner.Stop()
	r.Drain(0).WantLog("redone=0")
	r.WantVerified()
}
