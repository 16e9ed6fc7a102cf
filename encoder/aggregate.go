package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// everyone is the category under which an aggregate keeps the totals over all
// categories. Dictionaries number real categories from 1.
const everyone = 0

// totals is what a formula may know of one category at one time. If n is 0, so is the rest.
type totals struct {
	n float64
	// sums is the weight of each class, or for a continuous target just the
	// weighted sum.
	sums []float64
	// variance is kept only for continuous labels, with automatic smoothing or for [Std].
	variance float64
	// statistic is what the kind's own aggregate reads, if it has one.
	statistic float64
	// share is set by whoever asks for a [Quantile], and says which.
	share *share
}

// blank returns empty totals for the same question.
func (t *totals) blank() totals { return totals{sums: make([]float64, len(t.sums)), share: t.share} }

// aggregate keeps one summary of each category's labels. Its [table] decides
// which labels it gets and when a category is dropped.
//
// All of its state must be in its parts, and must follow from the calls alone.
// A restored aggregate then goes on bit for bit.
type aggregate interface {
	// learn adds a label of positive weight. Labels come in order of known time.
	learn(id uint32, known int64, value, weight float64)
	// read fills in its own fields of into, for a category or for everyone.
	read(id uint32, now int64, into *totals)
	// touch brings the rows of some categories into the processor's cache; see [paged.Rows.Touch].
	touch(ids []uint32) byte
	// drop frees all that is kept for a category, which may be nothing.
	drop(id uint32)
	// copyFrom copies what another aggregate of its type keeps for a category, or
	// for everyone, to a number under which this one keeps nothing.
	copyFrom(other aggregate, id, number uint32)
	// absorb adds what another aggregate of its type keeps for a category to whatever
	// this one keeps under a number. The two have different dictionaries, and no window.
	absorb(other aggregate, id, number uint32)
	// parts lists what a checkpoint saves.
	parts() paged.Parts
	// sound reports whether loaded parts are safe to use. Categories has a row for
	// each category that the table knows.
	sound(categories *paged.Rows) bool
}

// retractor is an aggregate that can take back a label that it learned. A table
// asks for that when a label leaves a window or is replaced.
type retractor interface {
	retract(id uint32, known int64, value, weight float64)
}

// borrower is an aggregate whose categories can be too large to copy for a lookup.
// Once it borrows from another, copyFrom that one takes constant time.
type borrower interface {
	borrow(from aggregate)
}

// spiller is an aggregate with exact sums. The last bit read from one that has
// spilled depends on the order of its terms.
type spiller interface {
	hasSpilled(id uint32) bool
}

// aggregateType describes an aggregate that some tables keep beside their [sums].
type aggregateType struct {
	// name begins the name of its section, and so must never change.
	name string
	// format is the lowest stored format that may hold the section.
	format int
	create func(*table) aggregate

	// ignoresWeights is set if its table needs to know only how many labels a category has.
	ignoresWeights bool
	// keepsReplaced is set if a label that is replaced stays seen, beside the new one.
	keepsReplaced bool
	// newestOnly is set if it reads only a category's newest label. A window then
	// needs no log: the category lapses when that label leaves it.
	newestOnly bool
}

// weigh returns the weight that a label has in a table with this aggregate.
func (a *aggregateType) weigh(weight float64) float64 {
	if a.ignoresWeights && weight > 0 {
		return 1
	}
	return weight
}

// categoryRows is the storage of an aggregate that keeps one row for each
// category. Embedding it gives the methods that do not depend on what a row means.
type categoryRows struct{ rows paged.Rows }

func (c *categoryRows) drop(id uint32) { c.rows.Delete(int64(id)) }

func (c *categoryRows) touch(ids []uint32) byte { return c.rows.Touch(ids) }

func (c *categoryRows) parts() paged.Parts { return paged.Parts{Arrays: []*paged.Rows{&c.rows}} }

func (c *categoryRows) sound(categories *paged.Rows) bool { return c.rows.End() <= categories.End() }

func (c *categoryRows) row(id uint32) paged.Row { return c.rows.Get(int64(id)) }

func (c *categoryRows) copyFrom(other aggregate, id, number uint32) {
	if r := other.(interface{ row(uint32) paged.Row }).row(id); r != nil {
		copy(c.rows.Edit(int64(number)), r)
	}
}
