package advice

import (
	"cmp"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/cell"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/finding"
)

// Unmatched is a label that no event took, and what is known of why.
type Unmatched struct {
	Target int
	// ID is empty if the label has none, or if LongID says that it cannot be shown.
	ID     []byte
	LongID bool
	// EventTime is that of the nearest event with the id, or [encoder.Never] if none is known.
	Time, EventTime int64
	// Searched means that all events have been searched for the id.
	Searched bool
}

type cause int

const (
	noID cause = iota
	unknownID
	notOpen
	tooEarly
	pastHorizon
	causes
)

func (u *Unmatched) cause() cause {
	switch {
	case len(u.ID) == 0 && !u.LongID:
		return noID
	case u.EventTime == encoder.Never && u.Searched:
		return unknownID
	case u.EventTime == encoder.Never:
		return notOpen
	case u.Time < u.EventTime:
		return tooEarly
	}
	return pastHorizon
}

// Why gives the cause in words, for a dead letter or a file of rejects. It is empty if nothing is known.
func (w *Watch) Why(u *Unmatched) string {
	t := &w.spec.Targets[u.Target]
	switch u.cause() {
	case noID:
		return fmt.Sprintf("no id: this label of %s has no %s", t.Name, t.Stream.ID)
	case unknownID:
		return fmt.Sprintf("unknown id: no event has the %s of this label of %s", t.Stream.ID, t.Name)
	case tooEarly:
		return fmt.Sprintf("too early: this label of %s is %s before its event, and labels.early is %s",
			t.Name, spanText(u.EventTime-u.Time), settingText(t.Stream.Early))
	case pastHorizon:
		return fmt.Sprintf("past the horizon: this label of %s is %s after its event, and labels.horizon is %s",
			t.Name, spanText(u.Time-u.EventTime), settingText(t.Stream.Horizon))
	default:
		if w.isDate(t, u.Time) {
			return "its time is a date with no hour, so it may be too early for an event of that day"
		}
		return ""
	}
}

// isDate reports whether a label's time is the very start of a day.
func (w *Watch) isDate(t *encoder.Target, at int64) bool {
	const zoneStep = 15 * minute
	if t.Stream.Time == "" || at%zoneStep != 0 {
		return false
	}
	hours, minutes, _ := time.UnixMicro(at).In(w.labelZone(t)).Clock()
	return hours == 0 && minutes == 0
}

func (w *Watch) labelZone(t *encoder.Target) *time.Location {
	name := w.labelField(t).zone
	if w.zones[name] == nil {
		zone, _ := time.LoadLocation(name) // a binder has loaded it already
		w.zones[name] = cmp.Or(zone, time.UTC)
	}
	return w.zones[name]
}

// Unmatched counts such a label by its cause.
func (w *Watch) Unmatched(u *Unmatched) {
	w.see(&w.targets[u.Target].unmatched[u.cause()], 1, func() finding.Finding { return w.describeUnmatched(u) })
}

func (w *Watch) describeUnmatched(u *Unmatched) finding.Finding {
	t := &w.spec.Targets[u.Target]
	f := finding.Finding{Kind: finding.LabelUnknownID, Subject: t.Name, Noun: "label", Example: w.place()}
	if len(u.ID) > 0 {
		f.Example = cell.Quote(u.ID) + " at " + f.Example
	}
	var problem string
	switch u.cause() {
	case noID:
		f.Kind = finding.LabelNoID
		problem = "they have no " + t.Stream.ID
		f.Cure = fmt.Sprintf("fill it in, or leave them out with labels.where: '%s != null'", expr.FieldSource(t.Stream.ID))
	case tooEarly:
		f.Kind = finding.LabelTooEarly
		problem = "they are too early, by more than labels.early before their events"
		f.Example += ", by " + spanText(u.EventTime-u.Time)
		f.Cure = "check the zone of their time, which must say when a label arrived; only if labels do come first, raise labels.early"
		if u.EventTime-u.Time < day+hour && w.isDate(t, u.Time) {
			// A longer wait would match them too, but make them known at their events' own time.
			name := derivedName(t.Stream.Time, "end")
			f.Cure = fmt.Sprintf("their time is a date with no hour, so take the end of that day: under labels, set %s, times: {%s: {unit: s}} and time: %[2]s",
				definition("fields", name, fmt.Sprintf("seconds(%s) + %d", expr.FieldSource(t.Stream.Time), day/second)), name)
		}
	case pastHorizon:
		f.Kind = finding.LabelPastHorizon
		problem = "they are past the horizon of their events"
		f.Example += ", " + spanText(u.Time-u.EventTime) + " after its event"
		f.Cure = fmt.Sprintf("if they should count, raise labels.horizon from %s; if not, nothing is lost", settingText(t.Stream.Horizon))
	default:
		problem = "unknown id, which no open event has"
		if u.Searched {
			problem = "unknown id, which no event has"
		}
		if w.ids.any != "" {
			f.Example += ", where events have ids like " + w.ids.any
		}
		f.Cure = "check that labels.id and event.id hold the same ids, and leave out the labels of other events with labels.where"
	}
	f.Problem = fmt.Sprintf("labels of target %s are unmatched, and teach nothing: %s", t.Name, problem)
	return f
}
