package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// categoryTrees is the storage of an aggregate that keeps a sorted multiset for each
// category, and nothing for everyone. Its memory is linear in the different keys.
//
// A row holds the tree, then a number for the aggregate's own use.
type categoryTrees struct {
	categoryRows
	forest *paged.Forest
}

const (
	treeAt       = 0
	treeNumberAt = 4
	treeWidth    = 8
)

var _ borrower = (*categoryTrees)(nil)

func newCategoryTrees() categoryTrees {
	return categoryTrees{categoryRows{paged.NewPackedRows(treeWidth)}, paged.NewForest()}
}

func treesOf(a aggregate) *categoryTrees { return a.(interface{ trees() *categoryTrees }).trees() }

func (c *categoryTrees) trees() *categoryTrees { return c }

func (c *categoryTrees) tree(id uint32) paged.Tree {
	if r := c.row(id); r != nil {
		return paged.Tree(r.ID(treeAt))
	}
	return 0
}

func (c *categoryTrees) setTree(id uint32, tree paged.Tree) {
	if tree != c.tree(id) {
		c.rows.Edit(int64(id)).SetID(treeAt, uint32(tree))
	}
}

func (c *categoryTrees) touch(ids []uint32) byte {
	sum := c.rows.Touch(ids)
	var room [paged.MaxTouch]paged.Tree
	trees := room[:0]
	for _, id := range ids {
		trees = append(trees, c.tree(id))
	}
	return sum + c.forest.Touch(trees)
}

func (c *categoryTrees) borrow(from aggregate) { c.forest.Borrow(treesOf(from).forest) }

func (c *categoryTrees) drop(id uint32) {
	c.forest.Free(c.tree(id))
	c.categoryRows.drop(id)
}

func (c *categoryTrees) copyFrom(other aggregate, id, number uint32) {
	from := treesOf(other)
	c.categoryRows.copyFrom(other, id, number)
	c.setTree(number, c.forest.Copy(from.forest, from.tree(id)))
}

func (c *categoryTrees) parts() paged.Parts {
	return paged.Join(c.categoryRows.parts(), c.forest.Parts())
}

func (c *categoryTrees) sound(categories *paged.Rows) bool {
	trees := make([]paged.Tree, 0, c.rows.Count())
	for _, r := range c.rows.All() {
		trees = append(trees, paged.Tree(r.ID(treeAt)))
	}
	return c.categoryRows.sound(categories) && c.forest.Sound(trees)
}
