package encoder

import (
	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// Miss is a label that no event claimed in time.
type Miss struct {
	Target int
	// Time is the label's. EventTime is that of an event with its id, or [Never] if none is remembered.
	Time, EventTime int64

	id paged.Token
}

// ID returns the label's id, unless that is too long to be kept as text.
func (m *Miss) ID() (id []byte, whole bool) { return m.id.Text() }

// HasID reports whether the label has this id.
func (m *Miss) HasID(id []byte) bool { return paged.TokenOf(id) == m.id }

// lately has the times of some of the last ids put in it: each takes the place of
// whichever had its slot. It only explains misses, so it is no part of the state,
// and is empty after a restore.
type lately struct {
	slots *[1 << 15]latelySlot
}

type latelySlot struct {
	hash uint64
	time int64
}

func (l *lately) slotOf(id *paged.Token) (slot *latelySlot, hash uint64) {
	hash = xxh3.Hash(id[:])
	return &l.slots[hash%uint64(len(l.slots))], hash
}

func (l *lately) put(id *paged.Token, time int64) {
	if l.slots == nil {
		l.slots = new([len(l.slots)]latelySlot)
	}
	slot, hash := l.slotOf(id)
	*slot = latelySlot{hash, time}
}

// get returns the id's time, or [Never].
func (l *lately) get(id *paged.Token) int64 {
	if l.slots == nil {
		return Never
	}
	if slot, hash := l.slotOf(id); slot.hash == hash {
		return slot.time
	}
	return Never
}

// noteClosed takes the row of an event that is closing.
func (j *join) noteClosed(event paged.Row) {
	if j.hooks.Missed != nil {
		j.closed.put((*paged.Token)(event[paged.TokenAt:]), event.Int(paged.TimeAt))
	}
}

// noteMissed takes a label that is being given up.
func (j *join) noteMissed(id *paged.Token, time int64) {
	if j.hooks.Missed != nil {
		j.hooks.Missed(Miss{Target: j.source.index, Time: time, EventTime: j.closed.get(id), id: *id})
	}
	if j.hooks.CameAfter != nil {
		j.missed.put(id, time)
	}
}

// noteOpened takes an event that is opening.
func (j *join) noteOpened(id *paged.Token, now int64) {
	if time := j.missed.get(id); time != Never && time+j.early < now && j.hooks.CameAfter != nil {
		j.missed.put(id, Never)
		j.hooks.CameAfter(Miss{Target: j.source.index, Time: time, EventTime: now, id: *id})
	}
}
