// Package report measures what features are worth on a file, and draws that as
// one HTML page.
//
// Each feature is scored alone, twice: as a backfill computes it, from strictly
// prior labels, and as naive encoding does, from the whole table. The gap is the leak.
package report

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// Job makes a report. Its Output gets the page.
type Job struct {
	batch.Files
	Spec   encoder.Spec
	Times  codec.TimeOptions
	Labels []batch.Labels
	// Target names the only target that features are scored against. The default is each of them.
	Target string
	// SortMemory and Sealing say when to use TMPDIR, as in [batch.Backfill]. A SortMemory of 0 means 4 MiB.
	SortMemory int
	Sealing    encoder.Sealing
}

// Report is the figures on the page. One that the data leaves undefined is NaN.
type Report struct {
	Input  string
	Target encoder.Target
	// Timed is false if From, To and other times are row numbers.
	Timed    bool
	From, To int64
	// Scored counts the rows whose label is used, and Immature those left out as theirs may yet change.
	Rows, Scored, Immature int
	// Class is the rarest class of a multiclass target. Where the page has room for
	// only one outcome, it is that class; for other targets, the label.
	Class string
	// Mean is the outcome's mean.
	Mean float64
	// Baseline is the loss of the running mean of all labels, which knows no category.
	Baseline float64
	Features []Feature
	Warnings []string
	// Others has a report for each further target that has labels. Its Warnings are only those of that target.
	Others []*Report
}

// Feature is the figures of one feature, or of one column of a feature that does not predict.
type Feature struct {
	Name string
	Spec encoder.Feature
	// Predicts is true for a mean of the report's target. Other features have no loss and no smoothings.
	Predicts bool
	// Naive is undefined for a feature that has no value over a whole table.
	Prior, Naive Score
	// Flat says why the feature is constant, always null or only its prior. It is empty for any other.
	Flat       string
	Categories int
	// Unseen is the share of rows that had nothing in their category to go on, or whose expression is null.
	Unseen         float64
	UnseenOverTime []Point
	// Riskiest is ordered by the outcome's mean, shrunk by RiskSmoothing.
	Riskiest      []Category
	RiskSmoothing float64
	// Smoothings has the strictly prior loss at each smoothing tried, and Best the lowest of these.
	Smoothings []Point
	Best       Point
}

// Score is how well one way of computing a feature does.
type Score struct {
	// Rank is the AUC: one against the rest and averaged for a multiclass target.
	// For a continuous one it is Spearman's correlation.
	Rank float64
	// Inverse is true if low values go with high outcomes, and Rank is that of the negated feature.
	Inverse bool
	// Loss is the log loss, or for a continuous target the RMSE.
	Loss float64
	// Calibration has the feature's and the outcome's means, in bins of the feature.
	Calibration []Point
}

// Point is a place on a plot.
type Point struct{ X, Y float64 }

// Category is one value of a feature's fields, over all scored rows.
type Category struct {
	Values       []string
	Rows         int
	Mean, Shrunk float64
}

// Leak is how much naive encoding overstates the feature's Rank.
func (f Feature) Leak() float64 { return f.Naive.Rank - f.Prior.Rank }

// Run computes the report, and writes its page whole or not at all.
func (j Job) Run(ctx context.Context) (*Report, batch.Summary, error) {
	targets, err := j.targets()
	if err != nil {
		return nil, batch.Summary{}, err
	}
	// Several sorts and lists are open at once, so each gets less than a backfill's.
	j.SortMemory = cmp.Or(j.SortMemory, 4<<20)
	c, err := newCollector(j.Spec, targets, j.SortMemory)
	if err != nil {
		return nil, batch.Summary{}, err
	}
	defer c.rows.Close()
	page, err := table.CreateFile(j.Output)
	if err != nil {
		return nil, batch.Summary{}, err
	}
	defer page.Abort()
	files := j.Files
	files.Reserve = []string{j.Output.Path}
	files.Output.Path = ""
	var found []batch.Finding
	files.Warn = func(f batch.Finding) { found = append(found, f) }
	summary, err := batch.Backfill{
		Files: files, Spec: c.extended, Times: j.Times, Labels: j.Labels,
		Visit: c.visit, SortMemory: j.SortMemory, Sealing: j.Sealing,
	}.Run(ctx)
	if err != nil {
		// There will be no report to carry them.
		for _, f := range found {
			if j.Warn != nil {
				j.Warn(f)
			}
		}
		return nil, summary, err
	}
	var warnings []string
	for _, f := range found {
		warnings = append(warnings, f.String())
	}
	if summary.Rows == 0 && len(warnings) > 0 {
		return nil, summary, fmt.Errorf("there is nothing to score: %s", strings.Join(warnings, "; "))
	}
	r, err := c.analyse(ctx, j.Progress)
	if err != nil {
		return nil, summary, err
	}
	r.Warnings = append(warnings, r.Warnings...)
	r.Input = filepath.Base(j.Input)
	if j.Input == table.Stdio {
		r.Input = "standard input"
	}
	for _, other := range r.Others {
		other.Input = r.Input
	}
	if err := r.writePage(page); err != nil {
		return nil, summary, err
	}
	return r, summary, page.Commit()
}

// targets returns the places of those to score against.
func (j *Job) targets() (places []int, err error) {
	var names []string
	for i, t := range j.Spec.Targets {
		names = append(names, t.Name)
		if j.Target == "" || j.Target == t.Name {
			places = append(places, i)
		}
	}
	switch {
	case len(names) == 0:
		return nil, &table.UsageError{Problem: "a report scores features against a target, and the config has none; add one under targets"}
	case len(places) == 0:
		return nil, &table.UsageError{Problem: fmt.Sprintf("--target: the config has no target %q; choose from %q", j.Target, names)}
	}
	return places, nil
}
