package encoder_test

import (
	"runtime"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// hotKey feeds one category the value of a function of the event's number, a microsecond apart.
type hotKey struct {
	*subject
	event encoder.Event
	value func(n int) int
}

func newHotKey(t testing.TB, f encoder.Feature, value func(int) int) *hotKey {
	f.Name = "f"
	f.Field = "x"
	f.By = []string{}
	spec := encoder.Spec{Features: []encoder.Feature{f}}
	h := &hotKey{subject: newSubject(t, spec), value: value}
	h.event.Numbers = make([]float64, len(spec.Numbers()))
	for range spec.Fields() {
		h.event.Fields = append(h.event.Fields, make([]byte, 10))
	}
	return h
}

// send returns the last of so many events' values.
func (h *hotKey) send(events int) (last float64) {
	for range events {
		value := h.value(int(h.event.Time))
		for _, field := range h.event.Fields {
			spell(field, value)
		}
		for i := range h.event.Numbers {
			h.event.Numbers[i] = float64(value)
		}
		result, err := h.Encode(&h.event)
		if err != nil {
			h.t.Fatal(err)
		}
		last = result.Values[0]
		h.event.Time++
	}
	return last
}

func TestAHotKeyTakesLinearMemoryAndLittleWorkForEachEvent(t *testing.T) {
	const events = 60_000
	rising := func(n int) int { return n }
	falling := func(n int) int { return 2*events - n }
	for name, tc := range map[string]struct {
		feature encoder.Feature
		value   func(int) int
		// want is the last event's value, and bytes the most memory for each event.
		want, bytes float64
	}{
		"distinct":              {encoder.Feature{Kind: encoder.Distinct}, rising, events - 1, 80},
		"distinct in a window":  {encoder.Feature{Kind: encoder.Distinct, Window: time.Hour}, rising, events - 1, 125},
		"quantile":              {encoder.Feature{Kind: encoder.Quantile, Q: 0.5}, rising, 30_000, 4},
		"max of all time":       {encoder.Feature{Kind: encoder.Max}, falling, 2 * events, 2},
		"max of rising values":  {encoder.Feature{Kind: encoder.Max, Window: time.Hour}, rising, events - 2, 42},
		"max of falling values": {encoder.Feature{Kind: encoder.Max, Window: time.Hour}, falling, 2 * events, 80},
	} {
		t.Run(name, func(t *testing.T) {
			empty := liveHeap()
			h := newHotKey(t, tc.feature, tc.value)
			if got := h.send(events); got != tc.want {
				t.Errorf("the value is %g, want %g", got, tc.want)
			}
			heap := float64(liveHeap() - empty)
			counted := float64(h.Stats().Bytes)
			t.Logf("%.1f bytes for each event, of which %.1f are counted", heap/events, counted/events)
			// An empty encoder and the runtime's own needs are in no count.
			const fixed = 100_000
			if heap > tc.bytes*events+fixed || counted < heap*0.97-fixed {
				t.Error("that is too much, or too little of it is counted")
			}

			// A lookup works on copies of what it must change, so its memory shows what it goes over.
			h.Peek(h.event.Fields)
			if grown := float64(h.Stats().Bytes) - counted; grown > 60_000 {
				t.Errorf("a lookup took %g bytes", grown)
			}
			// Nodes are copied or changed only along a few paths, which a checkpoint then has to write.
			h.save(true)
			h.send(1)
			if written := len(h.save(false).Data); written > 60_000 {
				t.Errorf("the checkpoint after one event has %d bytes", written)
			}
			runtime.KeepAlive(h)
		})
	}
}

func TestValuesThatNoCategoryHasAnyMoreAreFreed(t *testing.T) {
	h := newHotKey(t, encoder.Feature{Kind: encoder.Distinct, Window: 1000 * micro}, func(n int) int { return n })
	if got := h.send(50_000); got != 1000 {
		t.Errorf("the window has %g values", got)
	}
	if stats := h.Stats(); stats.Categories > 5000 || stats.Bytes > 600_000 {
		t.Errorf("the state is %+v", stats)
	}
}

// With no window, only the aggregate refers to a value. Were its number given to
// another text, that one would look as if it had been seen.
func TestACollectionKeepsTheValuesThatAreCounted(t *testing.T) {
	h := newHotKey(t, encoder.Feature{Kind: encoder.Distinct}, func(n int) int { return n % 3000 })
	h.send(2000)
	h.Tidy()
	h.restart()
	h.adopt(h.Reconfigure(encoder.Spec{Features: []encoder.Feature{
		{Name: "f", Kind: encoder.Distinct, Field: "x", By: []string{}, ForgetAfter: time.Hour},
	}}))
	if got := h.send(4000); got != 3000 {
		t.Errorf("%g values are counted, want 3000", got)
	}
}
