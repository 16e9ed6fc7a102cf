package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"
)

type message struct {
	Level, Msg, Kind, Stage string
	Status, Rows            int
	LeftOut                 int `json:"left_out"`
}

// messagesFrom runs a command line, and fails unless all that it says is JSON.
func messagesFrom(t *testing.T, args, stdin string) (messages []message) {
	t.Helper()
	var stdout, stderr strings.Builder
	execute(t.Context(), strings.Fields("--messages json "+args), strings.NewReader(stdin), &stdout, &stderr)
	for line := range strings.Lines(stderr.String()) {
		var m message
		if err := json.Unmarshal([]byte(line), &m); err != nil {
			t.Fatalf("%s says %q: %v", args, line, err)
		}
		messages = append(messages, m)
	}
	return messages
}

func TestMessagesAsJSON(t *testing.T) {
	t.Chdir(t.TempDir())
	const config = "event: {where: 'c != \"x\"'}\ntargets: {y: {field: y, type: continuous}}\nfeatures: [{name: f, by: [c]}]\n"
	if err := os.WriteFile("c.yaml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	const backfill = "backfill -c c.yaml -i - -o -"
	for _, tc := range []struct {
		args string
		want message // its Msg is a part
	}{
		{backfill, message{Level: "INFO", Msg: "progress", Stage: "encoding"}},
		{backfill, message{Level: "WARN", Msg: "c.yaml:3"}},
		{backfill, message{Level: "WARN", Msg: "two spellings", Kind: "split_category"}},
		{backfill, message{Level: "INFO", Msg: "Encoded 2 rows", Rows: 2, LeftOut: 1}},
		{backfill + " --strict --log-level error", message{Level: "ERROR", Msg: "--strict", Status: 1}},
		{backfill + " --nonsense", message{Level: "ERROR", Msg: "unknown flag", Status: 2}},
		{backfill + " --nonsense", message{Level: "INFO", Msg: "See 'streamenc backfill --help'."}},
	} {
		got := messagesFrom(t, tc.args, "c,y\n1,1\n1.0,0\nx,0\n")
		found := slices.ContainsFunc(got, func(m message) bool {
			hasText := strings.Contains(m.Msg, tc.want.Msg)
			m.Msg = tc.want.Msg
			return hasText && m == tc.want
		})
		if !found {
			t.Errorf("%s says %+v, without %+v", tc.args, got, tc.want)
		}
	}
}

func TestFieldsListsWhatAConfigUses(t *testing.T) {
	t.Chdir(t.TempDir())
	const config = `
event: {time: at, id: id}
fields: {big: amount > 100}
targets:
  fraud: {labels: {id: payment, time: reported, value: 1, default: 0, horizon: 1d}}
features:
  - {name: risk, by: [shop.id, big], window: [1h, 1d]}
`
	if err := os.WriteFile("c.yaml", []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	var got []string
	for line := range strings.Lines(outputOf(t, "fields", "-c", "c.yaml")) {
		got = append(got, strings.Join(strings.Fields(line), " "))
	}
	slices.Sort(got)
	want := []string{
		"FIELD USE RECORDS", "amount read events", "at read events", "big derived events", "id read events",
		"payment read labels of fraud", "reported read labels of fraud", "risk_1d added events", "risk_1h added events", "shop.id read events",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
