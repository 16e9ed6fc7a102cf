package encoder

import (
	"bytes"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// PrefetchSize is the most events that one [Encoder.Prefetch] looks at.
const PrefetchSize = 64

// worthwhile is the fewest keys or ids to prefetch among. Fewer stay in the cache by themselves.
const worthwhile = 4096

// Prefetch says which events are about to be encoded. It is only a hint, and
// changes no result.
//
// With many categories, most of an event's time goes to waiting for three
// reads from memory in a row: an index slot, a key and its totals. Making each
// of those reads for many events in one tight loop lets the processor wait for
// them all at once, and leaves them in its cache.
func (e *Encoder) Prefetch(events []*Event) {
	events = events[:min(len(events), PrefetchSize)]
	e.prefetched = append(e.prefetched[:0], events...)
	e.prefetchedDone = 0
	e.prefetchIDs(events)
	var hashes [PrefetchSize]uint32
	for _, d := range e.dictionaries {
		d.guesses = d.guesses[:0]
		if d.keys.Count() < worthwhile {
			continue
		}
		for i, ev := range events {
			hashes[i] = 0
			if len(ev.Fields) == len(e.fields) {
				hashes[i] = paged.Hash(d.keyOf(ev.Fields))
			}
		}
		// Reads whose values go nowhere would be compiled away.
		e.touched += d.index.Touch(hashes[:len(events)])
		for _, hash := range hashes[:len(events)] {
			d.guesses = append(d.guesses, d.index.First(hash))
		}
		e.touched += d.keys.Touch(d.guesses)
		for _, t := range e.tables {
			if t.dictionary == d {
				e.touched += t.categories().Touch(d.guesses)
			}
		}
	}
}

// prefetchIDs does the same for the indexes of ids, and for the few dozen filters of the sealed ones.
func (e *Encoder) prefetchIDs(events []*Event) {
	ids := &e.prefetchedIDs
	ids.tokens = ids.tokens[:0]
	touch := func(log *paged.Recent) {
		if log.Count() < worthwhile && !log.HasSealed() {
			return
		}
		if len(ids.tokens) == 0 {
			ids.set(events)
		}
		e.touched += log.Touch(ids.tokens)
	}
	touch(&e.accepted)
	for _, s := range e.sources {
		if s.join != nil {
			touch(&s.join.open)
		}
	}
}

// prefetchedIDs saves hashing an id twice. It keeps the text too, since an event may change meanwhile.
type prefetchedIDs struct {
	tokens []paged.Token
	texts  [PrefetchSize][]byte
}

func (p *prefetchedIDs) set(events []*Event) {
	for i, ev := range events {
		p.texts[i] = append(p.texts[i][:0], ev.ID...)
		p.tokens = append(p.tokens, paged.TokenOf(ev.ID))
	}
}

func (p *prefetchedIDs) tokenOf(place int, id []byte) paged.Token {
	if place < len(p.tokens) && bytes.Equal(p.texts[place], id) {
		return p.tokens[place]
	}
	return paged.TokenOf(id)
}

// place returns the event's place among those last prefetched, or one past them.
func (e *Encoder) place(ev *Event) int {
	for at := e.prefetchedDone; at < len(e.prefetched); at++ {
		if e.prefetched[at] == ev {
			e.prefetchedDone = at + 1
			return at
		}
	}
	return PrefetchSize
}
