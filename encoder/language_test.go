package encoder_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

var null = math.NaN()

// having is an event of category a, with more fields as names and values in turn.
func having(now int64, fields ...string) reference.Record {
	r := at(now, "a", 0)
	for pair := range slices.Chunk(fields, 2) {
		r.Event.Fields[pair[0]] = pair[1]
	}
	return r
}

// amounts has an event at each time from 0, with the next value in its field x.
func amounts(values ...string) (events script) {
	for i, x := range values {
		events = append(events, having(int64(i), "x", x))
	}
	return events
}

func knownAt(now, known int64, y float64) reference.Record {
	return with(now, "a", encoder.Label{Value: y, KnownAt: known})
}

func TestEdgesOfTheLanguage(t *testing.T) {
	type target = encoder.Target
	type feature = encoder.Feature
	number := target{Type: encoder.Continuous}
	weighed := target{Type: encoder.Continuous, Weight: "w"}
	weighing := func(now int64, y, w float64) reference.Record {
		return with(now, "a", encoder.Label{Value: y, Weight: w})
	}
	disputed := target{KnownAt: "t", Default: new(0.0), DefaultAfter: 2 * micro}
	nothing := func(now int64) reference.Record { return at(now, "a", null) }
	for _, tc := range []struct {
		name    string
		target  target
		feature feature
		records script
		want    []float64
	}{
		{"a missing field teaches nothing", number, feature{Kind: encoder.Avg, Field: "x"}, amounts("5", "", "2", ""), []float64{null, 5, 5, 3.5}},
		{"empty stands in for null", number, feature{Kind: encoder.Min, Field: "x", Empty: new(-1.0)}, amounts("5", "2", ""), []float64{-1, 5, 2}},
		{"a count with a field counts where it is there", number, feature{Kind: encoder.Count, Field: "x"}, amounts("NA", "", "0", ""), []float64{0, 1, 1, 2}},
		{"std is of the population", number, feature{Kind: encoder.Std, Field: "x"}, amounts("1", "5", ""), []float64{null, 0, 2}},
		{
			"a huge value leaves no trace in std", number, feature{Kind: encoder.Std, Field: "x", Window: 2 * micro},
			amounts("1e100", "1e100", "", "1000000000000000", "1000000000000001", ""), []float64{null, 0, 0, 0, 0, 0.5},
		},
		{"max falls back as its window moves", number, feature{Kind: encoder.Max, Field: "x", Window: 2 * micro}, amounts("9", "9", "4", "1", "", "", ""), []float64{null, 9, 9, 9, 4, 1, null}},
		{"a median is the lower of two", number, feature{Kind: encoder.Quantile, Q: 0.5, Field: "x"}, amounts("8", "4.99", "1234", ""), []float64{null, 8, 4.99, 8}},
		{"distinct compares text", number, feature{Kind: encoder.Distinct, Field: "x", Window: 3 * micro}, amounts("7", "007", "7", "", "", ""), []float64{0, 1, 2, 2, 2, 1}},
		{"the last of a tie is its largest", number, feature{Kind: encoder.Last}, script{at(1, "a", 9), at(1, "a", 2), at(2, "a", 1), nothing(3)}, []float64{null, null, 9, 1}},
		{
			"a tie's values above 0 come last in a streak", target{}, feature{Kind: encoder.Streak},
			script{at(0, "a", 1), at(1, "a", 1), at(1, "a", 0), at(1, "a", 1), nothing(2)}, []float64{0, 1, 1, 1, 2},
		},
		{
			"a burst counts up if ties are seen, late or not", number, feature{Kind: encoder.Count, SeesTies: true},
			script{nothing(5), nothing(5), nothing(5), nothing(1), nothing(2)}, []float64{0, 1, 2, 3, 4},
		},
		{"seen ties keep their order", number, feature{Kind: encoder.Last, Field: "x", SeesTies: true}, script{having(1, "x", "9"), having(1, "x", "2"), having(1)}, []float64{null, 9, 2}},
		{
			"label picks what since_last measures from", target{}, feature{Kind: encoder.SinceLast, Of: "y", Label: new(1.0)},
			script{at(0, "a", 0), at(1e6, "a", 1), at(2e6, "a", 0), nothing(4e6)}, []float64{null, null, 1, 3},
		},
		{
			"weight 0 is passed over but keeps a category alive", weighed, feature{Kind: encoder.Last, ForgetAfter: 2 * micro},
			script{weighing(0, 5, 1e-300), weighing(2, 7, 0), nothing(4), nothing(5)}, []float64{null, 5, 5, null},
		},
		{"weight 0 keeps nothing in a window", weighed, feature{Kind: encoder.Last, Window: 2 * micro}, script{weighing(0, 5, 1), weighing(2, 7, 0), nothing(3)}, []float64{null, 5, null}},
		{
			"what where leaves out keeps nothing alive", number, feature{Kind: encoder.Count, Where: "x > 0", ForgetAfter: 2 * micro},
			amounts("1", "0", "0", "0"), []float64{0, 1, 1, 0},
		},
		{
			"where applies to all categories too", number, feature{Kind: encoder.Frequency, Where: "x > 0"},
			script{having(0, "x", "1"), having(1, "k", "b"), having(2)}, []float64{0, 0, 1},
		},
		{
			"an offset moves the whole window", number, feature{Kind: encoder.Sum, Field: "x", Window: 2 * micro, Offset: micro},
			amounts("1", "2", "4", "8", ""), []float64{0, 0, 1, 3, 6},
		},
		{
			"read_by reads what another field taught", number, feature{Kind: encoder.Sum, Field: "x", ReadBy: []string{"payer"}},
			script{having(0, "payer", "b", "x", "5"), having(1, "k", "c", "payer", "a", "x", "1"), having(2, "payer", "b")}, []float64{0, 5, 0},
		},
		{
			"a default stands until its label is known", disputed, feature{Kind: encoder.Avg},
			script{knownAt(0, 5, 1), knownAt(0, encoder.Never, 1), knownAt(2, 99, null), knownAt(3, 99, null), knownAt(6, 99, null)}, []float64{null, null, null, 0, 0.25},
		},
		{"a label known when the default is due prevents it", disputed, feature{Kind: encoder.SinceLast, Of: "y", Label: new(0.0)}, script{knownAt(0, 2, 1), nothing(3)}, []float64{null, null}},
		{"a replaced default stays seen", disputed, feature{Kind: encoder.SinceFirst, Of: "y"}, script{knownAt(0, 5, 1), nothing(1e6 + 2)}, []float64{null, 1}},
		{"a label that repeats the default is no observation", disputed, feature{Kind: encoder.SinceLast, Of: "y"}, script{knownAt(0, 5, 0), nothing(1e6 + 2)}, []float64{null, 1}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			if got := newSubject(t, specOf(tc.target, tc.feature)).firstValues(tc.records); !reference.Agree(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestAQuantilesShareIsTheDecimalAsWritten(t *testing.T) {
	var values []string
	for n := range 101 {
		values = append(values, fmt.Sprint(n+1))
	}
	// As doubles, 0.07 * 100 is more than 7, and 0.55 * 100 more than 55.
	for q, want := range map[float64]float64{0.07: 7, 0.55: 55, 0.551: 56, 1: 100, 1e-300: 1} {
		spec := specOf(encoder.Target{}, encoder.Feature{Kind: encoder.Quantile, Q: q, Field: "x"})
		if got := newSubject(t, spec).firstValues(amounts(values...))[100]; got != want {
			t.Errorf("q %g of 1 to 100 is %g, want %g", q, got, want)
		}
	}
}

// overUsual is an amount over the hidden average of its category, or over 1 at first.
func overUsual() encoder.Spec {
	return encoder.Spec{Features: []encoder.Feature{
		{Name: "usual", Kind: encoder.Avg, Field: "x", By: []string{"k"}, Empty: new(1.0), Hidden: true},
		{Name: "ratio", Expr: "x / usual"},
	}}
}

func paying(now int64, x float64) *encoder.Event {
	return &encoder.Event{Time: now, Fields: [][]byte{[]byte("a")}, Numbers: []float64{x}, Inputs: []encoder.Input{{Number: x}}}
}

func TestAnExpressionReadsHiddenFeaturesAfterEmpty(t *testing.T) {
	s := newSubject(t, overUsual())
	for i, tc := range []struct{ x, want float64 }{{4, 4}, {null, null}, {-4, -1}, {9, null}, {6, 2}} {
		got, err := s.Encode(paying(int64(i), tc.x))
		if err != nil || !reference.Agree(got.Values, []float64{tc.want}) || !slices.Equal(got.Support, []float64{0}) {
			t.Errorf("event %d gave %+v and %v, want %g", i, got, err, tc.want)
		}
	}
	// The average is now (4 - 4 + 9 + 6) / 4.
	if got := s.PeekEvent(paying(0, 7.5)); !slices.Equal(got.Values, []float64{2}) || !got.Seen() {
		t.Errorf("a lookup gave %+v", got)
	}
	if got := s.Peek(paying(0, 0).Fields); !reference.Agree(got.Values, []float64{null}) {
		t.Errorf("a lookup with no amount gave %v", got.Values)
	}
	var lines []string
	for _, e := range s.ExplainEvent(paying(0, 7.5)) {
		lines = append(lines, fmt.Sprint(e.Column, " ", e.Value, " = ", e.Arithmetic(func(x float64) string { return fmt.Sprint(x) })))
	}
	if want := []string{"usual 3.75 = 15 / 4", "ratio 2 = x / usual"}; !slices.Equal(lines, want) {
		t.Errorf("it is explained as %q", lines)
	}
}

func TestAnEventThatDoesNotSuitTheSpecIsRefused(t *testing.T) {
	s := newSubject(t, overUsual())
	for words, spoil := range map[string]func(*encoder.Event){
		"0 numbers": func(ev *encoder.Event) { ev.Numbers = nil },
		"0 inputs":  func(ev *encoder.Event) { ev.Inputs = nil },
		"field x":   func(ev *encoder.Event) { ev.Numbers[0] = math.Inf(1) },
	} {
		ev := paying(0, 1)
		spoil(ev)
		if _, err := s.Encode(ev); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("error = %v, want %q", err, words)
		}
	}
}

func TestValidateRefusesWhatTheLanguageCannotMean(t *testing.T) {
	type target = encoder.Target
	type feature = encoder.Feature
	ofFeature := func(f ...feature) encoder.Spec { return specOf(target{}, f...) }
	changed := func(change func(*encoder.Spec)) encoder.Spec {
		spec := ofFeature(feature{})
		change(&spec)
		return spec
	}
	none := []string{}
	stream := &encoder.Stream{Horizon: time.Hour}
	disputed := target{Type: encoder.Continuous, KnownAt: "t", Default: new(0.0)}
	for i, tc := range []struct {
		key  string
		spec encoder.Spec
	}{
		{"event.where", changed(func(s *encoder.Spec) { s.Where = "a = 1" })},
		{"fields.d", changed(func(s *encoder.Spec) { s.Derived = []encoder.Derived{{Name: "d", Expr: "now()"}} })},
		{"labels.where", specOf(target{Stream: &encoder.Stream{Horizon: 1, Where: "("}}, feature{})},
		{"labels.fields.d", specOf(target{Stream: stream, LabelFields: []encoder.Derived{{Name: "d", Expr: "("}}}, feature{})},
		{"labels.fields", specOf(target{LabelFields: []encoder.Derived{{Name: "d", Expr: "a"}}}, feature{})},
		{"default", specOf(target{Default: new(0.0)}, feature{})},
		{"default", specOf(target{Default: new(0.0), Stream: stream}, feature{})},
		{"default", specOf(target{Default: new(0.5), KnownAt: "t"}, feature{})},
		{"default_after", specOf(target{DefaultAfter: 1, KnownAt: "t"}, feature{})},
		{"forget_after", specOf(disputed, feature{ForgetAfter: time.Hour})},
		{"smoothing", specOf(disputed, feature{Auto: true})},
		{"kind", specOf(disputed, feature{Kind: encoder.Max})},
		{"kind", specOf(target{Stream: stream}, feature{Kind: encoder.Quantile, Q: 1})},
		{"half_life", specOf(disputed, feature{Kind: encoder.Std, HalfLife: 1})},
		{"offset", specOf(disputed, feature{Offset: 1})},
		{"kind", specOf(target{Type: encoder.Multiclass, Classes: []string{"a", "b"}}, feature{Kind: encoder.Avg})},
		{"features", ofFeature(feature{Hidden: true})},
		{"where", ofFeature(feature{Where: "a AND b"})},
		{"field", ofFeature(feature{Field: "x"})},
		{"field", ofFeature(feature{Kind: encoder.Distinct})},
		{"of", ofFeature(feature{Kind: encoder.Sum, Field: "x", Of: "y"})},
		{"q", ofFeature(feature{Kind: encoder.Quantile})},
		{"q", ofFeature(feature{Kind: encoder.Quantile, Q: 50})},
		{"q", ofFeature(feature{Kind: encoder.Max, Q: 0.5})},
		{"half_life", ofFeature(feature{Kind: encoder.Max, HalfLife: 1})},
		{"window", ofFeature(feature{Kind: encoder.SinceFirst, Window: 1})},
		{"window", ofFeature(feature{Kind: encoder.Streak, Window: 1})},
		{"offset", ofFeature(feature{Kind: encoder.SinceLast, Offset: 1})},
		{"offset", ofFeature(feature{Offset: -1})},
		{"ties", ofFeature(feature{Kind: encoder.Count, Offset: 1, SeesTies: true})},
		{"ties", ofFeature(feature{Kind: encoder.Sum, SeesTies: true})},
		{"label", ofFeature(feature{Kind: encoder.Last, Of: "y", Label: new(1.0)})},
		{"label", ofFeature(feature{Kind: encoder.SinceLast, Label: new(1.0)})},
		{"label", ofFeature(feature{Kind: encoder.SinceLast, Of: "y", Label: new(2.0)})},
		{"read_by", ofFeature(feature{ReadBy: []string{"a", "b"}})},
		{"empty", ofFeature(feature{Kind: encoder.Avg, Empty: new(null)})},
		{"expr", ofFeature(feature{Expr: "1 +", By: none})},
		{"by", ofFeature(feature{Expr: "1"})},
		{"kind", ofFeature(feature{Expr: "1", By: none, Kind: encoder.Mean})},
		{"window", ofFeature(feature{Expr: "1", By: none, Window: 1})},
		{"prior", ofFeature(feature{Name: "one", Expr: "1", By: none}, feature{Parent: "one"})},
	} {
		_, err := encoder.New(tc.spec)
		if fault, ok := errors.AsType[*encoder.SpecError](err); !ok || fault.Key != tc.key {
			t.Errorf("case %d: error = %v, want one about %s", i, err, tc.key)
		}
	}
}

func TestAChangeNeedsASeedOnlyIfTotalsDependOnIt(t *testing.T) {
	spec := func() encoder.Spec {
		return encoder.Spec{
			Where: `op != "d"`, Times: &encoder.Times{Zone: "UTC"},
			Derived: []encoder.Derived{
				{Name: "domain", Expr: `after(email, "@")`}, {Name: "big", Expr: "amount > 100"}, {Name: "cents", Expr: "amount * 100"},
				{Name: "lost", Expr: "lost_at != null"}, {Name: "night", Expr: "hour(at) < 6"}, {Name: "payer", Expr: "lower(from)"},
			},
			Targets: []encoder.Target{
				{Name: "loss", Field: "lost"},
				{Name: "fraud", Field: "won", Stream: &encoder.Stream{Horizon: time.Hour, Where: "final"}, LabelFields: []encoder.Derived{{Name: "won", Expr: "not lost"}}},
			},
			Features: []encoder.Feature{
				{Name: "risk", By: []string{"domain"}, Of: "loss", ReadBy: []string{"payer"}},
				{Name: "bigs", Kind: encoder.Count, By: []string{"card"}, Where: "big"},
				{Name: "median", Kind: encoder.Quantile, Q: 0.5, By: []string{"card"}, Field: "cents"},
				{Name: "frauds", Kind: encoder.Sum, By: []string{"card"}, Of: "fraud"},
				{Name: "nights", Kind: encoder.Count, By: []string{"night"}},
				{Name: "ratio", Expr: "cents / median"},
			},
		}
	}
	for name, tc := range map[string]struct {
		change func(*encoder.Spec)
		// needy is the first feature that needs a seed, if any does.
		needy string
	}{
		"event.where":       {func(s *encoder.Spec) { s.Where = "" }, "risk"},
		"a derived by":      {func(s *encoder.Spec) { s.Derived[0].Expr = `lower(after(email, "@"))` }, "risk"},
		"a derived label":   {func(s *encoder.Spec) { s.Derived[3].Expr = "lost_at == null" }, "risk"},
		"a where":           {func(s *encoder.Spec) { s.Features[1].Where = "not big" }, "bigs"},
		"a field in where":  {func(s *encoder.Spec) { s.Derived[1].Expr = "amount > 200" }, "bigs"},
		"ties":              {func(s *encoder.Spec) { s.Features[1].SeesTies = true }, "bigs"},
		"a derived field":   {func(s *encoder.Spec) { s.Derived[2].Expr = "amount * 1000" }, "median"},
		"an offset":         {func(s *encoder.Spec) { s.Features[2].Offset = time.Hour }, "median"},
		"labels.where":      {func(s *encoder.Spec) { s.Targets[1].Stream.Where = "" }, "frauds"},
		"labels.fields":     {func(s *encoder.Spec) { s.Targets[1].LabelFields[0].Expr = "lost" }, "frauds"},
		"the zone of hour":  {func(s *encoder.Spec) { s.Times.Zone = "Asia/Tokyo" }, "nights"},
		"an expr":           {func(s *encoder.Spec) { s.Features[5].Expr = "log(cents) - bigs" }, ""},
		"spacing":           {func(s *encoder.Spec) { s.Features[1].Where = "(amount>100)"; s.Where = `op!='d'` }, ""},
		"a field's name":    {func(s *encoder.Spec) { s.Derived[0].Name = "host"; s.Features[0].By[0] = "host" }, ""},
		"what is read":      {func(s *encoder.Spec) { s.Derived[5].Expr = "upper(from)" }, ""},
		"q, empty, output":  {func(s *encoder.Spec) { f := &s.Features[2]; f.Q = 0.9; f.Empty = new(0.0); f.Hidden = true }, ""},
		"a sum into an avg": {func(s *encoder.Spec) { s.Features[3].Kind = encoder.Avg }, ""},
	} {
		next := spec()
		tc.change(&next)
		err := spec().CheckChange(next)
		change, refused := errors.AsType[*encoder.ChangeError](err)
		if (err != nil) != (tc.needy != "") || (err != nil && (!refused || change.Feature != tc.needy)) {
			t.Errorf("%s: error = %v, want one about %q", name, err, tc.needy)
		}
		for i := range next.Features {
			next.Features[i].StartEmpty = true
		}
		if err := spec().CheckChange(next); err != nil {
			t.Errorf("%s, with start_empty: %v", name, err)
		}
	}
}

func TestTotalsStartEmptyUnderAnotherWhere(t *testing.T) {
	count := encoder.Feature{Kind: encoder.Count, Where: "x > 0", StartEmpty: true}
	for name, change := range map[string]func(*encoder.Spec){
		"the feature's": func(s *encoder.Spec) { s.Features[0].Where = "c != null or x <= 7" },
		"the events'":   func(s *encoder.Spec) { s.Where = "x > 0" },
	} {
		s := newSubject(t, specOf(encoder.Target{}, count))
		events := amounts("1", "1", "1", "1")
		s.feed(events[:2], nil)
		next := s.Spec()
		change(&next)
		s.adopt(s.Reconfigure(next))
		if got := s.firstValues(events[2:]); !slices.Equal(got, []float64{0, 1}) {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestAnAddedTableTakesBackOnlyTheDefaultsThatItHad(t *testing.T) {
	disputed := encoder.Target{Type: encoder.Continuous, KnownAt: "t", Default: new(1.0)}
	kept := encoder.Feature{Name: "kept", Kind: encoder.Sum}
	added := encoder.Feature{Name: "added", Kind: encoder.Sum, Window: time.Hour, StartEmpty: true}
	s := newSubject(t, specOf(disputed, kept))
	// At the change, the first default has been learned and the second has not.
	s.feed(script{knownAt(0, 5, 10), knownAt(1, 5, 100)}, nil)
	s.adopt(s.Reconfigure(specOf(disputed, added, kept)))
	s.restart()
	if got := s.feed(script{at(6, "a", 0)}, nil)[0].Values; !slices.Equal(got, []float64{110, 110}) {
		t.Errorf("got %v", got)
	}
}

func TestFitTakesWhereReadByAndExpressions(t *testing.T) {
	spec := specOf(encoder.Target{Type: encoder.Continuous},
		encoder.Feature{Name: "f0", Kind: encoder.Sum, Where: "x > 0", Hidden: true},
		encoder.Feature{Name: "f1", Kind: encoder.Count, ReadBy: []string{"b"}},
		encoder.Feature{Name: "f2", Expr: "b == null ? f0 : f1", By: []string{}},
	)
	rows := script{having(0, "x", "1"), having(0, "x", "0"), having(0, "x", "1", "b", "a"), having(0, "k", "z", "b", "z")}
	fitter, err := encoder.NewFitter(spec)
	if err != nil {
		t.Fatal(err)
	}
	for i, row := range rows {
		row.Event.Labels["y"] = encoder.Label{Value: math.Pow10(i)}
		if err := fitter.Add(row.Event.For(spec)); err != nil {
			t.Fatal(err)
		}
	}
	got, err := fitter.Encode(t.Context(), encoder.FitOptions{Scheme: encoder.LeaveOneOut, Noise: 1})
	if want := []float64{0, 100, 0, 101, 3, 3, 1, 1}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
	model := loadedModel(t, savedModel(t, fitter.Model()))
	if got := model.TransformEvent([]float64{7}, rows[0].Event.For(spec)); !slices.Equal(got, []float64{7, 0, 101}) {
		t.Errorf("the model gives %v", got)
	}
	for key, f := range map[string]encoder.Feature{
		"kind": {Kind: encoder.Avg}, "field": {Kind: encoder.Sum, Field: "x"}, "offset": {Offset: 1}, "ties": {Kind: encoder.Count, SeesTies: true},
	} {
		_, err := encoder.NewFitter(specOf(encoder.Target{}, f))
		if fault, ok := errors.AsType[*encoder.SpecError](err); !ok || fault.Key != key {
			t.Errorf("error = %v, want one about %s", err, key)
		}
	}
}

func TestAQuantileRoundsAsPrintingThreeDigitsDoes(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{}, encoder.Feature{Kind: encoder.Quantile, Q: 1, Field: "x", Window: micro}))
	random := rand.New(rand.NewPCG(1, 2))
	want := null
	for now := range int64(60_000) {
		// Most lie on a tie or a power of ten, or a bit beside one.
		digits := []int{random.IntN(1e6), random.IntN(1000)*10 + 5, 9995, 1000}[now%4]
		x, _ := strconv.ParseFloat(fmt.Sprint(digits*(1-2*random.IntN(2)), "e", random.IntN(36)-18), 64)
		x = math.Nextafter(x, []float64{x, math.Inf(1), math.Inf(-1)}[now%3])
		got, err := s.Encode(&encoder.Event{Time: now, Fields: [][]byte{nil}, Labels: []encoder.Label{{}}, Numbers: []float64{x}})
		if err != nil || (now > 0 && got.Values[0] != want) {
			t.Fatalf("event %d got %v (%v), want %v", now, got.Values, err, want)
		}
		want, _ = strconv.ParseFloat(fmt.Sprintf("%.2e", x), 64)
	}
}
