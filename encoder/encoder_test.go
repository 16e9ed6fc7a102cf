package encoder_test

import (
	"errors"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

const micro = time.Microsecond

type script = []reference.Record

// specOf has one target, y, and features that group by k unless they say otherwise.
func specOf(target encoder.Target, features ...encoder.Feature) encoder.Spec {
	target.Name, features = "y", slices.Clone(features)
	for i := range features {
		f := &features[i]
		if f.Name == "" {
			f.Name = string(rune('f' + i))
		}
		if f.By == nil {
			f.By = []string{"k"}
		}
	}
	return encoder.Spec{Targets: []encoder.Target{target}, Features: features}
}

// at is an event of category k with label y.
func at(now int64, k string, y float64) reference.Record {
	return with(now, k, encoder.Label{Value: y})
}

func with(now int64, k string, label encoder.Label) reference.Record {
	return reference.Record{Event: &reference.Event{Time: now, Fields: map[string]string{"k": k}, Labels: map[string]encoder.Label{"y": label}}}
}

// opens is an event of category a with an id, and tells a label for it.
func opens(now int64, id string) reference.Record {
	r := with(now, "a", encoder.Label{Weight: 3})
	r.Event.ID = id
	return r
}

func tells(now int64, id string, y float64) reference.Record {
	return reference.Record{Label: &reference.Label{Target: "y", Time: now, ID: id, Value: y}}
}

// firstValues returns the first column of each event that is encoded.
func (s *subject) firstValues(records script) (values []float64) {
	s.t.Helper()
	for _, result := range s.feed(records, nil) {
		if result.Values != nil {
			values = append(values, result.Values[0])
		}
	}
	return values
}

func TestEdges(t *testing.T) {
	type target = encoder.Target
	type feature = encoder.Feature
	nan, sum, count := math.NaN(), feature{Kind: encoder.Sum}, feature{Kind: encoder.Count, Of: "y"}
	number, weighed := target{Type: encoder.Continuous}, target{Type: encoder.Continuous, Weight: "w"}
	stream := func(s encoder.Stream) target { return target{Type: encoder.Continuous, Stream: &s} }
	for _, tc := range []struct {
		name    string
		target  target
		feature feature
		records script
		want    []float64
	}{
		{"a tie sees nothing", number, sum, script{at(1, "a", 5), at(1, "a", 7), at(2, "a", 0)}, []float64{0, 0, 12}},
		{"a tie does not leak through the prior", target{}, feature{}, script{at(1, "a", 1), at(1, "b", 1), at(2, "c", 0)}, []float64{0.5, 0.5, 1}},
		{"a late event takes the clock's time", number, sum, script{at(5, "a", 1), at(2, "a", 2), at(5, "a", 4), at(6, "a", 0)}, []float64{0, 0, 0, 7}},
		{"a missing label teaches nothing", number, count, script{at(1, "a", nan), at(2, "a", 0), at(3, "a", 0)}, []float64{0, 0, 1}},
		{"categories are text", number, sum, script{at(1, "7", 1), at(2, "007", 2), at(3, "", 4), at(4, "null", 0), at(5, "", 0)}, []float64{0, 0, 0, 0, 4}},
		{"a delay ends just after its time", target{Delay: 3 * micro}, sum, script{at(0, "a", 1), at(3, "a", 0), at(4, "a", 0)}, []float64{0, 0, 1}},
		{
			"known_at is never before the event", target{KnownAt: "t"}, sum,
			script{with(5, "a", encoder.Label{Value: 1}), with(5, "a", encoder.Label{Value: 1, KnownAt: encoder.Never}), at(6, "a", 0)}, []float64{0, 0, 1},
		},
		{"a window includes its start", number, feature{Kind: encoder.Sum, Window: 10 * micro}, script{at(0, "a", 1), at(10, "a", 2), at(11, "a", 0)}, []float64{0, 1, 2}},
		{
			"huge labels leave a window without trace", number, feature{Kind: encoder.Sum, Window: 3 * micro},
			script{at(0, "a", 1e100), at(0, "a", 1e15), at(0, "a", -3e50), at(1, "a", 0.1), at(4, "a", 0)}, []float64{0, 0, 0, 1e100, 0.1},
		},
		{"huge labels cancel", number, sum, script{at(0, "a", 1e100), at(0, "a", 1e50), at(0, "a", 3), at(0, "a", -1e100), at(0, "a", -1e50), at(1, "a", 0)}, []float64{0, 0, 0, 0, 0, 3}},
		{"a half-life halves", number, feature{Kind: encoder.Sum, HalfLife: 10 * micro}, script{at(-15, "a", 8), at(-5, "a", 4), at(15, "a", 0)}, []float64{0, 4, 2}},
		{"a weight below 1e-100 is none", target{}, feature{HalfLife: micro, Prior: new(0.25)}, script{at(0, "a", 1), at(332, "a", nan), at(333, "a", 0)}, []float64{0.25, 1, 0.25}},
		{
			"a row with no weight decays before 1970", weighed, feature{Kind: encoder.Sum, HalfLife: micro, ForgetAfter: 9 * micro},
			script{at(-5000, "a", 1), at(-4999, "a", 1)}, []float64{0, 0},
		},
		{"silence forgets", number, feature{Kind: encoder.Sum, ForgetAfter: 5 * micro}, script{at(0, "a", 1), at(5, "a", 2), at(11, "a", 4), at(12, "a", 0)}, []float64{0, 1, 0, 4}},
		{
			"a label of no weight is not silence", weighed, feature{Kind: encoder.Sum, ForgetAfter: 5 * micro},
			script{with(0, "a", encoder.Label{Value: 1, Weight: 2}), at(5, "a", 9), at(10, "a", 0)}, []float64{0, 2, 2},
		},
		{"the prior keeps what is forgotten", number, feature{ForgetAfter: micro}, script{at(0, "a", 4), at(0, "b", 8), at(9, "a", 0)}, []float64{0, 0, 6}},
		{"min_count holds the prior", number, feature{MinCount: 2, Prior: new(9.0)}, script{at(0, "a", 1), at(1, "a", 3), at(2, "a", 0)}, []float64{9, 9, 2}},
		// m = 1 / (8/3), and the prior is 3.
		{"auto weighs by variances", number, feature{Auto: true}, script{at(0, "a", 1), at(0, "a", 3), at(0, "b", 5), at(1, "a", 0)}, []float64{0, 0, 0, (4 + 3*0.375) / 2.375}},
		{"auto is the prior while all labels are equal", number, feature{Auto: true, Prior: new(2.0)}, script{at(0, "a", 0.1), at(1, "a", 0.1), at(2, "a", 0)}, []float64{2, 2, 2}},
		{"frequency", number, feature{Kind: encoder.Frequency}, script{at(0, "a", nan), at(1, "b", 0), at(2, "a", 0)}, []float64{0, 0, 0.5}},
		{"woe", target{}, feature{Kind: encoder.WOE}, script{at(0, "a", 1), at(1, "b", 0), at(2, "a", 0)}, []float64{0, 0, math.Log((2.0 / 3) / (1.0 / 3))}},
		{
			"the horizon includes its end", stream(encoder.Stream{Horizon: 5 * micro}), sum,
			script{opens(0, "p"), opens(0, "q"), tells(5, "p", 1), tells(6, "q", 2), opens(7, "")}, []float64{0, 0, 1},
		},
		{
			"an early label is known at its event", stream(encoder.Stream{Horizon: micro, Early: 3 * micro}), sum,
			script{tells(0, "q", 2), tells(1, "p", 1), opens(4, "p"), opens(4, "q"), opens(5, "")}, []float64{0, 0, 1},
		},
		{
			"a label in time forestalls the default", stream(encoder.Stream{Horizon: 9 * micro, Default: new(10.0), DefaultAfter: 2 * micro}), sum,
			script{opens(0, "p"), opens(0, "q"), tells(2, "p", 1), opens(2, ""), opens(3, "")}, []float64{0, 0, 0, 11},
		},
		{
			"a correction keeps the event's weight", target{Type: encoder.Continuous, Weight: "w", Stream: &encoder.Stream{Horizon: 9 * micro}}, sum,
			script{opens(0, "p"), tells(1, "p", 1e100), tells(2, "p", 2), tells(3, "p", nan), opens(4, "")}, []float64{0, 6},
		},
		{
			"a correction ages anew, and a repeat does not", stream(encoder.Stream{Horizon: 99 * micro}), feature{Kind: encoder.Sum, Window: 5 * micro},
			script{opens(0, "p"), tells(1, "p", 1), tells(4, "p", 2), tells(8, "p", 2), opens(9, ""), opens(10, "")}, []float64{0, 2, 0},
		},
		{
			"an id that is open opens nothing", stream(encoder.Stream{Horizon: 5 * micro, Default: new(0.0)}), count,
			script{opens(0, "p"), opens(5, "p"), opens(6, "p"), opens(7, "")}, []float64{0, 1, 1, 2},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			spec := specOf(tc.target, tc.feature)
			if got := newSubject(t, spec).firstValues(tc.records); !reference.Agree(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
			var naive []float64
			for i, r := range tc.records {
				if r.Event != nil {
					naive = append(naive, reference.New(spec, tc.records).Values(i)[0])
				}
			}
			if !reference.Agree(naive, tc.want) {
				t.Errorf("the reference gives %v, want %v", naive, tc.want)
			}
		})
	}
}

func TestDedupeCountsFromTheAcceptedEvent(t *testing.T) {
	spec := specOf(encoder.Target{}, encoder.Feature{Kind: encoder.Count})
	spec.Dedupe = 5 * micro
	got := newSubject(t, spec).firstValues(script{opens(0, "p"), opens(5, "p"), opens(6, "p"), opens(6, ""), opens(7, "")})
	if want := []float64{0, 1, 1, 3}; !slices.Equal(got, want) {
		t.Errorf("counts = %v, want %v", got, want)
	}
}

func TestTheLongestDurationsDoNotOverflow(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{Delay: math.MaxInt64}, encoder.Feature{Kind: encoder.Sum}))
	if got := s.firstValues(script{at(0, "a", 1), at(1, "a", 1), at(encoder.MaxTime, "a", 0)}); !slices.Equal(got, []float64{0, 0, 2}) {
		t.Errorf("sums = %v, want the labels only after their delay", got)
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	s := newSubject(t, encoder.Spec{
		Targets:  []encoder.Target{{Name: "y", Weight: "w"}, {Name: "class", Type: encoder.Multiclass, Classes: []string{"a", "b"}, Stream: &encoder.Stream{Horizon: micro}}},
		Features: []encoder.Feature{{Name: "f", By: []string{"k"}, Of: "y"}},
	})
	s.feed(script{at(1, "a", 1)}, nil)
	before := s.Stats()
	encode := func(r reference.Record) error { _, err := s.give(0, r); return err }
	_, wrongShape := s.Encode(&encoder.Event{Time: 9})
	for want, err := range map[string]error{
		"label 2 is not 0 or 1":     encode(at(9, "b", 2)),
		"weight -1":                 encode(with(9, "b", encoder.Label{Weight: -1})),
		"weight NaN":                encode(with(9, "b", encoder.Label{Weight: math.NaN()})),
		"outside the years":         encode(at(encoder.MaxTime+1, "b", 0)),
		"has 0 fields and 0 labels": wrongShape,
		"has no label stream":       s.Arrive(0, encoder.Arrival{}),
		"one of the 2 classes":      s.Arrive(1, encoder.Arrival{Value: 2}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
	if clock, _ := s.Clock(); clock != 1 || !reflect.DeepEqual(s.Stats(), before) {
		t.Errorf("the clock is %d and the state %+v, want 1 and %+v", clock, s.Stats(), before)
	}
}

func TestClosedGivesEachEventsLastLabel(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{Stream: &encoder.Stream{Horizon: 5 * micro, Default: new(0.0)}}, encoder.Feature{}))
	var labels []float64
	var mature []bool
	s.Hooks.Closed = func(_ int, label float64, done bool) { labels, mature = append(labels, label), append(mature, done) }
	s.feed(script{opens(0, "p"), tells(1, "p", 1), tells(2, "p", 1), opens(4, "q"), tells(5, "nobody", 1)}, nil)
	s.Finish(7)
	if !slices.Equal(labels, []float64{1, 0}) || !slices.Equal(mature, []bool{true, false}) {
		t.Errorf("labels = %v, mature = %v", labels, mature)
	}
	want := encoder.LabelOutcomes{Corrected: 1, Repeated: 1, Unmatched: 1, Defaulted: 2, Newest: 5}
	if got := s.Stats().Streams[0]; got.LabelOutcomes != want || got.OpenEvents != 0 {
		t.Errorf("stream = %+v, want %+v", got, want)
	}
}

