package step_test

import (
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// languageRig gives each payment ten times the number of shops among the earlier frauds. It has encoded
// three, left one out, and holds one more. It must not change, since the fixtures were made from it.
func languageRig(t *testing.T) *rig {
	setup := setupWhere(1, `shop != "test"`)
	setup.Wait = 5 * time.Second
	setup.Spec.Derived = []encoder.Derived{{Name: "folded", Expr: "lower(shop)"}}
	setup.Spec.Features = []encoder.Feature{
		{Name: "shops", Kind: encoder.Distinct, Field: "folded", By: []string{}, Where: "fraud", Hidden: true},
		{Name: "tens", Expr: "10 * shops"},
	}
	r := newRig(t, setup, records{payment(1, "a", 1), payment(2, "test", 1), payment(3, "A", 1), payment(4, "b", 0), payment(20, "c", 1)})
	r.inbox = merge.NewInbox(r.Read(), time.Hour)
	r.inbox.Deliver(0, r.partitions[0], int64(len(r.partitions[0])), 0)
	r.finish(roomy)
	return r
}

func TestAJournalWithExpressionsIsRedone(t *testing.T) {
	r := languageRig(t)
	r.readJournal(fixtures(t, "journal-language-%d.jsonl", 2, r.writeJournal)[1])
	if r.entries[0].Format != 2 {
		t.Errorf("the setup has format %d, whose readers would drop its expressions", r.entries[0].Format)
	}
	m := configured(t, r.entries[0].Setup)
	r.entries = r.entries[1:]
	if said, err := r.redo(m); err != nil || !slices.Equal(said, transcript{"1=0", "3=10", "4=10"}) {
		t.Errorf("the fixture gives %q, and %v", said, err)
	}
}

func TestASnapshotWithExpressionsGoesOn(t *testing.T) {
	path := fixtures(t, "progress-%d.snapshot", seed.NewestFormat, func(path string) error {
		update, err := languageRig(t).Capture(true).Pack("journal-id", 6)
		must(t, err)
		return statestore.WriteSnapshot(path, []statestore.Checkpoint{{Meta: update.Meta, Segments: [][]byte{update.Segment}}})
	})[1]
	saved, err := seed.Read(path, 0, 1) //nolint:staticcheck // the released names must go on reading every fixture
	must(t, err)
	if saved.Meta.Format != 2 {
		t.Errorf("it has format %d, whose readers would drop its expressions", saved.Meta.Format)
	}
	r := languageRig(t)
	r.Machine, err = step.Restore(t.Context(), catalog, saved.Meta.Progress, saved.Segments, nil)
	must(t, err)
	r.said = nil
	for _, record := range (records{payment(21, "test", 1), payment(22, "A", 1), payment(23, "a", 0)}) {
		record.Offset = int64(len(r.partitions[0]))
		r.partitions[0] = append(r.partitions[0], record)
	}
	r.fetch()
	r.want("20=10", "22=20", "23=20")
}
