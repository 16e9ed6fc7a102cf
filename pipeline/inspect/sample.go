package inspect

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// sampleHeld is how many made-up events the config's longest memory holds. It is enough to fill many pages.
const sampleHeld = 25_000

// sampler finds what a spec's state costs, by encoding made-up events.
type sampler struct {
	spec encoder.Spec
	// gap is the time between events at which sampleHeld of them are held.
	gap time.Duration
}

func newSampler(spec encoder.Spec, longestMemory time.Duration) sampler {
	return sampler{withoutExpressions(spec), max(longestMemory/sampleHeld, time.Microsecond)}
}

// withoutExpressions leaves out the features that have no state.
func withoutExpressions(spec encoder.Spec) encoder.Spec {
	spec.Features = slices.DeleteFunc(slices.Clone(spec.Features), func(f encoder.Feature) bool { return f.Expr != "" })
	for i := range spec.Features {
		spec.Features[i].Hidden = false
	}
	if len(spec.Features) == 0 {
		// Ids and open events are held all the same.
		spec.Features = []encoder.Feature{{Name: "events", Kind: encoder.Count}}
	}
	return spec
}

func (s sampler) hasStream() bool {
	for _, t := range s.spec.Targets {
		if t.Stream != nil {
			return true
		}
	}
	return false
}

// scale is how many times the sample's events a rate holds.
func (s sampler) scale(rate float64) float64 { return s.gap.Seconds() * rate }

// labelling says which made-up events get a streamed label.
type labelling int

const (
	noLabels labelling = iota
	labelsAtOnce
	// labelsMidway come half way through the horizon, when their events have been sealed.
	labelsMidway
)

// stream describes some made-up events.
type stream struct {
	events int
	gap    time.Duration
	// tick, if set, makes the times uneven, and each a multiple of it.
	tick time.Duration
	// distinct gives each event a category of its own. Otherwise all have the same.
	distinct bool
	labels   labelling
}

// full lasts long enough for the oldest events to be let go.
func (s sampler) full(labels labelling) stream {
	return stream{events: 2 * sampleHeld, gap: s.gap, labels: labels}
}

// halved lasts as long, and so holds half as many. The difference between the
// two leaves out the pages and buffers that even a slow stream has.
func (m stream) halved() stream {
	m.events /= 2
	m.gap *= 2
	return m
}

// bytesPerCategory is 0 if no feature groups by a field.
func (s sampler) bytesPerCategory() (float64, error) {
	events := s.full(labelsAtOnce)
	alike, err := s.measure(events)
	if err != nil {
		return 0, err
	}
	events.distinct = true
	distinct, err := s.measure(events)
	more := distinct.Categories - alike.Categories
	if err != nil || more <= 0 {
		return 0, err
	}
	return float64(max(0, distinct.Bytes-alike.Bytes)) / float64(more), nil
}

// inMemory is the size of the logs at a rate, with no files.
func (s sampler) inMemory(rate float64) (float64, error) {
	held, err := s.growth(s.full(labelsAtOnce))
	return held * s.scale(rate), err
}

// growth is the part of a stream's state that would grow with its rate.
func (s sampler) growth(events stream) (float64, error) {
	whole, err := s.measure(events)
	if err != nil {
		return 0, err
	}
	half, err := s.measure(events.halved())
	return 2 * float64(max(0, whole.Bytes-half.Bytes)), err
}

func (s sampler) measure(events stream) (encoder.Stats, error) {
	enc, err := encoder.New(s.spec)
	if err != nil {
		return encoder.Stats{}, err
	}
	err = s.feed(enc, events, func(int) {})
	return enc.Stats(), err
}

// feed encodes a stream, and tells after of each event.
func (s sampler) feed(enc *encoder.Encoder, m stream, after func(event int)) error {
	random := rand.New(rand.NewPCG(1, 2))
	ev := encoder.Event{Fields: make([][]byte, len(s.spec.Fields())), Labels: make([]encoder.Label, len(s.spec.Targets))}
	ev.Passed = slices.Repeat([]bool{true}, len(s.spec.Conditions()))
	ev.Numbers = make([]float64, len(s.spec.Numbers()))
	for i := range m.events {
		ev.Time = m.timeOf(i, random)
		ev.ID = sampleID(i)
		// No field is missing, or a feature of that field would learn nothing.
		category := 0
		if m.distinct {
			category = i
		}
		for f := range ev.Fields {
			ev.Fields[f] = strconv.AppendInt(ev.Fields[f][:0], int64(category), 10)
		}
		for n := range ev.Numbers {
			ev.Numbers[n] = sampleAmount(random)
		}
		var err error
		for t, target := range s.spec.Targets {
			ev.Labels[t] = encoder.Label{Value: sampleLabel(target, random), Weight: 1}
			if target.Stream != nil {
				err = cmp.Or(err, m.sendLabel(enc, t, target, i, ev.Time))
			}
		}
		_, encodeErr := enc.Encode(&ev)
		if err := cmp.Or(err, encodeErr); err != nil {
			return err
		}
		after(i)
	}
	return nil
}

func (m stream) timeOf(event int, random *rand.Rand) int64 {
	at := int64(event) * m.gap.Microseconds()
	tick := m.tick.Microseconds()
	if tick == 0 {
		return at
	}
	at += random.Int64N(m.gap.Microseconds())
	return at - at%tick
}

// sampleID is as long as a UUID, so that it is kept as a hash, which does not compress.
func sampleID(event int) []byte {
	return strconv.AppendInt([]byte("00000000-0000-0000-0000-"), 1e11+int64(event), 10)
}

func sampleAmount(random *rand.Rand) float64 {
	const mostCents = 100_000
	return float64(random.IntN(mostCents)) / 100
}

func sampleLabel(target encoder.Target, random *rand.Rand) float64 {
	if target.Type == encoder.Continuous {
		return sampleAmount(random)
	}
	return float64(random.IntN(max(2, len(target.Classes))))
}

// sendLabel gives the label that arrives just before an event, if there is one.
func (m stream) sendLabel(enc *encoder.Encoder, index int, target encoder.Target, event int, now int64) error {
	if m.labels == labelsMidway {
		event -= int(target.Stream.Horizon / m.gap / 2)
	}
	if m.labels == noLabels || event < 0 {
		return nil
	}
	// A label that repeats the default would cost nothing.
	value := 1.0
	if fallback := target.Stream.Default; fallback != nil && *fallback == value {
		value = 0
	}
	return enc.Arrive(index, encoder.Arrival{Time: now, ID: sampleID(event), Value: value})
}
