package encoder_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// between returns a whole number of ticks from least to most.
func (c randomCase) between(least, most time.Duration) time.Duration {
	return least + time.Duration(c.Int64N(int64((most-least)/c.Tick)+1))*c.Tick
}

// copyOfSpec returns one that shares no memory with the case's.
func (c randomCase) copyOfSpec(t *testing.T) encoder.Spec { return newSubject(t, c.spec).Spec() }

// changeAt runs the case with a change of spec before one record, and returns the
// results and the clock at the change. Restarts, around the change too, must change no bit.
func (c randomCase) changeAt(t *testing.T, at int, next encoder.Spec) (results []encoder.Result, clock int64) {
	run := func(restarts bool) []encoder.Result {
		s := c.subject(t, c.spec)
		return s.feed(c.records, func(i int) {
			if restarts && (i == at || i == at+1 || c.IntN(len(c.records)) < 2) {
				s.restart()
			}
			if i == at {
				clock, _ = s.Clock()
				s.adopt(s.Reconfigure(next))
			}
		})
	}
	results = run(false)
	for i, got := range run(true) {
		if !sameBits(got.Values, results[i].Values) {
			t.Fatalf("record %d gave %v, and with restarts %v", i, results[i].Values, got.Values)
		}
	}
	return results, clock
}

func (c randomCase) wantFrom(t *testing.T, at int, got []encoder.Result, want *reference.History) {
	for i := at; i < len(got); i++ {
		if got[i].Values != nil && c.sampled() && !want.Agrees(i, got[i].Values) {
			t.Fatalf("after a change at record %d, record %d gave %v, want %v", at, i, got[i].Values, want.Values(i))
		}
	}
}

func TestAShorterWindowIsAsIfItHadAlwaysBeenSo(t *testing.T) {
	forRandomCases(t, 150, func(t *testing.T, c randomCase) {
		next, at := c.copyOfSpec(t), c.IntN(len(c.records))
		for i, f := range next.Features {
			if f.Window > 0 && c.Chance(0.8) {
				next.Features[i].Window = c.between(c.Tick, f.Window)
			}
		}
		if warnings := c.spec.ChangeWarnings(next); warnings != nil {
			t.Errorf("it warns %q", warnings)
		}
		got, _ := c.changeAt(t, at, next)
		c.wantFrom(t, at, got, reference.New(next, c.records))
		for i, want := range newSubject(t, next).feed(c.records, nil) {
			if i >= at && !c.Extreme && !sameBits(got[i].Values, want.Values) {
				t.Fatalf("record %d gave %v, and with the shorter window throughout %v", i, got[i].Values, want.Values)
			}
		}
	})
}

func TestANewOrShorterForgetAfterAppliesFromTheChangeOn(t *testing.T) {
	forRandomCases(t, 150, func(t *testing.T, c randomCase) {
		next, at := c.copyOfSpec(t), c.IntN(len(c.records))
		f := &next.Features[c.IntN(len(next.Features))]
		earlier := f.ForgetAfter
		f.ForgetAfter = c.between(c.Tick, time.Duration(c.Span)*c.Tick)
		isKept := slices.ContainsFunc(c.spec.Features, func(o encoder.Feature) bool { return o.ForgetAfter == f.ForgetAfter })
		if next.Validate() != nil || isKept || (earlier > 0 && earlier < f.ForgetAfter) {
			return
		}
		if warnings := c.spec.ChangeWarnings(next); len(warnings) != 1 || !strings.Contains(warnings[0], "feature "+f.Name) {
			t.Errorf("it warns %q", warnings)
		}
		got, clock := c.changeAt(t, at, next)
		want := reference.New(next, c.records)
		want.Earlier, want.ChangedAt = map[string]time.Duration{f.Name: earlier}, clock
		want.ChangedBefore = at
		c.wantFrom(t, at, got, want)
	})
}

// The reference keeps the long horizon, and is not given the labels that the short one turns away.
func TestAShorterHorizonTurnsLabelsAwayFromTheChangeOn(t *testing.T) {
	turnedAway := 0
	forRandomCases(t, 149, func(t *testing.T, c randomCase) {
		next, at := c.copyOfSpec(t), c.IntN(len(c.records))
		horizons := map[string]int64{}
		for _, target := range next.Targets {
			if s := target.Stream; s != nil {
				s.Horizon = c.between(max(s.DefaultAfter, c.Tick), s.Horizon)
				horizons[target.Name] = s.Horizon.Microseconds()
			}
		}
		// An id that came again could open sooner than it does in the reference.
		eventOf := map[string]int{}
		for i, r := range c.records {
			if r.Event == nil {
				continue
			}
			if _, seen := eventOf[r.Event.ID]; seen {
				r.Event.ID = fmt.Sprint("again ", i)
			}
			eventOf[r.Event.ID] = i
		}
		got, clock := c.changeAt(t, at, next)
		outcomes := reference.New(c.spec, c.records).Outcomes
		records := slices.Clone(c.records)
		for i, r := range records {
			l := r.Label
			if l != nil && outcomes[i].AsOf >= clock && outcomes[i].AsOf > outcomes[eventOf[l.ID]].AsOf+horizons[l.Target] {
				records[i].Label = &reference.Label{Target: l.Target, Time: l.Time, ID: "nobody"}
				turnedAway++
			}
		}
		c.wantFrom(t, at, got, reference.New(c.spec, records))
	})
	if turnedAway == 0 {
		t.Error("no label was turned away, so this shows nothing")
	}
}

