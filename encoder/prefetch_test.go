package encoder_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

func TestPrefetchChangesNoResult(t *testing.T) {
	spec := encoder.Spec{Features: []encoder.Feature{
		{Name: "ever", Kind: encoder.Count, By: []string{"a"}},
		{Name: "lately", Kind: encoder.Count, By: []string{"a", "b"}, Window: 9 * time.Millisecond},
	}}
	var events []*encoder.Event
	for i := range int64(30_000) {
		events = append(events, &encoder.Event{Time: i, Fields: [][]byte{fmt.Append(nil, i*i%20_011), nil}})
	}
	plain, hinted := newSubject(t, spec), newSubject(t, spec)
	for some := range slices.Chunk(events, 3*encoder.PrefetchSize/2) {
		// Too many events, and one that Encode would refuse.
		hinted.Prefetch(append([]*encoder.Event{{}}, some...))
		for _, ev := range some {
			want, _ := plain.Encode(ev)
			if got, err := hinted.Encode(ev); err != nil || !slices.Equal(got.Values, want.Values) {
				t.Fatalf("event %d gets %v (%v), want %v", ev.Time, got.Values, err, want.Values)
			}
		}
	}
}
