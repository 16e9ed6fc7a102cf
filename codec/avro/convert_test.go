package avro_test

import (
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
)

func convert(from, to *avro.Schema, body []byte) (string, error) {
	converted, err := must(avro.NewConverter(from, to, codec.TimeOptions{})).Append(nil, body)
	if err != nil {
		return "", err
	}
	return string(must(to.AppendJSON(nil, converted))), nil
}

func TestTextBecomesTheDeclaredType(t *testing.T) {
	const refused = "refused: "
	for typ, cases := range map[string]map[string]string{
		`"boolean"`:       {"TRUE": "true", "0": "false", "2": refused + "does not fit"},
		`"int"`:           {"1.0": "1", "1e3": "1000", "1.5": refused + "does not fit", "007": refused + "does not fit", "2147483648": refused + "does not fit"},
		`"long"`:          {"9007199254740993": "9007199254740993", "": refused + "does not fit"},
		`["null","long"]`: {"": "null", "NA": "null", "x": refused + "does not fit"},
		`["null","double"]`: {
			"12.50": "12.5", "NaN": `"NaN"`, "-Infinity": `"-Infinity"`, "NULL": "null", "1,560.50": "1560.5", "1,500": refused + "does not fit",
		},
		`"float"`:           {"0.1": "0.1", "1e39": refused + "does not fit"},
		`["null","string"]`: {"NA": `"NA"`},
		money:               {"1.5": "1.50", "-1.28": "-1.28", "1.999": refused + "decimal of 40 digits"},
		`{"type":"fixed","name":"F","size":2,"logicalType":"decimal","precision":4}`: {"-9999": "-9999", "70000": refused + "decimal of 4 digits"},
		`{"type":"enum","name":"E","symbols":["A"]}`:                                 {"A": `"A"`, "B": refused + "does not fit"},
		logical("int", "date"): {"2024-03-04": `"2024-03-04"`, "2024-03-04 10:00": refused + "rounded"},
		`["null",` + logical("long", "timestamp-millis") + `]`: {
			"2024-03-04 10:00+01": `"2024-03-04T09:00:00Z"`, "1500": `"1970-01-01T00:00:01.5Z"`,
			"2024-03-04 10:00:00.0001": refused + "rounded", "03/04/2024": refused + "event.time_format",
		},
	} {
		for text, want := range cases {
			got, err := convert(record("x", `"string"`), record("x", typ), wire(text))
			if part, ok := strings.CutPrefix(want, refused); ok {
				wantError(t, err, part)
			} else if err != nil || got != `{"x":`+want+`}` {
				t.Errorf("%q as %s = %s, %v; want %s", text, typ, got, err, want)
			}
		}
	}
}

func TestFieldsAreMatchedByName(t *testing.T) {
	from := record("shop_id", `"long","aliases":["shop.id"]`, "old", `"long"`, "tags", recordJSON("Tags", "a", `"long"`, "b", `["null","long"]`))
	to := record(
		"new", `["string","long"],"aliases":["old"]`,
		"shop", `["null",`+recordJSON("Shop", "id", `"string"`, "open", `["boolean","null"],"default":true`)+`]`,
		"tags", `{"type":"map","values":"int"}`,
		"big", `{"type":"array","items":["long","null"]},"default":[9007199254740993]`,
		"note", `["null","string"]`,
	)
	got, err := convert(from, to, wire(7, 8, 9, 0))
	if want := `{"new":8,"shop":{"id":"7","open":true},"tags":{"a":9},"big":[9007199254740993],"note":null}`; err != nil || got != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	_, err = convert(record("a", `"int"`, "b", `"int"`), record("a", `"int"`), wire(1, 2))
	wantError(t, err, `field "b": the schema has no field for it`)
	_, err = convert(record("a", `"int"`), record("a", `"int"`, "b", `"string"`), wire(1))
	wantError(t, err, `field "b": the row lacks it`)
}

func TestZonelessTypesHoldTheConfiguredZonesClock(t *testing.T) {
	to := record("at", logical("long", "local-timestamp-millis"), "day", logical("int", "date"))
	converter := must(avro.NewConverter(record("at", `"string"`, "day", `"string"`), to, codec.TimeOptions{Zone: "Asia/Tokyo"}))
	got := must(to.AppendJSON(nil, must(converter.Append(nil, wire("2024-03-04T01:00Z", "2024-03-04")))))
	if want := `{"at":"2024-03-04T10:00:00","day":"2024-03-04"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
