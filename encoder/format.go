package encoder

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// ErrNewer is wrapped by the errors for a segment or a model with a format, a
// key, a kind or a section that this build does not know.
var ErrNewer = errors.New("upgrade streamenc")

func newer(format string, args ...any) error {
	return fmt.Errorf("%s; %w", fmt.Sprintf(format, args...), ErrNewer)
}

// Format returns the lowest stored format whose readers all understand the spec.
// Whatever stores the spec must carry at least this number, since a reader of
// format 1 may drop the keys that it does not know.
func (s Spec) Format() int {
	format := 1
	if s.Where != "" || len(s.Derived) > 0 || s.Times != nil || len(s.TimeFields) > 0 || s.SkipTombstones {
		format = 2
	}
	for _, t := range s.Targets {
		if t.Default != nil || t.DefaultAfter != 0 || len(t.LabelFields)+len(t.LabelTimes) > 0 || (t.Stream != nil && t.Stream.Where != "") {
			format = 2
		}
	}
	for _, f := range s.Features {
		if f.Expr != "" || f.Empty != nil || f.Hidden {
			format = 2
		}
		format = max(format, f.Kind.info().format)
		for _, o := range f.options() {
			format = max(format, o.format)
		}
	}
	return format
}

// decodeSpec reads a stored spec. It refuses what it does not know, since a
// spec without one of its keys would compute something else.
func decodeSpec(text []byte) (Spec, error) {
	var spec Spec
	if err := json.Unmarshal(text, &spec); err != nil {
		return Spec{}, err
	}
	// Only an unknown key can fail a second, strict reading.
	strict := json.NewDecoder(bytes.NewReader(text))
	strict.DisallowUnknownFields()
	if err := strict.Decode(new(Spec)); err != nil {
		return Spec{}, newer("the stored spec has a key that this build does not know (%s)", strings.TrimPrefix(err.Error(), "json: "))
	}
	spec = spec.normalized()
	for _, t := range spec.Targets {
		if !t.Type.known() {
			return Spec{}, newer("the stored target %s has type %q, which this build does not know", t.Name, t.Type)
		}
	}
	for _, f := range spec.Features {
		if !f.Kind.known() {
			return Spec{}, newer("the stored feature %s has kind %q, which this build does not know", f.Name, f.Kind)
		}
	}
	return spec, nil
}
