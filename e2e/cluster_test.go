package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/testbed"
)

// neverLate keeps events from being late, which no oracle could judge. The stall
// covers an outage. No wait is needed, since trials are fed in transactions.
func neverLate(wait time.Duration) string {
	return fmt.Sprintf("order: {wait: %dms, max_stall: 1h}\n", wait.Milliseconds())
}

// newClusterScene has three real brokers of the test's own.
func newClusterScene(t *testing.T) *scene {
	t.Helper()
	testbed.RequireReal(t)
	servers, err := testbed.StartReplicated()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(servers.Close)
	return newSceneOn(t, servers)
}

// Node fails the test if the ID of a node, such as a partition's leader, could not be found.
func (s *scene) Node(id int32, err error) int32 {
	s.t.Helper()
	s.Must(err)
	return id
}

// Three brokers need the whole of a small machine, so this does not run in parallel.
func TestAPipelineOutlivesItsGroupsCoordinatorAndALeader(t *testing.T) {
	s := newClusterScene(t)
	// This ends before the brokers miss one of their own, so the owner loses its membership.
	s.Env["SESSION_TIMEOUT"] = "6s"
	r := newTrial(s, streamFeatures+neverLate(0)+live, 3).WithLabels(makePast(62, 3000))
	r.oracle = streamOracle
	owner := r.Owner()
	r.Flow(500)

	// Each broker stays dead until more has come through. No commit is under way at
	// the first death, since one that failed would cost the state.
	coordinator := r.Node(r.Servers.GroupCoordinator(r.Context(), r.Name+"-owners"))
	owner.WantLogAgain("msg=running", func() { r.Servers.Cluster.Kill(coordinator) })
	r.Flow(500)
	if said := owner.Stderr(); !strings.Contains(said, "lost its place in the group") || !strings.Contains(said, "kept the state") {
		t.Fatal("the owner did not keep its state over its coordinator's death")
	}
	r.Must(r.Servers.Cluster.Restart(coordinator))

	leader := r.Node(r.Servers.Leader(r.Context(), r.Journal, 0))
	r.Feed(500)
	r.Servers.Cluster.Kill(leader)
	// This one starts while the others still take the dead broker for a leader.
	heir := r.Launch()
	r.Flow(500)
	// If the dead broker was the coordinator too, either instance may get the shard.
	r.Eventually("the second instance to join", func() bool {
		return strings.Contains(heir.Stderr(), "standing by") || strings.Contains(heir.Stderr(), "msg=running")
	})

	owner.Stop()
	r.Flow(500)
	heir.Stop()
	r.WantVerified()
}
