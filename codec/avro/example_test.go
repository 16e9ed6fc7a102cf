package avro_test

import (
	"fmt"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
)

const paymentSchema = `{"type": "record", "name": "Payment", "fields": [
	{"name": "cents", "type": "long"},
	{"name": "merchant", "type": ["null", {"type": "record", "name": "Merchant", "fields": [
		{"name": "id", "type": "string", "aliases": ["code"]}]}]}]}`

// 21 cents, then branch 1 of the union, then a string of 3 bytes. Avro doubles its numbers.
var payment = []byte{42, 2, 6, '0', '0', '7'}

func ExamplePlan_Scan() {
	schema := must(avro.Parse(paymentSchema))
	plan := must(schema.Plan([]string{"merchant.code", "cents", "card"}))

	values := make([]codec.Value, 3)
	_, err := plan.Scan(payment, values, nil)
	fmt.Println(string(values[0].Text), values[1].Int, plan.Missing, err)

	_, err = plan.Scan(payment[:4], values, nil)
	fmt.Println(err)
	// Output:
	// 007 21 [card] <nil>
	// the record does not fit schema Payment at field "merchant.id": the bytes end too soon
}

func ExampleSchema_Enriched() {
	enriched := must(must(avro.Parse(paymentSchema)).Enriched(avro.Output{Columns: []string{"risk"}}))

	record := avro.AppendFeatures(payment, []float64{0.25}, 1_500_000, false)
	fmt.Printf("%s\n", must(enriched.AppendJSON(nil, record)))
	// Output:
	// {"cents":21,"merchant":{"id":"007"},"risk":0.25,"streamenc_as_of":"1970-01-01T00:00:01.5Z","streamenc_late":false}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
