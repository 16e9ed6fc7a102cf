package table_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec/table"
)

var everyFormat = []string{"csv", "jsonl", "avro", "parquet"}

// folderOf makes a folder from names and contents. Content that starts with { is JSON
// Lines, and is saved in the given format. A % at the end of a name is that format's extension.
func folderOf(t testing.TB, format string, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		name, content := files[i], files[i+1]
		if strings.HasPrefix(content, "{") && format != "" {
			content = load(t, plain.run(t, save(t, "in.jsonl", content), "out."+format))
		}
		if stem, ok := strings.CutSuffix(name, "%"); ok {
			name = stem + "." + format
		}
		saveIn(t, dir, name, content)
	}
	return dir
}

func TestPartitionsAreColumnsInEveryFormat(t *testing.T) {
	for _, format := range everyFormat {
		dir := folderOf(t, format,
			"day=10/shop=a%2Fb%3D 5%/zip=7/part-0%", `{"n":3}`,
			"day=2/shop=__HIVE_DEFAULT_PARTITION__/zip=007/part-0%", `{"n":1}`+"\n"+`{"n":2}`,
			"day=2/_SUCCESS", "", "day=2/.part-0.crc", "crc")
		rows, warnings := warned(t, dir, "shop", "n", "DAY", "zip")
		equal(t, rows+warnings, "|1|2|007/|2|2|007/a/b= 5%|3|10|7/")
		for _, to := range everyFormat {
			equal(t, asJSONL(t, numbered.run(t, dir, "out."+to)), `{"n":1,"day":2,"shop":null,"zip":"007","row":0.0}`+"\n"+
				`{"n":2,"day":2,"shop":null,"zip":"007","row":1.0}`+"\n"+`{"n":3,"day":10,"shop":"a/b= 5%","zip":"7","row":2.0}`+"\n")
		}
	}
}

func TestStoredColumnGoesBeforeItsPartition(t *testing.T) {
	for _, format := range everyFormat {
		dir := folderOf(t, format, "c=folder/part%", `{"n":1,"c":"own"}`, "c=second/part%", `{"n":2}`)
		got, err := pick(t, dir, "c")
		must(t, err)
		equal(t, got, "own/second/")
		for _, to := range everyFormat {
			equal(t, asJSONL(t, plain.run(t, dir, "out."+to)), `{"n":1,"c":"own"}`+"\n"+`{"n":2,"c":"second"}`+"\n")
		}
	}
}

func TestFoldersAboveTheInputGiveOnlyWantedColumns(t *testing.T) {
	dir := folderOf(t, "csv", "run=7/_c=FR/part.csv", "n\n1\n")
	for path, want := range map[string]string{"run=7": "n,_c\n1,FR\n", "run=7/*/*.csv": "n,_c\n1,FR\n", "run=7/_c=FR/part.csv": "n\n1\n"} {
		equal(t, load(t, plain.run(t, filepath.Join(dir, path), "out.csv")), want)
		got, err := pick(t, filepath.Join(dir, path), "run")
		must(t, err)
		equal(t, got, "7/")
	}
}

func TestPartitionsArePublishedAndOffered(t *testing.T) {
	in, err := table.Open(t.Context(), folderOf(t, "avro", "c=FR/part%", `{"n":1}`), table.Options{})
	must(t, err)
	fields, err := in.SelectAll(t.Context())
	must(t, err)
	equal(t, fmt.Sprint(fields), "[{n long  [] } {c string  [] }]")
	var bodies string
	must(t, in.EachAvro(t.Context(), func(b *table.Batch, i int, body []byte) error {
		bodies += string(body) + string(b.Values(i)[1].Text)
		return nil
	}))
	equal(t, bodies, "\x02\x04FR"+"FR")
}

func TestPartitionGivesWayToAFeature(t *testing.T) {
	in, err := table.Open(t.Context(), folderOf(t, "csv", "row=1/part.csv", "n\n1\n"), table.Options{Adds: []string{"row"}})
	must(t, err)
	contains(t, fmt.Sprint(in.Findings()), `the partition or index "row" is left out`)
}

func TestBinaryFilesAreKnownUnderAnyName(t *testing.T) {
	for _, format := range []string{"parquet", "avro"} {
		dir := folderOf(t, format, "000000_0", `{"n":1}`, "1.parquet.gzip", `{"n":2}`, "2.csv", `{"n":3}`)
		rows, warnings := warned(t, dir, "n")
		equal(t, rows+warnings, "1/2/3/")
		got, err := pickWith(t, "-", table.Options{Fields: []string{"n"}, Stdin: strings.NewReader(load(t, filepath.Join(dir, "000000_0")))})
		must(t, err)
		equal(t, got, "1/")
	}
}

