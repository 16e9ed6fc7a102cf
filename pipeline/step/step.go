package step

import (
	"context"
	"slices"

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
	// FirstRejections, if positive, is how many records may fail on a topic that has
	// never had one accepted before the machine halts. RejectionsInARow is the
	// same for a topic at any time.
	FirstRejections, RejectionsInARow int
}

// budget is what is left of a step's limits.
type budget struct{ records, bytes int }

func (b *budget) left() bool { return b.records > 0 && b.bytes > 0 }

func (b *budget) spend(it *item) {
	b.records--
	b.bytes -= it.size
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
	m.watches = true
	a := &admission{machine: m, inbox: in, entry: e, limits: limits, toRead: budget{limits.Records, limits.Bytes}}
	toRelease := a.toRead
	var last merge.Mark
	release := func(allowed func(mark merge.Mark, passes bool) bool) error {
		gate := m.merge.Gate(in)
		return m.release(ctx, func(mark merge.Mark, it *item) bool {
			passes := gate.Passes(mark, it.seen)
			if !toRelease.left() || m.unmatchedBytes > mostUnmatched/4 || !allowed(mark, passes) {
				return false
			}
			if !passes {
				m.tally.Forced++
			}
			toRelease.spend(it)
			// A record may have been held since before the rule was.
			e.FoundInAnyCase = e.FoundInAnyCase || (it.plan != nil && it.plan.anyCase)
			e.StatedTimes = e.StatedTimes || it.statesTime
			last = mark
			e.Released = &last
			return true
		})
	}
	// A record that stops the run does so once all before it has gone out.
	var halt error
	// Reading and releasing take turns, so that a record is still in the
	// processor's cache when it is encoded. The entry names only the last mark
	// released, so nothing that the step goes on to read may sort before that.
	for more := m.wants(in, limits); more; {
		more, halt = a.admitSome(ctx)
		bound := m.merge.Bound(in)
		if err := release(func(mark merge.Mark, passes bool) bool { return passes && mark.Compare(bound) <= 0 }); err != nil {
			return nil, Tally{}, err
		}
	}
	if err := release(func(_ merge.Mark, passes bool) bool { return passes || m.heldBytes > limits.Held }); err != nil {
		return nil, Tally{}, err
	}

	if halt == nil {
		a.rejectStale()
	}
	if err := m.flush(ctx); err != nil {
		return nil, Tally{}, err
	}
	e.GaveUp = m.giveUpLabels(limits)
	if err := m.Err(); err != nil {
		return nil, Tally{}, err
	}
	m.reportMisses()

	e.Read = a.positions()
	if e.Released == nil && e.GaveUp == 0 && slices.Equal(e.Read, m.read) {
		if halt != nil {
			halt = &Halt{halt}
		}
		return nil, Tally{}, halt
	}
	m.tally.Fill = max(a.toRead.used(limits), toRelease.used(limits))
	e.Clock = m.Clock()
	e.Outputs = m.tally.Encoded
	e.ImpossibleKnownAt = m.forgotKnownAt
	m.takeEvidence()
	m.advanceTo(e)
	return e, *m.tally, nil
}

func (m *Machine) advanceTo(e *journal.Entry) {
	m.number = e.Number
	m.read = slices.Clone(e.Read)
}

// Halt is the one error that leaves a machine sound: it stands before a record
// that it cannot read, or before a run of records that it will not reject.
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
