package encoder

// PrefetchSize is the most events that one [Encoder.Prefetch] looks at.
const PrefetchSize = 128

// Prefetch says which events are about to be encoded. It is only a hint, and
// changes no result.
//
// With many categories, most of an event's time goes to waiting for three
// reads from memory in a row: an index slot, a key and its totals. Making each
// of those reads for many events in one tight loop lets the processor wait for
// them all at once, and leaves them in its cache.
func (e *Encoder) Prefetch(events []*Event) {
	// A smaller dictionary stays in the cache by itself.
	const worthwhile = 4096
	events = events[:min(len(events), PrefetchSize)]
	var hashes, ids [PrefetchSize]uint32
	var touched byte
	for _, d := range e.dictionaries {
		if d.keys.count < worthwhile {
			continue
		}
		for i, ev := range events {
			if hashes[i] = 0; len(ev.Fields) == e.fieldCount {
				hashes[i] = hashOf(d.keyOf(ev.Fields))
			}
		}
		for _, hash := range hashes[:len(events)] {
			touched += byte(d.index.slots[d.index.home(hash)])
		}
		found := ids[:0]
		for _, hash := range hashes[:len(events)] {
			if id, ok := d.index.find(hash, func(uint32) bool { return true }); ok {
				found = append(found, id)
			}
		}
		touched += d.keys.touch(found)
		for _, t := range e.tables {
			if t.dictionary == d {
				touched += t.rows.touch(found)
			}
		}
	}
	// Reads whose values go nowhere would be compiled away.
	e.touched = touched
}

// touch reads a byte of each row, and returns their sum.
func (r *rows) touch(ids []uint32) (sum byte) {
	for _, id := range ids {
		if p, slot := r.page(int64(id)), int(id&(pageRows-1)); p != nil {
			sum += p.data[slot*r.width] + byte(p.used[slot>>6]+p.dirty[slot>>6])
		}
	}
	return sum
}