func TestWhatIsLeftOutIsNamed(t *testing.T) {
	dir := folderOf(t, "", "a.csv", "n\n1\n", "b.txt", "n\n2\n", "_c.csv", "n\n3\n", "_temporary/0/d.csv", "n\n4\n",
		"e.csv._COPYING_", "n\n5\n", "README.md", "words", "_SUCCESS", "", ".a.csv.crc", "crc")
	must(t, os.Symlink(t.TempDir(), filepath.Join(dir, "link")))
	rows, warnings := warned(t, dir, "n")
	equal(t, rows, "1/")
	contains(t, strings.ReplaceAll(warnings, dir+"/", ""), "(5 names, such as _c.csv, _temporary, e.csv._COPYING_, link, b.txt)")
	_, err := pick(t, filepath.Join(dir, "*/*/*.csv"))
	failsWith(t, err, "found no file to read, only "+filepath.Join(dir, "_temporary/0/d.csv"))
}

func TestEmptyPartsArePassedOver(t *testing.T) {
	noRows := func(name string) string { return load(t, plain.run(t, save(t, "in.csv", "other\n"), name)) }
	const emptyGzip = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x00\x03\x00\x00\x00\x00\x00\x00\x00\x00\x00"
	dir := folderOf(t, "parquet", "0.parquet", "", "1.avro", "", "2.csv", "", "3.csv", "\"\"\n", "4.csv.gz", emptyGzip, "5.jsonl", "",
		"6.parquet", noRows("out.parquet"), "7.avro", noRows("out.avro"), "8", "", "9%", `{"n":1}`)
	rows, warnings := warned(t, dir, "n")
	equal(t, rows+warnings, "1/")
	equal(t, asJSONL(t, dir), `{"n":1}`+"\n")
	equal(t, load(t, plain.run(t, folderOf(t, "", "0.csv", "", "1.parquet", noRows("out.parquet")), "out.csv")), "other\n")
	_, err := pick(t, folderOf(t, "", "0.csv", "n\n1\n", "1.csv", "2\n"), "n")
	failsWith(t, err, `1.csv: there is no column "n"`) // its one row is no header
}

func TestPandasRangeIndexIsAColumn(t *testing.T) {
	const path = "testdata/pandas-range.parquet"
	got, err := pick(t, path, "id")
	must(t, err)
	equal(t, got, "100/102/104/")
	c := conversion{drop: func(row int) bool { return row == 1 }}
	for _, to := range everyFormat {
		equal(t, asJSONL(t, c.run(t, path, "out."+to)), `{"c":"a","id":100}`+"\n"+`{"c":"a","id":104}`+"\n")
	}
	pandas, _ := openParquet(t, c.run(t, path, "out.parquet")).Lookup("pandas")
	contains(t, pandas, `"index_columns":["id"]`)

	_, err = pick(t, save(t, "in.parquet", strings.Replace(load(t, path), `"stop": 106`, `"stop": 107`, 1)), "id")
	failsWith(t, err, `its pandas index "id" was saved only as a range`)
}

func TestIDsKeepTheirDigitsWhenPartsDifferInType(t *testing.T) {
	for _, format := range []string{"jsonl", "avro", "parquet"} {
		dir := folderOf(t, format, "1%", `{"id":1234567890123456789,"in":[{"id":-9007199254740993}],"n":1}`, "2%", `{"id":5.0,"in":[{"id":0.5}],"n":0.5}`)
		for _, to := range []string{"avro", "parquet"} {
			equal(t, asJSONL(t, plain.run(t, dir, "out."+to)),
				`{"id":"1234567890123456789","in":[{"id":"-9007199254740993"}],"n":1.0}`+"\n"+`{"id":"5","in":[{"id":"0.5"}],"n":0.5}`+"\n")
		}
	}
	long, double := record(`{"name":"id","type":"long"}`), record(`{"name":"id","type":"double"}`)
	path, err := writeRecords(t, "out.parquet", long, "\x82\x80\x80\x80\x80\x80\x80\x20", double, "\x00\x00\x00\x00\x00\x00\x14\x40")
	must(t, err)
	equal(t, asJSONL(t, path), `{"id":"9007199254740993"}`+"\n"+`{"id":"5"}`+"\n")
}

func TestDeltaTableIsReadAtItsNewestVersion(t *testing.T) {
	// Rows 1 to 3 were written, 1 was updated, and after a checkpoint 2 was deleted.
	for path, want := range map[string]string{
		"": "3||0/1|a b|1/", "*": "3||0/1|a b|1/", "*/*.parquet": "3||0/1|a b|1/", "shop=a%20b": "1|a b|1/",
	} {
		rows, warnings := warned(t, filepath.Join("testdata/delta", path), "id", "shop", "y")
		equal(t, rows+warnings, want)
	}
}

const (
	deltaStart = `{"protocol":{"minReaderVersion":1}}` + "\n" +
		`{"metaData":{"partitionColumns":["k","x"],"schemaString":"{\"fields\":[{\"name\":\"k\",\"type\":\"string\"},{\"name\":\"x\",\"type\":\"double\"}]}"}}` + "\n" +
		`{"add":{"path":"ab/1.parquet","partitionValues":{"k":"7","x":"1.0"}}}` + "\n"
	deltaCommit = "_delta_log/0000000000000000000%d.json"
)

