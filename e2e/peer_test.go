package e2e

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/internal/testbed"
)

// peerPython has the packages of peer/requirements.txt; make e2e installs them.
const peerPython = "../.cache/peer/bin/python"

// peerReads is the output in each format. Protobuf leaves out the input's zeros, but never a feature's.
const peerReads = `{"at": "2024-03-01 00:00:00+00:00", "merchant": {"id": "café"}, "amount": "10.25", "declined": true, "channel": "TILL", "risk": 0.5, "spend": 0.0, "at_tills": 0.0, "streamenc_as_of": "2024-03-01 00:00:00+00:00", "streamenc_late": false}
{"at": "2024-03-01 00:00:01+00:00", "merchant": {"id": null}, "amount": "3.00", "declined": false, "channel": "WEB", "risk": 0.5, "spend": 0.0, "at_tills": 1.0, "streamenc_as_of": "2024-03-01 00:00:01+00:00", "streamenc_late": false}
{"at": "2024-03-01 00:00:02+00:00", "merchant": {"id": "café"}, "amount": "0.00", "declined": null, "channel": "TILL", "risk": 0.75, "spend": 10.25, "at_tills": 1.0, "streamenc_as_of": "2024-03-01 00:00:02+00:00", "streamenc_late": false}
{"at": "2024-03-01 00:00:03+00:00", "merchant": {"id": "café"}, "amount": "7.00", "declined": false, "channel": "TILL", "risk": 0.75, "spend": 5.125, "at_tills": 2.0, "streamenc_as_of": "2024-03-01 00:00:03+00:00", "streamenc_late": false}
{"at": "2024-03-01T00:00:00+00:00", "merchant": {"id": "café"}, "amount": 10.25, "declined": true, "channel": "TILL", "risk": 0.5, "spend": 0.0, "at_tills": 0.0, "streamenc_as_of": "2024-03-01T00:00:00Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:01+00:00", "merchant": {"id": null}, "amount": 3.0, "declined": false, "channel": "WEB", "risk": 0.5, "spend": 0.0, "at_tills": 1.0, "streamenc_as_of": "2024-03-01T00:00:01Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:02+00:00", "merchant": {"id": "café"}, "amount": 0.0, "declined": null, "channel": "TILL", "risk": 0.75, "spend": 10.25, "at_tills": 1.0, "streamenc_as_of": "2024-03-01T00:00:02Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:03+00:00", "merchant": {"id": "café"}, "amount": 7.0, "declined": false, "channel": "TILL", "risk": 0.75, "spend": 5.125, "at_tills": 2.0, "streamenc_as_of": "2024-03-01T00:00:03Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:00Z", "merchant": {"id": "café"}, "amount": 10.25, "declined": true, "risk": 0.5, "spend": 0.0, "at_tills": 0.0, "streamenc_as_of": "2024-03-01T00:00:00Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:01Z", "merchant": {}, "amount": 3.0, "declined": false, "channel": "WEB", "risk": 0.5, "spend": 0.0, "at_tills": 1.0, "streamenc_as_of": "2024-03-01T00:00:01Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:02Z", "merchant": {"id": "café"}, "risk": 0.75, "spend": 10.25, "at_tills": 1.0, "streamenc_as_of": "2024-03-01T00:00:02Z", "streamenc_late": false}
{"at": "2024-03-01T00:00:03Z", "merchant": {"id": "café"}, "amount": 7.0, "declined": false, "risk": 0.75, "spend": 5.125, "at_tills": 2.0, "streamenc_as_of": "2024-03-01T00:00:03Z", "streamenc_late": false}
`

func TestAnotherClientWritesTheInputAndReadsTheOutput(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	peer := func(command string, topics []string) string {
		var said strings.Builder
		cmd := exec.CommandContext(t.Context(), peerPython, append([]string{"-B", "peer/peer.py", command, shared.Kafka, shared.Registry}, topics...)...)
		cmd.Stderr = &said
		printed, err := cmd.Output()
		if err != nil {
			t.Fatalf("peer.py %s: %v\n%s", command, err, &said)
		}
		return string(printed)
	}
	var inputs, outputs []string
	scenes := map[string]*scene{}
	for _, format := range []string{"avro", "json", "protobuf"} {
		s := newScene(t)
		s.CreateTopic(s.Input, 3)
		scenes[format] = s
		inputs = append(inputs, format+"="+s.Input)
		outputs = append(outputs, format+"="+s.Output)
	}
	peer("write", inputs)
	for format, s := range scenes {
		s.MustRun("run", "--until-end", "-c", s.Config(`
event: {time: at}
targets: {declined: {field: declined}, amount: {field: amount, type: continuous}}
features:
  - {name: risk, by: [merchant.id], of: declined, smoothing: 1, prior: 0.5}
  - {name: spend, by: [merchant.id], of: amount, smoothing: 0, prior: 0}
  - {name: at_tills, kind: count, by: [], where: 'channel == "TILL"'}`+live+"  format: "+format))
	}
	if got := peer("read", outputs); got != peerReads {
		t.Errorf("the other client read\n%s\nwant\n%s", got, peerReads)
	}
}
