package report

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// smoothings are those tried for every mean.
var smoothings = []float64{0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000}

// collector keeps what the figures need from each row of a backfill.
type collector struct {
	spec   encoder.Spec
	target int
	// extended is the spec with features added that tell what the encoder knew.
	extended encoder.Spec
	baseline columns
	features []*scoredFeature
	// naive learns the whole table, with no notion of time.
	naive *encoder.Encoder
	event encoder.Event

	// rows has a [collectedRow] for each row. Memory is what it, and each later sort, may hold.
	rows   *spill.Log
	memory int
	row    collectedRow
	record spill.Record
	// from and to are the earliest time and the latest.
	from, to int64
	// mature and immature count the rows that have a label and a weight.
	mature, immature int
}

// columns is a range of a row's values.
type columns struct{ first, count int }

func (c columns) of(row []float64) []float64 { return row[c.first : c.first+c.count] }

// scoredFeature is what gets one line in the report.
type scoredFeature struct {
	name    string
	feature encoder.Feature
	columns
	categories *categories

	predicts bool
	// With a column's support, its sum and prior give its value at any smoothing.
	sums, priors columns
	// penalties has an entry for each of smoothings.
	penalties []penaltyTotals
	scratch   []float64
}

// penaltyTotals is the weighted penalty of the rows whose label is final, and of the others.
type penaltyTotals struct{ mature, immature float64 }

func newCollector(spec encoder.Spec, target, memory int) (*collector, error) {
	for _, f := range spec.Features {
		if slices.Contains(encoder.Kinds(), f.Kind) && !f.Kind.Fits() {
			problem := fmt.Sprintf("a report cannot score feature %s, since %s has no value over a whole table to compare with; leave it out of the config", f.Name, f.Kind)
			return nil, &table.UsageError{Problem: problem}
		}
	}
	naive, err := encoder.New(timeless(spec))
	if err != nil {
		return nil, err
	}
	c := &collector{spec: spec, target: target, extended: spec, naive: naive, rows: spill.NewLog(memory), memory: memory, from: encoder.MaxTime, to: encoder.MinTime}
	c.extended.Features = nil
	width := 0
	add := func(f encoder.Feature) columns {
		if f.Name == "" {
			f.Name = fmt.Sprintf("\x00%d\x00", width) // like no name of the user's
		}
		c.extended.Features = append(c.extended.Features, f)
		added := columns{width, len(spec.ColumnsOf(f))}
		width += added.count
		return added
	}
	for _, f := range spec.Features {
		all := add(f)
		by := newCategories(spec, f.By)
		if f.Kind.Shrinks() && spec.TargetOf(f) == target {
			c.features = append(c.features, &scoredFeature{name: f.Name, feature: f, columns: all, categories: by, predicts: true})
			continue
		}
		for i, name := range spec.ColumnsOf(f) {
			c.features = append(c.features, &scoredFeature{name: name, feature: f, columns: columns{all.first + i, 1}, categories: by})
		}
	}
	c.baseline = add(encoder.Feature{Of: spec.Targets[target].Name})
	for _, s := range c.features {
		if s.predicts {
			f := s.feature
			s.sums = add(encoder.Feature{Kind: encoder.Sum, By: f.By, Of: f.Of, Window: f.Window, HalfLife: f.HalfLife, ForgetAfter: f.ForgetAfter})
			f.Name = ""
			f.MinCount = encoder.MaxMagnitude // a mean below its min_count is its prior
			s.priors = add(f)
			s.penalties = make([]penaltyTotals, len(smoothings))
			s.scratch = make([]float64, s.count)
		}
	}
	return c, nil
}

// timeless returns the spec without its settings that need time, so that it can be fitted to the whole table.
func timeless(spec encoder.Spec) encoder.Spec {
	spec.Dedupe = 0
	spec.Targets = slices.Clone(spec.Targets)
	spec.Features = slices.Clone(spec.Features)
	for i := range spec.Targets {
		t := &spec.Targets[i]
		t.Delay = 0
		t.KnownAt = ""
		t.Stream = nil
	}
	for i := range spec.Features {
		f := &spec.Features[i]
		f.Window = 0
		f.HalfLife = 0
		f.ForgetAfter = 0
	}
	return spec
}

// stride is the number of values kept for each row.
func (c *collector) stride() int { return c.baseline.first + c.baseline.count }

func (c *collector) visit(row *batch.Row) error {
	r := &c.row
	r.time = row.Event.Time
	r.label = row.Labels[c.target]
	r.weight = row.Event.Labels[c.target].Weight
	r.mature = row.Mature[c.target]
	r.values = row.Values[:c.stride()]
	r.fields = row.Event.Fields
	r.unseen = r.unseen[:0]
	for _, s := range c.features {
		r.unseen = append(r.unseen, row.Support[s.first] == 0)
		if s.predicts && !math.IsNaN(r.label) {
			c.trySmoothings(s, row)
		}
	}
	c.from = min(c.from, r.time)
	c.to = max(c.to, r.time)
	switch {
	case !r.labelled():
	case r.mature:
		c.mature++
	default:
		c.immature++
	}
	c.record = r.appendTo(c.record[:0])
	if err := c.rows.Add(c.record); err != nil {
		return err
	}
	return c.teachNaive(row)
}

func (c *collector) teachNaive(row *batch.Row) error {
	// An encoder holds a label until its clock moves, so each row gets a time of its own.
	c.event.Time++
	c.event.Fields = row.Event.Fields
	c.event.Labels = append(c.event.Labels[:0], row.Event.Labels...)
	for i, final := range row.Labels {
		c.event.Labels[i].Value = final
	}
	_, err := c.naive.Encode(&c.event)
	return err
}

func (c *collector) trySmoothings(s *scoredFeature, row *batch.Row) {
	n := row.Support[s.first]
	sums := s.sums.of(row.Values)
	priors := s.priors.of(row.Values)
	weight := row.Event.Labels[c.target].Weight
	for i, m := range smoothings {
		for class := range s.scratch {
			s.scratch[class] = encoder.Shrink(n, sums[class], priors[class], m, s.feature.MinCount)
		}
		total := &s.penalties[i].immature
		if row.Mature[c.target] {
			total = &s.penalties[i].mature
		}
		*total += weight * penalty(c.spec.Targets[c.target].Type, s.scratch, row.Labels[c.target])
	}
}

// categories numbers the values of some fields.
type categories struct {
	places  []int // in an event's Fields
	numbers map[string]uint32
	// keys has each category's values, each after its length.
	keys []string
	key  []byte
}

func newCategories(spec encoder.Spec, by []string) *categories {
	c := &categories{numbers: map[string]uint32{}}
	for _, name := range by {
		c.places = append(c.places, slices.Index(spec.Fields(), name))
	}
	return c
}

// number returns that of a row's category, which may be new.
func (c *categories) number(fields [][]byte) uint32 {
	c.key = c.key[:0]
	for _, at := range c.places {
		c.key = append(binary.AppendUvarint(c.key, uint64(len(fields[at]))), fields[at]...)
	}
	number, ok := c.numbers[string(c.key)]
	if !ok {
		number = uint32(len(c.keys))
		c.keys = append(c.keys, string(c.key))
		c.numbers[c.keys[number]] = number
	}
	return number
}

func (c *categories) values(number int) (values []string) {
	for key := []byte(c.keys[number]); len(key) > 0; {
		length, n := binary.Uvarint(key)
		values = append(values, string(key[n:][:length]))
		key = key[n:][length:]
	}
	return values
}
