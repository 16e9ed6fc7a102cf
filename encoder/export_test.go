package encoder

const NewestFormat = newestFormat

// UseFormat makes the next segments have a format that the spec may not need, unless rows are sealed.
func (e *Encoder) UseFormat(format int) {
	if e.sealer.stamp == 0 {
		e.layout.format = format
	}
}

// SectionNames lists the sections in the order in which they are written.
func (e *Encoder) SectionNames() (names []string) {
	for _, s := range e.layout.sections {
		names = append(names, s.name)
	}
	return names
}

// WriteSections makes the next segments have format 2, and the sections at these places.
func (e *Encoder) WriteSections(places ...int) {
	all := e.listSections()
	var chosen []section
	for _, at := range places {
		chosen = append(chosen, all[at])
	}
	e.layout = e.layoutOf(chosen)
	e.layout.format = namedFormat
}

// NumberRowsFrom makes the logs of an encoder that has seen nothing start at a row number.
func (e *Encoder) NumberRowsFrom(first int64) {
	e.accepted.Hot.Tail = first
	for _, s := range e.sources {
		s.pending.Line.Hot.Tail = first
		s.pending.Pushed = first
		s.log.Hot.Tail = first
		if j := s.join; j != nil {
			j.open.Hot.Tail = first
			j.standing.Hot.Tail = first
			j.waiting.Hot.Tail = first
			j.inbox.Line.Hot.Tail = first
			j.inbox.Pushed = first
		}
	}
}
