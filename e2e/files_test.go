package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/testbed"
)

// fullLogs is how many payments fill the longest log of [loggedFeatures].
const fullLogs = 5000

// loggedConfig has [loggedFeatures], and a state section or none.
func loggedConfig(state string) string { return loggedFeatures + neverLate(0) + state + serving + live }

func newLoggedTrial(s *scene, state string, payments int) *trial {
	s.t.Helper()
	r := newTrial(s, loggedConfig(state), 3).WithLabels(makePast(70, payments))
	r.oracle = loggedOracle
	return r
}

// AwaitFiles is AwaitCheckpoint, for one that must list files.
// An older one looks up to date until the newest commit's marker has reached the journal.
func (r *trial) AwaitFiles() (saved *checkpointStatus) {
	r.t.Helper()
	r.Eventually("a checkpoint that lists files", func() bool {
		saved = r.AwaitCheckpoint()
		return saved.Files > 0
	})
	return saved
}

// WantLookups checks that lookups for some recent cards give what events would get just after
// the last one. It leaves out the features of the label stream, whose newest defaults a lookup lacks.
func (r *trial) WantLookups(owner instance) {
	r.t.Helper()
	asked := slices.Clone(r.payments[r.fed-2000 : r.fed-1900])
	var events []map[string]any
	for i := range asked {
		asked[i].id = fmt.Sprint("lookup", i)
		asked[i].at = r.payments[r.fed-1].at + 1
		events = append(events, asked[i].fields())
	}
	want := r.oracle(past{slices.Concat(r.payments[:r.fed], asked), r.chargebacks})
	body, err := json.Marshal(events)
	r.Must(err)
	api := owner.API()
	api.Await("/ownerz", "", "1 of 1")
	_, text := api.Call(encodePath, string(body))
	var answers []lookup
	if json.Unmarshal([]byte(text), &answers) != nil || len(answers) != len(asked) {
		r.t.Fatalf("the lookup's answer is %.300s", text)
	}
	for i, answer := range answers {
		for _, name := range []string{"card_payments", "card_declines"} {
			value := want[asked[i].id][name]
			if got, ok := answer.Features[name]; !ok || !agrees(got, value, tolerance) {
				r.t.Fatalf("a lookup of card %s gives %s = %v, want %v", asked[i].card, name, got, value)
			}
		}
	}
}

func TestLogsInABucketSurviveAKillAndATakeoverOntoAnEmptyDisk(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	r := newLoggedTrial(s, s.UseBucket()+cold, 12_000)
	r.Feed(fullLogs)
	via := r.Proxies()
	first := r.Owner()
	r.Direct()
	disk := r.NewDisk()
	second := r.Standby()
	r.WaitForOutput(r.fed)
	r.AwaitFiles()
	r.WantLookups(first)

	// These steps seal files that reach the store, but no checkpoint.
	via.redis.Cut()
	r.Flow(1500)
	first.Kill()
	second.WantLog("msg=running")
	r.WantResumed(second.Stderr())
	r.WantLookups(second)
	// Their ids were sealed by the first owner, and their events have closed.
	r.Repeat(r.payments[r.fed-4000 : r.fed-3900])
	r.Flow(500)
	r.Eventually("the cache to fill", func() bool { return len(disk.Sizes()) >= r.AwaitFiles().Files })
	r.Flow(3000)
	second.Stop()
	r.WantVerified()
	t.Log("the files went to", r.S3) // CI looks for this line
}

func TestASteadyPipelineStopsGrowing(t *testing.T) {
	t.Parallel()
	const round, rounds = 2000, 20
	s := newScene(t)
	s.Env["GRACE"] = "200ms"
	state := s.UseFolder()
	disk := s.NewDisk()
	r := newLoggedTrial(s, state, round*rounds)
	owner := r.Owner()
	// Sizes rise and fall with merges and compactions, so each is the peak of a few rounds.
	peaks := func(rounds int) map[string]int64 {
		peak := map[string]int64{}
		for range rounds {
			r.Feed(round)
			owner.WantMetrics(fmt.Sprintf("events_out_total %d$", r.fed))
			// The count is asked for each time, since a later checkpoint may list more.
			r.Eventually("the store to hold only what is listed", func() bool {
				listed := r.AwaitFiles().Files
				return len(r.Store.Sizes()) <= listed
			})
			peak["the disk"] = max(peak["the disk"], totalSize(disk))
			peak["the store"] = max(peak["the store"], totalSize(r.Store))
			peak["Redis"] = max(peak["Redis"], r.Keys().size())
		}
		return peak
	}
	early := peaks(6)
	r.Feed(10 * round)
	late := peaks(4)
	for place, size := range late {
		t.Logf("%s went from %d bytes to %d", place, early[place], size)
		if size == 0 || size > 2*early[place] {
			t.Errorf("%s grew from %d bytes after 6 rounds to %d after %d", place, early[place], size, rounds)
		}
	}
	owner.Stop()
	r.WantRight()
}

