package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// change is what a source tells its tables to do with an observation. A source asks
// its tables nothing, so in a batch it only lists the changes, and lanes carry them out later.
type change struct {
	kind changeKind
	// seenFrom is the first of the batch's admitted events that sees the change.
	seenFrom int32
	// window is the length of the one that an observation has left.
	window int64
}

type changeKind int32

const (
	learned changeKind = iota
	withdrawn
	leftWindow
)

// changeList is changes in order, with a copy of each one's observation.
type changeList struct {
	changes      []change
	observations []byte
	width        int
}

func (l *changeList) observation(i int) observation {
	return l.observations[i*l.width : (i+1)*l.width]
}

func (l *changeList) reset() {
	l.changes = l.changes[:0]
	l.observations = l.observations[:0]
}

// mostChanges bounds a source's list. A leap of the clock can bring millions.
const mostChanges = 8 * BatchSize

// tell has every table make a change: at once, or in a batch before the next event is answered.
func (s *source) tell(c change, o observation) {
	b := s.batch
	if !b.open {
		for _, t := range s.tables {
			s.carryOut(t, c, o)
		}
		return
	}
	c.seenFrom = int32(len(b.admitted))
	s.due.changes = append(s.due.changes, c)
	s.due.observations = append(s.due.observations, o...)
	if len(s.due.changes) == mostChanges {
		b.catchUp()
	}
}

// carryOut writes to nothing but the table.
func (s *source) carryOut(t *table, c change, o observation) {
	id := o.category(t.column)
	switch c.kind {
	case learned:
		if id == noCategory {
			return
		}
		if s.target.Default != nil {
			s.takeBackDefault(t, id, o)
		}
		t.learn(id, o.known(), o.value(), o.weight())
	case withdrawn:
		if id != noCategory && o.number() >= t.from {
			t.retract(id, o.known(), o.value(), o.weight())
		}
	case leftWindow:
		if c.window != t.window || o.number() < t.from {
			return
		}
		if id != noCategory && s.expires(t, o) {
			t.retract(id, o.known(), o.value(), o.weight())
		}
		t.from = o.number() + 1
	}
}

// apply teaches an observation to every table, and gives it its number.
func (s *source) apply(o observation) {
	paged.Row(o).SetInt(paged.OrderAt, s.log.Tail())
	if len(s.windows) > 0 {
		_, r := s.log.Push()
		copy(r, o)
	} else {
		s.log.Skip()
	}
	s.tell(change{kind: learned}, o)
}

// withdraw takes an applied observation out of the tables that still include it.
func (s *source) withdraw(o observation) {
	s.tell(change{kind: withdrawn}, o)
	s.log.Delete(o.number())
}
