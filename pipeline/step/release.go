package step

import (
	"errors"
	"fmt"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// begin starts a step, or the redoing of one.
func (m *Machine) begin(sink Sink) {
	m.sink = sink
	m.tally = new(Tally)
	m.unmatchedBytes = 0
	m.misses = misses{}
	m.spared = 0
	m.forgotKnownAt = false
	m.firstAhead = nil
	m.compared = m.compared && m.watches
	m.watches = false
}

// Turn is the most records that a step releases without letting go of [Machine.Guard].
const Turn = encoder.PrefetchSize

// releasing is the records on their way from the merge to the encoder, at most a [Turn] of them.
type releasing struct {
	items   []*item
	readers []*reader
	// events is those of the items that are events, for prefetching.
	events []*encoder.Event
}

func (b *releasing) add(r *reader, it *item) {
	b.items = append(b.items, it)
	b.readers = append(b.readers, r)
	if it.isEvent {
		b.events = append(b.events, &it.event)
	}
}

func (b *releasing) reset() {
	b.items = b.items[:0]
	b.readers = b.readers[:0]
	b.events = b.events[:0]
}

// release handles the held records in order, up to the first that is not due.
func (m *Machine) release(due func(merge.Mark, *item) bool) (err error) {
	m.merge.Release(func(mark merge.Mark, it *item) bool {
		if err != nil || !due(mark, it) {
			return false
		}
		m.heldBytes -= int64(merge.Size(it.record))
		m.releasing.add(m.readers[mark.Source], it)
		if len(m.releasing.items) == Turn {
			err = m.handleReleased()
		}
		return true
	})
	if err != nil {
		return err
	}
	return m.handleReleased()
}

// handleReleased is the only place in a step that gives the encoder records.
func (m *Machine) handleReleased() (err error) {
	m.Guard.Lock()
	defer m.Guard.Unlock()
	batch := &m.releasing
	m.encoder.Prefetch(batch.events)
	for i := 0; i < len(batch.items) && err == nil; i++ {
		err = m.handle(batch.readers[i], batch.items[i])
	}
	batch.reset()
	if err == nil {
		err = m.encoder.Err()
	}
	m.failed = err != nil
	return err
}

// handle gives a record to the encoder, and the outcome to the sink.
func (m *Machine) handle(r *reader, it *item) (err error) {
	if it.rejection == nil {
		err = m.teach(r, it)
	}
	if it.rejection != nil {
		m.discard(r, it)
	}
	m.recycle(it)
	return err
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
		return m.encode(r, it)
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

func (m *Machine) encode(r *reader, it *item) error {
	if clock, started := m.encoder.Clock(); m.setup.RejectLate && started && it.time < clock {
		it.reject(Late, fmt.Errorf("the event is %v older than the clock; order.wait sets how long to wait for such events",
			time.UnixMicro(clock).Sub(time.UnixMicro(it.time))))
		return nil
	}
	it.event.Time = it.time
	m.screenTimes(it)
	result, err := m.encoder.Encode(&it.event)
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
	if m.watches {
		w := m.watching(it.record)
		w.Encoded(&it.event)
		w.Placed(&it.event, it.record.Partition)
	}
	if result.Late {
		m.tally.Late++
	}
	if m.sink == nil {
		return nil
	}
	m.output = Output{
		Input: it.record, Event: &it.event, Result: result, format: it.plan.output, Schema: it.plan.releasedSchema,
		Fields: it.body, Key: it.outputKey, Rekeyed: r.key != nil,
	}
	return m.sink.Output(&m.output)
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
		a := it.arrivals[i]
		a.Ref = m.packed
		if a.Time == it.stamp {
			a.Time = it.time
		}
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
