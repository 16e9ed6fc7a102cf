package protobuf

import (
	"encoding/base64"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/registry"
	"github.com/streamenc/streamenc/encoder"
)

// FuzzSchema takes its bytes as text and as a descriptor. It passes over the registry, whose round trip would take most of the time.
func FuzzSchema(f *testing.F) {
	for _, text := range []string{
		`syntax = "proto3"; package p; import "google/protobuf/timestamp.proto"; enum E { A = 0; } message M { message N { M m = 1; } ` +
			`map<int32, N> a = 1; oneof o { E e = 2; google.protobuf.Timestamp t = 3; } optional uint64 u = 4; repeated float f = 5; }`,
		`syntax = "proto2"; message M { required bytes a = 1 [default = "\xff"]; repeated group G = 2 { optional double d = 1 [default = nan]; } extensions 9 to max; }`,
		`syntax = "proto3"; message M { repeated AEntry a = 1; message AEntry { option map_entry = true; string key = 1; M value = 2; } }`,
	} {
		parsed, err := parseRegistered(registry.Linked{Schema: sr.Schema{Schema: text}})
		if err != nil {
			f.Fatal(err)
		}
		e, _ := parsed.messages[0].entry()
		descriptor, _ := base64.StdEncoding.DecodeString(e.Schema.Schema)
		f.Add([]byte(text), []byte("\x00\x0a\x00"))
		f.Add(descriptor, []byte("\x00\x0a\x00"))
	}
	f.Fuzz(func(t *testing.T, data, record []byte) {
		for _, text := range []string{string(data), base64.StdEncoding.EncodeToString(data)} {
			parsed, err := parseRegistered(registry.Linked{Schema: sr.Schema{Schema: text}})
			if err != nil {
				continue
			}
			if s, body, err := parsed.cutIndexes(record); err == nil {
				encode(t, s, body)
			}
		}
	})
}

// encode checks that a record which is accepted has an output that can be read.
func encode(t *testing.T, s *schema, body []byte) {
	names := s.FieldNames()
	plan, err := s.Plan(names)
	if err != nil || len(plan.Missing()) > 0 {
		t.Fatalf("the fields %q cannot be planned: %v", names, err)
	}
	_, scanErr := plan.Scan(body, make([]codec.Value, len(names)), nil)
	output, err := s.Enrich(codec.Features{Columns: []string{"risk"}})
	if err != nil || scanErr != nil {
		return
	}
	if _, err := output.AppendJSON(nil, output.AppendRecord(nil, body, &encoder.Result{Values: []float64{1}})); err != nil {
		t.Fatalf("%v\n%s", err, output.Text())
	}
}
