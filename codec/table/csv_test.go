package table_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamenc/streamenc/codec/table"
)

func TestCSVWithNoHeader(t *testing.T) {
	for _, tc := range []struct {
		content string
		csv     table.CSV
		want    string
	}{
		{"0\t4\t\taa\n1\t2\t7\tbb\n", table.CSV{NoHeader: true}, "c1,c2,c3,c4\n0,4,,aa\n1,2,7,bb\n"},
		{"\ufeffa;1,5\r\nb;2\r\n", table.CSV{NoHeader: true}, "c1,c2\na,\"1,5\"\nb,2\n"},
		{"a, b\nc,d\n", table.CSV{NoHeader: true}, "c1,c2\na, b\nc,d\n"},
		{"\na\nb\n", table.CSV{NoHeader: true}, "c1\na\nb\n"},
		{"a,1\nb,0\n", table.CSV{Columns: "shop, y"}, "shop,y\na,1\nb,0\n"},
		{"Shop,Y\na,1\n", table.CSV{Columns: "shop,y"}, "shop,y\na,1\n"},
	} {
		c := conversion{options: table.Options{CSV: tc.csv}}
		equal(t, load(t, c.run(t, save(t, "in.csv", tc.content), "out.csv")), tc.want)
	}
	_, err := pickWith(t, save(t, "in.csv", "a,1\n"), table.Options{CSV: table.CSV{Columns: "shop,y,z"}})
	failsWith(t, err, "its rows have 2 cells, but 3 columns are named")
}

func TestAbsentHeaderIsSaid(t *testing.T) {
	path := save(t, "in.tsv", "0\t4\t\taa\n1\t2\t7\tbb\n")
	_, err := pick(t, path, "label")
	failsWith(t, err, "if it has no header, add --no-header")
	for _, fields := range [][]string{nil, {"0"}, {"1"}} {
		_, warnings := warned(t, path, fields...)
		contains(t, warnings, "is taken as the header")
	}
	for content, field := range map[string]string{"0,1,2\n5,6,7\n": "1", "shop,2023,2024\na,1,2\n": "shop"} {
		_, warnings := warned(t, save(t, "in.csv", content), field)
		equal(t, warnings, "")
	}
}

func TestBackslashQuotesAreNamedAndRead(t *testing.T) {
	path := save(t, "in.csv", "a,b\n"+`"27\"",C:\dir`+"\n"+`"x\\","\d ""q"""`+"\n")
	_, err := pick(t, path, "a")
	failsWith(t, err, "add --backslash-quotes")
	c := conversion{options: table.Options{CSV: table.CSV{BackslashQuotes: true}}}
	equal(t, load(t, c.run(t, path, "out.csv")), "a,b\n"+`"27""",C:\dir`+"\n"+`x\,"\d ""q"""`+"\n")
}

func TestAnyCellComesThroughBackslashQuotes(t *testing.T) {
	dir := t.TempDir()
	escape := strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	rapid.Check(t, func(r *rapid.T) {
		content, want := "a,b\n", ""
		for _, cell := range rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("a\",\n\\"))), 1, 4).Draw(r, "cells") {
			content += `"` + escape.Replace(cell) + "\",x\n"
			want += cell + "|x/"
		}
		got, err := pickWith(t, saveIn(t, dir, "in.csv", content), table.Options{Fields: []string{"a", "b"}, CSV: table.CSV{BackslashQuotes: true}})
		if err != nil || got != want {
			r.Fatalf("got %q and %v, want %q", got, err, want)
		}
	})
}

// sortRows returns the number of good rows, and the lines on which the bad ones start.
func sortRows(t testing.TB, path string, options table.Options) (good int, bad []int64) {
	t.Helper()
	in, err := table.Open(t.Context(), path, options)
	must(t, err)
	must(t, in.NewReader().Each(t.Context(), func(b *table.Batch) error {
		for i := range b.Len() {
			if b.Err(i) == nil {
				good++
			} else {
				bad = append(bad, b.Fault(i, "", "").Line)
			}
		}
		return nil
	}))
	return good, bad
}

