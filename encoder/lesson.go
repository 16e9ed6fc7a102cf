package encoder

import "math"

// lesson tells apart the sources of one target, or of none. Each source has its own
// values and known times, and so its own logs.
type lesson struct {
	// field is the identity of the field that gives the values, if any, and use how it is read.
	field string
	use   fieldUse
	// offset delays all that is known, in microseconds. A table fed so late has,
	// at any time, the totals that it would have had that long before.
	offset int64
	// seesTies is set if an event is learned at once, and not when the clock passes it.
	seesTies bool
}

// lessonOf takes a feature of a spec's meaning.
func lessonOf(f Feature) lesson {
	l := lesson{offset: micros(f.Offset), seesTies: f.SeesTies}
	if use := f.Kind.info().field; f.Field != "" && use != fieldAsPresence {
		l.field = f.Field
		l.use = use
	}
	return l
}

// valueIn returns what the event being encoded teaches the source, or NaN for nothing.
func (s *source) valueIn(ev *Event) float64 {
	switch {
	case s.index != noTarget:
		return ev.Labels[s.index].Value
	case s.use == fieldAsNumber:
		// The field has a place for each where, and is there if any of those is true.
		for _, at := range s.numbers {
			if !math.IsNaN(ev.Numbers[at]) {
				return ev.Numbers[at]
			}
		}
		return math.NaN()
	case s.use != fieldAsCategory:
		return 0
	case len(ev.Fields[s.values.fields[0]]) == 0:
		return math.NaN()
	}
	return float64(s.values.current)
}
