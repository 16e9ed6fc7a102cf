package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// liveAlone is the live config with no registry.
var liveAlone = strings.Replace(live, "  schema_registry: ${REGISTRY}\n", "", 1)

// Tailed returns the features named in like, as tail prints them for each event of a topic.
func (s *scene) Tailed(config, topic string, like values) values {
	s.t.Helper()
	all := values{}
	for line := range strings.Lines(s.MustRun("tail", "-c", config, "--topic", topic, "--until-end").Stdout()) {
		var fields map[string]any
		s.Must(json.Unmarshal([]byte(line), &fields))
		id := fmt.Sprint(fields["id"])
		if all[id] != nil || like[id] == nil {
			s.t.Fatalf("this came out twice, or should not have come out: %s", line)
		}
		all[id] = map[string]float64{}
		for name := range like[id] {
			if value, ok := fields[name].(float64); ok {
				all[id][name] = value
			}
		}
	}
	return all
}

// WantEqual checks that two ways have given every event the very same features.
func (s *scene) WantEqual(got, want values) {
	s.t.Helper()
	for id := range want {
		if !maps.Equal(got[id], want[id]) {
			s.t.Fatalf("event %s has %v, want %v", id, got[id], want[id])
		}
	}
	if len(got) != len(want) || len(want) == 0 {
		s.t.Fatalf("%d events came out, want %d", len(got), len(want))
	}
}

const paymentProto = `syntax = "proto3";
message Payment { string id = 1; int64 at = 2; string merchant = 3; string card = 4; double amount = 5; bool declined = 6; }`

func TestEveryCommandFollowsTheFormat(t *testing.T) {
	t.Parallel()
	const language = `  - {name: large_spend, kind: avg, field: cents, by: [card], where: amount > 20, empty: -1, output: false}
  - {name: against_large, expr: cents - large_spend}
fields: {cents: amount * 100}`
	for name, tc := range map[string]struct {
		kafka, labels string
		publish       []string
		// starts is how an output value begins.
		starts string
	}{
		"plain JSON":                  {kafka: liveAlone + "  format: json", starts: `{"id":`},
		"JSON Schema and Avro labels": {kafka: live + "  format: json", labels: "format: avro, ", publish: []string{"--new-schema"}, starts: "\x00"},
		"Avro and JSON labels":        {kafka: live, labels: "format: json, ", starts: "\x00"},
		"Protobuf":                    {kafka: live + "  format: protobuf", starts: "\x00"},
		"a .proto file":               {kafka: liveAlone + "  format: protobuf\n  schema_file: payment.proto", labels: "format: json, ", starts: "\x0a"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			config := s.Config(strings.Replace(streamFeatures, "labels: {", "labels: {"+tc.labels, 1) + language + tc.kafka)
			s.Write("payment.proto", paymentProto)
			all := makePast(5, 600)
			want := s.Backfill(config, all.payments, all.chargebacks)
			s.MustRun(append([]string{"publish", "-c", config, "-i", "payments.csv", "--key", "card", "--partitions", "3"}, tc.publish...)...)
			s.MustRun("publish", "-c", config, "-i", "chargebacks.csv", "--topic", s.Labels())
			s.MustRun("check", "-c", config)
			s.MustRun("run", "-c", config, "--until-end")
			if first := s.Read(s.Output)[0].Value; !strings.HasPrefix(string(first), tc.starts) {
				t.Errorf("the output is %q", first)
			}
			s.WantEqual(s.Tailed(config, s.Output, want), want)
			s.MustRun("verify", "-c", config).WantVerifiedEvents(len(want))
			s.WantEqual(s.Values(paymentFields, "replay", "-c", config), want)
			s.MustRun("replay", "-c", config, "--topic", s.Name+"-again")
			s.WantEqual(s.Tailed(config, s.Name+"-again", want), want)
		})
	}
}

const countJSONCards = `
event: {time: at, time_unit: s}
features: [{name: seen, kind: count, by: [card]}, {name: gap, kind: since_last, by: [card]}]`

// ProduceText sends each value to the input.
func (s *scene) ProduceText(values ...string) {
	for _, value := range values {
		s.Produce(&kgo.Record{Topic: s.Input, Value: []byte(value)})
	}
}

