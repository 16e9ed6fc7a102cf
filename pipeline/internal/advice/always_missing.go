package advice

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// No schema lists a record's headers or a map's keys, so a misspelled one is just
// missing. Only its being so in every event shows the mistake.

// optionalField is one that features read, and that a record may lack without any error.
type optionalField struct {
	name string
	// at is its place among an event's Numbers, or else its Fields.
	at       int
	isNumber bool
}

// mostOptional is how many bits [presence] has.
const mostOptional = 64

// presence notes which of some fields any event has had. The zero value has seen none.
type presence struct {
	// fields is shared, and never changed. A pointer keeps a step's tally comparable.
	fields *[]optionalField
	had    uint64
	events int64
}

// optionalFields returns those that have a dot, as a map's entry has, or are not in a record's value.
func optionalFields(spec encoder.Spec, from map[string]string) (fields []optionalField) {
	add := func(f optionalField) {
		isNew := !slices.ContainsFunc(fields, func(other optionalField) bool { return other.name == f.name })
		if isNew && len(fields) < mostOptional && (strings.Contains(f.name, ".") || from[f.name] != "") {
			fields = append(fields, f)
		}
	}
	for at, name := range spec.Fields() {
		add(optionalField{name: name, at: at})
	}
	for at, number := range spec.Numbers() {
		if number.Condition < 0 { // or else it is read only from some events
			add(optionalField{name: number.Field, at: at, isNumber: true})
		}
	}
	return fields
}

// ExpectFields makes the watch look for fields that no event has, given those that are in keys and
// headers. It must come before any record, and needs events that were bound in full.
func (w *Watch) ExpectFields(from map[string]string) {
	w.evidence.presence.fields = new(optionalFields(w.spec, from))
}

func (p *presence) all() []optionalField {
	if p.fields == nil {
		return nil
	}
	return *p.fields
}

func (p *presence) note(ev *encoder.Event) {
	p.events++
	for i, f := range p.all() {
		if f.isNumber && !math.IsNaN(ev.Numbers[f.at]) || !f.isNumber && len(ev.Fields[f.at]) > 0 {
			p.had |= 1 << i
		}
	}
}

func (p *presence) add(other presence) {
	if other.events > 0 {
		p.fields = other.fields
	}
	p.had |= other.had
	p.events += other.events
}

// findings names each field that no event has had, if at least so many have been seen.
// One whose key no record of JSON has is left to the finding that says so.
func (p *presence) findings(least int, absent *absentFields) (found finding.List) {
	for i, f := range p.all() {
		isAbsent := slices.ContainsFunc(absent.all(), func(a absentField) bool { return a.Field == f.name && !a.Found })
		if p.events >= max(1, int64(least)) && p.had&(1<<i) == 0 && !isAbsent {
			found.Add(finding.Finding{
				Kind: finding.AlwaysMissing, Subject: f.name, Count: p.events, Noun: "event", MayBeMeant: true,
				Problem: fmt.Sprintf("field %s is missing in every event, so it tells features nothing", f.name),
				Cure:    "if it is a header or a map's entry, check its spelling and letter case; if it is the key, check that records have one",
			})
		}
	}
	return found
}
