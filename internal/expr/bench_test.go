package expr_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

// lap is how many calls are timed together.
const lap = 1024

// BenchmarkAgainstEncode reports the time of an expression over that of one Encode of four
// means on a million categories. The two take turns, and the ratio is that of their median
// laps, so that other work on the machine matters little.
func BenchmarkAgainstEncode(b *testing.B) {
	encode := fourMeans(b)
	for _, c := range []struct {
		name string
		work func()
	}{
		{"number", binding(b, "amount > 100")},
		{"text", binding(b, `status == "declined"`)},
		{"both", binding(b, `status == "declined" and amount > 100`)},
		{"domain", binding(b, `after(lower(email), "@") == "x.example"`)},
		{"z-score", formula(b, "(amount - usual) / (zero + 1)")},
	} {
		b.Run(c.name, func(b *testing.B) {
			var own, encoding []time.Duration
			for b.Loop() {
				own = append(own, timeLap(c.work))
				encoding = append(encoding, timeLap(encode))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(own)/lap, "ns/expression")
			b.ReportMetric(median(encoding)/lap, "ns/Encode")
			b.ReportMetric(median(own)/median(encoding), "ratio")
			b.ReportMetric(testing.AllocsPerRun(lap, c.work), "allocs/expression")
		})
	}
}

func timeLap(work func()) time.Duration {
	start := time.Now()
	for range lap {
		work()
	}
	return time.Since(start)
}

func median(laps []time.Duration) float64 {
	slices.Sort(laps)
	return float64(laps[len(laps)/2])
}

// binding tries a where as a pipeline does, so its time includes a whole call of Bind.
func binding(b *testing.B, where string) func() {
	binder, err := codec.NewBinder(encoder.Spec{Where: where}, codec.TimeOptions{})
	if err != nil {
		b.Fatal(err)
	}
	record := map[string]codec.Value{
		"amount": {Kind: codec.Float, Float: 120.5},
		"status": {Kind: codec.Text, Text: []byte("declined")},
		"email":  {Kind: codec.Text, Text: []byte("Al@X.example")},
	}
	var values []codec.Value
	for _, name := range binder.Fields() {
		values = append(values, record[name])
	}
	var event encoder.Event
	var scratch []byte
	return func() {
		if scratch, err = binder.Bind(values, &event, scratch[:0]); err != nil {
			b.Fatal(err)
		}
	}
}

// formula works out the half of a feature's expression that the encoder does.
func formula(b *testing.B, source string) func() {
	f, err := new(expr.Scope).Formula(source, featureNames)
	if err != nil {
		b.Fatal(err)
	}
	inputs := []expr.Input{{Number: 120.5}}
	var env expr.Env
	return func() { f.Eval(inputs, featureValues, &env) }
}

// fourMeans encodes the next event at each call. The workload is that of the encoder's BenchmarkEncode.
func fourMeans(b *testing.B) func() {
	spec := encoder.Spec{Targets: []encoder.Target{{Name: "fraud"}}}
	random := rand.New(rand.NewPCG(1, 2))
	events := make([]encoder.Event, 1<<20)
	for i := range events {
		events[i].Labels = []encoder.Label{{Value: float64(random.IntN(50) / 49)}}
	}
	for _, size := range []float64{600_000, 300_000, 100_000, 400} {
		name := fmt.Sprint(size)
		spec.Features = append(spec.Features, encoder.Feature{Name: name, By: []string{name}, Smoothing: 10})
		for i := range events {
			x := random.Float64()
			events[i].Fields = append(events[i].Fields, fmt.Append(nil, "id-", int(size*x*x*x)))
		}
	}
	e, err := encoder.New(spec)
	if err != nil {
		b.Fatal(err)
	}
	var now int
	encode := func() {
		event := &events[now%len(events)]
		now++
		event.Time = int64(now)
		if _, err := e.Encode(event); err != nil {
			b.Fatal(err)
		}
	}
	for range events {
		encode()
	}
	return encode
}
