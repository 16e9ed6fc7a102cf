package protobuf_test

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/protobuf"
	"github.com/streamenc/streamenc/encoder"
)

var (
	features = codec.Features{Columns: []string{"risk", "last seen"}, Nullable: []bool{false, true}, Prefix: "se"}
	result   = &encoder.Result{Values: []float64{1, math.NaN()}, AsOf: 1_500_000, Late: true}
	toOutput = codec.Destination{Topic: "out", AutoRegister: true}
)

// javaProto is how Confluent's Java client spells a map, and Kafka Connect's converter a field's options.
const javaProto = `syntax = "proto3"; import "confluent/meta.proto";
message M {
  repeated TagsEntry tags = 1;
  int32 n = 2 [(confluent.field_meta) = {params: [{value: "int16", key: "connect.type"}]}];
  message TagsEntry { option map_entry = true; string key = 1; string value = 2; }
}`

func TestAFrameNamesAFileAndAMessageInIt(t *testing.T) {
	r := newRegistry(t)
	format := r.format()
	for _, form := range []string{saleProto, serialized(saleFile)} {
		frame := r.register("in-value", form, placeReference)
		for _, tc := range []struct{ indexes, body, field, want string }{
			{"\x00", "\x0a\x01m", "id", "m"},
			{"\x02\x00", "\x0a\x01m", "id", "m"},
			{"\x02\x02", saleOf(`merchant {place {city: "Lyon"}}`), "merchant.place.city", "Lyon"},
			{"\x04\x02\x00", "\x0a\x01s", "sku", "s"},
		} {
			for value, headers := range map[string][]codec.Header{
				frame + tc.indexes + tc.body: nil,
				tc.body:                      {{Key: "__value_schema_id", Value: []byte(frame + tc.indexes)}},
			} {
				schema, body, err := format.Resolve(t.Context(), []byte(value), headers)
				if err != nil {
					t.Fatal(err)
				}
				if got, err := read(schema, string(body), tc.field); got != tc.want || err != nil {
					t.Errorf("%q gave %s, %v; want %s", value, got, err, tc.want)
				}
			}
		}
	}
	schema, body, err := format.Resolve(t.Context(), []byte(r.register("in-value", javaProto)+"\x00\x0a\x06\x0a\x01k\x12\x01v"), nil)
	if got := must(read(must(schema, err), string(body), "tags.k n")); got != "v|0" {
		t.Errorf("Java's map gave %s", got)
	}
	must(schema.Enrich(features))
}

func TestABadFrameIsTheRecordsFault(t *testing.T) {
	r := newRegistry(t)
	frame := r.register("in-value", saleProto, placeReference)
	avro := must(r.client.CreateSchema(t.Context(), "other", sr.Schema{Schema: `"string"`}))
	for value, want := range map[string]string{
		frame:                                      "message indexes",
		frame + "\x02\x40":                         "message indexes",
		frame + "\x0a\x01a":                        "message indexes",
		frame + "\x04\x02\x02":                     "message indexes", // a map's entry
		"\x0a\x01a":                                "if it is bare Protobuf, set schema_file",
		"\x00\x00\x00\x00\x63\x00":                 "the registry has no schema with ID 99",
		r.register("a", saleProto):                 `imports "common/place.proto", which is not among its references`,
		r.register("b", "message {"):               "not valid Protobuf",
		"\x00\x00\x00\x00" + string(rune(avro.ID)): "give it format: avro",
	} {
		_, _, err := r.format().Resolve(t.Context(), []byte(value), nil)
		wantError(t, err, want)
		if !errors.Is(err, codec.ErrBadRecord) {
			t.Errorf("%v would stop the run", err)
		}
	}
}

func TestASchemaFileMustSayWhichMessageItIs(t *testing.T) {
	for _, tc := range []struct{ text, message, want string }{
		{saleProto, "", "name it in kafka.message or labels.message (it has shop.Merchant, shop.Sale, shop.Unused)"},
		{saleProto, "Sail", "has no message Sail"},
		{"syntax = \"proto3\";\nmessage M { strin a = 1; }", "", "main.proto:2:13"},
		{`syntax = "proto3"; import "gone.proto";`, "", `"gone.proto" is not in the file's folder`},
	} {
		_, err := protobuf.New(nil, protobuf.Options{SchemaFile: schemaFile(t, tc.text), Message: tc.message})
		wantError(t, err, tc.want)
	}
	asSaved := "\ufeff" + strings.ReplaceAll(strings.Replace(saleProto, "message Unused {}", "", 1), "\n", "\r\n")
	for message, want := range map[string]string{"": "shop.Sale", "shop.Merchant": "shop.Merchant", "Sale.Item": "shop.Sale.Item"} {
		if got := bare(t, asSaved, message).String(); !strings.HasPrefix(got, "message "+want+" (") {
			t.Errorf("%q chose %s", message, got)
		}
	}
}

const richSale = `card_id: "a" merchant {place {floor: 2}} channel: WEB tags {key: "k" value: "v"} items {sku: "s"} refunds {items {sku: "t"}} big: 18446744073709551615`

