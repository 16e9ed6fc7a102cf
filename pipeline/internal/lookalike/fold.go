package lookalike

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/unicode/norm"
)

// fold gives texts that a reader would take for one value the same spelling.
func fold(text []byte) string {
	if isNull(text) {
		return ""
	}
	if !utf8.Valid(text) {
		text, _ = charmap.Windows1252.NewDecoder().Bytes(text) // it takes any byte
	}
	visible := strings.Map(func(r rune) rune {
		if !unicode.IsSpace(r) && unicode.In(r, unicode.Cc, unicode.Cf) {
			return -1
		}
		return unicode.ToLower(r)
	}, norm.NFKC.String(string(text)))
	folded := strings.Join(strings.Fields(visible), " ")
	word := strings.TrimSuffix(folded, ".")
	if last, _ := utf8.DecodeLastRuneInString(word); unicode.IsLetter(last) {
		return word
	}
	return folded
}

// isNull reports whether text is blank, or is how some tool exports a null. None
// and N/A are left out, since people give them as answers.
func isNull(text []byte) bool {
	// Most texts are too long for any of the words, and plainly have no space at either end.
	if isBare := func(c byte) bool { return ' ' < c && c < utf8.RuneSelf }; len(text) > len("(null)") && isBare(text[0]) && isBare(text[len(text)-1]) {
		return false
	}
	switch string(bytes.TrimSpace(text)) {
	case "", "NULL", "null", "(null)", "[NULL]", `\N`, "NA", "<NA>", "#N/A", "NaN", "nan", "NaT":
		return true
	}
	return false
}

// isCode reports whether text is a few capitals, such as FR or EMEA, beside which NA is Namibia or North America.
func isCode(text []byte) bool {
	isOther := func(c byte) bool { return !isUpper(c) }
	return 2 <= len(text) && len(text) <= 5 && !slices.ContainsFunc(text, isOther) && !isNull(text)
}

// hasInnerCapital reports whether a capital follows a small letter, as in most ids whose case matters.
func hasInnerCapital(text []byte) bool {
	for i := 1; i < len(text); i++ {
		if isUpper(text[i]) && 'a' <= text[i-1] && text[i-1] <= 'z' {
			return true
		}
	}
	return false
}

func isNumberOrTruth(folded string) bool {
	_, err := strconv.ParseFloat(folded, 64)
	return err == nil || folded == "true" || folded == "false"
}

func isUpper(c byte) bool { return 'A' <= c && c <= 'Z' }

// A spreadsheet writes a number of 12 digits or more with an exponent, and pandas a float of 17.
var rounded = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+(1[1-9]|[2-9]\d)$`)

func isRounded(text []byte) bool {
	sign := len(text) - len("+11")
	return sign > 0 && text[sign] == '+' && rounded.Match(text)
}
