package batch

import (
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
)

// putEvent writes all of an event but its time.
func putEvent(record *spill.Record, ev *encoder.Event) {
	record.PutBytes(ev.ID)
	for _, field := range ev.Fields {
		record.PutBytes(field)
	}
	for _, label := range ev.Labels {
		record.PutFloat(label.Value)
		record.PutFloat(label.Weight)
		record.PutInt(label.KnownAt)
	}
	for _, passed := range ev.Passed {
		record.PutBool(passed)
	}
	for _, number := range ev.Numbers {
		record.PutFloat(number)
	}
	for _, input := range ev.Inputs {
		record.PutFloat(input.Number)
		record.PutBytes(input.Text)
	}
}

// readEvent takes the lengths of the event's slices from a shape.
func readEvent(record *spill.Record, ev, shape *encoder.Event) {
	ev.Fields = resized(ev.Fields, len(shape.Fields))
	ev.Labels = resized(ev.Labels, len(shape.Labels))
	ev.Passed = resized(ev.Passed, len(shape.Passed))
	ev.Numbers = resized(ev.Numbers, len(shape.Numbers))
	ev.Inputs = resized(ev.Inputs, len(shape.Inputs))
	ev.ID = record.Bytes()
	for i := range ev.Fields {
		ev.Fields[i] = record.Bytes()
	}
	for i := range ev.Labels {
		ev.Labels[i] = encoder.Label{Value: record.Float(), Weight: record.Float(), KnownAt: record.Int()}
	}
	for i := range ev.Passed {
		ev.Passed[i] = record.Bool()
	}
	for i := range ev.Numbers {
		ev.Numbers[i] = record.Float()
	}
	for i := range ev.Inputs {
		ev.Inputs[i] = encoder.Input{Number: record.Float(), Text: record.Bytes()}
	}
}

// shapeOf returns an empty event whose slices are as long as the given one's.
func shapeOf(ev *encoder.Event) *encoder.Event {
	return &encoder.Event{
		Fields:  make([][]byte, len(ev.Fields)),
		Labels:  make([]encoder.Label, len(ev.Labels)),
		Passed:  make([]bool, len(ev.Passed)),
		Numbers: make([]float64, len(ev.Numbers)),
		Inputs:  make([]encoder.Input, len(ev.Inputs)),
	}
}
