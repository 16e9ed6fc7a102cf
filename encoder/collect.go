package encoder

import (
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// tidyingRows is the most rows that one event looks at for each dictionary that
// is being collected, and for each table that is being swept.
const tidyingRows = 256

// Tidy frees at once all that no later value can need. Events do the same a little
// at a time, so it changes no result. It reads all of the state that is in memory.
func (e *Encoder) Tidy() {
	e.wantNoBatch()
	e.sealer.catchUp()
	_ = e.settle() // the caller asks Err
	e.sweepAll()
	for _, d := range e.dictionaries {
		d.beginCollecting()
		d.collect(math.MaxInt)
	}
	e.watchMoves()
	for _, rows := range e.layout.all.Arrays {
		rows.Compact()
	}
}

// tidyALittle does one event's share of sweeping and collecting.
func (e *Encoder) tidyALittle() {
	for _, t := range e.tables {
		if t.sweepAt != notSweeping {
			t.sweep(e.clock, tidyingRows)
		}
	}
	for _, d := range e.dictionaries {
		d.considerCollecting()
		if d.collecting {
			d.collect(tidyingRows)
			e.watchMoves()
		}
	}
}

// watchMoves has each source mark the rows that move in its heap, while any of its dictionaries is being collected.
func (e *Encoder) watchMoves() {
	for _, s := range e.sources {
		s.pending.Moved = nil
		if slices.ContainsFunc(s.slots, func(slot slot) bool { return slot.dictionary.collecting }) {
			s.pending.Moved = s.markMoved
		}
	}
}

func (e *Encoder) sweepAll() {
	for _, t := range e.tables {
		if t.forgetAfter > 0 {
			t.sweepAt = everyone + 1
			t.sweep(e.clock, math.MaxInt)
		}
	}
}

// collector frees the keys of a dictionary that no totals and no observation refer
// to. Marking and sweeping now and then keeps reference counts off the hot path.
//
// Events go on between the steps of a collection, so three things keep it from
// missing a key. Each event marks its own. Observations are scanned in the order
// in which they move, the log last. And a row that moves within a heap is marked.
//
// Sealed rows are not scanned. Sealing stamps their keys, and a key stays for as
// long as any file as old as its stamp does.
type collector struct {
	// users are the sources whose observations hold the dictionary's numbers,
	// holders are those observations, and tables are the totals kept by them.
	users   []*source
	holders []holder
	tables  []*table
	// countedBy are the tables that count the keys as distinct values.
	countedBy []*table

	collecting bool
	needed     paged.Set
	// oldestStamp is that of the oldest file when the collection began, or of the next.
	oldestStamp int64
	// unscanned is the holders still to mark; after them the keys are swept. The
	// rows from at to end are what is left of the first holder, or of the keys.
	unscanned []holder
	at, end   int64
}

// holder is an array of observations, and a dictionary's place among their categories.
type holder struct {
	rows   *paged.Rows
	column int
}

func (d *dictionary) addUser(s *source, column int) {
	d.users = append(d.users, s)
	for _, rows := range s.observations {
		d.holders = append(d.holders, holder{rows, column})
	}
}

// considerCollecting begins a collection once there has been enough churn to pay for it.
func (d *dictionary) considerCollecting() {
	if d.collecting {
		return
	}
	churn := d.churn
	for _, t := range d.tables {
		churn += t.dropped
	}
	for _, t := range d.countedBy {
		churn += t.members().released
	}
	cost := d.keys.Count() + paged.PageRows/4
	if churn <= cost/2 {
		return
	}
	for _, h := range d.holders {
		cost += h.rows.Count()
	}
	if churn > cost/2 {
		d.beginCollecting()
	}
}

func (d *dictionary) beginCollecting() {
	d.collecting = true
	d.churn = 0
	for _, t := range d.tables {
		t.dropped = 0
	}
	for _, t := range d.countedBy {
		t.members().released = 0
	}
	d.needed.Reset(d.keys.End())
	d.oldestStamp = math.MaxInt64
	for _, s := range d.users {
		d.oldestStamp = min(d.oldestStamp, s.oldestStamp())
	}
	d.turnTo(d.holders)
}

func (d *dictionary) turnTo(unscanned []holder) {
	d.unscanned = unscanned
	d.at = 0
	d.end = d.needed.End()
	if len(unscanned) > 0 {
		d.end = unscanned[0].rows.End()
	}
}

// mark keeps a key through the collection, if there is one.
func (d *dictionary) mark(id uint32) {
	if d.collecting {
		d.needed.Add(int64(id))
	}
}

func (s *source) markCategories(r paged.Row) {
	for _, slot := range s.slots {
		slot.dictionary.mark(observation(r).category(slot.column))
	}
}

// collect goes on with the collection for at most so many rows. It writes to nothing but the
// dictionary, so [Encoder.watchMoves] must follow it.
func (d *dictionary) collect(rows int) {
	for ; rows > 0 && len(d.unscanned) > 0; rows-- {
		h := d.unscanned[0]
		number, r := h.rows.Next(d.at)
		if r == nil || number >= d.end {
			d.turnTo(d.unscanned[1:])
			continue
		}
		d.needed.Add(int64(observation(r).category(h.column)))
		d.at = number + 1
	}
	for ; rows > 0; rows-- {
		id, r := d.keys.Next(d.at)
		if r == nil || id >= d.end {
			d.collecting = false
			return
		}
		if !d.needed.Has(id) && !d.hasTotals(id) && !d.mayBeSealed(id) {
			d.free(id, r)
		}
		d.at = id + 1
	}
}

func (d *dictionary) hasTotals(id int64) bool {
	for _, t := range d.tables {
		if t.categories().Get(id) != nil {
			return true
		}
	}
	for _, t := range d.countedBy {
		if t.members().holders.Get(id) != nil {
			return true
		}
	}
	return false
}
