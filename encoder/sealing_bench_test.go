package encoder_test

import (
	"encoding/binary"
	"encoding/hex"
	"flag"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

var benchOpen = flag.Int("bench.open", 4_000_000, "how many events are open in BenchmarkSealing")

// BenchmarkSealing measures a steady stream with 1% of its events labelled, with the
// logs in memory and sealed. The files are in memory too, so this is the encoder's own cost.
func BenchmarkSealing(b *testing.B) {
	horizon := time.Duration(*benchOpen) * time.Millisecond
	spec := encoder.Spec{Time: "t", ID: "id", Targets: []encoder.Target{{Name: "fraud", Stream: &encoder.Stream{Horizon: horizon, Default: new(0.0)}}}}
	sizes := []int{600_000, 300_000, 100_000, 400}
	for i := range sizes {
		spec.Features = append(spec.Features, encoder.Feature{Name: "f" + strconv.Itoa(i), By: []string{strconv.Itoa(i)}, Smoothing: 10})
	}
	appendID := func(to []byte, n int) []byte {
		var id [18]byte
		binary.LittleEndian.PutUint64(id[:], uint64(n))
		return hex.AppendEncode(to, id[:])
	}
	for _, place := range []string{"memory", "files"} {
		b.Run(place, func(b *testing.B) {
			s := newSubject(b, spec)
			if place == "files" {
				s.seal(encoder.DefaultSealing)
			}
			random := rand.New(rand.NewPCG(1, 2))
			batch := make([]*encoder.Event, encoder.PrefetchSize)
			for i := range batch {
				batch[i] = &encoder.Event{Fields: make([][]byte, len(sizes)), Labels: make([]encoder.Label, 1)}
			}
			paid := 0
			payBatch := func() {
				for i, event := range batch {
					event.Time = int64(paid+i) * 1000
					event.ID = appendID(event.ID[:0], paid+i)
					for f, size := range sizes {
						event.Fields[f] = strconv.AppendInt(event.Fields[f][:0], int64(random.IntN(size)), 10)
					}
				}
				s.Prefetch(batch)
				for _, event := range batch {
					if paid%100 == 99 {
						id := appendID(nil, paid-1-random.IntN(min(paid, *benchOpen-1)))
						_ = s.Arrive(0, encoder.Arrival{Time: event.Time, ID: id, Value: 1}) // Encode gives the same error
					}
					if _, err := s.Encode(event); err != nil {
						b.Fatal(err)
					}
					paid++
				}
			}
			for paid < *benchOpen {
				payBatch()
			}
			for b.Loop() {
				payBatch()
			}
			stats := s.Stats()
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(batch)), "ns/event")
			b.ReportMetric(float64(stats.Files.Bytes)/float64(*benchOpen), "file-B/event")
			b.ReportMetric(float64(stats.Bytes)/1e6, "MB")
		})
	}
}
