package jsonparse_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/jsonparse"
)

// FuzzParse judges by the standard library, which differs only in its limits and in refusing Python's NaN and Infinity.
func FuzzParse(f *testing.F) {
	for seed := range strings.FieldsSeq(`0 -0 01 - 1. .5 1.5 1e 1e+3 1E400 1e1_0 1.5x 0x1p3 -1.5e-3 [1,{"a":null}] {"a":1,} ` +
		`"0123456789\"abcdef\\" "café_au_lait_café" "0123456\u00e9789" "0123456789 "01234567\x89abcdefgh"`) {
		f.Add([]byte(seed))
	}
	f.Add([]byte("\"0123456789\tabcdefgh\""))
	f.Fuzz(func(t *testing.T, text []byte) {
		var d datum.Datum
		err := jsonparse.Parse(text, &d, datum.MaxValues, "")
		if err != nil && strings.Contains(err.Error(), "limit") || bytes.Contains(text, []byte("NaN")) || bytes.Contains(text, []byte("Infinity")) {
			return
		}
		if (err == nil) != json.Valid(text) {
			t.Fatalf("%q gave %v", text, err)
		}
		var want any
		if !utf8.Valid(text) || json.Unmarshal(text, &want) != nil {
			return
		}
		if want, ok := want.(string); ok && want != string(d.Bytes) {
			t.Fatalf("%q is the text %q", text, d.Bytes)
		}
		if want, ok := want.(float64); ok && d.Type != datum.StringType && want != d.Number() {
			t.Fatalf("%q is the number %v", text, d.Number())
		}
	})
}