func TestStrayQuoteCostsOnlyItsRow(t *testing.T) {
	fifty := strings.Repeat("1,a,x\n", 50)
	long := strings.Repeat("1,a,"+strings.Repeat("x", 1<<20)+"\n", 17)
	for name, tc := range map[string]struct{ rows, want string }{
		"never closed":             {"1,\"a,x\n" + fifty, "50 [2]"},
		"in the last cell":         {"1,a,\"x\n" + fifty, "50 [2]"},
		"before a quoted cell":     {"1,\"a,x\n" + fifty + "1,\"b\",x\n", "51 [2]"},
		"before a cell of 2 lines": {"1,\"a,x\n" + fifty + "1,\"b\nc\",x\n", "51 [2]"},
		"closed in another column": {"1,\"a,x\n" + fifty + "1,a,27\"\n", "51 [2]"},
		"twice":                    {"1,\"a,x\n" + fifty + "1,\"a,x\n" + fifty, "100 [2 53]"},
		"on the last line":         {fifty + "1,\"a,x", "50 [52]"},
		"past the limit of a row":  {"1,\"a,x\n" + long, "17 [2]"},
	} {
		for _, lineEnd := range []string{"\n", "\r\n"} {
			good, bad := sortRows(t, save(t, "in.csv", strings.ReplaceAll("t,c,note\n"+tc.rows, "\n", lineEnd)), table.Options{})
			equal(t, fmt.Sprint(name, ": ", good, bad), name+": "+tc.want)
		}
	}
}

func TestRowsInsideAQuotedCellAreSaid(t *testing.T) {
	rows, warnings := warned(t, save(t, "in.csv", "t,c,note\n1,a,\"x\n2,a,y\n3,a,27\"\n4,a,z\n"), "t")
	equal(t, rows, "1/4/")
	contains(t, warnings, "lines 2 to 4 of ")
	_, warnings = warned(t, save(t, "in.csv", "t,c,note\n1,a,\"x\n\n2,a\n3,a,y\n4,a,y\n5,a,27\"\n"), "t")
	contains(t, warnings, "lines 2 to 7 of ")
	_, warnings = warned(t, save(t, "in.csv", "t,c,note\n1,a,\"1 High St\nLeeds, LS1, UK\"\n2,a,\"x\ny\nz\"\n"), "t")
	equal(t, warnings, "")
}

func TestPointsBesideDecimalCommasAreRefused(t *testing.T) {
	options := table.Options{Fields: []string{"y"}, Numbers: []string{"y"}}
	_, err := pickWith(t, save(t, "in.csv", "y;c\n1.560;a\n20,5;a\n"), options)
	failsWith(t, err, `row 2 (line 3): field y: the column has both "20,5" and "1.560"`)
	for _, rows := range []string{"1.560,00;a\n20,50;a\n", "1.560;a\n1,560.25;a\n2,000,000;a\n"} {
		_, err = pickWith(t, save(t, "in.csv", "y;c\n"+rows), options)
		must(t, err)
	}
}

func TestLinesMayEndInTwoReturns(t *testing.T) {
	got, err := pick(t, save(t, "in.csv", "a,b\r\r\n1,x\r\r\n2,\"y\"\r\r\n"), "a", "b")
	must(t, err)
	equal(t, got, "1|x/2|y/")
}

func TestUTF16WithNoMarkIsNamed(t *testing.T) {
	for _, content := range []string{"a\x00,\x00b\x00\n\x00", "\x00a\x00,\x00b\x00\n"} {
		_, err := pick(t, save(t, "in.csv", content), "a")
		failsWith(t, err, "UTF-16 with no byte-order mark")
	}
}

func TestRepeatedHeaderIsABadRow(t *testing.T) {
	path := save(t, "in.csv", "a,b\n1,x\na,b\n2,b\n\ufeff\"a\",\"b\"\na,x\n")
	good, bad := sortRows(t, path, table.Options{})
	equal(t, fmt.Sprint(good, bad), "3 [3 5]")
	_, err := pick(t, path, "a")
	failsWith(t, err, "it repeats the header")
}

func TestRowOfTotalsIsSaid(t *testing.T) {
	_, warnings := warned(t, save(t, "in.csv", "shop,town,y\na,x,2\nb,x,3\nTotal,,5\n,,\n"), "y")
	contains(t, warnings, "looks like a spreadsheet's total, but is read as any other (1 file: line 4 of ")
	for _, rows := range []string{"Total,,5\na,x,2\n", "a,x,2\nTotal,Paris,5\n"} {
		_, warnings = warned(t, save(t, "in.csv", "shop,town,y\n"+rows), "y")
		equal(t, warnings, "")
	}
}

// Separators are found a word and a block at a time, so cells must end at every place in those.
func TestCellsOfEveryLength(t *testing.T) {
	var content, want strings.Builder
	content.WriteString("a,b,c\n")
	for first := range 140 {
		for second := range 18 {
			// One byte of the not sign differs from a comma only in its top bit, and a minus only in its lowest.
			cells := []string{strings.Repeat("-", first), strings.Repeat("¬", second), "z" + strings.Repeat("+", first%9)}
			content.WriteString(strings.Join(cells, ",") + "\n")
			want.WriteString(strings.Join(cells, "|") + "/")
		}
	}
	got, err := pick(t, save(t, "in.csv", content.String()), "a", "b", "c")
	must(t, err)
	equal(t, got, want.String())
}
