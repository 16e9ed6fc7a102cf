package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

// sharded lacks only features.
const sharded = `
name: p
shards: 2
partitioned_by: k
kafka: {brokers: ["localhost:9092"], schema_registry: "http://localhost:8081", input: in, output: out}
redis: {url: "redis://localhost:6379"}
targets: {y: {field: y}}
`

func TestEveryKindIsReadAndIsShardedIfItCanBe(t *testing.T) {
	needs := map[encoder.Kind]string{encoder.Mean: ", prior: 0.1", encoder.Quantile: ", q: 0.5", encoder.Distinct: ", field: x"}
	validate := validator(t)
	for _, kind := range encoder.Kinds() {
		text := sharded + feature(fmt.Sprint("by: [k], kind: ", kind, needs[kind]))
		c, err := config.Parse("c.yaml", []byte(text))
		if err != nil {
			t.Fatal(err)
		}
		if err := validate(text); err != nil {
			t.Errorf("%s: the JSON Schema: %v", kind, err)
		}
		err = c.RequireLive()
		if refused := err != nil; refused != kind.NeedsAllCategories() || refused && !strings.Contains(err.Error(), "features[0].kind") {
			t.Errorf("%s with shards: %v", kind, err)
		}
	}
}
