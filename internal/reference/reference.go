// Package reference is the encoder's semantics as a slow program, for tests to
// compare against. It keeps no totals: each value is worked out from the whole
// history, with exact sums. It takes only types from the encoder, and assumes a
// valid spec and valid records. [Generator] makes those, and does ask the encoder
// which kinds there are.
package reference

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// Event is an event whose parts are named, so that it suits several specs.
type Event struct {
	Time int64
	ID   string
	// Fields is by field name, and Labels by target name.
	Fields map[string]string
	Labels map[string]encoder.Label
}

// For returns the event as an encoder with this spec takes it.
func (e *Event) For(spec encoder.Spec) *encoder.Event {
	ev := &encoder.Event{Time: e.Time, ID: []byte(e.ID)}
	field := e.reader(spec)
	for _, name := range spec.Fields() {
		ev.Fields = append(ev.Fields, []byte(field(name)))
	}
	for _, where := range spec.Conditions() {
		ev.Passed = append(ev.Passed, conditions[where](field))
	}
	for _, n := range spec.Numbers() {
		needed := n.Condition < 0 || ev.Passed[n.Condition]
		ev.Numbers = append(ev.Numbers, either(needed, number(field(n.Field)), math.NaN()))
	}
	for _, f := range spec.Features {
		if f.Expr == "" {
			continue
		}
		if formula, _ := formulaOf(f); formula.input != nil {
			ev.Inputs = append(ev.Inputs, encoder.Input{Number: formula.input(field)})
		}
	}
	for _, target := range spec.Targets {
		ev.Labels = append(ev.Labels, e.Labels[target.Name])
	}
	return ev
}

// Label is a record of a label stream. Its Value is NaN if missing.
type Label struct {
	Target string
	Time   int64
	ID     string
	Value  float64
}

// Record is an event or a label.
type Record struct {
	Event *Event
	Label *Label
	// RejectLate refuses the event if it is late.
	RejectLate bool
}

// Time is the time that the record says it has.
func (r Record) Time() int64 {
	if r.Event != nil {
		return r.Event.Time
	}
	return r.Label.Time
}

// Outcome is what became of a record.
type Outcome struct {
	// AsOf is the time used: the record's own, or the clock if it is Late.
	AsOf int64
	Late bool
	// Rejected is "left out", "late", "duplicate", "unmatched" or empty. An unmatched label
	// is reported only once the clock is more than its stream's Early past AsOf.
	Rejected string
}

// History is all that a sequence of records teaches.
type History struct {
	// Outcomes has one entry per record.
	Outcomes []Outcome
	// Clock is the time of the last event encoded.
	Clock int64

	// Earlier gives, for a feature whose forget_after was changed when the clock was at
	// ChangedAt and the record ChangedBefore was next, the one that it had before.
	Earlier       map[string]time.Duration
	ChangedAt     int64
	ChangedBefore int
	// Erasures may be set at any time. They change values, and no outcome.
	Erasures []Erasure

	spec    encoder.Spec
	records []Record
	// accepted lists the events that were encoded, and so is in order of time.
	accepted []int
	// observations is by target name, and "" has the events. Each is in order of known time.
	observations map[string][]observation
}

// observation is a label that events see if their time is in (known, replaced].
type observation struct {
	event           *Event
	known, replaced int64
	value, weight   float64
	// record is the event's place, and text its field as a category. Only an event's own observation has them.
	record int
	text   string
}

// New works out what the records teach, given the order in which they are released.
func New(spec encoder.Spec, records []Record) *History {
	h := &History{Outcomes: make([]Outcome, len(records)), Clock: math.MinInt64, spec: spec, records: records, observations: map[string][]observation{}}
	lastAccepted := map[string]int64{}
	for i, r := range records {
		o := &h.Outcomes[i]
		o.AsOf = max(r.Time(), h.Clock)
		o.Late = r.Time() < h.Clock
		if r.LeftOut(spec) {
			o.Rejected = "left out"
			continue
		}
		if r.Event == nil {
			continue
		}
		switch last, seen := lastAccepted[r.Event.ID]; {
		case o.Late && r.RejectLate:
			o.Rejected = "late"
		case spec.Dedupe > 0 && r.Event.ID != "" && seen && o.AsOf-last <= spec.Dedupe.Microseconds():
			o.Rejected = "duplicate"
		default:
			h.Clock = o.AsOf
			lastAccepted[r.Event.ID] = o.AsOf
			h.accepted = append(h.accepted, i)
			h.observations[""] = append(h.observations[""], observation{
				event: r.Event, known: o.AsOf, replaced: encoder.Never, value: 1, weight: 1, record: i,
			})
		}
	}
	for _, target := range spec.Targets {
		find := h.inEvents
		if target.Stream != nil {
			find = h.inStream
		}
		observations := find(target)
		slices.SortStableFunc(observations, func(a, b observation) int { return cmp.Compare(a.known, b.known) })
		h.observations[target.Name] = observations
	}
	return h
}

