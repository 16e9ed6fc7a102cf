package cell

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// powersOfFive has those that a double's digits can be multiplied by in 128 bits, with room to spare.
var powersOfFive = func() (powers [24]uint64) {
	powers[0] = 1
	for i := 1; i < len(powers); i++ {
		powers[i] = 5 * powers[i-1]
	}
	return powers
}()

// AppendShortest is strconv.AppendFloat(dst, f, 'f', -1, 64): the fewest digits that read back as f.
//
// Spelling features is the largest part of writing text, and this takes under half of strconv's time.
// It can, because it leaves to strconv all but the fractions from about 1e-7 up, for which the
// arithmetic is exact in 128 bits. The method is Giulietti's Schubfach.
func AppendShortest(dst []byte, f float64) []byte {
	const fractionBits = 52
	raw := math.Float64bits(f)
	fraction := raw & (1<<fractionBits - 1)
	// The size of f is (2^52 + fraction) / 2^halvings. With this many decimals, the gap between doubles is 1 to 10 units.
	halvings := 1023 + fractionBits - int(raw>>fractionBits&0x7ff)
	decimals := halvings*78913>>18 + 1 // that is log10(2)
	// Below a power of two, the gap is narrower than above it.
	if halvings <= 0 || decimals >= len(powersOfFive) || fraction == 0 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	return appendPointed(dst, shortestUnits(1<<fractionBits|fraction, powersOfFive[decimals], uint(halvings-decimals)+1), decimals)
}

// shortestUnits returns the roundest whole number less than half a gap from 2 × digits × halfGap, both over 2^shift.
// The ends of that range are never whole, and it holds one multiple of ten at most.
func shortestUnits(digits, halfGap uint64, shift uint) uint64 {
	shift &= 63
	high, low := bits.Mul64(2*digits, halfGap)
	whole := high<<(64-shift) | low>>shift
	rest := low & (1<<shift - 1)
	above := whole + (rest+halfGap)>>shift
	below := whole + uint64(int64(rest-halfGap)>>shift)
	nearest := whole + (rest+(1<<shift>>1-1)+whole&1)>>shift // a tie goes to the even one
	if round := above / 10 * 10; round > below {
		return round
	}
	return nearest
}

// appendPointed spells a number of 16 or 17 digits with a point before so many of them, and no zeros at the end of those.
func appendPointed(dst []byte, n uint64, decimals int) []byte {
	const zeros, room = 0x3030303030303030, 32
	upper := n / 1e8
	top := upper / 1e8
	middle, last := eightDigits(upper-top*1e8), eightDigits(n-upper*1e8)
	trailing := bits.LeadingZeros64(last) / 8
	if last == 0 {
		trailing += bits.LeadingZeros64(middle) / 8
	}
	middle |= zeros
	last |= zeros

	dst = slices.Grow(dst, room)
	text := dst[len(dst) : len(dst)+room]
	// The digits are written from the second byte on, and those before the point then move back.
	point := max(1, 16+int(min(top, 1))-decimals)
	end := point + 1 + decimals
	binary.LittleEndian.PutUint64(text, zeros)
	text[end-17] = '0' + byte(top)
	binary.LittleEndian.PutUint64(text[end-16:], middle)
	binary.LittleEndian.PutUint64(text[end-8:], last)
	for i := range point {
		text[i] = text[i+1]
	}
	text[point] = '.'
	if trailing >= decimals {
		return dst[:len(dst)+point]
	}
	return dst[:len(dst)+end-trailing]
}

// eightDigits has a digit of n in each byte, the first in the lowest. It halves all parts of n at once, three times.
func eightDigits(n uint64) uint64 {
	fours := n/1e4 | n%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x7f_0000007f
	twos := hundreds | (fours-100*hundreds)<<16
	tens := twos * 103 >> 10 & 0xf_000f_000f_000f
	return tens | (twos-10*tens)<<8
}
