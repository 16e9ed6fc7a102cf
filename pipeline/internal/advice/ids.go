package advice

import (
	"fmt"
	"iter"

	"github.com/streamenc/streamenc/internal/cell"
	"github.com/streamenc/streamenc/internal/finding"
)

// Ids that are whole numbers come from one column of one type, so unlike categories
// they need not be seen in pairs: 101 beside 102.0 is a mistake already.

// idWatch has what the events' ids have shown.
type idWatch struct {
	// matter is set if anything is found by id.
	matter bool
	// any is the first id seen, quoted.
	any       string
	spellings idSpellings
	// first is the form that whole numbers first had.
	first idForm
	mixed sighting
}

// idForm says whether an id is written as an integer or as a float.
type idForm int

const (
	asInteger idForm = iota
	asFloat
)

func (f idForm) other() idForm { return asFloat - f }

// idSpellings has, by form, what some ids that are whole numbers have shown.
type idSpellings [2]struct {
	// example is empty until one has been seen.
	example string
	style   style
	// For labels, waiting counts those that have not been compared with events' yet.
	waiting int64
	split   sighting
}

// note returns an id's form, if it is a whole number.
func (s *idSpellings) note(id []byte, place func() string) (form idForm, whole bool) {
	var value spelled
	if !value.read(id) || !value.isWhole() {
		return 0, false
	}
	if value.style != (style{}) {
		form = asFloat
	}
	if s[form].example == "" {
		s[form].example = cell.Quote(id) + " at " + place()
		s[form].style = value.style
	}
	return form, true
}

// OpenEvents takes the ids of the events that a loaded state has open.
func (w *Watch) OpenEvents(ids iter.Seq[[]byte]) {
	const enough = 64
	sampled := 0
	for id := range ids {
		w.noteEventID(id, func() string { return "an open event of the seed or the checkpoint" })
		sampled++
		if sampled == enough {
			return
		}
	}
}

// noteEventID reports whether the id is in another form than the first was.
func (w *Watch) noteEventID(id []byte, place func() string) bool {
	ids := &w.ids
	if ids.any == "" && len(id) > 0 {
		ids.any = cell.Quote(id)
	}
	form, whole := ids.spellings.note(id, place)
	if whole && ids.spellings[form.other()].example == "" {
		ids.first = form
	}
	return whole && form != ids.first
}

func (w *Watch) eventID(id []byte) {
	allPlain := w.ids.first == asInteger && w.ids.spellings[asInteger].example != ""
	if (allPlain && hasNoStyle(id)) || !w.noteEventID(id, w.place) {
		return
	}
	w.see(&w.ids.mixed, 1, func() finding.Finding {
		s := &w.ids.spellings
		name := derivedName(w.spec.ID, "plain")
		return finding.Finding{
			Kind: finding.SplitID, Subject: "event.id", Noun: "event",
			Problem: fmt.Sprintf("event.id, the field %s, spells whole numbers in two ways, so labels and duplicates do not find their events", w.spec.ID),
			Example: s[w.ids.first.other()].example + ", and " + s[w.ids.first].example,
			Cure: fmt.Sprintf("export it in one spelling, or add %s and set event.id: %s",
				definition("fields", name, plainExpression(w.spec.ID, s[asInteger].style, s[asFloat].style)), name),
		}
	})
}

func (w *Watch) labelID(target int, id []byte) {
	labels := &w.targets[target].ids
	if form, whole := labels.note(id, w.place); whole {
		labels[form].waiting++
	}
}

// compareIDs counts the labels whose ids have a form that no event's has.
func (w *Watch) compareIDs() {
	events := &w.ids.spellings
	for target := range w.targets {
		for _, form := range [...]idForm{asInteger, asFloat} {
			labels := &w.targets[target].ids[form]
			switch {
			case events[form].example != "":
			case events[form.other()].example == "":
				continue // they wait for an event
			case labels.waiting > 0:
				w.see(&labels.split, labels.waiting, func() finding.Finding { return w.describeLabelIDs(target, form) })
			}
			labels.waiting = 0
		}
	}
}

func (w *Watch) describeLabelIDs(target int, form idForm) finding.Finding {
	t := &w.spec.Targets[target]
	labels := &w.targets[target].ids[form]
	events := &w.ids.spellings[form.other()]
	// The side with the floats is the one to change.
	field, fieldsKey, idKey := t.Stream.ID, "labels.fields", "labels.id"
	if form == asInteger {
		field, fieldsKey, idKey = w.spec.ID, "fields", "event.id"
	}
	name := derivedName(field, "plain")
	return finding.Finding{
		Kind: finding.SplitID, Subject: t.Name, Noun: "label",
		Problem: fmt.Sprintf("the labels of target %s spell their ids otherwise than the events do, and so find none", t.Name),
		Example: labels.example + ", and " + events.example,
		Cure: fmt.Sprintf("export both in one spelling, or add %s and set %s: %s",
			definition(fieldsKey, name, plainExpression(field, labels.style, events.style)), idKey, name),
	}
}
