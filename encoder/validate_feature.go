package encoder

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

func (s Spec) validateFeature(i int) *SpecError {
	f := s.Features[i]
	index := s.TargetOf(f)
	switch {
	case f.Name == "":
		return fault("features", "feature %d has no name", i+1)
	case f.Empty != nil && !(math.Abs(*f.Empty) <= MaxMagnitude):
		return fault("empty", "must be a number no larger than 1e100")
	case f.Expr != "":
		return f.validateFormula()
	case !f.Kind.known():
		return fault("kind", "%q is not a kind; use %s", f.Kind, choiceOf(Kinds()))
	case slices.Contains(f.By, ""):
		return fault("by", "a field name is empty; for all events together write by: []")
	case slices.Contains(f.ReadBy, ""):
		return fault("read_by", "a field name is empty")
	case len(f.ReadBy) > 0 && len(f.ReadBy) != len(f.By):
		return fault("read_by", "has %d fields and by has %d; give one in place of each of by's", len(f.ReadBy), len(f.By))
	case f.Field != "" && !f.Kind.Takes("field"):
		return fault("field", "applies only to kind: %s; for a field's plain average use kind: avg", choiceOf(kindsThatTake("field")))
	case f.Field == "" && f.Kind.info().field == fieldAsCategory:
		return fault("field", "%s needs the field whose values it counts, such as field: card", f.Kind)
	case f.Field != "" && f.Of != "":
		return fault("of", "a feature learns from a target or from a field, not both; remove one")
	case f.Kind.info().target == targetRefused && f.Of != "":
		return fault("of", "%s counts events and takes no target; remove it", f.Kind)
	case index < 0 && f.Of != "":
		return fault("of", "there is no target %q; %s", f.Of, s.targetChoice())
	case index < 0 && f.Field == "" && f.Kind.NeedsTarget() && f.Kind.Takes("field"):
		return fault("of", "%s needs a target or a field; %s, or name one such as field: amount", f.Kind, s.targetChoice())
	case index < 0 && f.Field == "" && f.Kind.NeedsTarget():
		return fault("of", "a %s needs a target; %s", f.Kind, s.targetChoice())
	}
	var target Target
	if index >= 0 {
		target = s.Targets[index]
		if err := f.validateTarget(target); err != nil {
			return err
		}
	}
	if err := cmp.Or(f.validateAging(target), f.validateOptions(), f.validateLearning(target), f.validateShrinking(target)); err != nil {
		return err
	}
	if f.Parent == "" {
		return nil
	}
	at := slices.IndexFunc(s.Features[:i], func(p Feature) bool { return p.Name == f.Parent })
	if at < 0 || s.Features[at].Expr != "" || !s.Features[at].Kind.Shrinks() {
		return fault("prior", "%q is not running, a number or a mean feature listed before this one", f.Parent)
	}
	if !slices.Equal(s.Targets[s.TargetOf(s.Features[at])].Classes, target.Classes) {
		return fault("prior", "%s has other classes than this feature; back off to a feature of the same target", f.Parent)
	}
	return nil
}

func (f Feature) validateFormula() *SpecError {
	const problem = "does not go with expr, which only works on the event and on earlier features; remove it, or put it on one of those"
	switch {
	case f.Kind != "":
		return fault("kind", problem)
	case len(f.By) > 0:
		return fault("by", problem)
	case f.Of != "":
		return fault("of", problem)
	case len(f.options()) > 0:
		return fault(f.options()[0].key, problem)
	}
	return nil
}

func (s Spec) targetChoice() string {
	if len(s.Targets) == 0 {
		return "add one under targets"
	}
	names := make([]string, len(s.Targets))
	for i, t := range s.Targets {
		names[i] = t.Name
	}
	return "set of to one of " + strings.Join(names, ", ")
}

func kindsThatAllow(a abilities) []Kind {
	return slices.DeleteFunc(Kinds(), func(k Kind) bool { return !k.allows(a) })
}

func kindsThatTake(key string) []Kind {
	return slices.DeleteFunc(Kinds(), func(k Kind) bool { return !k.Takes(key) })
}

