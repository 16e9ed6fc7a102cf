package encoder_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// splittable returns the case with features that can be split by the field a, and
// with each id kept to one value of that.
func (c randomCase) splittable(t *testing.T) randomCase {
	c.spec.Features = nil
	// With few features, all of a source's may leave an event out.
	for count := 1 + c.IntN(6); len(c.spec.Features) < count; {
		c.spec.Features = append(c.spec.Features, c.splittableFeature(fmt.Sprint("f", len(c.spec.Features))))
	}
	t.Cleanup(func() {
		if text, _ := json.Marshal(c.spec.Features); t.Failed() {
			t.Logf("in place of its features: %s", text)
		}
	})
	// A late record takes its time from the clock, and each shard has its own.
	c.Disorder = 0
	c.records = c.Input(c.spec, min(len(c.records), 1500))
	keys := map[string]string{}
	for _, r := range c.records {
		if e := r.Event; e != nil && e.ID != "" {
			if _, known := keys[e.ID]; !known {
				keys[e.ID] = e.Fields["a"]
			}
			e.Fields["a"] = keys[e.ID]
		}
	}
	return c
}

func (c randomCase) splittableFeature(name string) encoder.Feature {
	for {
		f := c.Feature(c.spec, name)
		f.By = reference.Pick(c.Generator, []string{"a"}, []string{"a"}, []string{"a", "b"}, []string{"c", "a"}, []string{"b", "a", "c"})
		f.ReadBy = nil
		with := c.spec
		with.Features = append(slices.Clone(with.Features), f)
		if with.Validate() == nil && with.CheckSplit("a") == nil {
			return f
		}
	}
}

// shards are encoders that share out the events by the field a. Each gets every label.
type shards struct {
	randomCase
	t    *testing.T
	all  []*subject
	salt byte
}

func (c randomCase) shards(t *testing.T, count int) *shards {
	s := &shards{randomCase: c, t: t}
	for range count {
		s.all = append(s.all, c.subject(t, c.spec))
	}
	return s
}

func (s *shards) ownerOf(key []byte, count int) int {
	return int(crc32.ChecksumIEEE(append([]byte{s.salt}, key...))>>8) % count
}

func (s *shards) give(number int, r reference.Record) (result encoder.Result) {
	for i, shard := range s.all {
		if r.Event != nil && i != s.ownerOf([]byte(r.Event.Fields["a"]), len(s.all)) {
			continue
		}
		var err error
		if result, err = shard.give(number, r); err != nil && !errors.Is(err, encoder.ErrDuplicate) {
			s.t.Fatal(err)
		}
	}
	return result
}

func (s *shards) regroup(parts ...encoder.Part) *subject {
	r := encoder.Regrouping{Key: "a", Parts: parts, SharedLabels: slices.Repeat([]bool{true}, len(s.spec.Targets))}
	made := &subject{t: s.t}
	if s.seals {
		made.files = newMemoryFiles()
		made.sealing = singlePages
		r.Files = made.files
		r.Sealing = singlePages
	}
	made.adopt(encoder.Regroup(r))
	if s.Chance(0.5) {
		made.restart()
	}
	return made
}

// merge takes all that each shard has or, with ownOnly, its own keys.
func (s *shards) merge(ownOnly bool) {
	parts := make([]encoder.Part, len(s.all))
	for i, shard := range s.all {
		parts[i].Encoder = shard.Encoder
		if ownOnly {
			parts[i].Keep = func(key []byte) bool { return s.ownerOf(key, len(parts)) == i }
		}
	}
	s.all = []*subject{s.regroup(parts...)}
}

func (s *shards) split(count int) {
	whole := s.all[0]
	state := whole.Checkpoint(true).Data
	s.all = nil
	s.salt++
	for i := range count {
		copied, _ := whole.restore(state)
		s.all = append(s.all, s.regroup(encoder.Part{Encoder: copied, Keep: func(key []byte) bool { return s.ownerOf(key, count) == i }}))
	}
}

// wantClose allows for the order of a sum's terms.
func wantClose(t *testing.T, number int, got, want encoder.Result) {
	t.Helper()
	near := func(a, b float64) bool {
		return a == b || (math.IsNaN(a) && math.IsNaN(b)) || math.Abs(a-b) <= 1e-9*max(math.Abs(a), math.Abs(b), 1)
	}
	if got.AsOf != want.AsOf || got.Late != want.Late || !slices.EqualFunc(got.Values, want.Values, near) {
		t.Fatalf("record %d gave %+v, and in one encoder %+v", number, got, want)
	}
}

// erasures has a few for half of the cases, by the record that they come before.
func (c randomCase) erasures() map[int][]encoder.Erasure {
	all := map[int][]encoder.Erasure{}
	for range reference.Pick(c.Generator, 0, 4) {
		at := c.IntN(len(c.records))
		if e := c.records[at].Event; e != nil {
			field := reference.Pick(c.Generator, "a", "b", "c")
			which := func(text []byte) int { return slices.Index([]string{e.Fields[field]}, string(text)) }
			all[at] = append(all[at], encoder.Erasure{Field: field, Values: 1, Which: which})
		}
	}
	return all
}

