package encoder_test

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

func TestAgreesWithTheReference(t *testing.T) {
	forRandomCases(t, 400, func(t *testing.T, c randomCase) {
		s, want := c.subject(t, c.spec), reference.New(c.spec, c.records)
		var unmatched []int
		for i, got := range s.feed(c.records, nil) {
			switch outcome := want.Outcomes[i]; {
			case outcome.Rejected == "unmatched":
				unmatched = append(unmatched, i)
			case c.records[i].Label != nil:
			case (got.Values == nil) != (outcome.Rejected != ""):
				t.Fatalf("record %d gave %+v, want %+v", i, got, outcome)
			case got.Values == nil || !c.sampled():
			case got.AsOf != outcome.AsOf || got.Late != outcome.Late || !want.Agrees(i, got.Values):
				t.Fatalf("record %d gave %+v, want %+v with %v", i, got, outcome, want.Values(i))
			}
		}
		s.Finish(encoder.MaxTime + 1)
		if slices.Sort(s.unmatched); !slices.Equal(s.unmatched, unmatched) {
			t.Errorf("unmatched labels: %v, want %v", s.unmatched, unmatched)
		}
	})
}

// alter changes the labels of record i that are known at or after a time of its
// choice, and returns that time.
func (c randomCase) alter(i int, asOf int64) (known int64) {
	if l := c.records[i].Label; l != nil {
		at := slices.IndexFunc(c.spec.Targets, func(t encoder.Target) bool { return t.Name == l.Target })
		c.records[i].Label = &reference.Label{Target: l.Target, Time: l.Time, ID: l.ID, Value: c.Value(c.spec.Targets[at])}
		return asOf
	}
	event, target := *c.records[i].Event, reference.Pick(c.Generator, c.spec.Targets...)
	event.Labels, c.records[i].Event = maps.Clone(event.Labels), &event
	label := event.Labels[target.Name]
	label.Value, label.Weight = c.Value(target), label.Weight/2
	event.Labels[target.Name] = label
	if target.Default != nil {
		// The default has the event's weight, so that must stay.
		label.Weight *= 2
		event.Labels[target.Name] = label
	}
	if target.KnownAt != "" {
		return max(asOf, label.KnownAt)
	}
	return asOf + target.Delay.Microseconds()
}

func TestNoLabelChangesAnOutputAtOrBeforeItsKnownTime(t *testing.T) {
	changedLater := 0
	forRandomCases(t, 149, func(t *testing.T, c randomCase) {
		outcomes := reference.New(c.spec, c.records).Outcomes
		before := newSubject(t, c.spec).feed(c.records, nil)
		for range 5 {
			at := c.IntN(len(c.records))
			known := c.alter(at, outcomes[at].AsOf)
			after := c.subject(t, c.spec).feed(c.records, nil)
			for i := range after {
				if sameBits(after[i].Values, before[i].Values) {
					continue
				}
				if changedLater++; after[i].AsOf <= known {
					t.Fatalf("the label of record %d, known at %d, changed record %d from %+v to %+v", at, known, i, before[i], after[i])
				}
			}
			before = after
		}
	})
	if changedLater == 0 {
		t.Error("no altered label changed any output, so this shows nothing")
	}
}

func TestCheckpointsAndRestoresChangeNoBit(t *testing.T) {
	forRandomCases(t, 250, func(t *testing.T, c randomCase) {
		plain, s := newSubject(t, c.spec), c.subject(t, c.spec)
		want := plain.feed(c.records, nil)
		got := s.feed(c.records, func(int) {
			s.format = max(c.spec.Format(), 1+c.IntN(encoder.NewestFormat))
			switch n := c.IntN(len(c.records)); {
			case n < 4:
				s.restart()
			case n < 40:
				s.save(n == 4)
			case n < 45:
				s.Tidy()
			}
		})
		for i := range got {
			if !sameBits(got[i].Values, want[i].Values) || got[i].Opened != want[i].Opened {
				t.Fatalf("record %d gave %+v, and without restarts %+v", i, got[i], want[i])
			}
		}
		if !slices.Equal(s.unmatched, plain.unmatched) || !slices.Equal(s.Stats().Streams, plain.Stats().Streams) {
			t.Errorf("labels came to %+v, and without restarts to %+v", s.Stats().Streams, plain.Stats().Streams)
		}
	})
}

