package json

import (
	"encoding/json"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// FuzzSchema passes over the registry, whose round trip would take most of the time.
func FuzzSchema(f *testing.F) {
	f.Add(`{"title":"P","properties":{"a":{"oneOf":[{"type":"null"},{"$ref":"#"}]},"b":{"$ref":"#"}},"additionalProperties":false}`)
	f.Add(`{"allOf":[{"$ref":"#"},{"$ref":"other#/allOf"}],"$ref":"#/definitions/a~1b","definitions":{"a/b":true}}`)
	f.Fuzz(func(t *testing.T, text string) {
		own := sr.Schema{Schema: text}
		s, err := parseRegistered(registry.Linked{Schema: own, Referred: []registry.Referred{{Name: "other", Schema: own}}})
		if err != nil {
			return
		}
		if _, err := s.Plan(append(s.FieldNames()[:min(len(s.FieldNames()), 10)], "a.b")); err != nil {
			t.Fatal(err)
		}
		if output, err := s.Enrich(codec.Features{Columns: []string{"risk"}}); err == nil && !json.Valid([]byte(output.Text())) {
			t.Fatalf("the output's schema is %s", output.Text())
		}
	})
}
