package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/report"
)

// everyKind has a target of each sort, and a feature of each kind, named after it.
func everyKind(t *testing.T) report.Job {
	t.Helper()
	yaml := `
event: {time: t, id: id}
targets:
  y: {field: y, delay: 2s}
  amount: {field: amount, type: continuous}
  class: {field: class, type: multiclass, classes: [0, 1, 2]}
  streamed: {labels: {time: t, value: 1, default: 0, horizon: 20s}}
features:
  - {name: of_amount, by: [c], of: amount}
  - {name: of_class, by: [c], of: class}
  - {name: of_streamed, by: [c], of: streamed}
  - {name: usual, kind: avg, field: amount, by: [c], where: class > 0, output: false}
  - {name: ratio, expr: amount / usual}
`
	for _, kind := range encoder.Kinds() {
		learns := "of: y"
		switch {
		case kind.Takes("q"):
			learns = "field: amount, q: 0.5"
		case kind.Takes("field"):
			learns = "field: amount"
		case !kind.NeedsTarget():
			learns = "window: 1m"
		}
		yaml += fmt.Sprintf("  - {name: is_%s, kind: %[1]s, by: [c], %s}\n", kind, learns)
	}
	random := rand.New(rand.NewPCG(1, 2))
	rows := "t,id,c,y,amount,class"
	labels := "t,id"
	for i := range 300 {
		c := random.IntN(30)
		rows += fmt.Sprintf(" %d,p%[1]d,c%d,%d,%d,%d", i, c, random.IntN(c+30)/30, random.IntN(100)+c, random.IntN(3))
		if random.IntN(60) < c {
			labels += fmt.Sprintf(" %d,p%d", i+5, i)
		}
	}
	job := newJob(t, yaml, rows)
	job.Labels = []batch.Labels{{Path: save(t, labels)}}
	return job
}

func TestEveryKindIsScoredAgainstEachTarget(t *testing.T) {
	job := everyKind(t)
	first, text := run(t, job)
	all := append([]*report.Report{first}, first.Others...)
	if len(all) != len(job.Spec.Targets) {
		t.Fatalf("%d targets have a report", len(all))
	}
	var summary strings.Builder
	must(t, first.WriteSummary(&summary))
	for i, r := range all {
		name := job.Spec.Targets[i].Name
		if !strings.Contains(text, "tells about "+name) || i > 0 && !strings.Contains(summary.String(), "\nAgainst "+name+":\nFEATURE") {
			t.Errorf("the page or the summary lacks %s", name)
		}
		for _, kind := range encoder.Kinds() {
			f := r.Features[slices.IndexFunc(r.Features, func(f report.Feature) bool { return f.Name == "is_"+string(kind) })]
			if math.IsNaN(f.Prior.Rank) || len(f.Prior.Calibration) < 2 || math.IsNaN(f.Naive.Rank) == kind.Pools() || f.Flat != "" {
				t.Errorf("against %s: %+v", name, f)
			}
		}
		job.Target = name
		alone, _ := run(t, job)
		// As text, since NaN equals nothing.
		figures := func(r *report.Report) (text string) {
			for _, f := range r.Features {
				text += fmt.Sprintln(f.Name, f.Prior, f.Naive, f.Unseen, f.UnseenOverTime, f.Smoothings, f.Riskiest)
			}
			return text + fmt.Sprint(r.Scored, r.Immature, r.Baseline)
		}
		if figures(r) != figures(alone) || alone.Others != nil {
			t.Errorf("against %s alone:\n%s\nand with the others:\n%s", name, figures(alone), figures(r))
		}
	}
}

func TestAFieldHasANaiveValue(t *testing.T) {
	// The largest amount so far is null, null, 1, 5, and over the table 9, 5, 9, 5. The last row is not learned from.
	r, _ := run(t, newJob(t, `
targets: {y: {field: y}}
features:
  - {name: median, kind: quantile, q: 0.5, field: y, by: [c], where: y > 0}
  - {name: most, kind: max, field: amount, by: [c], where: amount < 10}
`, "c,amount,y a,1,1 b,5,0 a,9,1 b,20,0"))
	near(t, "AUC", r.Features[1].Prior.Rank, 1-1.5/4)
	near(t, "naive AUC", r.Features[1].Naive.Rank, 1)
}

