package reference

import (
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// Erasure takes a value of a field from the categories that the records before Before taught.
type Erasure struct {
	Before       int
	Field, Value string
}

// erased reports whether the category that an event taught, by some fields, is erased by record i.
func (h *History) erased(event *Event, by []string, i int) bool {
	for _, e := range h.Erasures {
		if e.Before > i {
			continue
		}
		for part, field := range by {
			holds := h.spells(e.Field, by, part) && event.reader(h.spec)(field) == e.Value
			if holds && slices.ContainsFunc(h.records[:e.Before], func(r Record) bool { return r.Event == event }) {
				return true
			}
		}
	}
	return false
}

// spells reports whether a field gives a part of the categories by some fields, to teach them or to read them.
func (h *History) spells(field string, by []string, part int) bool {
	return by[part] == field || slices.ContainsFunc(h.spec.Features, func(f encoder.Feature) bool {
		return slices.Equal(f.By, by) && len(f.ReadBy) > 0 && f.ReadBy[part] == field
	})
}
