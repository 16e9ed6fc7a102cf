package encoder_test

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/reference"
)

// feedBatch gives records as one batch, which also has events that are passed over. The first has this number.
func (s *subject) feedBatch(first int, records []reference.Record, passedOver []*encoder.Event) []encoder.Result {
	s.t.Helper()
	events := make([]*encoder.Event, len(records))
	offered := slices.Clone(passedOver)
	for i, r := range records {
		if r.Event != nil && !r.LeftOut(s.spec) {
			events[i] = r.Event.For(s.spec)
			offered = append(offered, events[i])
		}
	}
	s.Begin(offered)
	results := make([]encoder.Result, len(records))
	var admitted []*encoder.Result
	for i, r := range records {
		var err error
		if events[i] == nil {
			_, err = s.give(first+i, r)
		} else {
			results[i], err = s.Admit(events[i])
		}
		if err != nil && !errors.Is(err, encoder.ErrDuplicate) {
			s.t.Fatalf("record %d: %v", first+i, err)
		}
		if err == nil && events[i] != nil {
			admitted = append(admitted, &results[i])
		}
	}
	columns := len(s.spec.Columns())
	values, support := make([]float64, len(admitted)*columns), make([]float64, len(admitted)*columns)
	s.End(values, support)
	for i, result := range admitted {
		result.Values, result.Support = values[i*columns:][:columns], support[i*columns:][:columns]
	}
	return results
}

func useCores(t *testing.T, cores int) {
	before := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// wantBatchesToChangeNoBit has restarts, lookups and single events between the batches.
func wantBatchesToChangeNoBit(t *testing.T, c randomCase) {
	useCores(t, reference.Pick(c.Generator, 1, 2, 8))
	plain, s := newSubject(t, c.spec), c.subject(t, c.spec)
	stranger := &encoder.Event{Fields: slices.Repeat([][]byte{[]byte("never admitted")}, len(c.spec.Fields()))}
	var got, want []encoder.Result
	for len(got) < len(c.records) {
		first := len(got)
		size := min(1+c.IntN(min(len(c.records)/2, encoder.BatchSize-2)), len(c.records)-first)
		records := c.records[first : first+size]
		got = append(got, s.feedBatch(first, records, []*encoder.Event{{}, stranger})...)
		for i, r := range records {
			result, _ := plain.give(first+i, r)
			want = append(want, result)
		}
		switch last := records[size-1]; {
		case c.Chance(0.2):
			s.restart()
		case c.Chance(0.3) && len(got) < len(c.records):
			result, _ := s.give(len(got), c.records[len(got)])
			got = append(got, result)
			result, _ = plain.give(len(want), c.records[len(want)])
			want = append(want, result)
		case last.Event != nil:
			event := last.Event.For(c.spec)
			if got, want := s.PeekEvent(event), plain.PeekEvent(event); !sameBits(got.Values, want.Values) {
				t.Fatalf("a lookup after record %d gave %v, want %v", first+size-1, got.Values, want.Values)
			}
		}
	}
	wantSameResults(t, got, want)
	s.Tidy()
	plain.Tidy()
	after, wantAfter := s.Stats(), plain.Stats()
	if !slices.Equal(s.unmatched, plain.unmatched) || !slices.Equal(after.Streams, wantAfter.Streams) || after.PendingLabels != wantAfter.PendingLabels {
		t.Errorf("labels came to %+v, and singly to %+v", after, wantAfter)
	}
	// Files keep some keys for longer.
	if !c.seals && after.Categories != wantAfter.Categories {
		t.Errorf("%d categories are held, and singly %d", after.Categories, wantAfter.Categories)
	}
}

func TestBatchesChangeNoBitOnAnyNumberOfCores(t *testing.T) {
	t.Run("short", func(t *testing.T) { forRandomCases(t, 200, wantBatchesToChangeNoBit) })
	t.Run("long", func(t *testing.T) { forLongCases(t, 8, wantBatchesToChangeNoBit) })
}

// The day's payments have enough categories to be prefetched and collected. Then the clock
// leaps, and more labels fall due and leave windows at once than a batch lists.
func TestABatchOutlastsALeapOfTheClock(t *testing.T) {
	useCores(t, 4)
	spec := twelveFeatures()
	events := payments(spec, 80_000)
	for _, ev := range events[len(events)-700:] {
		ev.Time += (3*time.Hour + 50*time.Minute).Microseconds()
	}
	plain, s := newSubject(t, spec), newSubject(t, spec)
	columns := len(spec.Columns())
	values := make([]float64, encoder.BatchSize*columns)
	for some := range slices.Chunk(events, encoder.BatchSize) {
		s.Begin(some)
		for _, ev := range some {
			if _, err := s.Admit(ev); err != nil {
				t.Fatal(err)
			}
		}
		s.End(values, nil)
		for i, ev := range some {
			want, _ := plain.Encode(ev)
			if got := values[i*columns:][:columns]; !sameBits(got, want.Values) {
				t.Fatalf("event %s got %v, want %v", ev.ID, got, want.Values)
			}
		}
	}
}

func TestMisusingABatchIsNeverSilent(t *testing.T) {
	spec := fourMeans()
	events := payments(spec, encoder.BatchSize+1)
	s := newSubject(t, spec)
	wantPanic := func(words string, misuse func()) {
		t.Helper()
		defer func() {
			if text, _ := recover().(string); !strings.Contains(text, words) {
				t.Errorf("the panic is %q, want %q", text, words)
			}
		}()
		misuse()
	}
	wantPanic("BatchSize", func() { s.Begin(events) })
	wantPanic("without Begin", func() { s.End(nil, nil) })
	s.Begin(events[:2])
	for _, tc := range []struct {
		event   int
		refused bool
	}{{2, true}, {1, false}, {1, true}, {0, true}} {
		if _, err := s.Admit(events[tc.event]); (err != nil) != tc.refused {
			t.Errorf("event %d gave the error %v", tc.event, err)
		}
	}
	wantPanic("not ended", func() { s.Checkpoint(true) })
	wantPanic("not ended", func() { s.Peek(events[0].Fields) })
	wantPanic("not ended", func() { _, _ = s.Encode(events[2]) })
}
