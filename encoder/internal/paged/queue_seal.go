package paged

import (
	"container/heap"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

var _ Sealable = (*Queue)(nil)

// A sortedRun is a file of rows that came out of order, sorted. Its own words in its
// list are the time and the tie-break of its next row, and that row's number. Finding
// the earliest row of all runs therefore reads none of them.
type sortedRun = listedFile[bufferedPage]

const runNextAt = 16

// sortedRuns is the sealed part of a [Queue]'s heap.
type sortedRuns struct {
	shape rowShape
	list  fileList[bufferedPage]
	// byNext is a heap of the runs.
	byNext []*sortedRun
	// waiting counts the rows of all runs.
	waiting int

	stretch sealed.Stretch
	page    sealed.Page
}

// first returns the time and tie-break of the earliest row. There must be one.
func (s *sortedRuns) first() Row { return s.list.row(s.byNext[0]) }

// read returns a row of a run, or zeros after a failure. It is valid until the next call.
func (s *sortedRuns) read(run *sortedRun, i int64) Row {
	width := s.shape.width()
	block := int(i >> pageShift)
	if run.own.data == nil || run.own.number != int64(block) {
		if !s.list.shelf.Read(&s.stretch, &run.File, block, block+1) {
			return make(Row, width)
		}
		if !s.shape.parse(&s.page, s.stretch.Block(block), s.list.places(run)) {
			s.list.shelf.Misfit(&run.File)
			return make(Row, width)
		}
		s.shape.unpack(&run.own.unpackedPage, &s.page, s.list.places(run))
		run.own.number = int64(block)
	}
	return run.own.row(slotOf(i), width)
}

func (s *sortedRuns) turnTo(run *sortedRun, next int64, r Row) {
	entry := s.list.edit(run)
	copy(entry, r[:runNextAt])
	entry.SetInt(runNextAt, next)
}

// pop moves the earliest row into r.
func (s *sortedRuns) pop(r Row) {
	run := s.byNext[0]
	next := s.first().Int(runNextAt)
	copy(r, s.read(run, next))
	s.waiting--
	if next+1 == run.end {
		heap.Pop(s)
		s.list.remove(run)
		return
	}
	s.turnTo(run, next+1, s.read(run, next+1))
	heap.Fix(s, 0)
}

// Len and the methods below implement [heap.Interface].
func (s *sortedRuns) Len() int { return len(s.byNext) }

func (s *sortedRuns) Less(a, b int) bool {
	return earlier(s.list.row(s.byNext[a]), s.list.row(s.byNext[b]))
}

func (s *sortedRuns) Swap(a, b int) { s.byNext[a], s.byNext[b] = s.byNext[b], s.byNext[a] }

func (s *sortedRuns) Push(run any) { s.byNext = append(s.byNext, run.(*sortedRun)) }

func (s *sortedRuns) Pop() any {
	last := len(s.byNext) - 1
	run := s.byNext[last]
	s.byNext = slices.Delete(s.byNext, last, last+1)
	return run
}

// Shelve makes a new queue [Sealable], as [Log.Shelve] does a log. It cannot then [Queue.Remove].
func (q *Queue) Shelve(shelf *sealed.Shelf, ids int) {
	q.Line.Shelve(shelf, ids)
	q.sorted = sortedRuns{shape: q.Line.cold.shape, list: newFileList[bufferedPage](shelf, ids)}
}

// Rearrange is as [Log.Rearrange].
func (q *Queue) Rearrange(places []int) {
	q.Line.Rearrange(places)
	q.Heap.rearrange(q.sorted.shape.ids, places)
	q.sorted.list.rows.rearrange(q.sorted.shape.ids, places)
	q.sorted.shape.ids = len(places)
	for _, run := range q.sorted.byNext {
		run.own.data = nil
	}
}

func (q *Queue) heapIsDue(s Sealing) bool { return int64(q.Heap.count) >= s.KeepRows+s.FileRows }

// Behind implements [Sealable].
func (q *Queue) Behind(s Sealing) bool { return q.heapIsDue(s) || q.Line.Behind(s) }

// Work implements [Sealable].
func (q *Queue) Work(s Sealing) {
	if q.heapIsDue(s) {
		q.sealHeap(s)
		return
	}
	q.Line.Work(s)
}

// sealHeap takes the heap's last places. What is left is still a heap, with the earlier rows.
func (q *Queue) sealHeap(s Sealing) {
	from := int64(q.Heap.count) - s.FileRows
	rows := make([]Row, s.FileRows)
	for i := range rows {
		rows[i] = q.Heap.Get(from + int64(i))
	}
	slices.SortFunc(rows, inOrder)
	file, ok := q.sorted.shape.write(q.sorted.list.shelf, 0, s.FileRows, func(i int64) Row { return rows[i] })
	if !ok {
		return
	}
	run := q.sorted.list.add(file, span{0, s.FileRows, s.Stamp()})
	q.sorted.turnTo(run, 0, rows[0])
	q.sorted.waiting += len(rows)
	heap.Push(&q.sorted, run)
	for i := from + s.FileRows - 1; i >= from; i-- {
		if s.Leaving != nil {
			s.Leaving(q.Heap.Get(i))
		}
		q.Heap.Delete(i)
	}
}

// Unseal implements [Sealable].
func (q *Queue) Unseal() {
	q.Line.Unseal()
	r := make(Row, q.Heap.width)
	for q.sorted.waiting > 0 && q.sorted.list.shelf.Err() == nil {
		q.sorted.pop(r)
		q.rise(int64(q.Heap.count), r)
	}
}

// Files implements [Sealable].
func (q *Queue) Files() []Stamped { return append(q.Line.Files(), q.sorted.list.listed()...) }

// SealedParts implements [Sealable].
func (q *Queue) SealedParts() Parts {
	return Join(q.Line.SealedParts(), Parts{Arrays: []*Rows{&q.sorted.list.rows}})
}

// RestoreSealed implements [Sealable].
func (q *Queue) RestoreSealed() bool {
	s := &q.sorted
	if !q.Line.RestoreSealed() || !s.list.restore() {
		return false
	}
	for _, run := range s.list.files {
		next := s.list.row(run).Int(runNextAt)
		if next < 0 || next >= run.end || run.end > int64(run.Blocks)*PageRows {
			return false
		}
		s.waiting += int(run.end - next)
		heap.Push(s, run)
	}
	return true
}

// SealedBytes implements [Sealable].
func (q *Queue) SealedBytes() int64 {
	return q.Line.SealedBytes() + q.sorted.list.bytes() + int64(q.sorted.Len()*PageRows*q.Heap.width)
}
