package erase_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/erase"
)

var spec = encoder.Spec{
	Derived: []encoder.Derived{{Name: "domain", Expr: "right(email, 5)"}, {Name: "bin", Expr: "left(card, 6)"}},
	Features: []encoder.Feature{
		{Name: "a", Kind: encoder.Count, By: []string{"card", "domain"}},
		{Name: "b", Kind: encoder.Distinct, By: []string{"bin"}, Field: "device"},
		{Name: "c", Kind: encoder.Avg, By: []string{"payee"}, ReadBy: []string{"payer"}, Field: "amount"},
	},
}

func read(t *testing.T, name, content string) (pairs []string, err error) {
	path := name
	if name != "-" {
		path = filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	values, _, err := erase.ReadFile(t.Context(), spec, path, strings.NewReader(content))
	for _, v := range values {
		pairs = append(pairs, v.Field+"="+v.Text)
	}
	return pairs, err
}

func TestAFileIsReadAsPeopleSaveIt(t *testing.T) {
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("card=7\r\ndevice=é=,1\r\n")
	for _, file := range [][2]string{
		{"list.txt", "card=7\ndevice=é=,1"},
		{"list.csv", "\ufeff\r\ncard=7\r\n \r\n\r\ndevice=é=,1\r\n"},
		{"list", "card=7\rdevice=é=,1\r"},
		{"notepad.txt", wide},
		{"-", "card=7\ndevice=é=,1\n"},
		{"-", "card,device\n7,\"é=,1\"\n"},
		{"table.txt", "\ufeffcard,device\r\n7,\r\n,\r\n\r\n,\"é=,1\"\r\n"},
		{"excel.csv", "sep=;\r\nCard;Device\r\n7;é=,1\r\n"},
		{"typed.jsonl", `{"card": 7.0}` + "\n" + `{"device": "é=,1"}`},
	} {
		if got, err := read(t, file[0], file[1]); err != nil || !slices.Equal(got, []string{"card=7", "device=é=,1"}) {
			t.Errorf("%q gives %q, and %v", file, got, err)
		}
	}
}

func TestAFileInDoubtIsRefusedWithoutShowingItsValues(t *testing.T) {
	for content, want := range map[string]string{
		"\r\n":                    "is empty",
		"card=7\nsecret\n":        "line 2 has no equals sign",
		"secret\n8\n":             "must begin with a header",
		"card,name\n7,secret\n":   "column 2: no feature keeps",
		"card,device\nsecret,8,9": "line 2",
	} {
		if _, err := read(t, "f.csv", content); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q gives %v, want %q", content, err, want)
		}
	}
}

func TestARequestSaysWhatItCannotErase(t *testing.T) {
	for _, tc := range []struct{ field, text, err, warning string }{
		{field: "device", text: "secret"},
		{field: "payer", text: "secret"},
		{field: "domain", text: "secret"},
		{field: "card", text: "secret", warning: "if bin can tell who someone is"},
		{field: "device", text: "secret ", warning: "ends with a space, and so matches only a category that does: here"},
		{field: "email", text: "secret", err: "give the value of domain"},
		{field: "amount", text: "secret", err: "those that can be erased are: card, domain, bin, device, payee, payer"},
		{field: "secret", text: "card", err: "here: no feature keeps"},
		{field: "devise", text: "secret", err: "did you mean device?"},
		{field: "card", err: "the value of card is empty"},
	} {
		r, err := erase.NewRequest(spec, []erase.Value{{Field: tc.field, Text: tc.text, Place: "here"}})
		said := fmt.Sprint(err)
		if err == nil {
			said = strings.Join(r.Warnings, "\n")
		}
		want := tc.err + tc.warning
		if (err != nil) != (tc.err != "") || (said == "") != (want == "") || !strings.Contains(said, want) || strings.Contains(said, "secret") {
			t.Errorf("%+v gives %q", tc, said)
		}
	}
}

func TestARequestHasABoundedNumberOfDifferentValues(t *testing.T) {
	var values []erase.Value
	for n := range erase.MostValues {
		values = append(values, erase.Value{Field: "device", Text: fmt.Sprint(n)})
	}
	if _, err := erase.NewRequest(spec, append(values, values[0])); err != nil {
		t.Error(err)
	}
	if _, err := erase.NewRequest(spec, append(values, erase.Value{Field: "payer", Text: "0"})); err == nil || !strings.Contains(err.Error(), "at most 20000") {
		t.Errorf("one value too many gives %v", err)
	}
}
