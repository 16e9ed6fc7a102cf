package encoder_test

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// The tests here walk the table of kinds, so a new row gets them all. The
// generator picks from the table too, so the property tests cover it as well.

func forEachKind(t *testing.T, check func(*testing.T, encoder.Kind)) {
	for _, kind := range encoder.Kinds() {
		t.Run(string(kind), func(t *testing.T) { check(t, kind) })
	}
}

var (
	sampleTargets = []encoder.Target{
		{},
		{Type: encoder.Continuous},
		{Type: encoder.Multiclass, Classes: []string{"a", "b"}},
		{Stream: &encoder.Stream{Horizon: 3 * micro, Default: new(1.0)}},
	}
	sampleOptions = map[string]encoder.Feature{
		"":             {},
		"window":       {Window: 8 * micro},
		"half_life":    {HalfLife: 8 * micro},
		"forget_after": {ForgetAfter: 4 * micro},
		"smoothing":    {Smoothing: 2},
		"prior":        {Prior: new(0.25)},
		"min_count":    {MinCount: 2},
		"offset":       {Offset: 3 * micro},
		"label":        {Label: new(1.0)},
	}
)

// ofKind gives a feature a kind, and the options that the kind requires.
func ofKind(kind encoder.Kind, f encoder.Feature) encoder.Feature {
	f.Kind = kind
	if kind.Takes("q") {
		f.Q = 0.5
	}
	if kind == encoder.Distinct {
		f.Field = "k"
	}
	return f
}

// specOfKind has one feature of the kind, which learns from a binary target if it can.
func specOfKind(kind encoder.Kind, f encoder.Feature) encoder.Spec {
	if kind.Accepts(encoder.Target{}) {
		f.Of = "y"
	}
	return specOf(encoder.Target{}, ofKind(kind, f))
}

// mixedEvents has a category that is common, one that is rare, and one that pauses.
func mixedEvents() (events script) {
	for n := range int64(60) {
		events = append(events, at(n, []string{"a", "a", "b", "a", "b", "c", "a"}[n*n%11%7], float64(n*n%7%2)))
	}
	return events
}

func TestEachKindTakesWhatItsRowSays(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind encoder.Kind) {
		for _, target := range sampleTargets {
			if err := specOf(target, ofKind(kind, encoder.Feature{Of: "y"})).Validate(); (err == nil) != kind.Accepts(target) {
				t.Errorf("with the target %+v: %v", target, err)
			}
		}
		if err := (encoder.Spec{Features: []encoder.Feature{ofKind(kind, encoder.Feature{Name: "f"})}}).Validate(); (err != nil) != kind.NeedsTarget() {
			t.Errorf("with no target: %v", err)
		}
		for key, f := range sampleOptions {
			fault, refused := errors.AsType[*encoder.SpecError](specOfKind(kind, f).Validate())
			if want := key != "" && !kind.Takes(key); refused != want || refused && fault.Key != key {
				t.Errorf("with %q: %v", key, fault)
			}
		}
	})
}

func TestEachKindIsRestoredPeekedAndExplained(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind encoder.Kind) {
		for key, f := range sampleOptions {
			if key != "" && !kind.Takes(key) {
				continue
			}
			spec, events := specOfKind(kind, f), mixedEvents()
			want := newSubject(t, spec).feed(events, nil)
			s := newSubject(t, spec)
			s.feed(events, func(i int) {
				s.restart()
				e := s.Explain(events[i].Event.For(spec).Fields)[0]
				if arithmetic := e.Arithmetic(func(x float64) string { return fmt.Sprint(x) }); !sameBits([]float64{e.Value}, want[i].Values) || arithmetic == "" {
					t.Fatalf("with %q, event %d is explained as %g by %q, want %g", key, i, e.Value, arithmetic, want[i].Values[0])
				}
			})
			if format := int(s.chain[0][len("SENC")]); format != spec.Format() {
				t.Errorf("with %q, a segment has format %d and its spec %d", key, format, spec.Format())
			}
		}
	})
}

func TestEachKindNeedsAllCategoriesOnlyIfItsRowSays(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind encoder.Kind) {
		var f encoder.Feature
		if kind.Shrinks() {
			f.Prior = new(0.25)
		}
		spec, own := specOfKind(kind, f), script{at(5, "a", 1), at(6, "a", 0), at(7, "a", 1), at(8, "a", 0)}
		alone := newSubject(t, spec).feed(own, nil)[3].Values
		beside := newSubject(t, spec).feed(append(script{at(0, "b", 1), at(1, "c", 1)}, own...), nil)[5].Values
		if sameBits(alone, beside) == kind.NeedsAllCategories() {
			t.Errorf("a category gets %v alone, and %v beside others", alone, beside)
		}
	})
}

