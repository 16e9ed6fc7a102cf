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
	// These show a mistake only as a whole: one more record can disprove it.
	known    knownLabels
	times    timeSpan
	absent   absentFields
	presence presence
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
	e.known.add(other.known)
	e.times.add(other.times)
	e.absent.add(other.absent)
	e.presence.add(other.presence)
	e.Note(other.proven()...)
}

// Findings lists the mistakes. Those that rest on all records being alike need at least so many.
func (e *Evidence) Findings(spec encoder.Spec, least int) finding.List {
	proven := slices.DeleteFunc(e.proven(), func(f finding.Finding) bool { return f.Kind == finding.LabelTimeUnit && !e.times.isRecent() })
	found := slices.Concat(e.times.findings(least), proven, e.known.findings(spec, least), e.absent.findings(least), e.presence.findings(least, &e.absent))
	slices.SortStableFunc(found, func(a, b finding.Finding) int {
		return slices.Index(finding.Kinds, a.Kind) - slices.Index(finding.Kinds, b.Kind)
	})
	return found
}

// Ahead is the finding for records whose time is later than they reached Kafka.
func Ahead(records int64, example string) finding.Finding {
	return finding.Finding{
		Kind: finding.TimeAhead, Count: records, Noun: "record", Example: example,
		Problem: "records are stamped after they reached Kafka, and take that time instead",
		Cure:    "correct them, check event.time_unit and event.time_zone, or raise order.max_ahead",
	}
}

// Outliers is the finding for such records amid history.
func Outliers(records int64, example string) finding.Finding {
	return finding.Finding{
		Kind: finding.FarFuture, Count: records, Noun: "record", Example: example,
		Problem: "a record is dated far ahead of the history around it, and does not move the clock; if it is an event, it is late",
		Cure:    "correct its producer",
	}
}

// AllFiltered is the finding for an input of which a where, named by its key, has kept nothing.
func AllFiltered(key string, records int64) finding.Finding {
	return finding.Finding{
		Kind: finding.AllFiltered, Subject: key, Count: records, Noun: "record",
		Problem: key + " has left out every record read",
		Cure:    "check its spelling and letter case against the data, and note that a comparison with a missing field is never true",
	}
}
