package codec

import "math"

// decimal is a number as it was written. A double would lose the last digits
// of a time in nanoseconds, and could round it into the next microsecond.
type decimal struct {
	negative        bool
	whole, fraction []byte
	exponent        int
}

func parseDecimal(text []byte) (decimal, bool) {
	c := cursor{text: text}
	d := decimal{negative: c.sign() < 0, whole: c.run(isDigit)}
	if c.take('.') {
		d.fraction = c.run(isDigit)
	}
	if c.take('e') || c.take('E') {
		sign := c.sign()
		d.exponent = sign * c.number(1, 4)
	}
	return d, c.done() && len(d.whole)+len(d.fraction) > 0
}

// floor returns the number times 10^shift, rounded down, unless that overflows.
func (d *decimal) floor(shift int) (n int64, ok bool) {
	const limit = math.MaxInt64/10 - 1
	keep := len(d.whole) + d.exponent + shift // digits before the new point
	inexact := false
	for _, digits := range [2][]byte{d.whole, d.fraction} {
		for _, c := range digits {
			switch {
			case keep <= 0:
				inexact = inexact || c != '0'
			case n > limit:
				return 0, false
			default:
				n = n*10 + int64(c-'0')
				keep--
			}
		}
	}
	for ; keep > 0 && n != 0; keep-- {
		if n > limit {
			return 0, false
		}
		n *= 10
	}
	if d.negative && inexact {
		n++
	}
	if d.negative {
		n = -n
	}
	return n, true
}

// times returns the number multiplied by a small factor, exactly.
func (d *decimal) times(factor int) decimal {
	if factor == 1 {
		return *d
	}
	const room = 4 // for the last carry
	digits := append(append(make([]byte, room), d.whole...), d.fraction...)
	copy(digits, "0000")
	carry := 0
	for i := len(digits) - 1; i >= 0; i-- {
		carry += int(digits[i]-'0') * factor
		digits[i] = '0' + byte(carry%10)
		carry /= 10
	}
	return decimal{negative: d.negative, whole: digits, exponent: d.exponent - len(d.fraction)}
}