func deltaTableWith(t testing.TB, version int, commit string) string {
	t.Helper()
	dir := folderOf(t, "parquet", "ab/1.parquet", `{"n":1}`)
	saveIn(t, dir, fmt.Sprintf(deltaCommit, 0), deltaStart)
	saveIn(t, dir, fmt.Sprintf(deltaCommit, version), commit)
	return dir
}

func TestDeltaPartitionsComeFromTheLog(t *testing.T) {
	again := `{"add":{"path":"ab/1.parquet","partitionValues":{"k":"8","x":"2.0"}}}` + "\n" + `{"remove":{"path":"ab/1.parquet"}}`
	equal(t, asJSONL(t, deltaTableWith(t, 1, again)), `{"n":1,"k":"8","x":2.0}`+"\n")
}

func TestTablesThatCannotBeReadAreRefusedByName(t *testing.T) {
	for commit, want := range map[string]string{
		`{"add":{"path":"ab/1.parquet","deletionVector":{"storageType":"u"}}}`:                   "deletion vectors",
		`{"metaData":{"schemaString":"{}","configuration":{"delta.columnMapping.mode":"name"}}}`: "column mapping",
		`{"protocol":{"minReaderVersion":3,"readerFeatures":["catalogManaged"]}}`:                `the feature "catalogManaged"`,
		`{"add":{"path":"s3://bucket/1.parquet"}}`:                                               "outside its folder",
		`{"add":{"path":"../1.parquet"}}`:                                                        "outside its folder",
		`{"add":{"path":"gone.parquet"}}`:                                                        "lacks a file",
		`{"add":{"pa`:                                                                            "not JSON",
	} {
		_, err := pick(t, deltaTableWith(t, 1, commit))
		failsWith(t, err, "Delta table")
		failsWith(t, err, want)
	}
	_, err := pick(t, deltaTableWith(t, 2, "{}"))
	failsWith(t, err, "lacks version 1")

	iceberg := folderOf(t, "", "t/metadata/00001-ab.metadata.json", "{}", "t/data/c=1/0.parquet", "x")
	for _, path := range []string{"", "t", "t/*", "t/data", "t/data/c=1", "t/data/*/*.parquet"} {
		_, err := pick(t, filepath.Join(iceberg, path))
		failsWith(t, err, "an Iceberg table")
	}
	hudi := folderOf(t, "", ".hoodie/hoodie.properties", "x", "2024/03/.hoodie_partition_metadata", "x", "2024/03/0.parquet", "x")
	for _, path := range []string{"", "2024", "*/*/*.parquet"} {
		_, err := pick(t, filepath.Join(hudi, path))
		failsWith(t, err, "a Hudi table")
	}
}

func TestOnlyWhatAStreamCommittedIsRead(t *testing.T) {
	rows, warnings := warned(t, folderOf(t, "", "c=1/part-a.csv", "n\n1\n", "c=1/part-b.csv", "n\n1\n", "c=2/part-c.csv", "n\n2\n",
		"_spark_metadata/9.compact", "v1\n"+`{"path":"s3a://bucket/t/c=1/part-b.csv","action":"add"}`,
		"_spark_metadata/10", "v1\n"+`{"path":"s3a://bucket/t/c=2/part-c.csv","action":"add"}`, "_spark_metadata/11", "v1"), "n")
	equal(t, rows, "1/2/")
	contains(t, warnings, "part-a.csv")
}

func TestColumnAddedToADeltaTableIsNullInOlderFiles(t *testing.T) {
	dir := deltaTableWith(t, 1, `{"metaData":{"schemaString":"{\"fields\":[{\"name\":\"n\"},{\"name\":\"late\"}]}"}}`+"\n"+`{"add":{"path":"ab/2.parquet"}}`)
	saveIn(t, dir, "ab/2.parquet", load(t, plain.run(t, save(t, "in.jsonl", `{"n":2,"late":7}`), "out.parquet")))
	rows, warnings := warned(t, dir, "n", "late")
	equal(t, rows+warnings, "1|/2|7/")
	c := conversion{options: table.Options{Fields: []string{"n", "late"}}}
	for _, to := range everyFormat {
		equal(t, asJSONL(t, c.run(t, dir, "out."+to)), `{"n":1,"late":null}`+"\n"+`{"n":2,"late":7}`+"\n")
	}
}

func TestCopiesInAFolderAreSaid(t *testing.T) {
	dir := folderOf(t, "parquet", "a.csv", "n\n1\n", "a (1).csv", "n\n1\n", "b.csv", "n\n2\n", "day=2/a.csv", "n\n1\n")
	_, warnings := warned(t, dir, "n")
	contains(t, strings.ReplaceAll(warnings, dir+"/", ""), "(1 file: a.csv beside a (1).csv)")
	dir = folderOf(t, "parquet", "a.csv", "n\n1\n", "a%", `{"n":1}`, "a.2.csv", "n\n2\n")
	_, warnings = warned(t, dir, "n")
	contains(t, strings.ReplaceAll(warnings, dir+"/", ""), "(1 file: a.parquet beside a.csv)")
}
