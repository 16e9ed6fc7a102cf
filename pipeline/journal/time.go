package journal

import "github.com/streamenc/streamenc/internal/expr"

// TimeSource says where events get their time: the field's name, or a derived
// field's meaning. The order that a journal records holds for only one.
func (r *Rules) TimeSource() string {
	var derived []expr.Field
	for _, d := range r.Spec.Derived {
		derived = append(derived, expr.Field{Name: d.Name, Source: d.Expr})
	}
	scope, err := expr.NewScope(derived)
	if err != nil || !scope.IsDerived(r.Spec.Time) {
		return r.Spec.Time // a spec that does not compile is refused by the encoder
	}
	return scope.Named(r.Spec.Time).Identity()
}
