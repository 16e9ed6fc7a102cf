package e2e

import (
	"strings"
	"testing"
)

func TestTheDemoPrintsWhatTheREADMEShows(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	printed := s.MustRun("demo").Stdout()
	if !strings.Contains(printed, "verify recomputed all 20000") || !strings.Contains(s.Text("../README.md"), "```text\n"+printed+"```") {
		t.Errorf("the README does not show the demo's output, which is:\n%s", printed)
	}
}

func TestTheDemoRunsAConfigOnItsOwnServers(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	payments := []payment{{id: "a", merchant: "m", card: "c", at: dawn}, {id: "b", merchant: "m", card: "c", at: dawn + 2000}}
	config := s.Config(streamFeatures + live)
	printed := s.MustRun("demo", "-c", config, "-i", s.PaymentsFile(payments), "--labels", s.ChargebacksFile([]chargeback{{"a", dawn + 1000, 1}})).Stdout()
	if words := strings.Join(strings.Fields(printed), " "); !strings.Contains(words, "m c 0.5 0.5 0 m c 1 1 1 2 events and 1 labels went in") {
		t.Errorf("the demo printed:\n%s", printed)
	}
	if len(s.Read(s.Input))+len(s.Read(s.Journal)) > 0 {
		t.Error("the demo wrote to the servers that the config names")
	}
}
