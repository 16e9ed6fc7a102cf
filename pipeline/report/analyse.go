package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
)

const (
	riskiestShown = 8
	// riskSmoothing orders the categories of a feature that has no smoothing of its own to offer.
	riskSmoothing = 10
	// A plot has fewer bins if they would hold less than binRows.
	calibrationBins, timeBins, binRows = 10, 60, 25
	// Under fewLabels of a class, scores are mostly chance. Over suspectRank, they are rarely honest.
	fewLabels, suspectRank = 30, 0.99
)

// analysis turns what was collected into one target's report.
type analysis struct {
	*collector
	*scoredTarget
	report     *Report
	targetType encoder.TargetType
	work       *work
	// scored has a [scoredRow] for each row that counts, and weight is their total.
	scored       *spill.Log
	weight       float64
	withImmature bool
	// classes are the labels to find one against the rest, and focus the one that is plotted.
	classes []float64
	focus   float64
	// labelsVary is false if all the scored rows have the same label.
	labelsVary bool
}

// analyse returns the first target's report, which holds the others'.
func (c *collector) analyse(ctx context.Context, progress func(string, int64, int64)) (*Report, error) {
	var done, total int64
	for _, t := range c.targets {
		total += int64(len(t.features))
	}
	step := func() {
		if progress != nil {
			progress("scoring", done, total)
		}
		done++
	}
	var first *Report
	for _, t := range c.targets {
		if t.mature+t.immature == 0 {
			problem := fmt.Sprintf("row has a label for target %s, with a weight above 0, so there is nothing to score against", c.spec.Targets[t.target].Name)
			if first == nil {
				return nil, errors.New("no " + problem)
			}
			first.Warnings = append(first.Warnings, "No "+problem+".")
			continue
		}
		r, err := c.analyseTarget(ctx, t, step)
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = r
		} else {
			first.Others = append(first.Others, r)
		}
	}
	for _, f := range first.Features {
		if f.Flat != "" {
			first.Warnings = append(first.Warnings, f.Flat)
		}
	}
	return first, nil
}

// analyseTarget calls step before each feature.
func (c *collector) analyseTarget(ctx context.Context, t *scoredTarget, step func()) (*Report, error) {
	target := c.spec.Targets[t.target]
	target.Type = cmp.Or(target.Type, encoder.Binary)
	r := &Report{Target: target, Timed: c.spec.Time != "", Rows: int(c.rows.Count()), From: c.from, To: c.to}
	a := &analysis{
		collector: c, scoredTarget: t, report: r, targetType: target.Type,
		work: &work{ctx: ctx, memory: c.memory}, scored: spill.NewLog(c.memory),
	}
	defer a.scored.Close()
	a.chooseRows()
	if err := a.prepareRows(); err != nil {
		return nil, err
	}
	r.Baseline = a.loss(strictlyPrior, t.baseline)
	for _, s := range t.features {
		step()
		r.Features = append(r.Features, a.feature(s))
		if a.work.err != nil {
			return nil, a.work.err
		}
	}
	return r, nil
}

func (a *analysis) warn(format string, args ...any) {
	a.report.Warnings = append(a.report.Warnings, fmt.Sprintf(format, args...))
}

func (a *analysis) outcome(label float64) float64 {
	switch {
	case a.targetType == encoder.Continuous:
		return label
	case label == a.focus:
		return 1
	}
	return 0
}

func (a *analysis) loss(how encoding, at columns) float64 {
	total := 0.0
	for row := range a.scoredRows() {
		total += row.weight * penalty(a.targetType, at.of(row.values[how]), row.label)
	}
	return lossOf(a.targetType, total/a.weight)
}

