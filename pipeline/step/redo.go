package step

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Input is one source's records between two entries' positions.
type Input struct {
	Records []*kgo.Record
	// Partial means that Kafka no longer has them all.
	Partial bool
}

// DivergedError means that a step taken again is not the one that the journal describes.
type DivergedError struct {
	Entry   int64
	Problem string
}

func (e *DivergedError) Error() string {
	return fmt.Sprintf("journal entry %d cannot be repeated: %s", e.Entry, e.Problem)
}

// RedoOptions are the choices of one [Machine.RedoWith].
type RedoOptions struct {
	// Sink takes the step's output, and may be nil.
	Sink Sink
	// AcceptLoss makes do with records that differ from those first read.
	AcceptLoss bool
}

// RedoWith takes a journalled step again, given each source's input. It returns
// a [*DivergedError] if the input is not what was read, or if the outcome
// should be the journalled one and is not.
func (m *Machine) RedoWith(ctx context.Context, e *journal.Entry, inputs []Input, o RedoOptions) (Tally, error) {
	m.begin(o.Sink)
	m.spared = m.sparedBy(e)
	var sum uint64
	for source, input := range inputs {
		records := input.Records
		if !e.FarTimestamps {
			records = withOverflowedTimestamps(records)
		}
		for _, record := range records {
			sum += digest(record)
		}
		if err := m.readmit(ctx, e, source, records, o); err != nil {
			return Tally{}, err
		}
	}
	wholeInput := !o.AcceptLoss && !slices.ContainsFunc(inputs, func(in Input) bool { return in.Partial })
	if wholeInput && sum != e.Digest {
		return Tally{}, &DivergedError{e.Number, "its input records have changed since; a compacted input topic does that"}
	}
	if !wholeInput || !m.FollowsJournal() {
		m.departed = true
	}

	var readErr error
	err := m.release(ctx, func(mark merge.Mark, it *item) bool {
		due := e.Released != nil && mark.Compare(*e.Released) <= 0
		if due {
			// It may have been parsed anew since it was read, from a checkpoint.
			readErr = m.readAsJournalled(ctx, e, m.readers[mark.Source], it)
		}
		return due && readErr == nil
	})
	if err == nil {
		err = m.flush(ctx)
	}
	err = cmp.Or(err, readErr)
	if err == nil && e.GaveUp > 0 {
		m.giveUpSome(e.GaveUp)
		err = m.Err()
	}
	m.reportMisses()
	if err == nil {
		m.redoErasure(e)
	}
	m.advanceTo(e)
	if err == nil && !m.departed {
		err = m.checkOutcome(e)
	}
	return *m.tally, err
}

// checkOutcome stops a recovery that has left the live run's path. Going on
// would save a state that no output came from, and nothing later would notice.
func (m *Machine) checkOutcome(e *journal.Entry) error {
	const causes = "the state that it began from, or this build, differs from the one that first took the step"
	if m.tally.Encoded != e.Outputs {
		return &DivergedError{e.Number, fmt.Sprintf("it produced %d events, but taken again it gives %d; %s", e.Outputs, m.tally.Encoded, causes)}
	}
	if was, now := clockText(e.Clock), clockText(m.Clock()); was != now {
		return &DivergedError{e.Number, fmt.Sprintf("it left the clock at %s, but taken again it leaves it at %s; %s", was, now, causes)}
	}
	return nil
}

func clockText(clock *int64) string {
	if clock == nil {
		return "no time"
	}
	return time.UnixMicro(*clock).UTC().Format(time.RFC3339Nano)
}

// readmit puts into the merge those of a source's records that the step did.
func (m *Machine) readmit(ctx context.Context, e *journal.Entry, source int, records []*kgo.Record, o RedoOptions) error {
	r := m.readers[source]
	if r == nil {
		return nil
	}
	rejected := slices.DeleteFunc(slices.Clone(e.Rejected), func(s journal.Span) bool { return s.Source() != source })
	outliers := map[int64]*journal.Outlier{}
	for _, outlier := range e.Outliers {
		if outlier.Source == source {
			outliers[outlier.Offset] = &outlier
		}
	}
	for _, record := range records {
		m.tally.count(m.setup.Sources[source])
		for len(rejected) > 0 && rejected[0].Last() < record.Offset {
			rejected = rejected[1:]
		}
		// The registry may know its schema by now, or the output take its size.
		if len(rejected) > 0 && rejected[0].First() <= record.Offset {
			m.tally.Rejected[Invalid]++
			continue
		}
		it := m.newItem(record)
		if err := r.parseAccepted(ctx, it); err != nil {
			return err
		}
		if err := m.readAsJournalled(ctx, e, r, it); err != nil {
			return err
		}
		if r.live != nil && (filters(m.rules.Spec) || filters(m.setup.Spec)) {
			done, err := m.placeAsLive(ctx, e, source, it)
			if err != nil {
				return err
			}
			if done {
				continue
			}
		}
		switch {
		case it.isFiltered() && !it.timed:
			m.trustSchema(r, it)
			m.discard(r, it)
			m.recycle(it)
		case it.rejection == nil || (it.timed && !m.FollowsJournal()):
			m.hold(source, it, e.Now, outliers[record.Offset])
		case !o.AcceptLoss:
			return &DivergedError{e.Number, fmt.Sprintf("record %v@%d was accepted then, and now: %v", m.setup.Sources[source], record.Offset, it.rejection.Err)}
		}
	}
	return nil
}
