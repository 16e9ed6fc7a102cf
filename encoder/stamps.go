package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// newStamps returns a dictionary's stamps, by key. One is the low 32 bits of a file's
// stamp, which are enough since far fewer files than that are ever alive at once.
func newStamps() paged.Rows { return paged.NewPackedRows(4) }

// stampCategories notes the keys of an observation that is being sealed.
func (s *source) stampCategories(r paged.Row) {
	for i := range s.slots {
		slot := &s.slots[i]
		if id := observation(r).category(slot.column); id != noCategory {
			slot.dictionary.stamps.Edit(int64(id)).SetID(0, uint32(s.sealer.stamp))
		}
	}
}

// oldestStamp returns that of the source's oldest file of observations, or of its next.
func (s *source) oldestStamp() int64 {
	oldest := s.sealer.stamp + 1
	for _, log := range s.sealer.logs {
		if log.source != s {
			continue
		}
		for _, file := range log.Files() {
			oldest = min(oldest, file.Stamp)
		}
	}
	return oldest
}

// mayBeSealed reports whether a file that the collection must allow for may have the key.
func (d *dictionary) mayBeSealed(id int64) bool {
	r := d.stamps.Get(id)
	return r != nil && int32(r.ID(0)-uint32(d.oldestStamp)) >= 0
}
