package advice

import (
	"fmt"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/finding"
)

// Times looks at an event's own time and its known times. It must come before [ForgetImpossible].
func (w *Watch) Times(ev *encoder.Event) {
	if w.spec.Time != "" {
		w.evidence.times.note(ev.Time)
	}
	for i := range ev.Labels {
		if t := &w.spec.Targets[i]; isImpossible(t, ev, i) {
			w.see(&w.targets[i].earlyKnownAt, 1, func() finding.Finding { return w.impossible(t, ev.Labels[i].KnownAt, ev.Time) })
		}
	}
}

// isImpossible reports whether a label claims to have been known over a year before
// its event. Less can be a date with no hour, or a fact that did come first.
func isImpossible(t *encoder.Target, ev *encoder.Event, target int) bool {
	return t.KnownAt != "" && ev.Labels[target].KnownAt < ev.Time-year
}

// ForgetImpossible makes a label never known if its known time cannot be true, and
// reports whether there was one. The encoder would raise that time to the event's,
// and so leak the label. Spared has a bit for each target to leave as it is.
func ForgetImpossible(spec *encoder.Spec, ev *encoder.Event, spared uint64) (found bool) {
	for i := range ev.Labels {
		if isImpossible(&spec.Targets[i], ev, i) && spared&(1<<i) == 0 {
			ev.Labels[i].KnownAt = encoder.Never
			found = true
		}
	}
	return found
}

func (w *Watch) impossible(t *encoder.Target, known, event int64) finding.Finding {
	name := derivedName(t.KnownAt, "known")
	field := expr.FieldSource(t.KnownAt)
	cure := w.eventField(t.KnownAt).unitCure(known)
	switch {
	case cure != "":
	case known < year:
		cure = fmt.Sprintf("if that stands for no time, say so with %s and known_at: %s",
			definition("fields", name, fmt.Sprintf("seconds(%s) > %d ? %[1]s : null", field, year/second)), name)
	case w.spec.Time != "":
		cure = fmt.Sprintf("correct it, or if the label was known by its event, say so with %s and known_at: %s",
			definition("fields", name, fmt.Sprintf("seconds(%s) < seconds(%s) ? %[2]s : %[1]s", field, expr.FieldSource(w.spec.Time))), name)
	default:
		cure = "correct it, or if the events are older than their Kafka timestamps, name their own time in event.time"
	}
	return finding.Finding{
		Kind: finding.EarlyKnownAt, Subject: t.Name, Noun: "event", Cure: cure,
		Problem: fmt.Sprintf("known_at of target %s, the field %s, is over a year before its event, so the label is taken as never known", t.Name, t.KnownAt),
		Example: fmt.Sprintf("%s for an event of %s, at %s", TimeText(known), TimeText(event), w.place()),
	}
}

// Label looks at a record of a target's label stream.
func (w *Watch) Label(target int, a *encoder.Arrival) {
	w.labelID(target, a.ID)
	t := &w.spec.Targets[target]
	if t.Stream.Time == "" || a.Time >= year {
		return
	}
	// Whether this is a mistake depends on the events. [Evidence.Findings] decides.
	w.see(&w.targets[target].labelUnit, 1, func() finding.Finding {
		cure := w.labelField(t).unitCure(a.Time)
		if cure == "" {
			cure = fmt.Sprintf("correct them, or leave them out with labels.where: 'seconds(%s) > %d'", expr.FieldSource(t.Stream.Time), year/second)
		}
		return finding.Finding{
			Kind: finding.LabelTimeUnit, Subject: t.Name, Noun: "label", Cure: cure,
			Problem: fmt.Sprintf("labels of target %s are dated 1970 or before and the events are not, as if %s were in another unit; "+
				"they match nothing, or are known too soon", t.Name, t.Stream.Time),
			Example: fmt.Sprintf("%s at %s", TimeText(a.Time), w.place()),
		}
	})
}

// LabelWithoutEvents looks at a label whose events are not at hand. Its time is judged as an event's is.
func (w *Watch) LabelWithoutEvents(target int, a *encoder.Arrival) {
	if t := &w.spec.Targets[target]; t.Stream.Time != "" {
		w.evidence.times.field = w.labelField(t)
		w.evidence.times.note(a.Time)
	}
}

// RepeatedHour counts a record that has such a time. The zero Repeat is none.
func (w *Watch) RepeatedHour(r codec.Repeat) {
	if r.Zone == nil {
		return
	}
	if w.repeats[r.Field] == nil {
		w.repeats[r.Field] = new(sighting)
	}
	w.see(w.repeats[r.Field], 1, func() finding.Finding {
		return finding.Finding{
			Kind: finding.RepeatedHour, Subject: r.Field, Noun: "record",
			Problem: fmt.Sprintf("field %s has local times that the clocks of %v showed twice, so records may be put in the wrong order, "+
				"and see labels from their future", r.Field, r.Zone),
			Example: fmt.Sprintf("%s at %s", time.UnixMicro(r.Time).In(r.Zone).Format(time.DateTime), w.place()),
			Cure:    "export the times in UTC, or with their offset",
		}
	})
}
