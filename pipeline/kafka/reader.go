package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Reader fetches the committed records of some partitions, from exact offsets.
type Reader struct {
	client     *kgo.Client
	partitions []Partition
	places     map[Partition]int
	paused     []bool
}

// NewReader starts each partition at its offset. If that is no longer there,
// [Reader.Poll] fails; it never skips.
func (c *Cluster) NewReader(partitions []Partition, from []int64) (*Reader, error) {
	r := &Reader{partitions: partitions, places: map[Partition]int{}, paused: make([]bool, len(partitions))}
	starts := map[string]map[int32]kgo.Offset{}
	for i, p := range partitions {
		if starts[p.Topic] == nil {
			starts[p.Topic] = map[int32]kgo.Offset{}
		}
		starts[p.Topic][p.Index], r.places[p] = kgo.NoResetOffset().At(from[i]), i
	}
	var err error
	r.client, err = c.newClient(
		kgo.ConsumePartitions(starts),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		// Markers take up offsets, so without them a partition may never seem to end.
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(8<<20),
		// Resuming a partition waits for the fetch in flight.
		kgo.FetchMaxWait(100*time.Millisecond),
	)
	return r, err
}

// Close stops fetching.
func (r *Reader) Close() { r.client.Close() }

// Fetched is what one partition gave.
type Fetched struct {
	// Place is the partition's index in the list given to NewReader.
	Place   int
	Records []*kgo.Record
	// Next is the offset after the records and any markers among them.
	Next int64
}

// Poll waits for records or markers. It may run beside [Reader.Pause].
func (r *Reader) Poll(ctx context.Context) (all []Fetched, err error) {
	r.client.PollFetches(ctx).EachPartition(func(p kgo.FetchTopicPartition) {
		partition := Partition{p.Topic, p.Partition}
		switch {
		case p.Err != nil && p.Topic == "":
			err = errors.Join(err, failed("read from Kafka", p.Err))
		case p.Err != nil:
			err = errors.Join(err, failed("read "+partition.String(), p.Err))
		case len(p.Records) > 0:
			next := p.Records[len(p.Records)-1].Offset + 1
			all = append(all, Fetched{r.places[partition], slices.DeleteFunc(p.Records, isMarker), next})
		}
	})
	return all, err
}

func isMarker(r *kgo.Record) bool { return r.Attrs.IsControl() }

// Pause stops or resumes the fetching of one partition.
func (r *Reader) Pause(place int, paused bool) {
	if r.paused[place] == paused {
		return
	}
	p := r.partitions[place]
	if r.paused[place] = paused; paused {
		r.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Index}})
	} else {
		r.client.ResumeFetchPartitions(map[string][]int32{p.Topic: {p.Index}})
	}
}

// Log reads given ranges of partitions, as replaying the journal needs to. Each
// partition has a reader of its own, so that one is fetched only as fast as it
// is used. It is not safe for concurrent use.
type Log struct {
	*Cluster
	cursors map[Partition]*cursor
}

type cursor struct {
	reader *Reader
	// records are all those from at up to fetched.
	records     []*kgo.Record
	at, fetched int64
}

// NewLog returns a log, which must be closed.
func (c *Cluster) NewLog() *Log { return &Log{c, map[Partition]*cursor{}} }

// Close stops its readers.
func (l *Log) Close() {
	for p, c := range l.cursors {
		c.reader.Close()
		delete(l.cursors, p)
	}
}

// patience is how long a read may get nothing. It outlasts a dead owner's transaction.
const patience = 2 * transactionTimeout

// Read returns some of the committed records in [from, end), and the offset
// after from at which to go on. It is quickest if called with that next.
func (l *Log) Read(ctx context.Context, p Partition, from, end int64) ([]*kgo.Record, int64, error) {
	c := l.cursors[p]
	if c == nil || from < c.at || from > c.fetched {
		reader, err := l.NewReader([]Partition{p}, []int64{from})
		if err != nil {
			return nil, 0, err
		}
		if c != nil {
			c.reader.Close()
		}
		c = &cursor{reader: reader, at: from, fetched: from}
		l.cursors[p] = c
	}
	if c.fetched == from {
		if err := l.fetch(ctx, c, p); err != nil {
			return nil, 0, err
		}
	}
	find := func(offset int64) int {
		return sort.Search(len(c.records), func(i int) bool { return c.records[i].Offset >= offset })
	}
	c.at = min(end, c.fetched)
	first, last := find(from), find(c.at)
	records := c.records[first:last:last]
	c.records = c.records[last:]
	return records, c.at, nil
}

// fetch moves the cursor on, by records or past offsets that have none.
func (l *Log) fetch(ctx context.Context, c *cursor, p Partition) error {
	from, cause := c.fetched, errors.New("a transaction there is still open")
	for deadline := time.Now().Add(patience); c.fetched == from; {
		if time.Now().After(deadline) {
			return &Transient{fmt.Errorf("read %v: nothing came from offset %d for %v: %w", p, from, patience, cause)}
		}
		waiting, cancel := context.WithTimeout(ctx, Silence)
		all, err := c.reader.Poll(waiting)
		cancel()
		for _, f := range all {
			c.records, c.fetched = append(c.records, f.Records...), max(c.fetched, f.Next)
		}
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			if err != nil {
				return err
			}
		} else if c.fetched, err = l.Skip(ctx, p, c.fetched); err != nil {
			cause = err
		}
	}
	return nil
}
