package encoder_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

var newLanguageFixtures = flag.Bool("new-language-fixtures", false, "write the fixtures of the feature language, which must not exist yet")

// everyLesson has each aggregate, source and filter that the language adds, with rows
// in all of them at the cut. It must not change, since the fixtures were made from it.
func everyLesson() (spec encoder.Spec, records script, cut int) {
	spec = encoder.Spec{
		Derived: []encoder.Derived{{Name: "d", Expr: "left(b, 1)"}, {Name: "y", Expr: "abs(x)"}},
		Targets: []encoder.Target{{Name: "lost", KnownAt: "t", Default: new(0.0), DefaultAfter: 2 * micro}},
		Features: []encoder.Feature{
			{Kind: encoder.Avg, Of: "lost", Window: 6 * micro},
			{Kind: encoder.SinceLast, Of: "lost", Label: new(1.0), Window: 9 * micro},
			{Kind: encoder.Streak, Of: "lost"},
			{Kind: encoder.Std, Field: "x", Window: 9 * micro, Hidden: true},
			{Kind: encoder.Std, Field: "y", HalfLife: 7 * micro},
			{Kind: encoder.Min, Field: "x", Where: `b != "x"`, Empty: new(-1.0)},
			{Kind: encoder.Max, Field: "x", Window: 9 * micro, Offset: 3 * micro},
			{Kind: encoder.Quantile, Field: "y", Q: 0.3, Window: 12 * micro},
			{Kind: encoder.Distinct, Field: "a", Window: 12 * micro, SeesTies: true},
			{Kind: encoder.Last, Field: "x", ForgetAfter: 4 * micro, ReadBy: []string{"c"}},
			{Kind: encoder.SinceFirst, Field: "c"},
			{Expr: "coalesce(f3, x)"},
		},
	}
	for i := range spec.Features {
		f := &spec.Features[i]
		f.Name = fmt.Sprint("f", i)
		if f.Expr == "" {
			f.By = []string{"d"}
		}
	}
	for n := range int64(70) {
		now := n * 2 / 3
		records = append(records, reference.Record{Event: &reference.Event{
			Time: now,
			Fields: map[string]string{
				"a": fmt.Sprint(n * n % 13), "b": []string{"x", "xy", "", "xy", "z"}[n%5], "c": []string{"x", "", "z"}[n%3],
				"x": []string{"0.1", "-12.34", "1e15", "", "7", "3e-9", "250"}[n%7],
			},
			Labels: map[string]encoder.Label{"lost": {Value: float64(n % 4 / 3), KnownAt: now + n%11}},
		}})
	}
	return spec, records, 41
}

// sameAsFixture returns what a file holds, which this build must also write.
func sameAsFixture(t *testing.T, path string, written []byte) []byte {
	if *newLanguageFixtures {
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			t.Fatalf("%v; a changed format needs a new number", err)
		}
		_, err = file.Write(written)
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(stored, written) {
		t.Errorf("this build does not write the bytes of %s", path)
	}
	return stored
}

func fedEveryLesson(t testing.TB) *subject {
	spec, records, cut := everyLesson()
	s := newSubject(t, spec)
	s.feed(records[:cut], nil)
	return s
}

func TestAStoredStateOfTheLanguageGoesOn(t *testing.T) {
	segment := sameAsFixture(t, "testdata/state-2-language.bin", fedEveryLesson(t).save(true).Data)
	if !bytes.HasPrefix(segment, []byte("SENC\x02")) {
		t.Errorf("it starts with %q", segment[:5])
	}
	spec, records, cut := everyLesson()
	want := reference.New(spec, records)
	s := &subject{t: t}
	s.adopt(encoder.Restore([][]byte{segment}))
	for i, got := range s.feed(records[cut:], nil) {
		if !want.Agrees(cut+i, got.Values) {
			t.Fatalf("record %d gave %v, want %v", cut+i, got.Values, want.Values(cut+i))
		}
	}
}

func TestModelVersion2(t *testing.T) {
	frozen, err := encoder.Freeze(fedEveryLesson(t).Encoder)
	if err != nil {
		t.Fatal(err)
	}
	stored := sameAsFixture(t, "testdata/model-v2.json", savedModel(t, frozen))
	if !bytes.Contains(stored, []byte(`"version":2`)) {
		t.Error("its version is not 2")
	}
	model := loadedModel(t, stored)
	asOf, _ := model.AsOf()
	spec, records, cut := everyLesson()
	for _, row := range records[cut:] {
		row.Event.Time = asOf
		want := reference.New(spec, append(records[:cut:cut], row))
		if got := model.TransformEvent(nil, row.Event.For(spec)); !want.Agrees(cut, got) {
			t.Fatalf("%v gave %v, want %v", row.Event.Fields, got, want.Values(cut))
		}
	}
}
