package driver

import (
	"slices"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// Implied is a column that a file has but does not store, such as the one that
// its folder's name gives.
type Implied struct {
	// First is the value in the first row, and its Key is the column's name. It is not nested.
	First datum.Datum
	// Step is what each row adds to a whole number.
	Step int64
	// IsIndex marks the index of a pandas data frame.
	IsIndex bool
}

// Name is the column's name.
func (c *Implied) Name() string { return string(c.First.Key) }

// Set gives d the column's value in row i of a batch. It leaves d's key alone.
func (c *Implied) Set(d *datum.Datum, b *Batch, i int) {
	d.Reset(c.First.Type)
	d.Int = c.First.Int + c.Step*(b.First+int64(i))
	d.Float = c.First.Float
	d.Bytes = c.First.Bytes
}

// ImpliedNamed returns one of the file's implied columns, or nil.
func (f *File) ImpliedNamed(name string) *Implied {
	at := slices.IndexFunc(f.Implied, func(c Implied) bool { return string(c.First.Key) == name })
	if at < 0 {
		return nil
	}
	return &f.Implied[at]
}