func TestTheOutputIsTheInputsBytesAndTheFeatures(t *testing.T) {
	r := newRegistry(t)
	body := saleOf(richSale)
	for value, format := range map[string]codec.Format{
		r.register("in-value", saleProto, placeReference) + "\x02\x02" + body: r.format(),
		body: must(protobuf.New(r.client, protobuf.Options{SchemaFile: schemaFile(t, saleProto), Message: "Sale"})),
	} {
		schema, unframed, err := format.Resolve(t.Context(), []byte(value), nil)
		output := must(must(schema, err).Enrich(features))
		if err := format.CheckFrame(t.Context(), output, toOutput); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			t.Error(err)
		}
		record := output.AppendRecord(must(format.Frame(t.Context(), output, toOutput)), unframed, result)
		if !strings.HasPrefix(string(record[6:]), body) || len(record) > len(body)+output.MaxGrowth() {
			t.Errorf("the output is %x", record)
		}
		m := r.decode(record)
		const want = `{"cardId":"a","merchant":{"place":{"floor":2}},"channel":"WEB","tags":{"k":"v"},"big":"18446744073709551615","items":[{"sku":"s"}],` +
			`"refunds":{"items":[{"sku":"t"}]},"risk":1,"seAsOf":"1970-01-01T00:00:01.500Z","seLate":true}`
		if got := strings.ReplaceAll(string(must(protojson.Marshal(m))), " ", ""); got != want || m.Descriptor().FullName() != "shop.encoded.SaleEncoded" {
			t.Errorf("%s is\n%s, want\n%s", m.Descriptor().FullName(), got, want)
		}
		must(0, format.CheckFrame(t.Context(), output, codec.Destination{Topic: "out"}))

		written, unframed, err := r.format().Resolve(t.Context(), record, nil)
		if got := must(read(must(written, err), string(unframed), "merchant.place.floor risk last_seen")); got != "2|1|-" {
			t.Errorf("a second pipeline reads %s", got)
		}
		// The text is what people generate their code from.
		if text := output.Text(); describe(text).Messages().ByName("Unused") != nil || strings.Contains(text, "go_package") {
			t.Errorf("the output's schema is\n%s", text)
		}
	}
}

func TestARecordIsPrintedAsAvrosWouldBe(t *testing.T) {
	const want = `{"card_id":"a","at":"1970-01-01T00:00:01Z","merchant":{"id":"","mcc":0,"place":{"city":"","floor":2}},"channel":"WEB","fraud":false,` +
		`"tip":null,"score":1.5,"tags":{"k":"v"},"stops":{},"person":null,"firm":null,"big":18446744073709551615,"ratio":0,` +
		`"items":[{"sku":"s"}],"codes":[],"day":"2024-03-04","price":"0.01","refunds":null,"far":0}`
	body := saleOf(strings.Replace(richSale, `refunds {items {sku: "t"}}`, `at {seconds: 1} score {value: 1.5} day {year: 2024 month: 3 day: 4} price {value: "\x01" scale: 2}`, 1))
	if got := string(must(bare(t, saleProto, "Sale").AppendJSON(nil, []byte(body)))); got != want {
		t.Errorf("got\n%s, want\n%s", got, want)
	}
}

// The numbers are 1,000,000 plus the name's CRC-32 modulo 250,000,000, by Python's zlib.
func TestAFeaturesNumberDependsOnlyOnItsName(t *testing.T) {
	want := map[protoreflect.Name]protoreflect.FieldNumber{"risk": 31490945, "last_seen": 242233754, "se_as_of": 171140285, "se_late": 226680946}
	for text, columns := range map[string][]string{
		`syntax = "proto3"; message M { int32 a = 1; }`:                                {"risk", "last seen"},
		`syntax = "proto2"; message M { optional int32 b = 9; extensions 10 to max; }`: {"last seen", "new", "risk"},
	} {
		output := must(bare(t, text, "").Enrich(codec.Features{Columns: columns, Prefix: "se"}))
		fields := describe(output.Text()).Messages().Get(0).Fields()
		for name, number := range want {
			if got := fields.ByName(name); got.Number() != number || !got.HasPresence() {
				t.Errorf("%s has the number %d, want %d", name, got.Number(), number)
			}
		}
	}
}

func TestATakenNameOrNumberIsRefused(t *testing.T) {
	schema := bare(t, `syntax = "proto3"; message M { int32 a_b = 1; int32 own = 31490945; }`, "")
	for columns, want := range map[string]string{
		"a_b":           `already has a field "a_b"; rename the feature`,
		"aB":            `already has a field "aB"`,
		"risk":          "risk would get the field number 31490945, which own has",
		"f17747 f19375": "f19375 would get the field number 161520999, which f17747 has",
		"x_y xY":        "rename the feature",
	} {
		_, err := schema.Enrich(codec.Features{Columns: strings.Fields(columns)})
		wantError(t, err, want)
	}
}