func TestAFurtherTargetWithNoLabelIsNamed(t *testing.T) {
	r, _ := run(t, newJob(t, "targets: {y: {field: y}, z: {field: z}}\nfeatures: [{name: f, by: [c], of: y}]", "c,y,z a,1, a,0,"))
	wantWarning(t, r, "No row has a label for target z", true)
}

func TestAFlatFeatureHasItsCause(t *testing.T) {
	const targets = `
event: {time: t, id: id}
targets:
  y: {field: y}
  slow: {field: y, delay: 30d}
  settled: {field: y, known_at: later}
  unset: {field: none}
  class: {field: y, type: multiclass, classes: [0, 1, 2]}
  streamed: {labels: {time: t, value: 1, horizon: 1d}}
features:
  - {name: hidden, kind: avg, field: none, by: [c], output: false}
`
	rows := "t,id,c,other,y,amount,five,none,later"
	for i := range 12 {
		rows += fmt.Sprintf(" %d,p%d,c%d,o%[3]d,%d,%[2]d,5,,9999", 60*i, i, i%2, i%3%2)
	}
	causes := [][2]string{
		{"kind: count, by: [c], where: amount < 0", "always 0: its where (amount < 0) holds in no row"},
		{"kind: avg, field: none, by: [c]", "always null: field none is missing in every row"},
		{"kind: distinct, field: none, by: [c]", "always 0: field none is missing in every row"},
		{"kind: max, field: none, by: [c], empty: -1, where: y == 1", "always -1: field none is missing in every row that meets its where"},
		{"of: slow, by: [c], prior: 0.25", "always 0.25: with a delay of 30d, nothing is known before the last row, and the rows span only 11m"},
		{"of: settled, kind: last, by: [c]", "always null: with labels known at later, nothing"},
		{"kind: count, by: [c], offset: 1h", "with an offset of 1h, nothing"},
		{"of: unset, kind: sum, by: [c]", "no row has a label of unset"},
		{"of: streamed, kind: sum, by: [c]", "no row was joined by a label of streamed"},
		{"of: y, kind: since_last, label: 1, by: [c], where: y == 0", "has the label 1 of y"},
		{"of: y, by: [id]", "only its prior: every row has a different id"},
		{"kind: since_last, by: [c, id]", "always null: every row has a different c, id"},
		{"kind: count, by: [c], window: 1m", "within the window of 1m before it"},
		{"kind: count, by: [c], read_by: [other]", "no row's other was among the values of c"},
		{"of: y, by: [c], min_count: 50", "only its prior: no category reached min_count 50, as the most that one had is 5"},
		{"kind: std, field: five, by: [c]", "0 in every row that has anything to go on: field five is 5 in all"},
		{"of: y, kind: sum, by: [c], where: y == 0", "always 0: all the labels of y that it learns from are the same"},
		{"kind: frequency, by: [none]", "none is missing in every row, so there is one category"},
		{"kind: frequency, by: [five]", "five is the same in every row"},
		{"of: class, kind: sum, by: [c]", "_2 is always 0: that class was in no row's history"},
		{"expr: amount / hidden", "always null: it reads hidden, which is always null, because field none is missing"},
		{"expr: none * 2", "it reads none * 2, which is missing in every row"},
		{"expr: five + 1", "always 6: it reads five + 1, which is the same"},
		// These tell something, though all the rows that have history agree.
		{"kind: count, by: [c], window: 2m", ""},
		{"kind: since_last, by: [c]", ""},
		{"expr: amount + five", ""},
	}
	yaml := targets
	for i, c := range causes {
		yaml += fmt.Sprintf("  - {name: f%d, %s}\n", i, c[0])
	}
	job := newJob(t, yaml, rows)
	job.Target = "y"
	job.Labels = []batch.Labels{{Path: save(t, "t,id 5,nobody")}}
	r, text := run(t, job)
	for i, c := range causes {
		got := ""
		for _, f := range r.Features {
			if f.Spec.Name == fmt.Sprint("f", i) {
				got += f.Flat
			}
		}
		if !strings.Contains(got, c[1]) || (got == "") != (c[1] == "") {
			t.Errorf("{%s} has %q, want %q", c[0], got, c[1])
		}
		if got != "" && (!slices.Contains(r.Warnings, got) || !strings.Contains(text, got)) {
			t.Errorf("the warnings or the page lack %q", got)
		}
	}

	r, _ = run(t, newJob(t, binary, "t,c,y 1,a,1 1,a,0"))
	wantWarning(t, r, "f is always 0.5: all rows have the same time", true)
}
