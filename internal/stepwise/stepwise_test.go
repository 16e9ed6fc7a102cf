package stepwise_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/streamenc/streamenc/internal/stepwise"
)

func TestAnInputThatTellsNothingSavesNothing(t *testing.T) {
	const rows = 2400
	r := rand.New(rand.NewPCG(1, 1))
	x, y := make([]float64, rows), make([]float64, rows)
	for i := range x {
		x[i] = r.NormFloat64()
		// As with ranks, the scale is small. The rows that are judged follow x less than those that are fitted.
		y[i] = x[i]*(0.1-0.05*float64(i)/rows) + 0.1*r.NormFloat64()
	}
	m := stepwise.New([][]float64{y}, false)
	signal := stepwise.Input{m.Standardize(x)}
	if gain := m.Try(signal); gain.Share <= 0 {
		t.Fatalf("the signal gains %+v", gain)
	}
	m.Add(signal)
	for name, useless := range map[string]stepwise.Input{"no column": {nil}, "the same again": signal} {
		if gain := m.Try(useless); math.Abs(gain.Share) > 0.001 {
			t.Errorf("%s gains %+v", name, gain)
		}
	}
}
