package datum

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// ErrTooWide is the fault of a type that has more than [MaxColumns] leaves.
var ErrTooWide = fmt.Errorf("the rows have more than %d columns, counting those of nested records, which is the limit", MaxColumns)

// CheckColumns refuses a row type that is too wide or too deep. A small schema that
// reuses its types can describe 2^60 columns, so it stops at the limit, and
// whatever unfolds a type must call it first.
//
// Leaves are counted as Parquet stores them. An empty record is one, and so is
// a record inside itself.
func CheckColumns(row *avrotype.Type) error {
	leaves := 0
	var walk func(t *avrotype.Type, within []*avrotype.Type) error
	walk = func(t *avrotype.Type, within []*avrotype.Type) (err error) {
		t = t.WithoutNull()
		isLeaf := t.Items == nil && len(t.Fields)+len(t.Branches) == 0 || slices.Contains(within, t)
		if isLeaf || t.Kind == avrotype.Map { // a map's keys are a column too
			leaves++
		}
		switch {
		case leaves > MaxColumns:
			return ErrTooWide
		case isLeaf:
			return nil
		case t.Kind != avrotype.Union:
			within = append(within, t)
		}
		if len(within) > MaxDepth {
			return ErrTooDeep
		}
		if t.Items != nil {
			return walk(t.Items, within)
		}
		for i := 0; i < len(t.Fields) && err == nil; i++ {
			err = walk(t.Fields[i].Type, within)
		}
		for i := 0; i < len(t.Branches) && err == nil; i++ {
			if t.Branches[i].Kind != avrotype.Null {
				err = walk(t.Branches[i], within)
			}
		}
		return err
	}
	return walk(row, nil)
}

// Finder finds many of one record's fields by name, in linear time whatever their order.
type Finder struct {
	Record *Datum
	byName map[string]*Datum
}

// Field is [Datum.Field].
func (f *Finder) Field(name string, likely int) *Datum {
	const fewItems = 64 // a search is quicker than a map
	items := f.Record.Items
	if len(items) <= fewItems || likely < len(items) && string(items[likely].Key) == name {
		return f.Record.Field(name, likely)
	}
	if f.byName == nil {
		f.byName = make(map[string]*Datum, len(items))
		for i := range slices.Backward(items) {
			f.byName[string(items[i].Key)] = &items[i]
		}
	}
	if item := f.byName[name]; item != nil {
		return item
	}
	return Absent
}
