package batch_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/seed"
)

var sealEveryPage = encoder.Sealing{FileRows: 512}

// longLogs writes 6,000 payments, a second apart, and returns a job that holds thousands in each log.
func longLogs(t *testing.T) batch.Backfill {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var events, labels strings.Builder
	for i := range 6000 {
		// Each tenth is a duplicate of one that has long been sealed.
		fmt.Fprintf(&events, "%d,c%d,p%d\n", i, random.IntN(20), i-1505*(i%10/9))
		if i%4 == 0 {
			fmt.Fprintf(&labels, "%d,p%d,%d\n", i+random.IntN(3500), i, random.IntN(2))
		}
	}
	workIn(t, "in.csv", "t,c,id\n"+events.String(), "labels.csv", "t,id,y\n"+labels.String())
	b := chargebacks()
	b.Spec.Dedupe = 2000 * time.Second
	b.Spec.Targets[0].Stream.Horizon = 3000 * time.Second
	b.Spec.Features = append(b.Spec.Features, encoder.Feature{Name: "recent", By: []string{"c"}, Window: 2500 * time.Second})
	b.Until = new(int64(5900e6))
	b.Snapshot = "seed.snap"
	return b
}

func TestSpillingChangesNoByteAndLeavesNoFile(t *testing.T) {
	for _, withLabels := range []bool{false, true} {
		b := longLogs(t)
		b.WithLabels = withLabels
		summary := run(t, b)
		output := load(t, "out.csv")

		b.Sealing = sealEveryPage
		b.SortMemory = 4096
		equal(t, run(t, b), summary)
		equal(t, load(t, "out.csv") == output, true)
		equal(t, listing(t), "in.csv labels.csv out.csv seed.snap")
	}
}

func TestASnapshotGoesOnAlikeWithAndWithoutFiles(t *testing.T) {
	b := longLogs(t)
	goOn := func() (values string, files int) {
		run(t, b)
		file, err := seed.Open("seed.snap", 0, 1)
		must(t, err)
		state, err := seed.Load(t.Context(), file)
		must(t, err)
		for i := range int64(3000) {
			now := (5900 + i) * 1e6
			must(t, state.Encoder.Arrive(0, encoder.Arrival{Time: now, ID: fmt.Append(nil, "p", 5900-i), Value: 1}))
			result, err := state.Encoder.Encode(&encoder.Event{Time: now, Fields: [][]byte{fmt.Append(nil, "c", i%20)}, Labels: make([]encoder.Label, 1)})
			must(t, err)
			values += fmt.Sprint(result.Values)
		}
		return values, len(file.Files())
	}
	want, _ := goOn()
	b.Sealing = sealEveryPage
	for _, b.SnapshotFiles = range []bool{false, true} {
		got, files := goOn()
		equal(t, got == want, true)
		equal(t, files > 0, b.SnapshotFiles)
	}
}

func TestAnUnusableTMPDIRStopsTheBackfill(t *testing.T) {
	b := longLogs(t)
	b.Sealing = sealEveryPage
	b.Rejects = "rejects.csv"
	t.Setenv("TMPDIR", "gone")
	summary, err := b.Run(t.Context())
	if !errors.Is(err, encoder.ErrFiles) || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
	equal(t, summary.Rejected, 0)
	equal(t, listing(t), "in.csv labels.csv")
}
