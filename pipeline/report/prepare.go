package report

import (
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
)

func (a *analysis) chooseRows() {
	a.report.Scored = a.mature
	a.report.Immature = a.immature
	a.withImmature = a.mature == 0
	if a.withImmature {
		a.report.Scored = a.immature
		a.report.Immature = 0
		a.warn("No event is older than labels.horizon, so all are scored by labels that may yet change.")
	}
	// A further target that no mean estimates is usually an amount, which is indeed known at once.
	isEstimated := a.slot == 0 || slices.ContainsFunc(a.features, func(s *scoredFeature) bool { return s.predicts })
	switch t := a.report.Target; {
	case !a.report.Timed && a.slot == 0:
		a.warn("The config has no event.time, so the rows count as in order of time, each label known before the next row. " +
			"If they are sorted by anything else, these scores mislead.")
	case a.report.Timed && isEstimated && t.Delay == 0 && t.KnownAt == "" && t.Stream == nil:
		a.warn("Each label counts as known as soon as its event happens. If it really comes later, " +
			"even the strictly prior scores are too good: give the target a delay or known_at.")
	}
}

func (a *analysis) counts(row *collectedRow) bool {
	l := row.labels[a.slot]
	return l.labelled() && (l.mature || a.withImmature)
}

// rankLabels orders the rows that count by label. Each sample's y is its place among those rows.
func (a *analysis) rankLabels() ranking {
	counted := func(yield func(*collectedRow) bool) {
		for row := range a.collectedRows() {
			if a.counts(row) && !yield(row) {
				return
			}
		}
	}
	place := -1.0
	return rank(a.work, counted, func(row *collectedRow) sample {
		place++
		return sample{x: row.labels[a.slot].label, y: place, w: row.labels[a.slot].weight}
	})
}

// midRanks has a sample for each row that counts, in their order, with the mid-rank of its label.
func (a *analysis) midRanks(labels ranking) ranking {
	byPlace := func(yield func(sample) bool) {
		for s, run := range labels.tied() {
			if !yield(sample{x: s.y, yRank: run.middle}) {
				return
			}
		}
	}
	return rank(a.work, byPlace, func(s sample) sample { return s })
}

// prepareRows describes the labels, and fills a.scored.
func (a *analysis) prepareRows() error {
	labels := a.rankLabels()
	defer labels.close()
	a.describeLabels(labels)
	var labelRanks *spill.Reader
	if a.targetType == encoder.Continuous {
		ranks := a.midRanks(labels)
		defer ranks.close()
		labelRanks = ranks.samples.NewReader()
	}
	if err := a.naive.freeze(); err != nil {
		return err
	}
	scored := a.newScoredRow()
	for row := range a.collectedRows() {
		// A category is counted even if none of its rows is scored.
		for i, w := range a.watched {
			scored.categories[i] = w.categories.number(row.fields)
		}
		if !a.counts(row) {
			continue
		}
		scored.label = row.labels[a.slot].label
		scored.weight = row.labels[a.slot].weight
		a.weight += scored.weight
		scored.values[strictlyPrior] = row.values
		a.naive.transform(scored.values[naive], row.fields)
		if labelRanks != nil {
			scored.labelRank = a.nextRank(labelRanks)
		}
		a.record = scored.appendTo(a.record[:0])
		a.work.ok(a.scored.Add(a.record))
	}
	return a.work.err
}

func (a *analysis) nextRank(ranks *spill.Reader) float64 {
	var s sample
	if record, ok := a.work.next(ranks); ok {
		s.read(record)
	}
	return s.yRank
}

func (a *analysis) describeLabels(labels ranking) {
	if a.targetType != encoder.Continuous {
		fewest := math.MaxInt
		for run := range labels.ties() {
			a.classes = append(a.classes, run.x)
			if run.count < fewest {
				fewest = run.count
				a.focus = run.x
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
	var sum, weight float64
	for run := range labels.ties() {
		a.labelsVary = run.count < labels.len()
		sum += run.weight * a.outcome(run.x)
		weight += run.weight
	}
	a.report.Mean = sum / weight
}
