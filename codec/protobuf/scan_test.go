package protobuf_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

// saleOf puts pieces end to end, which Protobuf reads as one message.
func saleOf(pieces string) (body string) {
	for piece := range strings.SplitSeq(pieces, " + ") {
		body += wire(sale, piece)
	}
	return body
}

var saleCases = []struct{ name, record, fields, want string }{
	{"absent zeros", ``, "card_id channel fraud big ratio far", "|CHANNEL_UNSPECIFIED|false|0|0|0"},
	{"absent with presence", ``, "at merchant.mcc tip score tags.a person firm.mcc day price", "-|-|-|-|-|-|-|-|-"},
	{"zeros with presence", `at {} merchant {} tip: 0 score {} person: "" day {}`, "at merchant.mcc merchant.place.floor tip score person day", "1970-01-01T00:00:00Z|0|-|0|0||-"},
	{"scalars", `card_id: "café" channel: TILL fraud: true tip: -5 big: 18446744073709551615 ratio: 0.1 far: -9 merchant {mcc: -1 place {floor: -2}}`,
		"card_id channel fraud tip big ratio far merchant.mcc merchant.place.floor", "café|TILL|true|-5|18446744073709551615|0.1|-9|-1|-2"},
	{"an enum from a newer schema", `channel: 7`, "channel", "7"},
	{"other spellings", `card_id: "a"`, "cardId CARD_ID card_id", "a|a|a"},
	{"times", `at {seconds: 1709557500 nanos: 250000999} day {year: 2024 month: 2 day: 29}`, "at day", "2024-03-04T13:05:00.25Z|2024-02-29"},
	{"before 1970", `at {seconds: -1 nanos: 999999999}`, "at", "1969-12-31T23:59:59.999999Z"},
	{"a decimal", `price {value: "\xfb\x2e" scale: 3}`, "price", "-1.234"},
	{"maps", `tags {key: "a.b" value: "1"} tags {key: "c"} stops {key: -3 value {mcc: 4}} stops {key: 0}`, "tags.a.b tags.c tags.d stops.-3.mcc stops.0.mcc stops.1.mcc", "1||-|4|0|-"},
	{"the last value", `card_id: "a" tags {key: "k" value: "1"} stops {key: 1 value {mcc: 4}} + card_id: "b" tags {key: "k"} stops {key: 1 value {id: "m"}}`, "card_id tags.k stops.1.mcc", "b||0"},
	{"a message in pieces", `merchant {id: "m"} at {seconds: 1} + merchant {mcc: 4} at {nanos: 5000}`, "merchant.id merchant.mcc at", "m|4|1970-01-01T00:00:01.000005Z"},
	{"a oneof's last member", `firm {id: "m"} + person: "p" + firm {mcc: 4}`, "person firm.id firm.mcc", "-||4"},
	{"a message in itself", `fraud: true refunds {card_id: "a" refunds {fraud: true}}`, "card_id refunds.card_id refunds.fraud refunds.refunds.fraud", "|a|false|true"},
	{"lists pass through", `items {sku: "a"} items {} codes: [1, 2] card_id: "a"`, "card_id", "a"},
}

func TestFieldsHaveTheValuesThatAvroWouldGive(t *testing.T) {
	schema := bare(t, saleProto, "Sale")
	for _, tc := range saleCases {
		if got, err := read(schema, saleOf(tc.record), tc.fields); got != tc.want || err != nil {
			t.Errorf("%s: got %s, %v; want %s", tc.name, got, err, tc.want)
		}
	}
}

func TestDebeziumsDecimalIsOneValue(t *testing.T) {
	schema := bare(t, `syntax = "proto3"; message M { message V { int32 scale = 1; bytes value = 2; } V amount = 1; int32 n = 2; }`, "")
	for body, want := range map[string]string{
		"\x0a\x06\x08\x02\x12\x02\x04\xe2\x10\x07": "2|7|12.50",
		"\x0a\x03\x12\x01\xf9":                     "0|0|-7",
		"":                                         "-|0|-",
	} {
		if got, err := read(schema, body, "amount.scale n amount"); got != want || err != nil {
			t.Errorf("%q gave %s, %v; want %s", body, got, err, want)
		}
	}
}

