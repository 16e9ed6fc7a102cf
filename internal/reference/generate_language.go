package reference

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder"
)

// This file is what [Generator.Language] adds.

// addLanguage gives a spec that has no features yet its derived fields, conditions and defaults.
func (g *Generator) addLanguage(spec *encoder.Spec) {
	spec.Derived = []encoder.Derived{
		{Name: "d", Expr: Pick(g, `left(b, 1)`, `concat(b, c)`)},
		{Name: "y", Expr: Pick(g, `abs(x)`, `x > 0 ? x : null`)},
	}
	spec.Where = Pick(g, "", "", "", `c != null or x <= 7`)
	for i := range spec.Targets {
		t := &spec.Targets[i]
		if t.Stream == nil && g.Chance(0.4) {
			t.Delay = 0
			t.KnownAt = t.Name + "_known"
			t.Default = new(0.0)
			t.DefaultAfter = Pick(g, 0, g.duration())
		}
		if t.Stream != nil && t.Type != encoder.Multiclass && g.Chance(0.2) {
			t.Stream.Where = `value != 0`
		}
	}
}

// languageFeature tries settings until the encoder takes them. Its refusals have tests of their own.
func (g *Generator) languageFeature(spec encoder.Spec, name string) encoder.Feature {
	kind := Pick(g, encoder.Kinds()...)
	for attempt := 1; ; attempt++ {
		if attempt%100 == 0 {
			kind = Pick(g, encoder.Kinds()...)
		}
		f := g.anyFeature(spec, name, kind)
		with := spec
		with.Features = append(slices.Clone(spec.Features), f)
		if with.Validate() == nil {
			return f
		}
	}
}

func (g *Generator) anyFeature(spec encoder.Spec, name string, kind encoder.Kind) encoder.Feature {
	f := encoder.Feature{Name: name, Kind: kind, Hidden: len(spec.Features) > 0 && g.Chance(0.1)}
	f.By = Pick(g, []string{"a"}, []string{"a"}, []string{"b"}, []string{"d"}, []string{"b", "c"}, []string{})
	if g.Chance(0.2) {
		for range f.By {
			f.ReadBy = append(f.ReadBy, Pick(g, "b", "c", "d"))
		}
	}
	var target encoder.Target
	switch {
	case g.Chance(0.5):
		target = Pick(g, spec.Targets...)
		f.Of = target.Name
	case kinds[kind].readsText:
		f.Field = Pick(g, "", "a", "a", "b", "d")
	case g.Chance(0.8):
		f.Field = Pick(g, "x", "y")
	}
	if f.Of == "" && f.Field == "" && !kinds[kind].countsEvents {
		target = spec.Targets[0]
	}
	if g.Chance(0.3) {
		f.Where = Pick(g, `b != "x"`, `x > 0`, `d == "x"`)
	}
	switch g.IntN(6) {
	case 0, 1:
		f.Window = g.duration()
	case 2:
		// A correction under decay is exact only relative to the value that it replaces.
		if !g.Extreme || (target.Stream == nil && target.Default == nil) {
			f.HalfLife = g.duration()
		}
	}
	if g.Chance(0.25) {
		f.ForgetAfter = g.duration()
	}
	if g.Chance(0.2) {
		f.Offset = g.duration()
	}
	f.SeesTies = g.Chance(0.3)
	if g.Chance(0.4) && kind.Takes("label") {
		f.Label = new(Pick(g, 0, 1.0))
	}
	if g.Chance(0.2) {
		f.Empty = new(-1.0)
	}
	if kind == encoder.Quantile {
		f.Q = Pick(g, 0.5, 0.5, 0.1, 0.3, 0.95, 1, 1e-30)
	}
	g.Tune(&f)
	if kind.Shrinks() && g.Chance(0.3) {
		f.Auto = true
		f.Smoothing = 0
	}
	return f
}

// Formula returns an expr feature that can be appended to the spec's. It reads those named f0, f1 and so on.
func (g *Generator) Formula(spec encoder.Spec, name string) encoder.Feature {
	var names []string
	for _, f := range spec.Features {
		if featureName.MatchString(f.Name) {
			names = append(names, spec.NamesOf(f)...)
		}
	}
	f := encoder.Feature{Name: name, Expr: `x * 2`, Empty: Pick(g, nil, new(-2.0))}
	if len(names) > 0 {
		f.Expr = Pick(g, slices.Sorted(maps.Keys(formulas))...)
	}
	for strings.Contains(f.Expr, "#") {
		f.Expr = strings.Replace(f.Expr, "#", Pick(g, names...), 1)
	}
	return f
}

// nextFeature returns the next of a generated spec.
func (g *Generator) nextFeature(spec encoder.Spec) encoder.Feature {
	name := fmt.Sprint("f", len(spec.Features))
	if g.Language && len(spec.Features) > 0 && g.Chance(0.15) {
		return g.Formula(spec, name)
	}
	return g.Feature(spec, name)
}
