package cell_test

import (
	"math"
	"testing"

	"golang.org/x/text/language"
	"golang.org/x/text/message"
	"golang.org/x/text/number"

	"github.com/streamenc/streamenc/internal/cell"
)

// FuzzNumber checks that an amount is read as itself however a locale prints it, and that no text is fatal.
func FuzzNumber(f *testing.F) {
	for _, cents := range []int32{0, 5, -2000, 156000, 123456789, math.MinInt32} {
		f.Add(cents, "1,234")
	}
	f.Fuzz(func(t *testing.T, cents int32, text string) {
		if _, err := cell.Number([]byte(text)); err != nil && cell.HasDecimalComma([]byte(text)) {
			t.Errorf("%q has a decimal comma, but is no number: %v", text, err)
		}
		want := float64(cents) / 100
		for _, locale := range []string{"en", "de", "fr", "de-CH", "en-IN", "pl"} {
			printed := message.NewPrinter(language.MustParse(locale)).Sprint(number.Decimal(want, number.Scale(2)))
			if got, err := cell.Number([]byte(printed)); err != nil || got != want {
				t.Errorf("%s: %q is read as %v, %v", locale, printed, got, err)
			}
		}
	})
}
