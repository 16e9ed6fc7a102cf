package starter

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/stepwise"
)

// These bound the candidates, and so the time that init takes.
const (
	mostRates    = 100
	mostPaired   = 7
	mostEntities = 4
	mostPartners = 2
	mostAmounts  = 2
)

// defaultSmoothing is that of a mean in a config that names none.
const defaultSmoothing = 10

// candidate is a feature that may be worth having.
type candidate struct {
	// An Avg stands for the ratio of the event's own field to that.
	kind             encoder.Kind
	by               []*series
	field            *series
	window, halfLife time.Duration

	// values has the scored rows' for each of the feature's columns.
	values [][]float64
	input  stepwise.Input
	gain   stepwise.Gain
	// note is the evidence for or against it.
	note string
}

func rateBy(fields ...*series) *candidate { return &candidate{kind: encoder.Mean, by: fields} }

func (c *candidate) isRate() bool { return c.kind == encoder.Mean }

func (c *candidate) isRatio() bool { return c.kind == encoder.Avg }

// levels is how many values the field was seen to have.
func (f *series) levels() int {
	if f.column == nil {
		return 24
	}
	return len(f.column.distinct)
}

// pairRates has a rate for each two of some fields.
func pairRates(fields []*series) (candidates []*candidate) {
	for i, a := range fields {
		for _, b := range fields[i+1:] {
			candidates = append(candidates, rateBy(a, b))
		}
	}
	return candidates
}

func recentRate(halfLife time.Duration, fields ...*series) *candidate {
	return &candidate{kind: encoder.Mean, by: fields, halfLife: halfLife}
}

// entitiesAmong returns the categories that are likeliest to be someone or something with a history, such as a card.
func entitiesAmong(categories []*series) []*series {
	entities := slices.DeleteFunc(slices.Clone(categories), func(f *series) bool {
		return f.column == nil || f.levels() <= maxLevels && !f.column.named(entityWords)
	})
	slices.SortStableFunc(entities, func(a, b *series) int { return cmp.Compare(b.levels(), a.levels()) })
	byMerit(entities, func(f *series) []bool { return []bool{f.column.named(entityWords) && f.levels() > maxLevels} })
	return entities[:min(len(entities), mostEntities)]
}

// activityOf has the features of an entity that need no label: its velocities, its last event and its usual amounts.
func activityOf(entity *series, amounts []*series, windows []time.Duration) (candidates []*candidate) {
	by := []*series{entity}
	for _, window := range windows {
		candidates = append(candidates, &candidate{kind: encoder.Count, by: by, window: window})
	}
	if len(windows) > 0 {
		candidates = append(candidates, &candidate{kind: encoder.SinceLast, by: by})
	}
	for _, amount := range amounts {
		candidates = append(candidates, &candidate{kind: encoder.Avg, by: by, field: amount})
	}
	return candidates
}

// distinctCounts counts, for an entity, the values of the first few other fields.
func distinctCounts(entity *series, others []*series, window time.Duration) (candidates []*candidate) {
	for _, other := range others {
		if other != entity && len(candidates) < mostPartners {
			candidates = append(candidates, &candidate{kind: encoder.Distinct, by: []*series{entity}, field: other, window: window})
		}
	}
	return candidates
}
