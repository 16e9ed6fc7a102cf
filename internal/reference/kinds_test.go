package reference

import (
	"testing"

	"github.com/streamenc/streamenc/encoder"
)

func TestEveryKindHasAFormulaAndIsGenerated(t *testing.T) {
	generated := map[encoder.Kind]bool{}
	for seed := range uint64(200) {
		g := NewGenerator(seed)
		g.Language = true
		for _, f := range g.Spec().Features {
			generated[f.Kind] = true
		}
	}
	for _, kind := range encoder.Kinds() {
		if kinds[kind].value == nil && kinds[kind].ofSequence == nil {
			t.Errorf("%s has no formula in kinds.go, so nothing checks the encoder's", kind)
		}
		if !generated[kind] {
			t.Errorf("no generated spec has %s", kind)
		}
	}
}