func TestAJSONTopicKeepsItsBytesAndLosesNoBadRecord(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	s.ProduceText(`{"at": 1, "card": 7, "price": 1.50}`, `{"at": 2, "card": "7"`, `{"at": 3, "card": 7.0, "seen": "before"}`, `{"at": 4}`, `{"card": "7", "at": 5}`)
	config := s.Config(countJSONCards + live + "  format: json\n" + serving)
	run := s.Start("run", "-c", config)
	output := s.WaitForOutput(3)
	for i, want := range []string{
		`{"at": 1, "card": 7, "price": 1.50,"seen":0.0,"gap":null,"streamenc_as_of":"1970-01-01T00:00:01Z","streamenc_late":false}`,
		`{"at": 4,"seen":0.0,"gap":null,"streamenc_as_of":"1970-01-01T00:00:04Z","streamenc_late":false}`,
		`{"card": "7", "at": 5,"seen":1.0,"gap":4.0,"streamenc_as_of":"1970-01-01T00:00:05Z","streamenc_late":false}`,
	} {
		if string(output[i].Value) != want {
			t.Errorf("output %d is\n%s, want\n%s", i, output[i].Value, want)
		}
	}
	api := run.API()
	api.Want(encodePath, `{"at": 6}`, http.StatusOK, `"seen":1`)
	api.Want(encodePath, `{"Card": 7}`, http.StatusBadRequest, "it has Card")
	run.Stop()

	letters := s.MustRun("tail", "-c", config, "--topic", s.Rejected, "--until-end").Stdout()
	for _, want := range []string{"expected a comma", `already has a field \"seen\"`, `"value":{"at":3,`} {
		if !strings.Contains(letters, want) {
			t.Errorf("the dead letters lack %s:\n%s", want, letters)
		}
	}
	s.Run(2, "run", "-c", s.Config(countJSONCards+live), "--until-end").WantLog("has been read as json")

	renamed := s.Config(strings.Replace(countJSONCards, "name: seen", "name: count", 1) + live + "  format: json\n")
	s.MustRun("redrive", "-c", renamed)
	s.MustRun("run", "-c", renamed, "--until-end")
	if last := s.WaitForOutput(4)[3].Value; !strings.Contains(string(last), `"seen": "before","count":`) {
		t.Errorf("the redriven record became %s", last)
	}
	s.MustRun("verify", "-c", renamed).WantVerifiedEvents(4)
}

func TestAFieldThatNoJSONRecordHasIsNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	s.ProduceText(`{"at": 1, "Card": 7}`, `{"at": 2, "Card": 7}`)
	config := s.Config(countJSONCards + live + "  format: json\n")
	const warning = "has the field card, so it is missing in all (2 records, such as one that has Card)"
	if said := s.MustRun("check", "-c", config).Stdout(); !strings.Contains(said, warning) {
		t.Errorf("check said\n%s", said)
	}
	s.MustRun("run", "-c", config, "--until-end").WantLog(warning)
}

func TestPublishSpellsJSONKeysAsTheConfigDoes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(countJSONCards + liveAlone + "  format: json\n  on_missing_field: missing\n")
	s.MustRun("publish", "-c", config, "-i", s.Write("uses.csv", "AT,Card,Note\n1,007,\n"))
	if got := string(s.Read(s.Input)[0].Value); got != `{"at":1,"card":"007","Note":null}` {
		t.Errorf("publish wrote %s", got)
	}
}

func TestAProtobufFieldNumberIsNeverReused(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	s.Write("use.proto", `syntax = "proto3"; message Use { int64 at = 1; int32 card = 2; }`)
	s.ProduceText("\x08\x01", "\x08\x02\x10\x00")
	with := func(feature string) string {
		return s.Config(strings.Replace(countJSONCards, "name: seen", "name: "+feature, 1) + live + "  format: protobuf\n  schema_file: use.proto\n" + serving)
	}
	// The names f17747 and f19375 give one number.
	run := s.Start("run", "-c", with("f17747"))
	s.WaitForOutput(2)
	api := run.API()
	api.Want(encodePath, `{"card": 0}`, http.StatusOK, `"f17747":2`)
	api.Want(encodePath, `{}`, http.StatusBadRequest, "as its zero")
	run.Stop()
	s.MustRun("run", "-c", with("seen"), "--until-end")
	s.Run(2, "run", "-c", with("f19375"), "--until-end").WantLog("which the output has used for f17747")
	s.MustRun("run", "-c", with("f17747"), "--until-end")
}
