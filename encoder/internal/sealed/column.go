package sealed

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// column is a page's values of one field. Each is base + step × n, with n packed in
// width bits. A general compressor would do about as well, but a label would then
// cost the decoding of whole pages, where now it costs a few shifts.
//
// Stored, it is width, base, step and whether it is sparse, as varints. A sparse one
// then has the value that most rows have, and marks the rows that have another.
// Last come the packed bits, of just those rows.
type column struct {
	scale
	sparse  bool
	usual   uint64
	unusual Slots
	// packed goes on to the end of the page.
	packed []byte
}

type scale struct{ width, base, step uint64 }

// widestPacked is the most bits that one read of 8 bytes gives at any shift. Wider values take all 64.
const widestPacked = 56

func scaleOf(values []uint64) scale {
	if len(values) == 0 {
		return scale{}
	}
	s := scale{base: slices.Min(values)}
	for _, v := range values {
		s.step = gcd(v-s.base, s.step)
		if s.step == 1 {
			break
		}
	}
	if s.step > 0 {
		s.width = uint64(bits.Len64((slices.Max(values) - s.base) / s.step))
	}
	if s.width > widestPacked {
		return scale{width: 64, step: 1}
	}
	return s
}

func gcd(a, b uint64) uint64 {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

func (s scale) bytesFor(values int) int { return (values*int(s.width) + 7) / 8 }

// majority returns the value that more than half have, if there is one.
func majority(values []uint64) (uint64, bool) {
	var candidate uint64
	lead := 0
	for _, v := range values {
		switch {
		case lead == 0:
			candidate = v
			lead = 1
		case v == candidate:
			lead++
		default:
			lead--
		}
	}
	count := 0
	for _, v := range values {
		if v == candidate {
			count++
		}
	}
	return candidate, count > len(values)/2
}

func appendColumn(data []byte, values []uint64) []byte {
	dense := scaleOf(values)
	if dense.width <= 1 {
		return dense.pack(dense.appendTo(data, 0), values)
	}
	usual, found := majority(values)
	if !found {
		return dense.pack(dense.appendTo(data, 0), values)
	}
	var unusual Slots
	others := make([]uint64, 0, PageRows/2)
	for row, v := range values {
		if v != usual {
			unusual[row>>6] |= 1 << (row & 63)
			others = append(others, v)
		}
	}
	sparse := scaleOf(others)
	data = binary.AppendUvarint(sparse.appendTo(data, 1), usual)
	return sparse.pack(unusual.appendTo(data), others)
}

func (s scale) appendTo(data []byte, sparse uint64) []byte {
	for _, number := range [...]uint64{s.width, s.base, s.step, sparse} {
		data = binary.AppendUvarint(data, number)
	}
	return data
}

func (s scale) pack(data []byte, values []uint64) []byte {
	if s.width == 0 {
		return data
	}
	end := len(data) + s.bytesFor(len(values))
	var word, filled uint64
	for _, v := range values {
		n := v - s.base
		if s.step > 1 {
			n /= s.step
		}
		word |= n << filled
		filled += s.width
		if filled >= 64 {
			data = binary.LittleEndian.AppendUint64(data, word)
			filled -= 64
			word = n >> (s.width - filled)
		}
	}
	return binary.LittleEndian.AppendUint64(data, word)[:end]
}

func (in *parser) column(rows int) (c column) {
	c.width = in.number()
	c.base = in.number()
	c.step = in.number()
	c.sparse = in.number() != 0
	if c.width > 64 {
		in.short = true
		return c
	}
	if c.sparse {
		c.usual = in.number()
		c.unusual = in.slots()
		rows = c.unusual.below(PageRows)
	}
	c.packed = in.data
	in.skip(c.bytesFor(rows))
	return c
}

// at returns the i-th of the packed values.
func (c *column) at(i int) uint64 {
	bit := uint64(i) * c.width
	n := binary.LittleEndian.Uint64(c.packed[bit>>3:]) >> (bit & 7) & (1<<c.width - 1)
	return c.base + c.step*n
}

func (c *column) value(row int) uint64 {
	switch {
	case !c.sparse:
		return c.at(row)
	case c.unusual.has(row):
		return c.at(c.unusual.below(row))
	}
	return c.usual
}

func (c *column) unpack(into []uint64) {
	if !c.sparse {
		for row := range into {
			into[row] = c.at(row)
		}
		return
	}
	next := 0
	for row := range into {
		into[row] = c.usual
		if c.unusual.has(row) {
			into[row] = c.at(next)
			next++
		}
	}
}
