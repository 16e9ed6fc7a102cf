package encoder_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// twelveFeatures has windows, decay, a delay and a label stream, over the fields of [payments].
func twelveFeatures() encoder.Spec {
	card, device, merchant, mcc := []string{"card"}, []string{"device"}, []string{"merchant"}, []string{"mcc"}
	return encoder.Spec{
		Targets: []encoder.Target{
			{Name: "fraud", Stream: &encoder.Stream{Horizon: 2 * time.Hour, Default: new(0.0), DefaultAfter: 2 * time.Hour}},
			{Name: "declined", Delay: 2 * time.Second},
			{Name: "amount", Type: encoder.Continuous},
		},
		Features: []encoder.Feature{
			{Name: "a", By: mcc, Of: "fraud"},
			{Name: "b", By: merchant, Of: "fraud", Parent: "a", HalfLife: 6 * time.Hour},
			{Name: "c", By: card, Of: "fraud", HalfLife: 6 * time.Hour},
			{Name: "d", Kind: encoder.WOE, By: device, Of: "fraud"},
			{Name: "e", By: card, Of: "declined"},
			{Name: "f", By: merchant, Of: "declined", Window: time.Hour},
			{Name: "g", By: []string{"card", "mcc"}, Of: "declined", Window: 4 * time.Hour},
			{Name: "h", Kind: encoder.Count, By: card, Window: time.Hour},
			{Name: "i", Kind: encoder.Count, By: device, Window: 10 * time.Minute},
			{Name: "j", Kind: encoder.Sum, By: card, Of: "amount", Window: 4 * time.Hour},
			{Name: "k", By: merchant, Of: "amount", HalfLife: time.Hour},
			{Name: "l", Kind: encoder.Frequency, By: device, ForgetAfter: 12 * time.Hour},
		},
	}
}

func fourMeans() encoder.Spec {
	spec := encoder.Spec{Targets: []encoder.Target{{Name: "fraud"}}}
	for _, field := range []string{"card", "device", "merchant", "mcc"} {
		spec.Features = append(spec.Features, encoder.Feature{Name: field + "_risk", By: []string{field}, Smoothing: 10})
	}
	return spec
}

// payments span a day, and have about half as many skewed categories as there are of them.
func payments(spec encoder.Spec, count int) []*encoder.Event {
	random := rand.New(rand.NewPCG(1, 2))
	sizes := map[string]int{"card": count * 3 / 10, "device": count * 3 / 20, "merchant": count / 50, "mcc": 400}
	fields := spec.Fields()
	events := make([]*encoder.Event, count)
	for i := range events {
		ev := &encoder.Event{Time: int64(i) * (24 * time.Hour).Microseconds() / int64(count), ID: fmt.Append(nil, "p", i)}
		for _, field := range fields {
			x := random.Float64()
			ev.Fields = append(ev.Fields, fmt.Append(nil, "id-", int(float64(sizes[field])*x*x*x)))
		}
		for _, target := range spec.Targets {
			value := float64(random.IntN(50) / 49)
			if target.Type == encoder.Continuous {
				value = float64(random.IntN(50_000)) / 100
			}
			ev.Labels = append(ev.Labels, encoder.Label{Value: value})
		}
		events[i] = ev
	}
	return events
}

// BenchmarkEncode sets the three ways of giving events side by side. Try it with -cpu 1,2.
func BenchmarkEncode(b *testing.B) {
	singly := func(e *encoder.Encoder, events []*encoder.Event) {
		for _, ev := range events {
			if _, err := e.Encode(ev); err != nil {
				b.Fatal(err)
			}
		}
	}
	prefetched := func(e *encoder.Encoder, events []*encoder.Event) {
		for some := range slices.Chunk(events, encoder.PrefetchSize) {
			e.Prefetch(some)
			singly(e, some)
		}
	}
	batched := func(e *encoder.Encoder, events []*encoder.Event) {
		values := make([]float64, encoder.BatchSize*len(e.Spec().Columns()))
		for some := range slices.Chunk(events, encoder.BatchSize) {
			e.Begin(some)
			for _, ev := range some {
				if _, err := e.Admit(ev); err != nil {
					b.Fatal(err)
				}
			}
			e.End(values, nil)
		}
	}
	for _, spec := range []encoder.Spec{fourMeans(), twelveFeatures()} {
		b.Run(fmt.Sprint("features=", len(spec.Features)), func(b *testing.B) {
			events := payments(spec, 1<<20)
			run := func(name string, give func(*encoder.Encoder, []*encoder.Event)) {
				b.Run(name, func(b *testing.B) {
					for b.Loop() {
						give(newSubject(b, spec).Encoder, events)
					}
					b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
				})
			}
			run("singly", singly)
			run("prefetched", prefetched)
			run("batched", batched)
		})
	}
}

// BenchmarkHotKey gives one category ever new values. An event's time should grow with the logarithm of their number.
func BenchmarkHotKey(b *testing.B) {
	for _, f := range []encoder.Feature{{Kind: encoder.Distinct}, {Kind: encoder.Quantile, Q: 0.5}, {Kind: encoder.Max}} {
		for _, held := range []int{10_000, 1_000_000} {
			b.Run(fmt.Sprint(f.Kind, "/held=", held), func(b *testing.B) {
				f.Window = time.Duration(held) * time.Microsecond
				h := newHotKey(b, f, func(n int) int { return 1e9 - n })
				h.send(held)
				for b.Loop() {
					h.send(1)
				}
			})
		}
	}
}
