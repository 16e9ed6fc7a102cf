package encoder_test

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

type fitRow struct {
	category      string
	label, weight float64
}

func fitSpec(target encoder.Target, features ...encoder.Feature) encoder.Spec {
	target.Name = "y"
	for i := range features {
		if features[i].Name = "f" + strconv.Itoa(i); features[i].By == nil {
			features[i].By = []string{"c"}
		}
	}
	return encoder.Spec{Targets: []encoder.Target{target}, Features: features}
}

func fitted(t *testing.T, spec encoder.Spec, rows []fitRow) *encoder.Fitter {
	t.Helper()
	f, err := encoder.NewFitter(spec)
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rows {
		if err := f.Add(&encoder.Event{Fields: [][]byte{[]byte(r.category)}, Labels: []encoder.Label{{Value: r.label, Weight: r.weight}}}); err != nil {
			t.Fatal(err)
		}
	}
	return f
}

func fitValues(t *testing.T, f *encoder.Fitter, options encoder.FitOptions) []float64 {
	t.Helper()
	values, err := f.Encode(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return values
}

func nearlyEqual(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Abs(x-y) <= 1e-12 })
}

func TestFitSchemes(t *testing.T) {
	// Four labels with mean 3/4, and a row without one.
	rows := []fitRow{{"a", 1, 1}, {"a", 0, 1}, {"b", 1, 1}, {"a", 1, 3}, {"b", math.NaN(), 1}}
	loo, full := encoder.FitOptions{Scheme: encoder.LeaveOneOut}, encoder.FitOptions{Scheme: encoder.Full}
	folds := encoder.FitOptions{Scheme: encoder.KFold, Folds: 2} // three rows, then two
	const m = (2.0 / 9) / (3.0 / 16)                             // a's variance over everyone's
	for _, tc := range []struct {
		name    string
		weight  string
		feature encoder.Feature
		options encoder.FitOptions
		want    []float64
	}{
		{"full", "", encoder.Feature{Smoothing: 1}, full, []float64{2.75 / 4, 2.75 / 4, 1.75 / 2, 2.75 / 4, 1.75 / 2}},
		{"loo keeps the table's prior", "", encoder.Feature{Smoothing: 1}, loo, []float64{1.75 / 3, 2.75 / 3, 0.75, 1.75 / 3, 1.75 / 2}},
		{"loo keeps the table's variances", "", encoder.Feature{Auto: true}, loo, []float64{(1 + m*.75) / (2 + m), (2 + m*.75) / (2 + m), 0.75, (1 + m*.75) / (2 + m), 1}},
		{"loo with weights", "w", encoder.Feature{Kind: encoder.Sum}, loo, []float64{3, 4, 0, 1, 1}},
		{"kfold has each fold's prior", "", encoder.Feature{Smoothing: 1}, folds, []float64{1, 1, 1, (1 + 2.0/3) / 3, (1 + 2.0/3) / 2}},
		{"labels are counted by scheme", "", encoder.Feature{Kind: encoder.Count, Of: "y"}, folds, []float64{1, 1, 0, 2, 1}},
		{"events are counted whole", "", encoder.Feature{Kind: encoder.Frequency}, folds, []float64{.6, .6, .4, .6, .4}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := fitValues(t, fitted(t, fitSpec(encoder.Target{Weight: tc.weight}, tc.feature), rows), tc.options)
			if !nearlyEqual(got, tc.want) {
				t.Errorf("got %v, want %v", got, tc.want)
			}
		})
	}
}

