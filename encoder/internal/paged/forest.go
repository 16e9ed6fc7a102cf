package paged

import (
	"math"
	"slices"
)

// Forest holds any number of sorted multisets of numbers, each an AVL tree with a
// node for every different key. No operation on a tree but [Forest.Free], [Forest.Copy]
// and [Forest.Keys] visits more than a few paths from its root.
//
// A forest may borrow from another. It then reads the other's trees as if they were
// its own, and copies only the nodes that it changes. The other is never written,
// but a tree must not change there while it is still used here.
type Forest struct {
	nodes Rows
	// next is where the search for an unused row goes on.
	next   int64
	lender *Forest
}

// Tree is a multiset in a [Forest]. The zero value is empty. Changing a tree gives
// another, and the old one must not be used again.
type Tree uint32

// unshared marks a borrower's own nodes.
const unshared Tree = 1 << 31

// node is a key, how often it is there, and the total of those counts in its subtree.
type node struct {
	key          float64
	count, total int64
	left, right  Tree
	height       int
}

const (
	nodeKeyAt    = 0
	nodeCountAt  = 8
	nodeTotalAt  = 16
	nodeLeftAt   = 24
	nodeRightAt  = 28
	nodeHeightAt = 32
	nodeWidth    = 33
)

// NewForest returns a forest with no nodes.
func NewForest() *Forest { return &Forest{nodes: NewPackedRows(nodeWidth)} }

// Borrow lets an empty forest use another's trees.
func (f *Forest) Borrow(lender *Forest) { f.lender = lender }

// Borrows reports whether the other's trees can be used here as they are.
func (f *Forest) Borrows(other *Forest) bool { return f.lender == other }

func (f *Forest) owns(t Tree) bool { return t != 0 && (f.lender == nil || t&unshared != 0) }

func (f *Forest) row(t Tree) Row {
	if f.owns(t) {
		return f.nodes.Get(int64(t &^ unshared))
	}
	return f.lender.nodes.Get(int64(t))
}

// load gives zeros for the empty tree.
func (f *Forest) load(t Tree) node {
	if t == 0 {
		return node{}
	}
	r := f.row(t)
	return node{
		key: r.Float(nodeKeyAt), count: r.Int(nodeCountAt), total: r.Int(nodeTotalAt),
		left: Tree(r.ID(nodeLeftAt)), right: Tree(r.ID(nodeRightAt)), height: int(r[nodeHeightAt]),
	}
}

// store writes a node in place of t, or in a new row if t is empty or borrowed.
func (f *Forest) store(t Tree, n node) Tree {
	if !f.owns(t) {
		t = f.unused()
	}
	r := f.nodes.Edit(int64(t &^ unshared))
	r.SetFloat(nodeKeyAt, n.key)
	r.SetInt(nodeCountAt, n.count)
	r.SetInt(nodeTotalAt, n.total)
	r.SetID(nodeLeftAt, uint32(n.left))
	r.SetID(nodeRightAt, uint32(n.right))
	r[nodeHeightAt] = byte(n.height)
	return t
}

// unused finds a row. Nodes come and go one at a time, so always taking the lowest
// would cross the full pages again and again. The search instead starts again only
// once half of the rows behind it are free.
func (f *Forest) unused() Tree {
	if f.next < 1 || f.next > int64(2*f.nodes.Count()+PageRows) {
		f.next = 1
	}
	f.next = f.nodes.nextUnused(f.next)
	if f.lender != nil {
		return Tree(f.next) | unshared
	}
	return Tree(f.next)
}

func (f *Forest) discard(t Tree) {
	if f.owns(t) {
		f.nodes.Delete(int64(t &^ unshared))
	}
}

// Add puts a key in once more, and reports whether it is new.
func (f *Forest) Add(t Tree, key float64) (_ Tree, isNew bool) {
	t, isNew, _ = f.add(t, key)
	return t, isNew
}

// add also reports whether the tree has grown higher. Only then need the node above
// read its other side, which is seldom in the processor's cache.
func (f *Forest) add(t Tree, key float64) (_ Tree, isNew, grew bool) {
	n := f.load(t)
	switch {
	case t == 0:
		return f.store(0, node{key: key, count: 1, total: 1, height: 1}), true, true
	case key < n.key:
		n.left, isNew, grew = f.add(n.left, key)
	case key > n.key:
		n.right, isNew, grew = f.add(n.right, key)
	default:
		n.count++
	}
	if grew {
		t = f.balance(t, n)
		return t, isNew, f.height(t) > n.height
	}
	n.total++
	return f.store(t, n), isNew, false
}

