package e2e

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/streamenc/streamenc/statestore"
)

// erasureOutcome is what erase --json prints.
type erasureOutcome struct {
	Request, State string
	Categories     int
}

func (i instance) Erasure() (outcome erasureOutcome) {
	i.scene.t.Helper()
	i.scene.Must(json.Unmarshal([]byte(i.Stdout()), &outcome))
	return outcome
}

// RequestErasure returns the request's name, without waiting for it.
func (r *trial) RequestErasure(args ...string) string {
	r.t.Helper()
	return r.MustRun(append([]string{"erase", "-c", r.config, "--json", "--wait", "0"}, args...)...).Erasure().Request
}

func (r *trial) AwaitErasure(request string) {
	r.t.Helper()
	r.Eventually("request "+request+" to be applied", func() bool {
		for line := range strings.Lines(r.MustRun("erase", "-c", r.config, "--status").Stdout()) {
			if strings.HasPrefix(line, request) {
				return strings.Contains(line, "applied")
			}
		}
		return false
	})
}

// RedisHas looks for a text in all of the pipeline's chunks, whether or not a manifest lists them.
func (s *scene) RedisHas(text string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.Keys().chunks)), func(chunk string) bool {
		plain, _ := s2.Decode(nil, []byte(chunk)) // one that was deleted meanwhile is empty
		return bytes.Contains(plain, []byte(text))
	})
}

func (r *trial) SnapshotHas(text string) bool {
	r.t.Helper()
	path := r.Write("erasure.snap", "")
	r.MustRun("snapshot", "-c", r.config, "-o", path)
	snapshot, err := statestore.ReadSnapshot(path)
	r.Must(err)
	return slices.ContainsFunc(snapshot.Shards, func(c statestore.Checkpoint) bool {
		return bytes.Contains(slices.Concat(append(c.Segments, c.Meta)...), []byte(text))
	})
}

func TestAnErasureOutlastsRedisAndLeavesNoText(t *testing.T) {
	t.Parallel()
	const secret = "ann@secret.org"
	s := newScene(t)
	s.Env["SHARDS"] = "2"
	p := makeTiedPast(70, 900)
	for i := 0; i < 600; i += 7 {
		p.payments[i].card = secret
	}
	p.payments[899].card = secret
	r := newTrial(s, delayedCardFeatures+neverLate(0)+live, 4).WithLabels(p)
	r.Feed(300)
	r.Drain(0)
	dry := r.MustRun("erase", "-c", r.config, "--dry-run", "--json", "card="+secret).Erasure()
	if !r.RedisHas(secret) || !r.SnapshotHas(secret) || dry.Categories < 2 {
		t.Fatalf("before the erasure, Redis or a snapshot lacks the text; a dry run finds %d categories", dry.Categories)
	}

	// No instance runs, Redis is lost, and events with the value have yet to be read.
	r.Feed(300)
	request := r.RequestErasure("--from", r.Write("cards.csv", "\ufeffcard\r\n\r\n"+secret+"\r\n"))
	r.Run(1, "erase", "-c", r.config, "--status", request).WantLog("not yet applied")
	r.SetKeys(keys{})
	first := r.Drain(0)
	r.MustRun("erase", "-c", r.config, "--status", request)
	if r.RedisHas(secret) || r.SnapshotHas(secret) {
		t.Error("Redis or a snapshot still has the text")
	}

	// The card comes back as a new one, and the next owner does not erase it again.
	owner := r.Owner()
	r.Flow(300)
	r.Eventually("the card to be in Redis again", func() bool { return r.RedisHas(secret) })
	again := r.Run(1, "erase", "-c", r.config, "--json", "--wait", patience.String(), "card="+secret, "card=mistyped")
	again.WantLog("no category held 1 of the 2 values (argument 2)")
	if got := again.Erasure(); got.State != "applied" || got.Categories != 2 {
		t.Errorf("the card and its one pair were erased as %+v", got)
	}
	r.Eventually("the text to leave Redis while the owner runs", func() bool { return !r.RedisHas(secret) })
	owner.Stop()
	r.oracle = afterErasing(cardOracle, 600, payment{card: secret}, " again")
	r.WantVerified()

	written := []string{first.Stderr(), owner.Stderr(), again.Stderr(), again.Stdout()}
	for _, record := range slices.Concat(r.Read(r.Journal), r.Read(r.Name+"-erasures")) {
		written = append(written, string(record.Value))
	}
	if at := slices.IndexFunc(written, func(text string) bool { return strings.Contains(text, secret) }); at >= 0 {
		t.Errorf("the text is in %s", written[at])
	}
}
