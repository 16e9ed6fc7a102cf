package config

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/suggest"
)

const defaultSmoothing = 10

func featureKey(i int, key string) string { return fmt.Sprintf("features[%d].%s", i, key) }

// specKey is featureKey for a place among the spec's features, where a list of windows takes several.
func (c *Config) specKey(i int, key string) string { return featureKey(c.origins[i], key) }

// addFeature adds to the spec all that one entry of features stands for.
func (c *Config) addFeature(i int) error {
	feature, err := c.buildFeature(i)
	if err != nil {
		return err
	}
	add := func(f encoder.Feature) {
		c.spec.Features = append(c.spec.Features, f)
		c.origins = append(c.origins, i)
	}
	windows := c.Features[i].Windows
	if len(windows) == 0 {
		add(feature)
	}
	for _, written := range windows {
		var window Duration
		if err := window.UnmarshalText([]byte(written)); err != nil {
			return c.Errorf(featureKey(i, "window"), "%v", err)
		}
		each := feature
		each.Name += "_" + string(written)
		each.Window = time.Duration(window)
		add(each)
	}
	return nil
}

func (c *Config) buildFeature(i int) (encoder.Feature, error) {
	f := c.Features[i]
	feature := encoder.Feature{
		Name: f.Name, Kind: encoder.Kind(f.Kind), By: f.By, Of: f.Of, MinCount: f.MinCount, StartEmpty: f.StartEmpty,
		Window: time.Duration(f.Window), HalfLife: time.Duration(f.HalfLife), ForgetAfter: time.Duration(f.ForgetAfter),
		Field: f.Field, Where: string(f.Where), ReadBy: f.ReadBy, Offset: time.Duration(f.Offset), SeesTies: f.Ties == "seen",
		Q: f.Q, Expr: string(f.Expr), Empty: f.Empty, Hidden: !f.Output,
	}
	if c.source.written(featureKey(i, "expr")) {
		feature.Kind = ""
		return feature, cmp.Or(c.checkKeysBesideExpr(i), c.compileFormula(featureKey(i, "expr"), f.Expr))
	}
	if c.source.written(featureKey(i, "read_by")) && len(f.ReadBy) != len(f.By) {
		return feature, c.Errorf(featureKey(i, "read_by"), "must list as many fields as by, which has %d", len(f.By))
	}
	err := cmp.Or(
		c.compileCondition(c.eventFields(), featureKey(i, "where"), f.Where),
		c.buildLabel(i, &feature),
		c.buildShrinking(i, &feature),
	)
	return feature, err
}

func (c *Config) checkKeysBesideExpr(i int) error {
	allowed := []string{"name", "expr", "empty", "output", "start_empty"}
	for _, key := range featureKeys {
		if !c.source.written(featureKey(i, key)) || slices.Contains(allowed, key) {
			continue
		}
		cure := "remove it; to aggregate an expression, name it under fields and give that name as field"
		if key == "where" {
			cure = "write CONDITION ? VALUE : null, in quotes"
		}
		return c.Errorf(featureKey(i, key), "does not go with expr, which is worked out for each event alone; %s", cure)
	}
	return nil
}

func (c *Config) buildLabel(i int, feature *encoder.Feature) (err error) {
	// Without a target the key is a mistake, which validation words.
	target := encoder.Target{Type: encoder.Binary}
	if at := c.spec.TargetOf(*feature); at >= 0 {
		target = c.spec.Targets[at]
	}
	feature.Label, err = c.constantLabel(target, featureKey(i, "label"), c.Features[i].Label)
	return err
}

func (c *Config) buildShrinking(i int, feature *encoder.Feature) error {
	f := c.Features[i]
	switch m, isNumber := parseNumber(string(f.Smoothing)); {
	case isNumber:
		feature.Smoothing = m
	case f.Smoothing == "auto":
		feature.Auto = true
	case f.Smoothing != "":
		return c.Errorf(featureKey(i, "smoothing"), "%q is neither a number nor auto", f.Smoothing)
	case feature.Kind.Shrinks():
		feature.Smoothing = defaultSmoothing
		c.warnOfSmoothedAmounts(i, *feature)
	}
	if p, isNumber := parseNumber(string(f.Prior)); isNumber {
		feature.Prior = &p
		return nil
	}
	if f.Prior == "running" {
		return nil
	}
	feature.Parent = string(f.Prior)
	priors := []string{"running"}
	for _, earlier := range c.spec.Features {
		priors = append(priors, earlier.Name)
	}
	isLater := slices.ContainsFunc(c.Features[i:], func(later Feature) bool { return later.Name == feature.Parent })
	if near := suggest.Near(feature.Parent, priors); len(near) > 0 && !isLater && !slices.Contains(priors, feature.Parent) {
		return c.Errorf(featureKey(i, "prior"), "there is no feature %q; did you mean %s?", f.Prior, near[0])
	}
	return nil
}

// warnOfSmoothedAmounts is for a mean with no smoothing written. One with a prior
// is meant to shrink, so it gets no warning.
func (c *Config) warnOfSmoothedAmounts(i int, feature encoder.Feature) {
	at := c.spec.TargetOf(feature)
	if at < 0 || c.spec.Targets[at].Type != encoder.Continuous || c.source.written(featureKey(i, "prior")) {
		return
	}
	c.warnings = append(c.warnings, c.source.errorf(featureKey(i, "smoothing"),
		"%s is a mean of the continuous target %s with the default smoothing, which adds %d labels of the overall mean to each category; "+
			"for the plain average write kind: avg (smoothing: 0 for fit), or to keep this write smoothing: %[3]d", feature.Name, c.spec.Targets[at].Name, defaultSmoothing))
}