func (s *subject) eraseAll(erasures []encoder.Erasure) {
	if len(erasures) > 0 {
		s.Erase(erasures...)
	}
}

func TestMergingAndSplittingChangeNoValue(t *testing.T) {
	forRandomCases(t, 99, func(t *testing.T, c randomCase) {
		c = c.splittable(t)
		erasures := c.erasures()
		whole := newSubject(t, c.spec)
		want := whole.feed(c.records, func(i int) { whole.eraseAll(erasures[i]) })
		s := c.shards(t, 1+c.IntN(4))
		for i, r := range c.records {
			for _, shard := range s.all {
				shard.eraseAll(erasures[i])
			}
			switch {
			case c.IntN(len(c.records)) >= 6:
			case len(s.all) > 1:
				s.merge(c.Chance(0.5))
				if c.Chance(0.5) {
					s.split(2 + c.IntN(3))
				}
			default:
				s.split(2 + c.IntN(3))
			}
			got := s.give(i, r)
			if !sameBits(got.Values, want[i].Values) || got.Opened != want[i].Opened || got.Late {
				t.Fatalf("record %d gave %+v, and in one encoder %+v", i, got, want[i])
			}
		}
	})
}

func TestAMergeTakesEachKeyOfASharedSeedOnce(t *testing.T) {
	forRandomCases(t, 49, func(t *testing.T, c randomCase) {
		c = c.splittable(t)
		want := newSubject(t, c.spec).feed(c.records, nil)
		s := c.shards(t, 3)
		seeded := len(c.records) / 3
		for _, shard := range s.all {
			shard.feed(c.records[:seeded], nil)
		}
		for i := seeded; i < len(c.records); i++ {
			if i == seeded+5 {
				s.merge(true)
			}
			wantClose(t, i, s.give(i, c.records[i]), want[i])
		}
	})
}

func TestAMergeAddsUpAKeyThatWasInTwoShards(t *testing.T) {
	forRandomCases(t, 49, func(t *testing.T, c randomCase) {
		c.Extreme = false
		c = c.splittable(t)
		// These depend on the order of a key's labels, which two shards do not record.
		c.spec.Features = slices.DeleteFunc(c.spec.Features, func(f encoder.Feature) bool {
			return f.Kind == encoder.Streak || f.ForgetAfter > 0 || f.SeesTies || f.Parent != "" || f.Hidden
		})
		if len(c.spec.Features) == 0 {
			return
		}
		moved := len(c.records) / 3
		// An id that came again after the move would be new to its shard.
		early := map[string]bool{}
		for i, r := range c.records {
			if r.Event != nil && i < moved {
				early[r.Event.ID] = true
			} else if r.Event != nil && early[r.Event.ID] {
				r.Event.ID = ""
			}
		}
		want := newSubject(t, c.spec).feed(c.records, nil)
		s := c.shards(t, 3)
		for i, r := range c.records {
			if i == moved {
				s.salt++
			}
			if i == 2*moved {
				s.merge(false)
			}
			if got := s.give(i, r); i >= 2*moved {
				wantClose(t, i, got, want[i])
			}
		}
	})
}

// Shards take up a new config one after another, so its totals begin at different times in each.
func TestTotalsThatStartedEmptyAtDifferentTimesStillDrainToNothing(t *testing.T) {
	const second = 1_000_000
	stream := encoder.Target{Name: "y", Field: "y", Stream: &encoder.Stream{ID: "id", Time: "time", Horizon: time.Hour, Default: new(1.0)}}
	inline := encoder.Target{Name: "y", Field: "y", KnownAt: "known", Default: new(1.0)}
	for _, target := range []encoder.Target{stream, inline} {
		spec := encoder.Spec{Time: "time", ID: "id", Targets: []encoder.Target{target}, Features: []encoder.Feature{
			{Name: "kept", Kind: encoder.Sum, Of: "y", By: []string{"a"}, Window: 2 * time.Hour},
		}}
		next := spec
		next.Features = append(slices.Clone(spec.Features),
			encoder.Feature{Name: "ever", Kind: encoder.Sum, Of: "y", By: []string{"a"}, StartEmpty: true},
			encoder.Feature{Name: "lately", Kind: encoder.Sum, Of: "y", By: []string{"a"}, Window: time.Hour, StartEmpty: true})
		s := randomCase{Generator: reference.NewGenerator(1), spec: spec}.shards(t, 2)
		pay := func(at int64, key int) {
			e := &reference.Event{Time: at * second, ID: fmt.Sprint(at), Fields: map[string]string{"a": fmt.Sprint(key)},
				Labels: map[string]encoder.Label{"y": {Value: 0, KnownAt: 1000 * second}}}
			s.give(0, reference.Record{Event: e})
		}
		// Each of 90 events counts 1 by default, until it is corrected to 0 at second 1000.
		for at := range int64(90) {
			if at == 30 || at == 60 {
				shard := s.all[at/30-1]
				shard.adopt(shard.Reconfigure(next))
			}
			pay(at, int(at%10))
			if target.Stream != nil {
				s.give(0, reference.Record{Label: &reference.Label{Target: "y", Time: 1000 * second, ID: fmt.Sprint(at)}})
			}
		}
		s.merge(false)
		for key := range 10 {
			if got := s.all[0].probe(500*second, key); got[0] != 9 || got[1] < 3 || got[1] > 4 || got[2] != got[1] {
				t.Errorf("key %d has %v, want all 9 of its events, then twice the 3 or 4 since the later change", key, got)
			}
		}
		for key := range 10 {
			if got := s.all[0].probe(1500*second, key); !slices.Equal(got, []float64{0, 0, 0}) {
				t.Errorf("key %d has %v after its corrections, want zeros", key, got)
			}
		}
	}
}

