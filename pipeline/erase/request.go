package erase

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/suggest"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// MostValues bounds a request, so that its entry fits a journal with Kafka's default limit of 1 MB.
const MostValues = 20_000

// Value is one to erase.
type Value struct {
	// Text is spelled as the field's categories are.
	Field, Text string
	// Place says where it was given, for messages.
	Place string
}

// Request is some values, checked and hashed.
type Request struct {
	// Warnings says what the request may be thought to erase, and will not.
	Warnings []string

	erasure *journal.Erasure
	// places has, by field, those of the values in the erasure.
	places map[string][]string
}

// NewRequest refuses a value that the spec cannot have kept. One that is given twice counts once.
func NewRequest(spec encoder.Spec, values []Value) (*Request, error) {
	r := &Request{erasure: journal.NewErasure(), places: map[string][]string{}}
	kept := spec.KeptFields()
	seen := map[[2]string]bool{}
	var spaced []string
	for _, v := range values {
		switch key := [2]string{v.Field, v.Text}; {
		case !slices.Contains(kept, v.Field):
			return nil, fmt.Errorf("%s: %w", v.Place, notKept(spec, v.Field))
		case v.Text == "":
			return nil, fmt.Errorf("%s: the value of %s is empty, which is the missing category and nobody's own; give a value", v.Place, v.Field)
		case seen[key]:
			continue
		default:
			seen[key] = true
		}
		if strings.TrimSpace(v.Text) != v.Text {
			spaced = append(spaced, v.Place)
		}
		r.erasure.Add(v.Field, v.Text)
		r.places[v.Field] = append(r.places[v.Field], v.Place)
	}
	if len(seen) == 0 {
		return nil, errors.New("there is no value to erase; give FIELD=VALUE, or --from a file that has some")
	}
	if len(seen) > MostValues {
		return nil, fmt.Errorf("there are %d values, but a request takes at most %d; give them in several", len(seen), MostValues)
	}
	if len(spaced) > 0 {
		r.Warnings = append(r.Warnings, "a value begins or ends with a space, and so matches only a category that does: "+somePlaces(spaced))
	}
	r.warnOfDerived(spec)
	return r, nil
}

func (r *Request) warnOfDerived(spec encoder.Spec) {
	for _, f := range r.erasure.Fields {
		left := slices.DeleteFunc(keptFrom(spec, f.Name), func(name string) bool { return r.places[name] != nil })
		if len(left) > 0 {
			r.Warnings = append(r.Warnings, fmt.Sprintf("what is derived from %s is not erased with it; if %s can tell who someone is, give that value too",
				f.Name, strings.Join(left, " or ")))
		}
	}
}

// keptFrom lists the kept fields that are derived from one.
func keptFrom(spec encoder.Spec, field string) (names []string) {
	var derived []expr.Field
	for _, d := range spec.Derived {
		derived = append(derived, expr.Field{Name: d.Name, Source: d.Expr})
	}
	scope, err := expr.NewScope(derived)
	if err != nil {
		return nil // a config that has loaded has compiled
	}
	return slices.DeleteFunc(spec.KeptFields(), func(name string) bool {
		return name == field || !slices.Contains(scope.Named(name).Names(), field)
	})
}

// notKept shows the field only if it is the config's, or close to one. Any other may be a value in the wrong place.
func notKept(spec encoder.Spec, field string) error {
	kept := spec.KeptFields()
	if derived := keptFrom(spec, field); len(derived) > 0 {
		return fmt.Errorf("no feature keeps %s itself, and nothing is inferred from it; give the value of %s, which is derived from it", field, strings.Join(derived, " or "))
	}
	if near := suggest.Near(field, kept); len(near) > 0 {
		return fmt.Errorf("no feature keeps a field %q; did you mean %s?", field, near[0])
	}
	return fmt.Errorf("no feature keeps this field's values as categories; those that can be erased are: %s", cmp.Or(strings.Join(kept, ", "), "none"))
}

// named gives an outcome of this request the places at which its values were given.
func (r *Request) named(o Outcome) Outcome {
	taken := map[string]int{}
	for i := range o.Values {
		v := &o.Values[i]
		v.Place = r.places[v.Field][taken[v.Field]]
		taken[v.Field]++
	}
	return o
}

func somePlaces(places []string) string {
	const most = 10
	if len(places) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(places[:most], "; "), len(places)-most)
	}
	return strings.Join(places, "; ")
}