func (f *Forest) height(t Tree) int { return int(f.row(t)[nodeHeightAt]) }

// Remove takes a key out once, if it is there, and reports whether that was its last.
func (f *Forest) Remove(t Tree, key float64) (_ Tree, isGone bool) {
	t, r := f.remove(t, key, 1)
	return t, r.isGone
}

// RemoveAll takes a key out, however often it is there.
func (f *Forest) RemoveAll(t Tree, key float64) Tree {
	t, _ = f.remove(t, key, math.MaxInt64)
	return t
}

// removal is how often a key was taken out of a tree, whether that was its last, and whether the tree is now lower.
type removal struct {
	times          int64
	isGone, shrank bool
}

func (f *Forest) remove(t Tree, key float64, times int64) (_ Tree, r removal) {
	n := f.load(t)
	switch {
	case t == 0:
		return 0, removal{}
	case key < n.key:
		n.left, r = f.remove(n.left, key, times)
	case key > n.key:
		n.right, r = f.remove(n.right, key, times)
	case n.count > times:
		n.count -= times
		r.times = times
	case n.right == 0:
		f.discard(t)
		return n.left, removal{times: n.count, isGone: true, shrank: true}
	default:
		r = removal{times: n.count, isGone: true, shrank: true}
		successor := f.first(n.right)
		n.key = successor.key
		n.count = successor.count
		n.right = f.RemoveSmallest(n.right)
	}
	if r.shrank {
		t = f.balance(t, n)
		r.shrank = f.height(t) < n.height
		return t, r
	}
	n.total -= r.times
	return f.store(t, n), r
}

// RemoveSmallest takes the smallest key out, however often it is there. The tree must not be empty.
func (f *Forest) RemoveSmallest(t Tree) Tree {
	n := f.load(t)
	if n.left == 0 {
		f.discard(t)
		return n.right
	}
	n.left = f.RemoveSmallest(n.left)
	return f.balance(t, n)
}

// balance stores a node whose sides differ in height by at most 2, and returns the root that results.
func (f *Forest) balance(t Tree, n node) Tree {
	left := f.load(n.left)
	right := f.load(n.right)
	switch {
	case left.height > right.height+1:
		if f.load(left.right).height > f.load(left.left).height {
			n.left = f.rotateLeft(n.left, left)
		}
		return f.rotateRight(t, n)
	case right.height > left.height+1:
		if f.load(right.left).height > f.load(right.right).height {
			n.right = f.rotateRight(n.right, right)
		}
		return f.rotateLeft(t, n)
	}
	return f.store(t, n.above(left, right))
}

// above returns the node with the total and height that follow from its children.
func (n node) above(left, right node) node {
	n.total = left.total + n.count + right.total
	n.height = max(left.height, right.height) + 1
	return n
}

func (f *Forest) refresh(t Tree, n node) Tree {
	return f.store(t, n.above(f.load(n.left), f.load(n.right)))
}

func (f *Forest) rotateLeft(t Tree, n node) Tree {
	root := n.right
	top := f.load(root)
	n.right = top.left
	top.left = f.refresh(t, n)
	return f.refresh(root, top)
}

func (f *Forest) rotateRight(t Tree, n node) Tree {
	root := n.left
	top := f.load(root)
	n.left = top.right
	top.right = f.refresh(t, n)
	return f.refresh(root, top)
}

func (f *Forest) first(t Tree) node {
	n := f.load(t)
	for n.left != 0 {
		n = f.load(n.left)
	}
	return n
}

// Has reports whether the key is there.
func (f *Forest) Has(t Tree, key float64) bool {
	for t != 0 {
		switch n := f.load(t); {
		case key < n.key:
			t = n.left
		case key > n.key:
			t = n.right
		default:
			return true
		}
	}
	return false
}

// Smallest returns the first key, or 0 if there is none.
func (f *Forest) Smallest(t Tree) float64 { return f.first(t).key }

// Largest returns the last key, or 0 if there is none.
func (f *Forest) Largest(t Tree) float64 {
	n := f.load(t)
	for n.right != 0 {
		n = f.load(n.right)
	}
	return n.key
}

