package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamenc/streamenc/internal/testbed"
)

// withSnapshots follows a state section.
const withSnapshots = `  snapshots:
    every: ${SNAPSHOT_EVERY}
    keep: ${SNAPSHOTS_KEPT:-2}
`

// keptSnapshot is a snapshot's record, read without the product's code.
type keptSnapshot struct {
	key       string
	Entry     int64
	Positions struct {
		NextAt int64 `json:"next_at"`
		Read   []int64
		Setup  struct {
			Sources []struct {
				Topic     string
				Partition int32
			}
		}
	}
	Files []struct{ Name string }
}

// fetch returns nil if the store's object is gone.
func (s *scene) fetch(key string) []byte {
	if s.S3 == nil {
		content, err := os.ReadFile(key)
		if !errors.Is(err, fs.ErrNotExist) {
			s.Must(err)
		}
		return content
	}
	object, err := s.S3.Admin.GetObject(s.Context(), testbed.Bucket, key, minio.GetObjectOptions{})
	s.Must(err)
	defer object.Close()
	content, err := io.ReadAll(object)
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	s.Must(err)
	return content
}

var snapshotKey = regexp.MustCompile(`/0/snapshots/[^.]+$`)

// Snapshots returns those of the first shard, oldest first.
func (s *scene) Snapshots() (all []keptSnapshot) {
	each(s.Store, func(key string) {
		if !snapshotKey.MatchString(key) {
			return
		}
		if content := s.fetch(key); content != nil {
			snapshot := keptSnapshot{key: key}
			s.Must(json.Unmarshal(content, &snapshot))
			all = append(all, snapshot)
		}
	})
	slices.SortStableFunc(all, func(a, b keptSnapshot) int { return int(a.Entry - b.Entry) })
	return all
}

// AwaitSnapshotsOfAll waits until the oldest snapshot has all that the journal had at the call.
func (r *trial) AwaitSnapshotsOfAll() (oldest keptSnapshot) {
	r.t.Helper()
	_, end := r.JournalSpan()
	r.Eventually("every snapshot to be of the last step", func() bool {
		all := r.Snapshots()
		if len(all) > 0 {
			oldest = all[0]
		}
		// The last offset may be a commit's marker.
		return oldest.Positions.NextAt >= end-1
	})
	return oldest
}

// ExpireBehind does what retention would to all the input that a snapshot has read.
func (s *scene) ExpireBehind(snapshot keptSnapshot) {
	var offsets kadm.Offsets
	for i, source := range snapshot.Positions.Setup.Sources {
		offsets.AddOffset(source.Topic, source.Partition, snapshot.Positions.Read[i], -1)
	}
	client := s.Client()
	defer client.Close()
	s.Eventually("the input to be deleted", func() bool {
		deleted, err := kadm.NewClient(client).DeleteRecords(s.Context(), offsets)
		return err == nil && deleted.Error() == nil
	})
}

// JournalSpan returns the first shard's oldest offset and its end.
func (s *scene) JournalSpan() (start, end int64) {
	client := s.Client()
	defer client.Close()
	admin := kadm.NewClient(client)
	s.Eventually("the journal's offsets", func() bool {
		starts, startErr := admin.ListStartOffsets(s.Context(), s.Journal)
		ends, endErr := admin.ListEndOffsets(s.Context(), s.Journal)
		start = starts[s.Journal][0].Offset
		end = ends[s.Journal][0].Offset
		return errors.Join(startErr, endErr, starts.Error(), ends.Error()) == nil
	})
	return start, end
}

// valuesFrom returns the oracle's for the payments that have been fed since a place.
func (r *trial) valuesFrom(from int) values {
	want := r.oracle(past{r.payments[:r.fed], r.chargebacks})
	for _, paid := range r.payments[:from] {
		delete(want, paid.id)
	}
	return want
}

