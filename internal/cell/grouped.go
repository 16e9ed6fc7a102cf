package cell

import (
	"bytes"
	"regexp"
)

// grouped matches a number whose digits are grouped by one mark, in threes or
// in the Indian way, and whose decimals follow another.
func grouped(mark, decimal string) *regexp.Regexp {
	whole := `[1-9]\d{0,2}(?:` + mark + `\d{3})+|[1-9]\d?(?:` + mark + `\d{2})+` + mark + `\d{3}`
	return regexp.MustCompile(`^([+-]?(?:` + whole + `))` + decimal + `$`)
}

var (
	// Each spelling has two groups: the signed whole part, and the decimals.
	spellings = []*regexp.Regexp{
		grouped(`,`, `(?:\.(\d*))?`),
		// Points alone are not read: beside 1.234.567, 1.234 would pass as a fraction.
		grouped(`\.`, `,(\d+)`),
		grouped(`[ \x{a0}\x{202f}\x{2009}'’]`, `(?:[.,](\d+))?`),
		regexp.MustCompile(`^([+-]?\d+),(\d+)$`),
	}
	twoReadings = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}[.,]\d{3}$`)
)

// HasTwoReadings reports whether the one point or comma in a number could
// either group thousands or mark decimals.
func HasTwoReadings(text []byte) bool {
	const shortest = len("1,234")
	if len(text) < shortest {
		return false
	}
	mark := text[len(text)-len(",234")]
	return (mark == '.' || mark == ',') && twoReadings.Match(text)
}

// MayHaveOtherMarks is a quick test that is true wherever [HasTwoReadings] or [HasDecimalComma] is.
func MayHaveOtherMarks(text []byte) bool {
	return len(text) > 1 && (bytes.IndexByte(text, ',') >= 0 || len(text) > len(".234") && text[len(text)-len(".234")] == '.')
}

// HasDecimalComma reports whether text is a number in which a comma marks the decimals.
func HasDecimalComma(text []byte) bool {
	comma := bytes.IndexByte(text, ',')
	if comma < 0 {
		return false
	}
	_, decimals, ok := splitGrouped(text)
	return ok && len(decimals) > 0 && comma == len(text)-len(decimals)-1
}

// splitGrouped takes apart a number that has grouped digits or a decimal comma,
// if it can be only one number.
func splitGrouped(text []byte) (whole, decimals []byte, ok bool) {
	if len(text) == 0 || !isDigit(text[len(text)-1]) || HasTwoReadings(text) {
		return nil, nil, false
	}
	for _, spelling := range spellings {
		if parts := spelling.FindSubmatch(text); parts != nil {
			return parts[1], parts[2], true
		}
	}
	return nil, nil, false
}

// ungroup spells such a number with a point and no grouping.
func ungroup(text []byte) (numeral []byte, ok bool) {
	whole, decimals, ok := splitGrouped(text)
	for _, c := range whole {
		if isDigit(c) || c == '-' {
			numeral = append(numeral, c)
		}
	}
	return append(append(numeral, '.'), decimals...), ok
}
