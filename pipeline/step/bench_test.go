package step_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
)

// BenchmarkStep takes Avro payments from the inbox through the encoder, with no output.
// Their ids and categories are words or digits, which cost more to watch for two spellings.
func BenchmarkStep(b *testing.B) {
	const events = 200_000
	schema, err := avro.Parse(`{"type": "record", "name": "payment", "fields": [{"name": "time", "type": "long"}, {"name": "fraud", "type": "long"},
		{"name": "id", "type": "string"}, {"name": "card", "type": "string"}, {"name": "shop", "type": "string"}]}`)
	if err != nil {
		b.Fatal(err)
	}
	for _, c := range []struct {
		name, prefix string
		stream       bool
	}{{"words", "x", false}, {"digits", "", false}, {"digits with a label stream", "", true}} {
		b.Run(c.name, func(b *testing.B) {
			setup := setupOf(1)
			setup.Spec.Features = append(setup.Spec.Features, encoder.Feature{Name: "risk", By: []string{"card"}, Smoothing: 10})
			if c.stream {
				setup.Spec.ID = "id"
				setup.Spec.Targets[0].Stream = &encoder.Stream{ID: "id", Default: new(0.0), Horizon: time.Hour}
			}
			records := manyPayments(events, c.prefix)
			b.ReportAllocs()
			for b.Loop() {
				m := step.New(func(string) (step.Schemas, error) { return bare{schema}, nil }, nil)
				err := m.Configure(b.Context(), &journal.Entry{Number: 1, Setup: setup, Read: []int64{0}})
				inbox := merge.NewInbox(m.Read(), math.MaxInt64)
				inbox.EndAt(0, events)
				inbox.Deliver(0, append([]*kgo.Record(nil), records...), events, 0)
				for encoded := 0; encoded < events; {
					var tally step.Tally
					if err == nil {
						_, tally, err = m.Step(b.Context(), inbox, 2e15, step.Limits{Records: 10_000, Bytes: 1 << 26, Held: 1 << 26}, nil)
					}
					if err != nil || tally.Encoded == 0 {
						b.Fatalf("after %d events: %v", encoded, err)
					}
					encoded += tally.Encoded
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*events), "ns/event")
		})
	}
}

// manyPayments are a second apart. The prefix starts each id and category.
func manyPayments(count int64, prefix string) (records []*kgo.Record) {
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		second := 1_700_000_000 + i
		value := binary.AppendVarint(binary.AppendVarint(nil, second), random.Int64N(50)/49)
		for _, number := range []int64{1e9 + i, 4e15 + random.Int64N(50_000), random.Int64N(1000)} {
			text := prefix + strconv.FormatInt(number, 10)
			value = append(binary.AppendVarint(value, int64(len(text))), text...)
		}
		records = append(records, &kgo.Record{Topic: "in", Offset: i, Timestamp: time.Unix(second, 0), Value: value})
	}
	return records
}
