package encoder_test

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/encoder"
)

func fedEveryStructure(t *testing.T) *subject {
	spec, records, cut := everyStructure()
	s := newSubject(t, spec)
	s.feed(records[:cut], nil)
	return s
}

func placesOf(names []string) (places []int) {
	for i := range names {
		places = append(places, i)
	}
	return places
}

func TestSectionsAreNamedForWhatTheyHold(t *testing.T) {
	want := []string{
		`clock`,
		`accepted ids`,
		`categories by ("k")`,
		`categories by ("k", "j")`,
		`categories by ("j")`,
		`sums of target ("x") by ("k")`,
		`variances of target ("x") by ("k")`,
		`sums of target ("x") by ("k", "j") window 9us`,
		`sums of target ("y") by ("k") half_life 7us forget_after 1000000us`,
		`sums of events by ("j")`,
		`observations of target ("x")`,
		`observations of target ("y")`,
		`label join of target ("y")`,
		`observations of events`,
	}
	if got := fedEveryStructure(t).SectionNames(); !slices.Equal(got, want) {
		t.Errorf("the sections are\n%s", strings.Join(got, "\n"))
	}
}

func TestAwkwardFieldNamesGiveDistinctSections(t *testing.T) {
	var features []encoder.Feature
	for _, by := range [][]string{{"a", "b"}, {`a", "b`}, {"a, b"}, {"é"}, {"\xff"}, {}} {
		features = append(features, encoder.Feature{Name: string(rune('f' + len(features))), Kind: encoder.Count, By: by})
	}
	s := newSubject(t, encoder.Spec{Features: features})
	s.format = 2
	s.restart() // refuses a name that is there twice, or that the stored spec does not give
}

func TestNamedSectionsMayComeInAnyOrder(t *testing.T) {
	s := fedEveryStructure(t)
	places := placesOf(s.SectionNames())
	slices.Reverse(places)
	s.WriteSections(places...)
	s.restart()
	plain := fedEveryStructure(t)
	plain.save(true)
	if !bytes.Equal(s.save(true).Data, plain.save(true).Data) {
		t.Error("the state differs after a trip through reversed sections")
	}
}

func TestAnUnknownRepeatedOrMissingSectionIsRefusedByName(t *testing.T) {
	s := fedEveryStructure(t)
	names := s.SectionNames()
	all := placesOf(names)
	check := func(segment []byte, want error, words string) {
		t.Helper()
		if _, err := encoder.Restore([][]byte{segment}); !errors.Is(err, want) || !strings.Contains(err.Error(), words) {
			t.Errorf("error = %v, want %q and %q", err, want, words)
		}
	}
	for at, name := range names {
		s.WriteSections(append(slices.Clone(all), at)...)
		check(s.Checkpoint(true).Data, encoder.ErrDamaged, "has the section "+name+" twice")
		s.WriteSections(slices.Delete(slices.Clone(all), at, at+1)...)
		check(s.Checkpoint(true).Data, encoder.ErrDamaged, "lacks the section "+name)
	}
	s.WriteSections(all...)
	whole := s.Checkpoint(true).Data
	check(bytes.Replace(whole, []byte("accepted ids"), []byte("sealed files"), 1), encoder.ErrNewer, `"sealed files"`)
	check(whole[:bytes.Index(whole, []byte("accepted ids"))+40], encoder.ErrDamaged, "the section accepted ids")
}

func TestDamageInFormat1NamesItsSection(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{}, encoder.Feature{}))
	s.feed(script{at(0, "needle", 1), at(1, "needle", 1)}, nil)
	whole := s.Checkpoint(true).Data
	beforeKey, _, _ := bytes.Cut(whole, []byte("needle"))
	for name, segment := range map[string][]byte{
		"cut":     beforeKey,
		"altered": bytes.Replace(whole, []byte("\x06needle"), []byte("\x66needle"), 1),
	} {
		if _, err := encoder.Restore([][]byte{segment}); !errors.Is(err, encoder.ErrDamaged) || !strings.Contains(err.Error(), `categories by ("k")`) {
			t.Errorf("%s: error = %v", name, err)
		}
	}
}

func TestDroppingWhatNeedsFormat2GoesBackToFormat1(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{}, encoder.Feature{}, encoder.Feature{Kind: encoder.Max}))
	s.feed(mixedEvents(), nil)
	segment := s.Checkpoint(true).Data
	if !bytes.HasPrefix(segment, []byte("SENC\x02")) {
		t.Fatalf("the segment starts with %q", segment[:5])
	}
	s.UseFormat(1)
	if _, err := encoder.Restore([][]byte{s.Checkpoint(true).Data}); !errors.Is(err, encoder.ErrDamaged) {
		t.Errorf("format 1 with a later kind gave %v", err)
	}
	s.adopt(s.Reconfigure(specOf(encoder.Target{}, encoder.Feature{})))
	if next := s.Checkpoint(false); !bytes.HasPrefix(next.Data, []byte("SENC\x01")) || next.Keep != 1 {
		t.Errorf("the next segment starts with %q, and keeps %d", next.Data[:5], next.Keep)
	}
}
