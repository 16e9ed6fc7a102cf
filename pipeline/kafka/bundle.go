package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fewPartitions is the most for which a reader each is quicker through a backlog,
	// since none of them is ever paused.
	fewPartitions = 8
	// bundleRest is how long partitions are read apart after their bundle has failed.
	bundleRest = 10 * time.Second
	// recordOverhead is about the size of a record besides its key and value.
	recordOverhead = 200
)

// bundle is one reader for partitions that are read side by side. One fetch then
// serves them all, where a reader each takes a client and a round trip each.
//
// A partition is paused while it has more than its share waiting.
type bundle struct {
	reader *Reader
	// windows and bytes are by the reader's places. Bytes is the size of a window's records.
	windows []window
	bytes   []int
	share   int
}

// FollowEnds suits the log to reading a little at a time from partitions that are being written.
func (l *Log) FollowEnds() { l.followsEnds = true }

// Expect says that these partitions are about to be read side by side, from these
// offsets. It changes only how quickly [Log.Read] answers, and is cheap to repeat.
func (l *Log) Expect(partitions []Partition, from []int64) {
	if l.bundle != nil && l.bundle.covers(partitions, from) {
		return
	}
	l.closeBundle()
	if (len(partitions) <= fewPartitions && !l.followsEnds) || time.Since(l.bundleFailed) < bundleRest {
		return
	}
	share := max(2*fetchBytes/len(partitions), leastShare)
	reader, err := l.newReader(slices.Clone(partitions), from, newFetchSizer(l.decompressor, fetchBytes/2, share))
	if err != nil {
		return // Read meets it again, and reports it
	}
	l.bundle = &bundle{reader: reader, bytes: make([]int, len(partitions)), share: share}
	for i, p := range partitions {
		l.bundle.windows = append(l.bundle.windows, window{at: from[i], fetched: from[i]})
		l.closeCursor(p)
	}
}

func (l *Log) closeBundle() {
	if l.bundle != nil {
		l.bundle.reader.Close()
		l.bundle = nil
	}
}

func (b *bundle) covers(partitions []Partition, from []int64) bool {
	if !slices.Equal(partitions, b.reader.partitions) {
		return false
	}
	for i := range from {
		if !b.windows[i].covers(from[i]) {
			return false
		}
	}
	return true
}

// readBundled is [Log.Read], if the bundle can serve it. One partition's error ends a
// whole bundle, and may be of one that nobody needs. So it is left for the
// partition's own reader to meet.
func (l *Log) readBundled(ctx context.Context, p Partition, from, end int64) (records []*kgo.Record, next int64, served bool) {
	b := l.bundle
	if b == nil {
		return nil, 0, false
	}
	place, bundled := b.reader.places[p]
	if !bundled || !b.windows[place].covers(from) {
		return nil, 0, false
	}
	w := &b.windows[place]
	if w.fetched == from {
		b.reader.Pause(place, false)
		if l.fill(ctx, w, p, b.poll) != nil {
			l.closeBundle()
			l.bundleFailed = time.Now()
			return nil, 0, false
		}
	}
	before := w.records
	records = w.take(from, end)
	b.count(place, -sizeOf(before[:len(before)-len(w.records)]))
	return records, w.at, true
}

func (b *bundle) poll(ctx context.Context) error {
	all, err := b.reader.pollBriefly(ctx)
	for _, f := range all {
		b.windows[f.Place].add(f)
		b.count(f.Place, sizeOf(f.Records))
	}
	return err
}

// count resumes a partition well before it runs out, since that waits for the fetch in flight.
func (b *bundle) count(place, bytes int) {
	b.bytes[place] += bytes
	switch {
	case b.bytes[place] > 2*b.share:
		b.reader.Pause(place, true)
	case b.bytes[place] < b.share:
		b.reader.Pause(place, false)
	}
}

func sizeOf(records []*kgo.Record) (bytes int) {
	for _, r := range records {
		bytes += len(r.Key) + len(r.Value) + recordOverhead
		for _, h := range r.Headers {
			bytes += len(h.Key) + len(h.Value)
		}
	}
	return bytes
}
