package advice

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// MetConditions notes which of the features' conditions some event has met. It is
// for whole files: on a stream, a rare condition may simply not have come up yet.
// The zero value has seen no event.
type MetConditions struct{ met []bool }

// Note looks at an event that has been encoded.
func (m *MetConditions) Note(ev *encoder.Event) {
	for i, passed := range ev.Passed {
		if i == len(m.met) {
			m.met = append(m.met, false)
		}
		m.met[i] = m.met[i] || passed
	}
}

// Warnings has one for each where that no event has met.
func (m *MetConditions) Warnings(spec encoder.Spec) (warnings []string) {
	conditions := spec.Conditions()
	for i, met := range m.met {
		if !met {
			first := slices.IndexFunc(spec.Features, func(f encoder.Feature) bool { return f.Where == conditions[i] })
			warnings = append(warnings, AllFiltered(fmt.Sprintf("the where of feature %s (%s)", spec.Features[first].Name, conditions[i])))
		}
	}
	return warnings
}
