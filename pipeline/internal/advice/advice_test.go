package advice_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
)

// rig is an encoder by one field, with a watch.
type rig struct {
	testing.TB
	spec  encoder.Spec
	enc   *encoder.Encoder
	watch *advice.Watch
	event encoder.Event
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, event: encoder.Event{Time: 1.7e15, Fields: make([][]byte, 1)}, spec: encoder.Spec{
		Time: "t", ID: "id", Dedupe: time.Second, Features: []encoder.Feature{{Name: "n", Kind: encoder.Count, By: []string{"c"}}},
	}}
	var err error
	r.enc, err = encoder.New(r.spec)
	if err != nil {
		t.Fatal(err)
	}
	r.startWatch()
	return r
}

func (r *rig) startWatch() {
	r.watch = advice.NewWatch(r.spec, codec.TimeOptions{}, func() string { return "here" })
	r.watch.Compare(r.enc.Vocabularies(), advice.InEarlierRows)
}

func (r *rig) see(categories ...string) finding.List {
	for _, c := range categories {
		r.event.Fields[0] = []byte(c)
		if _, err := r.enc.Encode(&r.event); err != nil {
			r.Fatal(err)
		}
		r.watch.Encoded(&r.event)
	}
	evidence := r.watch.Take()
	return evidence.Findings(r.spec, 1)
}

func TestAnyTwoSpellingsOfANumberAreFound(t *testing.T) {
	spellings := []func(float64) string{
		func(x float64) string { return strconv.FormatFloat(x, 'f', -1, 64) },
		func(x float64) string { return fmt.Sprintf("%.5f", x) },
		func(x float64) string { return fmt.Sprintf("%.7f", x) },
		func(x float64) string { return strconv.FormatFloat(x, 'e', -1, 64) },
		func(x float64) string { return fmt.Sprintf("%.9E", x) },
	}
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		x, _ := strconv.ParseFloat(fmt.Sprintf("%de%d", random.IntN(2000)-500, random.IntN(12)-4), 64)
		first := spellings[random.IntN(len(spellings))]
		second := spellings[random.IntN(len(spellings))]
		want := 0
		if first(x) != second(x) {
			want = 1
		}
		// The third is another number, in a style that is now known.
		if found := newRig(t).see(first(x), second(x), second(x*10+1)); len(found) != want || (want == 1 && found[0].Count != 1) {
			t.Fatalf("%s and %s: %v", first(x), second(x), found)
		}
	}
}

func TestOneSplitIsFoundAmongManyCategoriesOfALoadedState(t *testing.T) {
	for _, suffix := range [][2]string{{"", ".0"}, {".0", ""}} {
		r := newRig(t)
		var many []string
		for i := range 100_000 {
			many = append(many, fmt.Sprint(i, suffix[0]))
		}
		if found := r.see(many...); len(found) > 0 {
			t.Fatal(found)
		}
		r.startWatch()
		if found := r.see("100001"+suffix[1], "99999"+suffix[1]); len(found) != 1 || !strings.Contains(found[0].Example, "99999.0") {
			t.Errorf("found %v", found)
		}
	}
}

func TestWatchingAllocatesNothingEvenForAMistake(t *testing.T) {
	r := newRig(t)
	r.see("12", "True")
	texts := [][]byte{[]byte("12"), []byte("12.0"), []byte("1.2e+01"), []byte("true"), []byte("shop")}
	allocations := testing.AllocsPerRun(10, func() {
		for _, text := range texts {
			r.event.ID = text
			r.event.Fields[0] = text
			r.watch.Times(&r.event)
			r.watch.Encoded(&r.event)
		}
	})
	if found := r.see(); allocations != 0 || len(found) != 2 {
		t.Errorf("%v allocations, and found %v", allocations, found)
	}
}

func BenchmarkWatch(b *testing.B) {
	for name, texts := range map[string][]string{"words": {"shop"}, "cards": {"4111111111111111"}, "split": {"12", "12.0"}} {
		b.Run(name, func(b *testing.B) {
			r := newRig(b)
			r.see(texts...)
			r.event.ID = []byte("123456789")
			for b.Loop() {
				r.watch.Times(&r.event)
				r.watch.Encoded(&r.event)
			}
		})
	}
}
