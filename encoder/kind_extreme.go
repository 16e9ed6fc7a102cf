package encoder

// The smallest and the largest value.
const (
	Min Kind = "min"
	Max Kind = "max"
)

var (
	minimaType = &aggregateType{
		name: "minima", format: 2, ignoresWeights: true,
		create: func(t *table) aggregate { return newExtremes(t, -1) },
	}
	maximaType = &aggregateType{
		name: "maxima", format: 2, ignoresWeights: true,
		create: func(t *table) aggregate { return newExtremes(t, 1) },
	}
)

// extremes keeps the values that can still become the largest: with a window those
// that no later one exceeds, and otherwise just the largest. For minima, each is negated.
//
// It can retract only the oldest value, as a window does.
type extremes struct {
	categoryTrees
	sign     float64
	windowed bool
}

var _ retractor = (*extremes)(nil)

func newExtremes(t *table, sign float64) *extremes {
	return &extremes{newCategoryTrees(), sign, t.window > 0}
}

func (x *extremes) learn(id uint32, _ int64, value, _ float64) {
	key := x.sign * value
	tree := x.tree(id)
	if !x.windowed && tree != 0 && key <= x.forest.Largest(tree) {
		return
	}
	for tree != 0 && x.forest.Smallest(tree) < key {
		tree = x.forest.RemoveSmallest(tree)
	}
	tree, _ = x.forest.Add(tree, key)
	x.setTree(id, tree)
}

// retract has nothing to do unless the oldest value is the largest. A later one has then not displaced it.
func (x *extremes) retract(id uint32, _ int64, value, _ float64) {
	key := x.sign * value
	if tree := x.tree(id); key == x.forest.Largest(tree) {
		tree, _ = x.forest.Remove(tree, key)
		x.setTree(id, tree)
	}
}

func (x *extremes) read(id uint32, _ int64, into *totals) {
	into.statistic = x.sign * x.forest.Largest(x.tree(id))
}
