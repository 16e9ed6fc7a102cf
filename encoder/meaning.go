package encoder

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/internal/expr"
)

// compiled is what a spec's expressions come to.
type compiled struct {
	// meaning is the spec with an identity in place of each field and each where.
	// Totals are shared, and kept through a change of spec, by these: spacing and the
	// names of derived fields then do not matter, and their definitions do.
	// Identities may differ between builds, so nothing stored is spelled with them.
	meaning Spec
	// formulas has an entry for each feature, which is nil unless it has Expr.
	formulas []*expr.Formula
}

// compile checks a normalized spec's expressions. An error is a [*SpecError].
func (s Spec) compile() (compiled, error) {
	c := compiled{meaning: s.normalized(), formulas: make([]*expr.Formula, len(s.Features))}
	m := &c.meaning
	events, err := newIdentifier("fields", s.Derived, s.Times, s.TimeFields)
	if err != nil {
		return c, err
	}
	m.Derived = nil
	m.Times = nil
	m.TimeFields = nil
	events.time(&m.Time)
	events.fields(&m.ID)
	if err := events.condition("event.where", &m.Where); err != nil {
		return c, err
	}
	for i := range m.Targets {
		if err := events.target(&m.Targets[i]); err != nil {
			err.Target = m.Targets[i].Name
			return c, err
		}
	}
	var earlier []string
	for i := range m.Features {
		f := &m.Features[i]
		c.formulas[i], err = events.feature(f, earlier)
		if err != nil {
			err.Feature = f.Name
			return c, err
		}
		earlier = append(earlier, s.NamesOf(*f)...)
	}
	return c, nil
}

// identifier replaces the names and expressions of one sort of record by their identities.
type identifier struct {
	scope *expr.Scope
	times *Times
	own   []TimeField
}

func newIdentifier(key string, derived []Derived, times *Times, own []TimeField) (identifier, *SpecError) {
	fields := make([]expr.Field, len(derived))
	for i, d := range derived {
		fields[i] = expr.Field{Name: d.Name, Source: d.Expr}
	}
	scope, err := expr.NewScope(fields)
	if mistake, ok := errors.AsType[*expr.Error](err); ok {
		key += "." + mistake.Field
	}
	if err != nil {
		return identifier{}, fault(key, "%v", err)
	}
	return identifier{scope, cmp.Or(times, new(Times)), own}, nil
}

func (id identifier) of(e *expr.Expr) string {
	if e.ReadsTime() {
		return fmt.Sprintf("%s with times %q%s", e.Identity(), *id.times, id.ownTimes(e))
	}
	return e.Identity()
}

// ownTimes spells the settings of the fields behind an expression that have their own.
func (id identifier) ownTimes(e *expr.Expr) (spelled string) {
	for _, name := range e.Names() {
		if i := slices.IndexFunc(id.own, func(f TimeField) bool { return f.Name == name }); i >= 0 {
			spelled += fmt.Sprintf(" and %q in %q", id.scope.Named(name).Identity(), id.own[i].Times)
		}
	}
	return spelled
}

// time is fields for one that is read as a time.
func (id identifier) time(name *string) {
	own := id.ownTimes(id.scope.Named(*name))
	id.fields(name)
	*name += own
}

func (id identifier) fields(names ...*string) {
	for _, name := range names {
		if id.scope.IsDerived(*name) {
			*name = id.of(id.scope.Named(*name))
		}
	}
}

func (id identifier) condition(key string, where *string) *SpecError {
	if *where == "" {
		return nil
	}
	e, err := id.scope.Condition(*where)
	if err != nil {
		return fault(key, "%v", err)
	}
	*where = id.of(e)
	return nil
}

func (id identifier) target(t *Target) *SpecError {
	id.fields(&t.Weight)
	id.time(&t.KnownAt)
	if t.Stream == nil {
		id.fields(&t.Field)
		return nil
	}
	labels, err := newIdentifier("labels.fields", t.LabelFields, id.times, t.LabelTimes)
	if err != nil {
		return err
	}
	t.LabelFields = nil
	t.LabelTimes = nil
	labels.fields(&t.Field, &t.Stream.ID)
	labels.time(&t.Stream.Time)
	return labels.condition("labels.where", &t.Stream.Where)
}

// feature also returns the feature's formula, if it has one.
func (id identifier) feature(f *Feature, earlier []string) (*expr.Formula, *SpecError) {
	if f.Expr != "" {
		formula, err := id.scope.Formula(f.Expr, earlier)
		if err != nil {
			return nil, fault("expr", "%v", err)
		}
		return formula, nil
	}
	id.fields(&f.Field)
	for i := range f.By {
		id.fields(&f.By[i])
	}
	for i := range f.ReadBy {
		id.fields(&f.ReadBy[i])
	}
	return nil, id.condition("where", &f.Where)
}
