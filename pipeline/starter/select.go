package starter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamenc/streamenc/internal/expr"
)

const (
	// maxFeatures bounds the features that are guessed, and also the comments on the fields left out.
	maxFeatures = 50
	// maxLevels is the most distinct whole numbers that are guessed to be categories, whatever their field's name.
	maxLevels = 24
	// leastRows is the fewest to measure on. With fewer, a useful feature would be dropped for lack of evidence.
	leastRows = 2000
)

// selection is the features of a config, and what became of the other fields.
type selection struct {
	kept, leftOut []*candidate
	// leaks has a rate for each field that predicts too well.
	leaks []*candidate
	// fragile has those that are kept, but are of little use unless labels come at once.
	fragile []*candidate
	// unmeasured says why the features are only guessed. If it is empty, the figures below are set.
	unmeasured          string
	tried, rows, judged int
}

// findFeatures measures features if it can, and otherwise guesses.
func (d *draft) findFeatures(ctx context.Context) error {
	fields := d.describingFields()
	switch {
	case d.label.targetType == "":
		return d.guessActivity(ctx, fields)
	case d.rows == 0 || d.stream != nil && d.stream.rows == 0:
		d.guessRates(fields, nil, "a schema has no rows")
		return nil
	}
	s, err := d.takeSample(ctx, fields)
	if err != nil {
		return err
	}
	if s == nil {
		d.guessRates(fields, nil, "no event has a label")
		return nil
	}
	search := &search{sample: s, progress: d.progress, timely: !d.assumesLabelsAtOnce(), leaks: map[*series]string{}}
	if len(s.scored) >= 2*leastTelling {
		search.scorer = newScorer(s)
	}
	canJudge := search.scorer != nil && search.model.CanJudge()
	for _, f := range fields {
		search.leaks[f] = s.givesAway(f, choose(canJudge, search.scorer, nil))
	}
	switch {
	case d.rows < leastRows:
		d.guessRates(fields, search.leaks, fmt.Sprintf("that takes %d rows", leastRows))
	case d.time != nil && s.rows[s.stretch].time == s.rows[len(s.rows)-1].time && s.stretch == 0:
		d.guessRates(fields, search.leaks, "all events have the same time, so none sees another")
	case d.time != nil && d.options.Delay > 0 && d.options.Delay.Microseconds() >= d.time.to-d.time.from:
		d.guessRates(fields, search.leaks, "the rows span less than the delay, so no label is known in time; use a longer history")
	case !canJudge:
		d.guessRates(fields, search.leaks, "too few labels differ from those around them; that takes about 100 of the rarer kind, spread over time")
	default:
		return d.measure(ctx, search, fields)
	}
	return nil
}

// describingFields has a series, with no values yet, for each column that has no other part in the config.
func (d *draft) describingFields() (fields []*series) {
	for _, c := range d.usable() {
		if !d.isTime(c) && c != d.id && c != d.labelAt && (d.stream == nil || !d.stream.amongEvents || c.Name != d.stream.time.Name) {
			fields = append(fields, &series{name: c.Name, column: c})
		}
	}
	amounts := slices.DeleteFunc(slices.Clone(fields), func(f *series) bool {
		c := f.column
		return !c.isAmount() || d.rows > 0 && f.levels() <= maxLevels || c.hasNegatives && !c.named(moneyWords)
	})
	byMerit(amounts, func(f *series) []bool { return []bool{f.column.named(moneyWords), f.column.named(measureWords)} })
	for _, f := range amounts[:min(len(amounts), mostAmounts)] {
		f.isAmount = true
	}
	return fields
}

// takeSample returns nil if no row has a label.
func (d *draft) takeSample(ctx context.Context, fields []*series) (*sample, error) {
	c, err := d.render()
	if err != nil {
		return nil, err
	}
	events, err := d.newEventReader(c)
	if err != nil {
		return nil, err
	}
	plan, err := d.planSample(ctx, events, len(fields))
	if err != nil || plan == nil {
		return nil, err
	}
	return d.readSample(ctx, events, plan, fields)
}

func (d *draft) measure(ctx context.Context, s *search, fields []*series) error {
	categories := slices.DeleteFunc(slices.Clone(fields), func(f *series) bool { return whyNotTried(f) != "" || s.leaks[f] != "" })
	byMerit(categories, func(f *series) []bool { return []bool{f.column.hasText || f.column.named(codeWords)} })
	categories = categories[:min(len(categories), mostRates)]
	var hours *series
	if t := d.time; t != nil && t.hasTimeOfDay && t.to-t.from >= 3*day.Microseconds() {
		zone, err := time.LoadLocation(t.options.Zone)
		if err != nil {
			return err
		}
		hours = s.addHours(zone)
		categories = append(categories, hours)
	}
	if d.time != nil {
		s.windows = s.fittingWindows()
	}
	if err := s.run(ctx, categories); err != nil {
		return err
	}
	chosen := selection{kept: s.kept, tried: s.tried, rows: len(s.rows) - s.stretch, judged: len(s.scored) - s.model.FirstJudged()}
	if !s.timely && len(s.windows) > 0 {
		var err error
		chosen.fragile, err = s.needPromptLabels(ctx, slices.Max(s.windows))
		if err != nil {
			return err
		}
	}
	if hours != nil && slices.ContainsFunc(s.kept, func(c *candidate) bool { return slices.Contains(c.by, hours) }) {
		hours.name = d.derive(hours.name, "hour("+expr.FieldSource(d.time.field)+")")
	}
	for _, f := range fields {
		single := slices.IndexFunc(s.singles, func(c *candidate) bool { return c.by[0] == f })
		switch {
		case s.leaks[f] != "":
			chosen.leaks = append(chosen.leaks, noted(rateBy(f), s.leaks[f]))
		case single < 0:
			chosen.leftOut = append(chosen.leftOut, noted(rateBy(f), choose(whyNotTried(f) != "", whyNotTried(f), fmt.Sprintf("past the first %d", mostRates))))
		case !slices.Contains(s.kept, s.singles[single]):
			chosen.leftOut = append(chosen.leftOut, noted(rateBy(f), s.singles[single].note+choose(len(s.kept) < mostKept, "; adds nothing", "; others add more")))
		}
	}
	d.features = chosen
	return nil
}

func noted(c *candidate, note string) *candidate {
	c.note = note
	return c
}

// whyNotTried says why a field is no category, whatever the labels say, or returns "".
func whyNotTried(f *series) string {
	switch c := f.column; {
	case c.asTime() != nil:
		return "times"
	case c.filled+c.missing > 0 && len(c.distinct) < 2, c.Type == "null":
		return "never varies"
	case c.hasFractions && !c.hasText:
		return "numbers with fractions"
	case c.mostlyUnique():
		return "hardly any value repeats"
	case c.isAmount() && f.levels() > maxLevels:
		return "amounts"
	}
	return ""
}
