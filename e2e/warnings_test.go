package e2e

import (
	"slices"
	"strings"
	"testing"
)

// warnsOfAFault reports whether a log has any warning but those of unmatched labels, which every generated past has.
func warnsOfAFault(log string) bool {
	return slices.ContainsFunc(strings.Split(log, "\n"), func(line string) bool {
		return strings.Contains(line, "WARN") && !strings.Contains(line, " kind=label_")
	})
}

func TestATopicThatSpellsOtherwiseThanItsSeedIsSaidEverywhere(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(streamFeatures + serving + live)
	s.CreateTopic(s.Input, 1)
	s.CreateTopic(s.Labels(), 1)
	seed := s.Seed(config, past{payments: []payment{{id: "101.0", at: dawn, merchant: "m", card: "7.0"}}}, 1)
	s.MustRun("run", "-c", config, "--seed", seed, "--until-end")

	s.Publish(past{chargebacks: []chargeback{{"101", dawn + 61_000, 1}}})
	s.WantFindings(0, config, `warning +state .*labels of target fraud spell their ids otherwise.*"101.0" at an open event of the seed`)
	s.Publish(past{payments: []payment{{id: "p", at: dawn + 70_000, merchant: "m", card: "7"}}})
	s.WantFindings(0, config, `warning +state .*field card has two spellings.*"7.0" in the seed`)

	run := s.Start("run", "-c", config)
	run.WantMetrics(`warnings_total\{.*kind="split_category".*\} 1$`, `warnings_total\{.*kind="split_id".*\} 1$`,
		`warnings_total\{.*kind="label_unknown_id".*\} 1$`, `warnings_total\{.*kind="time_1970".*\} 0$`)
	run.WantLog("with a new seed\" kind=split_category")
	run.Stop()
}

func TestALeakInTheReleasesJournalIsRepeatedAndThenEnds(t *testing.T) {
	release := releaseBinary(t)
	t.Parallel()
	s := newScene(t)
	config := s.Config("event: {time: at}\ntargets: {y: {field: y, known_at: known}}\nfeatures: [{name: sum, kind: sum, by: [c]}]\n" + live)
	s.CreateTopic(s.Input, 1)
	encode := func(program, rows string) instance {
		s.Binary = program
		s.MustRun("publish", "-c", config, "-i", s.Write("in.csv", "at,c,y,known\n"+rows))
		return s.MustRun("run", "-c", config, "--until-end")
	}
	encode(release, "2024-03-01,a,1,1970-01-01\n2024-03-02,a,0,2024-03-09\n")
	encode(binary, "2024-03-03,a,1,1970-01-01\n2024-03-04,a,0,2024-03-09\n").WantLog("kind=early_known_at")
	s.WantColumn("sum", "0 1 1 1")
	s.MustRun("verify", "-c", config).WantVerifiedEvents(4)
}
