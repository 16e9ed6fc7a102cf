package avro_test

import (
	"testing"
	"time"

	"github.com/linkedin/goavro/v2"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
)

var (
	sale = record(
		"id", `"string"`, "at", logical("long", "timestamp-millis"), "card", `"string"`,
		"merchant", recordJSON("Merchant", "id", `"string"`, "mcc", `"int"`, "name", `"string"`),
		"amount", money, "currency", `"string"`, "device", `["null","string"]`,
		"tags", `{"type":"array","items":"string"}`, "fraud", `["null","boolean"]`,
	)
	saleBody = wire("8c1f6a52-77e0-4b0c-9d43-0a5e6c2b91fd", 1709557500000, "card-0012345", "m-004711", 5411, "Corner Grocery",
		"\x04\xd2", "EUR", 1, "ios-7f3a9c", 2, "online", "3ds", 0, 1, []byte{0})
	saleFields   = []string{"at", "card", "merchant.id", "merchant.mcc", "device", "amount", "fraud"}
	saleFeatures = avro.Output{Columns: []string{"a", "b", "c", "d"}}
)

func scanAndAppend() func() {
	plan, values, features := must(sale.Plan(saleFields)), make([]codec.Value, len(saleFields)), make([]float64, 4)
	var scratch, out []byte
	return func() {
		scratch = must(plan.Scan(saleBody, values, scratch[:0]))
		out = avro.AppendFeatures(append(out[:0], saleBody...), features, values[0].Int, false)
	}
}

func TestScanDoesNotAllocate(t *testing.T) {
	if n := testing.AllocsPerRun(10, scanAndAppend()); n > 0 {
		t.Errorf("%v allocations per record", n)
	}
}

func BenchmarkAddFeatures(b *testing.B) {
	b.Run("scan", func(b *testing.B) {
		one := scanAndAppend()
		b.SetBytes(int64(len(saleBody)))
		for b.Loop() {
			one()
		}
	})
	b.Run("goavro", func(b *testing.B) {
		reader, writer := must(goavro.NewCodec(sale.JSON())), must(goavro.NewCodec(must(sale.Enriched(saleFeatures)).JSON()))
		var out []byte
		b.SetBytes(int64(len(saleBody)))
		for b.Loop() {
			native, _, err := reader.NativeFromBinary(saleBody)
			fields := must(native, err).(map[string]any)
			for _, column := range saleFeatures.Columns {
				fields[column] = 0.0
			}
			fields["streamenc_as_of"], fields["streamenc_late"] = fields["at"].(time.Time), false
			out = must(writer.BinaryFromNative(out[:0], fields))
		}
	})
}
