package encoder

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// GiveUpLabels bounds the labels that no open event can take: those whose id is
// not open, or whose time is past their event's horizon. While a target holds more
// than keep of them, it gives up the oldest, which count as unmatched and go to
// [Hooks.Unmatched]. It gives up no more than most in all, and returns how many.
//
// What it does follows from the state alone, so it is the same after a restore.
// Its cost follows the labels that have arrived since the last call.
func (e *Encoder) GiveUpLabels(keep, most int) int {
	givenUp := 0
	for _, s := range e.sources {
		if s.join != nil {
			givenUp += s.join.giveUp(max(keep, 0), most-givenUp)
		}
	}
	_ = e.settle() // the caller asks Err
	return givenUp
}

func (j *join) giveUp(keep, most int) (givenUp int) {
	// Listing the strays again is paid for by the labels that must arrive first.
	held := j.inbox.Count() + j.waiting.Count()
	if held <= keep/2 || j.inbox.Count() == 0 {
		j.strays = nil
	}
	if held <= keep {
		return 0
	}
	if j.strays == nil {
		j.listStrays()
	}
	// No waiting label has an open event, and all are older than those in the inbox.
	for ; givenUp < most && j.waiting.Count()+j.strays.Len() > keep; givenUp++ {
		if number, r := j.waiting.Front(); r != nil {
			j.abandonWaiting(number, r)
			continue
		}
		oldest := j.strays.byAge[0]
		j.strays.remove(oldest)
		j.inbox.Remove(j.arrival, oldest.order)
		j.abandon(&oldest.id, oldest.time, paged.Blob(j.arrival.Int(inboxRefAt)))
	}
	return givenUp
}

func (j *join) listStrays() {
	j.strays = &strays{byID: map[paged.Token][]*stray{}}
	for _, labels := range []*paged.Rows{&j.inbox.Line.Hot.Rows, &j.inbox.Heap} {
		for _, label := range labels.All() {
			j.noteIfStray(label)
		}
	}
}

// noteIfStray looks at a row of the inbox. A label that an open event can take
// never becomes a stray, since it leaves the inbox before that event closes.
func (j *join) noteIfStray(label paged.Row) {
	id := (*paged.Token)(label[inboxTokenAt:])
	time := label.Int(paged.TimeAt)
	if _, event := j.open.Find(id); event == nil || time > event.Int(paged.TimeAt)+j.horizon {
		j.strays.add(&stray{time: time, order: label.Int(paged.OrderAt), id: *id})
	}
}

// strays lists the labels in an inbox that no open event can take. It follows
// from the inbox and the open events, and is kept only while labels pile up.
type strays struct {
	// byAge is a heap, in the inbox's order.
	byAge []*stray
	byID  map[paged.Token][]*stray
}

type stray struct {
	time, order int64
	id          paged.Token
	// Its places in byAge and in its id's list.
	ageAt, idAt int
}

// strayBytes is about what a stray takes, with its share of both lists.
const strayBytes = 140

func (s *strays) add(label *stray) {
	label.idAt = len(s.byID[label.id])
	s.byID[label.id] = append(s.byID[label.id], label)
	heap.Push(s, label)
}

func (s *strays) remove(label *stray) {
	heap.Remove(s, label.ageAt)
	same := s.byID[label.id]
	last := len(same) - 1
	if last == 0 {
		delete(s.byID, label.id)
		return
	}
	same[last].idAt = label.idAt
	same[label.idAt] = same[last]
	s.byID[label.id] = slices.Delete(same, last, last+1)
}

// popped forgets the label that has left the front of the inbox, if it was a stray.
func (s *strays) popped(order int64) {
	if s.Len() > 0 && s.byAge[0].order == order {
		s.remove(s.byAge[0])
	}
}

// claim forgets the labels that a new event, open until a time, can take.
func (s *strays) claim(id *paged.Token, until int64) {
	for _, label := range slices.Backward(s.byID[*id]) {
		if label.time <= until {
			s.remove(label)
		}
	}
}

// Len and the methods below implement [heap.Interface].
func (s *strays) Len() int { return len(s.byAge) }

func (s *strays) Less(a, b int) bool {
	return cmp.Or(cmp.Compare(s.byAge[a].time, s.byAge[b].time), cmp.Compare(s.byAge[a].order, s.byAge[b].order)) < 0
}

func (s *strays) Swap(a, b int) {
	s.byAge[a], s.byAge[b] = s.byAge[b], s.byAge[a]
	s.byAge[a].ageAt = a
	s.byAge[b].ageAt = b
}

func (s *strays) Push(x any) {
	label := x.(*stray)
	label.ageAt = len(s.byAge)
	s.byAge = append(s.byAge, label)
}

func (s *strays) Pop() any {
	last := len(s.byAge) - 1
	label := s.byAge[last]
	s.byAge = slices.Delete(s.byAge, last, last+1)
	return label
}
