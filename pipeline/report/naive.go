package report

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// naive learns the whole table, with no notion of time. It has only the features
// that mean something so: a streak does not, and nothing leaks into a sum of amounts.
type naive struct {
	spec encoder.Spec
	// fitter is nil if there is no such feature.
	fitter *encoder.Fitter
	event  encoder.Event
	// These give the places of the event's Fields and Passed in the backfill's event.
	fields, conditions []int
}

func newNaive(spec encoder.Spec) (*naive, error) {
	n := &naive{spec: timeless(spec)}
	if len(n.spec.Features) == 0 {
		return n, nil
	}
	n.fields = placesIn(spec.Fields(), n.spec.Fields())
	n.conditions = placesIn(spec.Conditions(), n.spec.Conditions())
	var err error
	n.fitter, err = encoder.NewFitter(n.spec)
	return n, err
}

func placesIn(all, some []string) (places []int) {
	for _, name := range some {
		places = append(places, slices.Index(all, name))
	}
	return places
}

// timeless returns what can be fitted of the spec, without its settings that need time.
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
	kept := map[string]bool{}
	for _, f := range all {
		if f.Expr != "" || f.Field != "" || !f.Kind.Fits() || (f.Parent != "" && !kept[f.Parent]) {
			continue
		}
		f.Window = 0
		f.HalfLife = 0
		f.ForgetAfter = 0
		f.Offset = 0
		f.SeesTies = false
		kept[f.Name] = true
		spec.Features = append(spec.Features, f)
	}
	return spec
}

// columnsOf returns where values that start with the named one are among the naive values.
func (n *naive) columnsOf(first string, count int) (at columns, ok bool) {
	at = columns{slices.Index(n.spec.Columns(), first), count}
	return at, at.first >= 0
}

// add learns a row with its final labels.
func (n *naive) add(row *batch.Row) error {
	if n.fitter == nil {
		return nil
	}
	ev := &n.event
	ev.Fields = ev.Fields[:0]
	for _, at := range n.fields {
		ev.Fields = append(ev.Fields, row.Event.Fields[at])
	}
	ev.Passed = ev.Passed[:0]
	for _, at := range n.conditions {
		ev.Passed = append(ev.Passed, row.Event.Passed[at])
	}
	ev.Labels = append(ev.Labels[:0], row.Event.Labels...)
	for i, final := range row.Labels {
		ev.Labels[i].Value = final
	}
	return n.fitter.Add(ev)
}

// values returns those of every row, end to end.
func (n *naive) values(ctx context.Context) ([]float64, error) {
	if n.fitter == nil {
		return nil, nil
	}
	return n.fitter.Encode(ctx, encoder.FitOptions{Scheme: encoder.Full})
}
