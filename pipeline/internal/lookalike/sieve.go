package lookalike

import (
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
)

// Sieve has the rows of a batch that a watch may learn something from, which soon are few.
type Sieve struct {
	notable []bool
	// These are of one field: the rows that are to be looked up, and the hashes of their texts.
	rows   []int
	hashes []uint64
}

// Sift fills a sieve. If the batch's rows are events, it takes each one's, or nil.
// It can run beside itself, and beside [Watch.LookAt] for earlier batches.
func (w *Watch) Sift(b *table.Batch, events []*encoder.Event, s *Sieve) {
	s.notable = append(s.notable[:0], make([]bool, b.Len())...)
	for i, f := range w.compared {
		for row := 0; f != nil && row < b.Len(); row++ {
			if v := &b.Values(row)[i]; v.Kind == codec.Text && !b.Dropped(row) {
				s.add(f, row, v.Text)
			}
		}
		s.lookUp(f)
	}
	for row := range b.Len() {
		values := b.Values(row)
		for _, f := range w.floats {
			if mayHaveLostDigits(&values[f.at]) && !b.Dropped(row) {
				s.notable[row] = true
			}
		}
	}
	for i, f := range w.categories {
		for row, ev := range events {
			if ev != nil {
				s.add(f, row, ev.Fields[i])
			}
		}
		s.lookUp(f)
	}
	for row, ev := range events {
		if ev != nil && len(ev.ID) > 0 {
			s.add(w.id, row, ev.ID)
		}
	}
	s.lookUp(w.id)
}

// add finds a row notable unless [field.look] would change nothing for its text, now or later.
func (s *Sieve) add(f *field, row int, text []byte) {
	if !f.nullsOnly.Load() || isNull(text) {
		s.rows = append(s.rows, row)
		s.hashes = append(s.hashes, hashOf(text))
	} else if isRounded(text) || !f.hasCodes.Load() && isCode(text) {
		s.notable[row] = true
	}
}

// lookUp has a loop of its own, so that the processor waits for many slots at once.
func (s *Sieve) lookUp(f *field) {
	for i, hash := range s.hashes {
		if f.harmless.find(hash).Load() != hash {
			s.notable[s.rows[i]] = true
		}
	}
	s.rows = s.rows[:0]
	s.hashes = s.hashes[:0]
}

// harmlessSet has the hashes of a field's texts that have been looked at, and found right.
// One goroutine adds to it, while any number ask.
type harmlessSet struct {
	slots [harmlessSlots]atomic.Uint64
	count int
}

// harmlessSlots leaves room for [mostValues].
const harmlessSlots = 1 << 14

// hashOf is never 0.
func hashOf(text []byte) uint64 { return xxh3.Hash(text) | 1<<63 }

// find returns the slot that has a hash, or else the empty one where that belongs.
func (s *harmlessSet) find(hash uint64) *atomic.Uint64 {
	for at := hash; ; at++ {
		slot := &s.slots[at%harmlessSlots]
		if held := slot.Load(); held == hash || held == 0 {
			return slot
		}
	}
}

func (s *harmlessSet) add(text []byte) {
	hash := hashOf(text)
	if slot := s.find(hash); slot.Load() == 0 && s.count < harmlessSlots*3/4 {
		slot.Store(hash)
		s.count++
	}
}
