package kafka

import (
	"context"
	"errors"
	"fmt"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Log reads given ranges of partitions, as replaying the journal needs to. Each
// partition has a reader of its own, so that one is fetched only as fast as it
// is used, unless [Log.Expect] has bundled it. It is not safe for concurrent use.
type Log struct {
	*Cluster
	cursors map[Partition]*cursor
	// bundle may be nil.
	bundle       *bundle
	bundleFailed time.Time
	followsEnds  bool
}

// window is what has been fetched of a partition, and not yet read.
type window struct {
	// records are all those from at up to fetched.
	records     []*kgo.Record
	at, fetched int64
}

func (w *window) covers(offset int64) bool { return w.at <= offset && offset <= w.fetched }

func (w *window) add(f Fetched) {
	w.records = append(w.records, f.Records...)
	w.fetched = max(w.fetched, f.Next)
}

// take moves the window on to end, or as far as it reaches.
func (w *window) take(from, end int64) []*kgo.Record {
	find := func(offset int64) int {
		return sort.Search(len(w.records), func(i int) bool { return w.records[i].Offset >= offset })
	}
	w.at = min(end, w.fetched)
	first, last := find(from), find(w.at)
	records := w.records[first:last:last]
	w.records = w.records[last:]
	if len(w.records) == 0 {
		w.records = nil
	}
	return records
}

type cursor struct {
	reader *Reader
	window
}

func (c *cursor) poll(ctx context.Context) error {
	all, err := c.reader.pollBriefly(ctx)
	for _, f := range all {
		c.add(f)
	}
	return err
}

// NewLog returns a log, which must be closed.
func (c *Cluster) NewLog() *Log { return &Log{Cluster: c, cursors: map[Partition]*cursor{}} }

// Close stops its readers.
func (l *Log) Close() {
	l.closeBundle()
	for p := range l.cursors {
		l.closeCursor(p)
	}
}

func (l *Log) closeCursor(p Partition) {
	if c := l.cursors[p]; c != nil {
		c.reader.Close()
		delete(l.cursors, p)
	}
}

// readTimeout is how long a read may get nothing, unless a quota is the cause.
// It outlasts a dead owner's transaction.
const readTimeout = 2 * transactionTimeout

// share is the memory to aim for in a fetch of one partition.
func (l *Log) share() int { return max(2*fetchBytes/(len(l.cursors)+3), leastShare) }

// Read returns some of the committed records in [from, end), and the offset
// after from at which to go on. It is quickest if called with that next.
func (l *Log) Read(ctx context.Context, p Partition, from, end int64) ([]*kgo.Record, int64, error) {
	if records, next, served := l.readBundled(ctx, p, from, end); served {
		return records, next, nil
	}
	c := l.cursors[p]
	if c == nil || !c.covers(from) {
		reader, err := l.newReader([]Partition{p}, []int64{from}, newFetchSizer(l.decompressor, l.share(), l.share()))
		if err != nil {
			return nil, 0, err
		}
		l.closeCursor(p)
		c = &cursor{reader, window{at: from, fetched: from}}
		l.cursors[p] = c
	}
	if c.fetched == from {
		c.reader.sizer.aimFor(l.share())
		if err := l.fill(ctx, &c.window, p, c.poll); err != nil {
			// The reader may be past records that it never gave.
			l.closeCursor(p)
			return nil, 0, err
		}
	}
	records := c.take(from, end)
	return records, c.at, nil
}

// fill moves a window's end on, by records or past offsets that have none.
func (l *Log) fill(ctx context.Context, w *window, p Partition, poll func(context.Context) error) error {
	from := w.fetched
	cause := errors.New("a transaction there is still open")
	silentSince := time.Now()
	for deadline := time.Now().Add(readTimeout); w.fetched == from; {
		if l.fetches.active() {
			deadline = time.Now().Add(readTimeout)
		}
		if time.Now().After(deadline) {
			return &Transient{fmt.Errorf("read %v: nothing came from offset %d for %v: %w", p, from, readTimeout, cause)}
		}
		err := poll(ctx)
		if err != nil {
			return err
		}
		if w.fetched > from || time.Since(silentSince) < Silence {
			continue
		}
		w.fetched, err = l.Skip(ctx, p, from)
		if err != nil {
			cause = err
		}
		silentSince = time.Now()
	}
	return nil
}
