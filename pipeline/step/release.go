package step

import (
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Reason is why a record went to the dead-letter topic.
type Reason int

// The reasons, and how many there are.
const (
	Invalid Reason = iota
	Tombstone
	TooLarge
	Late
	Duplicate
	Unmatched
	Reasons int = iota
)

func (r Reason) String() string {
	return [Reasons]string{"invalid", "tombstone", "too_large", "late", "duplicate", "unmatched"}[r]
}

// Rejection is a record that teaches nothing, and why.
type Rejection struct {
	Record *kgo.Record
	Reason Reason
	Err    error
}

// Output is an encoded event. It is valid only during the call that gets it.
type Output struct {
	// Input is the record that it came from.
	Input *kgo.Record
	encoder.Result
	// Schema describes Fields, the input's own bytes, followed by the features.
	Schema *avro.Schema
	Fields []byte
	Key    []byte
	// Rekeyed means that Key is the output_key field and not the input's key.
	Rekeyed bool
}

// AppendBody appends the event as unframed Avro.
func (o *Output) AppendBody(dst []byte) []byte {
	return avro.AppendFeatures(append(dst, o.Fields...), o.Values, o.AsOf, o.Late)
}

// Sink takes what a step gives. A nil Sink discards it.
type Sink interface {
	Output(*Output) error
	Reject(*Rejection)
}

// Tally counts what steps did.
type Tally struct {
	// Events and Labels count the records read, and Ahead those whose time was replaced.
	Events, Labels, Ahead int
	// Encoded counts the events given out, Late ones included.
	Encoded, Late int
	// Skipped counts the records that a seed already has, and Forced those
	// released early to keep within [Limits.Held].
	Skipped, Forced int
	Rejected        [Reasons]int
	// Unsent counts the unmatched labels that one step had no room to reject. Add leaves it alone.
	Unsent int
	// Fill is the share of its limits that one step used. Add leaves it alone.
	Fill float64
}

func (t *Tally) count(source journal.Source) {
	if source.Labels {
		t.Labels++
	} else {
		t.Events++
	}
}

// Add adds another tally to this one.
func (t *Tally) Add(o Tally) {
	t.Events, t.Labels, t.Ahead = t.Events+o.Events, t.Labels+o.Labels, t.Ahead+o.Ahead
	t.Encoded, t.Late = t.Encoded+o.Encoded, t.Late+o.Late
	t.Skipped, t.Forced = t.Skipped+o.Skipped, t.Forced+o.Forced
	for reason, n := range o.Rejected {
		t.Rejected[reason] += n
	}
}

// AllRejected counts the rejections of every reason.
func (t *Tally) AllRejected() (n int) {
	for _, count := range t.Rejected {
		n += count
	}
	return n
}

// ByReason counts the rejections of each reason that has any.
func (t *Tally) ByReason() map[string]int {
	counts := map[string]int{}
	for reason, n := range t.Rejected {
		if n > 0 {
			counts[Reason(reason).String()] = n
		}
	}
	return counts
}

func (m *Machine) begin(sink Sink) { m.sink, m.tally, m.unmatchedBytes = sink, new(Tally), 0 }

// Turn is the most records that a step releases without letting go of [Machine.Guard].
const Turn = encoder.PrefetchSize

// turn is the records on their way from the merge to the encoder.
type turn struct {
	items   []*item
	readers []*reader
	events  []*encoder.Event
}

// release handles the held records in order, up to the first that is not due.
func (m *Machine) release(due func(merge.Mark, *item) bool) (err error) {
	t := &m.turn
	m.merge.Release(func(mark merge.Mark, it *item) bool {
		if err != nil || !due(mark, it) {
			return false
		}
		m.heldBytes -= int64(merge.Size(it.record))
		r := m.readers[mark.Source]
		if t.items, t.readers = append(t.items, it), append(t.readers, r); r.events != nil {
			t.events = append(t.events, &it.event)
		}
		if len(t.items) == Turn {
			err = m.takeTurn()
		}
		return true
	})
	if err != nil {
		return err
	}
	return m.takeTurn()
}

func (m *Machine) takeTurn() (err error) {
	m.Guard.Lock()
	defer m.Guard.Unlock()
	t := &m.turn
	m.encoder.Prefetch(t.events)
	for i := 0; i < len(t.items) && err == nil; i++ {
		err = m.handle(t.readers[i], t.items[i])
	}
	t.items, t.readers, t.events = t.items[:0], t.readers[:0], t.events[:0]
	m.failed = err != nil
	return err
}

// handle gives a record to the encoder, and the outcome to the sink.
func (m *Machine) handle(r *reader, it *item) (err error) {
	switch {
	case it.rejection != nil:
	case m.skips(r, it.stamp):
		m.tally.Skipped++
	case r.events != nil:
		err = m.encode(r, it)
	default:
		err = m.arrive(r, it)
	}
	if it.rejection != nil {
		m.discard(r, it)
	}
	m.recycle(it)
	return err
}

func (m *Machine) skips(r *reader, stamp int64) bool {
	before := m.setup.SkipEvents
	if r.events == nil {
		before = m.setup.SkipLabels
	}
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
	result, err := m.encoder.Encode(&it.event)
	if errors.Is(err, encoder.ErrDuplicate) {
		it.reject(Duplicate, err)
		return nil
	}
	if err != nil {
		it.reject(Invalid, err)
		return nil
	}
	if m.tally.Encoded++; result.Late {
		m.tally.Late++
	}
	if m.sink == nil {
		return nil
	}
	m.output = Output{Input: it.record, Result: result, Schema: it.plan.enriched, Fields: it.body, Key: it.outputKey, Rekeyed: r.keyAt >= 0}
	return m.sink.Output(&m.output)
}

func (m *Machine) arrive(r *reader, it *item) error {
	// The encoder keeps the record with the label, for its dead letter. With
	// shards, most labels are another shard's, and are only counted.
	if m.packed = m.packed[:0]; m.setup.Shards == 1 {
		m.packed = appendRecord(m.packed, it.record)
	}
	for i, l := range r.labels {
		a := it.arrivals[i]
		if a.Ref = m.packed; a.Time == it.stamp {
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
	if r.events != nil || m.setup.Shard == 0 {
		m.report(it.rejection)
	}
}

func (m *Machine) report(rejection *Rejection) {
	m.tally.Rejected[rejection.Reason]++
	if m.sink != nil {
		m.sink.Reject(rejection)
	}
}

// mostUnmatched caps the size of a step's unmatched labels. One event can end
// the wait of any number, and a transaction too large to commit would be tried for ever.
const mostUnmatched = 64 << 20

// unmatched is the encoder's hook. A label that came from a seed has no record.
func (m *Machine) unmatched(target int, ref []byte) {
	if record, err := parseRecord(ref); err == nil && m.setup.Shards == 1 {
		if m.unmatchedBytes += merge.Size(record); m.unmatchedBytes > mostUnmatched {
			m.tally.Unsent++
			return
		}
		t := m.rules.Spec.Targets[target]
		m.report(&Rejection{record, Unmatched, fmt.Errorf("no event with this %s was open to labels of %s", t.Stream.ID, t.Name)})
	}
}
