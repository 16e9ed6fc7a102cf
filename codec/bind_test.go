package codec_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

func text(s string) codec.Value   { return codec.Value{Kind: codec.Text, Text: []byte(s)} }
func integer(n int64) codec.Value { return codec.Value{Kind: codec.Int, Int: n} }
func float(f float64) codec.Value { return codec.Value{Kind: codec.Float, Float: f} }

func newBinder(t testing.TB, spec encoder.Spec, options codec.TimeOptions) *codec.Binder {
	t.Helper()
	binder, err := codec.NewBinder(spec, options)
	if err != nil {
		t.Fatal(err)
	}
	return binder
}

// bindLabel binds an event that has nothing but one target.
func bindLabel(t *testing.T, target encoder.Target, values ...codec.Value) (encoder.Label, error) {
	t.Helper()
	target.Field = "y"
	var ev encoder.Event
	_, err := newBinder(t, encoder.Spec{Targets: []encoder.Target{target}}, codec.TimeOptions{}).Bind(values, &ev, nil)
	return ev.Labels[0], err
}

var payments = encoder.Spec{
	Time: "at", ID: "id",
	Targets:  []encoder.Target{{Name: "fraud", Field: "is_fraud"}},
	Features: []encoder.Feature{{Name: "risk", By: []string{"merchant", "mcc"}}},
}

func ExampleBinder() {
	binder, err := codec.NewBinder(payments, codec.TimeOptions{})
	if err != nil {
		panic(err)
	}
	fmt.Println(binder.Fields())

	var ev encoder.Event
	_, err = binder.Bind([]codec.Value{text("1970-01-01 00:00:02 UTC"), integer(17), text("007"), float(5411), text("TRUE")}, &ev, nil)
	fmt.Printf("%d %s %q %v %v\n", ev.Time, ev.ID, ev.Fields, ev.Labels[0].Value, err)
	// Output:
	// [at id merchant mcc is_fraud]
	// 2000000 17 ["007" "5411"] 1 <nil>
}

func TestCategoryIsTheValuesText(t *testing.T) {
	for want, values := range map[string][]codec.Value{
		"":                       {{}, text(""), float(math.NaN())},
		"1":                      {integer(1), float(1), text("1"), {Kind: codec.Float32, Float: 1}},
		"0":                      {float(math.Copysign(0, -1)), {Kind: codec.Float32, Float: math.Copysign(0, -1)}},
		"0.1":                    {float(0.1), {Kind: codec.Float32, Float: float64(float32(0.1))}},
		"4611686018427387904":    {integer(1 << 62), float(1 << 62)},
		"1e+300":                 {float(1e300)},
		"-Infinity":              {float(math.Inf(-1))},
		"NA":                     {text("NA")},
		"true":                   {{Kind: codec.Bool, Int: 1}},
		"1970-01-01T00:00:01.5Z": {{Kind: codec.Time, Int: 1_500_000}},
		"1970-01-01T00:00:01":    {{Kind: codec.Time, Int: 1_000_000, Local: true}},
		"1969-12-31":             {{Kind: codec.Date, Int: -86_400_000_000}},
	} {
		for _, v := range values {
			if got := string(v.AppendText(nil)); got != want {
				t.Errorf("text of %+v = %q, want %q", v, got, want)
			}
		}
	}
}

