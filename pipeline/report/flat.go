package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// This file says why a feature tells nothing. It needs the categories to have been numbered.

// whyFlat is a sentence if some of a feature's columns are constant, null or only the prior, and otherwise empty.
func (c *collector) whyFlat(name string, w *watchedFeature, at columns) string {
	symptom, cause := c.diagnose(w, at)
	if cause == "" {
		return ""
	}
	return fmt.Sprintf("%s is %s: %s.", shown(name), symptom, cause)
}

// diagnose returns no cause for columns that vary as they should.
func (c *collector) diagnose(w *watchedFeature, at columns) (symptom, cause string) {
	all := w.all[at.first-w.first:][:at.count]
	informed := w.informed[at.first-w.first:][:at.count]
	constant := !slices.ContainsFunc(all, func(s spread) bool { return !s.constant() })
	steady := !slices.ContainsFunc(informed, func(s spread) bool { return s.varies })
	symptom = "only its prior"
	if constant {
		symptom = "always " + valueOf(all)
	}
	switch f := w.feature; {
	case w.operands != nil:
		cause = c.flatOperand(w.operands)
		if constant {
			return symptom, cmp.Or(cause, "its expression gave nothing else; check its conditions, and whether it divides by 0")
		}
	case w.mostSupport == 0:
		return symptom, c.whyNoHistory(w)
	case w.mostSupport < f.MinCount:
		return symptom, fmt.Sprintf("no category reached min_count %g, as the most that one had is %.4g; lower it", f.MinCount, w.mostSupport)
	default:
		cause = c.whySteady(w, at)
		if constant {
			return symptom, cmp.Or(cause, "the history of every category gave that value")
		}
	}
	if !steady {
		return "", ""
	}
	return valueOf(informed) + " in every row that has anything to go on", cause
}

// valueOf spells the value of columns that do not vary.
func valueOf(columns []spread) string {
	switch {
	case len(columns) > 1:
		return "the same"
	case columns[0].values == 0:
		return "null"
	}
	return compact(columns[0].first)
}

// flatOperand names the first of an expression's operands that is always null, or else one that is flat.
func (c *collector) flatOperand(o *operands) (cause string) {
	for i, s := range o.spreads {
		if s.values == 0 {
			return fmt.Sprintf("it reads %s, which is missing in every row; check that the input fills it in", shown(o.inputs[i]))
		}
		if s.constant() {
			cause = cmp.Or(cause, fmt.Sprintf("it reads %s, which is the same in every row", shown(o.inputs[i])))
		}
	}
	for _, read := range o.columns {
		symptom, why := c.diagnose(read.watched, columns{read.watched.first + read.column, 1})
		if why == "" {
			continue
		}
		reads := fmt.Sprintf("it reads %s, which is %s, because %s", shown(read.watched.names[read.column]), symptom, why)
		if read.watched.all[read.column].values == 0 {
			return reads
		}
		cause = cmp.Or(cause, reads)
	}
	return cause
}

// whyNoHistory is for a feature whose n was 0 in every row.
func (c *collector) whyNoHistory(w *watchedFeature) string {
	f := w.feature
	l := w.lessons
	by := shown(strings.Join(f.By, ", "))
	switch {
	case l.passed == 0:
		return fmt.Sprintf("its where (%s) holds in no row; check its spelling and letter case against the data", shown(f.Where))
	case l.taught.values == 0:
		return nothingToLearn(w)
	case c.from == c.to && !f.SeesTies:
		return "all rows have the same time, and a row sees only what is known strictly before it; check event.time"
	case l.firstKnown >= c.to-f.Offset.Microseconds() && waitOf(w) != "":
		span := cmp.Or(duration(time.Duration(min(c.to-c.from, math.MaxInt64/1000))*time.Microsecond), "0s")
		return fmt.Sprintf("with %s, nothing is known before the last row, and the rows span only %s; use a longer history, or check the unit of times", waitOf(w), span)
	case len(f.ReadBy) > 0 && ageOf(w) == "":
		return fmt.Sprintf("no row's %s was among the values of %s known before it; check that read_by and by hold the same things", shown(strings.Join(f.ReadBy, ", ")), by)
	case len(f.ReadBy) == 0 && int64(len(w.categories.keys)) == c.rows.Count():
		return fmt.Sprintf("every row has a different %s, so no category comes twice; use a field that repeats", by)
	case ageOf(w) != "":
		return fmt.Sprintf("no row's category had anything known within %s before it; lengthen that", ageOf(w))
	case l.target != nil:
		return fmt.Sprintf("no category came again after a label of %s was known for it; use a longer history, or check when labels are known", shown(l.target.Name))
	}
	return "no category came again at a later time than a row that it could learn from; use a longer history, or a field that repeats more"
}

func nothingToLearn(w *watchedFeature) string {
	f := w.feature
	rows := "row"
	if f.Where != "" {
		rows = "row that meets its where"
	}
	switch t := w.lessons.target; {
	case t == nil:
		return fmt.Sprintf("field %s is missing in every %s; check that the input fills it in", shown(f.Field), rows)
	case f.Label != nil:
		return fmt.Sprintf("no %s has the label %g of %s; check the feature's label", rows, *f.Label, shown(t.Name))
	case t.Stream != nil:
		return fmt.Sprintf("no %s was joined by a label of %s, or got its default; check labels.id and the labels' times", rows, shown(t.Name))
	default:
		return fmt.Sprintf("no %s has a label of %s with a weight above 0; check that the input fills in %s", rows, shown(t.Name), shown(t.Field))
	}
}

// waitOf names the settings that put off what a feature learns.
func waitOf(w *watchedFeature) string {
	var waits []string
	if t := w.lessons.target; t != nil && t.Delay > 0 {
		waits = append(waits, "a delay of "+duration(t.Delay))
	}
	if t := w.lessons.target; t != nil && t.KnownAt != "" {
		waits = append(waits, "labels known at "+shown(t.KnownAt))
	}
	if w.feature.Offset > 0 {
		waits = append(waits, "an offset of "+duration(w.feature.Offset))
	}
	return strings.Join(waits, " and ")
}

// ageOf names the setting by which a feature forgets, if any.
func ageOf(w *watchedFeature) string {
	switch f := w.feature; {
	case f.Window > 0:
		return "the window of " + duration(f.Window)
	case f.ForgetAfter > 0:
		return "the forget_after of " + duration(f.ForgetAfter)
	}
	return ""
}

// whySteady is a reason, if one is known, for which all rows with history might get one value.
func (c *collector) whySteady(w *watchedFeature, at columns) string {
	f := w.feature
	l := w.lessons
	column := w.informed[at.first-w.first]
	switch readsValues := f.Kind.NeedsTarget(); {
	case at.count < w.count && column.first == 0:
		return "that class was in no row's history"
	case readsValues && !l.taught.varies && l.target != nil:
		return fmt.Sprintf("all the labels of %s that it learns from are the same", shown(l.target.Name))
	case readsValues && !l.taught.varies:
		return fmt.Sprintf("field %s is %s in all the rows that it learns from", shown(f.Field), compact(l.taught.first))
	case len(f.By) == 0 || len(w.categories.keys) > 1:
		return ""
	case strings.Join(w.categories.values(0), "") == "":
		return fmt.Sprintf("%s is missing in every row, so there is one category; check that the input fills it in", shown(strings.Join(f.ReadFields(), ", ")))
	}
	return fmt.Sprintf("%s is the same in every row, so there is one category", shown(strings.Join(f.ReadFields(), ", ")))
}
