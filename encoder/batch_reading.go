package encoder

// batchReading is what a reading keeps for a batch.
type batchReading struct {
	columns []*column
	// readsAll is set if some column needs everyone's totals.
	readsAll bool
	// found has each event's category, if that is read elsewhere.
	found []uint32
	// support has the weight behind each admitted event's values.
	support []float64
	// kept has each admitted event's totals, if some column must wait for its parent's value.
	kept []keptTotals
}

type keptTotals struct{ own, all totals }

func (r *reading) addColumn(c *column) {
	r.columns = append(r.columns, c)
	r.readsAll = r.readsAll || c.kind.allCategories || c.feature.Kind.Shrinks()
	if r.support == nil {
		r.support = make([]float64, BatchSize)
	}
	switch {
	case c.parent == noParent:
		c.values = make([]float64, BatchSize)
	case r.kept == nil:
		r.kept = make([]keptTotals, BatchSize)
		for i := range r.kept {
			r.kept[i] = keptTotals{r.own.blank(), r.all.blank()}
		}
	}
}

// findAll looks up the categories that are read elsewhere. An event should have so many fields.
// A category that only a later event of the batch teaches has no totals yet, like one that is not found.
func (r *reading) findAll(events []*Event, fields int) {
	r.found = r.found[:0]
	for _, ev := range events {
		r.id = noCategory
		if len(ev.Fields) == fields {
			r.find(ev.Fields)
		}
		r.found = append(r.found, r.id)
	}
}

// batchNumbers has the category that each of the batch's events reads.
func (r *reading) batchNumbers() []uint32 {
	if r.elsewhere {
		return r.found
	}
	return r.table.dictionary.numbers
}

// answer reads the table for the batch's admitted event i.
func (r *reading) answer(i int, a admission) {
	own, all := &r.own, &r.all
	if r.kept != nil {
		own, all = &r.kept[i].own, &r.kept[i].all
	}
	r.table.readCategory(r.batchNumbers()[a.place], a.asOf, own)
	if r.readsAll {
		r.table.readRow(everyone, a.asOf, all)
	}
	r.support[i] = own.n
	for _, c := range r.columns {
		if c.parent == noParent {
			c.values[i] = c.fromTotals(own, all, nil)
		}
	}
}
