package avro_test

import (
	"math"
	"strings"
	"testing"

	twmb "github.com/twmb/avro"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
)

var risk = avro.Output{Columns: []string{"risk"}}

func TestRecursiveRecordGainsFeaturesOnlyAtTheTop(t *testing.T) {
	enum := `{"type":"enum","name":"E","symbols":["A"]}`
	list := must(avro.Parse(recordJSON("n.List", "v", enum, "next", `["null","List"]`, "w", `"E"`)))
	enriched := must(avro.Parse(must(list.Enriched(risk)).JSON()))
	got := must(enriched.AppendJSON(nil, avro.AppendFeatures(wire(0, 1, 0, 0, 0, 0), []float64{2}, 0, true)))
	want := `{"v":"A","next":{"v":"A","next":null,"w":"A"},"w":"A","risk":2,"streamenc_as_of":"1970-01-01T00:00:00Z","streamenc_late":true}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestOutputVersionsStayCompatible(t *testing.T) {
	first := record("a", `"int","doc":"kept","pii":true`, "big", `"long","default":9007199254740993`)
	added := record("a", `"int"`, "big", `"long","default":0`, "b", `["null","string"],"default":null`)
	renamed := must(avro.Parse(`{"type":"record","name":"S","aliases":["R"],"fields":[{"name":"z","aliases":["a"],"type":"long"}]}`))
	v1 := must(first.Enriched(risk)).JSON()
	v2 := must(added.Enriched(avro.Output{Columns: []string{"spend", "risk"}})).JSON()
	v3 := must(renamed.Enriched(risk)).JSON()
	for _, pair := range [][2]string{{v1, v2}, {v2, v1}, {v2, v3}} {
		if err := twmb.CheckCompatibility(twmb.MustParse(pair[0]), twmb.MustParse(pair[1])); err != nil {
			t.Errorf("%s cannot be read as %s: %v", pair[0], pair[1], err)
		}
	}
	for _, kept := range []string{`"kept"`, `"pii":true`, "9007199254740993"} {
		if !strings.Contains(v1, kept) {
			t.Errorf("%s lost %s", v1, kept)
		}
	}
}

func TestEnrichedNamesTheCure(t *testing.T) {
	for want, output := range map[string]avro.Output{
		`field or alias "a"; rename the feature`:   {Columns: []string{"a"}},
		`field or alias "old"; rename the feature`: {Columns: []string{"old"}},
		`"a-b_as_of" cannot name`:                  {Prefix: "a-b"},
		`two fields named "p_late"`:                {Columns: []string{"p_late"}, Prefix: "p"},
	} {
		_, err := record("a", `"int","aliases":["old"]`).Enriched(output)
		wantError(t, err, want)
	}
	once := must(record("a", recordJSON("REncoded")).Enriched(risk))
	_, err := once.Enriched(avro.Output{Columns: []string{"more"}})
	wantError(t, err, "kafka.field_prefix")
	must(once.Enriched(avro.Output{Columns: []string{"more"}, Prefix: "second"}))
}

func TestANullableFeatureIsAUnionWhoseDefaultIsNull(t *testing.T) {
	input := record("a", `"int"`)
	features := codec.Features{Columns: []string{"usual", "risk", "gap"}, Nullable: []bool{true, false, true}}
	output := must(input.Generic().Enrich(features))
	written := output.AppendRecord(nil, wire(7), &encoder.Result{Values: []float64{math.NaN(), 0.5, 0}})
	got := must(must(avro.Parse(output.Text())).AppendJSON(nil, written))
	if want := `{"a":7,"usual":null,"risk":0.5,"gap":0,`; !strings.HasPrefix(string(got), want) {
		t.Errorf("got %s, want %s", got, want)
	}

	// Adding such a feature suits the readers of either version.
	before := must(input.Enriched(risk)).JSON()
	for _, pair := range [][2]string{{before, output.Text()}, {output.Text(), before}} {
		if err := twmb.CheckCompatibility(twmb.MustParse(pair[0]), twmb.MustParse(pair[1])); err != nil {
			t.Errorf("%s cannot be read as %s: %v", pair[0], pair[1], err)
		}
	}

	const frame = 5
	largest := output.AppendRecord(nil, nil, &encoder.Result{Values: []float64{1, 1, 1}, AsOf: math.MinInt64})
	if frame+len(largest) != output.MaxGrowth() {
		t.Errorf("the features take %d bytes, but MaxGrowth is %d", len(largest), output.MaxGrowth())
	}
}

func TestFeaturesSizeIsReached(t *testing.T) {
	if got := len(avro.AppendFeatures(nil, make([]float64, 3), math.MinInt64, false)); got != avro.FeaturesSize(3) {
		t.Errorf("%d bytes, but FeaturesSize is %d", got, avro.FeaturesSize(3))
	}
}
