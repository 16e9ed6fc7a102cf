package inspect

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/avroname"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/suggest"
)

// ExplainFields lists the fields that a [Question] may give: those that features
// read, and for a derived one also those that it is made from.
func ExplainFields(c *config.Config) ([]string, error) {
	needs, err := needsOf(c.Spec())
	var names []string
	for _, n := range needs {
		for _, name := range n.names {
			if !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names, err
}

// needs is what a feature's value depends on, besides totals.
type needs struct {
	// fields has the real fields, and names the derived ones too.
	fields, names []string
	features      []string
}

// needsOf has an entry for each feature.
func needsOf(spec encoder.Spec) ([]needs, error) {
	var derived []expr.Field
	for _, d := range spec.Derived {
		derived = append(derived, expr.Field{Name: d.Name, Source: d.Expr})
	}
	scope, err := expr.NewScope(derived)
	if err != nil {
		return nil, err
	}
	all := make([]needs, len(spec.Features))
	// earlier names the values so far, and owners the feature of each.
	var earlier, owners []string
	for i, f := range spec.Features {
		n := &all[i]
		var parts []*expr.Expr
		for _, name := range f.ReadFields() {
			parts = append(parts, scope.Named(name))
		}
		if f.Parent != "" {
			n.features = append(n.features, f.Parent)
		}
		if f.Expr != "" {
			formula, err := scope.Formula(f.Expr, earlier)
			if err != nil {
				return nil, err
			}
			parts = append(parts, formula.Expr)
			for _, column := range formula.Columns() {
				n.features = append(n.features, owners[column])
			}
		}
		for _, part := range parts {
			n.fields = append(n.fields, part.Reads()...)
			n.names = append(n.names, part.Names()...)
		}
		for _, name := range spec.NamesOf(f) {
			earlier = append(earlier, name)
			owners = append(owners, f.Name)
		}
	}
	return all, nil
}

// event returns the one that the question is about, and the features that it lacks a field for.
func (q Question) event(c *config.Config) (ev *encoder.Event, leftOut []string, err error) {
	names, err := ExplainFields(c)
	if err != nil {
		return nil, nil, err
	}
	given, err := q.fieldsAmong(names)
	if err != nil {
		return nil, nil, err
	}
	spec := c.Spec()
	spec.Where = ""
	// A derived field that is given is read like a real one.
	spec.Derived = slices.DeleteFunc(slices.Clone(spec.Derived), func(d encoder.Derived) bool { _, ok := given[d.Name]; return ok })
	needs, err := needsOf(spec)
	if err != nil {
		return nil, nil, err
	}
	leftOut = []string{}
	lacksField := func(name string) bool { _, ok := given[name]; return !ok }
	lacksFeature := func(name string) bool { return slices.Contains(leftOut, name) }
	for i, f := range spec.Features {
		if slices.ContainsFunc(needs[i].fields, lacksField) || slices.ContainsFunc(needs[i].features, lacksFeature) {
			leftOut = append(leftOut, f.Name)
		}
	}
	if len(leftOut) == len(spec.Features) {
		return nil, leftOut, fmt.Errorf("no feature has all of its fields; give FIELD=VALUE for more of %s", strings.Join(names, ", "))
	}
	ev, err = bindTexts(spec, codec.TimeOptions(c.Times()), given)
	return ev, leftOut, err
}

// fieldsAmong returns the question's fields under the config's names.
func (q Question) fieldsAmong(names []string) (map[string]string, error) {
	given := maps.Clone(q.Fields)
	// A field may be given as publish spells it.
	for _, name := range names {
		if text, ok := given[avroname.Safe(name)]; ok && !slices.Contains(names, avroname.Safe(name)) {
			delete(given, avroname.Safe(name))
			given[name] = text
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if slices.Contains(names, name) {
			continue
		}
		if near := suggest.Near(name, names); len(near) > 0 {
			return nil, fmt.Errorf("no feature groups by %q; did you mean %s?", name, near[0])
		}
		return nil, fmt.Errorf("no feature groups by %q; the fields are %s", name, strings.Join(names, ", "))
	}
	return given, nil
}

// bindTexts reads the fields as cells of CSV. One that is not given is missing.
func bindTexts(spec encoder.Spec, times codec.TimeOptions, texts map[string]string) (*encoder.Event, error) {
	binder, err := codec.NewReadBinder(spec, times)
	if err != nil {
		return nil, err
	}
	var values []codec.Value
	for _, name := range binder.Fields() {
		values = append(values, codec.Value{Kind: codec.Text, Text: []byte(texts[name])})
	}
	ev := new(encoder.Event)
	_, err = binder.Bind(values, ev, nil)
	return ev, err
}
