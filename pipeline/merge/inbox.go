package merge

import (
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Moment is a reading of a monotonic clock, from any origin. It is never
// negative. Moments decide when records are released, never in what order, and
// so are not journalled.
type Moment = time.Duration

const (
	never  Moment = math.MinInt64 / 2
	always Moment = math.MaxInt64
)

// buffer is one source's part of an inbox. Its sightings all end past its position.
type buffer struct {
	records []*kgo.Record
	bytes   int
	// fetched is the offset after all that was delivered, markers included.
	fetched, limit, high int64
	// readable says by when records could be read, and covers all that were delivered.
	// A record in an open transaction does not count: the rest of that transaction
	// may still be on its way to other partitions.
	readable sightings
	// ends says as of when there were no records beyond an offset.
	ends sightings
	// caughtUp is the latest moment whose records have all been taken.
	caughtUp Moment
	// stuck is when the partition was first found unreadable, or never.
	stuck Moment
}

// Inbox holds the records that are fetched but not yet in the merge, and knows
// from the brokers' watermarks when each partition was last caught up. An empty
// buffer alone says nothing: the partition may have records not yet fetched.
type Inbox struct {
	maxStall time.Duration
	buffers  []buffer
	// holdFrom is the least key that no gate passes.
	holdFrom int64
}

// NewInbox starts each source at its position.
func NewInbox(positions []int64, maxStall time.Duration) *Inbox {
	in := &Inbox{maxStall: maxStall, buffers: make([]buffer, len(positions)), holdFrom: math.MaxInt64}
	for i, position := range positions {
		in.buffers[i] = buffer{fetched: position, limit: math.MaxInt64, caughtUp: never, stuck: never}
	}
	return in
}

// EndAt makes the source end before offset: once there, it holds nothing up.
func (in *Inbox) EndAt(source int, offset int64) {
	b := &in.buffers[source]
	b.limit = max(offset, b.fetched)
	b.pass()
}

// HoldFrom keeps every gate shut for the records that sort at or after a time.
func (in *Inbox) HoldFrom(time int64) { in.holdFrom = time }

// Deliver adds a fetch's records. Next is the offset after them and after any
// transaction markers.
func (in *Inbox) Deliver(source int, records []*kgo.Record, next int64, now Moment) {
	b := &in.buffers[source]
	for len(records) > 0 && records[len(records)-1].Offset >= b.limit {
		records = records[:len(records)-1]
	}
	for _, r := range records {
		b.bytes += Size(r)
	}
	b.records = append(b.records, records...)
	next = min(next, b.limit)
	if next > b.fetched {
		b.fetched = next
		b.stuck = never
		b.noteReadable(next, now)
		b.pass()
	}
}

// Size is about how much memory a record takes.
func Size(r *kgo.Record) int {
	size := 200 + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += 40 + len(h.Key) + len(h.Value)
	}
	return size
}

// Watermark is a broker's answer about one partition.
type Watermark struct {
	// High is the high watermark, or -1 if the partition could not be reached.
	High int64
	// Stable is where the oldest open transaction starts, or -1 if not asked.
	Stable int64
}

// Probe is one round of asking for every source's watermark.
type Probe struct {
	Asked, Answered Moment
	Watermarks      []Watermark
}

// Observe takes in a probe. It returns the sources that have just stalled for
// too long, and so no longer hold the others up.
func (in *Inbox) Observe(p Probe) (stalled []int) {
	// If nothing answers, we are the ones cut off. Going on without the
	// partitions whose buffers happen to be empty would make their records late.
	if !slices.ContainsFunc(p.Watermarks, func(w Watermark) bool { return w.High >= 0 }) {
		for i := range in.buffers {
			in.buffers[i].stuck = never
		}
		return nil
	}
	for i, w := range p.Watermarks {
		b := &in.buffers[i]
		if w.High >= 0 {
			b.high = w.High
			b.noteEnd(w.High, p.Asked)
			b.noteReadable(w.Stable, p.Answered)
			b.pass()
		}
		switch {
		case len(b.records) > 0 || (w.High >= 0 && b.fetched >= w.High) || b.fetched < w.Stable:
			b.stuck = never
		case b.stuck == never && (w.High < 0 || w.Stable >= 0):
			b.stuck = p.Answered
		}
		if b.stuck != never && p.Answered-b.stuck >= in.maxStall {
			if b.caughtUp < b.stuck {
				stalled = append(stalled, i)
			}
			b.caughtUp = max(b.caughtUp, p.Answered)
		}
	}
	return stalled
}

func (b *buffer) noteReadable(end int64, by Moment) {
	if b.readable.reaching(end) == nil {
		b.readable.add(end, by)
	}
}

func (b *buffer) noteEnd(end int64, asOf Moment) {
	switch known := b.ends.reaching(end); {
	case end <= b.position():
		b.caughtUp = max(b.caughtUp, asOf)
	case known != nil:
		known.at = max(known.at, asOf)
	default:
		b.ends.add(end, asOf)
	}
}

func (b *buffer) position() int64 {
	if len(b.records) > 0 {
		return b.records[0].Offset
	}
	return b.fetched
}

// pass retires the sightings whose records have all been taken.
func (b *buffer) pass() {
	position := b.position()
	b.readable.retire(position)
	b.caughtUp = max(b.caughtUp, b.ends.retire(position))
	if position >= b.limit {
		b.caughtUp = always
	}
}

// Peek returns the source's next record and a moment by which it could be read,
// or nil.
func (in *Inbox) Peek(source int) (*kgo.Record, Moment) {
	b := &in.buffers[source]
	if len(b.records) == 0 {
		return nil, 0
	}
	return b.records[0], b.readable[0].at
}

// Waiting returns the source's records that have not been taken. They are valid until the inbox changes.
func (in *Inbox) Waiting(source int) []*kgo.Record { return in.buffers[source].records }

// Take removes the record that Peek returns.
func (in *Inbox) Take(source int) {
	b := &in.buffers[source]
	b.bytes -= Size(b.records[0])
	b.records[0] = nil
	b.records = b.records[1:]
	b.pass()
}

// Position is the offset before which all of the source has been taken.
func (in *Inbox) Position(source int) int64 { return in.buffers[source].position() }

// CaughtUp is the latest moment as of which the source has nothing left to take.
func (in *Inbox) CaughtUp(source int) Moment { return in.buffers[source].caughtUp }

// Buffered returns the number and the size of the source's waiting records.
func (in *Inbox) Buffered(source int) (records, bytes int) {
	return len(in.buffers[source].records), in.buffers[source].bytes
}

// Fetched is the offset to fetch the source from, and whether that is its end.
func (in *Inbox) Fetched(source int) (offset int64, ended bool) {
	b := &in.buffers[source]
	return b.fetched, b.fetched >= b.limit
}

// Unfetched reports whether the source is known to have more than was delivered.
func (in *Inbox) Unfetched(source int) bool {
	return in.buffers[source].high > in.buffers[source].fetched
}

// Lag is how many offsets of the source are known to exist and not yet taken.
func (in *Inbox) Lag(source int) int64 {
	b := &in.buffers[source]
	return max(b.high, b.fetched) - b.position()
}

// Ended reports whether every source has been taken up to its end.
func (in *Inbox) Ended() bool {
	return !slices.ContainsFunc(in.buffers, func(b buffer) bool { return b.caughtUp != always })
}
