package advice

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// MetConditions notes which of the features' conditions some event has met. It is
// for whole files: on a stream, a rare condition may simply not have come up yet.
// The zero value has seen no event.
type MetConditions struct {
	met    []bool
	events int64
}

// Note looks at an event that has been encoded.
func (m *MetConditions) Note(ev *encoder.Event) {
	m.events++
	for i, passed := range ev.Passed {
		if i == len(m.met) {
			m.met = append(m.met, false)
		}
		m.met[i] = m.met[i] || passed
	}
}

// Findings has one for each where that no event has met.
func (m *MetConditions) Findings(spec encoder.Spec) (found finding.List) {
	conditions := spec.Conditions()
	for i, met := range m.met {
		if met {
			continue
		}
		first := slices.IndexFunc(spec.Features, func(f encoder.Feature) bool { return f.Where == conditions[i] })
		f := AllFiltered(fmt.Sprintf("the where of feature %s (%s)", spec.Features[first].Name, conditions[i]), m.events)
		f.Kind = finding.NeverMet
		found.Add(f)
	}
	return found
}