// probe encodes an event that adds nothing to a sum.
func (s *subject) probe(now int64, key int) []float64 {
	e := &reference.Event{Time: now, Fields: map[string]string{"a": fmt.Sprint(key)}, Labels: map[string]encoder.Label{"y": {KnownAt: now}}}
	return s.feed([]reference.Record{{Event: e}}, nil)[0].Values
}

func TestRegroupRefusesFeaturesThatAKeyDoesNotDivide(t *testing.T) {
	spec := encoder.Spec{Time: "time", Features: []encoder.Feature{{Name: "by_shop", Kind: encoder.Count, By: []string{"shop"}}}}
	_, err := encoder.Regroup(encoder.Regrouping{Key: "card", Parts: []encoder.Part{{Encoder: newSubject(t, spec).Encoder}}})
	if fault, ok := errors.AsType[*encoder.SpecError](err); !ok || fault.Feature != "by_shop" || !strings.Contains(err.Error(), "by: must include card") {
		t.Errorf("got %v", err)
	}
}

func TestALabelThatNoFeatureWantsCostsNoOtherItsPlace(t *testing.T) {
	const second = 1_000_000
	spec := encoder.Spec{
		Time: "time", ID: "id",
		Targets:  []encoder.Target{{Name: "y", Field: "y", Stream: &encoder.Stream{ID: "id", Time: "time", Horizon: time.Hour, Default: new(1.0)}}},
		Features: []encoder.Feature{{Name: "lately", Kind: encoder.Sum, Of: "y", By: []string{"a"}, Where: `b != "x"`, Window: time.Hour}},
	}
	s := randomCase{Generator: reference.NewGenerator(1), spec: spec}.shards(t, 2)
	// The first three count 1 each. The others are left out, and get their default all the same.
	for at, b := range []string{"y", "y", "y", "x", "x"} {
		s.give(at, reference.Record{Event: &reference.Event{Time: int64(at) * second, ID: fmt.Sprint(at), Fields: map[string]string{"a": "7", "b": b}}})
	}
	s.merge(false)
	s.split(3)
	s.merge(false)
	if got := s.all[0].probe(10*second, 7); got[0] != 3 {
		t.Errorf("the key has %v, want 3", got)
	}
}

func TestAnIDThatTwoShardsAcceptedIsADuplicateFromTheLater(t *testing.T) {
	const second = 1_000_000
	spec := encoder.Spec{Time: "time", ID: "id", Dedupe: 100 * time.Second, Features: []encoder.Feature{{Name: "n", Kind: encoder.Count, By: []string{"a"}}}}
	encode := func(s *subject, at int64, id string) error {
		_, err := s.Encode(&encoder.Event{Time: at, ID: []byte(id), Fields: [][]byte{[]byte("key")}})
		return err
	}
	first, later := newSubject(t, spec), newSubject(t, spec)
	err := errors.Join(encode(first, 0, "twice"), encode(later, 50*second, "twice"))
	// These would put its two rows in different pages of one file.
	for i := range 3000 {
		if i < 600 {
			err = errors.Join(err, encode(first, 10*second, fmt.Sprint(i)))
		} else {
			err = errors.Join(err, encode(later, 60*second, fmt.Sprint(i)))
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	merged := &subject{t: t}
	parts := []encoder.Part{{Encoder: first.Encoder}, {Encoder: later.Encoder}}
	merged.adopt(encoder.Regroup(encoder.Regrouping{Key: "a", Parts: parts, Files: newMemoryFiles(), Sealing: encoder.Sealing{FileRows: 2048}}))
	if merged.Stats().Files.Count == 0 {
		t.Fatal("nothing was sealed")
	}
	if err := encode(merged, 120*second, "twice"); !errors.Is(err, encoder.ErrDuplicate) {
		t.Errorf("70 s after the later one: %v", err)
	}
	if err := encode(merged, 151*second, "twice"); err != nil {
		t.Errorf("101 s after the later one: %v", err)
	}
}
