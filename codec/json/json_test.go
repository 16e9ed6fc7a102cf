package json_test

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/json"
	"github.com/streamenc/streamenc/encoder"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var (
	features = codec.Features{Columns: []string{"risk", "last seen"}, Nullable: []bool{false, true}, Prefix: "se"}
	result   = &encoder.Result{Values: []float64{1, math.NaN()}, AsOf: 1_500_000, Late: true}
)

const added = `"risk":1.0,"last seen":null,"se_as_of":"1970-01-01T00:00:01.5Z","se_late":true}`

// topic is a format with a registry of its own.
type topic struct {
	*testing.T
	codec.Format
	client *sr.Client
}

func newTopic(t *testing.T) topic {
	server := srfake.New()
	t.Cleanup(server.Close)
	client := must(sr.NewClient(sr.URLs(server.URL())))
	return topic{t, json.New(client, "in"), client}
}

// register returns the frame of a schema's records.
func (t topic) register(subject, text string, references ...sr.SchemaReference) string {
	registered := must(t.client.CreateSchema(t.Context(), subject, sr.Schema{Schema: text, Type: sr.TypeJSON, References: references}))
	return string([]byte{0, 0, 0, 0, byte(registered.ID)})
}

func (t topic) resolve(value string) (codec.Schema, []byte) {
	t.Helper()
	schema, body, err := t.Resolve(t.Context(), []byte(value), nil)
	if err != nil {
		t.Fatal(err)
	}
	return schema, body
}

// read returns the categories of a record's fields.
func (t topic) read(value string, fields ...string) (texts []string, err error) {
	schema, body := t.resolve(value)
	values := make([]codec.Value, len(fields))
	_, err = must(schema.Plan(fields)).Scan(body, values, nil)
	for _, v := range values {
		texts = append(texts, string(v.AppendText(nil)))
	}
	return texts, err
}

func (t topic) encode(value string) (codec.OutputSchema, string) {
	schema, body := t.resolve(value)
	output := must(schema.Enrich(features))
	frame := must(t.Frame(t.Context(), output, codec.Destination{Topic: "out", AutoRegister: true}))
	return output, string(output.AppendRecord(frame, body, result))
}

const envelope = `{"schema":{"type":"struct","name":"shop.Envelope","optional":false,"fields":[` +
	`{"field":"payload","type":"string"},` +
	`{"field":"after","type":"struct","optional":true,"fields":[` +
	`{"field":"price","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}},` +
	`{"field":"at","type":"int64","name":"io.debezium.time.MicroTimestamp"},` +
	`{"field":"tags","type":"map"}]}]},"payload":`

func TestFieldsHaveTheValuesThatAFileGives(t *testing.T) {
	in := newTopic(t)
	for _, tc := range []struct{ record, fields, want string }{
		{`{"a":1.0,"b":1.50,"c":"1.50","d":true,"e":null}`, "a b c d e f", "1|1.5|1.50|true||"},
		{`{"id":9007199254740993,"wide":123456789012345678901}`, "id wide", "9007199254740993|123456789012345678901"},
		{"\ufeff { \"m\": {\"id\": \"caf\\u00e9\"}, \"n\": null, \"x.y\": NaN }\n", "m.id n.id x.y", "café||"},
		{`{"a":1,"a":2,"A":3}`, "a", "2"},
		{`{"price":{"scale":3,"value":"+y4="}}`, "price", "-1.234"},
		{`{"schema":"iglu:x","payload":{"a":1}}`, "schema payload.a a", "iglu:x|1|"},
		{`{"schema":null,"payload":{"a":1}}`, "a payload.a", "1|1"},
		{envelope + `{"after":{"price":"BNI=","tags":{"k":"v"}}}}`, "after.price after.tags.k payload.after.price", "12.34|v|12.34"},
		{envelope + `{"after":{"price":12.5}} }`, "after.price", "12.5"},
	} {
		got, err := in.read(tc.record, strings.Fields(tc.fields)...)
		if err != nil || strings.Join(got, "|") != tc.want {
			t.Errorf("%s gave %q, %v; want %s", tc.record, got, err, tc.want)
		}
	}
}

