package table_test

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/parquet-go/parquet-go"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/table"
)

const payments = `{"id":"00000000-0000-0000-0000-000000000001","at":"2024-03-01T10:00:00.25Z","price":-0.05,"status":"PAID","merchant":{"name":"Café","tags":["a",null]},"scores":{"x":0.1}}
{"id":"00000000-0000-0000-0000-000000000002","at":"2024-03-02T00:00:00Z","price":1200.50,"status":"VOID","merchant":null,"scores":{}}
`

func TestAvroCodecs(t *testing.T) {
	for _, name := range []string{"null", "deflate", "snappy", "zstandard", "bzip2", "xz"} {
		equal(t, asJSONL(t, "testdata/codec-"+name+".avro"), payments)
	}
	equal(t, asJSONL(t, plain.run(t, "testdata/polars.avro", "out.avro")), `{"c":"a","n":1}`+"\n"+`{"c":null,"n":2}`+"\n")
}

func TestAvroFieldsAndTypesSurviveParquet(t *testing.T) {
	asParquet := plain.run(t, "testdata/codec-null.avro", "out.parquet")
	equal(t, asJSONL(t, asParquet), payments)
	equal(t, asJSONL(t, plain.run(t, asParquet, "back.avro")), payments)
	for path, price := range map[string]string{"testdata/codec-null.avro": "amount", asParquet: "PRICE"} {
		got, err := pick(t, path, "merchant.name", price, "status", "at")
		must(t, err)
		equal(t, got, "Café|-0.05|PAID|2024-03-01T10:00:00.25Z/|1200.50|VOID|2024-03-02T00:00:00Z/")
		_, err = pick(t, path, "merchant.nam")
		failsWith(t, err, `did you mean "merchant.name"`)
		_, err = pick(t, path, "merchant")
		failsWith(t, err, "not a single value")
	}
}

func readWithGoavro(t *testing.T, path string) (schema string, rows []map[string]any) {
	t.Helper()
	r, err := goavro.NewOCFReader(strings.NewReader(load(t, path)))
	must(t, err)
	for r.Scan() {
		row, err := r.Read()
		must(t, err)
		rows = append(rows, row.(map[string]any))
	}
	must(t, r.Err())
	return string(r.MetaData()["avro.schema"]), rows
}

func TestAvroToAvroKeepsSchemaAndValues(t *testing.T) {
	_, want := readWithGoavro(t, "testdata/codec-null.avro")
	for i := range want {
		want[i]["row"] = float64(i)
	}
	schema, got := readWithGoavro(t, numbered.run(t, "testdata/codec-xz.avro", "out.avro"))
	if !reflect.DeepEqual(got, want) || !strings.Contains(schema, "One payment.") {
		t.Errorf("got %v with schema %s, want %v", got, schema, want)
	}
}

func TestDamagedAvroIsNeverTakenForShorter(t *testing.T) {
	whole, dir := load(t, "testdata/codec-deflate.avro"), t.TempDir()
	sync := whole[len(whole)-16:]
	for end := range len(whole) {
		if _, err := pick(t, saveIn(t, dir, "in.avro", whole[:end])); err == nil && !strings.HasSuffix(whole[:end], sync) {
			t.Errorf("the first %d of %d bytes were accepted", end, len(whole))
		}
	}
	huge := binary.AppendVarint(binary.AppendVarint([]byte(whole), 1), table.MaxBlock+1)
	_, err := pick(t, save(t, "in.avro", string(huge)))
	failsWith(t, err, "larger than the limit of 256 MiB")
}

func writeRecords(t *testing.T, name string, schemasAndBodies ...string) (string, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	w, err := table.NewRecordWriter(table.Output{Path: path})
	must(t, err)
	for i := 0; i < len(schemasAndBodies); i += 2 {
		must(t, w.Write(schemasAndBodies[i], []byte(schemasAndBodies[i+1])))
	}
	return path, w.Commit(t.Context())
}

func record(fields string) string { return `{"type":"record","name":"R","fields":[` + fields + `]}` }

func TestRecordWriterMergesSchemaVersions(t *testing.T) {
	v1 := record(`{"name":"n","type":"int"},{"name":"old","type":"string"},{"name":"id","type":"int"}`)
	v2 := record(`{"name":"n","type":"long"},{"name":"id","type":"string"},{"name":"new","type":"boolean"}`)
	for _, name := range []string{"out.avro", "out.parquet"} {
		path, err := writeRecords(t, name, v1, "\x02\x02a\x0e", v2, "\x04\x02x\x01")
		must(t, err)
		equal(t, asJSONL(t, path), `{"n":1,"id":"7","new":null,"old":"a"}`+"\n"+`{"n":2,"id":"x","new":true,"old":null}`+"\n")
	}
}

