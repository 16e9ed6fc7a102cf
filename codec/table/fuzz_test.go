package table_test

import (
	"encoding/csv"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamenc/streamenc/codec/table"
)

// FuzzCSV holds the reader to encoding/csv where that reads the rows, and checks in
// any case that no line is lost: each is in a good row, or is a bad row, or is empty.
func FuzzCSV(f *testing.F) {
	for _, rows := range []string{
		"1,2\n", "\"a\nd\",\"c\"\"\"\r\n", "\"a,1\n2,3\n", `"27\"",\\` + "\n", "x\",\"y\nx\",\"y",
		"\"\n\",\"\"\r\"\"", "\"\n\"\r,x",
	} {
		f.Add(rows, false)
		f.Add(rows, true)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, rows string, backslash bool) {
		path := saveIn(t, dir, "in.csv", "a,b\n"+rows+"\n")
		options := table.Options{CSV: table.CSV{Columns: "a,b", BackslashQuotes: backslash}, Fields: []string{"a", "b"}}
		in, err := table.Open(t.Context(), path, options)
		if err != nil || strings.ContainsAny(rows, "\t;|") { // those may be taken for the separator
			return
		}
		lines, got := 0, ""
		must(t, in.NewReader().Each(t.Context(), func(b *table.Batch) error {
			lines += b.Len() + b.Empty
			for i := range b.Len() {
				if b.Err(i) == nil {
					row := fmt.Sprintf("%s|%s/", b.Values(i)[0].Text, b.Values(i)[1].Text)
					lines += strings.Count(row, "\n")
					got += row
				}
			}
			return nil
		}))
		equal(t, fmt.Sprint(lines), fmt.Sprint(strings.Count(rows, "\n")+1))

		oracle := csv.NewReader(strings.NewReader(rows))
		oracle.FieldsPerRecord = 2
		records, err := oracle.ReadAll()
		// With a b, a row may repeat the header.
		if err != nil || strings.ContainsAny(rows, " \rb") || backslash && strings.Contains(rows, `\`) {
			return
		}
		want := ""
		for _, r := range records {
			want += r[0] + "|" + r[1] + "/"
		}
		equal(t, strings.ReplaceAll(got, "|/", ""), strings.ReplaceAll(want, "|/", "")) // a row of empty cells is skipped
	})
}

// FuzzFile checks that a file of any format, with or without a header, is converted or refused.
func FuzzFile(f *testing.F) {
	names := []string{"in.csv", "in.jsonl", "in.avro", "in.parquet"}
	for i, content := range []string{"1;2,5\n\"x\";\n", `{"a":[{"b":1}],"c":1e3}` + "\n" + `{"a":[],"c":"x"}`, load(f, "testdata/codec-null.avro"), parquetOf(f, 2, 2, 0)} {
		f.Add(uint8(i), content, true)
	}
	f.Add(uint8(3), load(f, "testdata/pandas-range.parquet"), false)
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, format uint8, content string, noHeader bool) {
		c := conversion{options: table.Options{CSV: table.CSV{NoHeader: noHeader}}}
		out, err := c.try(t, saveIn(t, dir, names[int(format)%len(names)], content), "out.avro")
		if err == nil {
			_, err = pick(t, out)
			must(t, err)
		}
	})
}

// FuzzPartitionValue checks that any value comes back from the name that Hive gives its folder.
func FuzzPartitionValue(f *testing.F) {
	for _, value := range []string{"FR", "007", "-7", "a/b%2F=", "2024-03-01 10:00"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		if len(value) > 80 || value == "__HIVE_DEFAULT_PARTITION__" || !utf8.ValidString(value) {
			return
		}
		name := "k="
		for _, c := range value {
			if c < ' ' || strings.ContainsRune(`%/=:`, c) {
				name += fmt.Sprintf("%%%02X", c)
			} else {
				name += string(c)
			}
		}
		got, err := pick(t, folderOf(t, "", filepath.Join(name, "0.csv"), "n\n1\n"), "k")
		must(t, err)
		equal(t, got, value+"/")
	})
}

// FuzzDeltaLog checks that whatever a log says, only the table's own file is read, and at most once.
func FuzzDeltaLog(f *testing.F) {
	f.Add(deltaStart)
	f.Add(`{"remove":{"path":"ab/1.parquet"}}` + "\n" + `{"add":{"path":"ab/%31.parquet"}}`)
	f.Add(`{"add":{"path":"ab/../ab/1.parquet"}}`)
	dir := deltaTableWith(f, 1, "")
	f.Fuzz(func(t *testing.T, commit string) {
		saveIn(t, dir, fmt.Sprintf(deltaCommit, 1), commit)
		if got, err := pick(t, dir, "n"); err == nil && !strings.Contains(commit, `"n"`) {
			equal(t, got, "1/")
		}
	})
}
