package encoder

import (
	"math"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// moments is a variance that can retract. For each category it keeps the exact sums
// of w, w*y and w*y*y, so a huge value that leaves a window leaves nothing behind.
type moments struct {
	categoryRows
	spill *paged.Blobs
}

const (
	momentWeightAt  = 0
	momentSumAt     = sumWidth
	momentSquaresAt = 2 * sumWidth
	momentsWidth    = 3 * sumWidth
)

var _ retractor = (*moments)(nil)

func newMoments() *moments {
	return &moments{categoryRows{paged.NewPackedRows(momentsWidth)}, paged.NewBlobs()}
}

func (m *moments) learn(id uint32, _ int64, value, weight float64) {
	r := m.rows.Edit(int64(id))
	addTo(r[momentWeightAt:], weight, m.spill)
	product, lost := twoProduct(weight, value)
	for _, part := range [...]float64{product, lost} {
		square, squareLost := twoProduct(part, value)
		m.add(r[momentSumAt:], part)
		m.add(r[momentSquaresAt:], square)
		m.add(r[momentSquaresAt:], squareLost)
	}
}

func (m *moments) add(sum paged.Row, x float64) {
	if x != 0 {
		addTo(sum, x, m.spill)
	}
}

func (m *moments) retract(id uint32, known int64, value, weight float64) {
	m.learn(id, known, value, -weight)
}

func (m *moments) read(id uint32, _ int64, into *totals) {
	r := m.row(id)
	if r == nil {
		return
	}
	weight := r.Float(momentWeightAt)
	mean := r.Float(momentSumAt) / weight
	meanSquare := r.Float(momentSquaresAt) / weight
	variance := meanSquare - float64(mean*mean)
	// Below this share, the subtraction has left too few good digits.
	if variance < 1e-5*meanSquare {
		variance = m.exactVariance(r, mean)
	}
	if variance > 0 && variance <= math.MaxFloat64 {
		into.variance = variance
	}
}

// exactVariance works about the double that is nearest to the true mean. No value
// is nearer than that one, so the last subtraction loses at most a bit.
func (m *moments) exactVariance(r paged.Row, mean float64) float64 {
	var rooms [4][12]float64
	weight := r.Float(momentWeightAt)
	weights := partsOf(rooms[0][:0], r[momentWeightAt:], m.spill)
	sums := partsOf(rooms[1][:0], r[momentSumAt:], m.spill)

	offsets := growByProduct(append(rooms[2][:0], sums...), weights, -mean)
	mean += approximate(offsets) / weight
	offsets = growByProduct(append(rooms[2][:0], sums...), weights, -mean)

	squares := partsOf(rooms[3][:0], r[momentSquaresAt:], m.spill)
	squares = growByProduct(squares, sums, -mean)
	squares = growByProduct(squares, offsets, -mean)
	offset := approximate(offsets) / weight
	return approximate(squares)/weight - float64(offset*offset)
}

// spilledSums visits the sums in a row that have a blob. The row may be nil.
func (m *moments) spilledSums(r paged.Row, visit func(sum paged.Row, held paged.Blob)) {
	for at := 0; at < len(r); at += sumWidth {
		if held, ok := spilled(r[at:]); ok {
			visit(r[at:], held)
		}
	}
}

func (m *moments) hasSpilled(id uint32) (found bool) {
	m.spilledSums(m.row(id), func(paged.Row, paged.Blob) { found = true })
	return found
}

func (m *moments) drop(id uint32) {
	m.spilledSums(m.row(id), func(_ paged.Row, held paged.Blob) { m.spill.Free(held) })
	m.categoryRows.drop(id)
}

func (m *moments) copyFrom(other aggregate, id, number uint32) {
	m.categoryRows.copyFrom(other, id, number)
	m.spilledSums(m.row(number), func(sum paged.Row, held paged.Blob) {
		setSpilled(sum, m.spill.Put(other.(*moments).spill.Get(held, new([]byte))))
	})
}

func (m *moments) parts() paged.Parts { return paged.Join(m.categoryRows.parts(), m.spill.Parts()) }

func (m *moments) sound(categories *paged.Rows) bool {
	sound := m.categoryRows.sound(categories) && m.spill.Sound()
	for _, r := range m.rows.All() {
		m.spilledSums(r, func(_ paged.Row, held paged.Blob) { sound = sound && m.spill.Holds(held) })
	}
	return sound
}
