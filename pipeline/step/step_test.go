package step_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

type records = []*kgo.Record

func TestPartitionsAreMergedByTime(t *testing.T) {
	newRig(t, setupOf(2), records{payment(1, "a", 1), payment(4, "a", 1)}, records{payment(2, "a", 1), payment(4, "a", 1), payment(5, "a", 0)}).
		want("1=0", "2=1", "4=2", "4=2", "5=4")
}

func TestLateEvents(t *testing.T) {
	input := func() records { return records{payment(5, "a", 0), payment(3, "a", 1), payment(6, "a", 0)} }
	setup := setupOf(1)
	newRig(t, setup, input()).want("5=0", "5=0 late", "6=1")
	setup.RejectLate = true
	newRig(t, setup, input()).want("5=0", "late", "6=0")
	setup.Wait = 2 * time.Second
	newRig(t, setup, input()).want("3=0", "5=1", "6=1")
}

func TestAnEventAheadTakesTheTimeThatItReachedKafka(t *testing.T) {
	within, ahead, wrongClock := payment(11, "a", 1), payment(5e9, "a", 1), payment(5e9, "a", 1)
	within.Timestamp, ahead.Timestamp = time.Unix(10, 0), time.Unix(12, 0)
	r := newRig(t, setupOf(1), records{within, ahead, wrongClock, payment(13, "a", 1)})
	r.now = 100
	if r.want("11=0", "12=1", "13=2", "100=3"); r.tally.Ahead != 2 {
		t.Errorf("%d were ahead, want 2", r.tally.Ahead)
	}
}

func TestARejectedRecordTeachesNothing(t *testing.T) {
	cut, tombstone := payment(2, "a", 1), payment(3, "a", 1)
	cut.Value, tombstone.Value = cut.Value[:2], nil
	large := payment(5, "a", 1)
	large.Key = make([]byte, 1000)
	newRig(t, setupOf(1), records{cut, tombstone, payment(4, "a", 7), large, payment(6, "a", 0)}).
		want("invalid", "tombstone", "invalid", "too_large", "6=0")
}

func TestEventsInASeedAreSkipped(t *testing.T) {
	setup := setupOf(1)
	setup.SkipEvents = new(int64(2e6))
	newRig(t, setup, records{payment(1, "a", 1), payment(2, "a", 1), payment(3, "a", 1)}).want("2=0", "3=1")
}

func TestAMissingField(t *testing.T) {
	setup := setupOf(1)
	setup.Spec.Features[0].By = []string{"shops"}
	input := records{payment(1, "a", 1), payment(2, "b", 1)}
	r := newRig(t, setup, input)
	_, _, err := r.Step(t.Context(), r.inbox, 0, roomy, nil)
	if !errors.As(err, new(*step.Halt)) || !strings.Contains(err.Error(), "in/0@0") || !strings.Contains(err.Error(), "it has shop") || r.inbox.Position(0) != 0 {
		t.Errorf("error = %v, at position %d", err, r.inbox.Position(0))
	}
	setup.OnMissingField = "reject"
	newRig(t, setup, input).want("invalid", "invalid")
	setup.OnMissingField = "missing"
	newRig(t, setup, input).want("1=0", "2=1")
}

// backlog returns partitions of different pace. A record is up to disorder seconds early.
func backlog(random *rand.Rand, length int, disorder int64) []records {
	partitions := make([]records, 3)
	for p := range partitions {
		for n := range int64(length >> (2 * p)) {
			partitions[p] = append(partitions[p], payment(n<<(2*p)+random.Int64N(disorder+1), string(rune('a'+random.IntN(5))), random.Int64N(2)))
		}
	}
	return partitions
}

func TestStepSizesRestartsAndRedoingChangeNothing(t *testing.T) {
	for number := range uint64(30) {
		random, setup := rand.New(rand.NewPCG(number, 0)), setupOf(3)
		setup.Wait = time.Duration(random.IntN(6)) * time.Second
		input := backlog(random, 300, 5)
		want := newRig(t, setup, input...).finish(roomy)

		r := newRig(t, setup, input...)
		for r.step(step.Limits{Records: 1 + random.IntN(40), Bytes: 1 + random.IntN(9000), Held: roomy.Held}) {
			if random.IntN(8) > 0 {
				continue
			}
			update, err := r.Capture(true).Pack("journal", 0)
			must(t, err)
			meta, err := seed.ParseMeta(update.Meta)
			must(t, err)
			r.Machine, err = step.Restore(t.Context(), catalog, meta.Progress, [][]byte{update.Segment}, nil)
			must(t, err)
			r.fetch()
		}
		redone, err := r.redo(configured(t, setup))
		if must(t, err); len(want) != 300+75+18 || !slices.Equal(r.said, want) || !slices.Equal(redone, want) {
			t.Fatalf("seed %d:\nin small steps %q\nredone %q\nin large steps %q", number, r.said, redone, want)
		}
	}
}

