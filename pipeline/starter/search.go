package starter

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

const (
	mostKept = 20
	// A feature must save leastShare of the loss, with leastSteadiness, and with so much evidence
	// that among all those tried a useless one has it with at most falseAlarms' chance.
	leastShare, leastSteadiness, falseAlarms = 0.002, 2, 0.01
)

// search chooses features one at a time, each for what it adds to those before it.
type search struct {
	*sample
	*scorer
	progress func(stage string, done, total int64)
	// windows has none if the rows have only an order.
	windows []time.Duration
	// timely is false if nothing says when labels are known.
	timely bool

	kept []*candidate
	// singles has the rate of each category that was tried.
	singles []*candidate
	// leaks has the reason for each field that is not to be used.
	leaks map[*series]string
	tried int
}

func (s *search) run(ctx context.Context, categories []*series) error {
	const stages = 3
	s.progress("measuring", 0, stages)
	if err := s.trySingles(ctx, categories); err != nil {
		return err
	}
	s.progress("measuring", 1, stages)
	categories = slices.DeleteFunc(slices.Clone(categories), func(f *series) bool { return s.leaks[f] != "" })
	further := s.furtherCandidates(categories)
	if err := s.prepare(ctx, further); err != nil {
		return err
	}
	s.progress("measuring", 2, stages)
	return s.keepBest(ctx, further)
}

// trySingles comes first, so that a pair is kept only for what its two fields do not tell apart.
func (s *search) trySingles(ctx context.Context, categories []*series) error {
	overall := rateBy()
	for _, f := range categories {
		s.singles = append(s.singles, rateBy(f))
	}
	if err := s.encode(ctx, s.target, append([]*candidate{overall}, s.singles...)); err != nil {
		return err
	}
	s.prior = overall.values
	s.singles = slices.DeleteFunc(s.singles, func(c *candidate) bool {
		strength := s.strength(c.values)
		c.note = s.describe(strength)
		c.input = s.rateInput(c.values)
		if strength >= tooStrong {
			s.leaks[c.by[0]] = "its rate has " + c.note
		}
		return strength >= tooStrong
	})
	// The user's model will have the amounts themselves, so a ratio must tell more than they do.
	for _, f := range s.amounts() {
		s.model.Add(s.numberInput(s.numbersOf(f)))
	}
	// Any field's count follows the traffic as a whole, and its recent rate that of all events. Those must take the credit first.
	var shared []*candidate
	for _, halfLife := range s.halfLives() {
		shared = append(shared, recentRate(halfLife))
	}
	for _, window := range s.windows {
		shared = append(shared, &candidate{kind: encoder.Count, window: window})
	}
	if err := s.prepare(ctx, shared); err != nil {
		return err
	}
	return s.keepBest(ctx, slices.Concat(s.singles, shared))
}

// halfLives has none if labels are taken as known at once. The newest would then seem to tell the most, and are just those that a live run lacks.
func (s *search) halfLives() []time.Duration { return choose(s.timely, s.windows, nil) }

func (s *search) amounts() []*series {
	return slices.DeleteFunc(slices.Clone(s.series), func(f *series) bool { return !f.isAmount || s.leaks[f] != "" })
}

func (s *search) furtherCandidates(categories []*series) []*candidate {
	// Fields that tell something go first. Two that tell nothing alone may do so together, if their pairs repeat.
	var paired []*series
	for _, c := range s.kept {
		paired = append(paired, c.by...)
	}
	paired = paired[:min(len(paired), mostPaired-2)]
	for _, f := range slices.SortedStableFunc(slices.Values(categories), func(a, b *series) int { return a.levels() - b.levels() }) {
		if len(paired) < mostPaired && !slices.Contains(paired, f) {
			paired = append(paired, f)
		}
	}
	further := pairRates(paired)

	for _, halfLife := range s.halfLives()[:min(2, len(s.halfLives()))] {
		for _, f := range paired {
			further = append(further, recentRate(halfLife, f))
		}
	}
	// A stretch that was widened for rare labels costs more for each entity, and could not tell many apart.
	entities := entitiesAmong(categories)
	entities = entities[:min(len(entities), choose(len(s.rows)-s.stretch > 2*stretchRows, mostEntities/2, mostEntities))]
	others := slices.DeleteFunc(slices.Clone(paired), func(f *series) bool { return f.column == nil || slices.Contains(entities, f) })
	for i, entity := range entities {
		further = append(further, activityOf(entity, s.amounts(), s.windows)...)
		// A distinct count costs as much as five other features.
		if len(s.windows) > 0 && i < mostEntities/2 {
			further = append(further, distinctCounts(entity, slices.Concat(entities, others), s.windows[len(s.windows)/2])...)
		}
	}
	return further
}

func (s *search) prepare(ctx context.Context, candidates []*candidate) error {
	if err := s.encode(ctx, s.target, candidates); err != nil {
		return err
	}
	for _, c := range candidates {
		if c.isRate() {
			c.input = s.rateInput(c.values)
		} else {
			c.input = s.numberInput(c.values[0])
		}
	}
	return nil
}

// keepBest adds candidates for as long as one adds something. What a candidate adds seldom
// grows as the model does, so only the best by its last figure is measured again.
func (s *search) keepBest(ctx context.Context, candidates []*candidate) error {
	s.tried += len(candidates)
	leastEvidence := math.Log(float64(s.tried) / falseAlarms)
	measuredAt := map[*candidate]int{}
	for _, c := range candidates {
		c.gain = s.model.Try(c.input)
		measuredAt[c] = len(s.kept)
	}
	for open := slices.Clone(candidates); len(open) > 0 && len(s.kept) < mostKept && ctx.Err() == nil; {
		best := slices.MaxFunc(open, func(a, b *candidate) int { return cmp.Compare(a.gain.Share, b.gain.Share) })
		if best.gain.Share < leastShare/2 {
			break
		}
		if measuredAt[best] < len(s.kept) {
			best.gain = s.model.Try(best.input)
			measuredAt[best] = len(s.kept)
			continue
		}
		open = slices.DeleteFunc(open, func(c *candidate) bool { return c == best })
		if best.gain.Share >= leastShare && best.gain.Evidence >= leastEvidence && best.gain.Steadiness >= leastSteadiness {
			best.note = fmt.Sprintf("%s; saves %.1f%%", s.describe(s.strength(best.values)), 100*best.gain.Share)
			s.kept = append(s.kept, best)
			s.model.Add(best.input)
		}
	}
	return ctx.Err()
}

// needPromptLabels measures the rates that were kept once more, with labels that come late.
// It notes the result, and returns those that lose most of their strength.
func (s *search) needPromptLabels(ctx context.Context, delay time.Duration) (fragile []*candidate, err error) {
	rates := slices.DeleteFunc(slices.Clone(s.kept), func(c *candidate) bool { return !c.isRate() })
	var delayed []*candidate
	for _, c := range rates {
		delayed = append(delayed, rateBy(c.by...))
	}
	target := s.target
	target.Delay = delay
	if err := s.encode(ctx, target, delayed); err != nil {
		return nil, err
	}
	for i, c := range rates {
		if strength := s.strength(delayed[i].values); strength < s.strength(c.values)/2 {
			c.note += fmt.Sprintf("; %s if labels take %s", s.describe(strength), duration(delay))
			fragile = append(fragile, c)
		}
	}
	return fragile, nil
}
