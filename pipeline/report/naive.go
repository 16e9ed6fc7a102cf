package report

import (
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// naiveEncoder learns the whole table, with no notion of time. It has only the features
// that mean something so, and take no room for each row: not a streak, nor a quantile.
type naiveEncoder struct {
	// learner gives way to whole once all rows are known. Both are nil if there is no such feature.
	learner *encoder.Encoder
	whole   *encoder.Model
	event   encoder.Event
	values  []float64
	// These give the places of the event's Fields, Passed and Numbers in the backfill's event.
	fields, conditions, numbers []int
	// columns gives the place of each of the report's columns among the values, or -1.
	columns []int
}

func newNaiveEncoder(spec encoder.Spec) (*naiveEncoder, error) {
	own := timeless(spec)
	n := &naiveEncoder{
		fields:     placesIn(spec.Fields(), own.Fields()),
		conditions: placesIn(spec.Conditions(), own.Conditions()),
		columns:    placesIn(own.Columns(), spec.Columns()),
	}
	for _, number := range own.Numbers() {
		if number.Condition >= 0 {
			number.Condition = n.conditions[number.Condition]
		}
		n.numbers = append(n.numbers, slices.Index(spec.Numbers(), number))
	}
	if len(own.Features) == 0 {
		return n, nil
	}
	var err error
	n.learner, err = encoder.New(own)
	return n, err
}

func placesIn(all, some []string) (places []int) {
	for _, name := range some {
		places = append(places, slices.Index(all, name))
	}
	return places
}

// timeless returns the features that a naive encoder has, without the settings that need time.
func timeless(spec encoder.Spec) encoder.Spec {
	spec.Dedupe = 0
	spec.Targets = slices.Clone(spec.Targets)
	for i := range spec.Targets {
		t := &spec.Targets[i]
		t.Delay = 0
		t.KnownAt = ""
		t.Default = nil
		t.DefaultAfter = 0
		t.Stream = nil
		t.LabelFields = nil
	}
	all := spec.Features
	spec.Features = nil
	for _, f := range all {
		isUsed := !f.Hidden || slices.ContainsFunc(all, func(child encoder.Feature) bool { return child.Parent == f.Name })
		if f.Expr != "" || !f.Kind.Pools() || !isUsed {
			continue
		}
		f.Window = 0
		f.HalfLife = 0
		f.ForgetAfter = 0
		f.Offset = 0
		f.SeesTies = false
		f.Hidden = false
		spec.Features = append(spec.Features, f)
	}
	return spec
}

// has reports whether one of the report's columns has a naive value.
func (n *naiveEncoder) has(column int) bool { return n.columns[column] >= 0 }

func (n *naiveEncoder) pickFields(fields [][]byte) {
	n.event.Fields = n.event.Fields[:0]
	for _, at := range n.fields {
		n.event.Fields = append(n.event.Fields, fields[at])
	}
}

// learn takes a row with its final labels.
func (n *naiveEncoder) learn(row *batch.Row) error {
	if n.learner == nil {
		return nil
	}
	ev := &n.event
	// An encoder holds a label until its clock moves, so each row gets a time of its own.
	ev.Time++
	n.pickFields(row.Event.Fields)
	ev.Passed = ev.Passed[:0]
	for _, at := range n.conditions {
		ev.Passed = append(ev.Passed, row.Event.Passed[at])
	}
	ev.Numbers = ev.Numbers[:0]
	for _, at := range n.numbers {
		ev.Numbers = append(ev.Numbers, row.Event.Numbers[at])
	}
	ev.Labels = append(ev.Labels[:0], row.Event.Labels...)
	for i, final := range row.Labels {
		ev.Labels[i].Value = final
	}
	_, err := n.learner.Encode(ev)
	return err
}

// freeze ends the learning.
func (n *naiveEncoder) freeze() (err error) {
	if n.learner != nil {
		n.whole, err = encoder.Freeze(n.learner)
		n.learner = nil
	}
	return err
}

// transform fills in those of the report's columns that have a naive value.
func (n *naiveEncoder) transform(into []float64, fields [][]byte) {
	if n.whole == nil {
		return
	}
	n.pickFields(fields)
	n.values = n.whole.Transform(n.values[:0], n.event.Fields)
	for column, at := range n.columns {
		if at >= 0 {
			into[column] = n.values[at]
		}
	}
}
