package report

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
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

// analysis turns what was collected into a report.
type analysis struct {
	*collector
	report     *Report
	targetType encoder.TargetType
	// scored lists the rows that count, and weight is their total.
	scored       []int
	weight       float64
	withImmature bool
	// classes are the labels to find one against the rest, and focus the one that is plotted.
	classes    []float64
	focus      float64
	labelRanks map[float64]float64
	samples    []sample
}

func (c *collector) analyse(ctx context.Context, progress func(string, int64, int64)) (*Report, error) {
	target := c.spec.Targets[c.target]
	target.Type = cmp.Or(target.Type, encoder.Binary)
	r := &Report{Target: target, Timed: c.spec.Time != "", Rows: len(c.times)}
	a := &analysis{collector: c, report: r, targetType: target.Type}
	a.chooseRows()
	if len(a.scored) == 0 {
		return nil, fmt.Errorf("no row has a label for target %s, with a weight above 0, so there is nothing to score against", target.Name)
	}
	r.From = slices.Min(c.times)
	r.To = slices.Max(c.times)
	a.describeLabels()
	r.Baseline = a.loss(c.values, c.baseline)
	naive, err := c.naive.values(ctx)
	if err != nil {
		return nil, err
	}
	for i, s := range c.features {
		if progress != nil {
			progress("scoring", int64(i), int64(len(c.features)))
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		r.Features = append(r.Features, a.feature(s, naive))
	}
	return r, nil
}

func (a *analysis) warn(format string, args ...any) {
	a.report.Warnings = append(a.report.Warnings, fmt.Sprintf(format, args...))
}

func (a *analysis) chooseRows() {
	var immature []int
	for row, label := range a.labels {
		switch {
		case math.IsNaN(label) || a.weights[row] == 0:
		case a.mature[row]:
			a.scored = append(a.scored, row)
		default:
			immature = append(immature, row)
		}
	}
	a.withImmature = len(a.scored) == 0
	if a.withImmature {
		a.scored = immature
		immature = nil
		a.warn("No event is older than labels.horizon, so all are scored by labels that may yet change.")
	}
	a.report.Scored = len(a.scored)
	a.report.Immature = len(immature)
	for _, row := range a.scored {
		a.weight += a.weights[row]
	}
	switch t := a.report.Target; {
	case !a.report.Timed:
		a.warn("The config has no event.time, so the rows count as in order of time, each label known before the next row. " +
			"If they are sorted by anything else, these scores mislead.")
	case t.Delay == 0 && t.KnownAt == "" && t.Stream == nil:
		a.warn("Each label counts as known as soon as its event happens. If it really comes later, " +
			"even the strictly prior scores are too good: give the target a delay or known_at.")
	}
}

func (a *analysis) describeLabels() {
	labels := a.ranked(func(row int) float64 { return a.labels[row] })
	if a.targetType == encoder.Continuous {
		a.labelRanks = map[float64]float64{}
		for run, middle := range labels.ties() {
			a.labelRanks[run[0].x] = middle
		}
	} else {
		fewest := math.MaxInt
		for run := range labels.ties() {
			a.classes = append(a.classes, run[0].x)
			if len(run) < fewest {
				fewest = len(run)
				a.focus = run[0].x
			}
		}
		if len(a.classes) == 1 {
			a.warn("All the scored rows have the same label, so there is no AUC.")
		} else if fewest < fewLabels {
			a.warn("The rarest label is in only %d of the scored rows, so the scores owe much to chance.", fewest)
		}
	}
	switch a.targetType {
	case encoder.Binary:
		a.classes = []float64{1}
		a.focus = 1
	case encoder.Multiclass:
		a.report.Class = a.report.Target.Classes[int(a.focus)]
	}
	a.report.Mean = labels.bins(1, a.outcome)[0].Y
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

// ranked orders the scored rows by a value. The next call reuses the result.
func (a *analysis) ranked(value func(row int) float64) ranking {
	a.samples = a.samples[:0]
	for _, row := range a.scored {
		a.samples = append(a.samples, sample{value(row), a.labels[row], a.weights[row]})
	}
	return rank(a.samples)
}

// valuesOf returns one row of a table of values.
func (a *analysis) valuesOf(values []float64, row int) []float64 {
	return values[row*(len(values)/len(a.times)):]
}

func (a *analysis) loss(values []float64, at columns) float64 {
	total := 0.0
	for _, row := range a.scored {
		total += a.weights[row] * penalty(a.targetType, at.of(a.valuesOf(values, row)), a.labels[row])
	}
	return lossOf(a.targetType, total/a.weight)
}

func (a *analysis) feature(s *scoredFeature, naive []float64) Feature {
	f := Feature{
		Name: s.name, Spec: s.feature, Predicts: s.predicts, Categories: len(s.categories.keys), RiskSmoothing: riskSmoothing,
		Prior: a.score(s, a.values, s.columns), Naive: Score{Rank: math.NaN(), Loss: math.NaN()},
	}
	if at, ok := a.naive.columnsOf(a.spec.Columns()[s.first], s.count); ok {
		f.Naive = a.score(s, naive, at)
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
	f.Unseen, f.UnseenOverTime = a.unseen(s)
	f.Riskiest = a.riskiest(s.categories, f.RiskSmoothing)
	return f
}

func (a *analysis) score(s *scoredFeature, values []float64, at columns) Score {
	score := Score{Loss: math.NaN()}
	if s.predicts {
		score.Loss = a.loss(values, at)
	}
	// A mean or a weight of evidence that runs against its own target is simply
	// bad. A count that does is as useful as one that runs with it.
	directed := s.predicts || s.feature.Kind.FollowsLabel() && a.spec.TargetOf(s.feature) == a.target
	column := func(i int) ranking {
		return a.ranked(func(row int) float64 { return nullFirst(a.valuesOf(values, row)[at.first+i]) })
	}
	bins := min(calibrationBins, max(2, len(a.scored)/binRows))
	r := column(0)
	if a.targetType == encoder.Continuous {
		score.Rank = r.spearman(a.labelRanks)
		score.Calibration = r.withoutNulls().bins(bins, a.outcome)
		if !directed && score.Rank < 0 {
			score.Rank = -score.Rank
			score.Inverse = true
		}
		return score
	}
	for _, class := range a.classes {
		if s.count > 1 && class > 0 {
			r = column(int(class))
		}
		auc := r.auc(class)
		if !directed && auc < 0.5 {
			auc = 1 - auc
			score.Inverse = a.targetType == encoder.Binary
		}
		score.Rank += auc / float64(len(a.classes))
		if class == a.focus {
			score.Calibration = r.withoutNulls().bins(bins, a.outcome)
		}
	}
	return score
}

func (a *analysis) unseen(s *scoredFeature) (share float64, overTime []Point) {
	a.samples = a.samples[:0]
	for row, unseen := range s.unseen {
		event := sample{x: float64(a.times[row]), w: 1}
		if unseen {
			event.y = 1
		}
		a.samples = append(a.samples, event)
	}
	r := rank(a.samples)
	itself := func(y float64) float64 { return y }
	return r.bins(1, itself)[0].Y, r.bins(min(timeBins, max(2, len(r)/binRows)), itself)
}

func (a *analysis) riskiest(c *categories, smoothing float64) (riskiest []Category) {
	type totals struct {
		number, rows int
		n, s, shrunk float64
	}
	all := make([]totals, len(c.keys))
	for _, row := range a.scored {
		t := &all[c.ofRow[row]]
		t.rows++
		t.n += a.weights[row]
		t.s += a.weights[row] * a.outcome(a.labels[row])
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
