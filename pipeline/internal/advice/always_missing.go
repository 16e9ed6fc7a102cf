package advice

import (
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// No schema lists a record's headers or a map's keys, so a misspelled one is just
// missing. Only its being so in every event shows the mistake, as it does for a
// column that an export has left empty.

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

// optionalFields returns those of a spec's fields that are wanted.
func optionalFields(spec encoder.Spec, wanted func(name string) bool) (fields []optionalField) {
	add := func(f optionalField) {
		isNew := !slices.ContainsFunc(fields, func(other optionalField) bool { return other.name == f.name })
		if isNew && len(fields) < mostOptional && wanted(f.name) {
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

// ExpectFields makes the watch look for fields that no event of a stream has, among those with a
// dot, as a map's entry has, and those that are taken from keys and headers. Any other may just be
// rare. It must come before any record, and needs events that were bound in full.
func (w *Watch) ExpectFields(from map[string]string) {
	unlisted := func(name string) bool { return strings.Contains(name, ".") || from[name] != "" }
	w.evidence.presence.fields = new(optionalFields(w.spec, unlisted))
}

// ExpectEveryField is [Watch.ExpectFields] for files, which are seen whole.
func (w *Watch) ExpectEveryField() {
	w.evidence.presence.fields = new(optionalFields(w.spec, func(string) bool { return true }))
}

func (p *presence) all() []optionalField {
	if p.fields == nil {
		return nil
	}
	return *p.fields
}

func (p *presence) note(ev *encoder.Event) {
	p.events++
	if bits.OnesCount64(p.had) == len(p.all()) {
		return
	}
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
				Cure:    "check that the input fills it in, and the spelling and letter case of a header or a map's entry",
			})
		}
	}
	return found
}
