package suggest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/suggest"
)

func TestNear(t *testing.T) {
	known := []string{"window", "half_life", "by", "of", "merchant_name", "merchant.id", "kind", "window"}
	for word, want := range map[string][]string{
		"windw":                    {"window"},
		"knid":                     {"kind"},
		"halfLife":                 {"half_life"},
		"BY":                       {"by"},
		"merchant":                 {"merchant.id", "merchant_name"},
		"colour":                   nil,
		"x":                        nil,
		"":                         nil,
		strings.Repeat("kind", 99): nil,
	} {
		if got := suggest.Near(word, known); !slices.Equal(got, want) {
			t.Errorf("Near(%q) = %q, want %q", word, got, want)
		}
	}
}
