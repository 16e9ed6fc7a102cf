package datum

import (
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// MergeExactly returns a type that holds the rows of all the given types, any of which
// may be nil, and loses no digit.
//
// Longs and doubles merge into doubles, which round the largest longs, and a
// declared type does not say whether it has any. So for each type whose longs would
// become doubles, eachRow is asked to show the rows.
func MergeExactly(types []*avrotype.Type, eachRow func(index int, show func(*Datum)) error) (*avrotype.Type, error) {
	merged, err := mergeAll(types)
	if err != nil {
		return nil, err
	}
	wide := wideLongs{}
	for i, t := range types {
		if t == nil || !rounds(t, merged, map[[2]*avrotype.Type]bool{}) {
			continue
		}
		if err := eachRow(i, wide.note); err != nil {
			return nil, err
		}
	}
	if len(wide) == 0 {
		return merged, nil
	}
	marked := make([]*avrotype.Type, len(types))
	for i, t := range types {
		marked[i] = wide.mark(t, map[*avrotype.Type]*avrotype.Type{})
	}
	return mergeAll(marked)
}

func mergeAll(types []*avrotype.Type) (*avrotype.Type, error) {
	var all *avrotype.Type
	for _, t := range types {
		wider := Merge(all, t)
		if wider == all {
			continue
		}
		if err := CheckColumns(wider); err != nil {
			return nil, err
		}
		all = wider
	}
	if all == nil {
		return ObjectType, nil
	}
	return all, nil
}

// rounds reports whether a merged type has a double where one of its sources has a long.
func rounds(own, merged *avrotype.Type, seen map[[2]*avrotype.Type]bool) bool {
	own = own.WithoutNull()
	merged = merged.WithoutNull()
	switch {
	case own == merged || seen[[2]*avrotype.Type{own, merged}]:
		return false
	case own.Kind != merged.Kind:
		return own.Kind == avrotype.Long && merged.Kind == avrotype.Double
	case own.Items != nil:
		return rounds(own.Items, merged.Items, seen)
	}
	seen[[2]*avrotype.Type{own, merged}] = true
	types := typesByName(merged)
	return slices.ContainsFunc(own.Fields, func(f avrotype.Field) bool { return rounds(f.Type, types[f.Name], seen) })
}

// wideLongs is the set of declared longs that have had a value which a double would round.
type wideLongs map[*avrotype.Type]bool

func (w wideLongs) note(d *Datum) {
	if d.Type.Kind == avrotype.Long && d.Type.Logical == avrotype.Plain && isWide(d.Int) {
		w[d.Type] = true
	}
	for i := 0; d.IsNested() && i < len(d.Items); i++ {
		w.note(&d.Items[i])
	}
}

// mark returns a copy of t in which those longs are Wide.
func (w wideLongs) mark(t *avrotype.Type, copies map[*avrotype.Type]*avrotype.Type) *avrotype.Type {
	switch {
	case w[t]:
		return wideType
	case t == nil || t.Kind < avrotype.Record:
		return t
	case copies[t] != nil:
		return copies[t]
	}
	c := &avrotype.Type{Kind: t.Kind, Name: t.Name}
	copies[t] = c
	c.Items = w.mark(t.Items, copies)
	for _, branch := range t.Branches {
		c.Branches = append(c.Branches, w.mark(branch, copies))
	}
	for _, f := range t.Fields {
		f.Type = w.mark(f.Type, copies)
		c.Fields = append(c.Fields, f)
	}
	return c
}
