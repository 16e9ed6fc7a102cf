package encoder

import (
	"maps"
	"math/bits"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
)

// probe asks one erasure about one part of a key.
type probe struct {
	part, erasure int
	which         func(text []byte) int
}

// hit is a chosen value that a key holds.
type hit struct {
	erasure, value int
	text           string
}

// keySearch is a [Search] of one dictionary.
//
// Events free numbers and use them again meanwhile, on both sides of the cursor. So
// the dictionary tells of each new key, and what was found under its number is replaced.
type keySearch struct {
	dictionary *dictionary
	probes     []probe
	found      map[uint32][]hit
	// at is the next number to look at, and end the first that only a new key can have.
	at, end int64
	newKeys []uint32
	// members has one for each table that counts the keys as distinct values.
	members []*memberSearch

	// reader has scratch of its own, since a lookup may be using the dictionary's.
	reader dictionary
	parts  [][]byte
}

func newKeySearch(d *dictionary, probes []probe) *keySearch {
	k := &keySearch{dictionary: d, probes: probes, found: map[uint32][]hit{}, end: d.keys.End(), parts: make([][]byte, len(d.by))}
	k.reader.long = d.long
	d.search = k
	for _, t := range d.countedBy {
		m := t.members()
		m.search = &memberSearch{members: m, end: m.rows.End()}
		k.members = append(k.members, m.search)
	}
	return k
}

func (k *keySearch) stop() {
	k.dictionary.search = nil
	for _, m := range k.members {
		m.members.search = nil
	}
}

// advance returns how many of the rows it had no need of.
func (k *keySearch) advance(rows int) int {
	keys := &k.dictionary.keys
	for _, id := range k.newKeys {
		delete(k.found, id)
		if r := keys.Get(int64(id)); r != nil {
			k.look(id, r)
		}
	}
	k.newKeys = k.newKeys[:0]
	for ; rows > 0 && k.at < k.end; rows-- {
		id, r := keys.Next(k.at)
		if r == nil {
			k.at = k.end
			break
		}
		k.look(uint32(id), r)
		k.at = id + 1
	}
	// Rows are left only once every key is known, so no tree is passed too soon.
	for _, m := range k.members {
		rows = m.advance(k.found, rows)
	}
	return rows
}

func (k *keySearch) look(id uint32, r paged.Row) {
	if r[0] == keyIsRetired || !splitKey(k.reader.key(r), k.parts) {
		return
	}
	var hits []hit
	for _, p := range k.probes {
		value := p.which(k.parts[p.part])
		if value < 0 {
			continue
		}
		if h := (hit{p.erasure, value, string(k.parts[p.part])}); !slices.Contains(hits, h) {
			hits = append(hits, h)
		}
	}
	if hits != nil {
		k.found[id] = hits
	}
}

// forgetFreed drops what was found and has been collected since.
func (k *keySearch) forgetFreed() {
	maps.DeleteFunc(k.found, func(id uint32, _ []hit) bool { return k.dictionary.keys.Get(int64(id)) == nil })
}

// member is a value that a category has seen, by their numbers.
type member struct{ category, value uint32 }

// memberSearch finds the categories of a [Distinct] that have seen the chosen values.
type memberSearch struct {
	members *members
	// found has them all, and perhaps some that are no longer so.
	found      []member
	at, end    int64
	newMembers []member
}

func (s *memberSearch) advance(values map[uint32][]hit, rows int) int {
	for _, m := range s.newMembers {
		if values[m.value] != nil {
			s.found = append(s.found, m)
		}
	}
	s.newMembers = s.newMembers[:0]
	for rows > 0 && s.at < s.end {
		id, r := s.members.rows.Next(s.at)
		if r == nil || len(values) == 0 {
			s.at = s.end
			break
		}
		rows -= s.look(uint32(id), r, values)
		s.at = id + 1
	}
	return rows
}

// look walks a category's tree, or asks it for each value if that is less work. It returns about how many nodes it read.
func (s *memberSearch) look(category uint32, r paged.Row, values map[uint32][]hit) int {
	forest := s.members.forest
	tree := paged.Tree(r.ID(treeAt))
	size := int(r.ID(treeNumberAt))
	if cost := len(values) * bits.Len(uint(size)); cost < size {
		for value := range values {
			if forest.Has(tree, float64(value)) {
				s.found = append(s.found, member{category, value})
			}
		}
		return cost
	}
	forest.Keys(tree, func(value float64) {
		if values[uint32(value)] != nil {
			s.found = append(s.found, member{category, uint32(value)})
		}
	})
	return 1 + size
}
