package merge

import (
	"container/heap"
	"slices"
)

type held[T any] struct {
	mark  Mark
	value T
}

// lane holds one source's records. Those that come in order, as nearly all do,
// wait in line[head:]; only the others pay for a heap.
type lane[T any] struct {
	Frontier
	line   []held[T]
	head   int
	strays strays[T]
}

func (l *lane[T]) empty() bool { return l.head == len(l.line) }

func (l *lane[T]) push(h held[T]) {
	if n := len(l.line); n > l.head && l.line[n-1].mark.Compare(h.mark) > 0 {
		heap.Push(&l.strays, h)
		return
	}
	if l.head > len(l.line)/2 {
		l.line, l.head = slices.Delete(l.line, 0, l.head), 0
	}
	l.line = append(l.line, h)
}

// strayIsFirst relies on each stray sorting before the line's last, which so outlasts them all.
func (l *lane[T]) strayIsFirst() bool {
	return len(l.strays) > 0 && l.strays[0].mark.Compare(l.line[l.head].mark) < 0
}

func (l *lane[T]) first() *held[T] {
	if l.strayIsFirst() {
		return &l.strays[0]
	}
	return &l.line[l.head]
}

func (l *lane[T]) pop() {
	if l.strayIsFirst() {
		heap.Pop(&l.strays)
		return
	}
	l.line[l.head] = held[T]{}
	l.head++
}

// strays is a [heap.Interface].
type strays[T any] []held[T]

func (s *strays[T]) Len() int           { return len(*s) }
func (s *strays[T]) Less(i, j int) bool { return (*s)[i].mark.Compare((*s)[j].mark) < 0 }
func (s *strays[T]) Swap(i, j int)      { (*s)[i], (*s)[j] = (*s)[j], (*s)[i] }
func (s *strays[T]) Push(h any)         { *s = append(*s, h.(held[T])) }

func (s *strays[T]) Pop() any {
	*s = slices.Delete(*s, len(*s)-1, len(*s))
	return nil
}
