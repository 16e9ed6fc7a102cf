package table_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/codec/table"
)

const variableDecimal = `{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data",
	"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`

// connectSchema has a decimal, a map of text, and a map of records.
var connectSchema = record(`{"name":"amount","type":["null",` + variableDecimal + `]},
	{"name":"Tags","type":["null",{"type":"map","values":["null","string"]}]},
	{"name":"shops","type":{"type":"map","values":{"type":"record","name":"S","fields":[{"name":"n","type":"long"}]}}},
	{"name":"end","type":"long"}`)

var connectFields = []string{"amount", "amount.scale", "tags.a", "tags.a.b", "shops.x.n", "end"}

var connectRows = []struct{ body, want string }{
	{"\x02\x04\x04\x04\xe2" + "\x02\x04\x06a.b\x02\x02q\x02a\x02\x02p\x00" + "\x04\x02y\x02\x02x\x04\x00" + "\x0e", "12.50|2|p|q|2|7"},
	{"\x02\x03\x02\xf9" + "\x02\x04\x02a\x02\x02p\x02a\x00\x00" + "\x00" + "\x0e", "-700|-2||||7"},
	{"\x02\x03\x02\x00" + "\x02\x02\x02A\x02\x02p\x00" + "\x00" + "\x0e", "0|-2||||7"},
	{"\x00" + "\x00" + "\x00" + "\x0e", "|||||7"},
}

func TestDecimalsAndMapEntriesAreTheSameOnTopicsAndInFiles(t *testing.T) {
	for _, row := range connectRows {
		var got []string
		for _, field := range connectFields {
			got = append(got, onTopic(t, connectSchema, row.body, field))
		}
		equal(t, strings.Join(got, "|"), row.want)
		container := saveContainer(t, connectSchema, row.body)
		for _, path := range []string{container, plain.run(t, container, "out.parquet")} {
			text, err := pick(t, path, connectFields...)
			must(t, err)
			equal(t, text, row.want+"/")
		}
	}
}

func TestADecimalOfConnectsJSONOutlastsItsConversion(t *testing.T) {
	lines := save(t, "in.jsonl", `{"x":{"scale":2,"value":"BOI="}}`+"\n"+`{"x":null}`+"\n"+`{"x":{"scale":0,"value":"+Q=="}}`)
	for _, name := range []string{"out.avro", "out.parquet"} {
		text, err := pick(t, plain.run(t, lines, name), "x")
		must(t, err)
		equal(t, text, "12.50//-7/")
	}
	schema := record(`{"name":"x","type":{"type":"record","name":"x","fields":[{"name":"scale","type":"long"},{"name":"value","type":"string"}]}}`)
	equal(t, onTopic(t, schema, "\x04\x08BOI=", "x"), "12.50")
}

func TestADecimalOfAHugeScaleIsRefused(t *testing.T) {
	_, err := pick(t, saveContainer(t, connectSchema, "\x02\xfe\xff\xff\xff\x0f\x02\x01\x00\x00\x00"), "amount")
	failsWith(t, err, "field amount: a decimal's scale is beyond 1000")
}

func FuzzDecimalsAndMapEntries(f *testing.F) {
	for _, row := range connectRows {
		f.Add(row.body)
	}
	schema, err := avro.Parse(connectSchema)
	must(f, err)
	plan, err := schema.PlanLoosely(connectFields)
	must(f, err)
	f.Fuzz(func(t *testing.T, body string) {
		values := make([]codec.Value, len(connectFields))
		if _, err := plan.Scan([]byte(body), values, nil); err != nil {
			return
		}
		var texts []string
		for _, v := range values {
			texts = append(texts, string(v.AppendText(nil)))
		}
		inFile, err := pick(t, saveContainer(t, connectSchema, body), connectFields...)
		must(t, err)
		equal(t, inFile, strings.Join(texts, "|")+"/")
	})
}

var wrappedValues = []struct{ json, field, want string }{
	{`{"string":"a"}`, "x", "a/"},
	{`{"string":"a"}`, "x.string", "a/"},
	{`{"long.timestamp-millis":5}`, "x", "5/"},
	{`{"shop.Status":"PAID"}`, "x", "PAID/"},
	{`{"db.public.payments.Value":{"id":1,"c":{"double":1.5}}}`, "x.c", "1.5/"},
	{`{"map":{"k":{"boolean":true}}}`, "x.k", "true/"},
	{`{"scale":2,"value":"BOI="}`, "x", "12.50/"},
	{`{"io.debezium.data.VariableScaleDecimal":{"scale":2,"value":"\u0004\u00e2"}}`, "x", "12.50/"},
	{`{"scale":2,"value":"\u0004\u00e2"}`, "x", "is not a decimal in base64"},
	{`{"EUR":5}`, "x", "if it is a union as Avro's JSON wraps one, add .EUR to the field's name"},
	{`{"example.com":"a"}`, "x", "add .example.com"},
	{`{"bytes":"5"}`, "x", "add .bytes"},
	{`{"Value":{"id":1}}`, "x.id", `"x.Value.id"`},
}

func TestAvrosJSONIsUnwrappedOrNamed(t *testing.T) {
	for _, c := range wrappedValues {
		got, err := pick(t, save(t, "in.jsonl", `{"x":`+c.json+`}`), c.field)
		if strings.HasSuffix(c.want, "/") {
			must(t, err)
			equal(t, got, c.want)
		} else {
			failsWith(t, err, c.want)
		}
	}
}

func FuzzWrappedValues(f *testing.F) {
	for _, c := range wrappedValues {
		f.Add(`{"x":`+c.json+`}`, c.field)
	}
	f.Fuzz(func(t *testing.T, text, field string) {
		events, _, _ := table.ParseJSONEvents([]byte(text), 1000)
		for _, event := range events {
			if v, found, err := event.Field(field); (!found || err != nil) && v.Kind != codec.Null {
				t.Errorf("%s of %s is %+v, with found %v and the error %v", field, text, v, found, err)
			}
		}
	})
}

func TestATimesUnitOutlastsTheMergingOfAvroFiles(t *testing.T) {
	const at = `{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.NanoTimestamp"}}`
	dir := t.TempDir()
	saveIn(t, dir, "1.avro", load(t, saveContainer(t, record(at), "\x02")))
	saveIn(t, dir, "2.avro", load(t, saveContainer(t, record(at+`,{"name":"new","type":"long"}`), "\x04\x00")))
	in, err := table.Open(t.Context(), plain.run(t, dir, "out.avro"), table.Options{Fields: []string{"at"}})
	must(t, err)
	var got string
	must(t, in.NewReader().Each(t.Context(), func(b *table.Batch) error {
		for i := range b.Len() {
			got += fmt.Sprint(b.Values(i)[0].Int, b.Values(i)[0].Unit, "/")
		}
		return nil
	}))
	equal(t, got, "1 ns/2 ns/")
}
