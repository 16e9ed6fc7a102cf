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
	// IsImplied means that the values are not given, but are those of each file's
	// [Implied] column of this name, or null. Such columns come first.
	IsImplied bool
}

// Added is the columns that an output adds, and their values for one row.
type Added struct {
	Columns []Column
	// Row is a record with a field for each column.
	Row datum.Datum

	implied int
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
		if c.IsImplied {
			a.implied++
		}
	}
	return a
}

// Given is the number of columns whose values are given with each row.
func (a *Added) Given() int { return len(a.Columns) - a.implied }

// Set takes row i of a batch's added values.
func (a *Added) Set(b *Batch, values []float64, i int) {
	for j := range a.implied {
		d := &a.Row.Items[j]
		d.Type = datum.NullType
		if c := b.File.ImpliedNamed(a.Columns[j].Name); c != nil {
			c.Set(d, b, i)
		}
	}
	given := a.Given()
	for j, v := range values[i*given : (i+1)*given] {
		c := &a.Columns[a.implied+j]
		d := &a.Row.Items[a.implied+j]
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
