package step_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

// BenchmarkErase takes 20,000 cards from a million, which are also in pairs and counted as distinct.
func BenchmarkErase(b *testing.B) {
	const cards, chosen = 1_000_000, 20_000
	setup := setupOf(1)
	setup.Spec = encoder.Spec{Time: "time", Features: []encoder.Feature{
		{Name: "uses", Kind: encoder.Count, By: []string{"card"}},
		{Name: "pair", Kind: encoder.Count, By: []string{"card", "shop"}},
		{Name: "cards", Kind: encoder.Distinct, By: []string{"shop"}, Field: "card"},
	}}
	spent := map[string]time.Duration{}
	timed := func(what string, do func()) time.Duration {
		began := time.Now()
		do()
		spent[what] += time.Since(began)
		return time.Since(began)
	}
	var longest time.Duration
	for b.Loop() {
		m := step.New(catalog, nil)
		err := m.Configure(b.Context(), &journal.Entry{Number: 1, Setup: setup, Read: []int64{0}})
		request := journal.NewErasure()
		for n := 0; n < cards && err == nil; n++ {
			card := fmt.Appendf(nil, "%016d", n)
			_, err = m.Encoder().Encode(&encoder.Event{Time: int64(n), Fields: [][]byte{card, fmt.Append(nil, n%100_000)}})
			if n%(cards/chosen) == 0 {
				request.Add("card", string(card))
			}
		}
		if err != nil {
			b.Fatal(err)
		}
		erasing := m.BeginErasing(request)
		for done := false; !done; {
			longest = max(longest, timed("search-ms", func() { done = erasing.Advance(1 << 13) }))
		}
		timed("erase-ms", func() { m.Erase(erasing, 0) })
		timed("capture-ms", func() { m.CaptureChanges() })
	}
	for what, took := range spent {
		b.ReportMetric(took.Seconds()*1e3/float64(b.N), what)
	}
	b.ReportMetric(longest.Seconds()*1e3, "longest-share-ms")
}
