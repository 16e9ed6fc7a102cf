package e2e

import (
	"math"
	"strings"
	"testing"
)

// changes is a table's log, in which a deletion has no time. Only clicked rows have clicked_at.
const changes = `id,op,at,email,amount,clicked,clicked_at
a,c,2025-03-01T09:00:00Z,al@X.example,10,1,2025-03-01T09:00:30Z
a,d,,,,,
b,c,2025-03-01T09:01:00Z,bo@x.example,30,0,
b,u,2025-03-01T09:02:00Z,bo@x.example,50,0,
c,c,2025-03-01T09:03:00Z,cy@y.example,5,0,
`

const (
	changesFields = 7
	creations     = `
event: {time: at, id: id, where: 'op == "c"'}
fields: {domain: 'after(lower(email), "@")'}
features:
  - {name: spend, kind: sum, field: amount, by: [domain]}
`
)

func newChanges(t *testing.T, config string) *scene {
	s := newScene(t)
	s.MustRun("publish", "-c", s.Config(config), "-i", s.Write("changes.csv", changes))
	return s
}

func TestRecordsLeftOutAreCountedAndAreNoDeadLetters(t *testing.T) {
	t.Parallel()
	config := creations + live + "  output_key: domain\n" + serving
	s := newChanges(t, config)
	a := s.Start("run", "-c", s.Config(config)).API()
	a.Await("/metrics", "", "\nstreamenc_events_filtered_total 2\n")
	output := s.WaitForOutput(3)
	a.Want(encodePath, `{"email": "new@X.EXAMPLE"}`, 200, `{"spend":40}`)
	a.Stop()
	a.WantLog("3 events encoded (0 late), 2 records left out by event.where")
	s.WantValues(output, values{"a": {"spend": 0}, "b": {"spend": 10}, "c": {"spend": 0}}, 0)
	if key := string(output[0].Key); key != "x.example" || len(s.Read(s.Rejected)) > 0 {
		t.Errorf("the first key is %q, and there are %d dead letters", key, len(s.Read(s.Rejected)))
	}
	for _, field := range []string{"domain=x.example", "email=new@x.example"} {
		if printed := s.MustRun("explain", "-c", s.Config(config), field).Stdout(); !strings.Contains(printed, "spend    40") {
			t.Errorf("explain %s printed\n%s", field, printed)
		}
	}

	// A replay may try another where on the same records.
	updates := s.Config(strings.Replace(config, `op == "c"`, `op != "d" and amount > 20`, 1))
	printed := s.MustRun("replay", "-c", updates, "-o", "-", "--output-format", "csv").Stdout()
	if strings.Count(printed, "\n") != 3 || !strings.Contains(printed, ",30,0,,0.0,") || !strings.Contains(printed, ",50,0,,30.0,") {
		t.Errorf("the replay printed\n%s", printed)
	}
}

func TestAWhereThatKeepsNothingGetsAWarning(t *testing.T) {
	t.Parallel()
	const warning = "event.where has left out every record"
	text := strings.Replace(creations, `"c"`, `"C"`, 1) + live
	s := newChanges(t, text)
	config := s.Config(text)
	s.WantFindings(0, config, "warning +records +among the newest 5, "+warning)
	s.MustRun("run", "-c", config, "--until-end").WantLog(warning)
	s.MustRun("backfill", "-c", config, "-i", "changes.csv", "-o", "out.csv").WantLog(warning)

	filtered := creations + `  - {name: large, kind: count, by: [], where: amount > 20}
  - {name: huge, kind: count, by: [], where: amount > 40}`
	said := s.MustRun("backfill", "-c", s.Config(filtered), "-i", "changes.csv", "-o", "out.csv").Stderr()
	if !strings.Contains(said, "the where of feature huge (amount > 40) has left out every record") || strings.Contains(said, "large") {
		t.Errorf("backfill said\n%s", said)
	}
}

func TestKnownLabelsThatAreAllOneGetAWarning(t *testing.T) {
	t.Parallel()
	const clicks = `
event: {time: at, where: 'op == "c"'}
targets: {click: {field: clicked, known_at: clicked_at}}
features: [{name: rate, by: [email]}]` + live
	s := newChanges(t, clicks)
	for text, warns := range map[string]bool{clicks: true, strings.Replace(clicks, "clicked_at}", "clicked_at, default: 0}", 1): false} {
		s.Env["NAME"] += "x"
		config := s.Config(strings.Replace(text, "${NAME}-in", s.Input, 1))
		for _, command := range []string{"check", "run --until-end", "backfill -i changes.csv -o out.csv", "report -i changes.csv -o out.html"} {
			done := s.MustRun(append(strings.Fields(command), "-c", config)...)
			said := done.Stdout() + done.Stderr()
			if strings.Contains(said, "every known label of target click is 1") != warns || strings.Contains(said, "default: 0") != warns {
				t.Errorf("%s, which should warn (%v), said\n%s", command, warns, said)
			}
		}
	}
}

