package step_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

var newFixtures = flag.Bool("new-fixtures", false, "write the fixtures of a new journal or snapshot format; those that exist are never replaced")

// fixtureRig has taken two steps. It has encoded two frauds, rejected a record,
// and holds two more. It must not change, since the fixtures were made from it.
func fixtureRig(t *testing.T) *rig {
	setup := setupOf(2)
	setup.Wait = 5 * time.Second
	held := payment(10, "a", 1)
	held.Key, held.Headers = []byte("card"), []kgo.RecordHeader{{Key: "trace", Value: []byte("1")}}
	r := newRig(t, setup, records{payment(1, "a", 1), payment(2, "a", 7), held}, records{payment(3, "a", 1), payment(11, "a", 0)})
	r.inbox = merge.NewInbox(r.Read(), time.Hour)
	for p, records := range r.partitions {
		r.inbox.Deliver(p, records, int64(len(records)), 0)
	}
	r.finish(step.Limits{Records: 3, Bytes: roomy.Bytes, Held: roomy.Held})
	return r
}

// fixtures returns the paths of a kind's fixtures, one for each format so far.
func fixtures(t *testing.T, pattern string, newest int, write func(path string) error) (paths []string) {
	for format := 1; format <= newest; format++ {
		paths = append(paths, fmt.Sprintf("testdata/"+pattern, format))
	}
	if _, err := os.Stat(paths[newest-1]); err != nil && *newFixtures {
		must(t, write(paths[newest-1]))
	}
	return paths
}

func TestJournalFormat1IsRedone(t *testing.T) {
	r := fixtureRig(t)
	for _, path := range fixtures(t, "journal-%d.jsonl", 1, func(path string) error {
		return r.writeJournal(path)
	}) {
		r.readJournal(path)
		m := configured(t, r.entries[0].Setup)
		r.entries = r.entries[1:]
		said, err := r.redo(m)
		if held, _ := m.Held(); err != nil || held != 2 || !slices.Equal(said, transcript{"1=0", "3=1"}) {
			t.Errorf("%s gives %q with %d held, and %v", path, said, held, err)
		}
	}
}

func (r *rig) writeJournal(path string) error {
	var text []byte
	for _, e := range slices.Concat([]*journal.Entry{{Number: 1, Setup: new(r.Setup()), Read: make([]int64, len(r.partitions))}}, r.entries) {
		line, err := e.Marshal()
		must(r.t, err)
		text = append(append(text, line...), '\n')
	}
	return os.WriteFile(path, text, 0o644)
}

func (r *rig) readJournal(path string) {
	text, err := os.ReadFile(path)
	must(r.t, err)
	r.entries = nil
	for line := range strings.Lines(string(text)) {
		e, err := journal.Parse([]byte(line))
		must(r.t, err)
		r.entries = append(r.entries, e)
	}
}

// The fixture has an outlier, a timestamp past 2262 and a field found in another case.
func TestJournalFormat2IsRedone(t *testing.T) {
	setup := setupOf(1)
	setup.Spec.Features[0].By, setup.OnMissingField, setup.AnyCase = []string{"Shop"}, "missing", true
	r := newRig(t, setup, published(1e9, payment(1, "a", 1), payment(5e9, "a", 1), payment(2, "b", 1), payment(3, "a", 1)))
	r.partitions[0][3].Timestamp = time.Date(3000, 1, 1, 0, 0, 0, 0, time.UTC)
	r.finish(roomy)
	r.readJournal(fixtures(t, "journal-%d.jsonl", journal.NewestFormat, r.writeJournal)[1])
	m := configured(t, r.entries[0].Setup)
	r.entries = r.entries[1:]
	if said, err := r.redo(m); err != nil || r.entries[0].Format != 2 || !slices.Equal(said, transcript{"1=0", "1=0 late", "2=0", "3=2"}) {
		t.Errorf("the fixture gives %q, and %v", said, err)
	}
}

//nolint:staticcheck // the released names must go on reading every fixture
func TestEverySnapshotWithProgressGoesOn(t *testing.T) {
	for _, path := range fixtures(t, "progress-%d.snapshot", 1, func(path string) error {
		update, err := fixtureRig(t).Capture(true).Pack("journal-id", 6)
		must(t, err)
		return statestore.WriteSnapshot(path, []statestore.Checkpoint{{Meta: update.Meta, Segments: [][]byte{update.Segment}}})
	}) {
		saved, err := seed.Read(path, 0, 1)
		must(t, err)
		r := fixtureRig(t)
		r.Machine, err = step.Restore(t.Context(), catalog, saved.Meta.Progress, saved.Segments, nil)
		must(t, err)
		if r.said = nil; r.Number() != 3 || saved.Meta.NextAt != 6 || saved.Meta.Journal != "journal-id" {
			t.Errorf("%s is at %+v", path, saved.Meta.Progress)
		}
		r.fetch()
		r.want("10=2", "11=3")
		if _, err := seed.Read(path, 0, 2); err == nil || !strings.Contains(err.Error(), "is of 1 shards") {
			t.Errorf("for two shards, %s gives %v", path, err)
		}
	}
}

//nolint:staticcheck // the released names must go on reading every fixture
func TestEverySnapshotOfHistoryGoesOn(t *testing.T) {
	for _, path := range fixtures(t, "history-%d.snapshot", 1, func(path string) error {
		return seed.Write(path, fixtureRig(t).Encoder(), 5e6)
	}) {
		saved, err := seed.Read(path, 1, 2)
		must(t, err)
		r, setup := fixtureRig(t), setupOf(2)
		r.Machine, err = step.Restore(t.Context(), catalog, saved.Meta.Progress, saved.Segments, nil)
		must(t, err)
		setup.SkipEvents, r.said = saved.Meta.Until, nil
		must(t, r.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setup, Read: []int64{0, 0}}))
		r.fetch()
		r.want("invalid", "10=2", "11=3")
	}
}

func TestForeignAndNewerFormatsAreRefused(t *testing.T) {
	for text, want := range map[string][2]string{
		`{"format": 99, "n": "one"}`: {"upgrade streamenc", "upgrade streamenc"},
		`{"format": 1}`:              {"not a journal entry", "damaged"},
		`hello`:                      {"not a journal entry", "damaged"},
		`{"format": 1, "n": 1, "read": [0], "setup": {}}`: {"not a journal entry", "damaged"},
	} {
		_, asEntry := journal.Parse([]byte(text))
		_, asMeta := seed.ParseMeta([]byte(text))
		for i, err := range []error{asEntry, asMeta} {
			if err == nil || !strings.Contains(err.Error(), want[i]) {
				t.Errorf("%s: error = %v, want %q", text, err, want[i])
			}
		}
	}
}
