package report

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/streamenc/streamenc/encoder"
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
	subjects []*subject
	// naive learns the whole table, with no notion of time.
	naive *encoder.Fitter
	event encoder.Event

	// These have an entry for each row, and values one for each column up to the baseline's last.
	times           []int64
	labels, weights []float64
	mature          []bool
	values          []float64
}

// columns is a range of a row's values.
type columns struct{ first, count int }

func (c columns) of(row []float64) []float64 { return row[c.first : c.first+c.count] }

// subject is what gets one line in the report.
type subject struct {
	name    string
	feature encoder.Feature
	columns
	categories *categories
	unseen     []bool // by row

	predicts bool
	// With a column's support, its sum and prior give its value at any smoothing.
	sums, priors columns
	// penalties has, for each of smoothings, a weighted total over mature rows and one over the others.
	penalties [][2]float64
	scratch   []float64
}

func newCollector(spec encoder.Spec, target int) (*collector, error) {
	naive, err := encoder.NewFitter(timeless(spec))
	if err != nil {
		return nil, err
	}
	c := &collector{spec: spec, target: target, extended: spec, naive: naive}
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
		all, by := add(f), newCategories(spec, f.By)
		if (f.Kind == encoder.Mean || f.Kind == "") && spec.TargetOf(f) == target {
			c.subjects = append(c.subjects, &subject{name: f.Name, feature: f, columns: all, categories: by, predicts: true})
			continue
		}
		for i, name := range spec.ColumnsOf(f) {
			c.subjects = append(c.subjects, &subject{name: name, feature: f, columns: columns{all.first + i, 1}, categories: by})
		}
	}
	c.baseline = add(encoder.Feature{Of: spec.Targets[target].Name})
	for _, s := range c.subjects {
		if f := s.feature; s.predicts {
			s.sums = add(encoder.Feature{Kind: encoder.Sum, By: f.By, Of: f.Of, Window: f.Window, HalfLife: f.HalfLife, ForgetAfter: f.ForgetAfter})
			f.Name, f.MinCount = "", encoder.MaxMagnitude // a mean below its min_count is its prior
			s.priors = add(f)
			s.penalties, s.scratch = make([][2]float64, len(smoothings)), make([]float64, s.count)
		}
	}
	return c, nil
}

// timeless returns the spec as someone would have it who grouped the whole table by category.
func timeless(spec encoder.Spec) encoder.Spec {
	spec.Dedupe, spec.Targets, spec.Features = 0, slices.Clone(spec.Targets), slices.Clone(spec.Features)
	for i := range spec.Targets {
		t := &spec.Targets[i]
		t.Delay, t.KnownAt, t.Stream = 0, "", nil
	}
	for i := range spec.Features {
		f := &spec.Features[i]
		f.Window, f.HalfLife, f.ForgetAfter = 0, 0, 0
	}
	return spec
}

// stride is the number of values kept for each row.
func (c *collector) stride() int { return c.baseline.first + c.baseline.count }

func (c *collector) visit(row *batch.Row) error {
	label, weight, mature := row.Labels[c.target], row.Event.Labels[c.target].Weight, row.Mature[c.target]
	c.times, c.mature = append(c.times, row.Event.Time), append(c.mature, mature)
	c.labels, c.weights = append(c.labels, label), append(c.weights, weight)
	c.values = append(c.values, row.Values[:c.stride()]...)
	for _, s := range c.subjects {
		s.unseen = append(s.unseen, row.Support[s.first] == 0)
		if len(s.categories.ofRow) < len(c.times) { // the columns of one feature share theirs
			s.categories.add(row.Event.Fields)
		}
		if s.predicts && !math.IsNaN(label) {
			s.trySmoothings(row, c.spec.Targets[c.target].Type, label, weight, mature)
		}
	}
	c.event.Fields, c.event.Labels = row.Event.Fields, append(c.event.Labels[:0], row.Event.Labels...)
	for i, final := range row.Labels {
		c.event.Labels[i].Value = final
	}
	return c.naive.Add(&c.event)
}

func (s *subject) trySmoothings(row *batch.Row, kind encoder.TargetType, label, weight float64, mature bool) {
	n, sums, priors := row.Support[s.first], s.sums.of(row.Values), s.priors.of(row.Values)
	group := 1
	if mature {
		group = 0
	}
	for i, m := range smoothings {
		for class := range s.scratch {
			s.scratch[class] = encoder.Shrink(n, sums[class], priors[class], m, s.feature.MinCount)
		}
		s.penalties[i][group] += weight * penalty(kind, s.scratch, label)
	}
}

// categories numbers the values of some fields.
type categories struct {
	places  []int // in an event's Fields
	numbers map[string]uint32
	// keys has each category's values, each after its length.
	keys  []string
	ofRow []uint32
	key   []byte
}

func newCategories(spec encoder.Spec, by []string) *categories {
	c := &categories{numbers: map[string]uint32{}}
	for _, name := range by {
		c.places = append(c.places, slices.Index(spec.Fields(), name))
	}
	return c
}

func (c *categories) add(fields [][]byte) {
	c.key = c.key[:0]
	for _, at := range c.places {
		c.key = append(binary.AppendUvarint(c.key, uint64(len(fields[at]))), fields[at]...)
	}
	number, ok := c.numbers[string(c.key)]
	if !ok {
		number, c.keys = uint32(len(c.keys)), append(c.keys, string(c.key))
		c.numbers[c.keys[number]] = number
	}
	c.ofRow = append(c.ofRow, number)
}

func (c *categories) values(number int) (values []string) {
	for key := []byte(c.keys[number]); len(key) > 0; {
		length, n := binary.Uvarint(key)
		values, key = append(values, string(key[n:][:length])), key[n:][length:]
	}
	return values
}
