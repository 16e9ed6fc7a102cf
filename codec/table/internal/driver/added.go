package driver

import (
	"math"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
)

// Column is one that is added to every row.
type Column struct {
	Name string
	// Type is the datum package's double, long, boolean or string.
	Type *avrotype.Type
	// Classes are the texts of a column of strings, whose values are indexes into them.
	Classes []string
	// Nullable lets NaN stand for null.
	Nullable bool
}

// Added is the columns that an output adds, and their values for one row.
type Added struct {
	Columns []Column
	// Row is a record with a field for each column.
	Row datum.Datum
}

// NewAdded returns columns whose values are not yet set.
func NewAdded(columns []Column) *Added {
	a := &Added{Columns: columns}
	record := &avrotype.Type{Kind: avrotype.Record}
	a.Row.Reset(record)
	for _, c := range columns {
		t := c.Type
		if c.Nullable {
			t = t.OrNull()
		}
		record.Fields = append(record.Fields, avrotype.Field{Name: c.Name, Type: t})
		a.Row.Add([]byte(c.Name))
	}
	return a
}

// Set takes row i of a batch's added values.
func (a *Added) Set(values []float64, i int) {
	for j, v := range values[i*len(a.Columns) : (i+1)*len(a.Columns)] {
		c := &a.Columns[j]
		d := &a.Row.Items[j]
		d.Type = c.Type
		switch {
		case c.Nullable && math.IsNaN(v):
			d.Type = datum.NullType
		case c.Type == datum.DoubleType:
			d.Float = v
		case c.Type == datum.StringType:
			d.Bytes = append(d.Bytes[:0], c.Classes[int(v)]...)
		default:
			d.Int = int64(v)
		}
	}
}
