package encoder

import (
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// aging is how a table's labels lose their weight, in microseconds; 0 is never.
type aging struct{ window, halfLife, forgetAfter int64 }

// micros rounds a duration that is not negative up, so that only 0 means never.
func micros(d time.Duration) int64 { return d.Microseconds() + int64(min(d%time.Microsecond, 1)) }

// tableKey tells apart the tables of one source and one dictionary.
type tableKey struct {
	aging
	// statistic is the aggregate of the features' kind, or nil. Such a kind gets a
	// table of its own. Were its aggregate added to a table with history, it would
	// be asked to retract labels that it never learned.
	statistic *aggregateType
	// lapses is set if forgetAfter stands for the features' window; see [aggregateType.newestOnly].
	lapses bool
	filter filter
	// If choosesLabel is set, the table learns only the labels equal to label.
	choosesLabel bool
	label        float64
}

// tableKeyOf takes a feature of a spec's meaning, and the target of its source.
func tableKeyOf(f Feature, target Target) tableKey {
	key := tableKey{
		aging:     aging{micros(f.Window), micros(f.HalfLife), micros(f.ForgetAfter)},
		statistic: f.aggregateFor(target), filter: filterOf(f),
	}
	if key.window > 0 && key.statistic != nil && key.statistic.newestOnly {
		key.aging = aging{forgetAfter: key.window}
		key.lapses = true
	}
	if f.Label != nil {
		key.choosesLabel = true
		key.label = *f.Label
	}
	return key
}

func (f Feature) aggregateFor(target Target) *aggregateType {
	if choose := f.Kind.info().aggregate; choose != nil {
		return choose(target)
	}
	return nil
}

// table keeps the aggregates of one source's labels by one dictionary's
// categories, and applies the aging that they share. Features that differ only in
// their formula share a table.
//
// A category has a row in sums whenever any aggregate keeps something for it.
// That row is what keeps the category's number in the dictionary. A retired one
// has none: what it learns or retracts is dropped at once, and so stays only in everyone's.
type table struct {
	tableKey
	dictionary *dictionary
	// column is that of its [slot].
	column int

	sums   *sums
	extras []extra
	// from is the first of the source's observations that the aggregates include.
	from int64
	// since is the clock when the table was added. It never had a default known before then.
	// Only a target with [Target.Default] needs it, and saves it.
	since int64
	// sweepAt is the next category that the sweep looks at, or notSweeping.
	// sweepAgain is set if another sweep has fallen due during this one.
	sweepAt    int64
	sweepAgain bool
	// dropped is the table's part of its dictionary's churn. It is kept here, since tables change in parallel.
	dropped int

	// spelling is the filter as the spec has it, for the names of sections.
	spelling filter
	// seesTies is set if labels of one instant count in the order in which they come.
	seesTies bool
}

// extra is an aggregate that a table keeps beside its sums.
type extra struct {
	aggregate
	of *aggregateType
}

func newTable(s *source, key tableKey) *table {
	target := s.target
	if key.statistic != nil && key.statistic.ignoresWeights {
		target = Target{} // as for events, whose sums are a count
	}
	t := &table{tableKey: key, sums: newSums(target, key.aging), since: unstarted, seesTies: s.seesTies}
	if key.statistic != nil {
		t.keep(key.statistic)
	}
	return t
}

// extra returns the table's aggregate of a type, or nil.
func (t *table) extra(of *aggregateType) aggregate {
	if at := slices.IndexFunc(t.extras, func(x extra) bool { return x.of == of }); at >= 0 {
		return t.extras[at].aggregate
	}
	return nil
}

// keep adds an empty aggregate of a type, unless the table has one.
func (t *table) keep(of *aggregateType) {
	if t.extra(of) == nil {
		t.extras = append(t.extras, extra{of.create(t), of})
	}
}

// categories has a row for each category that the table knows, and for everyone.
func (t *table) categories() *paged.Rows { return &t.sums.rows }

// touch brings the rows of some categories into the processor's cache; see [paged.Rows.Touch].
func (t *table) touch(ids []uint32) byte {
	sum := t.sums.touch(ids)
	for _, x := range t.extras {
		sum += x.touch(ids)
	}
	return sum
}

// learn adds a label to the aggregates. Labels must come in order of known time.
func (t *table) learn(id uint32, known int64, value, weight float64) {
	if t.statistic != nil {
		if (t.choosesLabel && value != t.label) || (t.lapses && weight == 0) {
			return
		}
		weight = t.statistic.weigh(weight)
	}
	if t.forgetAfter > 0 {
		if t.forgotten(id, known) {
			t.drop(id)
		}
		t.categories().Edit(int64(id)).SetInt(t.sums.lastAt, known)
	}
	if weight != 0 {
		t.sums.learn(id, known, value, weight)
		for _, x := range t.extras {
			x.learn(id, known, value, weight)
		}
	}
	if t.dictionary.isRetired(id) {
		t.drop(id)
	}
}

// retract takes a label back from the aggregates that can do that.
func (t *table) retract(id uint32, known int64, value, weight float64) {
	if weight == 0 {
		return
	}
	if t.statistic != nil {
		if t.statistic.keepsReplaced {
			return
		}
		weight = t.statistic.weigh(weight)
	}
	t.sums.retract(id, known, value, weight)
	for _, x := range t.extras {
		if r, ok := x.aggregate.(retractor); ok {
			r.retract(id, known, value, weight)
		}
	}
	if t.dictionary.isRetired(id) || (t.window > 0 && t.sums.weightOf(t.categories().Get(int64(id))) == 0) {
		t.drop(id)
	}
}

// forgotten reports whether a known category has gone too long without a label.
// The table must have forgetAfter.
func (t *table) forgotten(id uint32, now int64) bool {
	r := t.categories().Get(int64(id))
	return r != nil && now-r.Int(t.sums.lastAt) > t.forgetAfter
}

// drop deletes all that is kept for a category.
func (t *table) drop(id uint32) {
	t.sums.drop(id)
	for _, x := range t.extras {
		x.drop(id)
	}
	t.dropped++
}

const notSweeping = everyone

// planSweep has the forgotten categories freed four times in each forget_after.
// Reading checks for itself, so no value depends on when that happens.
func (t *table) planSweep(before, now int64) {
	period := max(t.forgetAfter/4, 1)
	switch {
	case before/period == now/period:
	case t.sweepAt == notSweeping:
		t.sweepAt = everyone + 1
	default:
		t.sweepAgain = true
	}
}

// sweep goes on freeing forgotten categories, for at most so many rows.
func (t *table) sweep(now int64, rows int) {
	for ; rows > 0; rows-- {
		id, r := t.categories().Next(t.sweepAt)
		if r == nil {
			t.sweepAt = notSweeping
			if t.sweepAgain {
				t.sweepAt = everyone + 1
			}
			t.sweepAgain = false
			return
		}
		if t.forgotten(uint32(id), now) {
			t.drop(uint32(id))
		}
		t.sweepAt = id + 1
	}
}

// read loads a category's totals, and everyone's, as of now.
func (t *table) read(id uint32, now int64, own, all *totals) {
	t.readCategory(id, now, own)
	t.readRow(everyone, now, all)
}

func (t *table) readCategory(id uint32, now int64, into *totals) {
	if id == noCategory || (t.forgetAfter > 0 && t.forgotten(id, now)) {
		into.clear()
		return
	}
	t.readRow(id, now, into)
}

func (t *table) readRow(id uint32, now int64, into *totals) {
	t.sums.read(id, now, into)
	if into.n != 0 {
		for _, x := range t.extras {
			x.read(id, now, into)
		}
	}
}

// hasSpilled reports whether any of a category's exact sums has outgrown its row.
func (t *table) hasSpilled(id uint32) bool {
	return t.sums.hasSpilled(id) || slices.ContainsFunc(t.extras, func(x extra) bool {
		s, ok := x.aggregate.(spiller)
		return ok && s.hasSpilled(id)
	})
}

// copyFrom replaces what is kept under a number by a copy of another table's
// category. That table has the same labels and half-life.
func (t *table) copyFrom(other *table, id, number uint32) {
	t.sums.drop(number)
	t.sums.copyFrom(other.sums, id, number)
	for _, x := range t.extras {
		x.drop(number)
		if kept := other.extra(x.of); kept != nil {
			x.copyFrom(kept, id, number)
		}
	}
}

// inherit takes over the state of a table that has the same labels, dictionary and key.
func (t *table) inherit(old *table) {
	t.sums = old.sums
	t.from = old.from
	t.dropped = old.dropped
	t.since = old.since
	if m := t.members(); m != nil {
		old.members().values = m.values
	}
	for i, x := range t.extras {
		if kept := old.extra(x.of); kept != nil {
			t.extras[i].aggregate = kept
		}
	}
}

// sound reports whether loaded sums are safe to use.
func (t *table) sound() bool {
	for id := range t.categories().All() {
		if id != everyone && (t.dictionary.keys.Get(id) == nil || t.dictionary.isRetired(uint32(id))) {
			return false
		}
	}
	return t.sums.sound(t.categories())
}
