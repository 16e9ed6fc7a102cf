package encoder

// Explanation is the arithmetic behind one value.
type Explanation struct {
	Column  string
	Feature Feature
	Value   float64
	// N and S are the category's weight and weighted sum, and AllN and AllS
	// everyone's. A feature that counts events has S equal to N.
	N, S, AllN, AllS float64
	// Prior and Smoothing are set for a kind that [Kind.Shrinks]. Automatic
	// smoothing is infinite while all labels are equal.
	Prior, Smoothing float64
}

// Explain returns the totals behind each value that [Encoder.Peek] gives.
// Hidden features are among them.
func (e *Encoder) Explain(fields [][]byte) []Explanation {
	return e.ExplainEvent(&Event{Fields: fields})
}

// ExplainEvent is to [Encoder.PeekEvent] what [Encoder.Explain] is to Peek.
func (e *Encoder) ExplainEvent(ev *Event) []Explanation {
	values := e.PeekEvent(ev).Values
	explained := make([]Explanation, len(e.columns))
	for i := range e.columns {
		c := &e.columns[i]
		own := &c.table.own
		all := &c.table.all
		explained[i] = Explanation{
			Column: c.name, Feature: *c.feature, Value: values[i],
			N: own.n, S: own.sums[c.class], AllN: all.n, AllS: all.sums[c.class],
		}
		if c.feature.Kind.Shrinks() {
			explained[i].Prior = c.prior(all, c.parentValue(values))
			explained[i].Smoothing = c.smoothing(own, all)
		}
	}
	return explained
}

// Arithmetic spells out the value's formula, such as "3 / 40", with each number
// as the function writes it. It is empty for an unknown kind.
func (e Explanation) Arithmetic(number func(float64) string) string {
	if !e.Feature.Kind.known() {
		return ""
	}
	return e.Feature.Kind.info().arithmetic(e, number)
}

// zeroForNoCount is the arithmetic of a kind that gives 0 to a category never seen.
const zeroForNoCount = "0, as the count is 0"
