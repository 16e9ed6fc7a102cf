// Package lookalike finds text that a person, a spreadsheet or an export has
// respelled: Spain beside spain, NULL for a null, 1.23457E+15 for an id.
//
// It changes no value, since a topic's would not be changed either. It tells only
// of a spelling that changes a result: one that splits a category, or that misses
// what an expression compares it with.
package lookalike

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// Binder is any of codec's binders.
type Binder interface {
	Fields() []string
	TextFields() []string
	ComparedWith(field string) []string
}

// Watch looks at the rows of one input. Only [Watch.Sift] is safe for concurrent use.
type Watch struct {
	// compared has one for each of the binder's fields, or nil, and categories one for each of the spec's.
	compared, categories []*field
	id                   *field
	floats               []*floatField
}

// New returns a watch for what a binder's expressions compare, and for floats that it reads as text.
func New(binder Binder) *Watch {
	w := &Watch{}
	spelled := binder.TextFields()
	for at, name := range binder.Fields() {
		if slices.Contains(spelled, name) {
			w.floats = append(w.floats, &floatField{name: name, at: at})
		}
		var f *field
		if texts := binder.ComparedWith(name); len(texts) > 0 {
			f = newField(name)
			for _, text := range texts {
				f.expect([]byte(text), "in the config")
			}
		}
		w.compared = append(w.compared, f)
	}
	return w
}

// NewForEvents returns a watch that also looks at a spec's categories and id.
func NewForEvents(binder Binder, spec encoder.Spec) *Watch {
	w := New(binder)
	for _, name := range spec.Fields() {
		f := newField(name)
		f.isKey = true
		f.learns = true
		f.nullsOnly.Store(false)
		// A feature that counts a field's values leaves out its nulls.
		if slices.ContainsFunc(spec.Features, func(feature encoder.Feature) bool { return feature.Field == name }) {
			f.expect(nil, "")
		}
		w.categories = append(w.categories, f)
	}
	w.id = newField(spec.ID)
	w.id.isKey = true
	w.id.expect(nil, "")
	return w
}

// Hold takes the spellings of a model's categories as right. From says whose they are.
func (w *Watch) Hold(vocabularies []*encoder.Vocabulary, from string) {
	for _, v := range vocabularies {
		held := 0
		for texts := range v.All {
			for part, text := range texts {
				w.categories[v.Fields[part]].expect(text, from)
			}
			held++
			if held == mostValues/2 {
				break
			}
		}
	}
}

// LookAt takes the batches in order, with their events and their sieves from [Watch.Sift].
// A row that a where has left out counts too, since its spelling may be why.
func (w *Watch) LookAt(b *table.Batch, events []*encoder.Event, s *Sieve) {
	var row int
	place := func() string {
		at := b.Fault(row, "", "")
		return fmt.Sprintf("row %d of %s", at.Row, at.File)
	}
	for ; row < b.Len(); row++ {
		if !s.notable[row] {
			continue
		}
		if b.Err(row) == nil {
			w.lookAtValues(b.Values(row), place)
		}
		if events != nil && events[row] != nil {
			w.lookAtEvent(events[row], place)
		}
	}
}

func (w *Watch) lookAtValues(values []codec.Value, place func() string) {
	for i, f := range w.compared {
		if f != nil && values[i].Kind == codec.Text {
			f.look(values[i].Text, place)
		}
	}
	for _, f := range w.floats {
		f.look(&values[f.at], place)
	}
}

func (w *Watch) lookAtEvent(ev *encoder.Event, place func() string) {
	for i, f := range w.categories {
		f.look(ev.Fields[i], place)
	}
	if len(ev.ID) > 0 {
		w.id.look(ev.ID, place)
	}
}

// Findings returns the mistakes seen so far.
func (w *Watch) Findings() (found finding.List) {
	for _, f := range w.floats {
		if f.found.Count > 0 {
			found.Add(f.found)
		}
	}
	for _, f := range slices.Concat(w.compared, w.categories, []*field{w.id}) {
		if f == nil {
			continue
		}
		for _, mistake := range f.findings() {
			if found.Find(mistake) == nil { // a field with two uses shows the same rows twice
				found.Add(mistake)
			}
		}
	}
	return found
}
