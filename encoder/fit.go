package encoder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/streamenc/streamenc/internal/expr"
)

// Scheme says which other rows of a table a row sees. Totals over all
// categories, and variances, are those of the whole table except under KFold.
// Features without a target see the whole table under every scheme.
type Scheme string

// The schemes.
const (
	Permutation Scheme = "permutation" // the rows before it in a random order, averaged over several orders
	KFold       Scheme = "kfold"       // the rows of the other folds
	LeaveOneOut Scheme = "loo"         // every row but itself
	Full        Scheme = "full"        // every row, itself included, which leaks its label
)

// FitOptions say how [Fitter.Encode] keeps a row's label out of its features.
type FitOptions struct {
	Scheme Scheme
	// Permutations is the number of orders that Permutation averages.
	Permutations int
	// Folds is the number of contiguous folds of KFold. Shuffle first puts the rows in a random order.
	Folds   int
	Shuffle bool
	// Noise is the scale of the [Noise] added to means.
	Noise float64
	// Seed decides all that is random.
	Seed uint64
}

// DefaultFitOptions returns the options that the fit command starts from.
func DefaultFitOptions() FitOptions {
	return FitOptions{Scheme: Permutation, Permutations: 4, Folds: 5, Seed: 42}
}

// Validate says what is wrong with the options.
func (o FitOptions) Validate() error {
	switch {
	case o.Scheme != Permutation && o.Scheme != KFold && o.Scheme != LeaveOneOut && o.Scheme != Full:
		return fmt.Errorf("%q is not a scheme; use permutation, kfold, loo or full", o.Scheme)
	case o.Scheme == Permutation && o.Permutations < 1:
		return fmt.Errorf("the number of permutations is %d; it must be at least 1", o.Permutations)
	case o.Scheme == KFold && o.Folds < 2:
		return fmt.Errorf("the number of folds is %d; it must be at least 2", o.Folds)
	}
	return CheckNoise(o.Noise)
}

// Fitter encodes a table whose rows have no order in time. It keeps 4 bytes per row
// for each distinct By and ReadBy, 8 for each target and each weight, 1 for each
// Where and 32 for each input of an Expr.
type Fitter struct {
	// whole has learned every row, and numbers the categories.
	whole *Encoder
	rows  int
	// taught has the categories of each of whole's tables, and read those of each of
	// its readings. Both point into categories.
	categories   []*rowCategories
	taught, read []*rowCategories
	// By target, then by row.
	labels, weights [][]float64
	// The rows' Passed and Inputs, end to end.
	passed []bool
	inputs []Input
	// targets and conditions have, for each of whole's tables, its target or
	// noTarget, and its place in [Event.Passed] or unfiltered.
	targets, conditions []int
}

// rowCategories is the category that some fields spell in each row.
type rowCategories struct {
	dictionary *dictionary
	fields     []int
	ids        []uint32
}

// NewFitter returns a fitter with no rows. A spec with a setting that needs
// time or order, or with a kind that it cannot compute, is refused with a [*SpecError].
func NewFitter(spec Spec) (*Fitter, error) {
	whole, err := New(spec)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(refuseUnfitKinds(spec), refuseTime(spec)); err != nil {
		return nil, err
	}
	f := &Fitter{whole: whole, labels: make([][]float64, len(spec.Targets)), weights: make([][]float64, len(spec.Targets))}
	for _, t := range whole.tables {
		s := whole.sourceWith(t)
		f.taught = append(f.taught, f.categoriesAt(t.dictionary, t.dictionary.fields))
		f.targets = append(f.targets, s.index)
		f.conditions = append(f.conditions, slices.Index(whole.conditions, t.spelling.where))
	}
	for _, r := range whole.readings {
		f.read = append(f.read, f.categoriesAt(r.table.dictionary, r.fields))
	}
	return f, nil
}

func (f *Fitter) categoriesAt(d *dictionary, fields []int) *rowCategories {
	for _, c := range f.categories {
		if c.dictionary == d && slices.Equal(c.fields, fields) {
			return c
		}
	}
	c := &rowCategories{dictionary: d, fields: fields}
	f.categories = append(f.categories, c)
	return c
}

