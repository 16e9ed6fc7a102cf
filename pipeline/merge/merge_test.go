package merge_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/merge"
)

const maxStall = 5 * time.Second

// rig is a merge and its inbox. A record's timestamp is its time, and its value in the merge.
type rig struct {
	*merge.Inbox
	merge *merge.Merge[int64]
	now   merge.Moment
}

func newRig(sources int, wait time.Duration) *rig {
	return &rig{
		Inbox: merge.NewInbox(make([]int64, sources), maxStall),
		merge: merge.New[int64](wait.Microseconds(), slices.Repeat([]merge.Frontier{merge.Unread}, sources)),
	}
}

// fetch delivers records with these times, in seconds.
func (r *rig) fetch(source int, times ...int64) {
	next, _ := r.Fetched(source)
	var records []*kgo.Record
	for _, second := range times {
		records, next = append(records, &kgo.Record{Offset: next, Timestamp: time.Unix(second, 0)}), next+1
	}
	r.Deliver(source, records, next, r.now)
}

// probe reports watermarks after some time has passed.
func (r *rig) probe(after time.Duration, marks ...merge.Watermark) (stalled []int) {
	r.now += after
	return r.Observe(merge.Probe{Asked: r.now, Answered: r.now, Watermarks: marks})
}

func endsAt(offset int64) merge.Watermark { return merge.Watermark{High: offset, Stable: offset} }

// step reads up to so many records, and returns the marks of those then released.
func (r *rig) step(most int) (released []merge.Mark) {
	for ; most > 0; most-- {
		source, ok := r.merge.Neediest(r.Inbox)
		if !ok {
			break
		}
		record, seen := r.Peek(source)
		r.Take(source)
		r.merge.Add(source, record.Offset, record.Timestamp.UnixMicro(), false, int64(seen))
	}
	gate := r.merge.Gate(r.Inbox)
	r.merge.Release(func(mark merge.Mark, seen int64) bool {
		passes := gate.Passes(mark, merge.Moment(seen))
		if passes {
			released = append(released, mark)
		}
		return passes
	})
	return released
}

func (r *rig) wantReleased(t *testing.T, when string, want ...int64) {
	t.Helper()
	var got []int64
	for _, mark := range r.step(100) {
		got = append(got, mark.Key/1e6)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%s: released %v, want %v", when, got, want)
	}
}

func TestAnEmptyBufferIsNotAnIdlePartition(t *testing.T) {
	r := newRig(2, 0)
	r.fetch(0, 10, 20)
	r.wantReleased(t, "knowing nothing of the other")
	r.probe(time.Hour, endsAt(2), endsAt(1))
	r.probe(time.Hour, endsAt(2), endsAt(1))
	r.wantReleased(t, "while the other has an unread record")
	r.fetch(1, 15)
	r.wantReleased(t, "once that is read", 10, 15, 20)
}

func TestOnlyAWatermarkAskedForAfterTheRecordCounts(t *testing.T) {
	r := newRig(2, 0)
	r.now = 2 * time.Second
	r.fetch(0, 10)
	r.Observe(merge.Probe{Asked: time.Second, Answered: 3 * time.Second, Watermarks: []merge.Watermark{endsAt(0), endsAt(0)}})
	r.wantReleased(t, "after an older probe")
	r.probe(2*time.Second, endsAt(1), endsAt(0))
	r.wantReleased(t, "after a newer one", 10)
}

func TestASlowTransactionIsNotSplit(t *testing.T) {
	r, open := newRig(2, time.Second), merge.Watermark{High: 1, Stable: 0}
	r.probe(0, open, endsAt(0))
	r.probe(2*time.Second, open, endsAt(0))
	// It now writes to the second partition, and commits.
	r.fetch(0, 20)
	r.wantReleased(t, "by a watermark from before the commit")
	r.fetch(1, 10)
	r.probe(time.Second, endsAt(1), endsAt(1))
	r.wantReleased(t, "a wait after the commit", 10, 20)
}

func TestWaitEndsByEventTimeOrByTheClock(t *testing.T) {
	r := newRig(1, 5*time.Second)
	r.fetch(0, 12, 10, 14)
	r.wantReleased(t, "read to 14")
	r.fetch(0, 17)
	r.wantReleased(t, "read to 17", 10, 12)
	r.probe(4*time.Second, endsAt(4))
	r.wantReleased(t, "caught up too soon")
	r.probe(time.Second, endsAt(4))
	r.wantReleased(t, "caught up a wait later", 14, 17)
}

