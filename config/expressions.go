package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/suggest"
)

// Expression is written in the language of docs/expressions.md.
type Expression string

// Derived is a field that an expression makes. It is written as NAME: EXPRESSION.
type Derived struct {
	Name string
	Expr Expression
}

// UnmarshalText sets the expression.
func (d *Derived) UnmarshalText(text []byte) error {
	d.Expr = Expression(text)
	return nil
}

// compiled is an expression of the config.
type compiled struct {
	*expr.Expr
	path  string
	scope *fieldScope
	// isFormula is true of a feature's expr, and features names those that it may read.
	isFormula bool
	features  []string
}

// fieldScope is the fields of events, or of one target's label records.
type fieldScope struct {
	*expr.Scope
	// path is the key of the derived fields.
	path     string
	derived  []string
	inLabels bool
}

// compileFields checks the derived fields under a key, and returns them as a spec has them.
func (c *Config) compileFields(path string, fields []Derived) (*fieldScope, []encoder.Derived, error) {
	scope := &fieldScope{path: path, inLabels: path != "fields"}
	var sources []expr.Field
	var derived []encoder.Derived
	for _, f := range fields {
		scope.derived = append(scope.derived, f.Name)
		sources = append(sources, expr.Field{Name: f.Name, Source: string(f.Expr)})
		derived = append(derived, encoder.Derived{Name: f.Name, Expr: string(f.Expr)})
	}
	var err error
	scope.Scope, err = expr.NewScope(sources)
	if fault, ok := errors.AsType[*expr.Error](err); ok {
		return nil, nil, c.expressionError(path+"."+fault.Field, err)
	}
	for _, f := range fields {
		c.expressions = append(c.expressions, compiled{Expr: scope.Definition(f.Name), path: path + "." + f.Name, scope: scope})
	}
	c.scopes = append(c.scopes, scope)
	return scope, derived, err
}

// compileCondition checks a where, if it was written.
func (c *Config) compileCondition(scope *fieldScope, path string, source Expression) error {
	if !c.source.written(path) {
		return nil
	}
	e, err := scope.Condition(string(source))
	if err != nil {
		return c.expressionError(path, err)
	}
	c.expressions = append(c.expressions, compiled{Expr: e, path: path, scope: scope})
	return nil
}

// compileFormula checks a feature's expr against the features built so far.
func (c *Config) compileFormula(path string, source Expression) error {
	var earlier []string
	for _, f := range c.spec.Features {
		earlier = append(earlier, c.spec.NamesOf(f)...)
	}
	formula, err := c.eventFields().Formula(string(source), earlier)
	if err != nil {
		return c.expressionError(path, err)
	}
	c.expressions = append(c.expressions, compiled{Expr: formula.Expr, path: path, scope: c.eventFields(), isFormula: true, features: earlier})
	return nil
}

func (c *Config) eventFields() *fieldScope { return c.scopes[0] }

// labelFields returns the scope of a target that has labels.
func (c *Config) labelFields(target string) *fieldScope {
	path := targetKey(target, "labels.fields")
	return c.scopes[slices.IndexFunc(c.scopes, func(s *fieldScope) bool { return s.path == path })]
}

// expressionAt returns the expression under a key, or nil.
func (c *Config) expressionAt(path string) *expr.Expr {
	for _, e := range c.expressions {
		if e.path == path {
			return e.Expr
		}
	}
	return nil
}

func (c *Config) expressionError(path string, err error) error {
	if fault, ok := errors.AsType[*expr.Error](err); ok {
		return c.source.errorIn(path, fault.Offset, "%s", fault.Problem)
	}
	return err
}

// checkFeatureNames refuses a feature's name where only a field's can be. The
// input may not have a field with an output's name, so that is never meant.
func (c *Config) checkFeatureNames() error {
	// formulaOf has the key that each output's expr has, or would have.
	formulaOf := map[string]string{}
	for i, f := range c.spec.Features {
		for _, name := range c.spec.ColumnsOf(f) {
			formulaOf[name] = c.specKey(i, "expr")
		}
	}
	for _, e := range c.expressions {
		for _, m := range e.Mentions() {
			owner := formulaOf[m.Name]
			switch {
			case owner == "" || e.scope.inLabels || e.scope.IsDerived(m.Name):
			case owner == e.path:
				return c.source.errorIn(e.path, m.Offset, "%s is this feature's own name; give the feature a name that no field has", m.Name)
			case e.isFormula:
				return c.source.errorIn(e.path, m.Offset, "%s is a later feature; move it above this one", m.Name)
			default:
				return c.source.errorIn(e.path, m.Offset, "%s is a feature, and only a feature's expr can read one; if it is a field too, rename the feature", m.Name)
			}
		}
	}
	return nil
}

// LocateField turns an error about a field that the input lacks, or that a derived
// field hides, into an [*Error] at the expression at fault. Any other error, or
// nil, is returned as it is.
func (c *Config) LocateField(err error) error {
	fault, ok := errors.AsType[*expr.NameError](err)
	if !ok {
		return err
	}
	if !fault.Hides {
		return c.locateMissing(fault, err)
	}
	for _, scope := range c.scopes {
		if scope.inLabels == fault.InLabels && scope.IsDerived(fault.Name) {
			return c.source.errorAtKey(scope.path+"."+fault.Name, "%v", err)
		}
	}
	return err
}

func (c *Config) locateMissing(fault *expr.NameError, err error) error {
	for _, e := range c.expressions {
		for _, m := range e.Mentions() {
			if m.Name == fault.Name && e.scope.inLabels == fault.InLabels && !e.scope.IsDerived(m.Name) {
				return c.source.errorIn(e.path, m.Offset, "%v%s", err, c.hintFor(e, m))
			}
		}
	}
	if near := suggest.Near(fault.Name, c.eventFields().derived); len(near) > 0 && !fault.InLabels {
		return fmt.Errorf("%w (the config derives %s)", err, near[0])
	}
	if isOperation(fault.Name) {
		return fmt.Errorf("%w (if it is an expression, name it under fields and give that name here)", err)
	}
	return err
}

// isOperation reports whether a field's name would be an expression that does something to other fields.
func isOperation(name string) bool {
	scope, err := expr.NewScope([]expr.Field{{Name: "it", Source: name}})
	return err == nil && strings.ContainsAny(name, "( ") && len(scope.Definition("it").Reads()) > 0
}

// hintFor adds to the error for a field that the input lacks, which knows only the input's names.
func (c *Config) hintFor(e compiled, m expr.Mention) string {
	for _, f := range c.Features {
		if e.isFormula && f.Name == m.Name && len(f.Windows) > 0 {
			return fmt.Sprintf(" (the feature %s has a list of windows, so name one, as in %[1]s_%s)", f.Name, f.Windows[0])
		}
	}
	if near := suggest.Near(m.Name, slices.Concat(e.features, e.scope.derived)); len(near) > 0 {
		return fmt.Sprintf(" (or did you mean %s, from the config?)", near[0])
	}
	if m.Compared {
		return fmt.Sprintf(" (if it is text, write %q)", m.Name)
	}
	return ""
}
