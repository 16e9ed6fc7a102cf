package journal_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/streamenc/streamenc/pipeline/journal"
)

// The fixture has, of one resharding: a shard's last setup, the merge, a spare
// partition, one side of the split, and that shard's first setup afterwards.
func TestTheSetupsOfAReshardingKeepTheirFormat(t *testing.T) {
	fixture, err := os.ReadFile("testdata/resharding-2.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	type meaning struct {
		unfinished, spare, origin bool
		parents                   int
	}
	want := []meaning{{true, false, false, 0}, {true, false, true, 2}, {true, true, true, 0}, {true, false, true, 1}, {false, false, false, 1}}
	lines := bytes.Split(bytes.TrimSpace(fixture), []byte("\n"))
	if len(lines) != len(want) {
		t.Fatalf("the fixture has %d entries, want %d", len(lines), len(want))
	}
	for i, line := range lines {
		e, err := journal.Parse(line)
		if err != nil {
			t.Fatal(err)
		}
		got := meaning{unfinished: e.Setup.Resharding != nil, spare: e.Setup.IsSpare(), origin: e.IsOrigin()}
		if how := e.Setup.Origin.Regrouped; how != nil {
			got.parents = len(how.Parents)
		}
		if got != want[i] {
			t.Errorf("entry %d means %+v, want %+v", i, got, want[i])
		}
		// A reader of format 1 would ignore the new keys, and run the shard.
		if _, err := e.Marshal(); err != nil || e.Format != 2 || e.Setup.Spec.Format() != 1 {
			t.Errorf("entry %d is written in format %d for a spec of format %d (%v), want 2 for 1", i, e.Format, e.Setup.Spec.Format(), err)
		}
	}
}
