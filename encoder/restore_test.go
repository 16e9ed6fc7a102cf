package encoder_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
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

var newFixture = flag.Bool("new-fixture", false, "write the fixture of a new state format; those that exist are never replaced")

// everyStructure returns a spec and an input that, at its cut, has rows in each
// kind of array: long keys, spilled sums, variances, heaps, waiting labels and
// the rest. It must not change, since the fixtures were made from it.
func everyStructure() (spec encoder.Spec, records script, cut int) {
	spec = encoder.Spec{
		Dedupe: 9 * micro,
		Targets: []encoder.Target{
			{Name: "x", Type: encoder.Continuous, Weight: "w", KnownAt: "t"},
			{Name: "y", Type: encoder.Multiclass, Classes: []string{"a", "b", "c"}, Stream: &encoder.Stream{
				Horizon: 12 * micro, Early: 6 * micro, Default: new(0.0), DefaultAfter: 3 * micro,
			}},
		},
		Features: []encoder.Feature{
			{Name: "auto", By: []string{"k"}, Of: "x", Auto: true},
			{Name: "window", Kind: encoder.Sum, By: []string{"k", "j"}, Of: "x", Window: 9 * micro},
			{Name: "decay", By: []string{"k"}, Of: "y", Smoothing: 2, HalfLife: 7 * micro, ForgetAfter: time.Second},
			{Name: "share", Kind: encoder.Frequency, By: []string{"j"}},
		},
	}
	id := func(n int64) string { return fmt.Sprintf("%0*d", n%2*20, n) }
	for n := range int64(50) {
		records = append(records, reference.Record{Event: &reference.Event{
			Time: n, ID: id(n - n%7/6),
			Fields: map[string]string{"k": strings.Repeat("k", []int{0, 3, 20, 300}[n%4]), "j": fmt.Sprint(n % 3)},
			Labels: map[string]encoder.Label{"x": {Value: []float64{0.1, 1e100, 7, 1e50, 2}[n%5], Weight: 0.5 + float64(n%3), KnownAt: n + n%3*4}},
		}}, tells(n+n%2*5, id(n+[]int64{-2, 4, 500, -6, -1}[n%5]), float64(n%3)))
	}
	return spec, records, 62
}

// chainOfEveryStructure returns segments that have pages whole, changed and unchanged.
func chainOfEveryStructure(t testing.TB, format int) [][]byte {
	spec, records, cut := everyStructure()
	s := newSubject(t, spec)
	s.format = format
	s.feed(records[:cut], func(i int) {
		if i >= cut-2 {
			s.save(false)
		}
	})
	s.save(false)
	if len(s.chain) < 2 {
		t.Fatalf("the chain has %d segments", len(s.chain))
	}
	return s.chain
}

func writeFixture(t *testing.T, chain [][]byte) {
	text, err := json.MarshalIndent(chain, "", "\t")
	if err != nil {
		t.Fatal(err)
	}
	format := chain[0][len("SENC")]
	file, err := os.OpenFile(fmt.Sprintf("testdata/state-%d.json", format), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		t.Fatalf("%v; a changed format needs a new number", err)
	}
	_, err = file.Write(append(text, '\n'))
	if err := errors.Join(err, file.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestEveryReleasedFormatGoesOn(t *testing.T) {
	if *newFixture {
		writeFixture(t, chainOfEveryStructure(t, encoder.NewestFormat))
	}
	spec, records, cut := everyStructure()
	want := reference.New(spec, records)
	for format := 1; format <= encoder.NewestFormat; format++ {
		path := fmt.Sprintf("testdata/state-%d.json", format)
		var chain [][]byte
		text, err := os.ReadFile(path)
		if err := errors.Join(err, json.Unmarshal(text, &chain)); err != nil {
			t.Fatalf("%v; add a new format's fixture with -new-fixture", err)
		}
		if !slices.EqualFunc(chain, chainOfEveryStructure(t, format), bytes.Equal) {
			t.Errorf("this build does not write the bytes of %s", path)
		}
		s := &subject{t: t}
		s.adopt(encoder.Restore(chain))
		for i, got := range s.feed(records[cut:], nil) {
			if i += cut; records[i].Event != nil && want.Outcomes[i].Rejected == "" && !reference.Agree(got.Values, want.Values(i)) {
				t.Fatalf("%s: record %d gave %v, want %v", path, i, got.Values, want.Values(i))
			}
		}
		whole := newSubject(t, spec)
		if whole.feed(records, nil); !slices.Equal(s.Stats().Streams, whole.Stats().Streams) {
			t.Errorf("%s: labels came to %+v, want %+v", path, s.Stats().Streams, whole.Stats().Streams)
		}
	}
}

func TestRestoreRefusesABrokenChain(t *testing.T) {
	for format := 1; format <= encoder.NewestFormat; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { refusesBroken(t, chainOfEveryStructure(t, format)) })
	}
}