func TestAPipelineKeepsItsOwnBackups(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["SNAPSHOT_EVERY"] = "100ms"
	s.Env["GRACE"] = "100ms"
	r := newLoggedTrial(s, s.UseBucket()+withSnapshots, 6000)
	// Nothing that entry 1 has read is left, since it has read nothing. It must stay all the same.
	r.Drain(0)
	owner := r.Owner()
	r.Flow(1500)
	early := r.AwaitSnapshotsOfAll()
	r.Flow(1500)
	r.AwaitSnapshotsOfAll()
	if start, _ := r.JournalSpan(); start > 0 {
		t.Fatalf("the journal was trimmed to offset %d, and Kafka has all of the input", start)
	}

	t.Log("The journal goes as far as retention has, past its only setup.")
	r.ExpireBehind(early)
	owner.WantLog("trimmed the journal")
	r.Flow(1000)
	last := r.AwaitSnapshotsOfAll()
	var kept struct{ Read []int64 }
	r.Must(json.Unmarshal(r.Read(r.Journal)[0].Value, &kept))
	if !slices.Equal(kept.Read, early.Positions.Read) {
		t.Fatalf("the journal begins after the offsets %v, and the input at %v", kept.Read, early.Positions.Read)
	}
	if len(last.Files) == 0 {
		t.Fatal("the snapshot refers to no sealed file")
	}
	owner.WantMetrics(`snapshot_age_seconds\{shard="0"\} `, `snapshot_failures_total\{shard="0"\} 0$`, `trim_failures_total\{shard="0"\} 0$`)
	owner.Stop()

	t.Log("A seed from history still catches up on all the input that Kafka has.")
	seeded := 2500
	for r.payments[seeded-1].at == r.payments[seeded].at {
		seeded++
	}
	r.MustRun("backfill", "-c", r.config, "-i", r.PaymentsFile(r.payments), "--labels", r.ChargebacksFile(r.chargebacks),
		"--until", fmt.Sprint(r.payments[seeded].at), "--snapshot", "history.snap")
	r.wantSameValues(r.Values(paymentFields, "replay", "-c", r.config, "--seed", "history.snap"), r.valuesFrom(seeded))

	t.Log("With Redis and the disk lost, status and a takeover need only the store.")
	r.ExpireBehind(last)
	r.SetKeys(keys{})
	r.NewDisk()
	s.Env["SNAPSHOT_EVERY"] = "1h"
	before := r.Snapshots()
	if table := r.MustRun("status", "-c", r.config).Stdout(); !regexp.MustCompile(`SNAPSHOT\n.* none +\S+ ago, \d kept`).MatchString(table) {
		t.Errorf("status prints:\n%s", table)
	}
	r.WantFindings(0, r.config, "warning +state .*would go on from snapshot s3://")
	r.Repeat(r.payments[1000:1100])
	r.Feed(2000)
	r.Drain(0).WantLog("recovering from a snapshot")
	r.WantRight()
	if after := r.Snapshots(); len(after) != len(before) {
		t.Errorf("a restart within the hour took the snapshots from %d to %d", len(before), len(after))
	}

	t.Log("Verify and replay start at a snapshot, and say so.")
	verified := r.MustRun("verify", "-c", r.config)
	verified.WantVerifiedEvents(2000)
	verified.WantLog("has been trimmed")
	replayed := r.MustRun("replay", "-c", r.config, "-o", "-", "--output-format", "csv")
	replayed.WantLog("so the replay starts at snapshot s3://")
	r.wantSameValues(r.ParseValues(paymentFields, replayed.Stdout()), r.valuesFrom(4000))

	t.Log("A seed may be the store, one snapshot in it, or a file in a bucket.")
	for _, seed := range []string{s.Env["STORE"], "s3://" + testbed.Bucket + "/" + before[0].key} {
		r.wantSameValues(r.Values(paymentFields, "replay", "-c", r.config, "--seed", seed), r.valuesFrom(4000))
	}
	r.MustRun("snapshot", "-c", r.config, "-o", "all.snap")
	_, err := s.S3.Admin.FPutObject(s.Context(), testbed.Bucket, s.Name+"-all.snap", s.Dir+"/all.snap", minio.PutObjectOptions{})
	s.Must(err)
	each(r.Store, r.Store.Remove)
	r.SetKeys(keys{})
	r.Drain(0, "--seed", "s3://"+testbed.Bucket+"/"+s.Name+"-all.snap").WantLog("catching the seed up")
	r.AwaitFiles()
}

func (s *scene) wantSameValues(got, want values) {
	s.t.Helper()
	for id, features := range want {
		if !maps.EqualFunc(got[id], features, func(a, b float64) bool { return agrees(a, b, tolerance) }) {
			s.t.Fatalf("event %s has %v, want %v", id, got[id], features)
		}
	}
	if len(got) != len(want) {
		s.t.Fatalf("there are %d events, want %d", len(got), len(want))
	}
}

func TestANewPipelineStartsFromAnothersSnapshotsInAFolder(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["SNAPSHOT_EVERY"] = "1ms"
	state := s.UseFolder() + withSnapshots
	r := newLoggedTrial(s, state, 3500)
	source := s.Env["STORE"] + "/" + s.Name
	heir := s.Config(strings.NewReplacer("name: ${NAME}", "name: ${NAME}-heir", "${NAME}-out", "${NAME}-heir-out").Replace(loggedConfig(state)))
	s.Run(1, "run", "-c", heir, "--seed", s.Env["STORE"]).WantLog("has no snapshot of shard 0")

	t.Log("A run to the end takes the snapshot that is due. The second one's has all of the first's steps.")
	r.Feed(1500)
	r.Drain(0)
	r.Drain(0).WantLog("took a snapshot")
	r.Feed(500)
	s.MustRun("run", "-c", heir, "--until-end", "--seed", source)

	t.Log("Newer snapshots there are no new seed, so the flag may stay.")
	r.Drain(0).WantLog("took a snapshot")
	r.Feed(1000)
	s.MustRun("run", "-c", heir, "--until-end", "--seed", source)
	s.Output = s.Name + "-heir-out"
	s.WantValues(s.WaitForOutput(1500), r.valuesFrom(1500), tolerance)

	t.Log("Verify cannot have the seed again, and starts at the heir's own snapshot.")
	s.Env["SNAPSHOT_EVERY"] = "1h"
	r.Feed(500)
	s.MustRun("run", "-c", heir, "--until-end")
	s.MustRun("verify", "-c", heir).WantLog("were not verified")

	all := s.Snapshots()
	gone := all[0].key[:len(all[0].key)-16] + fmt.Sprintf("%016x", 0)
	s.Run(1, "run", "-c", heir, "--seed", gone).WantLog("is not there")
}
