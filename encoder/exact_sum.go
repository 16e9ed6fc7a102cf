package encoder

import (
	"encoding/binary"
	"math"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// A sum is two doubles in a row: its rounded value, then the remainder. Sums
// are exact, so a label that leaves a window or is corrected leaves no trace,
// however large it was. When two doubles are too few, the second becomes a NaN
// that names a blob with as many as it takes.
const (
	sumWidth = 16
	spillTag = 0x7FF8 << 48
)

// twoSum returns a+b rounded, and exactly what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// twoProduct returns a*b rounded, and exactly what the rounding lost, unless that is too small for a double.
func twoProduct(a, b float64) (product, lost float64) {
	product = float64(a * b)
	return product, math.FMA(a, b, -product)
}

// spilled returns the blob that holds the sum's parts, if it has one.
func spilled(sum paged.Row) (paged.Blob, bool) {
	word := sum.Int(8)
	return paged.Blob(word & (1<<48 - 1)), word&^(1<<48-1) == spillTag
}

func setSpilled(sum paged.Row, held paged.Blob) { sum.SetInt(8, spillTag|int64(held)) }

// addTo adds x to the sum. With no spill store, it keeps about 106 bits.
func addTo(sum paged.Row, x float64, spill *paged.Blobs) {
	high, carry := twoSum(sum.Float(0), x)
	low, lost := twoSum(sum.Float(8), carry)
	// A spilled sum's NaN makes lost a NaN, which also differs from 0.
	if lost != 0 && spill != nil {
		addToParts(sum, x, spill)
		return
	}
	high, low = twoSum(high, low)
	sum.SetFloat(0, high)
	sum.SetFloat(8, low)
}

// partsOf appends doubles that add up exactly to the sum, the smallest first.
func partsOf(parts []float64, sum paged.Row, spill *paged.Blobs) []float64 {
	held, ok := spilled(sum)
	if !ok {
		return append(parts, sum.Float(8), sum.Float(0))
	}
	var scratch []byte
	for data := paged.Row(spill.Get(held, &scratch)); len(data) >= 8; data = data[8:] {
		parts = append(parts, data.Float(0))
	}
	return parts
}

// grow adds x to a non-overlapping expansion (Shewchuk, 1997), in place.
func grow(parts []float64, x float64) []float64 {
	kept := parts[:0]
	for _, part := range parts {
		var lost float64
		x, lost = twoSum(x, part)
		if lost != 0 {
			kept = append(kept, lost)
		}
	}
	if x != 0 {
		kept = append(kept, x)
	}
	return kept
}

// growByProduct adds another expansion times a factor.
func growByProduct(parts, other []float64, factor float64) []float64 {
	for _, part := range other {
		product, lost := twoProduct(part, factor)
		parts = grow(grow(parts, lost), product)
	}
	return parts
}

// approximate adds up an expansion, to within about its last bit.
func approximate(parts []float64) (sum float64) {
	for _, part := range parts {
		sum += part
	}
	return sum
}

// addToParts is addTo for a sum that needs more than two doubles.
func addToParts(sum paged.Row, x float64, spill *paged.Blobs) {
	var room [8]float64
	parts := partsOf(room[:0], sum, spill)
	held, ok := spilled(sum)
	if !ok {
		held = 0
	}
	kept := grow(parts, x)
	var high, low float64
	data := make([]byte, 0, 8*len(room))
	for _, part := range kept {
		high, low = twoSum(high, part)
		data = binary.LittleEndian.AppendUint64(data, math.Float64bits(part))
	}
	sum.SetFloat(0, high)
	sum.SetFloat(8, low)
	if len(kept) > 2 {
		setSpilled(sum, spill.Replace(held, data))
	} else {
		spill.Free(held)
	}
}