func refusesBroken(t *testing.T, chain [][]byte) {
	last := chain[len(chain)-1]
	broken := map[string][][]byte{
		"no segments":    nil,
		"only the last":  {last},
		"one twice":      append(slices.Clone(chain), last),
		"trailing bytes": append(slices.Clone(chain[:len(chain)-1]), append(slices.Clone(last), 0)),
		"not a segment":  {[]byte("hello")},
	}
	for size := 0; size < len(last); size += 37 {
		broken[fmt.Sprint("cut at ", size)] = append(slices.Clone(chain[:len(chain)-1]), last[:size])
	}
	for name, segments := range broken {
		if _, err := encoder.Restore(segments); !errors.Is(err, encoder.ErrDamaged) {
			t.Errorf("%s: error = %v, want ErrDamaged", name, err)
		}
	}
	if _, err := encoder.Restore([][]byte{[]byte("SENC\x7f")}); !errors.Is(err, encoder.ErrNewer) || !strings.Contains(err.Error(), "upgrade streamenc") {
		t.Errorf("a newer format gave %v", err)
	}
}

// FuzzRestore alters a chain. Whatever is then accepted must work, and restore again.
func FuzzRestore(f *testing.F) {
	unnamed, named := chainOfEveryStructure(f, 1), chainOfEveryStructure(f, 2)
	chains := [][][]byte{unnamed, named, append(slices.Clone(unnamed[:1]), named[1:]...)}
	language := fedEveryLesson(f)
	chains = append(chains, [][]byte{language.save(true).Data})
	for n := range uint16(40) {
		f.Add(uint8(n), n*251, []byte{byte(n)}, n*97, []byte{})
	}
	// Patches reach the checks behind the parser, which whole inputs seldom get past.
	f.Fuzz(func(t *testing.T, which uint8, patchAt uint16, patch []byte, insertAt uint16, inserted []byte) {
		chain := chains[int(which)%len(chains)]
		segments, i := slices.Clone(chain), int(which)/len(chains)%len(chain)
		segments[i] = slices.Clone(segments[i])
		copy(segments[i][int(patchAt)%len(segments[i]):], patch)
		segments[i] = slices.Insert(segments[i], int(insertAt)%len(segments[i]), inserted...)
		enc, err := encoder.Restore(segments)
		if err != nil {
			return
		}
		_, records, cut := everyStructure()
		if spec := enc.Spec(); spec.Format() > 1 {
			// The reference, which makes the events, knows only a few expressions.
			if !reflect.DeepEqual(spec, language.spec) {
				return
			}
			_, records, cut = everyLesson()
		}
		s := &subject{t: t, chain: segments}
		s.adopt(enc, nil)
		for i, r := range records[cut:] {
			_, _ = s.give(i, r)
		}
		s.Peek(records[0].Event.For(s.spec).Fields)
		// New categories, far apart, let all of the old state lapse and be collected.
		for n := range int64(200) {
			_, _ = s.give(0, at(n*1e9, fmt.Sprint(n), 0))
		}
		s.Finish(encoder.MaxTime)
		if _, err := encoder.Restore([][]byte{s.Checkpoint(true).Data}); err != nil {
			t.Fatal(err)
		}
	})
}
