package encoder_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
	_ "github.com/streamenc/streamenc/internal/testheap"
)

// subject is an encoder under test, with its checkpoint as a store would keep it.
type subject struct {
	*encoder.Encoder
	t     testing.TB
	spec  encoder.Spec
	chain [][]byte
	// format, unless 0, is that of the next segments, in place of the lowest that will do.
	format int
	// unmatched lists the numbers of the labels reported as such.
	unmatched []int
	// files is nil unless the subject seals.
	files   *memoryFiles
	sealing encoder.Sealing
}

func newSubject(t testing.TB, spec encoder.Spec) *subject {
	t.Helper()
	s := &subject{t: t}
	s.adopt(encoder.New(spec))
	return s
}

func (s *subject) adopt(enc *encoder.Encoder, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
	s.Encoder, s.spec = enc, enc.Spec()
	enc.Hooks.Unmatched = func(_ int, ref []byte) {
		number, _ := strconv.Atoi(string(ref))
		s.unmatched = append(s.unmatched, number)
	}
}

// give feeds one record. An event's result is a copy, and has no values if it was refused or left out.
func (s *subject) give(number int, r reference.Record) (encoder.Result, error) {
	if r.LeftOut(s.spec) {
		return encoder.Result{}, nil
	}
	if l := r.Label; l != nil {
		target := slices.IndexFunc(s.spec.Targets, func(t encoder.Target) bool { return t.Name == l.Target })
		ref := fmt.Appendf(nil, "%0*d", 1+number%4*100, number)
		return encoder.Result{}, s.Arrive(target, encoder.Arrival{Time: l.Time, ID: []byte(l.ID), Value: l.Value, Ref: ref})
	}
	result, err := s.Encode(r.Event.For(s.spec))
	result.Values, result.Support = slices.Clone(result.Values), slices.Clone(result.Support)
	return result, err
}

// feed gives all the records, calling before (unless nil) ahead of each.
func (s *subject) feed(records []reference.Record, before func(i int)) []encoder.Result {
	s.t.Helper()
	results := make([]encoder.Result, len(records))
	for i, r := range records {
		if before != nil {
			before(i)
		}
		var err error
		if results[i], err = s.give(i, r); err != nil && !errors.Is(err, encoder.ErrDuplicate) {
			s.t.Fatalf("record %d: %v", i, err)
		}
	}
	return results
}

func (s *subject) save(full bool) encoder.Segment {
	s.t.Helper()
	if s.format != 0 {
		s.UseFormat(s.format)
	}
	s.wantExactFiles()
	segment := s.Checkpoint(full)
	if s.chain = append(s.chain, segment.Data); segment.Keep > len(s.chain) || (full && segment.Keep != 1) {
		s.t.Fatalf("a segment (full: %v) wants %d kept, of %d", full, segment.Keep, len(s.chain))
	}
	s.chain = s.chain[len(s.chain)-segment.Keep:]
	return segment
}

func (s *subject) restart() {
	s.t.Helper()
	s.save(false)
	enc, files := s.restore(s.chain...)
	s.adopt(enc, nil)
	if files != nil {
		s.files = files
		s.seal(s.sealing)
	}
}

func (s *subject) chainBytes() (size int) {
	for _, segment := range s.chain {
		size += len(segment)
	}
	return size
}

func sameBits(a, b []float64) bool {
	return slices.EqualFunc(a, b, func(x, y float64) bool { return math.Float64bits(x) == math.Float64bits(y) })
}

// randomCase is a generated spec and input.
type randomCase struct {
	*reference.Generator
	spec    encoder.Spec
	records []reference.Record
	seals   bool
}

var moreSeeds = flag.Int("more-seeds", 1, "run so many times the random cases")

// forRandomCases runs a subtest per seed. Most cases are small and dense in
// ties; one in fifty has categories and open events for many pages. Half use the whole language.
func forRandomCases(t *testing.T, count int, check func(*testing.T, randomCase)) {
	for seed := range uint64(count * *moreSeeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			g, events := reference.NewGenerator(seed), 80
			g.Start = reference.Pick(g, g.Start, -40_000_000, -50, encoder.MinTime+1e14)
			g.Tick = reference.Pick(g, time.Microsecond, time.Second, time.Hour)
			g.Extreme, g.Disorder = g.Chance(0.5), reference.Pick(g, 0, 0.1)
			g.Language = (seed+seed/50)%2 == 1
			if seed%50 == 49 {
				g.Categories, g.Span, events = 5000, reference.Pick(g, 300, 3000), 6000
			}
			c := randomCase{Generator: g, spec: g.Spec(), seals: seed%3 != 0}
			c.records = g.Input(c.spec, events)
			defer func() {
				if text, _ := json.Marshal(c.spec); t.Failed() {
					t.Logf("spec: %s", text)
				}
			}()
			check(t, c)
		})
	}
}

// sampled is true for every record of a small case, and about 40 of a large one.
func (c randomCase) sampled() bool { return len(c.records) < 1000 || c.IntN(len(c.records)) < 40 }
