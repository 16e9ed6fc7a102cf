package starter

import (
	"bytes"
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

const (
	// The first of warmUpParts of the stretch only fills windows.
	warmUpParts = 5
	// mostScored bounds the rows that are scored, and mostLopsided the rows of one class for each of the next.
	mostScored, mostLopsided = 24_000, 10
	// These keys are those of no value, and of a spelling of null.
	emptyKey, nullKey = 0, 1
)

// series is one field's values in the sample.
type series struct {
	name string
	// column is nil for the hour of the day.
	column *column
	// keys are hashes of the values' text, which is all that a category needs.
	keys []uint32
	// numbers is nil for text. NaN is a missing number.
	numbers []float32
	// isAmount is true of a field that features may read as a number. Every row of the input is checked for that.
	isAmount bool
}

// sampleRow has a label of weight 0 if rates do not learn from it.
type sampleRow struct {
	place
	label encoder.Label
}

// sample is rows in order of time; see [samplePlan].
type sample struct {
	// target is the config's, with its labels weighed and its classes merged.
	target encoder.Target
	rows   []sampleRow
	series []*series
	// stretch is the first row after which none is missing.
	stretch int
	// scored lists the rows that features are measured on.
	scored []int
}

func (d *draft) readSample(ctx context.Context, events *eventReader, plan *samplePlan, fields []*series) (*sample, error) {
	s := &sample{series: fields, target: events.target}
	s.target.Name = "target"
	s.target.Field = "label"
	s.target.Weight = "weight"
	if s.target.Type == encoder.Multiclass {
		s.target.Classes = s.target.Classes[:plan.classCount()]
	}
	pick := d.picker(namesOf(fields))
	checkAmounts := d.amountChecker(fields)
	random := rand.New(rand.NewPCG(2, 2))
	var text []byte
	err := d.each(ctx, "sampling", func(row int64, values []codec.Value) {
		checkAmounts(values)
		at, label, ok := events.read(row, values)
		r := sampleRow{place{at, row}, label}
		if !ok || r.compare(plan.last) > 0 {
			return
		}
		isBefore := r.compare(plan.first) < 0
		r.label.Weight = 0
		if !math.IsNaN(label.Value) {
			class := plan.classOf(label.Value)
			if share := choose(isBefore, plan.before, plan.within)[class]; random.Float64() < share {
				r.label.Weight = 1 / share
			}
			r.label.Value = choose(plan.classes == nil, label.Value, float64(class))
		}
		if isBefore && r.label.Weight == 0 {
			return
		}
		s.stretch += choose(isBefore, 1, 0)
		s.rows = append(s.rows, r)
		picked := pick(values)
		for i, f := range fields {
			text = f.add(&picked[i], text)
		}
	})
	s.sort()
	s.chooseScored(plan)
	return s, err
}

// amountChecker returns a function that takes a row, and rules out as an amount each field that has no number there.
func (s *survey) amountChecker(fields []*series) func([]codec.Value) {
	amounts := slices.DeleteFunc(slices.Clone(fields), func(f *series) bool { return !f.isAmount })
	pick := s.picker(namesOf(amounts))
	return func(values []codec.Value) {
		picked := pick(values)
		for i, f := range amounts {
			if number, err := picked[i].Number(); err != nil || math.Abs(number) > encoder.MaxMagnitude {
				f.isAmount = false
			}
		}
	}
}

func namesOf(fields []*series) (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}

func (f *series) add(v *codec.Value, scratch []byte) []byte {
	text := v.AppendText(scratch[:0])
	switch {
	case len(text) == 0:
		f.keys = append(f.keys, emptyKey)
	case codec.IsMissing(bytes.TrimSpace(text)):
		f.keys = append(f.keys, nullKey)
	default:
		f.keys = append(f.keys, uint32(xxh3.Hash(text)))
	}
	if !f.column.hasText {
		number, err := v.Number()
		f.numbers = append(f.numbers, float32(choose(err == nil, min(max(number, -math.MaxFloat32), math.MaxFloat32), math.NaN())))
	}
	return text
}

func (s *sample) sort() {
	order := orderOf(len(s.rows), func(a, b int) int { return s.rows[a].compare(s.rows[b].place) })
	if slices.IsSorted(order) {
		return
	}
	s.rows = gather(s.rows, order)
	for _, f := range s.series {
		f.keys = gather(f.keys, order)
		if f.numbers != nil {
			f.numbers = gather(f.numbers, order)
		}
	}
}

func gather[T any](values []T, at []int) []T {
	gathered := make([]T, len(at))
	for i, j := range at {
		gathered[i] = values[j]
	}
	return gathered
}

func (s *sample) warmedUp() int { return s.stretch + (len(s.rows)-s.stretch)/warmUpParts }

// chooseScored keeps all rows of a rare class, and thins the others. That changes no AUC, and only the level of a logistic model.
func (s *sample) chooseScored(plan *samplePlan) {
	classOf := func(r sampleRow) int { return choose(plan.classes == nil, 0, int(r.label.Value)) }
	counts := make([]float64, plan.classCount())
	for _, r := range s.rows[s.warmedUp():] {
		if r.label.Weight > 0 {
			counts[classOf(r)]++
		}
	}
	rows := float64(mostScored)
	if sorted := slices.Sorted(slices.Values(counts)); len(counts) > 1 {
		// Each outcome has a model of its own to fit.
		rows = min(rows/math.Sqrt(float64(len(counts)-1)), float64(len(counts))*mostLopsided*sorted[len(sorted)-2])
	}
	shares := sharesFor(counts, rows)
	random := rand.New(rand.NewPCG(3, 3))
	for i := s.warmedUp(); i < len(s.rows); i++ {
		if s.rows[i].label.Weight > 0 && random.Float64() < shares[classOf(s.rows[i])] {
			s.scored = append(s.scored, i)
		}
	}
}

// addHours adds the hour of the day, as the expression hour gives it.
func (s *sample) addHours(zone *time.Location) *series {
	hours := &series{name: "hour_of_day", keys: make([]uint32, len(s.rows))}
	for i, r := range s.rows {
		hours.keys[i] = nullKey + 1 + uint32(time.UnixMicro(r.time).In(zone).Hour())
	}
	s.series = append(s.series, hours)
	return hours
}

var usualWindows = []time.Duration{time.Second, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour, day, 7 * day}

// fittingWindows returns up to three: the longest that the warm-up fills, and none shorter than the times' own step.
func (s *sample) fittingWindows() []time.Duration {
	warmUp := s.rows[s.stretch : s.warmedUp()+1]
	// A few stray old rows must not make it seem long.
	span := warmUp[len(warmUp)-1].time - warmUp[len(warmUp)/20].time
	step := int64(math.MaxInt64)
	for i := 1; i < len(warmUp); i++ {
		if gap := warmUp[i].time - warmUp[i-1].time; gap > 0 {
			step = min(step, gap)
		}
	}
	fit := slices.DeleteFunc(slices.Clone(usualWindows), func(w time.Duration) bool { return w.Microseconds() > span || w.Microseconds() < step })
	return fit[max(0, len(fit)-3):]
}
