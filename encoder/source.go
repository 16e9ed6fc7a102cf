package encoder

import "math"

// observation is a label with its event's categories. After its known time and
// its number come its value, its weight, and a category for each of its
// source's dictionaries. Category 0 means that the event is older than that
// dictionary.
type observation row

const (
	valueAt      = 16
	weightAt     = 24
	categoriesAt = 32
)

func (o observation) known() int64               { return row(o).int(timeAt) }
func (o observation) number() int64              { return row(o).int(orderAt) }
func (o observation) value() float64             { return row(o).float(valueAt) }
func (o observation) weight() float64            { return row(o).float(weightAt) }
func (o observation) category(column int) uint32 { return row(o).id(categoriesAt + 4*column) }

// source decides what is known when for one target, or for the events
// themselves, and feeds that to the target's tables.
type source struct {
	// index is the target's place in the spec, or -1 for the events.
	index        int
	target       Target
	dictionaries []*dictionary
	tables       []*table
	windowed     bool

	// pending holds the labels that came with their events and are not yet known.
	pending queue
	// log numbers the observations applied, and keeps those still in a window.
	log fifo
	// join is nil unless labels come as a stream.
	join *join

	scratch observation
}

// prepare sizes the source's storage, once its tables are all there.
func (s *source) prepare(hooks *Hooks) {
	width := categoriesAt + 4*len(s.dictionaries)
	s.pending, s.log.width, s.scratch = newQueue(width), width, make(observation, width)
	if s.target.Stream != nil {
		s.join = newJoin(s, hooks, width)
	}
}

// observations lists the arrays whose rows are observations. The last may be nil.
func (s *source) observations() [4]*rows {
	held := [4]*rows{&s.pending.line.rows, &s.pending.heap, &s.log.rows}
	if s.join != nil {
		held[3] = &s.join.standing
	}
	return held
}

// describe writes the weight and categories of the event being encoded into o.
func (s *source) describe(o observation, ev *Event) {
	weight := 1.0
	if s.target.Weight != "" {
		weight = ev.Labels[s.index].Weight
	}
	row(o).setFloat(weightAt, weight)
	for column, d := range s.dictionaries {
		row(o).setID(categoriesAt+4*column, d.current)
	}
}

// hold queues the label in an event at time now until it is known. Even one
// known now waits, since other events may have the same time.
func (s *source) hold(ev *Event, now int64) {
	if len(s.tables) == 0 {
		return
	}
	value, known := 0.0, now+micros(s.target.Delay)
	if s.index >= 0 {
		value = ev.Labels[s.index].Value
	}
	if s.target.KnownAt != "" {
		known = max(now, ev.Labels[s.index].KnownAt)
	}
	if math.IsNaN(value) || known == Never {
		return
	}
	r := row(s.scratch)
	r.setInt(timeAt, known)
	r.setInt(orderAt, s.pending.pushed)
	r.setFloat(valueAt, value)
	s.describe(s.scratch, ev)
	s.pending.push(r)
}

// advance brings the tables from one time to a later one: they then hold
// exactly the labels that an event at now may see.
func (s *source) advance(before, now int64) {
	if s.join != nil {
		s.join.advance(now)
	}
	for s.pending.pop(row(s.scratch), now) {
		s.apply(s.scratch)
	}
	oldest := s.log.tail
	for _, t := range s.tables {
		if t.window > 0 {
			s.expire(t, now)
			oldest = min(oldest, t.from)
		}
		if t.forgetAfter > 0 {
			t.sweep(before, now)
		}
	}
	for s.log.count > 0 {
		number, _ := s.log.front()
		if number >= oldest {
			break
		}
		s.log.delete(number)
	}
}

// apply teaches an observation to every table, and gives it its number.
func (s *source) apply(o observation) {
	row(o).setInt(orderAt, s.log.tail)
	if s.windowed {
		copy(s.log.edit(s.log.tail), o)
	}
	s.log.tail++
	known, value, weight := o.known(), o.value(), o.weight()
	for _, t := range s.tables {
		if id := o.category(t.column); id != 0 {
			t.learn(id, known, value, weight)
		}
	}
}

// withdraw takes an applied observation out of the tables that still include it.
func (s *source) withdraw(o observation) {
	for _, t := range s.tables {
		if id := o.category(t.column); id != 0 && o.number() >= t.from {
			t.retract(id, o.known(), o.value(), o.weight())
		}
	}
	s.log.delete(o.number())
}

func (s *source) expire(t *table, now int64) {
	for {
		number, r := s.log.next(t.from)
		o := observation(r)
		if r == nil || o.known() >= now-t.window {
			return
		}
		if id := o.category(t.column); id != 0 {
			t.retract(id, o.known(), o.value(), o.weight())
		}
		t.from = number + 1
	}
}