func (a *analysis) feature(s *scoredFeature) Feature {
	w := s.watched
	f := Feature{
		Name: s.name, Spec: w.feature, Predicts: s.predicts, Categories: len(w.categories.keys), RiskSmoothing: riskSmoothing,
		Prior: a.score(s, strictlyPrior), Naive: Score{Rank: math.NaN(), Loss: math.NaN()},
		Flat: a.whyFlat(s.name, w, s.columns),
	}
	if a.naive.has(s.first) {
		f.Naive = a.score(s, naive)
	}
	if f.Prior.Rank > suspectRank && a.targetType != encoder.Continuous {
		a.warn("%s all but gives the label away. Check that its fields are known when the event happens.", s.name)
	}
	for i, totals := range s.penalties {
		total := totals.mature
		if a.withImmature {
			total += totals.immature
		}
		f.Smoothings = append(f.Smoothings, Point{smoothings[i], lossOf(a.targetType, total/a.weight)})
	}
	if s.predicts {
		f.Best = slices.MinFunc(f.Smoothings, func(p, q Point) int { return cmp.Compare(p.Y, q.Y) })
		// The best for ranking may be less, but then one lucky row would top the list.
		f.RiskSmoothing = max(f.Best.X, riskSmoothing)
	}
	f.Unseen = float64(a.report.Rows-w.informed[0].values-w.informed[0].nulls) / float64(a.report.Rows)
	f.UnseenOverTime = a.unseenOverTime(w)
	f.Riskiest = a.riskiest(w, f.RiskSmoothing)
	return f
}

func (a *analysis) score(s *scoredFeature, how encoding) Score {
	score := Score{Loss: math.NaN()}
	if s.predicts {
		score.Loss = a.loss(how, s.columns)
	}
	// A mean or a weight of evidence that runs against its own target is simply
	// bad. A count that does is as useful as one that runs with it.
	directed := s.predicts || s.watched.feature.Kind.FollowsLabel() && a.spec.TargetOf(s.watched.feature) == a.target
	column := func(i int) ranking {
		return rank(a.work, a.scoredRows(), func(row *scoredRow) sample {
			return sample{x: nullFirst(row.values[how][s.first+i]), y: row.label, w: row.weight, yRank: row.labelRank}
		})
	}
	bins := min(calibrationBins, max(2, a.report.Scored/binRows))
	r := column(0)
	defer func() { r.close() }()
	if a.targetType == encoder.Continuous {
		score.Rank = math.NaN()
		if a.labelsVary {
			score.Rank = r.spearman(a.weight)
		}
		score.Calibration = r.bins(bins, a.outcome)
		if !directed && score.Rank < 0 {
			score.Rank = -score.Rank
			score.Inverse = true
		}
		return score
	}
	for _, class := range a.classes {
		if s.count > 1 && class > 0 {
			r.close()
			r = column(int(class))
		}
		auc := r.auc(class)
		if !directed && auc < 0.5 {
			auc = 1 - auc
			score.Inverse = a.targetType == encoder.Binary
		}
		score.Rank += auc / float64(len(a.classes))
		if class == a.focus {
			score.Calibration = r.bins(bins, a.outcome)
		}
	}
	return score
}

func (a *analysis) unseenOverTime(w *watchedFeature) []Point {
	if w.overTime != nil {
		return w.overTime
	}
	r := rank(a.work, a.collectedRows(), func(row *collectedRow) sample {
		event := sample{x: float64(row.time), w: 1}
		if row.unseen[w.index] {
			event.y = 1
		}
		return event
	})
	defer r.close()
	itself := func(y float64) float64 { return y }
	w.overTime = r.bins(min(timeBins, max(2, r.len()/binRows)), itself)
	return w.overTime
}

func (a *analysis) riskiest(w *watchedFeature, smoothing float64) (riskiest []Category) {
	c := w.categories
	type totals struct {
		number, rows int
		n, s, shrunk float64
	}
	all := make([]totals, len(c.keys))
	for row := range a.scoredRows() {
		t := &all[row.categories[w.index]]
		t.rows++
		t.n += row.weight
		t.s += row.weight * a.outcome(row.label)
	}
	for i := range all {
		all[i].number = i
		all[i].shrunk = encoder.Shrink(all[i].n, all[i].s, a.report.Mean, smoothing, 0)
	}
	all = slices.DeleteFunc(all, func(t totals) bool { return t.rows == 0 })
	slices.SortFunc(all, func(t, u totals) int { return cmp.Or(cmp.Compare(u.shrunk, t.shrunk), t.number-u.number) })
	for _, t := range all[:min(len(all), riskiestShown)] {
		riskiest = append(riskiest, Category{c.values(t.number), t.rows, t.s / t.n, t.shrunk})
	}
	return riskiest
}
