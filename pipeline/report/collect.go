package report

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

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
	naive    *naiveEncoder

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
	naive, err := newNaiveEncoder(spec)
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
		by := newCategories(spec, f.ReadFields())
		if !f.Hidden && f.Kind.Shrinks() && spec.TargetOf(f) == target {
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
			s.sums = add(encoder.Feature{
				Kind: encoder.Sum, By: f.By, ReadBy: f.ReadBy, Of: f.Of, Where: f.Where,
				Window: f.Window, HalfLife: f.HalfLife, ForgetAfter: f.ForgetAfter, Offset: f.Offset,
			})
			f.Name = ""
			f.MinCount = encoder.MaxMagnitude // a mean below its min_count is its prior
			s.priors = add(f)
			s.penalties = make([]penaltyTotals, len(smoothings))
			s.scratch = make([]float64, s.count)
		}
	}
	return c, nil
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
		unseen := row.Support[s.first] == 0
		if s.feature.Expr != "" {
			unseen = math.IsNaN(row.Values[s.first])
		}
		r.unseen = append(r.unseen, unseen)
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
	return c.naive.learn(row)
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