func TestDefaultsThatAShorterHorizonMakesOverdueAreGivenAtTheChange(t *testing.T) {
	spec := func(horizon time.Duration) encoder.Spec {
		stream := &encoder.Stream{Horizon: horizon, Default: new(1.0), DefaultAfter: horizon}
		return specOf(encoder.Target{Stream: stream}, encoder.Feature{Kind: encoder.Sum, Window: 5 * micro})
	}
	s := newSubject(t, spec(100*micro))
	s.feed(script{opens(0, "p"), opens(1, "q"), opens(50, "r")}, nil)
	s.adopt(s.Reconfigure(spec(10 * micro)))
	if open := s.Stats().Streams[0].OpenEvents; open != 1 {
		t.Errorf("%d events are open, want r alone", open)
	}
	// The defaults of p and q are known at 49, and r's at 60.
	if got := s.firstValues(script{opens(54, ""), opens(55, ""), opens(61, "")}); !slices.Equal(got, []float64{2, 0, 1}) {
		t.Errorf("the sums are %v, want 2, 0 and 1", got)
	}
}

func TestNarrowingWithStartEmptyStartsEmptyAndSaysSo(t *testing.T) {
	spec := func() encoder.Spec {
		stream := &encoder.Stream{Horizon: time.Hour, Default: new(1.0)}
		return specOf(encoder.Target{Stream: stream}, encoder.Feature{Kind: encoder.Sum, Window: time.Hour})
	}
	for name, change := range map[string]func(*encoder.Spec){
		"window":  func(s *encoder.Spec) { s.Features[0].Window = time.Minute },
		"horizon": func(s *encoder.Spec) { s.Targets[0].Stream.Horizon = time.Minute },
	} {
		for startEmpty, want := range map[bool]float64{false: 1, true: 0} {
			s, next := newSubject(t, spec()), spec()
			change(&next)
			next.Features[0].StartEmpty = startEmpty
			s.feed(script{opens(0, "p"), opens(1, "")}, nil)
			s.adopt(s.Reconfigure(next))
			got := s.firstValues(script{opens(2, "")})[0]
			warnings := fmt.Sprint(spec().ChangeWarnings(next))
			if got != want || strings.Contains(warnings, "start_empty") != startEmpty {
				t.Errorf("%s, start_empty %v: the sum is %g, want %g; it warns %s", name, startEmpty, got, want, warnings)
			}
		}
	}
}

func TestWhatKeepsMoreOrOtherTotalsIsNoNarrowing(t *testing.T) {
	type feature = encoder.Feature
	for name, change := range map[string][2]feature{
		"a first window":        {{}, {Window: time.Hour}},
		"no window":             {{Window: time.Hour}, {ForgetAfter: time.Minute}},
		"a longer forget_after": {{ForgetAfter: time.Minute}, {ForgetAfter: time.Hour}},
		"no forget_after":       {{ForgetAfter: time.Minute}, {}},
		"another half_life":     {{HalfLife: time.Hour}, {HalfLife: time.Minute, ForgetAfter: time.Hour}},
		"another name":          {{Window: time.Hour}, {Name: "other", Window: time.Minute}},
		"variances":             {{}, {Auto: true, ForgetAfter: time.Hour}},
	} {
		target := encoder.Target{Type: encoder.Continuous}
		if err := specOf(target, change[0]).CheckChange(specOf(target, change[1])); !errors.As(err, new(*encoder.ChangeError)) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestANewForgetAfterSettlesThroughRestartsAndThenFrees(t *testing.T) {
	l := newLoad(t, specOf(encoder.Target{}, encoder.Feature{}), 8)
	for n := range 50_000 {
		l.send(n)
	}
	l.adopt(l.Reconfigure(specOf(encoder.Target{}, encoder.Feature{ForgetAfter: 20_000 * micro})))
	l.restart()
	for n := range 20_000 {
		l.send(n % 5000 * 10)
	}
	before := l.Stats()
	l.send(0)
	l.Tidy()
	if after := l.Stats(); !before.Settling || before.Categories != 50_000 || after.Settling || after.Categories != 5000 || after.Bytes > before.Bytes/2 {
		t.Errorf("the state was %+v, and a microsecond later %+v", before, after)
	}
}
