package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// Distinct is the number of different categories in a feature's Field.
const Distinct Kind = "distinct"

var membersType = &aggregateType{
	name: "members", format: 2, ignoresWeights: true,
	create: func(*table) aggregate {
		return &members{categoryTrees: newCategoryTrees(), holders: paged.NewPackedRows(4)}
	},
}

// members counts how often each category has seen each value. A value is a number
// in the field's dictionary, and a row's own number is how many differ.
type members struct {
	categoryTrees
	// values is the field's dictionary. It is nil in a [trial], which holds nothing in it.
	values *dictionary
	// holders counts, for each value, the categories that have it. A row here keeps
	// the value in the dictionary.
	holders paged.Rows
	// released is its part of that dictionary's churn, as [table.dropped] is.
	released int
	// lender is the aggregate that a trial's is a copy of, or nil.
	lender *members
	// search is nil unless a [Search] must hear of each new member.
	search *memberSearch
}

var _ retractor = (*members)(nil)

// members returns the table's aggregate of that type, or nil.
func (t *table) members() *members {
	m, _ := t.extra(membersType).(*members)
	return m
}

func (m *members) borrow(from aggregate) {
	m.categoryTrees.borrow(from)
	m.lender = from.(*members)
}

// isErased reports whether a value has been retired. No tree then has it, or ever will.
func (m *members) isErased(value float64) bool {
	if m.lender != nil {
		return m.lender.isErased(value)
	}
	return m.values.isRetired(uint32(value))
}

func (m *members) learn(id uint32, _ int64, value, _ float64) {
	if m.isErased(value) {
		return
	}
	tree, isNew := m.forest.Add(m.tree(id), value)
	m.setTree(id, tree)
	if isNew {
		r := m.rows.Edit(int64(id))
		r.SetID(treeNumberAt, r.ID(treeNumberAt)+1)
		m.hold(value)
		if m.search != nil {
			m.search.newMembers = append(m.search.newMembers, member{id, uint32(value)})
		}
	}
}

func (m *members) retract(id uint32, _ int64, value, _ float64) {
	tree, isGone := m.forest.Remove(m.tree(id), value)
	m.setTree(id, tree)
	if isGone {
		m.lose(id, value)
	}
}

// erase takes a value from a category, however often that has seen it.
func (m *members) erase(id uint32, value float64) {
	if tree := m.tree(id); m.forest.Has(tree, value) {
		m.setTree(id, m.forest.RemoveAll(tree, value))
		m.lose(id, value)
	}
}

func (m *members) lose(id uint32, value float64) {
	r := m.rows.Edit(int64(id))
	r.SetID(treeNumberAt, r.ID(treeNumberAt)-1)
	m.release(value)
}

func (m *members) read(id uint32, _ int64, into *totals) {
	if r := m.row(id); r != nil {
		into.statistic = float64(r.ID(treeNumberAt))
	}
}

func (m *members) hold(value float64) {
	if m.values != nil {
		r := m.holders.Edit(int64(value))
		r.SetID(0, r.ID(0)+1)
	}
}

func (m *members) release(value float64) {
	if m.values == nil {
		return
	}
	r := m.holders.Edit(int64(value))
	r.SetID(0, r.ID(0)-1)
	if r.ID(0) == 0 {
		m.holders.Delete(int64(value))
		m.released++
	}
}

func (m *members) drop(id uint32) {
	if m.values != nil {
		m.forest.Keys(m.tree(id), m.release)
	}
	m.categoryTrees.drop(id)
}

func (m *members) copyFrom(other aggregate, id, number uint32) {
	m.categoryTrees.copyFrom(other, id, number)
	if m.values != nil {
		m.forest.Keys(m.tree(number), m.hold)
	}
}

func (m *members) parts() paged.Parts {
	return paged.Join(m.categoryTrees.parts(), paged.Parts{Arrays: []*paged.Rows{&m.holders}})
}

func (m *members) sound(categories *paged.Rows) bool {
	sound := m.categoryTrees.sound(categories)
	for id := range m.rows.All() {
		if !sound {
			break
		}
		m.forest.Keys(m.tree(uint32(id)), func(value float64) {
			sound = sound && m.values.keys.Get(int64(value)) != nil && m.holders.Get(int64(value)) != nil
		})
	}
	return sound && m.holders.End() <= m.values.keys.End()
}
