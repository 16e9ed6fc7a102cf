package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Limits bounds a step.
type Limits struct {
	// Records and Bytes cap what one step reads, and what it releases.
	Records, Bytes int
	// Held caps the size of the records held. Beyond it they are released
	// without waiting, which may make others late.
	Held int64
}

// mostSpans ends a step's reading before its list of rejections outgrows a Kafka
// record. Such an entry could never be committed, however often it was tried.
const mostSpans = 5000

// budget is what is left of a step's limits.
type budget struct{ records, bytes int }

func (b *budget) left() bool { return b.records > 0 && b.bytes > 0 }

func (b *budget) spend(r *kgo.Record) {
	b.records--
	b.bytes -= merge.Size(r)
}

// used returns the larger share of the two limits that has been spent.
func (b *budget) used(of Limits) float64 {
	return 1 - min(float64(b.records)/float64(of.Records), float64(b.bytes)/float64(of.Bytes))
}

// Step reads from the inbox and releases what is safe, at wall time now. It
// returns the entry that describes this, or nil if there was nothing to do.
func (m *Machine) Step(ctx context.Context, in *merge.Inbox, now int64, limits Limits, sink Sink) (*journal.Entry, Tally, error) {
	e := &journal.Entry{Number: m.number + 1, Now: now}
	m.begin(sink)
	read, left := budget{limits.Records, limits.Bytes}, budget{limits.Records, limits.Bytes}
	var last merge.Mark
	release := func(allowed func(mark merge.Mark, passes bool) bool) error {
		gate := m.merge.Gate(in)
		return m.release(func(mark merge.Mark, it *item) bool {
			passes := gate.Passes(mark, it.seen)
			if !left.left() || m.unmatchedBytes > mostUnmatched/4 || !allowed(mark, passes) {
				return false
			}
			if !passes {
				m.tally.Forced++
			}
			left.spend(it.record)
			last, e.Released = mark, &last
			return true
		})
	}
	// A record that stops the run does so once all before it has gone out.
	var halt error
	// Reading and releasing take turns, so that a record is still in the
	// processor's cache when it is encoded. The entry names only the last mark
	// released, so nothing that the step goes on to read may sort before that.
	for more := m.wants(in, limits); more; {
		more, halt = m.admitFrom(ctx, in, e, &read)
		bound := m.merge.Bound(in)
		if err := release(func(mark merge.Mark, passes bool) bool { return passes && mark.Compare(bound) <= 0 }); err != nil {
			return nil, Tally{}, err
		}
	}
	if err := release(func(_ merge.Mark, passes bool) bool { return passes || m.heldBytes > limits.Held }); err != nil {
		return nil, Tally{}, err
	}

	e.Read = make([]int64, len(m.read))
	for source := range e.Read {
		e.Read[source] = in.Position(source)
	}
	if e.Released == nil && slices.Equal(e.Read, m.read) {
		if halt != nil {
			halt = &Halt{halt}
		}
		return nil, Tally{}, halt
	}
	m.tally.Fill = max(read.used(limits), left.used(limits))
	e.Clock, e.Outputs = m.Clock(), m.tally.Encoded
	m.number, m.read = e.Number, slices.Clone(e.Read)
	return e, *m.tally, nil
}

// Halt is the one error that leaves a machine sound: it stands before a record
// that it cannot read.
type Halt struct{ error }

func (h *Halt) Unwrap() error { return h.error }

// wants reports whether to read more: not if the merge already has a step's
// worth that waits for something else.
func (m *Machine) wants(in *merge.Inbox, limits Limits) bool {
	wanted := m.merge.Len() < limits.Records && m.heldBytes < min(int64(limits.Bytes), limits.Held)
	m.merge.Release(func(mark merge.Mark, it *item) bool {
		wanted = wanted || m.merge.Awaits(in, mark, it.seen)
		return false
	})
	return wanted
}