func TestExpressionsCanChangeButNotWhatTotalsLearnFrom(t *testing.T) {
	t.Parallel()
	s := newChanges(t, creations+live)
	s.MustRun("run", "-c", s.Config(creations+live), "--until-end")
	for old, changed := range map[string]string{`op == "c"`: `op != "d"`, "lower(email)": "email", "[domain]": "[domain], where: amount > 5"} {
		s.Run(2, "run", "-c", s.Config(strings.Replace(creations, old, changed, 1)+live), "--until-end").WantLog("--seed")
	}
	// A list of windows is several features, but one entry of the config.
	listed := strings.Replace(creations, "  - {name: spend", "  - {name: n, kind: count, by: [], window: [1h, 1d], start_empty: true}\n  - {name: spend", 1)
	s.Run(2, "run", "-c", s.Config(strings.Replace(listed, "[domain]", "[email]", 1)+live), "--until-end").WantLog(":6: features[1]: feature spend needs")

	// The output's schema gains a field that can be null, and then that changes its meaning.
	const header = "id,op,at,email,amount,clicked,clicked_at\n"
	share := s.Config(creations + "  - {name: share, expr: amount / spend}" + live)
	s.MustRun("publish", "-c", share, "-i", s.Write("more.csv", header+"d,c,2025-03-01T10:00:00Z,d@x.example,10,0,\ne,c,2025-03-01T10:01:00Z,e@z.example,10,0,\n"))
	s.MustRun("run", "-c", share, "--until-end")
	percent := s.Config(creations + "  - {name: share, expr: 100 * amount / spend}" + live)
	s.MustRun("publish", "-c", percent, "-i", s.Write("more.csv", header+"f,c,2025-03-01T11:00:00Z,f@x.example,10,0,\n"))
	s.MustRun("run", "-c", percent, "--until-end")
	s.WantValues(s.Read(s.Output)[3:], values{"d": {"share": 0.25}, "e": {"share": math.NaN()}, "f": {"share": 20}}, 0)
	s.MustRun("verify", "-c", percent).WantVerifiedEvents(6)

	nullable := strings.Replace(creations, "kind: sum", "kind: avg, start_empty: true", 1)
	s.WantFindings(0, s.Config(nullable+live), "warning +output schema +this config lets spend be null")
}

func TestTailPrintsNullsAndNoHiddenFeature(t *testing.T) {
	t.Parallel()
	const features = creations + `  - {name: largest, kind: max, field: amount, by: [domain], output: false}
  - {name: ratio, expr: amount / largest}`
	s := newScene(t)
	schema := s.Write("change.avsc", `{"type": "record", "name": "Change", "fields": [{"name": "id", "type": "string"}, {"name": "op", "type": "string"},
		{"name": "at", "type": "string"}, {"name": "email", "type": "string"}, {"name": "amount", "type": "long"}]}`)
	// With no registry, tail must work out the output's schema for itself.
	config := s.Config(features + strings.Replace(live, "schema_registry: ${REGISTRY}", "schema_file: "+schema, 1))
	s.MustRun("publish", "-c", config, "-i", s.Write("in.csv", "id,op,at,email,amount\na,c,2025-03-01,a@x,10\nb,c,2025-03-02,b@x,30\n"))
	s.MustRun("run", "-c", config, "--until-end")
	printed := s.MustRun("tail", "-c", config, "--until-end").Stdout()
	if !strings.Contains(printed, `"amount":10,"spend":0,"ratio":null,`) || !strings.Contains(printed, `"amount":30,"spend":10,"ratio":3,`) {
		t.Errorf("tail printed\n%s", printed)
	}
	// A maximum has no sum, and an expression has no totals at all.
	printed = s.MustRun("explain", "-c", config, "domain=x", "amount=15").Stdout()
	if !strings.Contains(strings.Join(strings.Fields(printed), " "), "(largest) 30 2 - - the largest value ratio 0.5 - - - amount / largest") {
		t.Errorf("explain printed\n%s", printed)
	}
}

func TestShardsReadByTheFieldThatTheyArePartitionedBy(t *testing.T) {
	t.Parallel()
	const sharded = `
event: {time: at, id: id, where: 'op == "c"'}
fields: {domain: 'after(lower(email), "@")'}
shards: 2
partitioned_by: domain
features:
  - {name: usual, kind: avg, field: amount, by: [domain], output: false}
  - {name: ratio, expr: amount / usual}` + live
	s := newScene(t)
	config := s.Config(sharded)
	s.MustRun("publish", "-c", config, "-i", s.Write("changes.csv", changes), "--partitions", "4")
	s.MustRun("run", "-c", config, "--until-end")
	s.WantValues(s.Read(s.Output), values{"a": {"ratio": math.NaN()}, "b": {"ratio": 3}, "c": {"ratio": math.NaN()}}, 0)
	s.Run(2, "run", "-c", s.Config(strings.Replace(sharded, "by: [domain]", "by: [domain], read_by: [email]", 1))).WantLog("read_by")
}
