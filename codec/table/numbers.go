package table

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/cell"
)

// numberColumn watches how one file spells a column of numbers. Each cell is read
// alone, and 1.560 as a fraction. Only a 20,5 in another row shows that it is 1560.
type numberColumn struct {
	name string
	at   int // among the wanted fields
	// The first cell seen of each kind, or "".
	decimalComma, doubtful string
}

// numberPlaces returns where the numbers are among the wanted fields.
func numberPlaces(o Options) (places []int) {
	for at, name := range o.Fields {
		if slices.Contains(o.Numbers, name) {
			places = append(places, at)
		}
	}
	return places
}

func numberColumns(o Options) (columns []numberColumn) {
	for _, at := range numberPlaces(o) {
		columns = append(columns, numberColumn{name: o.Fields[at], at: at})
	}
	return columns
}

// hasMarks reports whether a batch has any cell that [numberColumn.check] could note.
func hasMarks(b *driver.Batch, places []int) bool {
	for i := range b.Rows {
		values := b.ValuesOf(i)
		for _, at := range places {
			if v := &values[at]; v.Kind == codec.Text && cell.MayHaveOtherMarks(v.Text) {
				return true
			}
		}
	}
	return false
}

func (c *numberColumn) check(b *driver.Batch) error {
	for i := range b.Rows {
		v := &b.ValuesOf(i)[c.at]
		switch {
		case v.Kind != codec.Text || b.Rows[i].Dropped:
			continue
		case c.decimalComma == "" && cell.HasDecimalComma(v.Text):
			c.decimalComma = string(v.Text)
		case c.doubtful == "" && cell.HasTwoReadings(v.Text) && slices.Contains(v.Text, '.'):
			c.doubtful = string(v.Text)
		}
		if c.decimalComma != "" && c.doubtful != "" {
			return rowError(b, i, c.name, fmt.Sprintf(`the column has both %.64q and %q, so its points may group thousands; `+
				`if they do, derive a field under fields, as in replace(replace(x, ".", ""), ",", ".")`, c.decimalComma, c.doubtful))
		}
	}
	return nil
}
