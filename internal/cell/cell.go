// Package cell goes between text and numbers by the rules of docs/values.md.
// Fields and expressions both use it, so that they cannot disagree.
package cell

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Number reads text as a label is read: NaN if it is missing, and 0 or 1 if it
// is a word for a boolean.
func Number(text []byte) (float64, error) {
	if len(text) == 1 && isDigit(text[0]) {
		return float64(text[0] - '0'), nil
	}
	if f, ok := shortDecimal(text); ok {
		return f, nil
	}
	text = bytes.TrimSpace(text)
	if isNumeral(text) {
		// Out of range gives an infinity, which the caller refuses as too large.
		if f, err := strconv.ParseFloat(string(text), 64); err == nil || errors.Is(err, strconv.ErrRange) {
			return f, nil
		}
	}
	var buffer [WordSize]byte
	switch string(Fold(text, &buffer)) {
	case "true", "t", "yes", "y":
		return 1, nil
	case "false", "f", "no", "n":
		return 0, nil
	}
	if IsMissing(text) {
		return math.NaN(), nil
	}
	return groupedNumber(bytes.Clone(text)) // the copy keeps the caller's text on its stack
}

// shortDecimal reads a number such as -12.75 in a quarter of strconv's time. With so few digits,
// they and their power of ten are exact doubles, so the one division rounds as it should.
func shortDecimal(text []byte) (float64, bool) {
	const mostDigits = 15
	sign := 1.0
	if len(text) > 0 && text[0] == '-' {
		sign = -1
		text = text[1:]
	}
	if len(text) == 0 || len(text) > mostDigits || !isDigit(text[0]) {
		return 0, false
	}
	var digits int64
	point := -1
	for i, c := range text {
		switch {
		case isDigit(c):
			digits = 10*digits + int64(c-'0')
		case c == '.' && point < 0:
			point = i
		default:
			return 0, false
		}
	}
	if point < 0 {
		return sign * float64(digits), true
	}
	return sign * float64(digits) / math.Pow10(len(text)-1-point), true
}

// groupedNumber reads text that is a number only as some locale writes one.
func groupedNumber(text []byte) (float64, error) {
	if numeral, ok := ungroup(text); ok {
		return Number(numeral)
	}
	if HasTwoReadings(text) {
		return 0, fmt.Errorf("%s is ambiguous, as a comma can group thousands or mark decimals; export it like 1234.5, or derive a field "+
			`under fields: replace(x, ",", "") for thousands, or replace(x, ",", ".") for decimals`, Quote(text))
	}
	return 0, fmt.Errorf("%s is not a finite number; write it like 1234.5 or 1e3, with no unit", Quote(text))
}

// isNumeral keeps out what only Go would call a number: 0x1p4, 1_000, Inf.
func isNumeral(text []byte) bool {
	for _, c := range text {
		if !isDigit(c) && strings.IndexByte(".-+eE", c) < 0 {
			return false
		}
	}
	return len(text) > 0
}

// IsMissing reports whether text is how some tool exports a null. It is for
// labels, weights and times, never categories: NA is also Namibia.
func IsMissing(text []byte) bool {
	var buffer [WordSize]byte
	switch string(Fold(text, &buffer)) {
	case "", "null", "(null)", "[null]", `\n`, "na", "<na>", "n/a", "#n/a", "nan", "-nan", "nat", "none":
		return true
	}
	return false
}

// AppendFloat spells a number of 32 or 64 bits as a category. NaN has no text.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsNaN(f):
		return dst
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case f == 0, bits == 64 && size < 1<<63 && f == math.Trunc(f):
		// The exact digits, not the shortest: it must equal the same long.
		return strconv.AppendInt(dst, int64(f), 10)
	case size < 1e-6 || size >= 1e21:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	case bits == 64:
		return AppendShortest(dst, f)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// WordSize holds the longest word that is matched in any letter case.
const WordSize = len("september")

// Fold lowers the ASCII letters of a short word. Longer text is returned as it is.
func Fold(text []byte, buffer *[WordSize]byte) []byte {
	if len(text) > WordSize {
		return text
	}
	for i, c := range text {
		if 'A' <= c && c <= 'Z' {
			c |= 0x20
		}
		buffer[i] = c
	}
	return buffer[:len(text)]
}

// Quote shows a value in an error, cut so that a huge cell gives a short message.
func Quote(text []byte) string {
	const most = 64
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}

func isDigit(c byte) bool { return c-'0' < 10 }
