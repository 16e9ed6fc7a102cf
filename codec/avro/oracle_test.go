package avro_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/table"
)

func TestMain(m *testing.M) {
	// goavro allocates for whatever count a record claims.
	goavro.MaxBlockCount, goavro.MaxBlockSize = 1<<12, 1<<20
	os.Exit(m.Run())
}

// generator makes a random schema together with one value of it.
type generator struct {
	*rand.Rand
	names int
}

func (g *generator) make(kind, depth int) (typ string, value func() []byte) {
	g.names++
	name := fmt.Sprint("T", g.names)
	inner := func() (string, func() []byte) { return g.make(g.IntN(max(14-2*depth, 10)), depth+1) }
	number := func(bits int) func() []byte {
		return func() []byte { return wire(int(int64(g.Uint64()) >> (64 - bits + g.IntN(bits)))) }
	}
	raw := func(n int) func() []byte {
		return func() []byte { return fmt.Appendf(nil, "%016x", g.Uint64())[:n] }
	}
	text := func() []byte { return wire(string(raw(g.IntN(9))())) }
	switch kind {
	case 0:
		return `"null"`, func() []byte { return nil }
	case 1:
		return `"boolean"`, func() []byte { return []byte{byte(g.IntN(2))} }
	case 2:
		return `"int"`, number(32)
	case 3:
		return `"long"`, number(64)
	case 4:
		return `"float"`, raw(4)
	case 5:
		return `"double"`, raw(8)
	case 6:
		return `"string"`, text
	case 7:
		return `"bytes"`, text
	case 8:
		return fmt.Sprintf(`{"type":"fixed","name":%q,"size":3}`, name), raw(3)
	case 9:
		return fmt.Sprintf(`{"type":"enum","name":%q,"symbols":["A","B"]}`, name), func() []byte { return wire(g.IntN(2)) }
	case 10:
		var types []string
		var values []func() []byte
		for _, kind := range g.Perm(13)[:1+g.IntN(3)] {
			if kind == 10 { // a union cannot hold a union
				kind = 13
			}
			typ, value := g.make(kind, depth+1)
			types, values = append(types, typ), append(values, value)
		}
		return "[" + strings.Join(types, ",") + "]", func() []byte { i := g.IntN(len(values)); return wire(i, values[i]()) }
	case 11, 12:
		items, item := inner()
		typ, key := `{"type":"array","items":`+items+`}`, func() []byte { return nil }
		if kind == 12 {
			typ, key = `{"type":"map","values":`+items+`}`, func() []byte { return wire(string(raw(16)())) }
		}
		return typ, func() (body []byte) {
			for range g.IntN(3) {
				if block := wire(key(), item(), key(), item()); g.IntN(2) == 0 {
					body = wire(body, 2, block)
				} else {
					body = wire(body, -2, len(block), block)
				}
			}
			return wire(body, 0)
		}
	default:
		var fields []string
		var values []func() []byte
		for i := range 1 + g.IntN(6) {
			typ, value := inner()
			fields, values = append(fields, fmt.Sprint("f", i), typ), append(values, value)
		}
		return recordJSON(name, fields...), func() (body []byte) {
			for _, value := range values {
				body = append(body, value()...)
			}
			return body
		}
	}
}

func generate(seed uint64) (schema string, body []byte) {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	schema, value := g.make(13, 0)
	return schema, value()
}

// textAt follows a dotted name through goavro's maps. The generator's fields
// all start with f, which no branch of a union does but float.
func textAt(native any, name string) string {
	object, isObject := native.(map[string]any)
	for branch, inner := range object {
		if len(object) == 1 && (branch == "array" || branch == "map") {
			return ""
		}
		if len(object) == 1 && (branch[0] != 'f' || branch == "float") {
			return textAt(inner, name)
		}
	}
	if name != "" || isObject {
		first, rest, _ := strings.Cut(name, ".")
		if object[first] == nil {
			return ""
		}
		return textAt(object[first], rest)
	}
	switch native := native.(type) {
	case nil:
		return ""
	case []byte:
		return string(native)
	case float32:
		return string(codec.Value{Kind: codec.Float32, Float: float64(native)}.AppendText(nil))
	case float64:
		return string(codec.Value{Kind: codec.Float, Float: native}.AppendText(nil))
	default:
		return fmt.Sprint(native)
	}
}