func (f Feature) validateTarget(target Target) *SpecError {
	switch {
	case !slices.Contains(f.Kind.info().types, target.Type):
		return fault("kind", "%s needs a %s target, and %s is %s; use mean", f.Kind, choiceOf(f.Kind.info().types), target.Name, target.Type)
	case !f.Kind.Accepts(target):
		return fault("kind", "%s cannot take back a label, and those of %s can be replaced; use %s", f.Kind, target.Name, choiceOf(kindsThatAllow(replacedLabels)))
	case f.HalfLife > 0 && target.replacesLabels() && f.Kind.allows(decaying) && f.aggregateFor(target) != nil:
		return fault("half_life", "%s cannot take a number back under decay, and the labels of %s can be replaced; use a window", f.Kind, target.Name)
	}
	return nil
}

func (f Feature) validateOptions() *SpecError {
	for _, o := range f.options() {
		if !f.Kind.allows(o.needs) {
			return fault(o.key, "applies only to kind: %s; remove it", choiceOf(kindsThatAllow(o.needs)))
		}
	}
	return nil
}

// validateLearning checks the options that choose observations. A target with no name is none.
func (f Feature) validateLearning(target Target) *SpecError {
	switch {
	case f.Kind.allows(ranking) && !(f.Q > 0 && f.Q <= 1):
		return fault("q", "%s needs a share above 0 and at most 1, such as q: 0.5 for the median", f.Kind)
	case f.Offset < 0:
		return fault("offset", "must not be negative")
	case f.Offset > 0 && f.SeesTies:
		return fault("ties", "cannot be combined with offset, which sees nothing of the event's instant; remove one")
	case f.Offset > 0 && target.replacesLabels():
		return fault("offset", "needs labels that stay, and those of %s can be replaced; remove it", target.Name)
	case f.SeesTies && target.Name != "":
		return fault("ties", "would show an event the labels of %s known at its own instant, which is a leak; remove it, or learn from a field", target.Name)
	case f.Label != nil && f.Of == "":
		return fault("label", "chooses among a target's labels, so it needs of; to choose events use where")
	}
	return target.validateConstant("label", f.Label)
}

func (f Feature) validateAging(target Target) *SpecError {
	switch {
	case f.Window < 0:
		return fault("window", "must not be negative")
	case f.HalfLife < 0:
		return fault("half_life", "must not be negative")
	case f.ForgetAfter < 0:
		return fault("forget_after", "must not be negative")
	case f.Window > 0 && f.HalfLife > 0:
		return fault("half_life", "cannot be combined with window; keep one")
	case f.Window > 0 && f.ForgetAfter > 0:
		return fault("forget_after", "cannot be combined with window, which already forgets; remove it")
	case f.ForgetAfter > 0 && target.Stream != nil && f.ForgetAfter < target.Stream.Horizon:
		return fault("forget_after", "must be at least the horizon of %s, or a label could be corrected after it was forgotten", target.Name)
	case f.ForgetAfter > 0 && target.Default != nil:
		return fault("forget_after", "a default of %s can be replaced at any later time, even after it was forgotten; remove it, or use window or half_life", target.Name)
	}
	return nil
}

func (f Feature) validateShrinking(target Target) *SpecError {
	switch {
	case CheckWeight(f.Smoothing) != nil:
		return fault("smoothing", "must be auto or a number between 0 and 1e100")
	case CheckWeight(f.MinCount) != nil:
		return fault("min_count", "must be a number between 0 and 1e100")
	case f.Auto && target.Default != nil:
		return fault("smoothing", "auto cannot be combined with the default of %s, which can be replaced; give a number such as 10", target.Name)
	case f.Auto && (f.Window > 0 || f.HalfLife > 0 || target.replacesLabels()):
		return fault("smoothing", "auto cannot be combined with window, half_life or a label stream; give a number such as 10")
	case f.Prior != nil && f.Parent != "":
		return fault("prior", "is either a number or a parent feature, not both")
	}
	return target.validateMean("prior", f.Prior)
}