// admitFrom moves some records from the inbox to the merge, and reports whether
// the step could take more.
func (m *Machine) admitFrom(ctx context.Context, in *merge.Inbox, e *journal.Entry, left *budget) (more bool, err error) {
	// Reading a little further than needed is harmless, and saves choosing a
	// source for each record.
	const runs, run = 8, 64
	for range runs {
		source, ok := m.merge.Neediest(in)
		if !ok {
			return false, nil
		}
		for n := 0; n < run && left.left(); n++ {
			record, seen := in.Peek(source)
			if record == nil {
				break
			}
			it := m.newItem(record)
			if err := m.readers[source].parse(ctx, it, true); err != nil {
				return false, err
			}
			in.Take(source)
			left.spend(record)
			e.Digest += digest(record)
			m.tally.count(m.setup.Sources[source])
			if it.seen = seen; it.rejection == nil {
				m.hold(source, it, e.Now)
				continue
			}
			if e.Reject(source, record.Offset); len(e.Rejected) == mostSpans {
				left.records = 0
			}
			m.discard(m.readers[source], it)
			m.recycle(it)
		}
	}
	return left.left(), nil
}

func digest(r *kgo.Record) uint64 {
	return (xxh3.Hash(r.Value) ^ uint64(r.Timestamp.UnixMilli())) * (2*uint64(r.Offset) + 1)
}

// timeOf applies the rule for a time that is ahead: the record takes the time at
// which it reached Kafka. That is doubtful if only the wall clock says so.
func (m *Machine) timeOf(it *item, now int64) (time int64, doubtful bool) {
	reached, err := timestampOf(it.record)
	if doubtful = err != nil || reached > now; doubtful {
		reached = now
	}
	if it.stamp-reached > m.setup.MaxAhead.Microseconds() {
		return reached, doubtful
	}
	return it.stamp, false
}

func (m *Machine) hold(source int, it *item, now int64) {
	var doubtful bool
	if it.time, doubtful = m.timeOf(it, now); it.time != it.stamp {
		m.tally.Ahead++
	}
	m.merge.Add(source, it.record.Offset, it.time, doubtful, it)
	m.heldBytes += int64(merge.Size(it.record))
}

// Input is one source's records between two entries' positions.
type Input struct {
	Records []*kgo.Record
	// Partial means that Kafka no longer has them all.
	Partial bool
}

// DivergedError means that the input is not what the journal says was read.
type DivergedError struct {
	Entry   int64
	Problem string
}

func (e *DivergedError) Error() string {
	return fmt.Sprintf("journal entry %d cannot be repeated: %s", e.Entry, e.Problem)
}

// Redo takes a journalled step again, given each source's input. If lenient, it
// makes do with records that differ from those first read.
func (m *Machine) Redo(ctx context.Context, e *journal.Entry, inputs []Input, lenient bool, sink Sink) (Tally, error) {
	m.begin(sink)
	var sum uint64
	for source, input := range inputs {
		for _, record := range input.Records {
			sum += digest(record)
		}
		if err := m.readmit(ctx, e, source, input.Records, lenient); err != nil {
			return Tally{}, err
		}
	}
	if sum != e.Digest && !lenient && !slices.ContainsFunc(inputs, func(in Input) bool { return in.Partial }) {
		return Tally{}, &DivergedError{e.Number, "its input records have changed since; a compacted input topic does that"}
	}
	err := m.release(func(mark merge.Mark, _ *item) bool { return e.Released != nil && mark.Compare(*e.Released) <= 0 })
	m.number, m.read = e.Number, slices.Clone(e.Read)
	return *m.tally, err
}

func (m *Machine) readmit(ctx context.Context, e *journal.Entry, source int, records []*kgo.Record, lenient bool) error {
	r := m.readers[source]
	if r == nil {
		return nil
	}
	rejected := slices.DeleteFunc(slices.Clone(e.Rejected), func(s journal.Span) bool { return s[0] != int64(source) })
	for _, record := range records {
		m.tally.count(m.setup.Sources[source])
		for len(rejected) > 0 && rejected[0][2] < record.Offset {
			rejected = rejected[1:]
		}
		// The registry may know its schema by now, or the output take its size.
		if len(rejected) > 0 && rejected[0][1] <= record.Offset {
			m.tally.Rejected[Invalid]++
			continue
		}
		it := m.newItem(record)
		if err := r.parse(ctx, it, false); err != nil {
			return err
		}
		switch {
		case it.rejection == nil || (it.timed && m.Override != nil):
			m.hold(source, it, e.Now)
		case !lenient:
			return &DivergedError{e.Number, fmt.Sprintf("record %v@%d was accepted then, and now: %v", m.setup.Sources[source], record.Offset, it.rejection.Err)}
		}
	}
	return nil
}
