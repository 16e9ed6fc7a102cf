package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/testbed"
)

// peerPython has the packages of peer/requirements.txt; make e2e installs them.
const peerPython = "../.cache/peer/bin/python"

func TestAnotherClientWritesTheInputAndReadsTheOutput(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	s := newScene(t)
	peer := func(command, topic string) string {
		var said strings.Builder
		cmd := exec.CommandContext(s.Context(), peerPython, "peer/peer.py", command, s.Servers.Kafka, s.Servers.Registry, topic)
		cmd.Stderr = &said
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("peer.py %s: %v\n%s", command, err, &said)
		}
		return string(printed)
	}
	s.CreateTopic(s.Input, 3)
	run := s.Start("run", "-c", s.Config(`
event: {time: at}
targets: {declined: {field: declined}, amount: {field: amount, type: continuous}}
features:
  - {name: risk, by: [merchant.id], of: declined, smoothing: 1, prior: 0.5}
  - {name: spend, kind: sum, by: [merchant.id], of: amount}`+live))
	peer("write", s.Input)
	s.WaitForOutput(4)
	run.Stop()

	got := slices.Sorted(strings.Lines(peer("read", s.Output)))
	line := func(second, fields string) string {
		at := `"2024-03-01 00:00:0` + second + `+00:00"`
		return `{"at": ` + at + ", " + fields + `, "streamenc_as_of": ` + at + `, "streamenc_late": false}` + "\n"
	}
	want := []string{
		line("0", `"merchant": {"id": "café"}, "amount": "10.25", "declined": true, "risk": 0.5, "spend": 0.0`),
		line("1", `"merchant": {"id": null}, "amount": "3.00", "declined": false, "risk": 0.5, "spend": 0.0`),
		line("2", `"merchant": {"id": "café"}, "amount": "0.50", "declined": null, "risk": 0.75, "spend": 10.25`),
		line("3", `"merchant": {"id": "café"}, "amount": "7.00", "declined": false, "risk": 0.75, "spend": 10.75`),
	}
	if !slices.Equal(got, want) {
		t.Errorf("the other client read\n%s\nwant\n%s", got, want)
	}
}