func TestFitBacksOffToTheParentAsTheRowSeesIt(t *testing.T) {
	spec := fitSpec(encoder.Target{}, encoder.Feature{By: []string{}}, encoder.Feature{Parent: "f0"})
	got := fitValues(t, fitted(t, spec, []fitRow{{"a", 1, 1}, {"b", 0, 1}, {"c", 0, 1}}), encoder.FitOptions{Scheme: encoder.LeaveOneOut})
	if want := []float64{0, 0, .5, .5, .5, .5}; !nearlyEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// With labels that are powers of two, a row's sum spells out which rows it saw.
func fitOfBits(t *testing.T, rows int) *encoder.Fitter {
	t.Helper()
	var table []fitRow
	for i := range rows {
		table = append(table, fitRow{"a", float64(int(1) << i), 1})
	}
	return fitted(t, fitSpec(encoder.Target{Type: encoder.Continuous}, encoder.Feature{Kind: encoder.Sum}), table)
}

func TestPermutationDrawsEveryOrderEquallyOften(t *testing.T) {
	const orders, draws = 24, 4800
	f, counts := fitOfBits(t, 4), map[[4]float64]float64{}
	for seed := range uint64(draws) {
		saw := fitValues(t, f, encoder.FitOptions{Scheme: encoder.Permutation, Permutations: 1, Seed: seed})
		for row, bits := range saw {
			if int(bits)>>row&1 == 1 {
				t.Fatalf("seed %d: row %d saw itself", seed, row)
			}
		}
		counts[[4]float64(saw)]++
	}
	chiSquared := 0.0
	for _, count := range counts {
		off := count - draws/orders
		chiSquared += off * off / (draws / orders)
	}
	if len(counts) != orders || chiSquared > 49.7 { // p = 0.001 at 23 degrees of freedom
		t.Errorf("%d orders with chi-squared %g", len(counts), chiSquared)
	}
}

func TestPermutationsAverageIndependentOrders(t *testing.T) {
	const orders = 4000
	// Each other row comes earlier half of the time, and the sum's deviation is at most 7.5.
	for row, got := range fitValues(t, fitOfBits(t, 4), encoder.FitOptions{Scheme: encoder.Permutation, Permutations: orders}) {
		if want := float64(15-int(1)<<row) / 2; math.Abs(got-want) > 4*7.5/math.Sqrt(orders) {
			t.Errorf("row %d: got %g, want about %g", row, got, want)
		}
	}
}

func TestShuffledFoldsPartitionTheRows(t *testing.T) {
	saw := fitValues(t, fitOfBits(t, 10), encoder.FitOptions{Scheme: encoder.KFold, Folds: 2, Shuffle: true, Seed: 1})
	folds := slices.Compact(slices.Sorted(slices.Values(saw)))
	if len(folds) != 2 || folds[0]+folds[1] != 1023 || folds[0] == 31 {
		t.Fatalf("the rows saw %v", saw)
	}
	for row, bits := range saw {
		if int(bits)>>row&1 == 1 {
			t.Errorf("row %d saw itself", row)
		}
	}
}

func TestNoiseIsGaussianAndShrinksWithSupport(t *testing.T) {
	const rows, scale = 20_000, 0.3
	var table []fitRow
	for i := range rows {
		table = append(table, fitRow{strconv.Itoa(i / 10), float64(i % 2), 1}) // loo leaves n = 9
	}
	f := fitted(t, fitSpec(encoder.Target{}, encoder.Feature{}, encoder.Feature{Kind: encoder.Sum}), table)
	clean := fitValues(t, f, encoder.FitOptions{Scheme: encoder.LeaveOneOut})
	options := encoder.FitOptions{Scheme: encoder.LeaveOneOut, Noise: scale, Seed: 42}
	noisy := fitValues(t, f, options)
	var z []float64
	neighbours := 0.0
	for i := range rows {
		if noisy[2*i+1] != clean[2*i+1] {
			t.Fatalf("row %d: a sum got noise", i)
		}
		z = append(z, (noisy[2*i]-clean[2*i])/(scale/3))
		neighbours += z[i] * z[max(i-1, 0)] / rows
	}
	slices.Sort(z)
	distance := 0.0
	for i, v := range z {
		distance = max(distance, math.Abs((1+math.Erf(v/math.Sqrt2))/2-float64(i)/rows))
	}
	// Kolmogorov-Smirnov at p = 0.001, and four standard errors.
	if distance > 1.95/math.Sqrt(rows) || math.Abs(neighbours) > 4/math.Sqrt(rows) {
		t.Errorf("the distance from normal is %g, and neighbouring rows correlate by %g", distance, neighbours)
	}
	if !slices.Equal(fitValues(t, f, options), noisy) {
		t.Error("the same seed gave other values")
	}
	if options.Seed++; slices.Equal(fitValues(t, f, options), noisy) {
		t.Error("another seed gave the same values")
	}
}

func TestFitRefusesTime(t *testing.T) {
	for key, spec := range map[string]encoder.Spec{
		"delay":        fitSpec(encoder.Target{Delay: time.Second}, encoder.Feature{}),
		"known_at":     fitSpec(encoder.Target{KnownAt: "k"}, encoder.Feature{}),
		"labels":       fitSpec(encoder.Target{Stream: &encoder.Stream{Horizon: time.Hour}}, encoder.Feature{}),
		"window":       fitSpec(encoder.Target{}, encoder.Feature{Window: time.Hour}),
		"half_life":    fitSpec(encoder.Target{}, encoder.Feature{HalfLife: time.Hour}),
		"forget_after": fitSpec(encoder.Target{}, encoder.Feature{ForgetAfter: time.Hour}),
	} {
		_, err := encoder.NewFitter(spec)
		if fault := new(encoder.SpecError); !errors.As(err, &fault) || fault.Key != key {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
