package encoder

// PrefetchSize is the most events that one [Encoder.Prefetch] looks at.
const PrefetchSize = 64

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
	e.coming = append(e.coming[:0], events...)
	e.came = 0
	var hashes [PrefetchSize]uint32
	for _, d := range e.dictionaries {
		if d.guesses = d.guesses[:0]; d.keys.count < worthwhile {
			continue
		}
		for i, ev := range events {
			if hashes[i] = 0; len(ev.Fields) == e.fieldCount {
				hashes[i] = hashOf(d.keyOf(ev.Fields))
			}
		}
		var touched uint64
		for _, hash := range hashes[:len(events)] {
			touched += d.index.slots[d.index.home(hash)]
		}
		// Reads whose values go nowhere would be compiled away.
		e.touched += byte(touched)
		for _, hash := range hashes[:len(events)] {
			d.guesses = append(d.guesses, d.index.first(hash))
		}
		e.touched += d.keys.touch(d.guesses)
		for _, t := range e.tables {
			if t.dictionary == d {
				e.touched += t.rows.touch(d.guesses)
			}
		}
	}
}

// place returns the event's place among those last prefetched, or one past them.
func (e *Encoder) place(ev *Event) int {
	for at := e.came; at < len(e.coming); at++ {
		if e.coming[at] == ev {
			e.came = at + 1
			return at
		}
	}
	return PrefetchSize
}

// touch reads a byte of each row, and returns their sum. The addresses are all
// worked out first, so that nothing stands between the reads.
func (r *rows) touch(ids []uint32) (sum byte) {
	var places [PrefetchSize]*byte
	found := places[:0]
	for _, id := range ids {
		if p := r.page(int64(id)); p != nil {
			found = append(found, &p.data[int(id&(pageRows-1))*r.width])
		}
	}
	for _, place := range found {
		sum += *place
	}
	return sum
}
