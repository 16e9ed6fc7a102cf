package step

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// timeOf applies the rule for a time that is ahead: the record takes the time at
// which it reached Kafka. That is doubtful if only the wall clock says so.
func (m *Machine) timeOf(it *item, now int64) (time int64, doubtful bool) {
	reached, err := timestampOf(it.record)
	doubtful = err != nil || reached > now
	if doubtful {
		reached = now
	}
	if it.stamp-reached > m.setup.MaxAhead.Microseconds() {
		return reached, doubtful
	}
	return it.stamp, false
}

// far is a gap in time, in microseconds, that no delay in real time explains.
func (m *Machine) far() int64 {
	return max(time.Minute, m.setup.MaxAhead+m.setup.Wait).Microseconds()
}

// isHistoric reports whether a record reached Kafka long after its own time.
func (m *Machine) isHistoric(it *item) bool {
	reached, err := timestampOf(it.record)
	return err == nil && reached-it.stamp > m.far()
}

// findOutlier returns nil unless the source's next record is ahead, and its
// partition is history. The time at which such a record reached Kafka is no better
// than its own: it would move the clock to the present, and make the rest of the
// history late. The choice is journalled, so it may look at records not yet read.
// It is undecided while it waits for those to be fetched.
func (a *admission) findOutlier(ctx context.Context, source int, it *item) (outlier *journal.Outlier, decided bool) {
	m := a.machine
	reached, doubtful := m.timeOf(it, a.entry.Now)
	if reached == it.stamp || it.aside {
		return nil, true
	}
	// A producer that stamps its records with their own times hides that they are
	// history. A wrong time is then the record's timestamp too, and so doubtful.
	// That moves no frontier and waits for the backlog, so only a long gap matters.
	frontier := m.merge.Frontier(source)
	far := m.far()
	if doubtful && !frontier.Historic {
		far = max(far, day)
	}
	if reached-frontier.Time <= far || !frontier.Doubts() {
		return nil, true
	}

	// The records after it are the best evidence. Those before it are not enough
	// by themselves: the partition may have been quiet, or its history may have
	// ended, and the producer's clock may be a little fast.
	next, found := a.nextSoundTime(ctx, source)
	if !found && a.awaitsNext(source) {
		return nil, false
	}
	history := reached-next > far
	if !found {
		history = frontier.IsRead() && (frontier.Historic || doubtful) && it.stamp-reached > day
	}
	if !history {
		return nil, true
	}
	near := frontier.Time
	if !frontier.IsRead() {
		near = next
	}
	a.entry.Outliers = append(a.entry.Outliers, journal.Outlier{Source: source, Offset: it.record.Offset, Near: near})
	return &a.entry.Outliers[len(a.entry.Outliers)-1], true
}

// day is in microseconds. No clock is that much off by mere drift or time zone.
const day = int64(24 * time.Hour / time.Microsecond)

// awaitsNext reports whether to wait for records that are known to follow a
// source's last fetched one. The wait is short, since they may be behind an open
// transaction.
func (a *admission) awaitsNext(source int) bool {
	const longest = 2 * time.Second
	waiting := a.inbox.Waiting(source)
	if len(waiting) > 1 || !a.inbox.Unfetched(source) {
		return false
	}
	awaited := &a.machine.awaited
	if awaited.after != waiting[0] {
		awaited.after = waiting[0]
		awaited.since = a.entry.Now
	}
	return a.entry.Now-awaited.since < longest.Microseconds()
}

// nextSoundTime returns the first time that is not ahead among a source's next few records.
func (a *admission) nextSoundTime(ctx context.Context, source int) (next int64, found bool) {
	const few = 16
	found = a.lookAhead(ctx, source, few, func(it *item) bool {
		next, _ = a.machine.timeOf(it, a.entry.Now)
		return next == it.stamp && !it.aside
	})
	return next, found
}

// withOverflowedTimestamps returns records as the builds that knew only format 1
// read them. Their entries' digests, times and outputs all depend on that.
func withOverflowedTimestamps(records []*kgo.Record) []*kgo.Record {
	if !slices.ContainsFunc(records, kafkarecord.HasFarTimestamp) {
		return records
	}
	records = slices.Clone(records)
	for i, r := range records {
		if kafkarecord.HasFarTimestamp(r) {
			records[i] = new(*r)
			records[i].Timestamp = time.Unix(0, r.Timestamp.UnixMilli()*int64(time.Millisecond))
		}
	}
	return records
}
