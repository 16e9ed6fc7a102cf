package encoder

// Explanation is the arithmetic behind one value.
type Explanation struct {
	Column  string
	Feature Feature
	// Value is NaN if null.
	Value float64
	// N and S are the category's weight and weighted sum, and AllN and AllS
	// everyone's. A feature that counts events, or whose kind ignores weights, has
	// the count in both. An Expr has none.
	N, S, AllN, AllS float64
	// Prior and Smoothing are set for a kind that [Kind.Shrinks]. Automatic
	// smoothing is infinite while all labels are equal.
	Prior, Smoothing float64
}

// Explain returns the totals behind each value that [Encoder.Peek] gives, and behind the hidden ones.
func (e *Encoder) Explain(fields [][]byte) []Explanation {
	return e.ExplainEvent(&Event{Fields: fields})
}

// ExplainEvent is to [Encoder.PeekEvent] what [Encoder.Explain] is to Peek.
func (e *Encoder) ExplainEvent(ev *Event) []Explanation {
	e.loadAfterClock(ev)
	values, _ := e.allColumns(ev)
	explained := make([]Explanation, len(e.columns))
	for i := range e.columns {
		c := &e.columns[i]
		explained[i] = Explanation{Column: c.name, Feature: *c.feature, Value: values[i]}
		if c.reading != nil {
			explained[i].addTotals(c, values)
		}
	}
	return explained
}

func (e *Explanation) addTotals(c *column, values []float64) {
	own := &c.reading.own
	all := &c.reading.all
	e.N = own.n
	e.S = own.sums[c.class]
	e.AllN = all.n
	e.AllS = all.sums[c.class]
	if c.reading.table.lapses {
		// Such a table does not count what is in its window. It knows only that the newest is.
		e.N = min(e.N, 1)
		e.S = e.N
		e.AllN = 0
		e.AllS = 0
	}
	if c.feature.Kind.Shrinks() {
		e.Prior = c.prior(all, c.parentValue(values))
		e.Smoothing = c.smoothing(own, all)
	}
}

// Arithmetic spells out the value's formula, such as "3 / 40", with each number
// as the function writes it. It is empty for an unknown kind.
func (e Explanation) Arithmetic(number func(float64) string) string {
	f := e.Feature
	switch {
	case f.Expr != "":
		return f.Expr
	case !f.Kind.known():
		return ""
	case e.N == 0 && f.Kind.gives(nullWhenEmpty) && f.Empty != nil:
		return "its empty value, as the count is 0"
	case e.N == 0 && f.Kind.gives(nullWhenEmpty):
		return "null, as the count is 0"
	}
	return f.Kind.info().arithmetic(e, number)
}

// zeroForNoCount is the arithmetic of a kind that gives 0 to a category never seen.
const zeroForNoCount = "0, as the count is 0"
