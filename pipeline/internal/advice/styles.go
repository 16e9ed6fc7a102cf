package advice

import (
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// Styles has, for each category field, the styles in which some events write it. It needs no
// watch, so it can be found on any core, and spares the watch a look at each of those events.
type Styles []fieldStyles

type fieldStyles struct {
	first style
	// count stops at two.
	count int
}

// Set takes the styles of some events, of which any may be nil.
func (s *Styles) Set(events []*encoder.Event) {
	*s = (*s)[:0]
	if first := slices.IndexFunc(events, func(ev *encoder.Event) bool { return ev != nil }); first >= 0 {
		for field := range events[first].Fields {
			*s = append(*s, stylesOf(events, field))
		}
	}
}

func stylesOf(events []*encoder.Event, field int) (found fieldStyles) {
	var value spelled
	for _, ev := range events {
		if ev == nil {
			continue
		}
		switch text := ev.Fields[field]; {
		case found == fieldStyles{count: 1} && hasNoStyle(text), !value.read(text):
		case found.count == 0:
			found = fieldStyles{first: value.style, count: 1}
		case found.first != value.style:
			return fieldStyles{count: 2}
		}
	}
	return found
}

// Knows reports whether events of such styles can show no other spelling of a category.
func (w *Watch) Knows(styles Styles) bool {
	for i, shown := range styles {
		if w.spelling != nil && shown.count > 0 && (shown.count > 1 || !slices.Equal(*w.spelling.fields[i].styles, []style{shown.first})) {
			return false
		}
	}
	return true
}