func refuseTime(spec Spec) error {
	const problem = "needs rows in order of time, which fit does not have; remove it, or use backfill"
	if spec.Dedupe > 0 {
		return &SpecError{Key: "event.dedupe", Problem: problem}
	}
	for _, t := range spec.Targets {
		switch {
		case t.Delay > 0:
			return &SpecError{Target: t.Name, Key: "delay", Problem: problem}
		case t.KnownAt != "":
			return &SpecError{Target: t.Name, Key: "known_at", Problem: problem}
		case t.Stream != nil:
			return &SpecError{Target: t.Name, Key: "labels", Problem: problem}
		}
	}
	for _, f := range spec.Features {
		for _, o := range f.options() {
			if o.timed || o.ordered {
				return &SpecError{Feature: f.Name, Key: o.key, Problem: problem}
			}
		}
	}
	return nil
}

func refuseUnfitKinds(spec Spec) error {
	for _, f := range spec.Features {
		if !f.Kind.Fits() {
			problem := fmt.Sprintf("fit cannot compute %s, which is defined over the earlier rows, and a table has no order; use %s, or use backfill", f.Kind, choiceOf(kindsThatAllow(fitting)))
			return &SpecError{Feature: f.Name, Key: "kind", Problem: problem}
		}
	}
	return nil
}

// Add takes the table's next row. Its Time and ID do not matter.
func (f *Fitter) Add(ev *Event) error {
	timeless := *ev
	timeless.Time = 0
	if err := f.whole.check(&timeless); err != nil {
		return err
	}
	for _, c := range f.categories {
		c.ids = append(c.ids, c.dictionary.intern(c.dictionary.keyAt(c.fields, ev.Fields)))
	}
	f.passed = append(f.passed, ev.Passed...)
	for _, input := range ev.Inputs {
		f.inputs = append(f.inputs, Input{Number: input.Number, Text: slices.Clone(input.Text)})
	}
	for i, label := range ev.Labels {
		f.labels[i] = append(f.labels[i], label.Value)
		if f.whole.spec.Targets[i].Weight != "" {
			f.weights[i] = append(f.weights[i], label.Weight)
		}
	}
	f.teach(f.whole, f.rows, (*table).learn)
	f.rows++
	return nil
}

// teach applies a row's labels to the tables of e, which has the same spec as f.whole.
func (f *Fitter) teach(e *Encoder, row int, apply func(t *table, id uint32, known int64, value, weight float64)) {
	passed := f.passed[row*len(e.conditions):]
	for i, t := range e.tables {
		if at := f.conditions[i]; at != unfiltered && !passed[at] {
			continue
		}
		value := 0.0
		weight := 1.0
		if target := f.targets[i]; target != noTarget {
			value = f.labels[target][row]
			if f.weights[target] != nil {
				weight = f.weights[target][row]
			}
		}
		if !math.IsNaN(value) {
			apply(t, f.taught[i].ids[row], 0, value, weight)
		}
	}
}

// Model returns the totals of all the rows so far.
func (f *Fitter) Model() *Model { return freeze([]*Encoder{f.whole}) }

// Encode returns the features of all the rows so far: [Spec.Columns] of the
// first, then of the second, and so on.
func (f *Fitter) Encode(ctx context.Context, options FitOptions) ([]float64, error) {
	if err := options.Validate(); err != nil {
		return nil, err
	}
	if options.Scheme == KFold && f.rows < options.Folds {
		return nil, fmt.Errorf("%d rows cannot be split into %d folds; use fewer folds", f.rows, options.Folds)
	}
	width := len(f.whole.columns)
	r := &fitRun{Fitter: f, options: options, random: rand.New(rand.NewPCG(mix(options.Seed), 0)), values: make([]float64, f.rows*width)}
	if options.Noise > 0 {
		r.support = make([]float64, f.rows*width)
	}
	for _, c := range f.whole.columns {
		r.readingOf = append(r.readingOf, slices.Index(f.whole.readings, c.reading))
		r.countsRows = append(r.countsRows, f.whole.spec.TargetOf(*c.feature) == noTarget)
		feature := *c.feature
		feature.Auto = false
		c.feature = &feature
		r.columns = append(r.columns, c)
	}
	rounds := map[Scheme]int{Permutation: options.Permutations, KFold: options.Folds}[options.Scheme]
	for r.round = 0; r.round < max(rounds, 1); r.round++ {
		if err := errors.Join(ctx.Err(), r.encodeRound()); err != nil {
			return nil, err
		}
	}
	return r.finish(), nil
}

