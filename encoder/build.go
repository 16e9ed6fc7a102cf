package encoder

import (
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// New returns an encoder that has seen nothing, or the spec's first mistake.
func New(spec Spec) (*Encoder, error) { return newOnShelf(spec, new(sealed.Shelf)) }

func newOnShelf(spec Spec, shelf *sealed.Shelf) (*Encoder, error) {
	if err := spec.Validate(); err != nil {
		return nil, err
	}
	spec = spec.normalized()
	fields := spec.Fields()
	e := &Encoder{
		spec: spec, fieldCount: len(fields), dedupe: micros(spec.Dedupe), needsID: spec.Dedupe > 0,
		clock: unstarted, accepted: paged.NewRecent(paged.RecentWidth), shelf: shelf,
	}
	e.accepted.Shelve(shelf)
	for i, target := range spec.Targets {
		e.sources = append(e.sources, &source{index: i, target: target})
		e.needsID = e.needsID || target.Stream != nil
	}
	e.sources = append(e.sources, &source{index: noTarget})
	for i := range spec.Features {
		e.addFeature(&spec.Features[i], fields)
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

func (e *Encoder) sourceOf(f Feature) *source {
	if target := e.spec.TargetOf(f); target >= 0 {
		return e.sources[target]
	}
	return e.sources[len(e.sources)-1]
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

// addFeature adds the feature's columns, and whatever they need that is not there yet.
func (e *Encoder) addFeature(f *Feature, fields []string) {
	d := e.dictionaryFor(f.By)
	if d == nil {
		places := make([]int, len(f.By))
		for i, name := range f.By {
			places[i] = slices.Index(fields, name)
		}
		d = newDictionary(f.By, places)
		e.dictionaries = append(e.dictionaries, d)
	}
	s := e.sourceOf(*f)
	if !slices.Contains(s.dictionaries, d) {
		s.dictionaries = append(s.dictionaries, d)
	}
	t := s.tableFor(f.By, tableKeyOf(*f))
	if t == nil {
		t = newTable(s.target, tableKeyOf(*f))
		t.dictionary = d
		t.column = slices.Index(s.dictionaries, d)
		s.tables = append(s.tables, t)
		d.tables = append(d.tables, t)
		e.tables = append(e.tables, t)
		s.windowed = s.windowed || t.window > 0
	}
	if needsVariances(*f, s.target) {
		t.keep(variancesType, s.target)
	}
	parent := slices.IndexFunc(e.columns, func(c column) bool { return c.feature.Name == f.Parent })
	for class, name := range e.spec.ColumnsOf(*f) {
		c := column{name: name, feature: f, kind: f.Kind.info(), table: t, class: class, parent: noParent, start: s.target.start()}
		if s.target.Type == Binary {
			c.class = 1
		}
		if parent >= 0 {
			c.parent = parent + class
		}
		e.columns = append(e.columns, c)
	}
}
