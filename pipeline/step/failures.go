package step

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// When record after record of a topic fails, the fault is the config's or the
// topic's, and rejecting them would drain it. So while a run of failures may yet
// reach its limit, they are held back: taken from the inbox, so that they hold
// nothing up, but left out of the entry's positions. If the limit is reached, the
// machine halts, and a corrected config reads them again. They are rejected
// after all once the topic has a good record, falls quiet or ends.

// quietAfter is how long after the last failure those held back are rejected.
const quietAfter = 10 * time.Second

// mostHeldBack caps their size, since they must fit in memory and in one transaction.
const mostHeldBack = 32 << 20

// failures is a topic's present run of them.
type failures struct {
	count int
	// lastAt is the wall time of the last one.
	lastAt int64
	causes Causes
	// first says where the run began.
	first string
	// everAccepted means that the topic is known to have a good record.
	everAccepted bool
}

// eachSource visits the sources that a reader reads.
func (m *Machine) eachSource(r *reader) iter.Seq[int] {
	return func(yield func(int) bool) {
		for source, other := range m.readers {
			if other == r && !yield(source) {
				return
			}
		}
	}
}

// neverAccepted asks the frontiers, which outlast a restart.
func (m *Machine) neverAccepted(r *reader) bool {
	if r.failures.everAccepted {
		return false
	}
	for source := range m.eachSource(r) {
		if frontier := m.merge.Frontier(source); frontier.IsRead() || frontier.Doubted > 0 {
			r.failures.everAccepted = true
		}
	}
	return !r.failures.everAccepted
}

func (a *admission) watchesFirst(r *reader) bool {
	return a.limits.FirstRejections > 0 && a.machine.neverAccepted(r)
}

func (a *admission) watches(r *reader) bool {
	return a.limits.RejectionsInARow > 0 || a.watchesFirst(r)
}

// countFailure adds a rejected record to its topic's run, and reports whether
// to take it. If not, the step either halts with the error or waits.
func (a *admission) countFailure(ctx context.Context, source int, it *item) (goOn bool, err error) {
	r := a.machine.readers[source]
	if !a.watches(r) || it.isHarmless() {
		return true, nil
	}
	run := r.failures
	if run.count == 0 {
		run.first = kafkarecord.Place(it.record)
	}
	run.count++
	run.lastAt = a.entry.Now
	run.causes.count(it.rejection)

	if a.limits.RejectionsInARow > 0 && run.count >= a.limits.RejectionsInARow {
		return false, run.explain(fmt.Sprintf("%d records of topic %s have failed in a row", run.count, r.topic), "rejections_in_a_row")
	}
	if a.watchesFirst(r) && run.count >= a.limits.FirstRejections {
		good, sure := a.hasGoodRecord(ctx, r, it.seen)
		if !good && !sure {
			// The topic is not quiet, however long this takes.
			r.failures.lastAt = a.entry.Now
			return false, nil
		}
		if !good {
			return false, run.explain(fmt.Sprintf("topic %s has never had a record accepted, and %d have failed in a row", r.topic, run.count), "first_rejections")
		}
		run.everAccepted = true
	}
	r.failures = run
	return true, nil
}

func (f *failures) explain(what, setting string) error {
	return fmt.Errorf("%s, from %s on, so the run stops rather than go on rejecting them. The commonest cause: %s. "+
		"Correct the config or the producer, and run again; or, to send them to the dead-letter topic, set limits.%s: 0",
		what, f.first, f.causes.Commonest().Example, setting)
}

// hasGoodRecord looks in each of a topic's partitions, since one producer's junk
// may merely come first. It is not sure while a partition may have records from
// before the moment given that have not been fetched.
func (a *admission) hasGoodRecord(ctx context.Context, r *reader, moment merge.Moment) (good, sure bool) {
	const depth = 1000
	for source := range a.machine.eachSource(r) {
		if len(a.inbox.Waiting(source)) == 0 && a.inbox.CaughtUp(source) < moment {
			return false, false
		}
	}
	for source := range a.machine.eachSource(r) {
		if a.lookAhead(ctx, source, depth, func(*item) bool { return true }) {
			return true, true
		}
	}
	return false, true
}

// rejectOrHoldBack keeps a source's rejections in order, so even a harmless record
// waits behind those that are held back.
func (a *admission) rejectOrHoldBack(source int, it *item) {
	m, r := a.machine, a.machine.readers[source]
	m.heldBack[source] = append(m.heldBack[source], it)
	m.heldBackBytes += merge.Size(it.record)
	onlyHarmless := it.isHarmless() && len(m.heldBack[source]) == 1
	// Harmless records do not count towards a limit, and must not pile up.
	tooMany := len(m.heldBack[source]) > r.failures.count+mostListed/10
	if !a.watches(r) || onlyHarmless || tooMany || m.heldBackBytes > mostHeldBack {
		a.rejectHeldBack(source)
	}
}

func (a *admission) rejectHeldBack(source int) {
	m := a.machine
	for _, it := range m.heldBack[source] {
		m.heldBackBytes -= merge.Size(it.record)
		a.reject(source, it)
	}
	m.heldBack[source] = m.heldBack[source][:0]
}

// endFailures is called for each good record.
func (a *admission) endFailures(r *reader) {
	if r.failures.count == 0 {
		return
	}
	r.failures = failures{everAccepted: true}
	for source := range a.machine.eachSource(r) {
		a.rejectHeldBack(source)
	}
}

// rejectStale rejects what is held back for a topic that has fallen quiet, or
// at the input's end. The run still counts them.
func (a *admission) rejectStale() {
	for source, heldBack := range a.machine.heldBack {
		if len(heldBack) == 0 {
			continue
		}
		if a.entry.Now-a.machine.readers[source].failures.lastAt >= quietAfter.Microseconds() || a.inbox.Ended() {
			a.rejectHeldBack(source)
		}
	}
}