func TestPeekGivesWhatTheNextEventWould(t *testing.T) {
	forRandomCases(t, 150, func(t *testing.T, c randomCase) {
		s := c.subject(t, c.spec)
		s.feed(c.records, func(i int) {
			clock, started := s.Clock()
			if c.Chance(0.5) {
				s.ReadAhead()
			}
			if c.records[i].Event == nil || !started || c.IntN(len(c.records)) >= 12 {
				return
			}
			event := c.records[i].Event.For(c.spec)
			event.Time, event.ID = clock+1, nil
			state := s.Checkpoint(true).Data
			twin, _ := s.restore(state)
			untouched := twin.Checkpoint(true).Data
			got := s.PeekEvent(event)
			if !bytes.Equal(s.Checkpoint(true).Data, untouched) {
				t.Fatalf("peeking before record %d changed the state", i)
			}
			labels := twin.Stats().Streams
			want, err := twin.Encode(event)
			if err != nil {
				t.Fatal(err)
			}
			if sameOutcomes(labels, twin.Stats().Streams) && (got.AsOf != want.AsOf || !sameBits(got.Values, want.Values)) {
				t.Fatalf("before record %d, Peek = %+v, but an event gets %+v", i, got, want)
			}
		})
	})
}

// sameOutcomes is false if a streamed label or a default, which Peek leaves out, was applied.
func sameOutcomes(a, b []encoder.StreamStats) bool {
	return slices.EqualFunc(a, b, func(x, y encoder.StreamStats) bool { return x.LabelOutcomes == y.LabelOutcomes })
}

func TestAModelGivesWhatTheNextEventWould(t *testing.T) {
	forRandomCases(t, 49, func(t *testing.T, c randomCase) {
		s := c.subject(t, c.spec)
		s.feed(c.records, nil)
		state := s.Checkpoint(true).Data
		frozen, _ := s.restore(state)
		model, err := encoder.Freeze(frozen)
		if err != nil {
			t.Fatal(err)
		}
		model = loadedModel(t, savedModel(t, model))
		for _, r := range c.records[len(c.records)-10:] {
			if r.Event == nil {
				continue
			}
			event := r.Event.For(c.spec)
			event.Time, _ = model.AsOf()
			event.ID = nil
			twin, _ := s.restore(state)
			want, err := twin.Encode(event)
			if got := model.TransformEvent(nil, event); err != nil || !sameBits(got, want.Values) {
				t.Fatalf("the model gives %v, but an event gets %v and %v", got, want.Values, err)
			}
		}
	})
}

// changed returns a spec that can take over: features are removed, tuned and
// added empty, and the targets and features reordered.
func (c randomCase) changed() encoder.Spec {
	next := c.spec
	next.Targets, next.Features = slices.Clone(next.Targets), nil
	slices.Reverse(next.Targets)
	for _, f := range slices.Backward(c.spec.Features) {
		c.Tune(&f)
		if f.Expr == "" && c.Chance(0.7) {
			next.Features = append(next.Features, f)
		}
	}
	added := c.Feature(next, "added")
	added.StartEmpty = true
	added.Parent = ""
	added.Hidden = false
	next.Features = slices.Insert(next.Features, 0, added)
	if c.Language {
		next.Features = append(next.Features, c.Formula(next, "formula"))
	}
	return next
}

func TestReconfigureKeepsEveryBitOfTheTotalsThatStay(t *testing.T) {
	forRandomCases(t, 200, func(t *testing.T, c randomCase) {
		next, at := c.changed(), c.IntN(len(c.records))
		want := newSubject(t, next).feed(c.records, nil)
		s := c.subject(t, c.spec)
		got := s.feed(c.records, func(i int) {
			if i == at {
				s.adopt(s.Reconfigure(next))
			}
			if c.IntN(len(c.records)) < 3 {
				s.restart()
			}
		})
		added := len(next.ColumnsOf(next.Features[0]))
		for i := at; i < len(got); i++ {
			if got[i].Values == nil && want[i].Values == nil {
				continue
			}
			if !sameBits(got[i].Values[added:], want[i].Values[added:]) {
				t.Fatalf("record %d gave %v, and with the new spec throughout %v", i, got[i].Values, want[i].Values)
			}
			// What starts empty has some of the labels, and so never more weight.
			wronglyNull := math.IsNaN(got[i].Values[0]) && !next.Features[0].Nullable()
			if n, most := got[i].Support[0], want[i].Support[0]; wronglyNull || n < 0 || n > most*(1+1e-9)+1e-9 {
				t.Fatalf("record %d: the added feature is %g from a weight of %g, of at most %g", i, got[i].Values[0], n, most)
			}
		}
	})
}
