package encoder

// slot is one of the categories in a source's observations. An event that its gate
// keeps out gets noCategory there, so a source with many filters still logs it once.
type slot struct {
	dictionary *dictionary
	gate
	// column is the argument of [observation.category].
	column int
}

// needSlot returns the column of a slot, which it adds if it is not there.
func (s *source) needSlot(d *dictionary, g gate) int {
	for _, slot := range s.slots {
		if slot.dictionary == d && slot.filter == g.filter {
			return slot.column
		}
	}
	column := s.firstColumn() + len(s.slots)
	s.slots = append(s.slots, slot{d, g, column})
	s.gated = s.gated || g != openGate
	return column
}

// filter chooses the events that a table learns from: those for which where is
// true, and that have the field present. Either may be empty.
type filter struct{ where, present string }

func filterOf(f Feature) filter {
	if f.Kind.info().field == fieldAsPresence {
		return filter{f.Where, f.Field}
	}
	return filter{where: f.Where}
}

// unfiltered is the place of a condition or a field that a gate does not have.
const unfiltered = -1

// gate is a filter, with where to find its parts in an event.
type gate struct {
	filter
	// condition is a place in [Event.Passed], and field one in [Event.Fields].
	condition, field int
}

var openGate = gate{condition: unfiltered, field: unfiltered}

func (g *gate) passes(ev *Event) bool {
	return (g.condition == unfiltered || ev.Passed[g.condition]) && (g.field == unfiltered || len(ev.Fields[g.field]) > 0)
}

// wants reports whether any table can learn from an observation.
func (s *source) wants(o observation) bool {
	for _, t := range s.tables {
		if o.category(t.column) != noCategory {
			return true
		}
	}
	return false
}
