package advice

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/streamenc/streamenc/internal/expr"
)

// style is one way to write numbers or truth values. The zero style is the plain
// one for numbers, in which streamenc writes them itself.
type style struct {
	// truth is 0 for a number, and otherwise says which letters are capitals.
	truth letterCase
	// places is how many digits follow the point at least.
	places uint8
	// exponent is 'e' or 'E' if there is one. It has at least exponentDigits, and with plus always a sign.
	exponent       byte
	exponentDigits uint8
	plus           bool
}

type letterCase uint8

const (
	lowerCase letterCase = iota + 1
	titleCase
	upperCase
)

var truthWords = [...][2]string{lowerCase: {"false", "true"}, titleCase: {"False", "True"}, upperCase: {"FALSE", "TRUE"}}

// spelled is a number or a truth value, and the style in which it was written.
type spelled struct {
	style style
	// negative is also set for false.
	negative        bool
	whole, fraction []byte
	exponent        int
}

// longestNumber bounds both a number's text and its exponent.
const longestNumber = 40

// read reports whether the text is a number or a truth value. Codes are neither:
// 007 has a zero that no program adds to a number, and 12e45 is as likely hexadecimal.
func (s *spelled) read(text []byte) bool {
	if len(text) == 0 || len(text) > longestNumber {
		return false
	}
	if first := text[0]; first-'0' < 10 || first == '-' {
		return s.readNumber(text)
	}
	if initial := text[0] | 0x20; initial != 't' && initial != 'f' {
		return false
	}
	for letters := lowerCase; letters <= upperCase; letters++ {
		for value, word := range truthWords[letters] {
			if string(text) == word {
				*s = spelled{style: style{truth: letters}, negative: value == 0}
				return true
			}
		}
	}
	return false
}

// hasNoStyle reports, faster than read, that a text is in the plain style or is no number at all.
// It may miss some that are. An exponent follows a point, or else the first digit.
func hasNoStyle(text []byte) bool {
	return len(text) > 0 && text[0]-'0' < 10 && (len(text) == 1 || text[1]|0x20 != 'e') && bytes.IndexByte(text, '.') < 0
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && text[n]-'0' < 10 {
		n++
	}
	return text[:n], text[n:]
}

func (s *spelled) readNumber(text []byte) bool {
	*s = spelled{negative: text[0] == '-'}
	if s.negative {
		text = text[1:]
	}
	s.whole, text = cutDigits(text)
	if len(s.whole) == 0 || (len(s.whole) > 1 && s.whole[0] == '0') {
		return false
	}
	if len(text) > 0 && text[0] == '.' {
		s.fraction, text = cutDigits(text[1:])
		if len(s.fraction) == 0 {
			return false
		}
		if s.fraction[len(s.fraction)-1] == '0' {
			s.style.places = uint8(len(s.fraction))
		}
	}
	return len(text) == 0 || s.readExponent(text)
}

func (s *spelled) readExponent(text []byte) bool {
	if len(text) < 2 || text[0]|0x20 != 'e' || len(s.whole) != 1 {
		return false
	}
	s.style.exponent = text[0]
	sign := text[1]
	signed := sign == '+' || sign == '-'
	text = text[1:]
	if signed {
		text = text[1:]
	}
	digits, rest := cutDigits(text)
	if len(digits) == 0 || len(digits) > 2 || len(rest) > 0 || (!signed && s.fraction == nil) {
		return false
	}
	s.style.plus = sign == '+'
	s.style.exponentDigits = uint8(len(digits))
	for _, digit := range digits {
		s.exponent = 10*s.exponent + int(digit-'0')
	}
	if sign == '-' {
		s.exponent = -s.exponent
	}
	return -longestNumber <= s.exponent && s.exponent <= longestNumber
}

// isWhole reports whether the value is a number with no fraction.
func (s *spelled) isWhole() bool {
	return s.style.truth == 0 && (s.fraction == nil && s.exponent == 0 || len(bytes.TrimRight(s.fraction, "0")) <= s.exponent)
}

// appendIn writes the same value in another style, which must be for its type.
func (s *spelled) appendIn(dst []byte, in style) []byte {
	if in.truth != 0 {
		if s.negative {
			return append(dst, truthWords[in.truth][0]...)
		}
		return append(dst, truthWords[in.truth][1]...)
	}
	// The value is 0.digits times 10^point.
	var buffer [longestNumber]byte
	all := append(append(buffer[:0], s.whole...), s.fraction...)
	digits := bytes.TrimLeft(all, "0")
	point := len(s.whole) + s.exponent - (len(all) - len(digits))
	digits = bytes.TrimRight(digits, "0")
	if len(digits) == 0 {
		point = 1
	}
	if s.negative {
		dst = append(dst, '-')
	}
	if in.exponent == 0 {
		return appendFixed(dst, digits, point, int(in.places))
	}
	dst = append(appendFixed(dst, digits, 1, int(in.places)), in.exponent)
	exponent := point - 1
	if exponent < 0 {
		dst = append(dst, '-')
		exponent = -exponent
	} else if in.plus {
		dst = append(dst, '+')
	}
	if exponent < 10 && in.exponentDigits == 2 {
		dst = append(dst, '0')
	}
	return strconv.AppendInt(dst, int64(exponent), 10)
}

func appendFixed(dst, digits []byte, point, places int) []byte {
	for i := min(0, point-1); i < max(len(digits), point+places); i++ {
		if i == point {
			dst = append(dst, '.')
		}
		if 0 <= i && i < len(digits) {
			dst = append(dst, digits[i])
		} else {
			dst = append(dst, '0')
		}
	}
	return dst
}

// plainExpression returns one that gives a field one spelling, where it has these two.
func plainExpression(field string, a, b style) string {
	source := expr.FieldSource(field)
	pointZero := style{places: 1}
	switch {
	case a.truth != 0:
		return fmt.Sprintf("lower(%s)", source)
	case a == pointZero && b == style{}, b == pointZero && a == style{}:
		// Unlike number(), this keeps every digit of a long id, and text that is no number.
		return fmt.Sprintf(`%s endsWith ".0" ? left(%[1]s, len(%[1]s) - 2) : %[1]s`, source)
	}
	return fmt.Sprintf("number(%s)", source)
}
