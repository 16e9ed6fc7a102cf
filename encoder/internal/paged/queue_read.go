package paged

import "container/heap"

// QueueReader gives the rows that [Queue.Pop] would, and leaves them in the queue.
// It must not be used once the queue has changed.
type QueueReader struct {
	queue *Queue
	// next has the line's next row, each run's, and those of the heap whose parents have been read.
	next queuePlaces
}

// queuePlace is a row's time and tie-break, and where the rest of it is.
type queuePlace struct {
	key    [runNextAt]byte
	at     int64
	inHeap bool
	// run is nil for a row of the line or the heap.
	run *sortedRun
}

// Reset turns the reader to the first row of a queue.
func (r *QueueReader) Reset(q *Queue) {
	r.queue = q
	r.next = r.next[:0]
	at, first := q.Line.Front()
	r.add(queuePlace{at: at}, first)
	r.add(queuePlace{inHeap: true}, q.Heap.Get(0))
	for _, run := range q.sorted.byNext {
		entry := q.sorted.list.row(run)
		r.add(queuePlace{at: entry.Int(runNextAt), run: run}, entry)
	}
}

func (r *QueueReader) add(place queuePlace, row Row) {
	if row != nil {
		copy(place.key[:], row)
		r.next = append(r.next, place)
		heap.Fix(&r.next, len(r.next)-1)
	}
}

// Next copies the next row into row, if its time is before now.
func (r *QueueReader) Next(row Row, now int64) bool {
	if len(r.next) == 0 || Row(r.next[0].key[:]).Int(TimeAt) >= now {
		return false
	}
	q, place := r.queue, r.next[0]
	heap.Pop(&r.next)
	switch {
	case place.inHeap:
		copy(row, q.Heap.Get(place.at))
		for _, child := range [...]int64{2*place.at + 1, 2*place.at + 2} {
			r.add(queuePlace{at: child, inHeap: true}, q.Heap.Get(child))
		}
	case place.run != nil:
		copy(row, q.sorted.read(place.run, place.at))
		if at := place.at + 1; at < place.run.end {
			r.add(queuePlace{at: at, run: place.run}, q.sorted.read(place.run, at))
		}
	default:
		copy(row, q.Line.AtCursor(place.at))
		at, following := q.Line.Next(place.at + 1)
		r.add(queuePlace{at: at}, following)
	}
	shelf := q.sorted.list.shelf
	return shelf == nil || shelf.Err() == nil
}

// queuePlaces implements [heap.Interface]. No place goes through Push or Pop, as that would allocate.
type queuePlaces []queuePlace

func (p *queuePlaces) Len() int { return len(*p) }

func (p *queuePlaces) Less(a, b int) bool { return earlier((*p)[a].key[:], (*p)[b].key[:]) }

func (p *queuePlaces) Swap(a, b int) { (*p)[a], (*p)[b] = (*p)[b], (*p)[a] }

func (p *queuePlaces) Push(place any) { *p = append(*p, place.(queuePlace)) }

func (p *queuePlaces) Pop() any {
	*p = (*p)[:len(*p)-1]
	return nil
}