func TestRecordWriterAddsColumnsThatAreKnownLater(t *testing.T) {
	for schema, bodies := range map[string][]string{
		record(`{"name":"n","type":"int"}`): {"\x02", "\x04"},
		codec.JSONRows:                      {`{"n":1}`, `{"n":2}`},
	} {
		for _, name := range []string{"out.avro", "out.parquet", "out.jsonl"} {
			start := func(column string) (*table.RecordWriter, string) {
				path := filepath.Join(t.TempDir(), name)
				w, err := table.NewRecordWriter(table.Output{Path: path})
				must(t, err)
				t.Cleanup(w.Abort)
				w.AddColumns([]table.Column{{Name: column, Kind: table.Class, Classes: []string{"a", "b"}, Nullable: true}})
				return w, path
			}
			w, path := start("y")
			for _, body := range bodies {
				must(t, w.Write(schema, []byte(body)))
			}
			must(t, w.WriteAdded([]float64{1}))
			must(t, w.WriteAdded([]float64{math.NaN()}))
			must(t, w.Commit(t.Context()))
			equal(t, asJSONL(t, path), `{"n":1,"y":"b"}`+"\n"+`{"n":2,"y":null}`+"\n")

			w, _ = start("n")
			failsWith(t, w.Write(schema, []byte(bodies[0])), `already a column "n"`)
		}
	}
}

func TestTypesThatParquetLacks(t *testing.T) {
	schema := record(`{"name":"u","type":["null","int","string"]},{"name":"next","type":["null","R"]}`)
	path, err := writeRecords(t, "out.parquet", schema, "\x02\x06"+"\x02"+"\x04\x02x"+"\x02"+"\x00\x00")
	must(t, err)
	equal(t, asJSONL(t, path), `{"u":{"member0":3,"member1":null},"next":{"u":{"member0":null,"member1":"x"},"next":"{\"u\":null,\"next\":null}"}}`+"\n")
}

func TestTooManyNestedColumnsForParquet(t *testing.T) {
	typ := `{"type":"fixed","name":"L0","size":1}`
	for i := 1; i < 50; i++ {
		typ = fmt.Sprintf(`{"type":"record","name":"L%d","fields":[{"name":"a","type":%s},{"name":"b","type":"L%d"}]}`, i, typ, i-1)
	}
	_, err := writeRecords(t, "out.parquet", record(`{"name":"x","type":["null",`+typ+`]}`), "\x00")
	failsWith(t, err, "more than 10000 columns")
}

func TestAvroLimits(t *testing.T) {
	_, err := writeRecords(t, "out.csv", record(`{"name":"next","type":["null","R"]}`), strings.Repeat("\x02", 100)+"\x00")
	failsWith(t, err, "more than 64 levels")
	_, err = writeRecords(t, "out.csv", record(`{"name":"a","type":{"type":"array","items":"null"}}`), string(binary.AppendVarint(nil, 1<<60)))
	failsWith(t, err, "values, which is the limit")
}

func TestEachAvroKeepsColumnNamesAsAliases(t *testing.T) {
	in, err := table.Open(t.Context(), save(t, "in.csv", "merchant.id,merchant_id,Y\n7,a,1\n"), table.Options{Fields: []string{"y"}})
	must(t, err)
	schema, err := in.AvroSchema(t.Context())
	must(t, err)
	equal(t, schema, `{"fields":[{"name":"merchant_id_2","aliases":["merchant.id"],"type":"long"},{"name":"merchant_id","type":"string"},`+
		`{"name":"Y","aliases":["y"],"type":"long"}],"name":"Row","type":"record"}`)
	var bodies string
	must(t, in.EachAvro(t.Context(), func(_ *table.Batch, _ int, body []byte) error {
		bodies += string(body)
		return nil
	}))
	equal(t, bodies, "\x0e\x02a\x02")
}

var arrowRows = []string{
	`{"c":"a","at":"1970-01-01T00:00:00Z","local":"1970-01-01T00:00:00.001","day":"1970-01-01","big":18446744073709551615,"price":-1.50,"grid":[[1,null],[]],"m":{"k":1},"s":{"x":1.5},"none":null`,
	`{"c":null,"at":"1970-01-01T00:00:01.5Z","local":"1970-01-01T00:00:00.002","day":"1970-01-02","big":0,"price":null,"grid":null,"m":{},"s":null,"none":null`,
	`{"c":"b","at":null,"local":"1970-01-01T00:00:00.003","day":"1969-12-31","big":1,"price":0.07,"grid":[],"m":null,"s":{"x":null},"none":null`,
}

func TestParquetFields(t *testing.T) {
	got, err := pick(t, "testdata/pyarrow.parquet", "c", "s.x", "big", "local", "day", "none")
	must(t, err)
	equal(t, got, "a|1.5|18446744073709551615|1970-01-01T00:00:00.001|1970-01-01|/||0|1970-01-01T00:00:00.002|1970-01-02|/b||1|1970-01-01T00:00:00.003|1969-12-31|/")
}

func TestParquetKeepsItsColumnsWhicheverRowsAreDropped(t *testing.T) {
	for dropped := range 1 << len(arrowRows) {
		c := conversion{columns: numbered.columns, drop: func(row int) bool { return dropped>>row&1 == 1 }}
		var want strings.Builder
		for i, row := range arrowRows {
			if !c.drop(i) {
				fmt.Fprintf(&want, "%s,\"row\":%d.0}\n", row, i)
			}
		}
		for _, name := range []string{"out.parquet", "out.avro"} {
			equal(t, asJSONL(t, c.run(t, "testdata/pyarrow.parquet", name)), want.String())
		}
	}
}