func TestProto2AndEditionsKnowWhatIsAbsent(t *testing.T) {
	for text, want := range map[string]string{
		`syntax = "proto2"; message M { optional int32 a = 1; optional int32 b = 2 [default = 5]; optional group G = 3 { optional int32 c = 1; } }`: "-|5|7",
		`edition = "2023"; option features.field_presence = IMPLICIT; option features.message_encoding = DELIMITED;
		 message M { message G { int32 c = 1; } int32 a = 1 [features.field_presence = EXPLICIT]; int32 b = 2; G g = 3; }`: "-|0|7",
	} {
		const body = "\x1b\x08\x07\x1c"
		schema := bare(t, text, "")
		if got, err := read(schema, body, "a b g.c"); got != want || err != nil {
			t.Errorf("%.20s gave %s, %v; want %s", text, got, err, want)
		}
		output := must(schema.Enrich(features))
		const added = "1|-|1970-01-01T00:00:01.5Z|true"
		if got, err := read(output, string(output.AppendRecord(nil, []byte(body), result)), "a b g.c risk last_seen se_as_of se_late"); got != want+"|"+added || err != nil {
			t.Errorf("the output of %.20s has %s, %v", text, got, err)
		}
	}
}

func TestABadRecordSaysWhy(t *testing.T) {
	schema := bare(t, saleProto, "Sale")
	var deep []byte
	for range 100 {
		deep = protowire.AppendBytes(protowire.AppendTag(nil, 18, protowire.BytesType), deep)
	}
	for body, want := range map[string]string{
		"\x0a\x05ab":               "in field card_id, it is cut short",
		"\x08\x01":                 "in field card_id, the wire type 0 is not that of a string",
		"\x1a\x03\x0a\x01\xe9":     "in field merchant, in field id, a string is not UTF-8",
		"\x42\x04\x0a\x00\x08\x00": "in field tags, in field key, the wire type 0",
		"\x7a\x03abc":              "in field codes, it is cut short",
		"\xa3\x06":                 "cut short", // a group with no end, which would take in the features
		`{"card_id": "a"}`:         "does not fit message shop.Sale",
		string(deep):               "in field refunds",
	} {
		_, err := read(schema, body, "fraud")
		wantError(t, err, want)
		if _, printErr := schema.AppendJSON(nil, []byte(body)); !errors.Is(err, codec.ErrBadRecord) || !errors.Is(printErr, codec.ErrBadRecord) {
			t.Errorf("%.20q is not blamed: %v, %v", body, err, printErr)
		}
	}
	_, err := read(schema, saleOf(`at {seconds: 1709557500000}`), "at")
	wantError(t, err, "its seconds may be milliseconds")
	_, err = read(schema, saleOf(`day {month: 2 day: 3}`), "day")
	wantError(t, err, "not a whole date")
	for _, field := range []string{"items", "merchant", "tags"} {
		_, err = read(schema, "", field)
		wantError(t, err, "not one value")
	}
}

func TestARecordThatHasTheFeatureAlreadyIsRefused(t *testing.T) {
	schema := bare(t, saleProto, "Sale")
	plan := must(schema.Plan(nil))
	plan.(codec.Refuser).Refuse("risk", errors.New("it has a risk"))
	_, err := plan.Scan(must(schema.Enrich(features)).AppendRecord(nil, nil, result), nil, nil)
	wantError(t, err, "it has a risk")
}

