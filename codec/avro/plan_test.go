package avro_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
)

// record makes a schema from pairs of field name and type.
func record(fields ...string) *avro.Schema {
	return must(avro.Parse(recordJSON("R", fields...)))
}

func recordJSON(name string, fields ...string) string {
	var parts []string
	for pair := range slices.Chunk(fields, 2) {
		parts = append(parts, fmt.Sprintf(`{"name":%q,"type":%s}`, pair[0], pair[1]))
	}
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(parts, ","))
}

func logical(base, name string) string {
	return fmt.Sprintf(`{"type":%q,"logicalType":%q}`, base, name)
}

// wire encodes ints as longs and strings with their length; bytes go in as they are.
func wire(parts ...any) (body []byte) {
	for _, part := range parts {
		switch part := part.(type) {
		case int:
			body = binary.AppendVarint(body, int64(part))
		case string:
			body = append(binary.AppendVarint(body, int64(len(part))), part...)
		case []byte:
			body = append(body, part...)
		}
	}
	return body
}

// scan returns the text of each field.
func scan(schema *avro.Schema, body []byte, fields ...string) ([]string, error) {
	values := make([]codec.Value, len(fields))
	if _, err := must(schema.Plan(fields)).Scan(body, values, nil); err != nil {
		return nil, err
	}
	var texts []string
	for _, v := range values {
		texts = append(texts, string(v.AppendText(nil)))
	}
	return texts, nil
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("error %v does not say %q", err, part)
	}
}

const money = `{"type":"bytes","logicalType":"decimal","precision":40,"scale":2}`

func TestTypesAsTextAndJSON(t *testing.T) {
	for _, tc := range []struct {
		typ        string
		body       []byte
		text, json string
	}{
		{`"boolean"`, []byte{1}, "true", "true"},
		{`"int"`, wire(-7), "-7", "-7"},
		{`"long"`, wire(math.MaxInt64), "9223372036854775807", "9223372036854775807"},
		{`"float"`, []byte{0xcd, 0xcc, 0xcc, 0x3d}, "0.1", "0.1"},
		{`"float"`, []byte{0, 0, 0xc0, 0x7f}, "", `"NaN"`},
		{`"double"`, []byte{0, 0, 0, 0, 0, 0, 0xf0, 0xff}, "-Infinity", `"-Infinity"`},
		{`"string"`, wire("é\"\x1b\xff"), "é\"\x1b\xff", `"é\"\u001b` + "\ufffd\""},
		{`"bytes"`, wire("\xff"), "\xff", `"ÿ"`},
		{`["null","string","long"]`, wire(0), "", "null"},
		{`["null","string","long"]`, wire(2, 5), "5", "5"},
		{`{"type":"enum","name":"E","symbols":["A","B"]}`, wire(1), "B", `"B"`},
		{`{"type":"fixed","name":"F","size":2}`, []byte("NA"), "NA", `"NA"`},
		{`{"type":"fixed","name":"F","size":16,"logicalType":"uuid"}`, []byte("0123456789abcdef"),
			"30313233-3435-3637-3839-616263646566", `"30313233-3435-3637-3839-616263646566"`},
		{logical("string", "uuid"), wire("AB"), "AB", `"AB"`},
		{money, wire("\x00\x96"), "1.50", "1.50"},
		{money, wire("\xff"), "-0.01", "-0.01"},
		{logical("int", "date"), wire(-1), "1969-12-31", `"1969-12-31"`},
		{logical("int", "time-millis"), wire(5), "5", "5"},
		{logical("long", "timestamp-millis"), wire(1), "1970-01-01T00:00:00.001Z", `"1970-01-01T00:00:00.001Z"`},
		{logical("long", "local-timestamp-micros"), wire(1), "1970-01-01T00:00:00.000001", `"1970-01-01T00:00:00.000001"`},
		{logical("long", "timestamp-nanos"), wire(-1), "1969-12-31T23:59:59.999999Z", `"1969-12-31T23:59:59.999999999Z"`},
	} {
		schema := record("x", tc.typ)
		if got, err := scan(schema, tc.body, "x"); err != nil || got[0] != tc.text {
			t.Errorf("%s %x scans as %q, %v; want %q", tc.typ, tc.body, got, err, tc.text)
		}
		if got, err := schema.AppendJSON(nil, tc.body); err != nil || string(got) != `{"x":`+tc.json+`}` {
			t.Errorf("%s %x prints as %s, %v; want %s", tc.typ, tc.body, got, err, tc.json)
		}
	}
}

func TestDecimalsOfAnySize(t *testing.T) {
	schema, random := record("x", money), rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		unscaled := make([]byte, 1+random.IntN(16))
		for i := range unscaled {
			unscaled[i] = []byte{0, 0xff, 0x80, byte(random.Uint32())}[random.IntN(4)]
		}
		n := big.NewInt(int64(int8(unscaled[0])))
		for _, b := range unscaled[1:] {
			n.Add(n.Mul(n, big.NewInt(256)), big.NewInt(int64(b)))
		}
		want := new(big.Rat).SetFrac(n, big.NewInt(100)).FloatString(2)
		if got, err := scan(schema, wire(string(unscaled)), "x"); err != nil || got[0] != want {
			t.Fatalf("%x scans as %v, %v; want %s", unscaled, got, err, want)
		}
	}
}

func TestTimestampNeverWrapsIntoRange(t *testing.T) {
	values := make([]codec.Value, 1)
	plan := must(record("x", logical("long", "timestamp-millis")).Plan([]string{"x"}))
	must(plan.Scan(wire(1<<61), values, nil)) // times 1000 is 0 modulo 2^64
	if values[0].Int != math.MaxInt64 {
		t.Errorf("got %d µs", values[0].Int)
	}
}