// Total counts a tree's keys, each as often as it is there.
func (f *Forest) Total(t Tree) int64 {
	if t == 0 {
		return 0
	}
	return f.row(t).Int(nodeTotalAt)
}

// At returns the key with a rank from 1 to [Forest.Total], or 0 for any other rank.
func (f *Forest) At(t Tree, rank int64) float64 {
	for t != 0 {
		n := f.load(t)
		below := f.Total(n.left)
		switch {
		case rank <= below:
			t = n.left
		case rank <= below+n.count:
			return n.key
		default:
			rank -= below + n.count
			t = n.right
		}
	}
	return 0
}

// Keys visits each different key, in order.
func (f *Forest) Keys(t Tree, visit func(key float64)) {
	f.Counts(t, func(key float64, _ int64) { visit(key) })
}

// touchedLevels is all of most trees, which have a handful of keys.
const touchedLevels = 4

// Touch brings the top of some trees into the processor's cache, a level of all at a time; see [Rows.Touch].
// It takes at most [MaxTouch], of a forest that borrows none.
func (f *Forest) Touch(trees []Tree) (sum byte) {
	if f.nodes.count < PageRows*8 {
		return 0
	}
	var rooms [2][MaxTouch << (touchedLevels - 1)]uint32
	level, below := rooms[0][:0], rooms[1][:0]
	for _, t := range trees {
		level = appendTree(level, t)
	}
	for depth := 1; ; depth++ {
		for some := range slices.Chunk(level, MaxTouch) {
			sum += f.nodes.Touch(some)
		}
		if depth == touchedLevels {
			return sum
		}
		for _, t := range level {
			r := f.nodes.Get(int64(t))
			below = appendTree(appendTree(below, Tree(r.ID(nodeLeftAt))), Tree(r.ID(nodeRightAt)))
		}
		level, below = below, level[:0]
	}
}

func appendTree(nodes []uint32, t Tree) []uint32 {
	if t == 0 {
		return nodes
	}
	return append(nodes, uint32(t))
}

// Free deletes a tree. It reads no borrowed node, so the lender may have changed.
func (f *Forest) Free(t Tree) {
	if f.owns(t) {
		n := f.load(t)
		f.discard(t)
		f.Free(n.left)
		f.Free(n.right)
	}
}

// Copy returns a tree with the keys of another forest's. From the lender that costs nothing.
func (f *Forest) Copy(from *Forest, t Tree) Tree {
	if t == 0 || f.Borrows(from) {
		return t
	}
	n := from.load(t)
	n.left = f.Copy(from, n.left)
	n.right = f.Copy(from, n.right)
	return f.store(0, n)
}

// Parts lists what is saved.
func (f *Forest) Parts() Parts { return Parts{Scalars: []*int64{&f.next}, Arrays: []*Rows{&f.nodes}} }

// Sound reports whether a loaded forest is exactly these trees, each sorted and balanced.
func (f *Forest) Sound(trees []Tree) bool {
	if f.nodes.End() > int64(unshared) {
		return false
	}
	c := forestCheck{Forest: f}
	c.seen.Reset(f.nodes.End())
	for _, t := range trees {
		c.started = false
		if !c.sound(t, 0) {
			return false
		}
	}
	return c.count == f.nodes.Count()
}

// forestCheck is one call of Sound.
type forestCheck struct {
	*Forest
	seen  Set
	count int
	// last is the key before, once started is set.
	last    float64
	started bool
}

func (c *forestCheck) sound(t Tree, depth int) bool {
	// An AVL tree of 2^31 nodes is at most 45 high.
	const deepest = 45
	if t == 0 {
		return true
	}
	if depth > deepest || c.nodes.Get(int64(t)) == nil || c.seen.Has(int64(t)) {
		return false
	}
	c.seen.Add(int64(t))
	c.count++
	n := c.load(t)
	if !c.sound(n.left, depth+1) || (c.started && !(c.last < n.key)) {
		return false
	}
	c.last = n.key
	c.started = true
	if !c.sound(n.right, depth+1) {
		return false
	}
	left := c.load(n.left)
	right := c.load(n.right)
	lean := left.height - right.height
	return n.count > 0 && n.total > 0 && n == n.above(left, right) && lean >= -1 && lean <= 1
}