// Partition 1 was caught up when partition 0's records were read, so it does not
// hold them back. Its older records, which came since, must still not be passed
// within a step: redoing that step would put them first.
func TestAStepReleasesNothingAheadOfWhatItGoesOnToRead(t *testing.T) {
	var older records
	for second := range int64(900) {
		older = append(older, payment(second, "a", 1))
	}
	r := newRig(t, setupOf(2), records{payment(5000, "a", 1)}, older)
	r.inbox = merge.NewInbox(r.Read(), math.MaxInt64)
	r.inbox.Deliver(0, r.partitions[0], 1, 1)
	r.inbox.Observe(merge.Probe{Asked: 0, Answered: 1, Watermarks: []merge.Watermark{{High: 1}, {High: 0}}})
	r.step(roomy)
	if held, _ := r.Held(); held != 1 {
		t.Fatalf("%d records are held, want partition 0's", held)
	}
	r.inbox.Observe(merge.Probe{Asked: 2, Answered: 2, Watermarks: []merge.Watermark{{High: 1}, {High: 0}}})
	r.inbox.Deliver(1, older, 900, 3)
	r.step(roomy)
	redone, err := r.redo(configured(t, setupOf(2)))
	if must(t, err); len(redone) != 901 || !slices.Equal(r.said, redone) {
		t.Errorf("live, the last events were %q, and redone %q", r.said[len(r.said)-2:], redone[len(redone)-2:])
	}
}

func TestABacklogIsNotHeld(t *testing.T) {
	r, limits := newRig(t, setupOf(3), backlog(rand.New(rand.NewPCG(1, 0)), 40_000, 0)...), roomy
	limits.Records = 100
	for r.step(limits) {
		if held, _ := r.Held(); held > 500 {
			t.Fatalf("%d records are held after %d steps", held, len(r.entries))
		}
	}
	if r.tally.Encoded != 52_500 || r.tally.Late+r.tally.Forced > 0 {
		t.Errorf("tally = %+v", r.tally)
	}
}

func TestTheHeldLimitReleasesEarly(t *testing.T) {
	setup, limits := setupOf(3), step.Limits{Records: 100, Bytes: 1 << 20, Held: 50_000}
	setup.Wait = 24 * time.Hour
	r := newRig(t, setup, backlog(rand.New(rand.NewPCG(1, 0)), 4000, 0)...)
	for r.step(limits) {
		if _, size := r.Held(); size > limits.Held+int64(merge.Size(r.partitions[0][0])) {
			t.Fatalf("%d bytes are held after %d steps", size, len(r.entries))
		}
	}
	if r.tally.Encoded != 5250 || r.tally.Forced == 0 {
		t.Errorf("tally = %+v", r.tally)
	}
}

func TestRedoNoticesChangedInput(t *testing.T) {
	r := newRig(t, setupOf(1), records{payment(1, "a", 1), payment(2, "a", 1)})
	r.finish(roomy)
	r.partitions[0][0].Value = payment(1, "a", 0).Value
	if _, err := r.redo(configured(t, setupOf(1))); !errors.As(err, new(*step.DivergedError)) {
		t.Errorf("error = %v, want a DivergedError", err)
	}
}

// A transactional producer leaves a marker after each record, so that no two
// rejected ones are neighbours.
func TestAnEntryFitsInAKafkaRecord(t *testing.T) {
	const count = 50_000
	r, tombstones := newRig(t, setupOf(1), nil), make(records, count)
	for n := range tombstones {
		tombstones[n] = &kgo.Record{Offset: 1e12 + 2*int64(n)}
	}
	r.inbox = merge.NewInbox(r.Read(), 0)
	r.inbox.Deliver(0, tombstones, 1e12+2*count, 0)
	r.finish(step.Limits{Records: count, Bytes: 32 << 20, Held: roomy.Held})
	for _, e := range r.entries {
		if text, err := e.Marshal(); err != nil || len(text) > 500_000 {
			t.Fatalf("an entry has %d bytes, and %v", len(text), err)
		}
	}
	if len(r.said) != count {
		t.Errorf("%d were rejected, want %d", len(r.said), count)
	}
}
