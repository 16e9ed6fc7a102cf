package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// Spec returns what the encoder computes, as the config was read: valid, with
// defaults filled in and targets in file order.
func (c *Config) Spec() encoder.Spec {
	spec := c.spec
	spec.Derived = slices.Clone(spec.Derived)
	spec.TimeFields = slices.Clone(spec.TimeFields)
	spec.Targets = slices.Clone(spec.Targets)
	spec.Features = slices.Clone(spec.Features)
	return spec
}

func targetKey(name, key string) string { return "targets." + name + "." + key }

func (c *Config) buildSpec() error {
	if err := c.checkTimes("event.time_", c.Times()); err != nil {
		return err
	}
	if c.Event.Dedupe > 0 && c.Event.ID == "" {
		return c.Errorf("event.dedupe", "needs event.id, the field that tells events apart")
	}
	c.spec = encoder.Spec{Time: c.Event.Time, ID: c.Event.ID, Dedupe: time.Duration(c.Event.Dedupe), Where: string(c.Event.Where)}
	c.spec.SkipTombstones = c.Event.Tombstones == "skip"
	scope, derived, err := c.compileFields("fields", c.Fields)
	if err != nil {
		return err
	}
	c.spec.Derived = derived
	if err := c.compileCondition(scope, "event.where", c.Event.Where); err != nil {
		return err
	}
	for _, t := range c.Targets {
		target, err := c.buildTarget(t)
		if err != nil {
			return err
		}
		c.spec.Targets = append(c.spec.Targets, target)
	}
	for i := range c.Features {
		if err := c.addFeature(i); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(c.expressions, func(e compiled) bool { return e.ReadsTime() }) {
		c.spec.Times = new(encoder.Times(c.Times()))
	}
	if err := c.addTimeFields(); err != nil {
		return err
	}
	c.warnOfOwnLabels()
	c.warnOfUpdates()
	return cmp.Or(c.checkFeatureNames(), c.Locate(c.spec.Validate()), c.checkLeaks(), c.checkFrom())
}

// Locate turns an [*encoder.SpecError] into an [*Error] at the line at fault.
// Any other error, or nil, is returned as it is.
func (c *Config) Locate(err error) error {
	fault, ok := errors.AsType[*encoder.SpecError](err)
	if !ok {
		return err
	}
	path := fault.Key
	if fault.Target != "" {
		path = targetKey(fault.Target, fault.Key)
	}
	for i, f := range c.spec.Features {
		if fault.Feature != "" && f.Name == fault.Feature {
			// Of two features with one name, the later is the mistake.
			path = strings.TrimSuffix(c.specKey(i, fault.Key), ".") // no key means the whole feature
			if fault.Key != "name" {
				break
			}
		}
	}
	return c.Errorf(path, "%s", fault.Problem)
}

func (c *Config) buildTarget(t Target) (encoder.Target, error) {
	target := encoder.Target{
		Name: t.Name, Type: encoder.TargetType(t.Type), Start: t.Start,
		Field: t.Field, Weight: t.Weight, KnownAt: t.KnownAt, Delay: time.Duration(t.Delay), DefaultAfter: time.Duration(t.DefaultAfter),
	}
	for _, class := range t.Classes {
		target.Classes = append(target.Classes, string(class))
	}
	var err error
	target.Default, err = c.constantLabel(target, targetKey(t.Name, "default"), t.Default)
	if err != nil {
		return target, err
	}
	l := t.Labels
	switch constant := l != nil && l.Value != ""; {
	case t.Field == "" && l == nil:
		return target, c.Errorf(targetKey(t.Name, "field"), "is missing; name the field that holds the label")
	case t.Field == "" && !constant:
		return target, c.Errorf(targetKey(t.Name, "field"), "is missing; name the label record's field, or set labels.value if every record means the same")
	case t.Field != "" && constant:
		return target, c.Errorf(targetKey(t.Name, "labels.value"), "stands in for field; keep one")
	case l == nil:
		return target, nil
	case c.Event.ID == "":
		return target, c.Errorf(targetKey(t.Name, "labels"), "needs event.id, the field by which a label finds its event")
	}
	value, valueErr := c.constantLabel(target, targetKey(t.Name, "labels.value"), l.Value)
	fallback, defaultErr := c.constantLabel(target, targetKey(t.Name, "labels.default"), l.Default)
	target.Stream = &encoder.Stream{
		ID: cmp.Or(l.ID, c.Event.ID), Time: l.Time, Value: value, Default: fallback, Where: string(l.Where),
		Horizon: time.Duration(l.Horizon), Early: time.Duration(l.Early), DefaultAfter: time.Duration(l.DefaultAfter),
	}
	if err := cmp.Or(valueErr, defaultErr); err != nil {
		return target, err
	}
	target.LabelFields, err = c.compileLabelExpressions(t)
	return target, err
}

// compileLabelExpressions returns the derived fields of a target's label records.
func (c *Config) compileLabelExpressions(t Target) ([]encoder.Derived, error) {
	scope, derived, err := c.compileFields(targetKey(t.Name, "labels.fields"), listed(t.Labels.Fields))
	if err != nil {
		return nil, err
	}
	return derived, c.compileCondition(scope, targetKey(t.Name, "labels.where"), t.Labels.Where)
}

// listed returns a list that is kept behind a pointer.
func listed[T any](list *[]T) []T {
	if list == nil {
		return nil
	}
	return *list
}

// constantLabel reads a label as a record would spell it: a class by its
// text, even if that is a number.
func (c *Config) constantLabel(t encoder.Target, key string, written Scalar) (*float64, error) {
	text := string(written)
	if text == "" {
		return nil, nil
	}
	if t.Type == encoder.Multiclass {
		if i := slices.Index(t.Classes, text); i >= 0 {
			return new(float64(i)), nil
		}
		return nil, c.Errorf(key, "%q is not one of the classes [%s]", text, strings.Join(t.Classes, ", "))
	}
	if yes, ok := parseBool(text); ok && t.Type == encoder.Binary {
		if yes {
			return new(1.0), nil
		}
		return new(0.0), nil
	}
	if label, ok := parseNumber(text); ok {
		return &label, nil
	}
	return nil, c.Errorf(key, "%q is not a %s label; write a number, such as 0 or 1", text, t.Type)
}
