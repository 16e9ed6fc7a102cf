package encoder_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// BenchmarkEncode measures four means over about a million skewed categories.
func BenchmarkEncode(b *testing.B) {
	spec := encoder.Spec{Targets: []encoder.Target{{Name: "fraud"}}}
	random := rand.New(rand.NewPCG(1, 2))
	events := make([]*encoder.Event, 1<<21)
	sizes := []float64{600_000, 300_000, 100_000, 400}
	for i := range sizes {
		spec.Features = append(spec.Features, encoder.Feature{Name: fmt.Sprint("f", i), By: []string{fmt.Sprint(i)}, Smoothing: 10})
	}
	for i := range events {
		events[i] = &encoder.Event{Labels: []encoder.Label{{Value: float64(random.IntN(50) / 49)}}}
		for _, size := range sizes {
			x := random.Float64()
			events[i].Fields = append(events[i].Fields, fmt.Append(nil, "id-", int(size*x*x*x)))
		}
	}
	for _, prefetch := range []bool{false, true} {
		b.Run(fmt.Sprint("prefetch=", prefetch), func(b *testing.B) {
			for b.Loop() {
				e, err := encoder.New(spec)
				if err != nil {
					b.Fatal(err)
				}
				var now int64
				for some := range slices.Chunk(events, encoder.PrefetchSize) {
					if prefetch {
						e.Prefetch(some)
					}
					for _, ev := range some {
						now++
						ev.Time = now
						if _, err := e.Encode(ev); err != nil {
							b.Fatal(err)
						}
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(events)), "ns/event")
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
