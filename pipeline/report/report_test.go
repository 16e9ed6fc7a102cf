package report_test

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/report"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newJob saves rows, which are separated by spaces or line ends, and returns a job for them.
func newJob(t *testing.T, yaml, rows string) report.Job {
	t.Helper()
	c, err := config.Parse("test.yaml", []byte(yaml))
	must(t, err)
	job := report.Job{Spec: c.Spec()}
	job.Times.Unit, job.Input, job.Output.Path = "s", save(t, rows), filepath.Join(t.TempDir(), "report.html")
	return job
}

func save(t *testing.T, rows string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rows.csv")
	if !strings.Contains(rows, "\n") {
		rows = strings.ReplaceAll(rows, " ", "\n")
	}
	must(t, os.WriteFile(path, []byte(rows), 0o600))
	return path
}

// run also checks that the page has no undefined number and nothing to fetch or execute.
func run(t *testing.T, job report.Job) (r *report.Report, text string) {
	t.Helper()
	r, _, err := job.Run(t.Context())
	must(t, err)
	page, err := os.ReadFile(job.Output.Path)
	must(t, err)
	for _, bad := range []string{"NaN", "Inf", "ZgotmplZ", "url(", "@import"} {
		if strings.Contains(string(page), bad) {
			t.Errorf("the page holds %s", bad)
		}
	}
	decoder := xml.NewDecoder(strings.NewReader(string(page)))
	decoder.AutoClose, decoder.Strict = xml.HTMLAutoClose, false
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return r, text
		}
		must(t, err)
		switch token := token.(type) {
		case xml.CharData:
			text += string(token)
		case xml.StartElement:
			for _, a := range token.Attr {
				if name := a.Name.Local; name == "src" || strings.HasPrefix(name, "on") || name == "href" && a.Value[0] != '#' {
					t.Errorf("<%s> has %s=%q", token.Name.Local, name, a.Value)
				}
			}
			if token.Name.Local == "script" {
				t.Error("the page has a script")
			}
		}
	}
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) < 1e-12) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

// logLoss takes the probability that each row gave to its true label.
func logLoss(probabilities ...float64) (loss float64) {
	for _, p := range probabilities {
		loss -= math.Log(p) / float64(len(probabilities))
	}
	return loss
}

func wantWarning(t *testing.T, r *report.Report, text string, want bool) {
	t.Helper()
	if got := slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, text) }); got != want {
		t.Errorf("a warning with %q: %v, want %v; they are %q", text, got, want, r.Warnings)
	}
}

const binary = `
event: {time: t}
targets: {y: {field: y}}
features: [{name: f, by: [c], smoothing: 2, prior: 0.5}]
`

func TestBinaryFigures(t *testing.T) {
	// t  c  y  strictly prior  naive
	// 1  a  1  1/2             (2+1)/(3+2)
	// 2  b  0  1/2             (0+1)/(2+2)
	// 3  a  1  2/3             3/5
	// 4  b  0  1/3             1/4
	// 5  a  0  3/4             3/5
	// The file has them out of order, and a sixth with no label.
	r, _ := run(t, newJob(t, binary, "t,c,y 5,a,0 1,a,1 2,b,0 3,a,1 4,b,0 6,z,"))
	f := r.Features[0]
	if r.Rows != 6 || r.Scored != 5 || f.Categories != 3 {
		t.Errorf("%d rows, %d scored, %d categories", r.Rows, r.Scored, f.Categories)
	}
	near(t, "AUC", f.Prior.Rank, (1.5+2)/6)
	near(t, "naive AUC", f.Naive.Rank, (2.5+2.5)/6)
	near(t, "log loss", f.Prior.Loss, logLoss(1./2, 1./2, 2./3, 2./3, 1./4))
	near(t, "naive log loss", f.Naive.Loss, logLoss(3./5, 3./4, 3./5, 3./4, 2./5))
	// The running mean is 1 at the second row, which is clipped.
	near(t, "baseline", r.Baseline, logLoss(1./2, 1e-6, 1./2, 1./3, 1./2))
	near(t, "unseen", f.Unseen, 3./6)
	for _, p := range f.Smoothings {
		m := p.X
		near(t, fmt.Sprint("loss at smoothing ", m), p.Y, logLoss(1./2, 1./2, (1+m/2)/(1+m), (1+m/2)/(1+m), m/2/(2+m)))
	}
	if f.Best.X != 10000 {
		t.Errorf("the best smoothing is %v, but the loss falls all the way to ln 2", f.Best.X)
	}
	for _, plot := range []struct{ got, want []report.Point }{
		{f.Prior.Calibration, []report.Point{{(1./3 + 1./2 + 1./2) / 3, 1. / 3}, {(2./3 + 3./4) / 2, 1. / 2}}},
		{f.UnseenOverTime, []report.Point{{2e6, 2. / 3}, {5e6, 1. / 3}}},
	} {
		if !slices.EqualFunc(plot.got, plot.want, func(p, q report.Point) bool { return math.Hypot(p.X-q.X, p.Y-q.Y) < 1e-9 }) {
			t.Errorf("plotted %v, want %v", plot.got, plot.want)
		}
	}
	m := f.RiskSmoothing
	want := []report.Category{{[]string{"a"}, 3, 2. / 3, (2 + m*0.4) / (3 + m)}, {[]string{"b"}, 2, 0, m * 0.4 / (2 + m)}}
	if !reflect.DeepEqual(f.Riskiest, want) {
		t.Errorf("riskiest %v, want %v", f.Riskiest, want)
	}
	wantWarning(t, r, "delay or known_at", true)
	wantWarning(t, r, "only 2 of", true)
}