// finish works out the formulas from the averaged features, drops the hidden columns and adds the noise.
func (r *fitRun) finish() []float64 {
	width := len(r.columns)
	inputCount := len(r.whole.nullInputs)
	noise := NewNoise(r.whole.spec, r.options.Noise, r.options.Seed)
	var env expr.Env
	finished := r.values[:0]
	for row := range r.rows {
		values := r.values[row*width:][:width]
		for i := range r.columns {
			if c := &r.columns[i]; c.formula != nil {
				values[i] = c.fromFormula(r.inputs[row*inputCount:], values, &env)
			}
		}
		values = r.whole.written(values)
		if r.support != nil {
			noise.Add(int64(row), values, r.whole.written(r.support[row*width:][:width]))
		}
		finished = append(finished, values...)
	}
	return finished
}

// fitRun is one call of Encode. A round is one order of Permutation, or one fold of KFold.
type fitRun struct {
	*Fitter
	options         FitOptions
	random          *rand.Rand
	readingOf       []int  // by column
	countsRows      []bool // by column, if it has no target
	order           []int
	round           int
	values, support []float64
	// columns are whole's, with features of their own. Automatic smoothing is worked
	// out from other totals than the value, so each row sets it there as a number.
	columns []column
	// seen has learned the rows that the one being encoded may see.
	seen *Encoder
}

func (r *fitRun) encodeRound() error {
	seen, err := New(r.whole.spec)
	if err != nil {
		return err
	}
	r.seen = seen
	if r.order == nil {
		r.order = make([]int, r.rows)
		for i := range r.order {
			r.order[i] = i
		}
	}
	scheme := r.options.Scheme
	if scheme == Permutation || scheme == KFold && r.options.Shuffle && r.round == 0 {
		r.random.Shuffle(r.rows, func(i, j int) { r.order[i], r.order[j] = r.order[j], r.order[i] })
	}
	switch scheme {
	case Permutation:
		for _, row := range r.order {
			r.encodeRow(row, r.round)
			r.teach(r.seen, row, (*table).learn)
		}
	case KFold:
		// As in scikit-learn, the first folds take the rows left over.
		start := func(fold int) int { return fold*(r.rows/r.options.Folds) + min(fold, r.rows%r.options.Folds) }
		from := start(r.round)
		to := start(r.round + 1)
		r.learn(r.order[:from])
		r.learn(r.order[to:])
		for _, row := range r.order[from:to] {
			r.encodeRow(row, 0)
		}
	case LeaveOneOut:
		// Variances cannot retract, but only those of whole are read.
		r.learn(r.order)
		for row := range r.rows {
			r.teach(r.seen, row, (*table).retract)
			r.encodeRow(row, 0)
			r.teach(r.seen, row, (*table).learn)
		}
	case Full:
		r.seen = r.whole
		for row := range r.rows {
			r.encodeRow(row, 0)
		}
	}
	return nil
}

func (r *fitRun) learn(rows []int) {
	for _, row := range rows {
		r.teach(r.seen, row, (*table).learn)
	}
}

// encodeRow averages the row's features in with those of the earlier rounds that had it.
func (r *fitRun) encodeRow(row, earlier int) {
	for i, categories := range r.read {
		r.seen.readings[i].load(categories.ids[row], 0)
		r.whole.readings[i].load(categories.ids[row], 0)
	}
	current := r.seen.values
	for i := range r.columns {
		c := &r.columns[i]
		if c.reading == nil {
			continue
		}
		seen := r.seen.readings[r.readingOf[i]]
		overall := c.reading
		if r.countsRows[i] {
			seen = overall
		} else if r.options.Scheme == KFold {
			overall = seen
		}
		if r.whole.columns[i].feature.Auto {
			c.feature.Smoothing = c.autoSmoothing(&overall.own, &overall.all)
		}
		current[i] = c.fromTotals(&seen.own, &overall.all, current)
		at := row*len(current) + i
		r.values[at] += (current[i] - r.values[at]) / float64(earlier+1)
		if r.support != nil {
			r.support[at] += (seen.own.n - r.support[at]) / float64(earlier+1)
		}
	}
}
