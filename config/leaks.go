package config

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

// A training file has each row's label in it, although that came days later. An
// expression could read it at the event's time, and so look better in training
// than it can ever be live. This file refuses that.

// labelFields holds fields that tell a label, each with its target's name.
type labelFields struct {
	scope   *expr.Scope
	targets map[string]string
	// exempt has the fields that are known at the event's time whatever else names them.
	exempt map[string]bool
	// clean has the derived fields that are known to read none of them.
	clean map[string]bool
}

// newLabelFields starts with none, and with the event's time and id exempt.
func (c *Config) newLabelFields() *labelFields {
	l := &labelFields{scope: c.eventFields().Scope, targets: map[string]string{}, exempt: map[string]bool{}, clean: map[string]bool{}}
	for _, name := range slices.Concat(l.scope.Named(c.spec.Time).Names(), l.scope.Named(c.spec.ID).Names()) {
		l.exempt[name] = true
	}
	return l
}

// add takes a field that a target names, and all that it is derived from.
func (l *labelFields) add(target, field string) {
	for _, name := range l.scope.Named(field).Names() {
		if name != "" && l.targets[name] == "" {
			l.targets[name] = target
		}
	}
}

// behind returns one of the fields that reading this one would read, or "".
func (l *labelFields) behind(name string) string {
	switch {
	case l.exempt[name] || l.clean[name]:
		return ""
	case l.targets[name] != "":
		return name
	case l.scope.IsDerived(name):
		for _, m := range l.scope.Definition(name).Mentions() {
			if found := l.behind(m.Name); found != "" {
				return found
			}
		}
	}
	l.clean[name] = true
	return ""
}

// describe says how a mention leads to one of the fields, and names its target.
func (l *labelFields) describe(name string) (subject, target string) {
	found := l.behind(name)
	if found == name || found == "" {
		return found, l.targets[found]
	}
	return fmt.Sprintf("%s reads %s, which", name, found), l.targets[found]
}

func isDelayed(t encoder.Target) bool { return t.Delay > 0 || t.KnownAt != "" }

// guarded is a place that may not read a field which is not yet known.
type guarded struct {
	path string
	expr.Mention
}

func (c *Config) guardedPlaces() []guarded {
	var places []guarded
	addExpression := func(path string) {
		if e := c.expressionAt(path); e != nil {
			for _, m := range e.Mentions() {
				places = append(places, guarded{path, m})
			}
		}
	}
	addFields := func(path string, names ...string) {
		for _, name := range names {
			places = append(places, guarded{path, expr.Mention{Name: name}})
		}
	}
	addExpression("event.where")
	for _, t := range c.spec.Targets {
		// A default is learned, with its weight, before the label is known.
		if t.Default != nil || t.Stream != nil && t.Stream.Default != nil {
			addFields(targetKey(t.Name, "weight"), t.Weight)
		}
	}
	for i, f := range c.Features {
		addExpression(featureKey(i, "expr"))
		addExpression(featureKey(i, "where"))
		addFields(featureKey(i, "field"), f.Field)
		addFields(featureKey(i, "read_by"), f.ReadBy...)
		for _, name := range f.By {
			if c.eventFields().IsDerived(name) {
				addFields(featureKey(i, "by"), name)
			}
		}
	}
	return places
}

func (c *Config) checkLeaks() error {
	unknown := c.newLabelFields()
	for _, t := range c.spec.Targets {
		switch {
		case isDelayed(t):
			unknown.add(t.Name, t.Field)
			unknown.add(t.Name, t.KnownAt)
		case t.Stream == nil:
			unknown.exempt[t.Field] = true
			unknown.exempt[t.Weight] = true
		}
	}
	for _, place := range c.guardedPlaces() {
		if subject, target := unknown.describe(place.Name); target != "" {
			return c.source.errorIn(place.path, place.Offset, "%s is not yet known at the event's time, as it tells the later label of target %s, "+
				"so reading it here would leak that label; remove it, and learn from the label with of: %[2]s", subject, target)
		}
	}
	return nil
}

// warnOfOwnLabels looks for a feature that reads the event's own class label. That
// may be known at the event's time, so it is not refused.
func (c *Config) warnOfOwnLabels() {
	labels := c.newLabelFields()
	for _, t := range c.spec.Targets {
		switch {
		case t.Type == encoder.Continuous:
		case t.Stream == nil:
			labels.add(t.Name, t.Field)
		case t.Field != "": // of the label record, but a training file may have it too
			labels.targets[t.Field] = t.Name
		}
	}
	for i, feature := range c.spec.Features {
		if i == 0 || c.origins[i] != c.origins[i-1] {
			c.warnOfLabelInKey(c.specKey(i, "by"), feature, labels)
		}
	}
	for i := range c.Features {
		path := featureKey(i, "expr")
		e := c.expressionAt(path)
		if e == nil {
			continue
		}
		for _, m := range e.Mentions() {
			if subject, target := labels.describe(m.Name); target != "" {
				c.warnings = append(c.warnings, c.source.errorIn(path, m.Offset, "%s tells the event's own label of target %s, "+
					"so this feature leaks it to a model that predicts %[2]s; if one does, remove it and use a feature with of: %[2]s", subject, target))
				break
			}
		}
	}
}

// warnOfLabelInKey looks for a feature whose category is the very label that it learns.
func (c *Config) warnOfLabelInKey(path string, feature encoder.Feature, labels *labelFields) {
	at := c.spec.TargetOf(feature)
	if at < 0 || len(feature.ReadBy) > 0 {
		return
	}
	for _, name := range feature.By {
		if subject, target := labels.describe(name); target == c.spec.Targets[at].Name {
			c.warnings = append(c.warnings, c.source.errorf(path,
				"%s tells the event's own label of target %s, so this feature leaks it; remove it from by", subject, target))
			return
		}
	}
}
