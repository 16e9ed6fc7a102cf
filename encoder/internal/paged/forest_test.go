package paged_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// multiset is a tree beside the sorted list that it should equal.
type multiset struct {
	forest *paged.Forest
	tree   paged.Tree
	keys   []float64
}

func (m *multiset) change(t *testing.T, random *rand.Rand) {
	key := float64(random.IntN(600))
	at, had := slices.BinarySearch(m.keys, key)
	var reported bool
	switch n := random.IntN(20); {
	case n < 11:
		m.tree, reported = m.forest.Add(m.tree, key)
		m.keys = slices.Insert(m.keys, at, key)
	case n == 11 && len(m.keys) > 0:
		m.tree = m.forest.RemoveSmallest(m.tree)
		smallest := m.keys[0]
		m.keys = slices.DeleteFunc(m.keys, func(k float64) bool { return k == smallest })
		return
	default:
		m.tree, reported = m.forest.Remove(m.tree, key)
		if had {
			m.keys = slices.Delete(m.keys, at, at+1)
		}
	}
	if _, has := slices.BinarySearch(m.keys, key); reported != (has != had) {
		t.Fatalf("the key %g was there: %v, and is: %v, but the change reported %v", key, had, has, reported)
	}
}

func (m *multiset) check(t *testing.T) {
	t.Helper()
	var ranked, different []float64
	for rank := range m.forest.Total(m.tree) {
		ranked = append(ranked, m.forest.At(m.tree, rank+1))
	}
	m.forest.Keys(m.tree, func(key float64) { different = append(different, key) })
	if !slices.Equal(ranked, m.keys) || !slices.Equal(different, slices.Compact(slices.Clone(m.keys))) {
		t.Fatalf("the tree has %v, want %v", ranked, m.keys)
	}
	if len(m.keys) > 0 && (m.forest.Smallest(m.tree) != m.keys[0] || m.forest.Largest(m.tree) != slices.Max(m.keys)) {
		t.Fatalf("its ends are %g and %g", m.forest.Smallest(m.tree), m.forest.Largest(m.tree))
	}
}

func nodesIn(f *paged.Forest) int { return f.Parts().Arrays[0].Count() }

func TestTreesStaySortedAndBalancedBesideTheirBorrowers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	forest := paged.NewForest()
	borrower := paged.NewForest()
	borrower.Borrow(forest)
	sets := []*multiset{{forest: forest}, {forest: forest}}
	for range 100 {
		own := sets[random.IntN(2)]
		for range 100 {
			own.change(t, random)
		}
		borrowed := &multiset{borrower, borrower.Copy(forest, own.tree), slices.Clone(own.keys)}
		borrowed.change(t, random)
		if copied := nodesIn(borrower); copied > 30 {
			t.Fatalf("one change copied %d nodes", copied)
		}
		for range 30 {
			borrowed.change(t, random)
		}
		borrowed.check(t)
		own.check(t)
		borrower.Free(borrowed.tree)
		if !forest.Sound([]paged.Tree{sets[0].tree, sets[1].tree}) || nodesIn(borrower) != 0 {
			t.Fatalf("the forest is unsound, or the borrower has kept %d nodes", nodesIn(borrower))
		}
	}
	copied := &multiset{forest: paged.NewForest(), keys: sets[0].keys}
	copied.tree = copied.forest.Copy(forest, sets[0].tree)
	forest.Free(sets[0].tree)
	copied.check(t)
	if forest.Sound([]paged.Tree{sets[1].tree, sets[1].tree}) || forest.Sound(nil) || !forest.Sound([]paged.Tree{sets[1].tree}) {
		t.Error("Sound does not tell which trees the forest has")
	}
}