func TestEachKindSeesOnlyItsWindow(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind encoder.Kind) {
		if !kind.Takes("window") {
			return
		}
		spec, events := specOfKind(kind, encoder.Feature{Window: 8 * micro}), mixedEvents()
		for i, got := range newSubject(t, spec).feed(events, nil) {
			inWindow := newSubject(t, spec).feed(events[max(0, i-8):i+1], nil)
			if want := inWindow[len(inWindow)-1]; !sameBits(got.Values, want.Values) {
				t.Fatalf("event %d gave %v, and from its window alone %v", i, got.Values, want.Values)
			}
		}
	})
}

func TestEachKindIsFrozenAndFittedOrRefused(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind encoder.Kind) {
		s := newSubject(t, specOfKind(kind, encoder.Feature{}))
		s.feed(mixedEvents(), nil)
		fields := [][]byte{[]byte("a")}
		want := s.Peek(fields).Values
		_, err := encoder.NewFitter(s.spec)
		if fault, refused := errors.AsType[*encoder.SpecError](err); refused == kind.Fits() || refused && fault.Key != "kind" {
			t.Fatalf("error = %v", err)
		}
		model, err := encoder.Freeze(s.Encoder)
		if err != nil {
			t.Fatal(err)
		}
		model = loadedModel(t, savedModel(t, model))
		if !sameBits(model.Transform(nil, fields), want) {
			t.Errorf("the model gives %v, want %v", model.Transform(nil, fields), want)
		}
	})
}

func TestEachKindIsInTheManual(t *testing.T) {
	text, err := os.ReadFile("../docs/encoders.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range encoder.Kinds() {
		if !strings.Contains(string(text), "| `"+string(kind)+"` |") {
			t.Errorf("the table of kinds in docs/encoders.md lacks %s", kind)
		}
	}
}

// A reader of format 1 drops the keys that it does not know, so neither list here may grow.
func TestFormat1HoldsOnlyWhatItsReadersKnow(t *testing.T) {
	forEachKind(t, func(t *testing.T, kind encoder.Kind) {
		known := slices.Contains(strings.Fields("mean count sum frequency woe"), string(kind))
		if format := specOfKind(kind, encoder.Feature{}).Format(); (format == 1) != known || format > encoder.NewestFormat {
			t.Errorf("its format is %d", format)
		}
	})
	spec := specOf(encoder.Target{Stream: &encoder.Stream{Horizon: time.Hour}}, encoder.Feature{})
	for part, known := range map[any]string{
		&spec:                  "time id dedupe targets features",
		&spec.Targets[0]:       "name type classes start field weight known_at delay stream",
		spec.Targets[0].Stream: "id time value horizon early default default_after",
		&spec.Features[0]:      "name kind by of smoothing auto prior parent min_count window half_life forget_after start_empty",
	} {
		for field, value := range reflect.ValueOf(part).Elem().Fields() {
			key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if slices.Contains(strings.Fields(known), key) {
				continue
			}
			setToNonzero(value)
			if spec.Format() == 1 {
				t.Errorf("a spec with %s has format 1; give the option a row with format 2", key)
			}
			value.SetZero()
		}
	}
}

func setToNonzero(v reflect.Value) {
	switch v.Kind() {
	case reflect.Bool:
		v.SetBool(true)
	case reflect.String:
		v.SetString("x")
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

func TestAnAggregateWithoutRetractionIsDroppedWithItsCategory(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{Type: encoder.Continuous}, encoder.Feature{Kind: encoder.Max, ForgetAfter: 5 * micro}))
	got := s.feed(script{at(0, "a", 9), at(1, "a", 4), at(2, "a", 1), at(20, "a", -3), at(21, "a", 0)}, nil)
	for i, want := range []float64{null, 9, 9, null, -3} {
		if !reference.Agree(got[i].Values, []float64{want}) {
			t.Errorf("event %d gave %v, want %g", i, got[i].Values, want)
		}
	}
}

func TestAnAddedAggregateRetractsOnlyWhatItLearned(t *testing.T) {
	mean := encoder.Feature{Window: 5 * micro}
	added := encoder.Feature{Kind: encoder.Min, Window: 5 * micro}
	s := newSubject(t, specOf(encoder.Target{}, mean))
	s.feed(script{at(0, "a", 1), at(1, "a", 0), at(2, "b", 0)}, nil)
	if _, err := s.Reconfigure(specOf(encoder.Target{}, mean, added)); !errors.As(err, new(*encoder.ChangeError)) {
		t.Fatalf("without start_empty: %v", err)
	}
	added.StartEmpty = true
	s.adopt(s.Reconfigure(specOf(encoder.Target{}, mean, added)))
	// At 7 the labels of 0 and 1 have left the window, and that of 4 is in it.
	if got := s.feed(script{at(4, "a", 1), at(7, "a", 0)}, nil)[1]; got.Values[1] != 1 {
		t.Errorf("its minimum is %g, want 1", got.Values[1])
	}
}
