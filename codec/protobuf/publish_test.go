package protobuf_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/protobuf"
)

// publish returns a row, given in Avro's JSON, as a framed record.
func (r testRegistry) publish(o codec.WriterOptions, fields, row string) (string, error) {
	o.Destination = codec.Destination{Topic: "in", AutoRegister: true}
	o.RowSchema = `{"type":"record","name":"Row","fields":[` + fields + `]}`
	rows := must(goavro.NewCodec(o.RowSchema))
	native, _, err := rows.NativeFromTextual([]byte(row))
	body := must(rows.BinaryFromNative(nil, must(native, err)))
	w, err := protobuf.NewWriter(r.Context(), r.client, o)
	if err != nil {
		return "", err
	}
	record, err := w.Convert(must(w.Frame(r.Context())), body)
	return string(record), err
}

// publishCells is publish for a CSV row, given as NAME=CELL. An empty cell is null.
func (r testRegistry) publishCells(o codec.WriterOptions, cells string) (string, error) {
	var fields, values []string
	for i, cell := range strings.Fields(cells) {
		name, text, _ := strings.Cut(cell, "=")
		fields = append(fields, fmt.Sprintf(`{"name":"c%d","aliases":[%q],"type":["null","string"]}`, i, name))
		values = append(values, strings.Replace(fmt.Sprintf(`"c%d":{"string":%q}`, i, text), `{"string":""}`, "null", 1))
	}
	return r.publish(o, strings.Join(fields, ","), "{"+strings.Join(values, ",")+"}")
}

func TestCellsFillTheSubjectsMessage(t *testing.T) {
	r := newRegistry(t)
	frame := r.register("in-value", saleProto, placeReference)
	o := codec.WriterOptions{Message: "shop.Sale"}
	got, err := r.publishCells(o, "cardId=007 at=2024-03-04T13:05:00.25Z merchant.mcc=5 channel=TILL fraud=0 tip=0 score= big=18446744073709551615 day=2024-03-04 price=-1.50")
	want := frame + "\x02\x02" + saleOf(`card_id: "007" at {seconds: 1709557500 nanos: 250000000} merchant {mcc: 5} channel: TILL tip: 0
		big: 18446744073709551615 day {year: 2024 month: 3 day: 4} price {value: "\xff\x6a" precision: 3 scale: 2}`)
	if got != want || err != nil {
		t.Errorf("got %x, %v\nwant %x", got, err, want)
	}
	for cells, want := range map[string]string{
		"fraud=":             "it is empty, but its type, boolean, is not nullable",
		"channel=PHONE":      `"PHONE" is not a value of its enum`,
		"person=a firm.id=b": "the oneof payer holds only one",
		"big=-1":             "does not fit its type",
		"price=1e3":          "is not a decimal",
		"colour=red":         "it would be lost",
	} {
		_, err := r.publishCells(o, cells)
		wantError(t, err, want)
	}
}

func TestRowsGetASchemaThatKeepsNullsAndNumbers(t *testing.T) {
	r := newRegistry(t)
	const (
		n    = `{"name":"n","type":["null","long"]}`
		rest = `{"name":"unit_price","aliases":["unit price"],"type":["null","double"]},` +
			`{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},` +
			`{"name":"by_day","type":{"type":"map","values":{"type":"record","name":"Inner","fields":[{"name":"list","type":{"type":"array","items":"string"}}]}}}`
		row = `"unit_price":null,"at":1500,"by_day":{"k":{"list":["a"]}}}`
	)
	m := r.decode([]byte(must(r.publish(codec.WriterOptions{}, n+","+rest, `{"n":{"long":0},`+row))))
	if got := strings.ReplaceAll(string(must(protojson.Marshal(m))), " ", ""); got != `{"n":"0","at":"1970-01-01T00:00:01.500Z","byDay":{"k":{"list":["a"]}}}` {
		t.Errorf("got %s", got)
	}
	must(r.publish(codec.WriterOptions{NewSchema: true}, `{"name":"new","type":"int"},`+rest, `{"new":1,`+row))
	fields := r.decode([]byte(must(r.publish(codec.WriterOptions{NewSchema: true}, n+","+rest, `{"n":null,`+row)))).Descriptor().Fields()
	if fields.ByName("n").Number() != 6 || fields.ByJSONName("unit price").Number() != 2 {
		t.Errorf("the third version has %v", fields)
	}
	_, err := r.publish(codec.WriterOptions{NewSchema: true}, `{"name":"a","type":{"type":"array","items":{"type":"array","items":"int"}}}`, `{"a":[]}`)
	wantError(t, err, "field a has a list or a map directly in another")
}
