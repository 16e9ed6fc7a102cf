package starter

import (
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/streamenc/streamenc/encoder"
)

const (
	// An encoder takes featuresAtOnce, so that their totals stay in the processor's cache, and eventsAtOnce in a batch.
	featuresAtOnce, eventsAtOnce = 12, 256
)

// encode sets the values of candidates.
func (s *sample) encode(ctx context.Context, target encoder.Target, candidates []*candidate) error {
	for len(candidates) > 0 {
		first := candidates[0]
		n := 1
		for n < min(len(candidates), featuresAtOnce) && first.needsSameRows(candidates[n]) {
			n++
		}
		t, err := s.newTrial(target, candidates[:n])
		if err != nil {
			return err
		}
		if err := t.run(ctx, s.rowsFor(first)); err != nil {
			return err
		}
		candidates = candidates[n:]
	}
	return nil
}

func (c *candidate) needsSameRows(other *candidate) bool {
	return c.isRate() == other.isRate() && (c.isRate() || slices.Equal(c.by, other.by) && c.window == other.window)
}

// rowsFor lists the rows that bear on a candidate's values in the scored rows, those included.
// Most of an entity's events are in no scored row's window, and leaving them out changes no value.
func (s *sample) rowsFor(c *candidate) (rows []int) {
	if c.isRate() {
		for i, r := range s.rows {
			if r.label.Weight > 0 {
				rows = append(rows, i)
			}
		}
		return rows
	}
	nextScored := map[uint32]int64{}
	scored := s.scored
	for i := len(s.rows) - 1; i >= s.stretch; i-- {
		var key uint32
		if len(c.by) > 0 {
			key = c.by[0].keys[i]
		}
		if last := len(scored) - 1; last >= 0 && scored[last] == i {
			nextScored[key] = s.rows[i].time
			scored = scored[:last]
		}
		if next, ok := nextScored[key]; ok && (c.window == 0 || next-s.rows[i].time <= c.window.Microseconds()) {
			rows = append(rows, i)
		}
	}
	slices.Reverse(rows)
	return rows
}

// trial is one run of the encoder over the sample.
type trial struct {
	*sample
	encoder    *encoder.Encoder
	candidates []*candidate
	// These are in the order of the events' Fields and Numbers.
	categories, numbers []*series
	learnsLabels        bool
	// width is the number of values of each candidate.
	width int
}

func (s *sample) newTrial(target encoder.Target, candidates []*candidate) (_ *trial, err error) {
	t := &trial{sample: s, candidates: candidates, learnsLabels: candidates[0].isRate()}
	spec := encoder.Spec{Time: "time"}
	if t.learnsLabels {
		spec.Targets = []encoder.Target{target}
	}
	// A field goes by its place, so that no name of the user's can clash.
	nameOf := func(f *series) string { return "f" + strconv.Itoa(slices.Index(s.series, f)) }
	named := func(name string) *series {
		return s.series[slices.IndexFunc(s.series, func(f *series) bool { return nameOf(f) == name })]
	}
	for i, c := range candidates {
		feature := encoder.Feature{Name: "c" + strconv.Itoa(i), Kind: c.kind, By: []string{}, Window: c.window, HalfLife: c.halfLife}
		for _, f := range c.by {
			feature.By = append(feature.By, nameOf(f))
		}
		if c.field != nil {
			feature.Field = nameOf(c.field)
		}
		if c.isRate() {
			feature.Smoothing = defaultSmoothing
		}
		spec.Features = append(spec.Features, feature)
	}
	for _, name := range spec.Fields() {
		t.categories = append(t.categories, named(name))
	}
	for _, number := range spec.Numbers() {
		t.numbers = append(t.numbers, named(number.Field))
	}
	t.width = len(spec.Columns()) / len(candidates)
	for _, c := range candidates {
		c.values = make([][]float64, t.width)
		for k := range c.values {
			c.values[k] = make([]float64, len(s.scored))
		}
	}
	t.encoder, err = encoder.New(spec)
	return t, err
}

func (t *trial) run(ctx context.Context, rows []int) error {
	events := make([]*encoder.Event, eventsAtOnce)
	for i := range events {
		events[i] = &encoder.Event{Fields: make([][]byte, len(t.categories)), Numbers: make([]float64, len(t.numbers))}
	}
	columns := t.width * len(t.candidates)
	values := make([]float64, eventsAtOnce*columns)
	next := 0
	for batch := range slices.Chunk(rows, eventsAtOnce) {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i, row := range batch {
			t.fill(events[i], row)
		}
		t.encoder.Begin(events[:len(batch)])
		for _, ev := range events[:len(batch)] {
			if _, err := t.encoder.Admit(ev); err != nil {
				return err
			}
		}
		t.encoder.End(values[:len(batch)*columns], nil)
		for i, row := range batch {
			if next < len(t.scored) && t.scored[next] == row {
				t.keep(next, values[i*columns:])
				next++
			}
		}
	}
	return nil
}

func (t *trial) fill(ev *encoder.Event, row int) {
	ev.Time = t.rows[row].time
	if t.learnsLabels {
		ev.Labels = append(ev.Labels[:0], t.rows[row].label)
	}
	for i, f := range t.categories {
		ev.Fields[i] = ev.Fields[i][:0]
		if key := f.keys[row]; key != emptyKey {
			ev.Fields[i] = binary.LittleEndian.AppendUint32(ev.Fields[i], key)
		}
	}
	for i, f := range t.numbers {
		ev.Numbers[i] = float64(f.numbers[row])
	}
}

// keep takes the values of one scored row.
func (t *trial) keep(scored int, values []float64) {
	for i, c := range t.candidates {
		for k := range c.values {
			value := values[i*t.width+k]
			if c.isRatio() {
				value = float64(c.field.numbers[t.scored[scored]]) / value
			}
			c.values[k][scored] = choose(math.IsInf(value, 0), math.NaN(), value)
		}
	}
}
