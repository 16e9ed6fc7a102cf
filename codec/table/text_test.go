package table_test

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/streamenc/streamenc/codec/table"
)

func TestCSVAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("shop\ty\r\nCafé\t1\r\nb\t0\r\n")
	must(t, err)
	for name, content := range map[string]string{
		"plain":            "shop,y\nCafé,1\nb,0\n",
		"no last line end": "shop,y\nCafé,1\nb,0",
		"Windows":          "\ufeffshop,y\r\nCafé,1\r\nb,0\r\n",
		"old Mac":          "shop,y\rCafé,1\rb,0\r",
		"UTF-16":           utf16,
		"semicolons":       "sep=;\nshop;y\nCafé;1\nb;0\n",
		"bars":             "shop|y\nCafé|1\nb|0\n",
		"title":            "Sales by shop, March\n\nshop,y\nCafé,1\nb,0\n",
		"empty rows":       "shop,y\nCafé,1\n\n , \nb,0\n,\n",
		"header case":      "SHOP ,Y\nCafé,1\nb,0\n",
		"spaced":           "y, shop\n1, \"Café\"\n0, b\n",
		"all quoted":       "\"shop\",\"y\"\n\"Café\",\"1\"\n\"b\",\"0\"\n",
		"unnamed columns":  ",shop,y,\n0,Café,1,\n1,b,0,\n",
		"inch mark":        "size,shop,y\n5\" disk,Café,1\n\"a\nb\",b,0\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := pick(t, save(t, "in.CSV", content), "shop", "y")
			must(t, err)
			equal(t, got, "Café|1/b|0/")
		})
	}
}

func TestBadInputNamesPlaceAndCause(t *testing.T) {
	gzipped := load(t, plain.run(t, save(t, "in.csv", "shop,y\n"+strings.Repeat("a,1\n", 1000)), "out.csv.gz"))
	for _, tc := range []struct{ file, content, want string }{
		{"in.csv", "shop,y\n\"a\nb\",1\n\nc,1,2\n", "in.csv: row 2 (line 5): the header has 2 cells, but it has 3"},
		{"in.csv", "shop,y\n\"a,1\nb,0\n", "row 1 (line 2): the quote that opens cell 1 is never closed"},
		{"in.csv", "shop,y\n\"a\"b,1\n", "cell 1 goes on after its closing quote"},
		{"in.csv", "shops,y\n", `no column "shop"; did you mean "shops"?`},
		{"in.csv", "merchant,y\n", `the columns are "merchant", "y"`},
		{"in.csv", "shop,shop,y\n", `columns 1 and 2 are both named "shop"`},
		{"in.csv", "", "there is no header"},
		{"in.csv", "PK\x03\x04", "Excel workbook"},
		{"in.csv", "shop,y\n\"" + strings.Repeat("x", table.MaxRecord+5), "line 2 is longer than the limit of 16 MiB"},
		{"in.csv.gz", gzipped[:len(gzipped)-10], "cut short"},
		{"in.dat", "shop,y\n", "give --input-format"},
		{"in.jsonl", `{"shop":"a","y":1}` + "\n" + `{"shop":"a",}`, "row 2 (line 2): it is not JSON"},
		{"in.jsonl", `{"shop":{"id":1},"y":1}`, "field shop: it is of type record"},
		{"in.jsonl", `{"Shop":"a","y":1}`, `did you mean "Shop"?`},
		{"in.jsonl", `[{"shop":"a","y":1}]`, "JSON array"},
		{"in.jsonl", `{"shop":` + strings.Repeat("[", 100), "more than 64 levels"},
		{"in.avro", "shop,y\n", "not an Avro container"},
		{"in.parquet", "shop,y\n", "not Parquet"},
	} {
		_, err := pick(t, save(t, tc.file, tc.content), "shop", "y")
		failsWith(t, err, tc.want)
	}
}

