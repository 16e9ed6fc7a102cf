// Package advice finds the mistakes that only the data can show. Files, live
// runs and check all look for them with this code, and tell of them in its words.
//
// Looking takes bounded memory, and allocates nothing for a record that is sound.
package advice

import (
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// Evidence is what some records have shown. It adds up over steps and shards,
// and a copy is independent of its original. The zero value has seen none.
type Evidence struct {
	// Known shows a mistake only as a whole: one more record can disprove it.
	Known KnownLabels
	// Absent does too.
	Absent AbsentFields
	// found has the mistakes that a single record proves. Copies share it, so it is never changed.
	found *finding.List
}

// Note adds mistakes that are proven.
func (e *Evidence) Note(findings ...finding.Finding) {
	if len(findings) == 0 {
		return
	}
	found := e.proven()
	found.Add(findings...)
	e.found = &found
}

func (e *Evidence) proven() finding.List {
	if e.found == nil {
		return nil
	}
	return slices.Clone(*e.found)
}

// Add takes in what other records have shown.
func (e *Evidence) Add(other Evidence) {
	e.Known.add(other.Known)
	e.Absent.add(other.Absent)
	e.Note(other.proven()...)
}

// Findings lists the mistakes. Those that rest on all records being alike need at least so many.
func (e *Evidence) Findings(spec encoder.Spec, least int) finding.List {
	return slices.Concat(e.proven(), e.Known.findings(spec, least), e.Absent.findings(least))
}

// AllFiltered is the finding for an input of which a where, named by its key, has kept nothing.
func AllFiltered(key string, records int64) finding.Finding {
	return finding.Finding{
		Kind: finding.AllFiltered, Subject: key, Count: records, Noun: "record",
		Problem: key + " has left out every record read",
		Cure:    "check its spelling and letter case against the data, and note that a comparison with a missing field is never true",
	}
}