func TestWeightsCountInScores(t *testing.T) {
	yaml := strings.Replace(binary, "field: y", "field: y, weight: w", 1)
	// The values are 1/2, 1/2 and (2+1)/(2+2). The last row weighs nothing.
	r, _ := run(t, newJob(t, yaml, "t,c,y,w 1,a,1,2 2,b,0,1 3,a,1,3 4,a,0,0"))
	near(t, "AUC", r.Features[0].Prior.Rank, (2*0.5+3)/5)
	near(t, "log loss", r.Features[0].Prior.Loss, logLoss(.5, .5, .5, .75, .75, .75))
}

func TestContinuousFigures(t *testing.T) {
	r, text := run(t, newJob(t, `
targets: {y: {field: y, type: continuous}}
features: [{name: f, by: [c], smoothing: 0, prior: 0}]
`, "c,y a,10 b,2 a,20 b,4"))
	// The values are 0, 0, 10, 2, and naively 15, 3, 15, 3.
	f := r.Features[0]
	near(t, "RMSE", f.Prior.Loss, math.Sqrt((100+4+100+4)/4.))
	near(t, "naive RMSE", f.Naive.Loss, math.Sqrt((25+1+25+1)/4.))
	// Centred ranks: -1, -1, 1.5, 0.5 against 0.5, -1.5, 1.5, -0.5.
	near(t, "Spearman", f.Prior.Rank, 3/math.Sqrt(4.5*5))
	if best := f.BestSmoothing(); best != "0" {
		t.Errorf("the best smoothing is %s, but the config's 0 beats all that were tried", best)
	}
	if !strings.Contains(text, "RMSE") || strings.Contains(text, "AUC") {
		t.Error("the page does not name the figures of a continuous target")
	}
	wantWarning(t, r, "no event.time", true)
}

func TestMulticlassFigures(t *testing.T) {
	r, _ := run(t, newJob(t, `
targets: {y: {field: y, type: multiclass, classes: [absent, p, q, r]}}
features: [{name: f, by: [c], smoothing: 2, prior: 0.5}, {name: s, kind: sum, by: [c]}]
`, "c,y a,p b,q a,p b,q a,r"))
	// Each class gets (its count + 1) / (n + 2), and then all are scaled to add up to 1.
	f := r.Features[0]
	near(t, "log loss", f.Prior.Loss, logLoss(1./4, 1./4, 2./5, 2./5, 1./6))
	// p: 1/2, 2/3 against 1/2, 1/3, 3/4.  q: 1/2, 2/3 against 1/2, 1/3, 1/4.  r: 1/4 against four above it.
	near(t, "AUC", f.Prior.Rank, (3.5/6+5.5/6+0)/3)
	if r.Class != "r" || len(r.Features) != 5 || r.Features[2].Name != "s_p" {
		t.Errorf("the rarest class is %q, and the features are %v", r.Class, r.Features)
	}
}

func TestOtherFeaturesAreOnlyRanked(t *testing.T) {
	job := newJob(t, `
targets: {amount: {field: amount, type: continuous}, y: {field: y}}
features: [{name: n, kind: count, by: [c]}, {name: spend, by: [c], of: amount, smoothing: 0}]
`, "c,amount,y a,5,1 a,7,0 a,3,1 a,1,0")
	job.Target = "y"
	r, _ := run(t, job)
	count, spend := r.Features[0], r.Features[1]
	near(t, "the count's AUC", count.Prior.Rank, 3./4) // 0 and 2 are mostly below 1 and 3
	near(t, "the spend's AUC", spend.Prior.Rank, 1./2) // 0 and 6 against 5 and 5
	if !count.Prior.Inverse || spend.Predicts || !math.IsNaN(spend.Prior.Loss) || spend.Smoothings != nil {
		t.Errorf("count %+v, spend %+v", count, spend)
	}
}

