package encoder_test

import (
	"bytes"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

func erasureOf(field string, values ...string) encoder.Erasure {
	return encoder.Erasure{Field: field, Values: len(values), Which: func(text []byte) int { return slices.Index(values, string(text)) }}
}

// erasing feeds a case's records with erasures among them. Each is searched for a few rows at
// a time while events go on, unless a restart comes first.
type erasing struct {
	randomCase
	subject *subject
	// chosen is what search looks for.
	chosen []reference.Erasure
	search *encoder.Search
	done   []reference.Erasure
	hits   int
}

func (e *erasing) before(i int) {
	switch n := e.IntN(len(e.records)); {
	case n < 3:
		e.search = nil
		e.subject.restart()
	case n < 20:
		e.subject.save(false)
	case n < 24:
		e.subject.Tidy()
	case n < 34 && e.search == nil:
		e.begin(i)
	}
	if e.search == nil {
		return
	}
	if done := e.search.Advance(1 + e.IntN(40)); !e.Chance(map[bool]float64{true: 0.3, false: 0.02}[done]) {
		return
	}
	e.hits += len(e.search.Erase().Texts)
	e.search = nil
	for _, x := range e.chosen {
		x.Before = i
		e.done = append(e.done, x)
	}
}

// begin chooses values of the events around record i, so that some come only during the search.
func (e *erasing) begin(i int) {
	e.chosen = nil
	var erasures []encoder.Erasure
	fields := e.spec.Fields()
	for at, field := range fields {
		var values []string
		for range reference.Pick(e.Generator, 0, 1, 1, 4) {
			near := min(max(0, i+5-e.IntN(reference.Pick(e.Generator, 10, i+10))), len(e.records)-1)
			if event := e.records[near].Event; event != nil {
				values = append(values, string(event.For(e.spec).Fields[at]))
				e.chosen = append(e.chosen, reference.Erasure{Field: field, Value: values[len(values)-1]})
			}
		}
		erasures = append(erasures, erasureOf(field, values...))
	}
	e.search = e.subject.Search(erasures...)
}

// withDistincts adds what few generated specs have.
func (c randomCase) withDistincts() randomCase {
	if c.Language {
		span := time.Duration(c.Span) * c.Tick
		c.spec.Features = append(slices.Clone(c.spec.Features),
			encoder.Feature{Name: "lately", Kind: encoder.Distinct, Field: "a", By: []string{"b"}, Window: span},
			encoder.Feature{Name: "ever", Kind: encoder.Distinct, Field: "b", By: []string{"a"}},
		)
	}
	return c
}

func TestErasuresAgreeWithTheReference(t *testing.T) {
	hits, changed, reads := 0, 0, 0
	check := func(t *testing.T, c randomCase) {
		c = c.withDistincts()
		e := &erasing{randomCase: c, subject: c.subject(t, c.spec)}
		got := e.subject.feed(c.records, e.before)
		unerased := newSubject(t, c.spec).feed(c.records, nil)
		want := reference.New(c.spec, c.records)
		want.Erasures = e.done
		differing := 0
		for i := range got {
			differs := !sameBits(got[i].Values, unerased[i].Values)
			if differs {
				differing++
			}
			// The reference is too slow for all of a long case.
			asked := len(got) < 1000 || c.IntN(len(got)) < 8 || (differs && c.IntN(differing*differing) < 8)
			if got[i].Values != nil && asked && !want.Agrees(i, got[i].Values) {
				t.Fatalf("after %.200v, record %d gave %v, want %v", e.done, i, got[i].Values, want.Values(i))
			}
		}
		hits += e.hits
		changed += differing
		if files := e.subject.files; files != nil {
			reads += files.tally.reads
		}
	}
	t.Run("short", func(t *testing.T) { forRandomCases(t, 99, check) })
	t.Run("long", func(t *testing.T) { forLongCases(t, 4, check) })
	if hits < 100 || changed < 100 || reads < 100 {
		t.Errorf("%d values were found, %d results changed and files were read %d times, so this shows little", hits, changed, reads)
	}
}

func TestAfterAnErasurePeekGivesWhatTheNextEventWould(t *testing.T) {
	forRandomCases(t, 49, func(t *testing.T, c randomCase) {
		c = c.withDistincts()
		s := c.subject(t, c.spec)
		s.feed(c.records, func(i int) {
			clock, started := s.Clock()
			if !started || c.records[i-1].Event == nil || len(c.spec.Fields()) == 0 || !c.Chance(0.1) {
				return
			}
			event := c.records[i-1].Event.For(c.spec)
			event.Time = clock + 1
			event.ID = nil
			s.ReadAhead()
			at := c.IntN(len(event.Fields))
			s.Erase(erasureOf(c.spec.Fields()[at], string(event.Fields[at])))
			got := s.PeekEvent(event)
			twin, _ := s.restore(s.save(true).Data)
			labels := twin.Stats().Streams
			want, err := twin.Encode(event)
			if err != nil || (sameOutcomes(labels, twin.Stats().Streams) && !sameBits(got.Values, want.Values)) {
				t.Fatalf("before record %d, Peek = %v, but an event gets %v and %v", i, got.Values, want.Values, err)
			}
		})
	})
}

func visit(now int64, fields ...string) reference.Record {
	e := &reference.Event{Time: now, Fields: map[string]string{}}
	for pair := range slices.Chunk(fields, 2) {
		e.Fields[pair[0]] = pair[1]
	}
	return reference.Record{Event: e}
}

// sharesByCard has stored format 1.
var sharesByCard = encoder.Spec{Time: "t", Features: []encoder.Feature{
	{Name: "share", Kind: encoder.Frequency, By: []string{"card"}, Window: 10 * time.Microsecond},
	{Name: "pair", Kind: encoder.Count, By: []string{"shop", "card"}},
}}

func TestErasedTextIsInNoLaterFullSegment(t *testing.T) {
	for _, size := range []int{8, 15, 16, 100, 700} {
		secret := strings.Repeat("@#$%", size)[:size]
		s := newSubject(t, sharesByCard)
		s.feed([]reference.Record{visit(0, "card", secret, "shop", "s"), visit(1, "card", secret, "shop", "t"), visit(1, "card", "other", "shop", "s")}, nil)
		if !bytes.Contains(s.save(true).Data, []byte("@#$%")) {
			t.Fatal("the segment lacks the text before the erasure, so this shows nothing")
		}
		found := s.Erase(erasureOf("card", "unknown", secret))
		// A shorter key takes the freed cell, and must not bring the rest of it along.
		s.feed([]reference.Record{visit(2, "card", strings.Repeat("x", size-2), "shop", "s")}, nil)
		if data := s.save(true).Data; !slices.Equal(found.Categories[0], []int{0, 3}) || bytes.Contains(data, []byte("#$")) {
			t.Errorf("erasing %d bytes found %v, and left the segment %q", size, found.Categories, data)
		}
		for _, v := range s.Vocabularies() {
			for texts := range v.All {
				if slices.ContainsFunc(texts, func(text []byte) bool { return string(text) == secret }) {
					t.Errorf("a vocabulary still has %q", texts)
				}
			}
		}
	}
}

func TestARetiredNumberNeedsFormat2UntilItsRowsExpire(t *testing.T) {
	s := newSubject(t, sharesByCard)
	format := func() byte { return s.save(false).Data[len("SENC")] }
	s.feed([]reference.Record{visit(0, "card", "gone"), visit(1, "card", "stays")}, nil)
	s.Erase(erasureOf("card", "gone"))
	s.Tidy()
	if got := format(); got != 2 || s.Stats().Categories != 2 {
		t.Errorf("with the card still in the window, the format is %d, and there are %d categories", got, s.Stats().Categories)
	}
	s.feed([]reference.Record{visit(20, "card", "stays")}, nil)
	s.Tidy()
	if got := format(); got != 1 {
		t.Errorf("once it has left the window, the format is %d", got)
	}
	s.restart()
}

func TestOnlyTheNamedFieldIsErased(t *testing.T) {
	spec := encoder.Spec{Time: "t", Derived: []encoder.Derived{{Name: "d", Expr: "left(b, 1)"}}, Features: []encoder.Feature{
		{Name: "whole", Kind: encoder.Count, By: []string{"b"}},
		{Name: "initial", Kind: encoder.Count, By: []string{"d"}},
	}}
	renamed := spec
	renamed.Derived = []encoder.Derived{{Name: "first", Expr: "left(b,1)"}}
	renamed.Features = []encoder.Feature{{Name: "initial", Kind: encoder.Count, By: []string{"first"}}}
	underOldName := erasureOf("first", "x")
	underOldName.Spec = &renamed
	for _, tc := range []struct {
		erasure encoder.Erasure
		want    []float64
	}{{erasureOf("b", "x"), []float64{0, 1}}, {erasureOf("d", "x"), []float64{1, 0}}, {underOldName, []float64{1, 0}}, {erasureOf("first", "x"), []float64{1, 1}}} {
		s := newSubject(t, spec)
		s.feed([]reference.Record{visit(0, "b", "x")}, nil)
		s.Erase(tc.erasure)
		if got := s.feed([]reference.Record{visit(1, "b", "x")}, nil)[0].Values; !slices.Equal(got, tc.want) {
			t.Errorf("after erasing %s, the counts are %v, want %v", tc.erasure.Field, got, tc.want)
		}
	}
}

func TestANarrowedWindowDoesNotBringAnErasedCategoryBack(t *testing.T) {
	spec := sharesByCard
	spec.Features = []encoder.Feature{spec.Features[0], {Name: "cards", Kind: encoder.Distinct, Field: "card", By: []string{"shop"}, Window: 10 * time.Microsecond}}
	s := newSubject(t, spec)
	s.feed([]reference.Record{visit(0, "card", "gone"), visit(1, "card", "stays"), visit(2, "card", "third")}, nil)
	s.Erase(erasureOf("card", "gone"))
	for i := range spec.Features {
		spec.Features[i].Window /= 2
	}
	s.adopt(s.Reconfigure(spec))
	s.restart()
	if got := s.feed([]reference.Record{visit(3, "card", "stays")}, nil)[0].Values; !slices.Equal(got, []float64{1.0 / 3, 2}) {
		t.Errorf("got %v, want 1 of 3 events, and 2 cards", got)
	}
}

var newErasedFixture = flag.Bool("new-erased-fixture", false, "write the fixture with retired categories, which must not exist yet")

func TestRetiredCategoriesOfEveryReleaseGoOn(t *testing.T) {
	const path = "testdata/state-2-erased.bin"
	if *newErasedFixture {
		s := newSubject(t, sharesByCard)
		s.feed([]reference.Record{visit(0, "card", "gone"), visit(5, "card", "stays")}, nil)
		s.Erase(erasureOf("card", "gone"))
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			t.Fatalf("%v; a changed format needs a new number", err)
		}
		_, err = file.Write(s.save(true).Data)
		if err := errors.Join(err, file.Close()); err != nil {
			t.Fatal(err)
		}
	}
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	s := &subject{t: t}
	s.adopt(encoder.Restore([][]byte{data}))
	got := s.feed([]reference.Record{visit(6, "card", "gone"), visit(7, "card", "stays"), visit(11, "card", "gone")}, nil)
	// The erased event counts among all until it leaves the window, after time 10.
	for i, want := range [][]float64{{0, 0}, {1.0 / 3, 1}, {1.0 / 3, 1}} {
		if !slices.Equal(got[i].Values, want) {
			t.Errorf("event %d gave %v, want %v", i, got[i].Values, want)
		}
	}
}