func TestABadRecordSaysWhy(t *testing.T) {
	in := newTopic(t)
	for record, want := range map[string]string{
		``:                       "expected a value",
		`{"a":1}{"a":2}`:         "expected nothing more",
		`[{"a":1}]`:              "array, not an object",
		`{"a":[1]}`:              `field "a": it is of type array`,
		"{\"a\":\"caf\xe9\"}":    "not UTF-8",
		envelope + `{"a":1}`:     "expected a comma",
		envelope + `null}`:       "null, not an object",
		strings.Repeat("[", 100): "64 levels",
	} {
		if _, err := in.read(record, "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q gave %v, want %s", record, err, want)
		}
	}
	_, _, err := json.New(nil, "in").Resolve(t.Context(), []byte("\x00\x00\x00\x00\x07{}"), nil)
	if !errors.Is(err, codec.ErrBadRecord) || !strings.Contains(err.Error(), "set kafka.schema_registry") {
		t.Errorf("a frame with no registry gave %v", err)
	}
	must(in.client.CreateSchema(t.Context(), "other", sr.Schema{Schema: `"long"`}))
	_, _, err = in.Resolve(t.Context(), []byte("\x00\x00\x00\x00\x01\x02"), nil)
	if !errors.Is(err, codec.ErrBadRecord) || !strings.Contains(err.Error(), "format: avro") {
		t.Errorf("an Avro record gave %v", err)
	}
}

func TestTheOutputIsTheInputsBytesAndTheFeatures(t *testing.T) {
	in := newTopic(t)
	for record, want := range map[string]string{
		"{ \"a\" : 1.50 }\n":                `{ "a" : 1.50 ,` + added,
		`{}`:                                `{ ` + added,
		`{"schema":null,"payload":{"a":1}}`: `{"schema":null,"payload":{"a":1,` + added + `}`,
	} {
		if _, got := in.encode(record); got != want {
			t.Errorf("%s gave\n%s, want\n%s", record, got, want)
		}
	}
}

func TestConnectsEnvelopeGetsTheFeaturesInBothOfItsParts(t *testing.T) {
	in := newTopic(t)
	output, record := in.encode(envelope + `{"after":null}}`)
	var got struct {
		Schema struct {
			Fields []struct{ Field, Type string }
		}
		Payload stdjson.RawMessage
	}
	decoder := stdjson.NewDecoder(strings.NewReader(record))
	if err := decoder.Decode(&got); err != nil || string(got.Payload) != `{"after":null,`+added {
		t.Fatalf("the output is %s: %v", record, err)
	}
	if fields := fmt.Sprint(got.Schema.Fields); fields != "[{payload string} {after struct} {risk double} {last seen double} {se_as_of string} {se_late boolean}]" {
		t.Errorf("its schema has %s", fields)
	}
	if len(record) > len(envelope+`{"after":null}}`)+output.MaxGrowth() {
		t.Errorf("it has grown by more than %d", output.MaxGrowth())
	}
	schema, _ := in.resolve(envelope + `{}}`)
	if missing := must(schema.Plan([]string{"after.price", "after.prize", "after.tags.any"})).Missing(); !slices.Equal(missing, []string{"after.prize"}) {
		t.Errorf("the schema lacks %q", missing)
	}
}

func TestTheOutputFitsItsRegisteredSchemaAndABadOneStillDoesNot(t *testing.T) {
	const (
		closed = `{"type":"object","additionalProperties":false,"required":["a"],"properties":{"a":{"$ref":"#/definitions/A"}}`
		types  = `"A":{"type":"integer"}`
		whole  = closed + `,"definitions":{` + types + `}}`
	)
	for _, text := range []string{
		whole,
		`{"$ref":"#/definitions/Sale","definitions":{"Sale":` + closed + `},` + types + `}}`,
		`{"oneOf":[{"type":"null"},` + closed + `}],"definitions":{` + types + `}}`,
		`{"allOf":[{"$ref":"sale.json"}],"maxProperties":1}`,
	} {
		in := newTopic(t)
		in.register("sale", whole)
		frame := in.register("in-value", text, sr.SchemaReference{Name: "sale.json", Subject: "sale", Version: 1})
		schema, _ := in.resolve(frame + `{"a":1}`)
		if missing := must(schema.Plan([]string{"a", "b"})).Missing(); !slices.Equal(missing, []string{"b"}) {
			t.Errorf("%s lacks %q", text, missing)
		}
		_, good := in.encode(frame + `{"a":1}`)
		_, bad := in.encode(frame + `{"a":"x"}`)
		registered := must(in.client.SchemaByID(t.Context(), int(good[4])))
		compiler := jsonschema.NewCompiler()
		for name, text := range map[string]string{"out.json": registered.Schema, registered.References[0].Name: whole} {
			if err := compiler.AddResource("test:///"+name, must(jsonschema.UnmarshalJSON(strings.NewReader(text)))); err != nil {
				t.Fatal(err)
			}
		}
		validate := func(record string) error {
			return compiler.MustCompile("test:///out.json").Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(record[5:]))))
		}
		if err := validate(good); err != nil || validate(bad) == nil {
			t.Errorf("under %s, the good output gave %v and the bad one %v", registered.Schema, err, validate(bad))
		}
	}
}

