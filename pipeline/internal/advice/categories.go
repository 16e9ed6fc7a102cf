package advice

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/cell"
	"github.com/streamenc/streamenc/internal/finding"
)

// Held says whose categories events are compared with, for the words of a finding.
type Held struct {
	// Where follows the spelling that is held, and Then the cure.
	Where, Then string
}

// Those that commands compare with.
var (
	InEarlierRows = Held{Where: "in an earlier row"}
	InModel       = Held{Where: "in the model", Then: ", and fit the model again"}
	InState       = Held{Where: "in the seed or an earlier record", Then: ", with a new seed"}
)

// spellingWatch finds a category that is held under another spelling of its value.
//
// It keeps no values, only the styles that each field has shown. While a field has
// one, there is nothing to do. Once it has more, each of its values is written in the
// others and looked for among the categories. So a split is found however many there
// are, and a field of mixed styles in which no value has two is no mistake.
type spellingWatch struct {
	held         Held
	vocabularies []*encoder.Vocabulary
	// fields has one for each of [encoder.Event.Fields].
	fields []fieldSpelling
	// trial is the event's fields, some of them respelled.
	trial [][]byte
	// lookups is what is left of the lookups for one category.
	lookups int
}

type fieldSpelling struct {
	// styles is shared with the fields whose categories this one reads.
	styles *[]style
	// These are about the event being looked at. Its value is in doubt if there are other styles.
	value            spelled
	inDoubt, counted bool
	tried            style
	respelled        []byte

	split sighting
}

// Limits on the styles of a field, the lookups for one category, and the
// categories of a loaded state whose styles are learned.
const (
	mostStyles  = 8
	mostLookups = 16
	mostSampled = 1 << 16
)

// Compare makes [Watch.Encoded] look for each event's categories, in other spellings, among these.
func (w *Watch) Compare(vocabularies []*encoder.Vocabulary, held Held) {
	s := &spellingWatch{held: held, vocabularies: vocabularies, fields: make([]fieldSpelling, len(w.spec.Fields()))}
	for i := range s.fields {
		s.fields[i].styles = new([]style)
	}
	for _, v := range vocabularies {
		for part, at := range v.Fields {
			s.share(s.fields[at].styles, s.fields[v.Taught[part]].styles)
		}
	}
	for _, v := range vocabularies {
		s.sample(v)
	}
	w.spelling = s
}

func (s *spellingWatch) share(old, shared *[]style) {
	for i := range s.fields {
		if s.fields[i].styles == old {
			s.fields[i].styles = shared
		}
	}
}

func (s *spellingWatch) sample(v *encoder.Vocabulary) {
	sampled := 0
	for texts := range v.All {
		for part, text := range texts {
			s.fields[v.Taught[part]].look(text)
		}
		sampled++
		if sampled == mostSampled {
			return
		}
	}
}

// look learns a value's style, and reports whether the field has shown others.
func (f *fieldSpelling) look(text []byte) bool {
	allPlain := len(*f.styles) == 1 && (*f.styles)[0] == style{}
	if (allPlain && hasNoStyle(text)) || !f.value.read(text) {
		return false
	}
	if !slices.Contains(*f.styles, f.value.style) && len(*f.styles) < mostStyles {
		*f.styles = append(*f.styles, f.value.style)
	}
	return len(*f.styles) > 1
}

func (w *Watch) categories(texts [][]byte) {
	s := w.spelling
	inDoubt := false
	for i, text := range texts {
		f := &s.fields[i]
		f.inDoubt = f.look(text)
		f.counted = false
		inDoubt = inDoubt || f.inDoubt
	}
	if !inDoubt {
		return
	}
	for _, v := range s.vocabularies {
		s.trial = append(s.trial[:0], texts...)
		s.lookups = mostLookups
		if !s.search(v, 0, false) {
			continue
		}
		for _, at := range v.Fields {
			if f := &s.fields[at]; !f.counted && !bytes.Equal(s.trial[at], texts[at]) {
				f.counted = true
				w.see(&f.split, 1, func() finding.Finding { return w.describeSplit(at, texts[at]) })
			}
		}
	}
}

// search tries the spellings of a category's fields from one part on. If it finds
// one that is held and is not the event's own, it leaves that in s.trial.
func (s *spellingWatch) search(v *encoder.Vocabulary, part int, respelled bool) bool {
	if part == len(v.Fields) {
		s.lookups--
		return respelled && v.Has(s.trial)
	}
	if s.search(v, part+1, respelled) {
		return true
	}
	at := v.Fields[part]
	f := &s.fields[at]
	if !f.inDoubt {
		return false
	}
	own := s.trial[at]
	for _, other := range *f.styles {
		if other == f.value.style || (other.truth == 0) != (f.value.style.truth == 0) || s.lookups <= 0 {
			continue
		}
		f.tried = other
		f.respelled = f.value.appendIn(f.respelled[:0], other)
		s.trial[at] = f.respelled
		if !bytes.Equal(f.respelled, own) && s.search(v, part+1, true) {
			return true
		}
	}
	s.trial[at] = own
	return false
}

func (w *Watch) describeSplit(at int, text []byte) finding.Finding {
	f := &w.spelling.fields[at]
	field := w.spec.Fields()[at]
	name := derivedName(field, "plain")
	return finding.Finding{
		Kind: finding.SplitCategory, Subject: field, Noun: "event",
		Problem: fmt.Sprintf("field %s has two spellings of one value, which count as two categories", field),
		Example: fmt.Sprintf("%s at %s, and %s %s", cell.Quote(text), w.place(), cell.Quote(f.respelled), w.spelling.held.Where),
		Cure: fmt.Sprintf("export it in one spelling, or add %s and use %s in its place%s",
			definition("fields", name, plainExpression(field, f.value.style, f.tried)), name, w.spelling.held.Then),
	}
}