func scanAndAppend(t testing.TB) func() {
	schema := bare(t, saleProto, "Sale")
	fields := []string{"at", "card_id", "merchant.id", "merchant.mcc", "tags.device", "price", "channel", "fraud"}
	body := []byte(saleOf(`card_id: "card-0012345" at {seconds: 1709557500} merchant {id: "m-004711" mcc: 5411 place {city: "Lyon"}}
		tags {key: "device" value: "ios-7f3a9c"} price {value: "\x04\xd2" scale: 2} channel: WEB items {sku: "a"} codes: [1, 2]`))
	plan := must(schema.Plan(fields))
	output := must(schema.Enrich(codec.Features{Columns: []string{"a", "b", "c", "d"}}))
	values := make([]codec.Value, len(fields))
	result := &encoder.Result{Values: make([]float64, 4)}
	var scratch, out []byte
	return func() {
		scratch = must(plan.Scan(body, values, scratch[:0]))
		out = output.AppendRecord(out[:0], body, result)
	}
}

func TestScanDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(10, scanAndAppend(t)); n > 0 {
		t.Errorf("%v allocations per record", n)
	}
}

func BenchmarkAddFeatures(b *testing.B) {
	one := scanAndAppend(b)
	for b.Loop() {
		one()
	}
}

// byLibrary follows a dotted name through a decoded message.
func byLibrary(m protoreflect.Message, name string) string {
	head, rest, _ := strings.Cut(name, ".")
	d := m.Descriptor().Fields().ByName(protoreflect.Name(head))
	if d.HasPresence() && !m.Has(d) {
		return "-"
	}
	v := m.Get(d)
	if d.IsMap() {
		var key string
		key, rest, _ = strings.Cut(rest, ".")
		entries := v.Map()
		v = protoreflect.Value{}
		for k, entry := range entries.Range {
			if k.String() == key {
				v = entry
			}
		}
	}
	switch {
	case !v.IsValid():
		return "-"
	case rest != "":
		return byLibrary(v.Message(), rest)
	case d.Enum() != nil && d.Enum().Values().ByNumber(v.Enum()) != nil:
		return string(d.Enum().Values().ByNumber(v.Enum()).Name())
	}
	return fmt.Sprint(v.Interface())
}

// FuzzRecord judges by the library's reader, which may only be the less strict.
func FuzzRecord(f *testing.F) {
	for _, tc := range saleCases {
		f.Add([]byte(saleOf(tc.record)))
	}
	fields := strings.Fields("card_id merchant.id merchant.mcc merchant.place.floor channel fraud tip tags.k stops.1.mcc stops.0.id person firm.id big far refunds.tip")
	schema := bare(f, saleProto, "Sale")
	plan := must(schema.Plan(fields))
	singles := must(schema.Plan([]string{"at", "score", "day", "price", "ratio"}))
	output := must(schema.Enrich(features))
	f.Fuzz(func(t *testing.T, body []byte) {
		values := make([]codec.Value, len(fields))
		_, _ = singles.Scan(body, values, nil) // it must only not panic
		_, err := plan.Scan(body, values, nil)
		if err != nil && strings.Contains(err.Error(), "wire type") {
			return // the library passes over such a field, or panics if it is a map's second key
		}
		m := dynamicpb.NewMessage(sale)
		libraryErr := proto.Unmarshal(body, m)
		if err != nil {
			if libraryErr == nil && !strings.Contains(err.Error(), "refunds, in field refunds") {
				t.Fatalf("only the library reads it: %v", err)
			}
			return
		}
		var want []string
		for _, field := range fields {
			want = append(want, byLibrary(m, field))
		}
		if got := spell(values); libraryErr != nil || got != strings.Join(want, "|") {
			t.Fatalf("got %q, and the library %q, %v", got, want, libraryErr)
		}
		line, err := output.AppendJSON(nil, output.AppendRecord(nil, body, result))
		if err != nil || !strings.HasSuffix(string(line), `"risk":1,"last_seen":null,"se_as_of":"1970-01-01T00:00:01.5Z","se_late":true}`) {
			t.Fatalf("the output is %s, %v", line, err)
		}
	})
}
