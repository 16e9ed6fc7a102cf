package encoder

import "slices"

// Peek returns what an event with these fields would get just after the clock,
// and changes nothing. Streamed labels and defaults that the clock has not
// passed are left out. Fields must have one entry for each of [Spec.Fields].
//
// The result's slices are the caller's. One Peek at a time may run beside
// [Encoder.Checkpoint], [Encoder.Stats] and [Encoder.Clock], which write nothing that it reads.
func (e *Encoder) Peek(fields [][]byte) Result {
	now := e.clock + 1
	for _, d := range e.dictionaries {
		key := d.keyOf(fields)
		d.current = d.find(key, hashOf(key))
	}
	for _, s := range e.sources {
		due := s.pending.due(now)
		for _, t := range s.tables {
			s.readAhead(t, due, now)
		}
	}
	result := Result{AsOf: now, Values: make([]float64, len(e.columns)), Support: make([]float64, len(e.columns))}
	e.evaluate(result.Values, result.Support)
	return result
}

// Seen reports whether any of the values has totals of the event's category behind it.
func (r Result) Seen() bool {
	return slices.ContainsFunc(r.Support, func(n float64) bool { return n > 0 })
}

// The categories of a trial table: the one asked about, and all the others.
const (
	asked = 1
	other = 2
)

// readAhead loads t.own and t.all as advancing to now would leave them, by
// doing that to a trial copy of the two rows.
func (s *source) readAhead(t *table, due []row, now int64) {
	id := t.dictionary.current
	trial := t.trial(id)
	place := func(o observation) uint32 {
		if o.category(t.column) == id {
			return asked
		}
		return other
	}
	for _, r := range due {
		if o := observation(r); o.category(t.column) != 0 {
			trial.learn(place(o), o.known(), o.value(), o.weight())
		}
	}
	for number, r := s.log.next(t.from); t.window > 0 && r != nil && observation(r).known() < now-t.window; number, r = s.log.next(number + 1) {
		if o := observation(r); o.category(t.column) != 0 {
			trial.retract(place(o), o.known(), o.value(), o.weight())
		}
	}
	trial.read(asked, now)
	t.own, t.all = trial.own, trial.all
}

// trial returns a table with a copy of everyone's row, and of one category's as asked.
func (t *table) trial(id uint32) *table {
	trial := *t
	trial.dictionary = new(dictionary)
	// A whole page for three rows would be most of a lookup's cost.
	short := &page{data: make([]byte, (other+1)*t.rows.width)}
	trial.tableStore = tableStore{rows: rows{width: t.rows.width, spare: short}}
	if t.spill != nil {
		trial.spill = newBlobs()
	}
	if t.spread != nil {
		trial.spread = &rows{width: spreadWidth}
	}
	t.copyRow(&trial, everyone, everyone)
	if id != 0 {
		t.copyRow(&trial, int64(id), asked)
	}
	return &trial
}

func (t *table) copyRow(into *table, from, to int64) {
	original := t.rows.get(from)
	if original == nil {
		return
	}
	r := into.rows.edit(to)
	copy(r, original)
	for at := t.sumsAt; t.spill != nil && at < t.epochAt; at += sumWidth {
		if held, ok := spilled(r[at:]); ok {
			r.setInt(at+8, spillTag|int64(into.spill.put(t.spill.get(held, new([]byte)))))
		}
	}
	if t.spread != nil {
		copy(into.spread.edit(to), t.spread.get(from))
	}
}

// Explanation is the arithmetic behind one value.
type Explanation struct {
	Column  string
	Feature Feature
	Value   float64
	// N and S are the category's weight and weighted sum, and AllN and AllS
	// everyone's. A feature that counts events has S equal to N.
	N, S, AllN, AllS float64
	// Prior and Smoothing are set for a Mean. Automatic smoothing is infinite
	// while all labels are equal.
	Prior, Smoothing float64
}

// Explain returns the totals behind each value that [Encoder.Peek] gives.
func (e *Encoder) Explain(fields [][]byte) []Explanation {
	values := e.Peek(fields).Values
	explained := make([]Explanation, len(e.columns))
	for i := range e.columns {
		c := &e.columns[i]
		own, all := &c.table.own, &c.table.all
		explained[i] = Explanation{
			Column: c.name, Feature: *c.feature, Value: values[i],
			N: own.n, S: own.sums[c.class], AllN: all.n, AllS: all.sums[c.class],
		}
		if c.feature.Kind == Mean {
			explained[i].Prior, explained[i].Smoothing = c.prior(all, values), c.smoothing(own, all)
		}
	}
	return explained
}
