package cell_test

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/streamenc/streamenc/internal/cell"
)

func TestShortestIsWhatStrconvWrites(t *testing.T) {
	var got, want []byte
	check := func(f float64) {
		for _, f := range [...]float64{f, -f, math.Nextafter(f, 0), math.Nextafter(f, math.Inf(1))} {
			got = cell.AppendShortest(append(got[:0], 'x'), f)
			want = strconv.AppendFloat(append(want[:0], 'x'), f, 'f', -1, 64)
			if string(got) != string(want) {
				t.Fatalf("%x is spelled %s, want %s", f, got, want)
			}
		}
	}
	for _, f := range []float64{0, math.NaN(), math.Inf(1), math.MaxFloat64, math.SmallestNonzeroFloat64} {
		check(f)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for exponent := -30; exponent < 60; exponent++ {
		check(math.Ldexp(1, exponent))
		check(math.Pow10(exponent / 3))
		for range 2000 {
			check(math.Ldexp(1+random.Float64(), exponent))
			// Few bits make ties, and few digits make zeros.
			check(math.Ldexp(float64(random.Uint64()>>(11+random.IntN(53))), exponent-52))
			check(float64(random.Int64N(int64(math.Pow10(1+random.IntN(17))))) / math.Pow10(random.IntN(20)))
		}
	}
}

func TestNumberIsWhatStrconvReads(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200_000 {
		text := make([]byte, 1+random.IntN(19))
		for i := range text {
			text[i] = '0' + byte(random.IntN(10))
		}
		for range random.IntN(3) {
			text[random.IntN(len(text))] = "..-"[random.IntN(3)]
		}
		want, wantErr := strconv.ParseFloat(string(text), 64)
		if got, err := cell.Number(text); (err == nil) != (wantErr == nil) || err == nil && math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%s is read as %v, %v; want %v, %v", text, got, err, want, wantErr)
		}
	}
}
