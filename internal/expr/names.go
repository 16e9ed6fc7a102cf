package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// NameError says that a name does not fit the input's fields. Those are known
// only once a file or a schema is read, far from the config, which can turn
// this error into one at the line and column of the name.
type NameError struct {
	Name string
	// Hides is true of a derived field that the input has, and false of a real one that it lacks.
	Hides bool
	// InLabels is true if the input holds label records.
	InLabels bool
	Err      error
}

func (e *NameError) Error() string { return e.Err.Error() }

func (e *NameError) Unwrap() error { return e.Err }

var bareName = regexp.MustCompile(`^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$`)

// FieldSource returns how an expression names a field, for a message that shows one.
func FieldSource(name string) string {
	isWord := func(part string) bool { return reserved[part] || foreignConstants[part] != "" }
	if bareName.MatchString(name) && !slices.ContainsFunc(strings.Split(name, "."), isWord) {
		return name
	}
	return fmt.Sprintf("field(%q)", name)
}

// Missing marks err as saying that the input lacks a field.
func Missing(name string, err error) error { return &NameError{Name: name, Err: err} }

// Hides is the error for an input that has a field with a derived field's name.
func Hides(name string) error {
	err := fmt.Errorf("it has a field %q, which the derived field of that name would hide; rename the derived one, for example to %[1]s_2", name)
	return &NameError{Name: name, Hides: true, Err: err}
}

// InLabels returns err, with any [NameError] in it marked as being about label records.
func InLabels(err error) error {
	if fault, ok := errors.AsType[*NameError](err); ok {
		fault.InLabels = true
	}
	return err
}