func observationOf(target encoder.Target, e *Event, known int64, value float64) observation {
	l := observation{event: e, known: known, replaced: encoder.Never, value: value, weight: 1}
	if target.Weight != "" {
		l.weight = e.Labels[target.Name].Weight
	}
	return l
}

func (h *History) inEvents(target encoder.Target) (observations []observation) {
	for _, i := range h.accepted {
		e := h.records[i].Event
		label := e.Labels[target.Name]
		known := h.Outcomes[i].AsOf + target.Delay.Microseconds()
		if target.KnownAt != "" {
			known = max(known, label.KnownAt)
		}
		var own []observation
		if !math.IsNaN(label.Value) && known != encoder.Never {
			own = append(own, observationOf(target, e, known, label.Value))
		}
		due := h.Outcomes[i].AsOf + target.DefaultAfter.Microseconds()
		observations = append(observations, inTurn(target, e, own, target.Default, due)...)
	}
	return observations
}

// inTurn gives one event's labels, after its default if none is known by the time
// that is due. Each is replaced by the next that differs.
func inTurn(target encoder.Target, e *Event, labels []observation, fallback *float64, due int64) []observation {
	if fallback != nil && (len(labels) == 0 || labels[0].known > due) {
		labels = slices.Insert(labels, 0, observationOf(target, e, due, *fallback))
	}
	labels = slices.CompactFunc(labels, func(a, b observation) bool { return a.value == b.value })
	for i := 1; i < len(labels); i++ {
		labels[i-1].replaced = labels[i].known
	}
	return labels
}

// opening is an event that was open to labels, with those that joined it.
type opening struct {
	event  *Event
	time   int64
	joined []observation
}

func (h *History) inStream(target encoder.Target) (observations []observation) {
	for _, o := range h.join(target) {
		due := o.time + target.Stream.DefaultAfter.Microseconds()
		observations = append(observations, inTurn(target, o.event, o.joined, target.Stream.Default, due)...)
	}
	return observations
}

// join gives each of the target's labels to its event, or marks it unmatched.
func (h *History) join(target encoder.Target) (openings []*opening) {
	horizon := target.Stream.Horizon.Microseconds()
	early := target.Stream.Early.Microseconds()
	byID := map[string][]*opening{}
	for _, i := range h.accepted {
		o := &opening{event: h.records[i].Event, time: h.Outcomes[i].AsOf}
		before := byID[o.event.ID]
		if o.event.ID != "" && (len(before) == 0 || before[len(before)-1].time+horizon < o.time) {
			byID[o.event.ID] = append(before, o)
			openings = append(openings, o)
		}
	}
	var labels []int
	for i, r := range h.records {
		if r.Label != nil && r.Label.Target == target.Name && !r.LeftOut(h.spec) {
			labels = append(labels, i)
		}
	}
	slices.SortStableFunc(labels, func(a, b int) int { return cmp.Compare(h.Outcomes[a].AsOf, h.Outcomes[b].AsOf) })
	for _, i := range labels {
		label := h.records[i].Label
		at := h.Outcomes[i].AsOf
		// The first that has not closed is the one open now, or else the next to open.
		first := slices.IndexFunc(byID[label.ID], func(o *opening) bool { return at <= o.time+horizon })
		if first < 0 || byID[label.ID][first].time-at > early {
			h.Outcomes[i].Rejected = "unmatched"
		} else if !math.IsNaN(label.Value) {
			o := byID[label.ID][first]
			o.joined = append(o.joined, observationOf(target, o.event, max(at, o.time), label.Value))
		}
	}
	return openings
}

// Agree reports whether two rows of values are within 1e-9 of each other:
// relative, or absolute below 1. Null agrees only with null.
func Agree(got, want []float64) bool {
	return slices.EqualFunc(got, want, func(g, w float64) bool { return within(g, w, 1e-9) })
}

func within(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*max(1, math.Abs(want)) || (math.IsNaN(got) && math.IsNaN(want))
}
