package reference

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// Fields are those that generated events have, and generated features group by.
var Fields = []string{"a", "b", "c"}

// kindChoices has the kinds that need no [Generator.Language], and the one with the most options three times.
var kindChoices = []encoder.Kind{encoder.Mean, encoder.Mean, encoder.Mean, encoder.Count, encoder.Sum, encoder.Frequency, encoder.WOE}

// MostTargets bounds a generated spec's targets. They are named t0, t1 and so on.
const MostTargets = 3

// Generator makes random specs and inputs. The same settings and the same
// calls give the same results. The exported fields may be changed at any time.
type Generator struct {
	*rand.Rand
	// Start is the time of the first event. Times and durations are whole
	// Ticks, so that ties and the edges of windows are met often.
	Start int64
	Tick  time.Duration
	// Span is the longest duration, in ticks. Events are about a tick apart.
	Span int
	// Categories is how many values the field a has. The others have few.
	Categories int
	// Extreme adds labels and weights from 1e-200 to 1e100.
	Extreme bool
	// Disorder is the share of records that come out of order.
	Disorder float64
	// Language adds every kind and option, expressions, and the events' number x.
	// Without it, a spec has stored format 1.
	Language bool
}

// NewGenerator returns a generator of small, ordered cases.
func NewGenerator(seed uint64) *Generator {
	return &Generator{Rand: rand.New(rand.NewPCG(seed, 0)), Start: 1_700_000_000_000_000, Tick: time.Second, Span: 20, Categories: 6}
}

