package report_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/report"
)

func manyRows(t *testing.T, targetType string, labels int) report.Job {
	t.Helper()
	random := rand.New(rand.NewPCG(1, 2))
	var rows strings.Builder
	for i := range 3000 {
		fmt.Fprintf(&rows, "%d,c%d,%d,%g\n", i, random.IntN(30), random.IntN(labels), random.Float64())
	}
	return newJob(t, `
event: {time: t}
targets: {y: {field: y, weight: w, delay: 600s, `+targetType+`}}
features: [{name: f, by: [c]}, {name: n, kind: count, by: [c], window: 1500s}]
`, "t,c,y,w\n"+rows.String())
}

func TestSpillingChangesNoFigure(t *testing.T) {
	for targetType, labels := range map[string]int{"type: binary": 2, "type: continuous": 500, "type: multiclass, classes: [0, 1, 2]": 3} {
		job := manyRows(t, targetType, labels)
		want, wantPage := run(t, job)
		job.SortMemory = 4096
		job.Sealing = encoder.Sealing{FileRows: 512}
		got, gotPage := run(t, job)
		// As text, since NaN equals nothing.
		if fmt.Sprint(got.Features, got.Baseline, got.Mean) != fmt.Sprint(want.Features, want.Baseline, want.Mean) || gotPage != wantPage {
			t.Errorf("%s: got\n%v\nwant\n%v", targetType, got, want)
		}
	}
}

func TestAnUnusableTMPDIRGivesNoPage(t *testing.T) {
	job := manyRows(t, "type: binary", 2)
	job.SortMemory = 4096
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "gone"))
	_, _, err := job.Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("got %v", err)
	}
	if _, err := os.Stat(job.Output.Path); err == nil {
		t.Error("a page was written")
	}
}
