package encoder

import "slices"

// Every row of a queue starts with its time and a number that breaks ties.
const (
	timeAt  = 0
	orderAt = 8
)

func earlier(a, b row) bool {
	ta, tb := a.int(timeAt), b.int(timeAt)
	return ta < tb || (ta == tb && a.int(orderAt) < b.int(orderAt))
}

// queue gives rows back in order of time. Those that come in order, as nearly
// all do, wait in a line; only the others pay for a heap.
type queue struct {
	line fifo
	heap rows
	// pushed counts the rows ever pushed, for callers to number them.
	pushed int64
}

func newQueue(width int) queue {
	return queue{line: fifo{rows: rows{width: width}}, heap: rows{width: width}}
}

func (q *queue) count() int { return q.line.count + q.heap.count }

// push copies r into the queue.
func (q *queue) push(r row) {
	q.pushed++
	if last := q.line.get(q.line.tail - 1); last == nil || earlier(last, r) {
		_, added := q.line.push()
		copy(added, r)
		return
	}
	at := int64(q.heap.count)
	for ; at > 0 && earlier(r, q.heap.get((at-1)/2)); at = (at - 1) / 2 {
		copy(q.heap.edit(at), q.heap.get((at-1)/2))
	}
	copy(q.heap.edit(at), r)
}

// pop moves the first row into r, if its time is before now.
func (q *queue) pop(r row, now int64) bool {
	at, first := q.line.front()
	if top := q.heap.get(0); top != nil && (first == nil || earlier(top, first)) {
		if top.int(timeAt) >= now {
			return false
		}
		copy(r, top)
		q.removeTop()
		return true
	}
	if first == nil || first.int(timeAt) >= now {
		return false
	}
	copy(r, first)
	q.line.delete(at)
	return true
}

func (q *queue) removeTop() {
	end := int64(q.heap.count - 1)
	last := q.heap.get(end)
	at := int64(0)
	for child := int64(1); child < end; child = 2*at + 1 {
		if child+1 < end && earlier(q.heap.get(child+1), q.heap.get(child)) {
			child++
		}
		if !earlier(q.heap.get(child), last) {
			break
		}
		copy(q.heap.edit(at), q.heap.get(child))
		at = child
	}
	copy(q.heap.edit(at), last)
	q.heap.delete(end)
}

// due lists the rows that pop would give, and leaves them in the queue.
func (q *queue) due(now int64) []row {
	var due []row
	for _, r := range q.line.all() {
		if r.int(timeAt) >= now {
			break
		}
		due = append(due, r)
	}
	for next := []int64{0}; len(next) > 0; next = next[1:] {
		if r := q.heap.get(next[0]); r != nil && r.int(timeAt) < now {
			due, next = append(due, r), append(next, 2*next[0]+1, 2*next[0]+2)
		}
	}
	slices.SortFunc(due, func(a, b row) int {
		if earlier(a, b) {
			return -1
		}
		return 1
	})
	return due
}
