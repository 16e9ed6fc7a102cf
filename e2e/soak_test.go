//go:build soak

package e2e

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

var (
	soakFor  = flag.Duration("soak.for", 3*time.Minute, "how long TestSoak feeds its pipeline")
	soakRate = flag.Int("soak.rate", 1000, "how many events TestSoak feeds each second")
)

// TestSoak feeds one owner at a steady rate, with a retention that follows its oldest
// snapshot. All that it stores must level off. `make soak` runs it.
func TestSoak(t *testing.T) {
	const feedsPerSecond, cards = 5, 2000
	seconds := int(soakFor.Seconds())
	if seconds < 120 {
		t.Fatal("-soak.for must be 2m or more, so that the first quarter fills the snapshots and the grace")
	}
	s := newScene(t)
	s.Env["SNAPSHOT_EVERY"] = "5s"
	s.Env["SNAPSHOTS_KEPT"] = "3"
	s.Env["GRACE"] = "2s"
	state := s.UseBucket() + withSnapshots
	disk := s.NewDisk()
	r := newLoggedTrial(s, state, (seconds+1)**soakRate)
	// Totals grow with the categories, so a steady load has a fixed set of them.
	for i := range r.payments {
		r.payments[i].card = fmt.Sprint("c", i*7919%cards)
	}
	owner := r.Owner()

	sizes := map[string][]int64{}
	tick := time.NewTicker(time.Second / feedsPerSecond)
	defer tick.Stop()
	for range seconds {
		for range feedsPerSecond {
			<-tick.C
			r.Feed(*soakRate / feedsPerSecond)
		}
		if all := r.Snapshots(); len(all) > 0 {
			r.ExpireBehind(all[0])
		}
		start, end := r.JournalSpan()
		for place, size := range map[string]int64{
			"the journal's offsets": end - start, "Redis's bytes": r.Keys().size(), "the disk's bytes": totalSize(disk), "the bucket's bytes": totalSize(r.Store),
		} {
			sizes[place] = append(sizes[place], size)
		}
	}
	for _, place := range slices.Sorted(maps.Keys(sizes)) {
		var peaks []int64
		for quarter := range 4 {
			peaks = append(peaks, slices.Max(sizes[place][quarter*seconds/4:(quarter+1)*seconds/4]))
		}
		t.Logf("%s, at most in each quarter: %d", place, peaks)
		// What only grows would double.
		if peaks[1] == 0 || peaks[3] > peaks[1]*3/2 {
			t.Errorf("%s have not levelled off", place)
		}
	}
	_, written := r.JournalSpan()
	t.Logf("%d events, and %d offsets of the journal in all", r.fed, written)

	owner.Kill()
	r.SetKeys(keys{})
	r.Feed(*soakRate)
	r.Drain(0).WantLog("recovering from a snapshot")
	r.WantRight()
}