func TestAStallHoldsTheMergeForMaxStall(t *testing.T) {
	for name, stuck := range map[string]merge.Watermark{"an open transaction": {High: 3, Stable: 0}, "unreachable": {High: -1, Stable: -1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(2, 0)
			r.fetch(0, 10)
			r.probe(0, endsAt(1), stuck)
			r.probe(maxStall-1, endsAt(1), stuck)
			r.wantReleased(t, "just before max_stall")
			first, again := r.probe(1, endsAt(1), stuck), r.probe(time.Second, endsAt(1), stuck)
			if !slices.Equal(first, []int{1}) || again != nil {
				t.Errorf("stalled = %v and then %v, want it said once", first, again)
			}
			r.wantReleased(t, "at max_stall", 10)
		})
	}
}

func TestBeingCutOffIsNoStall(t *testing.T) {
	r, silent := newRig(2, 0), merge.Watermark{High: -1, Stable: -1}
	r.fetch(0, 10)
	r.probe(0, silent, silent)
	r.probe(time.Hour, silent, silent)
	r.probe(0, endsAt(1), silent)
	r.wantReleased(t, "when the first broker is back")
}

func TestMarkersAndEndsCountAsRead(t *testing.T) {
	r := newRig(3, 0)
	r.EndAt(0, 1)
	r.EndAt(2, 0)
	r.fetch(0, 10, 11)
	r.probe(1, endsAt(2), endsAt(2), endsAt(9))
	r.Deliver(1, nil, 2, r.now)
	r.wantReleased(t, "with only markers in one source, and another ended", 10)
	if r.Ended() || r.Position(0) != 1 || r.Lag(2) != 9 {
		t.Errorf("ended = %v, position = %d, lag = %d", r.Ended(), r.Position(0), r.Lag(2))
	}
	if r.EndAt(1, 2); !r.Ended() {
		t.Error("every source is at its end, but the inbox has not ended")
	}
}

func TestADoubtfulTimeDoesNotMakeItsPartitionLate(t *testing.T) {
	m := merge.New[string](0, []merge.Frontier{merge.Unread})
	m.Add(0, 0, 900, true, "doubtful")
	m.Add(0, 1, 20, false, "sound")
	m.Add(0, 2, 10, false, "late")
	var got []string
	m.Release(func(_ merge.Mark, name string) bool { got = append(got, name); return true })
	if want := []string{"sound", "late", "doubtful"}; !slices.Equal(got, want) {
		t.Errorf("order = %v, want %v", got, want)
	}
	for offset := range int64(1001) {
		m.Add(0, 3+offset, 900, true, "")
	}
	if got := m.Frontier(0).Time; got != 900 {
		t.Errorf("after only doubtful times the frontier is %d; the partition would be held for ever", got)
	}
}

func TestALongCatchUpStillEndsCaughtUp(t *testing.T) {
	r := newRig(1, 0)
	const probes = 10_000
	for high := range int64(probes) {
		r.probe(time.Millisecond, endsAt(high+1))
	}
	r.fetch(0, make([]int64, probes)...)
	for taken := range probes {
		if asked := time.Duration(taken) * time.Millisecond; r.CaughtUp(0) > asked {
			t.Fatalf("with %d taken it is caught up to %v", taken, r.CaughtUp(0))
		}
		r.Take(0)
	}
	if r.CaughtUp(0) != r.now {
		t.Errorf("caught up to %v, want %v", r.CaughtUp(0), r.now)
	}
}

// drain merges whole partitions, in fetches and steps of random sizes.
func drain(random *rand.Rand, partitions [][]int64, wait time.Duration) (order []merge.Mark, mostHeld int) {
	r := newRig(len(partitions), wait)
	for source, times := range partitions {
		r.EndAt(source, int64(len(times)))
	}
	for most := 1 + random.IntN(30); !r.Ended() || r.merge.Len() > 0; {
		source := random.IntN(len(partitions))
		from, _ := r.Fetched(source)
		rest := partitions[source][from:]
		r.fetch(source, rest[:min(len(rest), random.IntN(most*3))]...)
		order = append(order, r.step(random.IntN(most+1))...)
		mostHeld = max(mostHeld, r.merge.Len())
	}
	return order, mostHeld
}

func TestTheOrderDependsOnlyOnThePartitions(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		wait, disorder := random.Int64N(4), 1+random.Int64N(8)
		partitions := make([][]int64, 1+random.IntN(6))
		var want []merge.Mark
		for source := range partitions {
			var now, newest int64
			for offset := range random.Int64N(150) {
				now += random.Int64N(int64(2 + source))
				second := now + random.Int64N(disorder)
				partitions[source] = append(partitions[source], second)
				want = append(want, merge.Mark{Key: max(second, newest-wait) * 1e6, Source: source, Offset: offset})
				newest = max(newest, second)
			}
		}
		slices.SortFunc(want, merge.Mark.Compare)
		got, mostHeld := drain(random, partitions, time.Duration(wait)*time.Second)
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: order = %v, want %v", seed, got, want)
		}
		if mostHeld > 20*len(partitions) {
			t.Fatalf("seed %d: %d records were held at once", seed, mostHeld)
		}
	}
}