func TestExplainShowsTheArithmetic(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{}, encoder.Feature{Smoothing: 2}))
	s.feed(script{at(0, "a", 1), at(1, "a", 1), at(2, "b", 0), at(3, "b", 0)}, nil)
	want := encoder.Explanation{Column: "f", Feature: s.spec.Features[0], Value: 0.75, N: 2, S: 2, AllN: 4, AllS: 2, Prior: 0.5, Smoothing: 2}
	if got := s.Explain([][]byte{[]byte("a")}); !reflect.DeepEqual(got[0], want) {
		t.Errorf("Explain = %+v, want %+v", got, want)
	}
}

func TestAnEncoderSharesNothingWithASpec(t *testing.T) {
	spec := specOf(encoder.Target{Stream: &encoder.Stream{Horizon: micro}}, encoder.Feature{Prior: new(0.25)})
	s := newSubject(t, spec)
	*spec.Features[0].Prior = 1
	if got := s.firstValues(script{opens(0, "p")}); got[0] != 0.25 {
		t.Errorf("the prior became %v", got)
	}
	longer := s.Spec()
	longer.Targets[0].Stream.Horizon *= 2
	if _, err := s.Reconfigure(longer); !errors.As(err, new(*encoder.ChangeError)) {
		t.Errorf("a changed horizon gave %v", err)
	}
}
