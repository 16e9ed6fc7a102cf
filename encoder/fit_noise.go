package encoder

import (
	"fmt"
	"math"
	"math/rand/v2"
)

// Noise blurs the means in a training set, so that a model cannot tell rare
// categories apart by their exact values. It is not safe for concurrent use.
type Noise struct {
	scale  float64
	seed   uint64
	means  []int // columns
	source *rand.PCG
	random *rand.Rand
}

// CheckNoise says why a number cannot be the scale of a [Noise].
func CheckNoise(scale float64) error {
	if scale >= 0 && scale <= MaxMagnitude {
		return nil
	}
	return fmt.Errorf("the noise is %g; it must be between 0 and 1e100", scale)
}

// NewNoise returns Gaussian noise with deviation scale / sqrt(max(n, 1)) for the spec's Mean features.
func NewNoise(spec Spec, scale float64, seed uint64) *Noise {
	n := &Noise{scale: scale, seed: mix(seed), source: new(rand.PCG)}
	n.random = rand.New(n.source)
	column := 0
	for _, f := range spec.normalized().Features {
		for range spec.ColumnsOf(f) {
			if f.Expr == "" && f.Kind.Shrinks() && scale > 0 {
				n.means = append(n.means, column)
			}
			column++
		}
	}
	return n
}

// Add changes one row's values, given the n behind each. The draws depend only
// on the seed and the row's number, so rows may come in any order.
func (n *Noise) Add(row int64, values, support []float64) {
	n.source.Seed(n.seed, mix(n.seed+uint64(row)))
	for _, i := range n.means {
		values[i] += n.random.NormFloat64() * n.scale / math.Sqrt(max(support[i], 1))
	}
}

// mix is SplitMix64's step. A generator's first draws from neighbouring seeds are alike without it.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
