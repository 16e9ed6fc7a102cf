package encoder

import "slices"

// This file says what a spec takes from each event, and what it gives back.

// Fields lists the fields that features read as categories, in the order that
// [Event.Fields] must have: each By, ReadBy, and Field that is not a number.
func (s Spec) Fields() []string {
	var fields []string
	for _, f := range s.Features {
		fields = appendNew(fields, f.By...)
		fields = appendNew(fields, f.ReadBy...)
		if f.Field != "" && !f.readsNumber() {
			fields = appendNew(fields, f.Field)
		}
	}
	return fields
}

// Conditions lists the features' Where expressions, in the order that [Event.Passed] must have.
func (s Spec) Conditions() []string {
	var conditions []string
	for _, f := range s.Features {
		if f.Where != "" {
			conditions = appendNew(conditions, f.Where)
		}
	}
	return conditions
}

// NumberField is a field that features read as a continuous label.
type NumberField struct {
	Field string
	// Condition is its features' place in [Spec.Conditions], or -1 if they have
	// none. Unless that is true the field is not needed, and should not be read.
	Condition int
}

// Numbers lists the fields that features read as numbers, in the order that [Event.Numbers] must have.
func (s Spec) Numbers() []NumberField {
	var numbers []NumberField
	conditions := s.Conditions()
	for _, f := range s.Features {
		if f.readsNumber() {
			numbers = appendNew(numbers, f.numberField(conditions))
		}
	}
	return numbers
}

func (f Feature) numberField(conditions []string) NumberField {
	return NumberField{f.Field, slices.Index(conditions, f.Where)}
}

func (f Feature) readsNumber() bool { return f.Field != "" && f.Kind.info().field == fieldAsNumber }

// ReadFields lists the fields that spell the category that an event reads.
func (f Feature) ReadFields() []string {
	if len(f.ReadBy) > 0 {
		return f.ReadBy
	}
	return f.By
}

// Columns names the values that each event gets, in order: one per feature that
// is not Hidden, or one per class for a Mean or Sum of a Multiclass target.
func (s Spec) Columns() []string {
	var columns []string
	for _, f := range s.Features {
		columns = append(columns, s.ColumnsOf(f)...)
	}
	return columns
}

// ColumnsOf names the values that one feature gives. A hidden one gives none.
func (s Spec) ColumnsOf(f Feature) []string {
	if f.Hidden {
		return nil
	}
	return s.NamesOf(f)
}

// NamesOf names a feature's values as a later Expr does, whether or not it is hidden.
func (s Spec) NamesOf(f Feature) []string {
	t := s.TargetOf(f)
	if t < 0 || s.Targets[t].Type != Multiclass || !f.Kind.gives(columnPerClass) {
		return []string{f.Name}
	}
	names := make([]string, len(s.Targets[t].Classes))
	for i, class := range s.Targets[t].Classes {
		names[i] = f.Name + "_" + class
	}
	return names
}

// Nullable says of each of [Spec.Columns] whether it can be null.
func (s Spec) Nullable() []bool {
	var nullable []bool
	for _, f := range s.Features {
		for range s.ColumnsOf(f) {
			nullable = append(nullable, f.Nullable())
		}
	}
	return nullable
}

// Nullable reports whether the feature can be null.
func (f Feature) Nullable() bool {
	return f.Empty == nil && (f.Expr != "" || f.Kind.gives(nullWhenEmpty))
}

// appendNew appends the items that the list does not have.
func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
