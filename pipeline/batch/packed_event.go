package batch

import "github.com/streamenc/streamenc/encoder"

// putEvent writes all of an event but its time.
func (p *packed) putEvent(ev *encoder.Event) {
	p.putBytes(ev.ID)
	for _, field := range ev.Fields {
		p.putBytes(field)
	}
	for _, label := range ev.Labels {
		p.putFloat(label.Value)
		p.putFloat(label.Weight)
		p.putInt(label.KnownAt)
	}
	for _, passed := range ev.Passed {
		p.putBool(passed)
	}
	for _, number := range ev.Numbers {
		p.putFloat(number)
	}
	for _, input := range ev.Inputs {
		p.putFloat(input.Number)
		p.putBytes(input.Text)
	}
}

// event reads into one whose slices have the lengths of the one written.
func (p *packed) event(ev *encoder.Event) {
	ev.ID = p.bytes()
	for i := range ev.Fields {
		ev.Fields[i] = p.bytes()
	}
	for i := range ev.Labels {
		ev.Labels[i] = encoder.Label{Value: p.float(), Weight: p.float(), KnownAt: p.int()}
	}
	for i := range ev.Passed {
		ev.Passed[i] = p.bool()
	}
	for i := range ev.Numbers {
		ev.Numbers[i] = p.float()
	}
	for i := range ev.Inputs {
		ev.Inputs[i] = encoder.Input{Number: p.float(), Text: p.bytes()}
	}
}

func (p *packed) putBool(v bool) {
	if v {
		*p = append(*p, 1)
	} else {
		*p = append(*p, 0)
	}
}

func (p *packed) bool() bool {
	v := (*p)[0]
	*p = (*p)[1:]
	return v == 1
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
