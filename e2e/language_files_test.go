package e2e

import (
	"math"
	"strings"
	"testing"
)

func TestAFieldThatDoesNotFitTheInputIsShownInTheConfig(t *testing.T) {
	t.Parallel()
	s := newChanges(t, creations+live)
	s.MustRun("backfill", "-c", s.Config("features: [{name: n, kind: count, by: []}]"), "-i", "changes.csv", "-o", "changes.jsonl")
	for mistaken, want := range map[string][]string{
		strings.Replace(creations, "lower(email)", "lower(emial)", 1):        {":3:31: fields.domain: ", "email"},
		strings.Replace(creations, "{domain: ", "{clicked: op, domain: ", 1): {":3:10: fields.clicked: ", "rename the derived one"},
	} {
		config := s.Config(mistaken + live)
		for _, command := range []string{"backfill -i changes.csv -o out.csv", "backfill -i changes.jsonl -o out.csv", "run --until-end"} {
			done := s.Run(2, append(strings.Fields(command), "-c", config)...)
			done.WantLog(want[0])
			done.WantLog(want[1])
		}
		s.WantFindings(1, config, "error +schema +.*"+want[0])
	}
}

func TestCheckSizesTheWindowAndTheValuesOfADistinct(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config("event: {time: at}\nfeatures: [{name: cards, kind: distinct, field: card, by: [ip], window: 1d}]")
	// A day at 1,000 events a second, at 30 to 50 bytes each.
	s.WantFindings(0, config, `note +size +at 1000 events/s .* settle at about [234][.\d]* GB`, `note +size +cards also keeps .* \d\d[.\d]* MB a million`)
}

func TestASmoothedMeanOfAmountsGetsAWarning(t *testing.T) {
	t.Parallel()
	const warning = "write kind: avg"
	const means = `
event: {time: at, where: 'op == "c"'}
targets: {paid: {field: amount, type: continuous}}
features: [{name: usual, by: [email]}]` + live
	s := newChanges(t, means)
	config := s.Config(means)
	s.WantFindings(0, config, "warning +config +.*"+warning)
	for _, command := range []string{"run --until-end", "backfill -i changes.csv -o out.csv", "report -i changes.csv -o out.html"} {
		s.MustRun(append(strings.Fields(command), "-c", config)...).WantLog(warning)
	}
}

func TestFitTakesExpressionsAndRefusesWhatNeedsAnOrder(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	input := s.Write("changes.csv", changes)
	const fitted = `
event: {where: 'op == "c"'}
fields: {domain: 'after(lower(email), "@")'}
targets: {click: {field: clicked}}
features:
  - {name: large, kind: count, by: [domain], where: amount >= 10, output: false}
  - {name: each, expr: amount / large}
`
	want := values{"a": {"each": 5}, "b": {"each": 15}, "c": {"each": math.NaN()}}
	s.WantSame("fit", s.Values(changesFields, "fit", "-c", s.Config(fitted), "-i", input, "--scheme", "full", "--model", "model.json"), want)
	s.WantSame("transform", s.Values(changesFields, "transform", "--model", "model.json", "-i", input), want)

	for keys, key := range map[string]string{"kind: avg": "kind", "kind: sum, field: amount": "field", "kind: count, offset: 1d": "offset", "kind: count, ties: seen": "ties"} {
		done := s.Run(2, "fit", "-c", s.Config(fitted+"  - {name: more, by: [domain], "+keys+"}"), "-i", input, "-o", "out.csv")
		done.WantLog(":8: features[2]." + key + ": ")
		done.WantLog("backfill")
	}
}
