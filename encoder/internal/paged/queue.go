package paged

// Every row of a queue starts with its time and a number that breaks ties.
const (
	TimeAt  = 0
	OrderAt = 8
)

func earlier(a, b Row) bool {
	if a.Int(TimeAt) != b.Int(TimeAt) {
		return a.Int(TimeAt) < b.Int(TimeAt)
	}
	return a.Int(OrderAt) < b.Int(OrderAt)
}

func inOrder(a, b Row) int {
	if earlier(a, b) {
		return -1
	}
	return 1
}

// Queue gives rows back in order of time. Those that come in order, as nearly
// all do, wait in a line; only the others pay for a heap.
//
// The line is sorted, and the heap uses exactly the rows below its count. An
// owner may rewrite rows in either, but not their times or tie-breaks.
type Queue struct {
	Line Log
	Heap Rows
	// sorted has the rows that have left the heap for files.
	sorted sortedRuns
	// Pushed counts the rows ever pushed, for callers to number them.
	Pushed int64
	// Moved, if set, is shown each row that takes a new place in the heap.
	Moved func(Row)
	// places gives each of the heap's rows by its tie-break. It is nil until Remove needs it.
	places map[int64]int64
}

// NewQueue returns an empty queue of rows that have width bytes each.
func NewQueue(width int) Queue { return Queue{Line: NewLog(width), Heap: NewRows(width)} }

// Count is the number of rows waiting.
func (q *Queue) Count() int { return q.Line.Count() + q.Heap.count + q.sorted.waiting }

// Push copies r into the queue.
func (q *Queue) Push(r Row) {
	q.Pushed++
	if last := q.Line.Get(q.Line.Tail() - 1); last == nil || earlier(last, r) {
		_, added := q.Line.Push()
		copy(added, r)
		return
	}
	q.rise(int64(q.Heap.count), r)
}

// rise puts r in the heap at a vacant place, or as far above it as r belongs.
func (q *Queue) rise(at int64, r Row) {
	for ; at > 0 && earlier(r, q.Heap.Get((at-1)/2)); at = (at - 1) / 2 {
		q.put(at, q.Heap.Get((at-1)/2))
	}
	q.put(at, r)
}

func (q *Queue) put(at int64, r Row) {
	copy(q.Heap.Edit(at), r)
	if q.Moved != nil {
		q.Moved(r)
	}
	if q.places != nil {
		q.places[r.Int(OrderAt)] = at
	}
}

// Pop moves the first row into r, if its time is before now.
func (q *Queue) Pop(r Row, now int64) bool {
	at, first := q.Line.Front()
	top := q.Heap.Get(0)
	if q.sorted.waiting > 0 {
		next := q.sorted.first()
		if (first == nil || earlier(next, first)) && (top == nil || earlier(next, top)) {
			if next.Int(TimeAt) >= now {
				return false
			}
			q.sorted.pop(r)
			return q.sorted.list.shelf.Err() == nil
		}
	}
	if top != nil && (first == nil || earlier(top, first)) {
		if top.Int(TimeAt) >= now {
			return false
		}
		copy(r, top)
		q.removeFromHeap(0)
		return true
	}
	if first == nil || first.Int(TimeAt) >= now {
		return false
	}
	copy(r, first)
	q.Line.Delete(at)
	return true
}

func (q *Queue) removeFromHeap(at int64) {
	delete(q.places, q.Heap.Get(at).Int(OrderAt))
	end := int64(q.Heap.count - 1)
	last := q.Heap.Get(end)
	for child := 2*at + 1; child < end; child = 2*at + 1 {
		if child+1 < end && earlier(q.Heap.Get(child+1), q.Heap.Get(child)) {
			child++
		}
		if !earlier(q.Heap.Get(child), last) {
			break
		}
		q.put(at, q.Heap.Get(child))
		at = child
	}
	if at < end {
		q.rise(at, last)
	}
	q.Heap.Delete(end)
	if end == 0 {
		q.places = nil
	}
}

// Remove moves the row with this tie-break into r. There must be exactly one.
//
// Rows ahead of it in the line go to the heap. Left where they were, a few of
// them could each keep a page.
func (q *Queue) Remove(r Row, order int64) {
	if q.places == nil {
		q.places = make(map[int64]int64, q.Heap.count)
		for at, held := range q.Heap.All() {
			q.places[held.Int(OrderAt)] = at
		}
	}
	if at, ok := q.places[order]; ok {
		copy(r, q.Heap.Get(at))
		q.removeFromHeap(at)
		return
	}
	for at, first := range q.Line.Hot.All() {
		copy(r, first)
		q.Line.Delete(at)
		if r.Int(OrderAt) == order {
			return
		}
		q.rise(int64(q.Heap.count), r)
	}
}

// IndexBytes is about the size in memory of what is not saved.
func (q *Queue) IndexBytes() int64 { return int64(len(q.places)) * 32 }

// Parts lists what is saved.
func (q *Queue) Parts() Parts {
	return Join(q.Line.Parts(), Parts{Scalars: []*int64{&q.Pushed}, Arrays: []*Rows{&q.Heap}})
}

// Sound reports whether a loaded queue is safe to use.
func (q *Queue) Sound() bool {
	_, beyond := q.Heap.Next(int64(q.Heap.count))
	return beyond == nil && q.Line.Hot.Sound()
}
