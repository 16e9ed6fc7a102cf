package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// giveTotals adds those of the keys taken to a table that has no window.
func (d *donorSource) giveTotals(from, into *table) {
	for _, c := range d.donor.keptCategories(from) {
		number := into.dictionary.intern(c.text)
		into.sums.absorb(from.sums, c.id, number)
		into.sums.absorb(from.sums, c.id, everyone)
		for i, x := range into.extras {
			x.absorb(from.extras[i].aggregate, c.id, number)
		}
	}
}

// absorb leaves everyone's time of the last label as it is.
func (s *sums) absorb(other aggregate, id, number uint32) {
	from := other.(*sums)
	if s.row(number) == nil && number != everyone {
		s.copyFrom(from, id, number)
		return
	}
	added := from.row(id)
	r := s.rows.Edit(int64(number))
	if len(r) > s.lastAt && number != everyone {
		r.SetInt(s.lastAt, max(r.Int(s.lastAt), added.Int(s.lastAt)))
	}
	behind := s.meetEpoch(r, added)
	for at := 0; at < s.exactAt; at += 8 {
		r.SetFloat(at, r.Float(at)+added.Float(at))
	}
	for at := s.exactAt; at < s.epochAt; at += sumWidth {
		for _, part := range partsOf(nil, added[at:], from.spill) {
			addTo(r[at:], halve(part, behind), s.spill)
		}
	}
}

// meetEpoch moves r on to another row's epoch if that is later, and returns by how many that row is then behind.
func (s *sums) meetEpoch(r, other paged.Row) (behind int64) {
	if s.decay.halfLife == 0 || s.weightOf(other) == 0 {
		return 0
	}
	return s.moveToEpoch(r, other.Int(s.epochAt))
}

func (m *moments) absorb(other aggregate, id, number uint32) {
	from := other.(*moments)
	if m.row(number) == nil {
		m.copyFrom(from, id, number)
		return
	}
	added := from.row(id)
	for at := 0; at < len(added); at += sumWidth {
		for _, part := range partsOf(nil, added[at:], from.spill) {
			m.add(m.rows.Edit(int64(number))[at:], part)
		}
	}
}

// rowsToJoin returns a category's row, for writing, and the one to add to it. If
// either is missing it does all that is needed, and returns nil.
func (c *categoryRows) rowsToJoin(other aggregate, id, number uint32) (r, added paged.Row) {
	added = other.(interface{ row(uint32) paged.Row }).row(id)
	if added == nil {
		return nil, nil
	}
	if c.row(number) == nil {
		c.copyFrom(other, id, number)
		return nil, nil
	}
	return c.rows.Edit(int64(number)), added
}

func (v *variances) absorb(other aggregate, id, number uint32) {
	if r, added := v.rowsToJoin(other, id, number); r != nil {
		joinVariances(r, added, added.Float(varianceWeightAt))
	}
}

// joinVariances adds another row's labels, as so much weight.
func joinVariances(r, added paged.Row, weight float64) {
	if weight == 0 {
		return
	}
	addToVariance(r, added.Float(varianceMeanAt), weight)
	share := weight / r.Float(varianceWeightAt)
	r.SetFloat(varianceAt, r.Float(varianceAt)+float64(share*added.Float(varianceAt)))
}

func (v *decayedVariances) absorb(other aggregate, id, number uint32) {
	r, added := v.rowsToJoin(other, id, number)
	if r == nil {
		return
	}
	newest := max(r.Int(decayedVarianceTimeAt), added.Int(decayedVarianceTimeAt))
	r.SetFloat(varianceWeightAt, v.weightAt(r, newest))
	r.SetInt(decayedVarianceTimeAt, newest)
	joinVariances(r, added, v.weightAt(added, newest))
}

func (m *members) absorb(other aggregate, id, number uint32) {
	from := other.(*members)
	from.forest.Counts(from.tree(id), func(old float64, count int64) {
		text, _ := textOf(from.values, uint32(old))
		value := float64(m.values.intern(text))
		m.learn(number, 0, value, 1)
		m.setTree(number, m.forest.AddMore(m.tree(number), value, count-1))
	})
}

func (r *ranks) absorb(other aggregate, id, number uint32) {
	from := other.(*ranks)
	from.forest.Counts(from.tree(id), func(value float64, count int64) {
		tree, _ := r.forest.Add(r.tree(number), value)
		r.setTree(number, r.forest.AddMore(tree, value, count-1))
	})
}

func (x *extremes) absorb(other aggregate, id, number uint32) {
	from := other.(*extremes)
	if tree := from.tree(id); tree != 0 {
		x.learn(number, 0, x.sign*from.forest.Largest(tree), 1)
	}
}

func (l *lastValues) absorb(other aggregate, id, number uint32) {
	if r, added := l.rowsToJoin(other, id, number); r != nil && added.Int(sequenceTimeAt) >= r.Int(sequenceTimeAt) {
		l.learn(number, added.Int(sequenceTimeAt), added.Float(lastValueAt), 1)
	}
}

func (k *knownTimes) absorb(other aggregate, id, number uint32) {
	if r, added := k.rowsToJoin(other, id, number); r != nil && k.keepsFirst == (added.Int(sequenceTimeAt) < r.Int(sequenceTimeAt)) {
		copy(r, added)
	}
}

// absorb keeps the newer streak, since neither says where the other's labels fall within it.
func (s *streaks) absorb(other aggregate, id, number uint32) {
	if r, added := s.rowsToJoin(other, id, number); r != nil && added.Int(sequenceTimeAt) > r.Int(sequenceTimeAt) {
		copy(r, added)
	}
}
