package step

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// mostListed ends a step's reading before its lists of rejections and outliers
// outgrow a Kafka record. Such an entry could never be committed, however often
// it was tried.
const mostListed = 5000

// admission is the reading half of one new step. It moves records from the
// inbox to the merge, and writes each choice that it makes in the entry.
type admission struct {
	machine *Machine
	inbox   *merge.Inbox
	entry   *journal.Entry
	limits  Limits
	toRead  budget
}

// admittedInARun is how many records of one source are taken in a row. Reading a little
// further than needed is harmless, and saves choosing a source for each record.
const admittedInARun = 64

// admitSome takes a few hundred records, and reports whether the step could
// take more. An error means that the run cannot go past the next one.
func (a *admission) admitSome(ctx context.Context) (more bool, err error) {
	const runs = 8
	for range runs {
		source, ok := a.machine.merge.Neediest(a.inbox)
		if !ok {
			return false, nil
		}
		a.machine.parseAhead(source, a.inbox.Waiting(source))
		for n := 0; n < admittedInARun && a.hasRoom() && len(a.inbox.Waiting(source)) > 0; n++ {
			if taken, err := a.admitNext(ctx, source); !taken {
				return false, err
			}
		}
	}
	return a.hasRoom(), nil
}

func (a *admission) hasRoom() bool {
	return a.toRead.left() && len(a.entry.Rejected)+len(a.entry.Outliers) < mostListed
}

// admitNext takes the source's next record, unless it must wait or halt before it.
func (a *admission) admitNext(ctx context.Context, source int) (taken bool, err error) {
	m, r := a.machine, a.machine.readers[source]
	record, seen := a.inbox.Peek(source)
	it, err := m.parseNext(ctx, source, record)
	if err != nil {
		return false, err
	}
	it.seen = seen
	if it.rejection != nil {
		return a.admitRejected(ctx, source, it)
	}
	outlier, decided := a.findOutlier(ctx, source, it)
	if !decided {
		return false, nil
	}
	a.take(source, it)
	a.endFailures(r)
	a.noteRead(source, it)
	a.entry.FoundInAnyCase = a.entry.FoundInAnyCase || it.plan.anyCase
	m.hold(source, it, a.entry.Now, outlier)
	return true, nil
}

func (a *admission) admitRejected(ctx context.Context, source int, it *item) (taken bool, err error) {
	r := a.machine.readers[source]
	if r.onMissing != "reject" && r.schemaShowsFault(it) {
		return false, fmt.Errorf("record %s: %w; every record of %v would fail so, and none has been rejected: correct the config, or %s",
			kafkarecord.Place(it.record), it.rejection.Err, it.plan.schema, rejectSuchRecords)
	}
	if goOn, err := a.countFailure(ctx, source, it); !goOn {
		return false, err
	}
	a.take(source, it)
	a.rejectOrHoldBack(source, it)
	return true, nil
}

// schemaShowsFault reports whether no record of the item's schema could have a
// value in the field that has failed.
func (r *reader) schemaShowsFault(it *item) bool {
	failed, ok := errors.AsType[*codec.FieldError](it.rejection.Err)
	if !ok || !errors.Is(failed, codec.ErrWrongType) {
		return false
	}
	place := slices.Index(r.inValue(), failed.Field)
	return place >= 0 && it.plan.fields.HasOneType(place)
}

func (a *admission) take(source int, it *item) {
	a.inbox.Take(source)
	a.toRead.spend(it)
}

// noteRead makes a record part of the entry.
func (a *admission) noteRead(source int, it *item) {
	a.entry.Digest += it.digest
	a.entry.StatedTimes = a.entry.StatedTimes || it.statesTime
	a.machine.tally.count(a.machine.setup.Sources[source])
	if kafkarecord.HasFarTimestamp(it.record) {
		a.entry.FarTimestamps = true
	}
}

func (a *admission) reject(source int, it *item) {
	m, r := a.machine, a.machine.readers[source]
	a.noteRead(source, it)
	if it.isFiltered() {
		// It reaches no sink, and would only take an event's place in the turn.
		m.trustSchema(r, it)
		m.discard(r, it)
		m.recycle(it)
		return
	}
	a.entry.Reject(source, it.record.Offset)
	m.enqueue(r, it)
}

// positions returns how far each source has been read.
func (a *admission) positions() []int64 {
	read := make([]int64, len(a.machine.read))
	for source := range read {
		read[source] = a.inbox.Position(source)
		if heldBack := a.machine.heldBack[source]; len(heldBack) > 0 {
			read[source] = heldBack[0].record.Offset
		}
	}
	return read
}

// lookAhead parses up to so many of a source's waiting records, without taking
// them, until one that would be accepted is also wanted.
func (a *admission) lookAhead(ctx context.Context, source, most int, wanted func(*item) bool) (found bool) {
	waiting := a.inbox.Waiting(source)
	for _, record := range waiting[:min(len(waiting), most)] {
		it := item{record: record}
		// An error is met again when the record's turn comes.
		if err := a.machine.readers[source].parse(ctx, &it); err != nil {
			return false
		}
		it.checkSize()
		if it.rejection == nil && wanted(&it) {
			return true
		}
	}
	return false
}

func digest(r *kgo.Record) uint64 {
	return (xxh3.Hash(r.Value) ^ uint64(r.Timestamp.UnixMilli())) * (2*uint64(r.Offset) + 1)
}

// hold puts an accepted record in the merge. The outlier is nil for nearly all.
func (m *Machine) hold(source int, it *item, now int64, outlier *journal.Outlier) {
	r := m.readers[source]
	m.trustSchema(r, it)
	m.heldBytes += int64(it.size)
	var doubtful bool
	it.time, doubtful = m.timeOf(it, now)
	if it.time != it.stamp {
		m.tally.Ahead++
		if m.firstAhead == nil && outlier == nil {
			m.firstAhead = it.record
		}
	}
	if r.events != nil && it.isLabel {
		m.tally.countAmongEvents(it)
	}
	if it.aside {
		m.merge.AddAside(source, it.record.Offset, it.time, it)
		return
	}
	if it.time == it.stamp {
		m.merge.SetHistoric(source, m.isHistoric(it))
	}
	if outlier == nil {
		m.merge.Add(source, it.record.Offset, it.time, doubtful, it)
		return
	}
	// An event that is just older than the one before it is encoded at the clock, as
	// late. A label keeps the time at which it arrived, since an earlier one could leak.
	if r.events != nil {
		it.time = outlier.Near - 1
	}
	m.tally.Outliers++
	m.tally.LastOutlier = kafkarecord.Place(it.record)
	m.merge.AddAfter(source, it.record.Offset, outlier.Near, it)
}
