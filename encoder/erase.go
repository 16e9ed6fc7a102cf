package encoder

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// Erasure chooses some values of one field. It need not know their text, only how to recognize it.
type Erasure struct {
	// Field is a real or a derived field. Those that are made from it, or that it is
	// made from, are not touched. One that is not among [Spec.KeptFields] matches nothing.
	Field string
	// Spec, if set, is another spec that has Field. What it means there is then erased too,
	// whatever the encoder's own spec calls that.
	Spec *Spec
	// Values is how many are chosen. Which returns the place of a text among them, or -1.
	// It must not keep the text.
	Values int
	Which  func(text []byte) int
}

// Erased says what an erasure found.
type Erased struct {
	// Categories counts, by erasure and then by value, the categories that held it.
	// It may include some that had no totals left, and were not yet freed.
	Categories [][]int
	// Texts has each value that some category held.
	Texts []string
}

// KeptFields lists the fields whose text the state holds as categories, or reads
// them by: those of each By and ReadBy, and those that a [Distinct] counts.
func (s Spec) KeptFields() (names []string) {
	for _, f := range s.Features {
		for _, name := range f.keptFields() {
			names = appendNew(names, name)
		}
	}
	return names
}

func (f Feature) keptFields() []string {
	names := slices.Concat(f.By, f.ReadBy)
	if f.Expr == "" && f.Kind.info().field == fieldAsCategory {
		names = append(names, f.Field)
	}
	return names
}

// Erase takes the text and the totals from each category that holds a chosen value, alone
// or in a tuple, and takes the value out of each [Distinct]. A ReadBy field spells
// the categories that it reads. The events so far teach those categories nothing more,
// and a later event with the value starts a new one.
//
// The totals over all categories are at all times what they would have been without it.
// No sealed file changes, since those hold no category's text. Earlier segments do,
// so the next one should be full.
func (e *Encoder) Erase(erasures ...Erasure) Erased { return e.Search(erasures...).Erase() }

// Search finds the categories that some erasures choose, a share at a time, while
// events go on. An encoder has one at a time, which must end with [Search.Erase] or [Search.Stop]
// before the spec changes. All but Erase may run beside a [Encoder.Peek].
type Search struct {
	encoder  *Encoder
	erasures []Erasure
	keys     []*keySearch
}

// Search starts one. It changes no result.
func (e *Encoder) Search(erasures ...Erasure) *Search {
	s := &Search{encoder: e, erasures: erasures}
	identities := make([][]string, len(erasures))
	for i, x := range erasures {
		identities[i] = identitiesOf(x.Field, e.spec, e.meaning)
		if x.Spec == nil {
			continue
		}
		if other, err := x.Spec.compile(); err == nil {
			identities[i] = append(identities[i], identitiesOf(x.Field, *x.Spec, other.meaning)...)
		}
	}
	for _, d := range e.dictionaries {
		var probes []probe
		for part := range d.by {
			for i, x := range erasures {
				if slices.ContainsFunc(identities[i], func(identity string) bool { return e.spells(identity, d, part) }) {
					probes = append(probes, probe{part: part, erasure: i, which: x.Which})
				}
			}
		}
		if len(probes) > 0 {
			s.keys = append(s.keys, newKeySearch(d, probes))
		}
	}
	return s
}

// identitiesOf returns what a spec's meaning has in a field's place. A real field is its own identity.
func identitiesOf(name string, spec, meaning Spec) (identities []string) {
	if !slices.ContainsFunc(spec.Derived, func(d Derived) bool { return d.Name == name }) {
		return []string{name}
	}
	for i, f := range spec.Features {
		if at := slices.Index(f.keptFields(), name); at >= 0 {
			identities = appendNew(identities, meaning.Features[i].keptFields()[at])
		}
	}
	return identities
}

// spells reports whether a field gives one part of a dictionary's keys, to teach or to read them.
func (e *Encoder) spells(identity string, d *dictionary, part int) bool {
	return d.by[part] == identity || slices.ContainsFunc(e.meaning.Features, func(f Feature) bool {
		return len(f.ReadBy) > 0 && slices.Equal(f.By, d.by) && f.ReadBy[part] == identity
	})
}

// Advance looks at about so many more rows, and at all that events have added
// since its last call. It reports whether none is left to look at.
func (s *Search) Advance(rows int) (done bool) {
	for _, k := range s.keys {
		rows = k.advance(rows)
	}
	return rows > 0
}

// Stop ends the search, and erases nothing.
func (s *Search) Stop() {
	for _, k := range s.keys {
		k.stop()
	}
}

// Found finishes looking, and returns what [Search.Erase] would.
func (s *Search) Found() Erased {
	s.Advance(math.MaxInt)
	found := Erased{Categories: make([][]int, len(s.erasures))}
	for i, x := range s.erasures {
		found.Categories[i] = make([]int, x.Values)
	}
	texts := map[string]bool{}
	for _, k := range s.keys {
		k.forgetFreed()
		for _, hits := range k.found {
			for _, h := range hits {
				found.Categories[h.erasure][h.value]++
				texts[h.text] = true
			}
		}
	}
	found.Texts = slices.Sorted(maps.Keys(texts))
	return found
}

// Erase ends the search, with the outcome that [Encoder.Erase] would have now. Once
// [Search.Advance] is done, its cost follows what was found and not the size of the state.
func (s *Search) Erase() Erased {
	found := s.Found()
	s.Stop()
	for _, k := range s.keys {
		// The order decides which rows are free afterwards, and a state must follow from its calls alone.
		for _, m := range k.members {
			slices.SortFunc(m.found, func(a, b member) int {
				return cmp.Or(cmp.Compare(a.category, b.category), cmp.Compare(a.value, b.value))
			})
			for _, held := range m.found {
				if k.found[held.value] != nil {
					m.members.erase(held.category, float64(held.value))
				}
			}
		}
		for _, id := range slices.Sorted(maps.Keys(k.found)) {
			k.dictionary.retire(id)
		}
	}
	for _, source := range s.encoder.sources {
		source.ahead.outdate()
	}
	s.encoder.foresight.current = false
	return found
}

// RewriteRefs shows rewrite the [Arrival.Ref] of each label that is still waiting. Unless that
// returns nil, the label keeps the result in its place. It must not keep or return what it is shown.
func (e *Encoder) RewriteRefs(rewrite func(ref []byte) []byte) {
	for _, s := range e.sources {
		if s.join != nil {
			s.join.rewriteRefs(rewrite)
		}
	}
}
