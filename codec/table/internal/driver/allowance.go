package driver

import (
	"fmt"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// Allowance is how many bytes of the file may be unpacked at once. It grows with
// the file's size, so that a few bytes cannot ask for gigabytes, and it is as much as
// deflate can ever give.
func (f *File) Allowance() int64 { return max(32<<20, f.mostDeflated()) }

// RowAllowance is the allowance for what may be a single value: a line, or an Avro
// block. It starts lower, since a value is copied and escaped on its way out.
func (f *File) RowAllowance() int64 { return max(2<<20, f.mostDeflated()) }

func (f *File) mostDeflated() int64 { return 1032 * f.Info.Size() }

// MostValues bounds the values in one of the file's rows.
func (f *File) MostValues() int {
	const bytesPerValue = 256 // a datum, and the room that its list leaves to grow
	return int(min(datum.MaxValues, f.Allowance()/bytesPerValue))
}

// PastAllowance is the error for a file that asks for more than its allowance. What says of what.
func PastAllowance(what string) error {
	return fmt.Errorf("%s, which is the limit for a file of this size; unless it is damaged, write it with less compression, or in smaller blocks", what)
}

// TooManyValues is the error for a row that holds more than the most values.
func TooManyValues(most int) error {
	if most == datum.MaxValues {
		return datum.ErrTooMany
	}
	return PastAllowance(fmt.Sprintf("it holds more than %d values", most))
}