// Pick returns one of the choices.
func Pick[T any](g *Generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// Chance is true with probability p.
func (g *Generator) Chance(p float64) bool { return g.Float64() < p }

func (g *Generator) duration() time.Duration { return time.Duration(1+g.IntN(g.Span)) * g.Tick }

// Spec returns a valid spec. Events have the fields time and id, and for a
// target T the fields T, T_weight and T_known. Label records have time, id and value.
func (g *Generator) Spec() encoder.Spec {
	spec := encoder.Spec{Time: "time", ID: "id"}
	if g.Chance(0.3) {
		spec.Dedupe = g.duration()
	}
	for i := range 1 + g.IntN(MostTargets) {
		spec.Targets = append(spec.Targets, g.target(fmt.Sprint("t", i)))
	}
	if g.Language {
		g.addLanguage(&spec)
	}
	for range 1 + g.IntN(6) {
		spec.Features = append(spec.Features, g.nextFeature(spec))
	}
	return spec
}

func (g *Generator) target(name string) encoder.Target {
	t := encoder.Target{Name: name, Field: name, Type: Pick(g, encoder.Binary, encoder.Continuous, encoder.Multiclass)}
	if t.Type == encoder.Multiclass {
		t.Classes = []string{"0", "1", "2"}
	}
	if g.Chance(0.2) {
		t.Start = new(0.25)
	}
	if g.Chance(0.4) {
		t.Weight = name + "_weight"
	}
	switch g.IntN(5) {
	case 0:
		t.Delay = g.duration()
	case 1:
		t.KnownAt = name + "_known"
	case 2, 3:
		t.Field = "value"
		t.Stream = &encoder.Stream{ID: "id", Time: "time", Horizon: g.duration(), Early: Pick(g, 0, g.duration())}
		if g.Chance(0.6) {
			t.Stream.Default = new(0.0)
			t.Stream.DefaultAfter = Pick(g, 0, t.Stream.Horizon, min(g.duration(), t.Stream.Horizon))
		}
	}
	return t
}

// Feature returns one that can be appended to the spec's.
func (g *Generator) Feature(spec encoder.Spec, name string) encoder.Feature {
	if g.Language {
		return g.languageFeature(spec, name)
	}
	f := encoder.Feature{
		Name: name, Kind: Pick(g, kindChoices...),
		By: Pick(g, []string{"a"}, []string{"a"}, []string{"b"}, []string{"b", "c"}, []string{"c", "a"}, []string{}),
	}
	target := Pick(g, spec.Targets...)
	if !f.Kind.NeedsTarget() && (!f.Kind.Accepts(target) || g.Chance(0.5)) {
		target = encoder.Target{}
	}
	f.Of = target.Name
	if f.Kind.NeedsTarget() && !f.Kind.Accepts(target) {
		f.Kind = encoder.Mean
	}
	switch {
	case g.Chance(0.3) && f.Kind.Takes("window"):
		f.Window = g.duration()
	// A correction under decay is exact only relative to the value that it replaces.
	case g.Chance(0.3) && f.Kind.Takes("half_life") && (!g.Extreme || target.Stream == nil):
		f.HalfLife = g.duration()
	}
	if f.Window == 0 && g.Chance(0.3) && f.Kind.Takes("forget_after") {
		f.ForgetAfter = g.duration()
		if target.Stream != nil {
			f.ForgetAfter = max(f.ForgetAfter, target.Stream.Horizon)
		}
	}
	if !f.Kind.Shrinks() {
		return f
	}
	g.Tune(&f)
	if f.Window == 0 && f.HalfLife == 0 && target.Stream == nil && g.Chance(0.4) {
		f.Auto = true
		f.Smoothing = 0
	}
	for _, parent := range spec.Features {
		if parent.Kind.Shrinks() && parent.Of == f.Of && g.Chance(0.4) {
			f.Parent = parent.Name
			f.Prior = nil
		}
	}
	return f
}

// Tune gives a mean another formula over the same totals.
func (g *Generator) Tune(f *encoder.Feature) {
	if f.Expr == "" && f.Kind.Shrinks() {
		f.Auto = false
		f.Smoothing = Pick(g, 0, 0.5, 10)
		f.MinCount = Pick(g, 0, 0, 2.0)
		f.Parent = ""
		f.Prior = Pick(g, nil, nil, new(0.125))
	}
}

// Value returns a label of the target, or now and then the missing one.
func (g *Generator) Value(target encoder.Target) float64 {
	switch {
	case g.Chance(0.1):
		return math.NaN()
	case target.Type == encoder.Binary:
		return float64(g.IntN(2))
	case target.Type == encoder.Multiclass:
		return float64(g.IntN(len(target.Classes)))
	case g.Extreme && g.Chance(0.2):
		return Pick(g, 1e15, 1e15+0.5, 3.3e40, 1e100, 1e-200)
	}
	return Pick(g, 0, 7, math.Round(g.NormFloat64()*1e4)/100)
}

func (g *Generator) weight() float64 {
	if g.Extreme && g.Chance(0.2) {
		return Pick(g, 1e-200, 3e-90, 1e-12, 1e15, 1e100)
	}
	return Pick(g, 0, 0.1, 1, 1, 2.5)
}

// text returns the nth of some distinct texts. They have every length at which
// the encoder stores one differently.
func text(n int) string {
	return fmt.Sprintf("%0*d", []int{1, 8, 15, 16, 36, 1, 263, 1, 264, 8, 600}[n%11], n)
}

// Input returns some events, and the labels of the spec's streams.
func (g *Generator) Input(spec encoder.Spec, events int) (records []Record) {
	now := g.Start
	tick := g.Tick.Microseconds()
	for n := range events {
		now += Pick(g, 0, 0, tick, tick, 3*tick)
		if g.Chance(2 / float64(events)) {
			now += g.duration().Microseconds() * Pick[int64](g, 1, 3, 400)
		}
		e := g.event(spec, n, now)
		records = append(records, Record{Event: e})
		for _, target := range spec.Targets {
			for target.Stream != nil && g.Chance(0.5) {
				after := Pick(g, g.duration(), g.duration(), -g.duration(), 0, target.Stream.Horizon, target.Stream.DefaultAfter, -target.Stream.Early)
				records = append(records, Record{Label: &Label{target.Name, now + after.Microseconds(), e.ID, g.Value(target)}})
			}
		}
	}
	slices.SortStableFunc(records, func(a, b Record) int { return cmp.Compare(a.Time(), b.Time()) })
	for i := range records {
		if g.Chance(g.Disorder) {
			other := min(i+g.IntN(8), len(records)-1)
			records[i], records[other] = records[other], records[i]
		}
	}
	return records
}

func (g *Generator) event(spec encoder.Spec, n int, now int64) *Event {
	e := &Event{Time: now, ID: text(n), Labels: map[string]encoder.Label{}, Fields: map[string]string{
		"a": text(g.IntN(1 + g.IntN(g.Categories))),
		// Joined without their lengths, some of these would collide.
		"b": Pick(g, "", "x", "xy", "null"), "c": Pick(g, "", "y", strings.Repeat("z", 14)),
	}}
	if g.Language {
		e.Fields["x"] = spell(g.Value(encoder.Target{Type: encoder.Continuous}))
	}
	if g.Chance(0.25) {
		e.ID = Pick(g, "", text(max(0, n-1-g.IntN(g.Span))), text(max(0, n-1-g.IntN(3))))
	}
	for _, target := range spec.Targets {
		after := g.duration().Microseconds()
		e.Labels[target.Name] = encoder.Label{Value: g.Value(target), Weight: g.weight(), KnownAt: Pick(g, now+after, now+after, now-after, now, encoder.Never)}
	}
	return e
}
