package step_test

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

func setupWhere(partitions int, where string) *journal.Setup {
	setup := setupOf(partitions)
	setup.Spec.Where = where
	return setup
}

func TestARecordLeftOutMovesNoFrontier(t *testing.T) {
	// Had the time 900 counted, the first partition's 2 would sort after the second's 3, and be late.
	r := newRig(t, setupWhere(2, `shop != "test"`),
		[]*kgo.Record{payment(1, "a", 1), payment(900, "test", 7), payment(2, "a", 1)},
		[]*kgo.Record{payment(3, "a", 0)})
	r.want("1=0", "2=1", "3=2")
	if r.tally.FilteredEvents != 1 || r.tally.AllRejected() != 0 || len(r.entries[0].Rejected) > 0 {
		t.Errorf("%d were left out and %d rejected, and the journal lists %v", r.tally.FilteredEvents, r.tally.AllRejected(), r.entries[0].Rejected)
	}
	if said, err := r.redo(configured(t, setupWhere(2, `shop != "test"`))); err != nil || !slices.Equal(said, r.said) {
		t.Errorf("taken again, the steps give %q and %v", said, err)
	}
}

func TestRecordsLeftOutDoNotHideARunOfFailures(t *testing.T) {
	var records []*kgo.Record
	for second := range int64(10) {
		records = append(records, payment(second, "test", 0), payment(second, "a", 7))
	}
	r := newRig(t, setupWhere(1, `shop != "test"`), records)
	limits := roomy
	limits.RejectionsInARow = 10
	r.inbox.EndAt(0, 1000)
	r.step(limits)
	if _, _, err := r.Step(t.Context(), r.inbox, r.now*1e6, limits, &r.said); err == nil || len(r.said) > 0 {
		t.Errorf("the run went on (%v), and gave %q", err, r.said)
	}
	// Only the first record has been read, so a corrected config meets all the failures again.
	if _, err := r.redo(configured(t, setupWhere(1, `shop != "test"`))); err != nil || r.Read()[0] != 1 {
		t.Errorf("it has read %v; taken again: %v", r.Read(), err)
	}
}

func TestAnOverrideWithAnotherWhereKeepsTheLiveOrder(t *testing.T) {
	// The 5 of shop b makes the 2 after it sort behind the other partition's 3.
	r := newRig(t, setupWhere(2, `shop != "c"`),
		[]*kgo.Record{payment(1, "a", 1), payment(5, "b", 0), payment(2, "a", 1), payment(8, "c", 0), payment(6, "a", 0)},
		[]*kgo.Record{payment(3, "a", 0), payment(7, "a", 0), payment(9, "a", 0)})
	r.want("1=0", "3=1", "5=0", "5=1 late", "6=2", "7=2", "9=2")

	for where, want := range map[string]transcript{
		`shop == "a"`: {"1=0", "3=1", "3=1 late", "6=2", "7=2", "9=2"},
		"":            {"1=0", "3=1", "5=0", "5=1 late", "6=2", "7=2", "8=0", "9=2"},
	} {
		m := step.NewMachine(step.Options{Formats: step.Catalog(catalog).Formats(), Override: &step.Override{Rules: setupWhere(2, where).Rules}})
		must(t, m.Configure(t.Context(), &journal.Entry{Number: 1, Setup: setupWhere(2, `shop != "c"`), Read: make([]int64, 2)}))
		if said, err := r.redo(m); err != nil || !slices.Equal(said, want) {
			t.Errorf("where %q gives %q and %v, want %q", where, said, err, want)
		}
	}
}

func TestAWhereRaisesTheFormatOfOnlyTheSetup(t *testing.T) {
	r := newRig(t, setupWhere(1, `shop != "test"`), []*kgo.Record{payment(1, "test", 0), payment(2, "a", 0)})
	r.want("2=0")
	for entry, format := range map[*journal.Entry]int{{Number: 1, Setup: new(r.Setup())}: 2, r.entries[0]: 1} {
		if _, err := entry.Marshal(); err != nil || entry.Format != format {
			t.Errorf("entry %d has format %d, want %d (%v)", entry.Number, entry.Format, format, err)
		}
	}
}
