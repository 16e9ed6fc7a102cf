package table_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/streamenc/streamenc/codec/table"
)

func zstandard(t testing.TB, text string) string {
	t.Helper()
	w, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest))
	must(t, err)
	return string(w.EncodeAll([]byte(text), nil))
}

func long(n int) string { return string(binary.AppendVarint(nil, int64(n))) }

// container is an Avro file of one block.
func container(t testing.TB, schema string, rows int, block string) string {
	t.Helper()
	text := func(s string) string { return long(len(s)) + s }
	sync := strings.Repeat("s", 16)
	return "Obj\x01" + long(2) + text("avro.schema") + text(schema) + text("avro.codec") + text("zstandard") + long(0) + sync +
		long(rows) + text(zstandard(t, block)) + sync
}

// onePage is a Parquet file that has one optional float, and one page of version 2.
// The page is a run of nulls, and its values take no bytes even as Snappy.
func onePage(t testing.TB, rows int64, values, unpackedSize int32) string {
	t.Helper()
	marshal := func(v any) []byte {
		data, err := thrift.Marshal(new(thrift.CompactProtocol), v)
		must(t, err)
		return data
	}
	levels := append(binary.AppendUvarint(nil, uint64(values)<<1), 0)
	size := int32(len(levels))
	page := append(marshal(&format.PageHeader{
		Type: format.DataPageV2, CompressedPageSize: size, UncompressedPageSize: max(size, unpackedSize),
		DataPageHeaderV2: thrift.New(format.DataPageHeaderV2{NumValues: values, NumNulls: values, NumRows: values, DefinitionLevelsByteLength: size}),
	}), levels...)
	footer := marshal(&format.FileMetaData{
		Version: 1, NumRows: rows,
		Schema: []format.SchemaElement{
			{Name: "spark_schema", NumChildren: thrift.New[int32](1)},
			{Name: "value", Type: thrift.New(format.Float), RepetitionType: thrift.New(format.Optional)},
		},
		RowGroups: []format.RowGroup{{NumRows: rows, Columns: []format.ColumnChunk{{MetaData: format.ColumnMetaData{
			Type: format.Float, PathInSchema: []string{"value"}, Codec: format.Snappy,
			NumValues: rows, DataPageOffset: 4, TotalCompressedSize: int64(len(page)),
		}}}}},
	})
	return string(bytes.Join([][]byte{page, footer, binary.LittleEndian.AppendUint32(nil, uint32(len(footer)))}, nil))
}

func parquetOf(t testing.TB, rows int64, values, unpackedSize int32) string {
	t.Helper()
	return "PAR1" + onePage(t, rows, values, unpackedSize) + "PAR1"
}

func TestParquetPageOfNullsWithNoPackedBytes(t *testing.T) {
	path := save(t, "in.parquet", parquetOf(t, 2, 2, 0))
	got, err := pick(t, path, "value")
	must(t, err)
	equal(t, got, "//")
	c := conversion{drop: func(row int) bool { return row == 0 }}
	equal(t, asJSONL(t, c.run(t, path, "out.parquet")), `{"value":null}`+"\n")
}

// doubling is a record whose reused types unfold to 2^levels leaves.
func doubling(levels int) string {
	typ := `{"type":"record","name":"L0","fields":[]}`
	for i := 1; i <= levels; i++ {
		typ = fmt.Sprintf(`{"type":"record","name":"L%d","fields":[{"name":"a","type":%s},{"name":"b","type":"L%d"}]}`, i, typ, i-1)
	}
	return record(`{"name":"x","type":["null",` + typ + `]}`)
}

func lines(n int, format string) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format+"\n", i%200, i)
	}
	return text.String()
}