func TestAFieldThatNoRecordHasIsFound(t *testing.T) {
	schema, _ := newTopic(t).resolve(`{}`)
	fields := []string{"rare", "crad", "before.id"}
	plan := must(schema.Plan(fields))
	for _, record := range []string{`{"rare":null,"before":null}`, `{"card":1,"before":null}`} {
		must(plan.Scan([]byte(record), make([]codec.Value, len(fields)), nil))
	}
	var unseen []string
	for _, a := range plan.(codec.OpenPlan).TakeAbsences() {
		if !a.Found {
			unseen = append(unseen, fmt.Sprint(a.Field, " ", a.Records, a.Others))
		}
	}
	if !slices.Equal(unseen, []string{"crad 2 [rare before]"}) || plan.(codec.OpenPlan).TakeAbsences() != nil {
		t.Errorf("unseen are %q", unseen)
	}
}

func BenchmarkAddFeatures(b *testing.B) {
	const payment = `{"id":"8c1f6a52-77e0-4b0c-9d43-0a5e6c2b91fd","created_at":1735689600017280,"card":"card-9e3779b1","device":"dev-3c6ef362",` +
		`"merchant":"m-daa66d13","mcc":"1093","amount":123.45,"currency":"EUR","description":"ref 1234567 online order monthly plan renewal","declined":false}`
	fields := []string{"created_at", "card", "device", "merchant", "mcc", "declined"}
	schema, body, err := json.New(nil, "in").Resolve(b.Context(), []byte(payment), nil)
	plan := must(must(schema, err).Plan(fields))
	output := must(schema.Enrich(codec.Features{Columns: []string{"a", "b", "c", "d"}}))
	values := make([]codec.Value, len(fields))
	result := &encoder.Result{Values: []float64{1.0 / 3, 1.0 / 7, 1.0 / 11, 1.0 / 13}, AsOf: 1735689600017280}
	var scratch, out []byte
	for b.Loop() {
		scratch = must(plan.Scan(body, values, scratch[:0]))
		out = output.AppendRecord(out[:0], body, result)
	}
}

// FuzzRecord judges by the standard library's reader.
func FuzzRecord(f *testing.F) {
	for _, seed := range []string{`{"a":"x\n","b":{"c":[1,-2e3]}}`, `{ }`, envelope + `{"after":{"price":"BNI="}}}`, `{"schema":null,"payload":{"a":{"scale":1,"value":"AQ=="}}}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, value []byte) {
		schema, body, err := json.New(nil, "in").Resolve(t.Context(), value, nil)
		if err != nil {
			return
		}
		values := make([]codec.Value, 3)
		_, err = must(schema.Plan([]string{"a", "b.c", "after.price"})).Scan(body, values, nil)
		output, enrichErr := schema.Enrich(features)
		if err != nil || enrichErr != nil {
			return
		}
		record := output.AppendRecord(nil, body, result)
		if len(record) > len(body)+output.MaxGrowth() {
			t.Fatalf("%q has grown too much", record)
		}
		if !stdjson.Valid(body) {
			if !bytes.Contains(body, []byte("NaN")) && !bytes.Contains(body, []byte("Infinity")) {
				t.Fatalf("%q was taken for JSON", body)
			}
			return
		}
		var fields map[string]stdjson.RawMessage
		if err := stdjson.Unmarshal(must(output.AppendJSON(nil, record)), &fields); err != nil || !stdjson.Valid(record) || string(fields["risk"]) != "1.0" {
			t.Fatalf("%q gave %q: %v", body, record, err)
		}
		var text string
		if stdjson.Unmarshal(fields["a"], &text) == nil && text != string(values[0].Text) && !bytes.Contains(body, []byte("Decimal")) {
			t.Fatalf("%q has a = %q", body, values[0].Text)
		}
	})
}