func openParquet(t *testing.T, path string) *parquet.File {
	t.Helper()
	data := load(t, path)
	f, err := parquet.OpenFile(strings.NewReader(data), int64(len(data)))
	must(t, err)
	return f
}

func TestParquetToParquetKeepsWhatOnlyArrowKnows(t *testing.T) {
	in, out := openParquet(t, "testdata/pyarrow.parquet"), openParquet(t, numbered.run(t, "testdata/pyarrow.parquet", "out.parquet"))
	if own := in.Metadata().Schema[1:]; !reflect.DeepEqual(out.Metadata().Schema[1:][:len(own)], own) {
		t.Errorf("the schema changed to %v", out.Schema())
	}
	encoded, _ := out.Lookup("ARROW:schema")
	arrow, err := base64.StdEncoding.DecodeString(encoded)
	must(t, err)
	if !strings.Contains(string(arrow), "Europe/Paris") || !strings.Contains(string(arrow), "\x03\x00\x00\x00row") {
		t.Errorf("the Arrow schema lacks the zone or the new column: %q", arrow)
	}
}

func TestLongParquetInSeveralFiles(t *testing.T) {
	var rows, want strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&rows, "{\"k\":\"k%d\",\"l\":[%d,1]}\n", i, i)
	}
	c := conversion{columns: numbered.columns, drop: func(row int) bool { return row > 5000 && row%3 == 0 }}
	for i := range 10_000 {
		if !c.drop(i) {
			fmt.Fprintf(&want, "{\"k\":\"k%d\",\"l\":[%d,1],\"row\":%d.0}\n", i%5000, i%5000, i)
		}
	}
	part, dir := load(t, plain.run(t, save(t, "in.jsonl", rows.String()), "part.parquet")), t.TempDir()
	saveIn(t, dir, "1.parquet", part)
	saveIn(t, dir, "2.parquet", part)
	if asJSONL(t, c.run(t, dir, "out.parquet")) != want.String() {
		t.Error("the rows differ")
	}
}

func TestDamagedParquetGivesErrorsNotPanics(t *testing.T) {
	whole, dir, refused := load(t, "testdata/pyarrow.parquet"), t.TempDir(), 0
	for at := 0; at < 1500; at += 7 {
		damaged := []byte(whole)
		damaged[at] ^= 0x15
		if _, err := plain.try(t, saveIn(t, dir, "in.parquet", string(damaged)), "out.csv"); err != nil {
			failsWith(t, err, "damaged")
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

// sameAsOnATopic checks that each field of a container is the category that it would be in Kafka.
func sameAsOnATopic(t *testing.T, path string) {
	t.Helper()
	in, err := table.Open(t.Context(), path, table.Options{})
	must(t, err)
	text, err := in.AvroSchema(t.Context())
	must(t, err)
	schema, err := avro.Parse(text)
	must(t, err)
	plan, err := schema.Plan(schema.FieldNames())
	must(t, err)
	in, err = table.Open(t.Context(), path, table.Options{Fields: schema.FieldNames()})
	must(t, err)
	must(t, in.EachAvro(t.Context(), func(b *table.Batch, i int, body []byte) error {
		live := make([]codec.Value, len(b.Values(i)))
		_, err := plan.Scan(body, live, nil)
		for j, v := range b.Values(i) {
			equal(t, string(v.AppendText(nil)), string(live[j].AppendText(nil)))
		}
		return err
	}))
}

func TestFilesAndTopicsGiveTheSameCategories(t *testing.T) {
	sameAsOnATopic(t, "testdata/codec-null.avro")
	sameAsOnATopic(t, plain.run(t, "testdata/pyarrow.parquet", "out.avro"))
	schema := record(`{"name":"by","type":["string",{"type":"record","name":"Card","fields":[{"name":"id","type":"int"}]},` +
		`{"type":"record","name":"Bank","fields":[{"name":"bic","type":"int"},{"name":"id","type":"string"}]}]}`)
	path, err := writeRecords(t, "out.avro", schema, "\x00\x02x", schema, "\x02\x0e", schema, "\x04\x02\x02b")
	must(t, err)
	got, err := pick(t, path, "by.id", "by.bic")
	must(t, err)
	equal(t, got, "|/7|/b|1/")
}

func TestPublicAvroFilesComeThrough(t *testing.T) {
	const data = "../../../shared/data/avro"
	if _, err := os.Stat(data); errors.Is(err, os.ErrNotExist) {
		t.Skip("the public Avro test files are not at", data)
	}
	paths, err := filepath.Glob(data + "/*/*.avro")
	must(t, err)
	if len(paths) == 0 {
		t.Fatal("no container in", data)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			sameAsOnATopic(t, path)
			want := asJSONL(t, path)
			equal(t, asJSONL(t, plain.run(t, path, "out.avro")), want)
			if filepath.Base(path) != "withUnion.avro" { // Parquet has no unions
				equal(t, asJSONL(t, plain.run(t, path, "out.parquet")), want)
			}
		})
	}
}
