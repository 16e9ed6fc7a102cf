package encoder_test

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// wantPeeksAsEvents looks up the events that follow record i, at their own times or near
// them, and then has a twin encode each. The times mostly go forward, as lookups' do.
func (c randomCase) wantPeeksAsEvents(t *testing.T, s *subject, i int) (moved int) {
	t.Helper()
	state := s.Checkpoint(true).Data
	twin, _ := s.restore(state)
	untouched := twin.Checkpoint(true).Data
	for range 5 {
		i = min(i+c.IntN(1+len(c.records)/8), len(c.records)-1)
		event := reference.Pick(c.Generator, c.records...).Event
		if event == nil {
			continue
		}
		asked := event.For(c.spec)
		asked.Time, asked.ID = c.records[i].Time()+c.Int64N(3)-1, nil
		got, err := s.PeekAt(asked, math.MaxInt)
		twin, _ = s.restore(state)
		want, wantErr := twin.Encode(asked)
		if err != nil || wantErr != nil {
			t.Fatal(err, wantErr)
		}
		if got.AsOf != want.AsOf || got.Late != want.Late || !sameBits(got.Values, want.Values) || !sameBits(got.Support, want.Support) {
			t.Fatalf("PeekAt = %+v, but an event gets %+v", got, want)
		}
		if !sameOutcomes(s.Stats().Streams, twin.Stats().Streams) {
			moved++
		}
	}
	if !bytes.Equal(s.Checkpoint(true).Data, untouched) {
		t.Fatal("lookups changed the state")
	}
	return moved
}

func TestALookupAtATimeGivesWhatTheNextEventThenWould(t *testing.T) {
	labelled := 0
	check := func(t *testing.T, c randomCase) {
		// Labels come early, so that many are still to be known at each lookup.
		records := slices.Clone(c.records)
		lead := c.IntN(len(records) / 4)
		for i := 1; i < len(records); i++ {
			if records[i].Label != nil {
				early := max(i-lead, 0)
				records = slices.Insert(slices.Delete(records, i, i+1), early, c.records[i])
			}
		}
		s := c.subject(t, c.spec)
		got := s.feed(records, func(i int) {
			if c.IntN(len(records)) < 4 {
				labelled += c.wantPeeksAsEvents(t, s, i)
			}
		})
		wantSameResults(t, got, newSubject(t, c.spec).feed(records, nil))
		last := slices.IndexFunc(records[len(records)/2:], func(r reference.Record) bool { return r.Event != nil })
		if fields := c.spec.Fields(); last >= 0 && len(fields) > 0 {
			event := records[len(records)/2+last].Event.For(c.spec)
			event.Time, _ = s.Clock()
			event.Time++
			_, _ = s.PeekAt(event, math.MaxInt)
			s.Erase(erasureOf(fields[0], string(event.Fields[0])))
			c.wantPeeksAsEvents(t, s, len(records)-1)
		}
	}
	t.Run("small", func(t *testing.T) { forRandomCases(t, 99, check) })
	t.Run("sealed", func(t *testing.T) { forLongCases(t, 4, check) })
	if labelled < 200 {
		t.Errorf("only %d lookups were past a streamed label or a default, so this shows little", labelled)
	}
}

func TestALookupPastTheLimitIsRefusedAndNearerOnesAreNot(t *testing.T) {
	s := newSubject(t, specOf(encoder.Target{}, encoder.Feature{Kind: encoder.Count, Window: time.Minute}))
	for second := range int64(50) {
		s.feed(script{at(second*1e6, "a", 0)}, nil)
	}
	// The newest event becomes known, and from 60 s on one leaves the window each second.
	for _, tc := range []struct {
		second int64
		want   float64
	}{{50, 50}, {69, 41}, {70, null}, {500, null}, {65, 45}} {
		got, err := s.PeekAt(at(tc.second*1e6, "a", 0).Event.For(s.spec), 10)
		if refused := math.IsNaN(tc.want); refused != errors.Is(err, encoder.ErrTooFar) || (!refused && got.Values[0] != tc.want) {
			t.Errorf("at %d s: %v and %v, want %v", tc.second, got.Values, err, tc.want)
		}
	}
	if !s.Foresees(66e6) || s.Foresees(64e6) {
		t.Error("a lookup goes on from the last one's time, and from no earlier one")
	}
	s.feed(script{at(49e6, "a", 0)}, nil)
	if got, _ := s.PeekAt(at(66e6, "a", 0).Event.For(s.spec), 10); got.Values[0] != 45 {
		t.Errorf("after one more event the count is %v, want 45", got.Values)
	}
}

// Labels of very different sizes enter and leave a window at each move, so its sums spill.
func TestLookupsThatGoForwardGiveTheBitsOfAFreshOne(t *testing.T) {
	target := encoder.Target{Type: encoder.Continuous, Delay: 40 * micro}
	for seed := range uint64(40) {
		g := reference.NewGenerator(seed)
		s := newSubject(t, specOf(target, encoder.Feature{Kind: encoder.Sum, Window: 6 * micro}))
		for now := range int64(50) {
			s.feed(script{at(now, "a", math.Ldexp(g.Float64()-0.5, g.IntN(4)*50))}, nil)
		}
		state := s.Checkpoint(true).Data
		for now := int64(50); now < 90; now++ {
			event := at(now, "a", 0).Event.For(s.spec)
			got, _ := s.PeekAt(event, math.MaxInt)
			twin, _ := s.restore(state)
			if want, _ := twin.Encode(event); !sameBits(got.Values, want.Values) {
				t.Fatalf("seed %d, at %d: %v, want %v", seed, now, got.Values, want.Values)
			}
		}
	}
}
