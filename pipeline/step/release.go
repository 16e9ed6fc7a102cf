package step

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// begin starts a step, or the redoing of one.
func (m *Machine) begin(sink Sink) {
	m.sink = sink
	m.cores = spareCores()
	m.tally = new(Tally)
	m.unmatchedBefore = m.unmatchedBytes
	m.unmatchedBytes = 0
	m.misses = misses{}
	m.spared = 0
	m.forgotKnownAt = false
	m.firstAhead = nil
	m.compared = m.compared && m.watches
	m.watches = false
}

// release passes the held records on in order, up to the first that is not due. [Machine.flush] must follow.
func (m *Machine) release(ctx context.Context, due func(merge.Mark, *item) bool) (err error) {
	m.merge.Release(func(mark merge.Mark, it *item) bool {
		if err != nil || !due(mark, it) {
			return false
		}
		m.heldBytes -= int64(it.size)
		m.enqueue(m.readers[mark.Source], it)
		if m.turnIsFull() {
			err = m.takeTurn(ctx)
		}
		return true
	})
	return err
}

// flush returns once the encoder and the sink have had all that was released.
func (m *Machine) flush(ctx context.Context) error {
	err := m.takeTurn(ctx)
	m.awaitRecords(ctx, 0)
	return err
}

func (m *Machine) takeTurn(ctx context.Context) error {
	t := m.turn
	if len(t.items) == 0 {
		return nil
	}
	if last := len(m.freeTurns) - 1; last >= 0 {
		m.turn = m.freeTurns[last]
		m.freeTurns = m.freeTurns[:last]
	} else {
		m.turn = new(turn)
	}
	t.makeRoom(m.columns, m.sink)
	t.doubted = m.watches && m.doubtsSpellings(t.items)
	for rest := t.items; len(rest) > 0; {
		taught, err := m.teachSome(t, rest)
		if err != nil {
			return err
		}
		rest = rest[taught:]
	}
	err := m.give(ctx, t)
	if err != nil {
		m.Guard.Lock()
		defer m.Guard.Unlock()
		m.failed = true
	}
	return err
}

// teachSome is the only place in a step that gives the encoder records. It gives
// the first so many as one batch, and holds the guard throughout.
func (m *Machine) teachSome(t *turn, items []*item) (taught int, err error) {
	m.Guard.Lock()
	defer m.Guard.Unlock()
	most := encoder.BatchSize
	switch {
	case t.doubted:
		most = 1
	case m.shortTurns > 0:
		m.shortTurns--
		most = ShortTurn
	}
	items = items[:min(len(items), most)]
	m.encoder.Begin(m.eventsOf(items))
	rows := 0
	for i := 0; i < len(items) && err == nil; i++ {
		it := items[i]
		if it.rejection == nil {
			err = m.teach(it.reader, it)
		}
		if it.encoded {
			it.row = t.rows + rows
			rows++
		}
		if !t.doubted {
			m.watchEncoded(it, (*advice.Watch).EncodedInKnownStyles)
		}
	}
	m.encoder.End(t.unfilled(t.values), t.unfilled(t.support))
	t.rows += rows
	if t.doubted {
		m.watchEncoded(items[0], (*advice.Watch).Encoded)
	}
	err = cmp.Or(err, m.encoder.Err())
	m.failed = err != nil
	return len(items), err
}

// eventsOf lists those that the encoder may be given. The list lasts until the next call.
func (m *Machine) eventsOf(items []*item) []*encoder.Event {
	m.events = m.events[:0]
	for _, it := range items {
		if it.rejection == nil && it.isEvent && !m.skips(m.setup.SkipEvents, it.stamp) {
			m.events = append(m.events, &it.event)
		}
	}
	return m.events
}

// teach gives a record's labels before its event, as a backfill does. So they count
// even if the event is a duplicate, or is in a seed.
func (m *Machine) teach(r *reader, it *item) error {
	isLabel := it.isLabel && !m.skips(m.setup.SkipLabels, it.labelStamp)
	if isLabel {
		if err := m.arrive(r, it); err != nil {
			return err
		}
	}
	if it.isEvent && !m.skips(m.setup.SkipEvents, it.stamp) {
		return m.encode(it)
	}
	if it.isEvent || !isLabel {
		m.tally.Skipped++
	}
	return nil
}

// skips reports whether a record is left out for its time, given the setup's limit for its kind.
func (m *Machine) skips(before *int64, stamp int64) bool {
	if o := m.Override; o != nil {
		if o.SkipFrom != nil && stamp >= *o.SkipFrom {
			return true
		}
		if o.SkipBefore != nil {
			before = o.SkipBefore
		}
	}
	return before != nil && stamp < *before
}

func (m *Machine) encode(it *item) error {
	if clock, started := m.encoder.Clock(); m.setup.RejectLate && started && it.time < clock {
		it.reject(Late, fmt.Errorf("the event is %v older than the clock; order.wait sets how long to wait for such events",
			time.UnixMicro(clock).Sub(time.UnixMicro(it.time))))
		return nil
	}
	it.event.Time = it.time
	m.screenTimes(it)
	result, err := m.encoder.Admit(&it.event)
	// That is no fault of the record's.
	if errors.Is(err, encoder.ErrFiles) {
		return err
	}
	if errors.Is(err, encoder.ErrDuplicate) {
		it.reject(Duplicate, err)
		return nil
	}
	if err != nil {
		it.reject(Invalid, err)
		return nil
	}
	m.tally.Encoded++
	if result.Late {
		m.tally.Late++
	}
	it.encoded = true
	it.asOf = result.AsOf
	it.late = result.Late
	it.opened = result.Opened
	return nil
}

func (m *Machine) arrive(r *reader, it *item) error {
	// The encoder keeps the record with the label, for its dead letter. With
	// shards, most labels are another shard's, and are only counted.
	m.packed = m.packed[:0]
	if m.setup.Shards == 1 {
		m.packed = appendRecord(m.packed, it.record)
	}
	for i, l := range r.labels {
		if it.unwanted&(1<<i) != 0 {
			continue
		}
		m.watchLabel(it, l.target, &it.arrivals[i])
		a := it.arrivalInTime(i)
		a.Ref = m.packed
		if err := m.encoder.Arrive(l.target, a); err != nil {
			return err
		}
	}
	return nil
}

// discard reports a rejected record. Every shard reads all labels, so only the
// first reports the bad ones.
func (m *Machine) discard(r *reader, it *item) {
	if it.isFiltered() {
		m.tally.countFiltered(r)
	} else if r.events != nil || m.setup.Shard == 0 {
		m.report(it.rejection)
	}
}

func (m *Machine) report(rejection *Rejection) {
	m.tally.Rejected[rejection.Reason]++
	if m.sink != nil {
		m.tally.Causes.count(rejection)
		m.sink.Reject(rejection)
	}
}