func TestCSVCellsSurviveEveryFormat(t *testing.T) {
	cell := rapid.OneOf(
		rapid.StringOf(rapid.RuneFrom([]rune("a \",;\t\né\\"))),
		rapid.SampledFrom([]string{"", "007", "7", "-0", "1.50", "1e3", "+1", "true", "True", "NaN", "9007199254740993", "123456789012345678901234567890"}),
	)
	rapid.Check(t, func(r *rapid.T) {
		want := [][]string{{"id", "a b", "ü"}}
		for range rapid.IntRange(0, 4).Draw(r, "rows") {
			want = append(want, []string{"x", cell.Draw(r, "cell"), cell.Draw(r, "cell")})
		}
		var text bytes.Buffer
		must(t, csv.NewWriter(&text).WriteAll(want))
		through := rapid.SampledFrom([]string{"csv.zst", "tsv.gz", "jsonl", "parquet", "avro"}).Draw(r, "format")
		back := load(t, plain.run(t, plain.run(t, save(t, "in.csv", text.String()), "mid."+through), "out.csv"))
		got, err := csv.NewReader(strings.NewReader(back)).ReadAll()
		must(t, err)
		if len(want) > 1 && !reflect.DeepEqual(got[1:], want[1:]) {
			r.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestSameFormatKeepsRowsAsWritten(t *testing.T) {
	equal(t, load(t, numbered.run(t, save(t, "in.csv", "a,a,\r\n\"x\", 1.50 ,\xe9\r\n"), "out.csv")), "a,a,,row\n\"x\", 1.50 ,\xe9,0.0\n")
	equal(t, load(t, numbered.run(t, save(t, "in.jsonl", "{\"b\": 1.50, \"a\": \"\\u00e9\" }\r\n{ }"), "out.jsonl")),
		`{"b": 1.50, "a": "\u00e9","row":0.0}`+"\n"+`{"row":1.0}`+"\n")
}

func TestCSVColumnsGetOnlyTypesThatKeepEveryCell(t *testing.T) {
	in := save(t, "in.csv", "n,zip,x,price,ok,code,amount\n1,1234,2,1.50,true,1.0,1.0\n,0123,2.5,2.25,false,2.0,2.0\n")
	c := conversion{options: table.Options{Fields: []string{"code", "amount"}, Numbers: []string{"amount"}}}
	equal(t, asJSONL(t, c.run(t, in, "out.parquet")),
		`{"n":1,"zip":"1234","x":2.0,"price":"1.50","ok":true,"code":"1.0","amount":1.0}`+"\n"+
			`{"n":null,"zip":"0123","x":2.5,"price":"2.25","ok":false,"code":"2.0","amount":2.0}`+"\n")
}

func TestTextThatIsNotUTF8IsRefusedWhereItMustBe(t *testing.T) {
	for _, name := range []string{"out.jsonl", "out.avro", "out.parquet"} {
		_, err := plain.try(t, save(t, "in.csv", "a\nok\ncaf\xe9\n"), name)
		failsWith(t, err, "row 2 (line 3)")
		failsWith(t, err, "save the input as UTF-8")
	}
}

func TestJSONFields(t *testing.T) {
	got, err := pick(t, save(t, "in.ndjson", strings.Join([]string{
		`{"m": {"id": 1.0}, "id": 123456789012345678901234567890}`,
		`{"m": {"id": "inner"}, "m.id": "exact", "id": 9007199254740993}`,
		`{"m": null, "id": NaN, "late": true}`,
		`{"id": 1, "id": "a\u00e9\""}`,
	}, "\n")), "m.id", "id", "late")
	must(t, err)
	equal(t, got, `1|123456789012345678901234567890|/exact|9007199254740993|/||true/|aé"|/`)
}

func TestJSONTypesAreFoundFromEveryRow(t *testing.T) {
	in := save(t, "in.jsonl", `{"n":1,"mixed":1,"m":{"a":[]},"empty":{}}`+"\n"+`{"n":1.5,"mixed":"x","m":{"a":[1,null],"b":true},"new":"y"}`)
	for _, name := range []string{"out.avro", "out.parquet"} {
		want := `{"n":1.0,"mixed":"1","m":{"a":[],"b":null},"empty":{},"new":null}` + "\n" +
			`{"n":1.5,"mixed":"x","m":{"a":[1,null],"b":true},"empty":null,"new":"y"}` + "\n"
		if name == "out.parquet" { // it has no empty record
			want = strings.Replace(want, "{}", `"{}"`, 1)
		}
		equal(t, asJSONL(t, plain.run(t, in, name)), want)
	}
}

func TestJSONParserAgreesWithEncodingJSON(t *testing.T) {
	token := rapid.SampledFrom([]string{"{", "}", "[", "]", ",", ":", `"k"`, `"k":`, `"\n"`, `"\x"`, `"`, " ", "1", "0", "-", ".", "e", "true", "null"})
	dir := t.TempDir()
	rapid.Check(t, func(r *rapid.T) {
		var lines []string
		for range 50 {
			lines = append(lines, `{"a":`+strings.Join(rapid.SliceOfN(token, 1, 4).Draw(r, "tokens"), "")+"}")
		}
		in, err := table.Open(t.Context(), saveIn(t, dir, "in.jsonl", strings.Join(lines, "\n")), table.Options{})
		must(t, err)
		must(t, in.NewReader().Each(t.Context(), func(b *table.Batch) error {
			for i := range b.Len() {
				if valid := json.Valid([]byte(lines[i])); valid != (b.Err(i) == nil) {
					r.Fatalf("%s: valid is %v, but the error is %v", lines[i], valid, b.Err(i))
				}
			}
			return nil
		}))
	})
}

func TestForSpreadsheet(t *testing.T) {
	in := save(t, "in.csv", "=h,b\n=1+1,-3.5\n@x,+1e3\n-inf,x;=2\n")
	c := conversion{output: table.Output{ForSpreadsheet: true}}
	equal(t, load(t, c.run(t, in, "out.csv")), "'=h,b\n'=1+1,-3.5\n'@x,+1e3\n'-inf,\"x;=2\"\n")
	equal(t, load(t, plain.run(t, in, "out.csv")), load(t, in))
}

func TestFolderAndGlob(t *testing.T) {
	dir := t.TempDir()
	saveIn(t, dir, "part-10.csv", "b,a,c\n3,ten,new\n")
	saveIn(t, dir, "part-2.csv", "a,b\ntwo,2\n")
	saveIn(t, dir, "day=1/part-1.tsv", "a\tb\no,ne\t1\n")
	saveIn(t, dir, "_SUCCESS", "")
	saveIn(t, dir, ".part-2.csv", "junk")
	saveIn(t, dir, "notes.txt", "junk")
	equal(t, load(t, plain.run(t, dir, "out.csv")), "a,b,c,day\n\"o,ne\",1,,1\ntwo,2,,\nten,3,new,\n")
	got, err := pick(t, filepath.Join(dir, "*.csv"), "a")
	must(t, err)
	equal(t, got, "two/ten/")
	_, err = pick(t, dir, "c")
	failsWith(t, err, `part-1.tsv: there is no column "c"`)
	_, err = pick(t, filepath.Join(dir, "*.avro"))
	failsWith(t, err, "found no file")
}

func TestPipesLeaveNoTemporaryFile(t *testing.T) {
	gzipped := load(t, plain.run(t, save(t, "in.jsonl", `{"a":1}`), "out.jsonl.gz"))
	temp := t.TempDir()
	t.Setenv("TMPDIR", temp)
	format, err := table.ParseFormat("jsonl")
	must(t, err)
	in, err := table.Open(t.Context(), "-", table.Options{Format: format, Stdin: strings.NewReader(gzipped)})
	must(t, err)
	var stdout strings.Builder
	w, err := in.NewWriter(t.Context(), table.Output{Path: "-", Stdout: &stdout}, nil)
	must(t, err)
	must(t, in.NewReader().Each(t.Context(), func(b *table.Batch) error { return w.Write(b, nil) }))
	equal(t, stdout.String(), "") // nothing until it is whole
	must(t, errors.Join(w.Commit(), in.Close()))
	equal(t, stdout.String(), `{"a":1}`+"\n")
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestAddedColumnMustBeNew(t *testing.T) {
	c := conversion{options: table.Options{Adds: []string{"row"}}, columns: numbered.columns}
	for name, content := range map[string]string{"in.csv": "row\n1\n", "in.jsonl": "{}\n{\"row\":null}"} {
		_, err := c.try(t, save(t, name, content), "out.csv")
		failsWith(t, err, `already a column "row"`)
	}
}
