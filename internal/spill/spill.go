// Package spill holds records that may not fit in memory. Past a limit they go to
// a file in TMPDIR, which has no name, so that not even a kill leaves it behind.
// No result depends on the limit.
package spill

import (
	"encoding/binary"
	"fmt"
	"math"
)

// defaultMemory is what a [Sorter] or a [Log] holds before it writes.
const defaultMemory = 16 << 20

func failed(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot use a temporary file: %w; set TMPDIR to a folder on a disk with room", err)
}

// Record is one that is being written or read. Values are read in the order in which they were put.
type Record []byte

// PutInt adds an integer.
func (r *Record) PutInt(v int64) { *r = binary.LittleEndian.AppendUint64(*r, uint64(v)) }

// PutFloat adds a double, bit for bit.
func (r *Record) PutFloat(v float64) { r.PutInt(int64(math.Float64bits(v))) }

// PutBytes adds some bytes, and their length.
func (r *Record) PutBytes(v []byte) { *r = append(binary.AppendUvarint(*r, uint64(len(v))), v...) }

// PutBool adds a flag.
func (r *Record) PutBool(v bool) {
	var b byte
	if v {
		b = 1
	}
	*r = append(*r, b)
}

// Int takes an integer.
func (r *Record) Int() int64 {
	v := binary.LittleEndian.Uint64(*r)
	*r = (*r)[8:]
	return int64(v)
}

// Float takes a double.
func (r *Record) Float() float64 { return math.Float64frombits(uint64(r.Int())) }

// Bytes takes some bytes, and does not copy them.
func (r *Record) Bytes() []byte {
	size, skip := binary.Uvarint(*r)
	v := (*r)[skip:][:size]
	*r = (*r)[skip+len(v):]
	return v
}

// Bool takes a flag.
func (r *Record) Bool() bool {
	v := (*r)[0] != 0
	*r = (*r)[1:]
	return v
}
