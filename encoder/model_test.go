package encoder_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

func savedModel(t *testing.T, m *encoder.Model) []byte {
	t.Helper()
	var saved bytes.Buffer
	if err := m.Save(&saved); err != nil {
		t.Fatal(err)
	}
	return saved.Bytes()
}

func loadedModel(t *testing.T, data []byte) *encoder.Model {
	t.Helper()
	m, err := encoder.LoadModel(data)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestFrozenModelGivesWhatTheNextEventWould(t *testing.T) {
	spec := encoder.Spec{
		Targets: []encoder.Target{
			{Name: "y", Delay: 3 * time.Microsecond},
			{Name: "x", Type: encoder.Continuous, Weight: "w"},
			{Name: "k", Type: encoder.Multiclass, Classes: []string{"p", "q", "r"}},
		},
		Features: []encoder.Feature{
			{Name: "decayed", By: []string{"a"}, Of: "y", Smoothing: 2, HalfLife: 20 * time.Microsecond},
			{Name: "pair", By: []string{"a", "b"}, Of: "y", Parent: "decayed", Smoothing: 1, Window: 30 * time.Microsecond},
			{Name: "woe", Kind: encoder.WOE, By: []string{"b"}, Of: "y"},
			{Name: "auto", By: []string{"b"}, Of: "x", Auto: true},
			{Name: "class", By: []string{}, Of: "k"},
			{Name: "share", Kind: encoder.Frequency, By: []string{"a"}, ForgetAfter: 5 * time.Microsecond},
		},
	}
	e, err := encoder.New(spec)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	categories := [][]byte{nil, []byte("a"), []byte("caf\xe9"), []byte("\"<é>\n"), bytes.Repeat([]byte("long"), 50), []byte("never seen")}
	for i := range int64(300) {
		if _, err := e.Encode(&encoder.Event{
			Time: i / 2, Fields: [][]byte{categories[random.IntN(5)], categories[random.IntN(5)]},
			Labels: []encoder.Label{{Value: float64(random.IntN(2))}, {Value: random.NormFloat64(), Weight: random.Float64()}, {Value: float64(random.IntN(3))}},
		}); err != nil {
			t.Fatal(err)
		}
	}
	var want, got []float64
	for _, a := range categories {
		for _, b := range categories {
			want = append(want, e.Peek([][]byte{a, b}).Values...)
		}
	}
	frozen, err := encoder.Freeze(e)
	if err != nil {
		t.Fatal(err)
	}
	saved := savedModel(t, frozen)
	m := loadedModel(t, saved)
	for _, a := range categories {
		for _, b := range categories {
			got = m.Transform(got, [][]byte{a, b})
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	if at, _ := m.AsOf(); at != 150 || !bytes.Equal(savedModel(t, m), saved) {
		t.Errorf("after loading, the model is as of %d, or saves other bytes", at)
	}
}

func TestFreezeCountsASharedSeedOnce(t *testing.T) {
	var shards []*encoder.Encoder
	for _, categories := range []string{"ab" + "aa", "ab" + "bc"} { // a seed, then the shard's own events
		e, err := encoder.New(encoder.Spec{Features: []encoder.Feature{{Name: "n", Kind: encoder.Count, By: []string{"c"}}}})
		if err != nil {
			t.Fatal(err)
		}
		for i := range len(categories) {
			if _, err := e.Encode(&encoder.Event{Time: int64(i), Fields: [][]byte{{categories[i]}}}); err != nil {
				t.Fatal(err)
			}
		}
		shards = append(shards, e)
	}
	m, err := encoder.Freeze(shards...)
	if err != nil {
		t.Fatal(err)
	}
	var got []float64
	for _, c := range []byte("abc") {
		got = m.Transform(got, [][]byte{{c}})
	}
	if want := []float64{3, 2, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func modelFixture(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("testdata/model-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestModelVersion1(t *testing.T) {
	// The fixture was fitted to books 1, books 0, books 1 and fuel 0.
	m := loadedModel(t, []byte(modelFixture(t)))
	for category, want := range map[string][]float64{"books": {(2 + 2*0.5) / (3 + 2), 0.75}, "unseen": {0.5, 0}} {
		if got := m.Transform(nil, [][]byte{[]byte(category)}); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", category, got, want)
		}
	}
}

func TestLoadModelRefuses(t *testing.T) {
	for _, tc := range []struct{ old, new, want string }{
		{`"version":1`, `"version":3,"new":1`, "version 3 but this build reads up to 2; upgrade"},
		{`"streamenc-model"`, `"other"`, "not a model"},
		{"\n]}\n]}", "", "cut short"},
		{`"smoothing"`, `"smothing"`, "smothing"},
		{`"sums":[1,2]`, `"sums":[1]`, "it has 1 sums, not 2"},
		{`"sums":[1,2]`, `"sums":[-1,2]`, "no labels give"},
		{`["fuel"]`, `["books"]`, "listed twice"},
		{`["fuel"]`, `["fuel","oil"]`, "2 parts, not 1"},
		{`"features":["share"]`, `"features":[]`, "no table for"},
	} {
		if _, err := encoder.LoadModel([]byte(strings.Replace(modelFixture(t), tc.old, tc.new, 1))); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("with %s: got %v, want %q", tc.new, err, tc.want)
		}
	}
}
