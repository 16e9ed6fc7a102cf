package encoder

import (
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
	"github.com/streamenc/streamenc/encoder/internal/sealed"
	"github.com/streamenc/streamenc/internal/expr"
)

// New returns an encoder that has seen nothing, or the spec's first mistake.
func New(spec Spec) (*Encoder, error) { return newOnShelf(spec, new(sealed.Shelf)) }

func newOnShelf(spec Spec, shelf *sealed.Shelf) (*Encoder, error) {
	spec = spec.normalized()
	compiled, err := spec.validated()
	if err != nil {
		return nil, err
	}
	e := &Encoder{
		spec: spec, meaning: compiled.meaning, fields: spec.Fields(), conditions: spec.Conditions(), numbers: spec.Numbers(),
		dedupe: micros(spec.Dedupe), needsID: spec.Dedupe > 0,
		clock: unstarted, accepted: paged.NewRecent(paged.RecentWidth), shelf: shelf,
	}
	e.accepted.Shelve(shelf)
	for i, target := range e.meaning.Targets {
		e.sources = append(e.sources, &source{index: i, target: target})
		e.needsID = e.needsID || target.Stream != nil
	}
	e.sources = append(e.sources, &source{index: noTarget})
	for i := range spec.Features {
		f := &spec.Features[i]
		e.hides = e.hides || f.Hidden
		if formula := compiled.formulas[i]; formula != nil {
			e.addFormula(f, formula)
		} else {
			e.addStatistic(f, e.meaning.Features[i])
		}
	}
	for _, s := range e.sources {
		s.prepare(e)
	}
	e.sealer = sealer{encoder: e, logs: e.listLogs()}
	e.nextStamp = e.advanceStamp
	e.values = make([]float64, len(e.columns))
	e.support = make([]float64, len(e.columns))
	e.layout = e.newLayout()
	return e, nil
}

// sourceOf takes a feature of the spec's meaning. It is nil for an expression.
func (e *Encoder) sourceOf(f Feature) *source {
	for _, s := range e.sources {
		if f.Expr == "" && s.index == e.meaning.TargetOf(f) && s.lesson == lessonOf(f) {
			return s
		}
	}
	return nil
}

func (e *Encoder) sourceWith(t *table) *source {
	return e.sources[slices.IndexFunc(e.sources, func(s *source) bool { return slices.Contains(s.tables, t) })]
}

func (e *Encoder) dictionaryFor(by []string) *dictionary {
	for _, d := range e.dictionaries {
		if slices.Equal(d.by, by) {
			return d
		}
	}
	return nil
}

func (s *source) tableFor(by []string, key tableKey) *table {
	for _, t := range s.tables {
		if slices.Equal(t.dictionary.by, by) && t.tableKey == key {
			return t
		}
	}
	return nil
}

// tableOf takes a feature of a spec's meaning.
func (s *source) tableOf(f Feature) *table { return s.tableFor(f.By, tableKeyOf(f, s.target)) }

func (e *Encoder) addFormula(f *Feature, formula *expr.Formula) {
	first := len(e.nullInputs)
	for range formula.Inputs() {
		e.nullInputs = append(e.nullInputs, Input{Number: null})
	}
	e.columns = append(e.columns, column{name: f.Name, feature: f, formula: formula, firstInput: first, endInput: len(e.nullInputs)})
}

// addStatistic adds a feature's columns, and whatever they need that is not there yet.
// Like the methods below, it takes the feature both as it is spelled and as it is meant.
func (e *Encoder) addStatistic(f *Feature, meant Feature) {
	s := e.needSource(f, meant)
	t := e.needTable(s, f, meant)
	r := e.needReading(s, t, f)
	parent := slices.IndexFunc(e.columns, func(c column) bool { return c.feature.Name == f.Parent })
	for class, name := range e.spec.NamesOf(*f) {
		c := column{name: name, feature: f, kind: f.Kind.info(), reading: r, class: class, parent: noParent, start: s.target.start()}
		if s.target.Type == Binary {
			c.class = t.sums.classes - 1 // that of label 1, unless the table only counts
		}
		if parent >= 0 {
			c.parent = parent + class
		}
		e.columns = append(e.columns, c)
	}
}

func (e *Encoder) needSource(f *Feature, meant Feature) *source {
	s := e.sourceOf(meant)
	if s == nil {
		s = &source{index: e.meaning.TargetOf(meant), lesson: lessonOf(meant), fieldName: f.Field}
		if s.index != noTarget {
			s.target = e.meaning.Targets[s.index]
		} else if s.field != "" {
			s.target.Type = Continuous
		}
		if s.use == fieldAsCategory {
			s.values = e.needDictionary([]string{meant.Field}, []string{f.Field})
			// The value is the category's number, but only a slot keeps that from being reused.
			s.needSlot(s.values, openGate)
		}
		e.sources = append(e.sources, s)
	}
	if f.readsNumber() {
		s.numbers = appendNew(s.numbers, slices.Index(e.numbers, f.numberField(e.conditions)))
	}
	return s
}

func (e *Encoder) needDictionary(by, names []string) *dictionary {
	d := e.dictionaryFor(by)
	if d == nil {
		d = newDictionary(by, names, e.placesOf(names))
		e.dictionaries = append(e.dictionaries, d)
	}
	return d
}

// placesOf says where each field is in [Event.Fields].
func (e *Encoder) placesOf(names []string) []int {
	places := make([]int, len(names))
	for i, name := range names {
		places[i] = slices.Index(e.fields, name)
	}
	return places
}

func (e *Encoder) needTable(s *source, f *Feature, meant Feature) *table {
	t := s.tableOf(meant)
	if t == nil {
		t = newTable(s, tableKeyOf(meant, s.target))
		t.spelling = filterOf(*f)
		t.dictionary = e.needDictionary(meant.By, f.By)
		t.column = s.needSlot(t.dictionary, gate{
			filter: t.filter, condition: slices.Index(e.conditions, f.Where), field: slices.Index(e.fields, t.spelling.present),
		})
		t.dictionary.tables = append(t.dictionary.tables, t)
		if s.values != nil {
			t.members().values = s.values
			s.values.countedBy = append(s.values.countedBy, t)
		}
		s.tables = append(s.tables, t)
		e.tables = append(e.tables, t)
		if t.window > 0 {
			s.addToWindow(t)
		}
		if t.forgetAfter > 0 {
			s.forgetting = append(s.forgetting, t)
		}
	}
	if needsVariances(meant, s.target) {
		t.keep(variancesType)
	}
	return t
}

func (e *Encoder) needReading(s *source, t *table, f *Feature) *reading {
	fields := t.dictionary.fields
	if len(f.ReadBy) > 0 {
		fields = e.placesOf(f.ReadBy)
	}
	for _, r := range s.readings {
		if r.table == t && r.q == f.Q && slices.Equal(r.fields, fields) {
			return r
		}
	}
	r := newReading(t, fields, f.Q)
	s.readings = append(s.readings, r)
	e.readings = append(e.readings, r)
	return r
}