// agree checks the scanner against goavro, and reports whether it accepted the body.
func agree(t *testing.T, text string, body []byte) bool {
	t.Helper()
	schema := must(avro.Parse(text))
	var fields []string
	for _, name := range schema.FieldNames() {
		if _, err := schema.Plan([]string{name}); err == nil { // another branch may have a record there
			fields = append(fields, name)
		}
	}
	got, err := scan(schema, body, fields...)
	printed, printErr := schema.AppendJSON(nil, body)
	if checkErr := schema.Check(body); (err == nil) != (checkErr == nil) || err != nil && printErr == nil {
		t.Fatalf("%s %x: Scan says %v, Check %v, AppendJSON %v", text, body, err, checkErr, printErr)
	}
	if printErr == nil && !json.Valid(printed) {
		t.Fatalf("%s %x: not JSON: %s", text, body, printed)
	}

	native, rest, oracleErr := must(goavro.NewCodec(text)).NativeFromBinary(body)
	says := func(err error, parts ...string) bool {
		for _, part := range parts {
			if strings.Contains(err.Error(), part) {
				return true
			}
		}
		return false
	}
	switch {
	case err != nil:
		// goavro wraps numbers round, and never checks a block's size.
		if oracleErr == nil && len(rest) == 0 && !says(err, "bits", "not the size", "limit") {
			t.Fatalf("%s %x: only the scanner refuses it: %v", text, body, err)
		}
		return false
	case oracleErr != nil && says(oracleErr, "MaxBlockCount", "duplicate key"):
		return true
	case oracleErr != nil || len(rest) > 0:
		t.Fatalf("%s %x: only goavro refuses it: %v, with %d bytes left", text, body, oracleErr, len(rest))
	}
	for i, name := range fields {
		if want := textAt(native, name); got[i] != want {
			t.Fatalf("%s %x: %s = %q, but goavro has %q", text, body, name, got[i], want)
		}
	}
	return true
}

func TestScannerAgreesWithGoavro(t *testing.T) {
	for seed := range uint64(500) {
		schema, body := generate(seed)
		if !agree(t, schema, body) {
			t.Fatalf("seed %d: a valid record was refused", seed)
		}
		if len(body) > 0 {
			body[int(seed)%len(body)] ^= 1 << (seed % 8)
			agree(t, schema, body)
		}
	}
}

func FuzzScan(f *testing.F) {
	for seed := range uint64(40) {
		_, body := generate(seed)
		f.Add(seed, body)
	}
	f.Fuzz(func(t *testing.T, seed uint64, body []byte) {
		schema, valid := generate(seed)
		agree(t, schema, body)
		// Laid over a valid record, the bytes reach its later fields too.
		copy(valid[max(0, len(valid)-len(body)):], body)
		agree(t, schema, valid)
	})
}

const publicData = "../../../shared/data/avro"

// Files and topics have readers of their own, which must give the same values.
func TestPublicContainersReadAsFilesDo(t *testing.T) {
	paths, _ := filepath.Glob(publicData + "/*/*.avro")
	if len(paths) == 0 {
		t.Skip("the Apache test files are not at " + publicData)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			first := must(table.Open(t.Context(), path, table.Options{}))
			defer first.Close()
			schema := must(avro.Parse(must(first.AvroSchema(t.Context()))))
			fields := schema.FieldNames()
			input := must(table.Open(t.Context(), path, table.Options{Fields: fields}))
			defer input.Close()
			enriched := must(schema.Enriched(risk))
			rows := 0
			err := input.EachAvro(t.Context(), func(b *table.Batch, i int, body []byte) error {
				rows++
				for j, got := range must(scan(schema, body, fields...)) {
					if want := b.Values(i)[j].AppendText(nil); got != string(want) {
						t.Errorf("row %d: %s = %q, but the file has %q", rows, fields[j], got, want)
					}
				}
				before := must(schema.AppendJSON(nil, body))
				after := must(enriched.AppendJSON(nil, avro.AppendFeatures(bytes.Clone(body), []float64{1}, 0, false)))
				if !json.Valid(after) || !bytes.HasPrefix(after, before[:len(before)-1]) {
					t.Errorf("row %d: %s became %s", rows, before, after)
				}
				return nil
			})
			if err != nil || rows == 0 {
				t.Errorf("%d rows, %v", rows, err)
			}
		})
	}
}

func TestApachesSingleObjectMessage(t *testing.T) {
	message, err := os.ReadFile(publicData + "/apache-avro/test_message.bin")
	if err != nil {
		t.Skip("the Apache test files are not at " + publicData)
	}
	schema, body, err := must(avro.NewCatalog(nil, publicData+"/apache-avro/test_schema.avsc")).Resolve(t.Context(), message, nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, want := string(must(schema.AppendJSON(nil, body))), `{"id":42,"name":"Bill","tags":["dog_lover","cat_hater"]}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
