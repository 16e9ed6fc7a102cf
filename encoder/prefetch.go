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
// changes no result. A batch needs none, and is faster; see [Encoder.Begin].
//
// With many categories, most of an event's time goes to waiting for three
// reads from memory in a row: an index slot, a key and its totals. Making each
// of those reads for many events in one tight loop lets the processor wait for
// them all at once, and leaves them in its cache.
func (e *Encoder) Prefetch(events []*Event) {
	events = events[:min(len(events), PrefetchSize)]
	e.prefetched = append(e.prefetched[:0], events...)
	e.prefetchedDone = 0
	if e.needsID {
		e.prefetchedIDs.set(events)
		e.touchIDs(e.prefetchedIDs.tokens)
	}
	for _, d := range e.dictionaries {
		d.guess(events, len(e.fields))
		for _, t := range d.tables {
			e.touched += t.touch(d.guesses)
		}
	}
}

// guess finds the likely numbers of at most [PrefetchSize] events' keys, and brings those keys into the cache.
// An event should have so many fields.
func (d *dictionary) guess(events []*Event, fields int) {
	d.guesses = d.guesses[:0]
	if d.keys.Count() < worthwhile {
		return
	}
	var hashes [PrefetchSize]uint32
	for i, ev := range events {
		if len(ev.Fields) == fields {
			hashes[i] = paged.Hash(d.keyOf(ev.Fields))
		}
	}
	// Reads whose values go nowhere would be compiled away.
	d.touched += d.index.Touch(hashes[:len(events)])
	for _, hash := range hashes[:len(events)] {
		d.guesses = append(d.guesses, d.index.First(hash))
	}
	d.touched += d.keys.Touch(d.guesses)
}

// internGuessed returns the number of an event's key, and keeps that through any collection.
// It first tries the guess at the event's place, if there is one.
func (d *dictionary) internGuessed(key []byte, place int) (id uint32) {
	if place < len(d.guesses) && d.has(d.guesses[place], key) {
		id = d.guesses[place]
	} else {
		id = d.intern(key)
	}
	d.mark(id)
	return id
}

// touchIDs prefetches the indexes of ids, and the few dozen filters of the sealed ones.
func (e *Encoder) touchIDs(ids []paged.Token) {
	touch := func(log *paged.Recent) {
		if log.Count() >= worthwhile || log.HasSealed() {
			e.touched += log.Touch(ids)
		}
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
	// other is that of an event that was not prefetched.
	other paged.Token
}

func (p *prefetchedIDs) set(events []*Event) {
	p.tokens = p.tokens[:0]
	for i, ev := range events {
		p.texts[i] = append(p.texts[i][:0], ev.ID...)
		p.tokens = append(p.tokens, paged.TokenOf(ev.ID))
	}
}

func (p *prefetchedIDs) tokenOf(place int, id []byte) *paged.Token {
	if place < len(p.tokens) && bytes.Equal(p.texts[place], id) {
		return &p.tokens[place]
	}
	p.other = paged.TokenOf(id)
	return &p.other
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