func TestAStateSectionCanBeAddedAndTakenAway(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	r := newLoggedTrial(s, "", 12_000)
	inMemory, inFiles := r.config, s.Config(loggedConfig(s.UseFolder()))
	r.Feed(fullLogs)
	old := r.Owner()
	r.WaitForOutput(r.fed)
	before := r.AwaitCheckpoint()

	t.Log("A rolling restart adds it. With the input gone, only the checkpoint can be the source.")
	r.config = inFiles
	heir := r.Standby()
	r.Expire(r.Input, 1)
	old.Stop()
	heir.WantLog("msg=running")
	if after := r.AwaitFiles(); after.Bytes >= before.Bytes {
		t.Errorf("Redis held %d bytes, and holds %d with %d files", before.Bytes, after.Bytes, after.Files)
	}
	r.Repeat(r.payments[r.fed-4000 : r.fed-3900])
	r.Flow(2000)
	heir.Stop()

	t.Log("Without it the run is refused, and the way that the error names works.")
	r.config = inMemory
	r.Feed(500)
	refused := r.Drain(1)
	refused.WantLog("no state section")
	refused.WantLog("--seed")
	r.MustRun("snapshot", "-c", inFiles, "-o", "all.snap")
	each(r.Store, r.Store.Remove)
	r.Drain(0, "--seed", "all.snap")
	r.Repeat(r.payments[r.fed-4000 : r.fed-3900])
	r.Feed(2500)
	r.Drain(0)
	if saved := r.AwaitCheckpoint(); saved.Files > 0 {
		t.Errorf("the checkpoint still lists %d files", saved.Files)
	}
	r.WantRight()
}

func TestTheReleasesCheckpointMovesToFilesWhichTheReleaseRefuses(t *testing.T) {
	release := releaseBinary(t)
	t.Parallel()
	s := newScene(t)
	r := newLoggedTrial(s, "", 15_000)
	inMemory, inFiles := r.config, s.Config(loggedConfig(s.UseBucket()))
	r.Binary = release
	r.Feed(fullLogs)
	r.RunUntilKilled()

	r.Binary = binary
	r.config = inFiles
	owner := r.Owner()
	r.WantResumed(owner.Stderr())
	r.Repeat(r.payments[r.fed-4000 : r.fed-3900])
	r.Flow(1500)
	r.AwaitFiles()
	owner.Stop()

	r.Binary = release
	r.config = inMemory
	saved, written := r.Keys(), len(r.Read(r.Output))
	r.Feed(500)
	r.Drain(1).WantLog("format 2")
	r.Run(1, "export", "-c", inMemory, "--model", "-").WantLog("format 2")
	if fmt.Sprint(r.Keys()) != fmt.Sprint(saved) || len(r.Read(r.Output)) != written {
		t.Fatal("the release has written to Redis or to the output")
	}

	r.Binary = binary
	r.config = inFiles
	r.NewDisk()
	r.Drain(0).WantLog("redone=0")
	r.WantVerified()
}

func TestAWrongBucketOrKeyIsNamedAndNoSecretShown(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	r := newLoggedTrial(s, s.UseBucket(), 100)
	refused := func(cure string) {
		t.Helper()
		i := r.Drain(1, "--log-level", "debug")
		if said := i.Stdout() + i.Stderr(); !strings.Contains(said, cure) || strings.Contains(said, r.Env["SECRET_KEY"]) {
			t.Errorf("the run must say %q and show no secret, but says:\n%s", cure, said)
		}
	}
	store := r.Env["STORE"]
	r.Env["STORE"] = "s3://no-such-bucket/risk"
	refused("make the bucket, or correct state.store")
	r.Env["STORE"] = store

	// The stand-in takes any key.
	if testbed.Real() {
		r.Env["SECRET_KEY"] = "a-mistyped-secret"
		refused("check state.access_key, state.secret_key")
	}
	r.Proxies().store.Cut()
	refused("state.endpoint")
}
