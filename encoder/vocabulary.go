package encoder

import (
	"encoding/binary"
	"iter"
	"maps"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// Vocabulary is the categories that are held for one By, as events spell them in
// some of their fields. It follows its encoder, and is as unsafe for concurrent use.
type Vocabulary struct {
	// Fields and Taught are places in [Event.Fields]: those that spell the category
	// asked for, and those of the By. They differ for a ReadBy.
	Fields, Taught []int

	has    func(key []byte) bool
	keys   iter.Seq[[]byte]
	joiner dictionary
}

// Has reports whether the category that an event's fields spell is held.
func (v *Vocabulary) Has(fields [][]byte) bool { return v.has(v.joiner.keyAt(v.Fields, fields)) }

// All gives the categories held, each with a text for each of Taught. They last until the next.
func (v *Vocabulary) All(yield func(texts [][]byte) bool) {
	texts := make([][]byte, len(v.Taught))
	for key := range v.keys {
		if splitKey(key, texts) && !yield(texts) {
			return
		}
	}
}

// splitKey undoes [dictionary.keyAt], and reports whether the key was made so.
func splitKey(key []byte, texts [][]byte) bool {
	for i := range texts {
		size := uint64(len(key))
		if i < len(texts)-1 {
			var skip int
			size, skip = binary.Uvarint(key)
			if skip <= 0 || size > uint64(len(key)-skip) {
				return false
			}
			key = key[skip:]
		}
		texts[i] = key[:size]
		key = key[size:]
	}
	return true
}

// Vocabularies has one for each By, each ReadBy, and each field that is read as a category.
func (e *Encoder) Vocabularies() (all []*Vocabulary) {
	for _, d := range e.dictionaries {
		all = addVocabulary(all, d.vocabulary(d.fields))
	}
	for _, r := range e.readings {
		all = addVocabulary(all, r.table.dictionary.vocabulary(r.fields))
	}
	return all
}

func addVocabulary(all []*Vocabulary, v *Vocabulary) []*Vocabulary {
	same := func(o *Vocabulary) bool { return slices.Equal(o.Fields, v.Fields) && slices.Equal(o.Taught, v.Taught) }
	if slices.ContainsFunc(all, same) {
		return all
	}
	return append(all, v)
}

func (d *dictionary) vocabulary(fields []int) *Vocabulary {
	return &Vocabulary{
		Fields: fields, Taught: d.fields,
		has: func(key []byte) bool { return d.find(key, paged.Hash(key)) != noCategory },
		keys: func(yield func([]byte) bool) {
			for _, r := range d.keys.All() {
				if r[0] != keyIsRetired && !yield(d.key(r)) {
					return
				}
			}
		},
	}
}

// Vocabularies is [Encoder.Vocabularies] for the rows added so far.
func (f *Fitter) Vocabularies() []*Vocabulary { return f.whole.Vocabularies() }

// Vocabularies has one for each set of fields that the model's features read.
func (m *Model) Vocabularies() (all []*Vocabulary) {
	for i, r := range m.empty.readings {
		entries := m.frozen[i].entries
		all = addVocabulary(all, &Vocabulary{
			Fields: r.fields, Taught: r.table.dictionary.fields,
			has: func(key []byte) bool { return entries[string(key)] != 0 },
			keys: func(yield func([]byte) bool) {
				for key := range maps.Keys(entries) {
					if !yield([]byte(key)) {
						return
					}
				}
			},
		})
	}
	return all
}

// OpenIDs gives the ids of the open events that are in memory, except those too long to be kept as text.
func (e *Encoder) OpenIDs(yield func(id []byte) bool) {
	for _, s := range e.sources {
		if s.join == nil {
			continue
		}
		for _, r := range s.join.open.Hot.All() {
			if id, whole := (*paged.Token)(r[paged.TokenAt:]).Text(); whole && !yield(id) {
				return
			}
		}
	}
}
