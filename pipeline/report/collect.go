package report

import (
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// smoothings are those tried for every mean.
var smoothings = []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000}

// collector keeps what the figures need from each row of a backfill.
type collector struct {
	spec encoder.Spec
	// extended is the spec with features added that tell what the encoder knew. It gives width values,
	// of which the first stride are kept for each row: the spec's own, then the baselines.
	extended      encoder.Spec
	width, stride int
	// watched has an entry for each of the spec's features.
	watched []*watchedFeature
	targets []*scoredTarget
	naive   *naiveEncoder

	// rows has a [collectedRow] for each row. Memory is what it, and each later sort, may hold.
	rows   *spill.Log
	memory int
	row    collectedRow
	record spill.Record
	// from and to are the earliest time and the latest.
	from, to int64
}

// columns is a range of a row's values.
type columns struct{ first, count int }

func (c columns) of(row []float64) []float64 { return row[c.first : c.first+c.count] }

// scoredTarget is one that all features are scored against.
type scoredTarget struct {
	// target is its place in the spec, and slot its place among those scored.
	target, slot int
	baseline     columns
	features     []*scoredFeature
	// mature and immature count the rows that have a label and a weight.
	mature, immature int
}

// scoredFeature is what gets one line in a target's report.
type scoredFeature struct {
	name    string
	watched *watchedFeature
	columns

	predicts bool
	// With a column's support, its sum and prior give its value at any smoothing.
	sums, priors columns
	// penalties has an entry for each of smoothings.
	penalties []penaltyTotals
	scratch   []float64
}

// penaltyTotals is the weighted penalty of the rows whose label is final, and of the others.
type penaltyTotals struct{ mature, immature float64 }

// newCollector takes the places of the targets to score against.
func newCollector(spec encoder.Spec, targets []int, memory int) (*collector, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	naive, err := newNaiveEncoder(spec)
	if err != nil {
		return nil, err
	}
	c := &collector{spec: spec, extended: spec, naive: naive, rows: spill.NewLog(memory), memory: memory, from: encoder.MaxTime, to: encoder.MinTime}
	c.extended.Features = nil
	if c.watched, err = watchFeatures(spec); err != nil {
		return nil, err
	}
	for _, w := range c.watched {
		w.columns = c.add(w.feature)
	}
	for slot, target := range targets {
		c.targets = append(c.targets, &scoredTarget{target: target, slot: slot, baseline: c.add(encoder.Feature{Of: spec.Targets[target].Name})})
	}
	c.stride = c.width
	for _, t := range c.targets {
		for _, w := range c.watched {
			t.features = append(t.features, c.linesOf(w, t.target)...)
		}
	}
	// A hidden feature is not scored, but may be why an expression is constant.
	for _, w := range c.watched {
		if f := w.feature; f.Hidden {
			f.Name = ""
			f.Hidden = false
			w.columns = c.add(f)
		}
	}
	return c, nil
}

// add gives the extended spec a feature, which needs no name.
func (c *collector) add(f encoder.Feature) columns {
	if f.Name == "" {
		f.Name = fmt.Sprintf("\x00%d\x00", c.width) // like no name of the user's
	}
	c.extended.Features = append(c.extended.Features, f)
	added := columns{c.width, len(c.spec.ColumnsOf(f))}
	c.width += added.count
	return added
}

// linesOf returns one for a feature that predicts the target, and otherwise one for each column.
func (c *collector) linesOf(w *watchedFeature, target int) (lines []*scoredFeature) {
	f := w.feature
	if f.Hidden || !f.Kind.Shrinks() || c.spec.TargetOf(f) != target {
		for i, name := range c.spec.ColumnsOf(f) {
			lines = append(lines, &scoredFeature{name: name, watched: w, columns: columns{w.first + i, 1}})
		}
		return lines
	}
	s := &scoredFeature{
		name: f.Name, watched: w, columns: w.columns, predicts: true,
		penalties: make([]penaltyTotals, len(smoothings)), scratch: make([]float64, w.count),
	}
	s.sums = c.add(encoder.Feature{
		Kind: encoder.Sum, By: f.By, ReadBy: f.ReadBy, Of: f.Of, Where: f.Where,
		Window: f.Window, HalfLife: f.HalfLife, ForgetAfter: f.ForgetAfter, Offset: f.Offset,
	})
	f.Name = ""
	f.MinCount = encoder.MaxMagnitude // a mean below its min_count is its prior
	s.priors = c.add(f)
	return []*scoredFeature{s}
}

func (c *collector) visit(row *batch.Row) error {
	r := &c.row
	r.time = row.Event.Time
	r.values = row.Values[:c.stride]
	r.fields = row.Event.Fields
	r.unseen = r.unseen[:0]
	for _, w := range c.watched {
		r.unseen = append(r.unseen, !w.note(row))
	}
	r.labels = r.labels[:0]
	for _, t := range c.targets {
		label := finalLabel{label: row.Labels[t.target], weight: row.Event.Labels[t.target].Weight, mature: row.Mature[t.target]}
		r.labels = append(r.labels, label)
		if label.labelled() {
			t.note(row, label, c.spec.Targets[t.target].Type)
		}
	}
	c.from = min(c.from, r.time)
	c.to = max(c.to, r.time)
	c.record = r.appendTo(c.record[:0])
	if err := c.rows.Add(c.record); err != nil {
		return err
	}
	return c.naive.learn(row)
}

// note counts a row that has a label, and tries each smoothing on it.
func (t *scoredTarget) note(row *batch.Row, label finalLabel, targetType encoder.TargetType) {
	if label.mature {
		t.mature++
	} else {
		t.immature++
	}
	for _, s := range t.features {
		if s.predicts {
			s.trySmoothings(row, label, targetType)
		}
	}
}

func (s *scoredFeature) trySmoothings(row *batch.Row, label finalLabel, targetType encoder.TargetType) {
	n := row.Support[s.first]
	sums := s.sums.of(row.Values)
	priors := s.priors.of(row.Values)
	for i, m := range smoothings {
		for class := range s.scratch {
			s.scratch[class] = encoder.Shrink(n, sums[class], priors[class], m, s.watched.feature.MinCount)
		}
		total := &s.penalties[i].immature
		if label.mature {
			total = &s.penalties[i].mature
		}
		*total += label.weight * penalty(targetType, s.scratch, label.label)
	}
}
