package e2e

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// releaseBinary returns the last release's binary, or skips the test.
func releaseBinary(t *testing.T) string {
	t.Helper()
	path := os.Getenv("STREAMENC_E2E_RELEASE")
	if path == "" {
		t.Skip("needs the release's binary in STREAMENC_E2E_RELEASE; make e2e builds it and runs this")
	}
	return path
}

// Segments returns how many segments the only shard's checkpoint has.
func (s *scene) Segments() int {
	s.t.Helper()
	head := s.Keys().heads["streamenc:{"+s.Name+":0}:head"]
	_, afterChecksum, _ := strings.Cut(head["manifest"], " ")
	var manifest struct{ Parts []any }
	s.Must(json.Unmarshal([]byte(afterChecksum), &manifest))
	return len(manifest.Parts) - 1 // the first part is the positions
}

// Advance feeds enough payments to release some held ones, and waits for those.
func (r *trial) Advance() {
	r.t.Helper()
	before := len(r.Read(r.Output))
	r.Feed(300)
	r.WaitForOutput(before + 1)
}

// AwaitCheckpoint waits until the only shard's checkpoint has the last step, and returns it.
func (r *trial) AwaitCheckpoint() (saved *checkpointStatus) {
	r.t.Helper()
	r.Eventually("a checkpoint of the last step", func() bool {
		saved = r.Status(r.config).Shards[0].Checkpoint
		return saved != nil && saved.StepsBehind == 0
	})
	return saved
}

// RunUntilKilled runs an instance, and leaves the hardest state for the next
// one: a checkpoint of several segments, with steps in the journal after it. It
// returns the instance's log up to its takeover.
func (r *trial) RunUntilKilled(flags ...string) (takeover string) {
	r.t.Helper()
	via := r.Proxies()
	owner := r.Owner(flags...)
	takeover = owner.Stderr()
	r.Direct()
	for saves := 0; saves < 3 || r.Segments() < 3; saves++ {
		if saves == 10 {
			r.t.Fatalf("the checkpoint has only %d segments after %d saves", r.Segments(), saves)
		}
		r.Advance()
		r.AwaitCheckpoint()
	}
	via.redis.Cut()
	r.Advance()
	r.Advance()
	owner.Kill()
	return takeover
}

// WantResumed checks that a takeover loaded the checkpoint and redid the steps
// after it. One that rebuilt the state from the input would give the right
// values too, but it warns.
func (r *trial) WantResumed(takeover string) {
	r.t.Helper()
	// While it waits for a dead owner's session to end, an instance may take the steps as a standby.
	redid := !strings.Contains(takeover, " redone=0 ") || strings.Contains(takeover, "following the journal")
	if warnsOfAFault(takeover) || !strings.Contains(takeover, " redone=") || !redid {
		r.t.Fatalf("the takeover did not go on from the checkpoint and the journal's tail:\n%s", takeover)
	}
}

// WantSharedModel checks that a model which one binary exports from the
// checkpoint is the other's too, and that both encode a file alike with it.
func (r *trial) WantSharedModel(writer, reader string) {
	r.t.Helper()
	printed := func(program string, args ...string) string {
		r.Binary = program
		return r.MustRun(args...).Stdout()
	}
	export := []string{"export", "-c", r.config, "--model", "-"}
	model := printed(writer, export...)
	if printed(reader, export...) != model {
		r.t.Fatal("the two builds export different models from one checkpoint")
	}
	transform := []string{"transform", "--model", r.Write("model.json", model), "-i", r.PaymentsFile(r.payments[:500]), "-o", "-"}
	encoded := printed(writer, transform...)
	if strings.Count(encoded, "\n") != 501 || printed(reader, transform...) != encoded {
		r.t.Fatal("the two builds transform a file differently with one model")
	}
}

func TestAPipelineGoesFromTheReleaseToThisBuildAndBack(t *testing.T) {
	release := releaseBinary(t)
	t.Parallel()
	// The wait outlasts the test, so the last five minutes of payments are always held.
	r := newTrial(newScene(t), streamFeatures+"order: {wait: 5m}\n"+live, 3).WithLabels(makePast(60, 30_000))
	const seedMinutes = 60
	history := r.between(-1, seedMinutes)
	r.fed = len(history.payments)
	r.reported = len(history.chargebacks)

	t.Log("The release starts from a seed of its own.")
	r.Binary = release
	seed := r.Seed(r.config, history, seedMinutes)
	r.Feed(1500)
	r.RunUntilKilled("--seed", seed)
	r.MustRun("snapshot", "-c", r.config, "-o", "release.snap")
	r.WantSharedModel(release, binary)

	t.Log("This build takes over.")
	r.Binary = binary
	r.WantResumed(r.RunUntilKilled("--seed", seed))
	r.MustRun("snapshot", "-c", r.config, "-o", "build.snap")
	r.MustRun("verify", "-c", r.config, "--seed", seed).WantVerifiedEvents(len(r.Read(r.Output)))
	replayed := r.Values(paymentFields, "replay", "-c", r.config, "--seed", "release.snap")
	r.WantSharedModel(binary, release)

	t.Log("The release takes over again.")
	r.Binary = release
	r.WantResumed(r.RunUntilKilled("--seed", seed))

	t.Log("Redis is lost, and the release goes on from this build's snapshot.")
	r.SetKeys(keys{})
	r.Feed(300)
	r.Drain(0, "--seed", "build.snap")

	owed := r.payments[len(history.payments):r.fed]
	want := streamOracle(r.past).of(owed)
	output := r.Read(r.Output)
	r.WantValues(output, want, tolerance)
	for _, r.Binary = range []string{release, binary} {
		r.MustRun("verify", "-c", r.config, "--seed", seed, "--seed", "build.snap").WantVerifiedEvents(len(owed))
	}

	// This build's replay from the release's snapshot gave the values that came out live.
	if len(replayed) == 0 {
		t.Fatal("the replay from the release's snapshot gave no event")
	}
	r.WantValues(slices.DeleteFunc(output, func(record *kgo.Record) bool {
		return replayed[r.Decode(record)["id"].(string)] == nil
	}), replayed, 0)
}

// The release ignores keys that it does not know, so it would take filtered totals for whole ones.
func TestTheReleaseRefusesStateThatHasAWhere(t *testing.T) {
	release := releaseBinary(t)
	t.Parallel()
	const plain = "features: [{name: n, kind: count, by: [email]}]" + live
	filtered := strings.Replace(plain, "[email]", `[email], where: 'op == "c"'`, 1)
	s := newChanges(t, filtered)
	s.MustRun("run", "-c", s.Config(filtered), "--until-end")
	s.MustRun("snapshot", "-c", s.Config(filtered), "-o", "live.snap")
	s.MustRun("export", "-c", s.Config(filtered), "--model", "model.json")

	s.Binary = release
	config := s.Config(plain)
	s.Run(1, "run", "-c", config, "--until-end").WantLog("upgrade streamenc")
	s.Run(1, "verify", "-c", config).WantLog("upgrade streamenc")
	s.Run(1, "explain", "-c", config, "--snapshot", "live.snap", "email=a").WantLog("upgrade streamenc")
	s.Run(1, "transform", "--model", "model.json", "-i", "changes.csv", "-o", "out.csv").WantLog("upgrade streamenc")
}