func TestTheSweepAgreesWithABackfillAtThatSmoothing(t *testing.T) {
	rows := "t,c,d,y"
	for i := range 300 {
		rows += fmt.Sprintf(" %d,%d,%d,%d", i/2, i%3, i*i%7, i*i*i%11%2)
	}
	r, _ := run(t, newJob(t, `
event: {time: t}
targets: {y: {field: y, delay: 3s}}
features:
  - {name: parent, by: [c], smoothing: 5, half_life: 20s}
  - {name: child, by: [c, d], smoothing: 5, window: 40s, prior: parent, min_count: 2}
  - {name: forgetful, by: [d], smoothing: 5, forget_after: 2s}
`, rows))
	for _, f := range r.Features {
		near(t, f.Name, f.Smoothings[slices.IndexFunc(f.Smoothings, func(p report.Point) bool { return p.X == 5 })].Y, f.Prior.Loss)
	}
	wantWarning(t, r, "delay or known_at", false)
}

func TestOnlyMatureLabelsAreScored(t *testing.T) {
	for horizon, want := range map[string]struct {
		scored, immature int
		loss             float64
	}{
		// The default makes the second row 1/3. The chargeback at 15 then makes the third 2/4.
		"20s": {2, 1, logLoss(1./2, 2./3)},
		"1h":  {3, 0, logLoss(1./2, 2./3, 2./4)},
	} {
		job := newJob(t, `
event: {time: t, id: id}
targets: {y: {labels: {time: t, value: 1, default: 0, horizon: `+horizon+`}}}
features: [{name: f, by: [c], smoothing: 2, prior: 0.5}]
`, "t,id,c 0,p1,a 10,p2,a 100,p3,a")
		job.Labels = []batch.Labels{{Path: save(t, "t,id 15,p1")}}
		r, _ := run(t, job)
		if r.Scored != want.scored || r.Immature != want.immature {
			t.Errorf("horizon %s: %d scored and %d immature", horizon, r.Scored, r.Immature)
		}
		near(t, "log loss", r.Features[0].Prior.Loss, want.loss)
		near(t, "log loss in the sweep", r.Features[0].Smoothings[4].Y, want.loss)
		wantWarning(t, r, "may yet change", want.immature == 0)
	}
}

func TestCategoriesStayText(t *testing.T) {
	const category = `"><script>alert(1)</script><img src=x onerror=y>`
	yaml := strings.Replace(binary, "name: f", `name: "<script>f</script>"`, 1)
	_, text := run(t, newJob(t, yaml, "t,c,y\n1,\""+strings.ReplaceAll(category, `"`, `""`)+"\",1\n2,caf\xe9\x00,0\n3,,0\n"))
	for _, want := range []string{category, "<script>f</script>", "caf\uFFFD\uFFFD", "missing"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page does not show %q", want)
		}
	}
}

func TestOddDataStillGivesAPage(t *testing.T) {
	continuous := strings.Replace(binary, "field: y", "field: y, type: continuous", 1)
	for name, tc := range map[string][2]string{
		"one row":       {binary, "t,c,y 1,a,1"},
		"one label":     {binary, "t,c,y 1,a,0 1,b,0 1,a,0"},
		"centuries":     {binary, "t,c,y -60000000000,a,0 250000000000,a,1"},
		"all zero":      {strings.Replace(continuous, "0.5", "0", 1), "t,c,y 1,a,0 2,a,0 3,b,0"},
		"huge":          {continuous, "t,c,y 1,a,1e100 2,a,-1e100 3,b,1e-300"},
		"no categories": {strings.Replace(binary, "[c], smoothing: 2", "[], smoothing: auto", 1), "t,y 1,0 2,1"},
	} {
		t.Run(name, func(t *testing.T) { run(t, newJob(t, tc[0], tc[1])) })
	}
}

func TestRefusalsLeaveTheFilesAlone(t *testing.T) {
	const rows = "t,c,y\n1,a,1\n"
	for want, change := range map[string]func(*report.Job){
		"also an input":       func(j *report.Job) { j.Output.Path = j.Input },
		"two outputs":         func(j *report.Job) { j.Rejects = j.Output.Path },
		`choose from ["y"]`:   func(j *report.Job) { j.Target = "z" },
		"the config has none": func(j *report.Job) { j.Spec.Targets = nil },
		"no row has a label":  func(j *report.Job) { j.Input = save(t, "t,c,y 1,a,") },
		"row 2":               func(j *report.Job) { j.Input = save(t, "t,c,y 1,a,1 2,a,7") },
	} {
		job := newJob(t, binary, rows)
		input, folder := job.Input, filepath.Dir(job.Output.Path)
		change(&job)
		if _, _, err := job.Run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
		kept, _ := os.ReadFile(input)
		if left, _ := os.ReadDir(folder); len(left) > 0 || string(kept) != rows {
			t.Errorf("%s: left %v, and the input is %q", want, left, kept)
		}
	}
}