func TestNamesResolve(t *testing.T) {
	card, bank := recordJSON("Card", "id", `"string"`, "bin", `"int"`), recordJSON("Bank", "id", `"long"`)
	list := must(avro.Parse(recordJSON("n.List", "v", `"int"`, "next", `["null","List"]`)))
	for _, tc := range []struct {
		name         string
		schema       *avro.Schema
		body         []byte
		fields, want []string
	}{
		{"exact before nested", record("a", bank, "a.id", `"int"`), wire(1, 2), []string{"a.id"}, []string{"2"}},
		{"dots in a parent", record("a.b", bank), wire(1), []string{"a.b.id"}, []string{"1"}},
		{"name and alias", record("a", `"int","aliases":["c"]`, "b", `"int"`), wire(1, 2), []string{"a", "b", "c"}, []string{"1", "2", "1"}},
		{"null parent", record("a", `["null",`+bank+`]`), wire(0), []string{"a.id"}, []string{""}},
		{"first branch", record("a", `[`+card+`,`+bank+`]`), wire(0, "c", 4), []string{"a.bin", "a.id"}, []string{"4", "c"}},
		{"second branch", record("a", `[`+card+`,`+bank+`]`), wire(1, 9), []string{"a.bin", "a.id"}, []string{"", "9"}},
		{"one type twice", record("a", bank, "b", `"Bank"`), wire(1, 2), []string{"b.id"}, []string{"2"}},
		{"recursion", list, wire(1, 1, 2, 1, 3, 0), []string{"next.v"}, []string{"2"}},
		{"Java's invalid null default", record("a", `"string","default":null`), wire("x"), []string{"a"}, []string{"x"}},
	} {
		if got, err := scan(tc.schema, tc.body, tc.fields...); err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("%s: got %q, %v; want %q", tc.name, got, err, tc.want)
		}
	}
	if got, want := record("a", `["null",`+card+`]`, "b", `["null","int"]`).FieldNames(), []string{"a.id", "a.bin", "b"}; !slices.Equal(got, want) {
		t.Errorf("FieldNames = %q, want %q", got, want)
	}
	if got := must(list.Plan([]string{"v.x", "next.", "next.v"})).Missing; !slices.Equal(got, []string{"v.x", "next."}) {
		t.Errorf("Missing = %q", got)
	}
	_, err := list.Plan([]string{"next"})
	wantError(t, err, "name a scalar field")
	_, err = must(avro.Parse(`"string"`)).Plan(nil)
	wantError(t, err, "not a record")
}

func TestBadRecordsAreRefused(t *testing.T) {
	array := func(items string) string { return `{"type":"array","items":` + items + `}` }
	for _, tc := range []struct {
		typ  string
		body []byte
		want string
	}{
		{`"long"`, nil, "end too soon"},
		{`"long"`, wire(1, 1), "1 bytes are left over"},
		{`"long"`, bytes.Repeat([]byte{0xff}, 11), "more than 64 bits"},
		{`"int"`, wire(1 << 31), "more than 32 bits"},
		{`"boolean"`, []byte{2}, "neither 0 nor 1"},
		{`"string"`, wire(-1), "end too soon"},
		{`"string"`, wire(math.MaxInt64), "end too soon"},
		{`["null","int"]`, wire(2), "no such choice"},
		{`{"type":"enum","name":"E","symbols":["A"]}`, wire(-1), "no such choice"},
		{array(`"long"`), wire(1<<60, 1, 0), "end too soon"},
		{array(`"long"`), wire(math.MinInt64, 0, 0), "end too soon"},
		{array(`"long"`), wire(-1, 2, 1, 0), "not the size"},
		{array(`"null"`), wire(1<<60, 0), "empty values"},
		{array(recordJSON("Nothing")), wire(avro.MaxEmptyValues, 1, 0), "empty values"},
		{array(array(`"null"`)), wire(2, avro.MaxEmptyValues, 0, 1, 0, 0), "empty values"},
		{`{"type":"map","values":"null"}`, wire(1<<60, 0), "end too soon"},
		{`["null","R"]`, append(bytes.Repeat([]byte{2}, avro.MaxDepth), 0), "levels deep"},
	} {
		schema := record("x", tc.typ)
		_, scanErr := scan(schema, tc.body)
		_, printErr := schema.AppendJSON(nil, tc.body)
		for _, err := range []error{scanErr, printErr, schema.Check(tc.body)} {
			if !errors.As(err, new(*avro.RecordError)) || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("%s %x: error %v does not say %q", tc.typ, tc.body, err, tc.want)
			}
		}
	}
	_, err := scan(record("x", money), wire(strings.Repeat("\x01", avro.MaxDecimalBytes+1)), "x")
	wantError(t, err, "decimal is longer")
}

func TestSchemaThatDoublesAtEachLevel(t *testing.T) {
	typ := recordJSON("L0")
	for i := 1; i < 50; i++ {
		typ = recordJSON(fmt.Sprint("L", i), "a", typ, "b", fmt.Sprintf(`"L%d"`, i-1))
	}
	schema := record("x", typ, "y", `"int"`)
	if got, err := scan(schema, wire(3), "y"); err != nil || got[0] != "3" {
		t.Errorf("got %v, %v", got, err)
	}
	_, err := schema.AppendJSON(nil, wire(3))
	wantError(t, err, "empty values")
}
