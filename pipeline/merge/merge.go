// Package merge puts the records of many partitions into one order of time,
// and decides when a record is safe to release. It does no I/O and reads no
// clock.
//
// The order depends only on what each partition holds, not on how it was cut
// into fetches or steps. So a release is always a prefix of that order, and one
// [Mark] in the journal is enough to repeat it.
package merge

import (
	"cmp"
	"math"
	"slices"
)

// Mark is a record's place in the merged order.
type Mark struct {
	// Key is the record's time, unless its partition had already been read more
	// than the wait past that; then it sorts where it was read.
	Key    int64 `json:"key"`
	Source int   `json:"source"`
	Offset int64 `json:"offset"`
}

// Compare orders marks by key, then source, then offset.
func (m Mark) Compare(o Mark) int {
	switch {
	case m.Key != o.Key:
		return cmp.Compare(m.Key, o.Key)
	case m.Source != o.Source:
		return cmp.Compare(m.Source, o.Source)
	}
	return cmp.Compare(m.Offset, o.Offset)
}

// trustAfter is how many doubtful times in a row are taken to be the norm.
const trustAfter = 1000

// Frontier is how far in time a partition has been read.
type Frontier struct {
	Time int64 `json:"time"`
	// Doubted counts the doubtful times since the last sound one.
	Doubted int `json:"doubted,omitempty"`
	// Historic means that the last sound time was long before its record reached
	// Kafka. It only informs a choice that is journalled, so a reader of format 1
	// may ignore it.
	Historic bool `json:"historic,omitempty"`
}

// IsRead reports whether any record has moved the frontier.
func (f Frontier) IsRead() bool { return f.Time != Unread.Time }

// Doubts reports whether a doubtful time is still the exception in the partition.
func (f Frontier) Doubts() bool { return f.Doubted < trustAfter }

// Unread is the frontier of a partition that has given no record.
var Unread = Frontier{Time: math.MinInt64 / 2}

// Merge holds the records that have been read and not yet released.
type Merge[T any] struct {
	wait   int64
	queues []queue[T]
	count  int
	heads  []int
}

// New returns an empty merge. Wait, in microseconds, is how far out of order a
// partition may be.
func New[T any](wait int64, frontiers []Frontier) *Merge[T] {
	m := &Merge[T]{wait: wait, queues: make([]queue[T], len(frontiers))}
	for i, f := range frontiers {
		m.queues[i].Frontier = f
	}
	return m
}

// Len is the number of records held.
func (m *Merge[T]) Len() int { return m.count }

// Frontier returns how far the source has been read.
func (m *Merge[T]) Frontier(source int) Frontier { return m.queues[source].Frontier }

// Floor sorts after every record that the source's unread ones cannot precede.
func (m *Merge[T]) Floor(source int) Mark {
	return Mark{Key: m.queues[source].Time - m.wait, Source: source, Offset: math.MaxInt64}
}

// Add holds the source's next record. A doubtful time is one that was made up
// from the wall clock. It does not count as having read that far, or one such
// record in a backlog would make the rest of its partition late.
func (m *Merge[T]) Add(source int, offset, time int64, doubtful bool, value T) {
	q := &m.queues[source]
	m.Put(Mark{Key: max(time, q.Time-m.wait), Source: source, Offset: offset}, value)
	if !doubtful {
		q.Doubted = 0
	} else if q.Doubts() {
		q.Doubted++
		return
	}
	q.Time = max(q.Time, time)
}

// AddAfter holds the source's next record just after those with the given time,
// and leaves the frontier where it is. It counts as a doubtful time.
func (m *Merge[T]) AddAfter(source int, offset, time int64, value T) {
	q := &m.queues[source]
	m.Put(Mark{Key: max(time+1, q.Time-m.wait), Source: source, Offset: offset}, value)
	q.Doubted++
}

// AddAside holds a record that has no say in how far its partition has been read,
// as a label among events has none. It sorts by its time, but no later than its
// partition's frontier: a label may be given early, since it waits in the encoder.
func (m *Merge[T]) AddAside(source int, offset, time int64, value T) {
	q := &m.queues[source]
	m.Put(Mark{Key: min(max(time, q.Time-m.wait), q.Time), Source: source, Offset: offset}, value)
}

// SetHistoric sets [Frontier.Historic].
func (m *Merge[T]) SetHistoric(source int, historic bool) { m.queues[source].Historic = historic }

// Put holds a record at a mark that it was given before.
func (m *Merge[T]) Put(mark Mark, value T) {
	m.queues[mark.Source].push(held[T]{mark, value})
	m.count++
}

// Release offers the held records in order, and stops at the first that take
// refuses. That one stays.
func (m *Merge[T]) Release(take func(Mark, T) bool) {
	heads := m.heads[:0]
	for i := range m.queues {
		if !m.queues[i].empty() {
			heads = append(heads, i)
		}
	}
	m.heads = heads
	// Sorted is also a heap.
	slices.SortFunc(heads, func(a, b int) int { return m.first(a).Compare(m.first(b)) })
	for len(heads) > 0 {
		q := &m.queues[heads[0]]
		if next := q.first(); !take(next.mark, next.value) {
			return
		}
		m.count--
		q.pop()
		if q.empty() {
			heads[0] = heads[len(heads)-1]
			heads = heads[:len(heads)-1]
		}
		m.siftDown(heads)
	}
}

func (m *Merge[T]) first(source int) Mark { return m.queues[source].first().mark }

// siftDown restores the heap of sources after its first has changed.
func (m *Merge[T]) siftDown(heads []int) {
	for at, child := 0, 1; child < len(heads); at, child = child, 2*child+1 {
		if child+1 < len(heads) && m.first(heads[child+1]).Compare(m.first(heads[child])) < 0 {
			child++
		}
		if m.first(heads[at]).Compare(m.first(heads[child])) < 0 {
			return
		}
		heads[at], heads[child] = heads[child], heads[at]
	}
}

// All visits the held records, source by source.
func (m *Merge[T]) All(yield func(Mark, T) bool) {
	for i := range m.queues {
		for _, h := range slices.Concat(m.queues[i].line[m.queues[i].head:], m.queues[i].outOfOrder) {
			if !yield(h.mark, h.value) {
				return
			}
		}
	}
}
