package encoder

import (
	"fmt"
	"strings"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// section is one named piece of the state.
type section struct {
	// name says what the section holds. It is unique in an encoder, and depends
	// only on that content, not on the section's place or on the rest of the spec.
	// Format 2 stores it, so its spelling must never change.
	name string
	// format is the lowest stored format that may hold the section. It is 2 for any new one.
	format int
	paged.Parts
	// restore runs once the last segment is loaded, after that of each earlier section.
	// It rebuilds indexes, and checks whatever the encoder takes on trust as it runs:
	// that numbers lead to rows, and labels to classes.
	restore func() (sound bool)
}

// listSections lists all of the state that is in memory. Format 1 stores no names, so the order of
// its sections is part of that format.
func (e *Encoder) listSections() []section {
	all := []section{
		{"clock", 1, scalars(&e.clock), func() bool { return e.clock >= unstarted && e.clock <= MaxTime+1 }},
		{"accepted ids", 1, e.accepted.Parts(), e.accepted.Reindex},
	}
	for _, d := range e.dictionaries {
		all = append(all, section{"categories by " + quoted(d.names...), 1, d.parts(), d.reindex})
	}
	for _, t := range e.tables {
		s := e.sourceWith(t)
		name := t.name(s)
		all = append(all, section{"sums of " + name, 1, paged.Join(scalars(&t.from), t.sums.parts()), t.sound})
		if s.target.Default != nil {
			all = append(all, section{"start of " + name, 2, scalars(&t.since), func() bool { return t.since <= e.clock }})
		}
		for _, x := range t.extras {
			all = append(all, section{x.of.name + " of " + name, x.of.format, x.parts(), func() bool { return x.sound(t.categories()) }})
		}
	}
	for _, s := range e.sources {
		all = append(all, section{"observations of " + s.name(), 1, s.parts(), s.sound})
		if s.join != nil {
			all = append(all, section{"label join of " + s.name(), 1, s.join.parts(), s.join.reindex})
		}
	}
	return all
}

// listSealedSections lists the rest of the state. A segment has all of these if
// anything has been sealed, and otherwise none.
func (e *Encoder) listSealedSections() []section {
	all := []section{{"count of seals", 2, scalars(&e.sealer.stamp), func() bool { return e.sealer.stamp > 0 }}}
	for _, d := range e.dictionaries {
		stamps := paged.Parts{Arrays: []*paged.Rows{&d.stamps}}
		all = append(all, section{"sealed categories by " + quoted(d.names...), 2, stamps, d.stamps.Allocated})
	}
	for _, log := range e.sealer.logs {
		all = append(all, section{"sealed " + log.name, 2, log.SealedParts(), log.RestoreSealed})
	}
	return all
}

func scalars(all ...*int64) paged.Parts { return paged.Parts{Scalars: all} }

func (s *source) name() string {
	name := "events"
	switch {
	case s.index != noTarget:
		name = "target " + quoted(s.target.Name)
	case s.use == fieldAsNumber:
		name = "numbers in " + quoted(s.fieldName)
	case s.use == fieldAsCategory:
		name = "categories in " + quoted(s.fieldName)
	}
	if s.offset > 0 {
		name += fmt.Sprintf(" offset %dus", s.offset)
	}
	if s.seesTies {
		name += " with ties"
	}
	return name
}

// name is, for example, `target ("fraud") by ("shop", "city") window 60000000us`.
func (t *table) name(of *source) string {
	name := of.name() + " by " + quoted(t.dictionary.names...)
	if t.window > 0 {
		name += fmt.Sprintf(" window %dus", t.window)
	}
	if t.halfLife > 0 {
		name += fmt.Sprintf(" half_life %dus", t.halfLife)
	}
	if t.lapses {
		name += fmt.Sprintf(" window %dus", t.forgetAfter)
	} else if t.forgetAfter > 0 {
		name += fmt.Sprintf(" forget_after %dus", t.forgetAfter)
	}
	if t.spelling.where != "" {
		name += " where " + quoted(t.spelling.where)
	}
	if t.spelling.present != "" {
		name += " having " + quoted(t.spelling.present)
	}
	if t.choosesLabel {
		name += fmt.Sprintf(" label %x", t.label)
	}
	if t.statistic != nil {
		name += " for " + t.statistic.name
	}
	return name
}

// quoted spells names in ASCII, since what else Go leaves unescaped changes with
// its version of Unicode. Bytes that are not UTF-8 are replaced as in the stored spec.
func quoted(names ...string) string {
	spelled := make([]string, len(names))
	for i, name := range names {
		spelled[i] = fmt.Sprintf("%+q", string([]rune(name)))
	}
	return "(" + strings.Join(spelled, ", ") + ")"
}
