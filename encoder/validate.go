package encoder

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// maxTargets is the width of [Result.Opened].
const maxTargets = 64

// SpecError is a mistake in a [Spec].
type SpecError struct {
	// Target or Feature names the one at fault; both are empty for the spec as a whole.
	Target, Feature string
	// Key is the setting at fault, as a config file spells it.
	Key     string
	Problem string
}

func (e *SpecError) Error() string {
	switch {
	case e.Feature != "":
		return fmt.Sprintf("feature %s: %s: %s", e.Feature, e.Key, e.Problem)
	case e.Target != "":
		return fmt.Sprintf("target %s: %s: %s", e.Target, e.Key, e.Problem)
	}
	return e.Key + ": " + e.Problem
}

func fault(key, format string, args ...any) *SpecError {
	return &SpecError{Key: key, Problem: fmt.Sprintf(format, args...)}
}

// Validate returns the first mistake in the spec as a [*SpecError].
func (s Spec) Validate() error {
	_, err := s.normalized().validated()
	return err
}

// validated takes a normalized spec.
func (s Spec) validated() (compiled, error) {
	if err := s.validateSettings(); err != nil {
		return compiled{}, err
	}
	return s.compile()
}

func (s Spec) validateSettings() error {
	switch {
	case len(s.Features) == 0:
		return fault("features", "there are none; add one such as {name: merchant_risk, by: [merchant]}")
	case len(s.Targets) > maxTargets:
		return fault("targets", "there are %d; the limit is %d", len(s.Targets), maxTargets)
	case s.Dedupe < 0:
		return fault("event.dedupe", "must not be negative")
	}
	for i, t := range s.Targets {
		err := t.validate()
		if slices.ContainsFunc(s.Targets[:i], func(o Target) bool { return o.Name == t.Name }) {
			err = fault("name", "is used by two targets; rename one")
		}
		if err != nil {
			err.Target = t.Name
			return err
		}
	}
	taken := map[string]bool{}
	for i, f := range s.Features {
		err := s.validateFeature(i)
		for _, name := range slices.Compact(append([]string{f.Name}, s.NamesOf(f)...)) {
			if taken[name] {
				err = fault("name", "%s is already taken by another feature; rename one", name)
			}
			taken[name] = true
		}
		if err != nil {
			err.Feature = f.Name
			return err
		}
	}
	if len(s.Columns()) == 0 {
		return fault("features", "each has output: false, so there is nothing to write; remove it from one")
	}
	return nil
}

func (t Target) validate() *SpecError {
	switch {
	case t.Name == "":
		return fault("targets", "a target has no name")
	case !t.Type.known():
		return fault("type", "%q is not a type; use binary, continuous or multiclass", t.Type)
	case t.Type == Multiclass && len(t.Classes) < 2:
		return fault("classes", "a multiclass target needs at least two, such as classes: [low, medium, high]")
	case t.Type != Multiclass && len(t.Classes) > 0:
		return fault("classes", "only a multiclass target has classes; add type: multiclass")
	case len(slices.Compact(slices.Sorted(slices.Values(t.Classes)))) != len(t.Classes):
		return fault("classes", "a class is listed twice")
	case slices.Contains(t.Classes, ""):
		return fault("classes", "a class is empty, which means a missing label; remove it")
	case t.Stream == nil && len(t.LabelFields) > 0:
		return fault("labels.fields", "needs a label stream; derive an event's fields under fields")
	case t.Delay < 0:
		return fault("delay", "must not be negative")
	case t.Delay > 0 && t.KnownAt != "":
		return fault("known_at", "a target has at most one of delay, known_at and labels; remove one")
	case t.Stream != nil && (t.Delay > 0 || t.KnownAt != ""):
		return fault("labels", "a target has at most one of delay, known_at and labels; remove one")
	}
	if err := t.validateMean("start", t.Start); err != nil {
		return err
	}
	if err := t.validateDefault(); err != nil {
		return err
	}
	if t.Stream == nil {
		return nil
	}
	switch s := t.Stream; {
	case s.Horizon <= 0:
		return fault("labels.horizon", "say how long after its event a label can come, such as horizon: 90d")
	case s.Early < 0:
		return fault("labels.early", "must not be negative")
	case s.DefaultAfter < 0 || s.DefaultAfter > s.Horizon:
		return fault("labels.default_after", "must be between 0s and the horizon")
	case s.DefaultAfter > 0 && s.Default == nil:
		return fault("labels.default_after", "has no effect without labels.default; add that or remove this")
	}
	if err := t.validateConstant("labels.default", t.Stream.Default); err != nil {
		return err
	}
	return t.validateConstant("labels.value", t.Stream.Value)
}

func (t Target) validateDefault() *SpecError {
	switch {
	case t.Default != nil && t.Stream != nil:
		return fault("default", "belongs under labels for a label stream; move it there")
	case t.Default != nil && t.KnownAt == "":
		return fault("default", "stands in until a label is known, so it needs known_at; add that, or remove it")
	case t.DefaultAfter < 0:
		return fault("default_after", "must not be negative")
	case t.DefaultAfter > 0 && t.Default == nil:
		return fault("default_after", "needs a default, such as default: 0")
	}
	return t.validateConstant("default", t.Default)
}

func (t Target) validateConstant(key string, label *float64) *SpecError {
	if label == nil {
		return nil
	}
	if math.IsNaN(*label) {
		return fault(key, "is not a number")
	}
	if err := t.CheckLabel(*label); err != nil {
		return fault(key, "%v", err)
	}
	return nil
}

// validateMean checks a number that stands in for the mean of the target's labels.
func (t Target) validateMean(key string, mean *float64) *SpecError {
	switch {
	case mean == nil:
	case !(math.Abs(*mean) <= MaxMagnitude):
		return fault(key, "must be a number no larger than 1e100")
	case t.Type != Continuous && (*mean < 0 || *mean > 1):
		return fault(key, "%g is not a share between 0 and 1, as a %s target needs", *mean, t.Type)
	}
	return nil
}

// choiceOf spells a list as "a, b or c".
func choiceOf[T ~string](choices []T) string {
	var text strings.Builder
	for i, choice := range choices {
		switch {
		case i == 0:
		case i == len(choices)-1:
			text.WriteString(" or ")
		default:
			text.WriteString(", ")
		}
		text.WriteString(string(choice))
	}
	return text.String()
}
