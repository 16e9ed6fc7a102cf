package starter

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

// guessCategory goes by a field's name and values alone.
func (d *draft) guessCategory(f *series) (ok bool, reason string) {
	c := f.column
	seen := fmt.Sprintf("%d%s values", len(c.distinct), choose(len(c.distinct) == c.limit || d.rows > closeRows, " or more", ""))
	if d.rows == 0 {
		seen = choose(c.Logical != "", c.Logical, c.Type)
	}
	// No amount has as many digits as a card's number.
	isCode := c.named(codeWords) || len(c.example) >= 12
	switch {
	case whyNotTried(f) != "":
		return false, whyNotTried(f)
	case !c.hasText && (c.isAmount() || !isCode && (d.rows == 0 || len(c.distinct) > maxLevels)):
		return false, seen + "; whole numbers that may be amounts"
	}
	return true, seen
}

// guessRates keeps a rate for each field that looks like a category.
func (d *draft) guessRates(fields []*series, leaks map[*series]string, why string) {
	chosen := selection{unmeasured: why}
	for _, f := range fields {
		switch ok, reason := d.guessCategory(f); {
		case leaks[f] != "":
			chosen.leaks = append(chosen.leaks, noted(rateBy(f), leaks[f]))
		case ok && len(chosen.kept) < maxFeatures:
			chosen.kept = append(chosen.kept, noted(rateBy(f), reason))
		default:
			chosen.leftOut = append(chosen.leftOut, noted(rateBy(f), choose(ok, fmt.Sprintf("past the first %d", maxFeatures), reason)))
		}
	}
	d.features = chosen
}

// guessActivity keeps the features that need no target.
func (d *draft) guessActivity(ctx context.Context, fields []*series) error {
	amounts := slices.DeleteFunc(slices.Clone(fields), func(f *series) bool { return !f.isAmount || !f.column.named(moneyWords) })
	if d.rows > 0 && len(amounts) > 0 {
		check := d.amountChecker(amounts)
		if err := d.each(ctx, "reading amounts", func(_ int64, values []codec.Value) { check(values) }); err != nil {
			return err
		}
		amounts = slices.DeleteFunc(amounts, func(f *series) bool { return !f.isAmount })
	}
	chosen := selection{unmeasured: "there is no target; name one with --target or --labels"}
	var categories []*series
	for _, f := range fields {
		ok, reason := d.guessCategory(f)
		c := noted(&candidate{kind: encoder.Frequency, by: []*series{f}}, reason)
		if ok && len(categories) < maxFeatures {
			categories = append(categories, f)
			chosen.kept = append(chosen.kept, c)
		} else {
			chosen.leftOut = append(chosen.leftOut, c)
		}
	}
	var windows []time.Duration
	if d.time != nil {
		windows = choose(d.time.hasTimeOfDay || d.rows == 0, []time.Duration{time.Hour, day}, []time.Duration{7 * day})
	}
	for _, entity := range entitiesAmong(categories) {
		chosen.kept = append(chosen.kept, activityOf(entity, amounts, windows)...)
	}
	d.features = chosen
	return nil
}
