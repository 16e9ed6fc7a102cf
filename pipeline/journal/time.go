package journal

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/internal/expr"
)

// TimeSource says where events get their time: the field's name, or a derived
// field's meaning, with any settings of its own. The order that a journal records
// holds for only one.
func (r *Rules) TimeSource() string {
	var derived []expr.Field
	for _, d := range r.Spec.Derived {
		derived = append(derived, expr.Field{Name: d.Name, Source: d.Expr})
	}
	scope, err := expr.NewScope(derived)
	if err != nil {
		return r.Spec.Time // a spec that does not compile is refused by the encoder
	}
	field := scope.Named(r.Spec.Time)
	var source strings.Builder
	source.WriteString(field.Identity())
	for _, own := range r.Spec.TimeFields {
		if slices.Contains(field.Names(), own.Name) {
			fmt.Fprintf(&source, " in %+v", own.Times)
		}
	}
	return source.String()
}