func TestCategoriesAreNeverTrimmedOrMissing(t *testing.T) {
	var ev encoder.Event
	_, err := newBinder(t, payments, codec.TimeOptions{}).Bind([]codec.Value{{Kind: codec.Time}, {}, text(" a "), text("NULL"), {}}, &ev, nil)
	if got := fmt.Sprintf("%q", ev.Fields); err != nil || got != `[" a " "NULL"]` {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestLabelSpellings(t *testing.T) {
	binary, continuous := encoder.Target{}, encoder.Target{Type: encoder.Continuous}
	multiclass := encoder.Target{Type: encoder.Multiclass, Classes: []string{"EU", "NA", "7", "true"}}
	for _, tc := range []struct {
		target encoder.Target
		forms  []string
		want   string // the label, or part of the error
	}{
		{binary, []string{"1", "1.0", "+1", " 1 ", "true", "TRUE", "True", "t", "Yes", "Y"}, "1"},
		{binary, []string{"0", "-0", "0.00", "false", "F", "no", "N"}, "0"},
		{binary, []string{"", " ", "NaN", "NULL", "NA", `\N`, "#N/A", "None", "<NA>"}, "NaN"},
		{binary, []string{"2", "-1", "0.5"}, "type: continuous"},
		{binary, []string{"fraud"}, "type: multiclass"},
		{continuous, []string{"1e3", "1E+03", " 1000. ", "+1000"}, "1000"},
		{continuous, []string{"1,560.00", "1.560,00", "1560,0", "1560,000", "+1 560", "1\u00a0560,00", "1'560.00", "1 560,000"}, "1560"},
		{continuous, []string{"-0,5", "-0,50", "-0,500"}, "-0.5"},
		{continuous, []string{"1,234", "-12,345", " 123,456 "}, "ambiguous"},
		{continuous, []string{"1.234.567", "1,23.5", "1,2,3", "1,5600.0", "1.56,00", "01,560.00", "1,", ",5", "12 34"}, "not a finite number"},
		{continuous, []string{"0x10", "1_000", "inf", "$5", "-", "1e"}, "not a finite number"},
		{continuous, []string{"1e101", "-1e999"}, "larger than 1e100"},
		{multiclass, []string{"NA"}, "1"},
		{multiclass, []string{"7", "7.0"}, "2"},
		{multiclass, []string{"True"}, "3"},
		{multiclass, []string{"", "NULL"}, "NaN"},
		{multiclass, []string{"eu", "007", "7.5"}, "not among the classes"},
	} {
		for _, form := range tc.forms {
			label, err := bindLabel(t, tc.target, text(form))
			var invalid *codec.FieldError
			if errors.As(err, &invalid) && invalid.Field == "y" && len(tc.want) > 4 && strings.Contains(invalid.Problem, tc.want) {
				continue
			}
			if err != nil || fmt.Sprint(label.Value) != tc.want {
				t.Errorf("%s label %q = %v, %v; want %s", tc.target.Type, form, label.Value, err, tc.want)
			}
		}
	}
}

func TestWeightAndKnownAt(t *testing.T) {
	target := encoder.Target{Weight: "w", KnownAt: "k"}
	for _, missing := range []codec.Value{{}, text(""), text(`\N`), float(math.NaN())} {
		got, err := bindLabel(t, target, integer(1), missing, missing)
		if want := (encoder.Label{Value: 1, Weight: 1, KnownAt: encoder.Never}); err != nil || got != want {
			t.Errorf("with %+v: %+v, %v; want %+v", missing, got, err, want)
		}
	}
	got, err := bindLabel(t, target, integer(0), text("2.5"), codec.Value{Kind: codec.Time, Int: 9})
	if want := (encoder.Label{Weight: 2.5, KnownAt: 9}); err != nil || got != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
	for field, values := range map[string][]codec.Value{"w": {{}, integer(-1), {}}, "k": {{}, {}, text("soon")}} {
		var invalid *codec.FieldError
		if _, err := bindLabel(t, target, values...); !errors.As(err, &invalid) || invalid.Field != field {
			t.Errorf("error %v does not blame %s", err, field)
		}
	}
}

func TestTypedTimesAgreeWithTheirText(t *testing.T) {
	for _, unit := range []string{"s", "ms", "us", "ns"} {
		binder := newBinder(t, encoder.Spec{Time: "at"}, codec.TimeOptions{Unit: unit, Zone: "Asia/Tokyo"})
		for _, v := range []codec.Value{
			{}, integer(-1), integer(1709557500), integer(math.MaxInt64), integer(math.MinInt64), float(0.000003),
			{Kind: codec.Time, Int: 5}, {Kind: codec.Time, Int: 5, Local: true}, {Kind: codec.Date, Int: 86_400_000_000},
		} {
			got, err := binder.Time([]codec.Value{v})
			want, wantErr := binder.Time([]codec.Value{text(string(v.AppendText(nil)))})
			if got != want || (err == nil) != (wantErr == nil) {
				t.Errorf("%+v in %s = %d, %v; its text gives %d, %v", v, unit, got, err, want, wantErr)
			}
		}
	}
}

func TestLabelBinder(t *testing.T) {
	one := 1.0
	for _, tc := range []struct {
		stream encoder.Stream
		fields []string
		values []codec.Value
		want   string
	}{
		{encoder.Stream{ID: "id", Time: "at"}, []string{"at", "id", "y"}, []codec.Value{integer(3), integer(17), text("no")}, "3000 17 0"},
		{encoder.Stream{ID: "id", Value: &one}, []string{"id"}, []codec.Value{text("a")}, "42 a 1"},
	} {
		binder, err := codec.NewLabelBinder(encoder.Target{Field: "y", Stream: &tc.stream}, codec.TimeOptions{Unit: "ms"})
		if err != nil || !slices.Equal(binder.Fields(), tc.fields) {
			t.Fatalf("fields %v, %v; want %v", binder.Fields(), err, tc.fields)
		}
		a := encoder.Arrival{Time: 42}
		_, err = binder.Bind(tc.values, &a, nil)
		if got := fmt.Sprintf("%d %s %v", a.Time, a.ID, a.Value); err != nil || got != tc.want {
			t.Errorf("got %s, %v; want %s", got, err, tc.want)
		}
	}
}

var commonRecords = map[string][]codec.Value{
	"typed":   {integer(1709557500000), integer(17), text("m1"), integer(5411), {Kind: codec.Bool}},
	"rfc3339": {text("2024-03-04T13:05:00.123Z"), text("17"), text("m1"), text("5411"), text("1")},
	"loose":   {text("1709557500000.5"), float(17), text("m1"), {Kind: codec.Date}, text("1.0")},
	"words":   {text("Mar 4, 2024 1:05 PM"), text("17"), text("m1"), {}, text("False")},
}

func binding(t testing.TB, values []codec.Value) func() {
	t.Helper()
	binder := newBinder(t, payments, codec.TimeOptions{Unit: "ms"})
	var ev encoder.Event
	var scratch []byte
	return func() {
		var err error
		if scratch, err = binder.Bind(values, &ev, scratch[:0]); err != nil {
			t.Fatal(err)
		}
	}
}

func TestBindDoesNotAllocate(t *testing.T) {
	for name, values := range commonRecords {
		if n := testing.AllocsPerRun(10, binding(t, values)); n != 0 {
			t.Errorf("%s: %v allocations per event", name, n)
		}
	}
}

func BenchmarkBind(b *testing.B) {
	for name, values := range commonRecords {
		b.Run(name, func(b *testing.B) {
			bind := binding(b, values)
			for b.Loop() {
				bind()
			}
		})
	}
}