func TestSmallFilesAreRefusedBeforeTheyCostMuch(t *testing.T) {
	list := func(items string) string { return record(`{"name":"a","type":{"type":"array","items":` + items + `}}`) }
	const million = 1_000_000
	for name, tc := range map[string]struct{ content, want string }{
		"unfolding.avro":     {container(t, doubling(16), 1, "\x00"), "more than 10000 columns"},
		"long list.avro":     {container(t, list(`"boolean"`), 1, long(million)+strings.Repeat("\x00", million+1)), "more than 131072 values"},
		"lists of null.avro": {container(t, list(`"null"`), 1000, strings.Repeat(long(100_000)+"\x00", 1000)), "values that take no bytes"},
		"big block.avro":     {container(t, record(`{"name":"a","type":"int"}`), 3*million, strings.Repeat("\x00", 3*million)), "more than 2 MiB"},
		"long row.csv":       {zstandard(t, "a\n"+strings.Repeat("x", 3*million)), "longer than 2 MiB"},
		"huge fixed.avro":    {container(t, record(`{"name":"a","type":{"type":"fixed","name":"F","size":2000000000}}`), 1, "x"), "damaged"},
		"new keys.jsonl":     {lines(10_001, `{"n":%d,"k%d":1}`), "more than 10000 columns"},
		"nested keys.jsonl":  {lines(10_001, `{"o%d":[{"k%d":1}]}`), "more than 10000 columns"},
		"long list.jsonl":    {zstandard(t, `{"a":[`+strings.Repeat("0,", million)+"0]}"), "more than 131072 values"},
		"many values.pq":     {parquetOf(t, 1<<30, 1<<30, 0), "more than 32 MiB"},
		"big page.pq":        {parquetOf(t, 1, 1, 1<<30), "more than 32 MiB"},
		"many rows.pq":       {parquetOf(t, 1<<60, 1, 0), "fewer values"},
	} {
		t.Run(name, func(t *testing.T) {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			path := save(t, name, tc.content)
			_, err := pick(t, path)
			if err == nil {
				_, err = plain.try(t, path, "out.parquet")
			}
			failsWith(t, err, tc.want)
			runtime.ReadMemStats(&after)
			if spent := (after.TotalAlloc - before.TotalAlloc) >> 20; spent > 200 {
				t.Errorf("it allocated %d MiB in all", spent)
			}
		})
	}
}

func TestColumnsOfAllFilesCountTogether(t *testing.T) {
	header := func(prefix string) string { return strings.ReplaceAll(lines(6000, prefix+"%d_%d"), "\n", ",") + "\n" }
	dir := folderOf(t, "", "1.csv", header("a"), "2.csv", header("b"))
	for _, name := range []string{"out.csv", "out.avro"} {
		_, err := plain.try(t, dir, name)
		failsWith(t, err, "together: the rows have more than 10000 columns")
	}
}

func TestWideObjectsInAnyOrder(t *testing.T) {
	var forward, backward []string
	for i := range 300 {
		forward = append(forward, fmt.Sprintf(`"k%d":%[1]d`, i))
		backward = append(backward, fmt.Sprintf(`"k%d":%[1]d`, 299-i))
	}
	row := "{" + strings.Join(forward, ",") + "}\n"
	in := save(t, "in.jsonl", row+`{"k0":"replaced",`+strings.Join(backward, ",")+"}")
	for _, to := range []string{"csv", "avro", "parquet"} {
		equal(t, asJSONL(t, plain.run(t, in, "out."+to)), row+row)
	}
}

func TestBatchesOfWideRowsAreShort(t *testing.T) {
	const columns = 500
	header := strings.ReplaceAll(lines(columns-1, "k%d_%d"), "\n", ",") + "last\n"
	path := save(t, "in.csv", header+strings.Repeat(strings.Repeat(",", columns-1)+"1\n", 300))
	for _, path := range []string{path, plain.run(t, path, "out.parquet")} {
		in, err := table.Open(t.Context(), path, table.Options{})
		must(t, err)
		_, err = in.SelectAll(t.Context())
		must(t, err)
		var sizes []int
		must(t, in.NewReader().Each(t.Context(), func(b *table.Batch) error {
			sizes = append(sizes, b.Len())
			return nil
		}))
		equal(t, fmt.Sprint(sizes[:3]), "[132 132 36]") // the first rows to pass 65,536 values
	}
}
