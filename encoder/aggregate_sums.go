package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// negligible is the weight below which totals count as empty.
const negligible = 1e-100

// sums is the aggregate that every table has: each category's weights and weighted sum.
//
// A row holds, in order: a weight per class; the weighted sum, if labels are
// numbers; the epoch, with a half-life; and with forget_after the time of the last
// label, which the table writes (for everyone, see [table.settling]).
// Weights that can only be whole numbers are one
// double each. The other weights and the weighted sum are exact sums, and lie
// between exactAt and epochAt.
type sums struct {
	categoryRows
	// spill is nil if no sum can spill. Decayed sums never do: they would keep
	// ever smaller parts for ever.
	spill *paged.Blobs
	// decay has a halfLife of 0 if weights do not decay.
	decay decay

	classes, weightWidth            int
	numeric                         bool
	exactAt, sumAt, epochAt, lastAt int
	// twoCounts is set if the weights are just the counts of a binary label. That is
	// the usual table, so learn and read have a short way for it.
	twoCounts bool
}

var _ retractor = (*sums)(nil)

func newSums(target Target, a aging) *sums {
	s := &sums{classes: target.classCount(), numeric: target.Type == Continuous, weightWidth: sumWidth}
	if target.Weight == "" && a.halfLife == 0 {
		s.weightWidth = 8
		s.exactAt = s.classes * 8
		s.twoCounts = s.classes == 2
	}
	s.sumAt = s.classes * s.weightWidth
	s.epochAt = s.sumAt
	if s.numeric {
		s.epochAt += sumWidth
	}
	s.lastAt = s.epochAt
	if a.halfLife > 0 {
		s.lastAt += 8
		s.decay = decay{halfLife: a.halfLife, growth: 1}
	} else if s.exactAt < s.epochAt {
		s.spill = paged.NewBlobs()
	}
	width := s.lastAt
	if a.forgetAfter > 0 {
		width += 8
	}
	s.rows = paged.NewPackedRows(width)
	return s
}

func (s *sums) learn(id uint32, known int64, value, weight float64) {
	if s.twoCounts {
		addToCount(s.rows.Edit(int64(id)), value, weight)
		addToCount(s.rows.Edit(everyone), value, weight)
		return
	}
	s.add(s.rows.Edit(int64(id)), known, value, weight)
	s.add(s.rows.Edit(everyone), known, value, weight)
}

func addToCount(r paged.Row, class, weight float64) {
	at := int(class) * 8
	r.SetFloat(at, r.Float(at)+weight)
}

func (s *sums) retract(id uint32, known int64, value, weight float64) {
	s.learn(id, known, value, -weight)
}

func (s *sums) add(r paged.Row, known int64, value, weight float64) {
	if s.decay.halfLife > 0 {
		weight = s.scaleToRow(r, known, weight)
	}
	at := 0
	if s.classes > 1 {
		at = int(value) * s.weightWidth
	}
	if s.weightWidth == sumWidth {
		addTo(r[at:], weight, s.spill)
	} else {
		r.SetFloat(at, r.Float(at)+weight)
	}
	if s.numeric {
		// The conversion forbids a fused multiply-add, whose bits would differ.
		addTo(r[s.sumAt:], float64(weight*value), s.spill)
	}
}

// scaleToRow expresses a weight in the row's epoch, first moving the row on if
// the label is from a later one.
func (s *sums) scaleToRow(r paged.Row, known int64, weight float64) float64 {
	epoch, growth := s.decay.at(known)
	return halve(weight*growth, s.moveToEpoch(r, epoch))
}

// moveToEpoch moves a row on, unless it has weight in a later epoch. It then returns how much later that is.
func (s *sums) moveToEpoch(r paged.Row, epoch int64) (later int64) {
	ahead := epoch - r.Int(s.epochAt)
	if ahead < 0 && s.weightOf(r) != 0 {
		return -ahead
	}
	if ahead != 0 {
		for at := 0; at < s.epochAt; at += 8 {
			r.SetFloat(at, halve(r.Float(at), ahead))
		}
		r.SetInt(s.epochAt, epoch)
	}
	return 0
}

func (s *sums) weightOf(r paged.Row) (n float64) {
	for class := range s.classes {
		n += r.Float(class * s.weightWidth)
	}
	return n
}

// read also clears the fields that other aggregates fill.
func (s *sums) read(id uint32, now int64, into *totals) {
	r := s.rows.Get(int64(id))
	if r == nil {
		into.clear()
		return
	}
	if s.twoCounts {
		zeros, ones := r.Float(0), r.Float(8)
		*(*[2]float64)(into.sums) = [2]float64{zeros, ones}
		into.n = zeros + ones
		into.variance = 0
		into.statistic = 0
		return
	}
	scale := 1.0
	if s.decay.halfLife > 0 {
		epoch, growth := s.decay.at(now)
		scale = halve(1/growth, epoch-r.Int(s.epochAt))
	}
	n := 0.0
	weights := into.sums
	for class := range weights {
		// A correction under decay can leave a weight just below zero.
		weight := float64(r.Float(class*s.weightWidth) * scale)
		if weight < 0 {
			weight = 0
		}
		weights[class] = weight
		n += weight
	}
	if n < negligible {
		into.clear()
		return
	}
	into.n = n
	into.variance = 0
	into.statistic = 0
	if s.numeric {
		into.sums[0] = r.Float(s.sumAt) * scale
	}
}

func (t *totals) clear() {
	t.n = 0
	t.variance = 0
	t.statistic = 0
	clear(t.sums)
}

// spilledSums visits the sums in a row that have a blob.
func (s *sums) spilledSums(r paged.Row, visit func(sum paged.Row, held paged.Blob)) {
	if s.spill == nil {
		return
	}
	for at := s.exactAt; at < s.epochAt; at += sumWidth {
		if held, ok := spilled(r[at:]); ok {
			visit(r[at:], held)
		}
	}
}

func (s *sums) drop(id uint32) {
	if r := s.rows.Get(int64(id)); r != nil {
		s.spilledSums(r, func(_ paged.Row, held paged.Blob) { s.spill.Free(held) })
		s.rows.Delete(int64(id))
	}
}

func (s *sums) hasSpilled(id uint32) (found bool) {
	if r := s.row(id); r != nil {
		s.spilledSums(r, func(paged.Row, paged.Blob) { found = true })
	}
	return found
}

func (s *sums) copyFrom(other aggregate, id, number uint32) {
	from := other.(*sums)
	r := from.row(id)
	if r == nil {
		return
	}
	copied := s.rows.Edit(int64(number))
	copy(copied, r)
	s.spilledSums(copied, func(sum paged.Row, held paged.Blob) {
		setSpilled(sum, s.spill.Put(from.spill.Get(held, new([]byte))))
	})
}

func (s *sums) parts() paged.Parts {
	if s.spill == nil {
		return s.categoryRows.parts()
	}
	return paged.Join(s.categoryRows.parts(), s.spill.Parts())
}

func (s *sums) sound(*paged.Rows) bool {
	if s.spill == nil {
		return true
	}
	sound := s.spill.Sound()
	for _, r := range s.rows.All() {
		s.spilledSums(r, func(_ paged.Row, held paged.Blob) { sound = sound && s.spill.Holds(held) })
	}
	return sound
}
