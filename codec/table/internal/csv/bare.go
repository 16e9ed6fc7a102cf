package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// bareRow splits the rows that have no quote, which are most, in half the time of [cells.split].
// That searches once for each cell, and cells are too short for a search to pay.
type bareRow struct {
	// starts has the place of each cell, and then the one that another would have.
	starts []int
}

// split reports false unless the text is plainly a row of data, with a cell for each column.
func (r *bareRow) split(d *dialect, text []byte) bool {
	columns := len(d.names)
	if d.spaced || len(text) < 8 || bytes.IndexByte(text, '"') >= 0 {
		return false
	}
	starts := r.starts[:0]
	starts = append(starts, 0)
	for block := 0; block < len(text) && len(starts) <= columns; block += 64 {
		for found := placesOf(d.separator, text, block); found != 0; found &= found - 1 {
			starts = append(starts, block+bits.TrailingZeros64(found)+1)
		}
	}
	starts = append(starts, len(text)+1)
	r.starts = starts
	return len(starts) == columns+1 && !bytes.Equal(r.cell(text, columns-1), d.header[columns-1])
}

func (r *bareRow) cell(text []byte, i int) []byte { return text[r.starts[i] : r.starts[i+1]-1] }

// placesOf has a bit for each of the 64 bytes from a place on that is c. The text has eight bytes or more.
func placesOf(c byte, text []byte, from int) (found uint64) {
	pattern := 0x0101010101010101 * uint64(c)
	if len(text)-from >= 64 {
		block := (*[64]byte)(text[from:])
		at := func(i int) uint64 { return zeroBytes(binary.LittleEndian.Uint64(block[i:])^pattern) << i }
		return at(0) | at(8) | at(16) | at(24) | at(32) | at(40) | at(48) | at(56)
	}
	rest := text[from:]
	done := 0
	for ; done+8 <= len(rest); done += 8 {
		found |= zeroBytes(binary.LittleEndian.Uint64(rest[done:])^pattern) << (done & 63)
	}
	// The last eight bytes overlap those that are done.
	last := zeroBytes(binary.LittleEndian.Uint64(text[len(text)-8:]) ^ pattern)
	return found | last>>(8-len(rest)%8)<<(done&63)
}

// zeroBytes has a bit for each byte of a word that is zero.
func zeroBytes(word uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	tops := ^((word&low + low) | word | low)
	return tops * 0x0002040810204081 >> 56
}
