package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamenc/streamenc/internal/testbed"
)

// WantFindings runs check, and looks for each pattern among its lines.
func (s *scene) WantFindings(status int, config string, patterns ...string) (printed string) {
	s.t.Helper()
	i := s.Start("check", "-c", config)
	got, err := i.Wait(patience)
	if s.Must(err); got != status {
		s.t.Errorf("check exits %d, want %d:\n%s", got, status, i.Stdout())
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(i.Stdout()) {
			s.t.Errorf("no finding matches %s in:\n%s", pattern, i.Stdout())
		}
	}
	return i.Stdout()
}

func TestCheckNeedsNoServers(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Write("payment.avsc", paymentSchema)
	const file = "kafka: {schema_file: payment.avsc}"
	s.WantFindings(0, s.Config(inlineFeatures), "note +config .*files only", "note +size +each million categories")
	s.WantFindings(0, s.Config(inlineFeatures+file), "ok +schema .*has every field")
	s.WantFindings(1, s.Config(strings.Replace(inlineFeatures, "[merchant]", "[merchnt]", 1)+file), `error +schema .*no field merchnt \(it has merchant\); correct`)
	s.Run(2, "check", "-c", s.Config("features: [{name: f, kind: count, by: [a], window: 1h}]")).WantLog("needs event.time")
	s.Run(2, "check", "-c", s.Config(inlineFeatures+"kafka: {brokers: [\""+s.Servers.Kafka+"\"]}")).WantLog("name: is missing")

	var result struct {
		OK       bool
		Findings []struct{ Level, Subject, Message string }
	}
	s.Must(json.Unmarshal([]byte(s.MustRun("check", "--json", "--rate", "1e6", "-c", s.Config(inlineFeatures+"limits: {memory: 1GiB}")).Stdout()), &result))
	if last := result.Findings[len(result.Findings)-1]; !result.OK || last.Level != "warning" || !strings.Contains(last.Message, "limits.memory") {
		t.Errorf("a million events a second in a 5 minute window give %+v", result)
	}
}

func TestCheckEstimatesTheStateThatARunReaches(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config("event: {time: at, time_unit: ms, id: id, dedupe: 1h}\nfeatures: [{name: n, kind: count, by: [merchant], window: 1h}]" + live)
	s.CreateTopic(s.Input, 2)
	s.Produce(s.PaymentRecords(makePayments(3, 20_000))...)
	kilobytes := func(pattern string) float64 {
		match := regexp.MustCompile(pattern + ` ([\d.]+) ([kM])B`).FindStringSubmatch(s.WantFindings(0, config, ".*"+pattern))
		if match == nil {
			t.FailNow()
		}
		size, err := strconv.ParseFloat(match[1], 64)
		s.Must(err)
		return size * map[string]float64{"k": 1, "M": 1000}[match[2]]
	}
	estimated := kilobytes(`newest records\).* settle at about`)
	s.MustRun("run", "-c", config, "--until-end")
	if reached := kilobytes("the state is now"); math.Abs(estimated/reached-1) > 0.3 {
		t.Errorf("estimated %v kB, and reached %v kB", estimated, reached)
	}
}

func TestCheckFindsWhatWouldGoWrongAndChangesNothing(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(streamFeatures + live)
	s.WantFindings(1, config, "error +topic "+s.Input+" .*does not exist; ", "error +topic "+s.Labels())

	s.CreateTopic(s.Input, 2, "retention.ms=300000")
	s.CreateTopic(s.Labels(), 1, "cleanup.policy=compact")
	s.WantFindings(0, config, "warning +topic "+s.Input+` .*keeps 5m, less than .*\(10m\).*only copy`,
		"warning +topic "+s.Labels()+" .*compacted", "warning +schema .*unchecked", "ok +topic "+s.Output+" +the run will create it")

	s.Produce(s.PaymentRecords(makePayments(1, 50))...)
	s.Produce(s.ChargebackRecords([]chargeback{{"p1", dawn, 1}, {"p2", dawn, 7}})...)
	s.WantFindings(0, config, "ok +schema .*Payment", "ok +schema .*Chargeback", `warning +records +1 of the newest 52 .*field "fraud"`, "ok +state .*is new")
	misspelt := strings.Replace(streamFeatures, "[merchant]", "[merchnt]", 1) + live
	s.WantFindings(1, s.Config(misspelt), "error +schema .*no field merchnt")
	s.WantFindings(1, s.Config(misspelt+"  on_missing_field: reject"), "warning +schema .*will be rejected", "error +records +all of the newest 50")
	s.WantFindings(0, s.Config(misspelt+"  on_missing_field: missing"), "warning +schema .*count as missing")
	s.WantFindings(1, s.Config(streamFeatures+live+"  registry: {auto_register: false}"), "error +output schema .*register this")

	topics, err := kadm.NewClient(s.Client()).ListTopics(s.Context())
	s.Must(err)
	subjects, err := s.Registry().Subjects(s.Context())
	if s.Must(err); topics.Has(s.Output) || topics.Has(s.Journal) || topics.Has(s.Rejected) || slices.Contains(subjects, s.Output+"-value") {
		t.Errorf("check has made a topic or a subject")
	}

	s.CreateTopic(s.Journal, 2, "cleanup.policy=compact,delete", "retention.ms=86400000")
	s.WantFindings(1, config, "error +topic "+s.Journal+" .*compacted", "warning +topic "+s.Journal+" .*keeps only 1d", "error +topic "+s.Journal+" .*2 partitions")
}

func TestCheckTriesATakeoverWithoutFencingTheOwner(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(inlineFeatures + live)
	payments := makePayments(2, 200)
	s.CreateTopic(s.Input, 2)
	s.Produce(s.PaymentRecords(payments[:100])...)
	owner := s.Start("run", "-c", config)
	s.WaitForOutput(100)
	s.Eventually("a checkpoint", func() bool { return s.Status(config).Shards[0].Checkpoint != nil })

	s.WantFindings(0, s.Config(strings.Replace(inlineFeatures, "smoothing: 5", "smoothing: 50", 1)+live), "ok +state +this config can take over")
	wider := s.Config(inlineFeatures + "  - {name: by_id, kind: count, by: [id]}" + live)
	s.WantFindings(1, wider, "error +state .*by_id needs totals.*start_empty")
	s.MustRun("replay", "-c", wider, "-o", "replayed.csv", "--snapshot", "seed")
	if got := s.MustRun("check", "-c", wider, "--seed", "seed").Stdout(); !strings.Contains(got, "from the seed") {
		t.Errorf("with a seed:\n%s", got)
	}

	s.Produce(s.PaymentRecords(payments[100:])...)
	s.WaitForOutput(200)
	if owner.Stop(); strings.Contains(owner.Stderr(), "recovering") {
		t.Error("the owner was disturbed")
	}
	s.Env["REDIS"] = strings.TrimSuffix(s.Servers.Redis, "/0") + "/1"
	s.WantFindings(0, config, "warning +state +no checkpoint is saved.* 200 events again")
}

func TestCheckAndStatusSayWhichServerIsAway(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(inlineFeatures + live)
	s.CreateTopic(s.Input, 1)
	s.Run(1, "status", "-c", config).WantLog("has not run")
	s.Produce(s.PaymentRecords(makePayments(1, 5))...)
	s.MustRun("run", "-c", config, "--until-end")
	away, err := testbed.FreeAddr()
	s.Must(err)
	s.Env["REGISTRY"], s.Env["REDIS"] = "http://"+away, "redis://"+away
	s.WantFindings(1, config, "error +redis .*redis.url", "error +kafka .*kafka.schema_registry")
	status := s.Run(1, "status", "-c", config)
	if status.WantLog("redis.url"); !strings.Contains(status.Stdout(), "2024-03-01T") {
		t.Errorf("with only Kafka, status prints:\n%s", status.Stdout())
	}
}

type pipelineStatus struct {
	Shards []struct {
		Owner  *struct{ Host string }
		Lag    int
		Clock  time.Time
		Recent struct {
			Encoded       int
			Rejected      map[string]int
			LateShare     float64 `json:"late_share"`
			RejectedShare float64 `json:"rejected_share"`
		}
		Checkpoint *checkpointStatus
	}
	Standbys []any
}

type checkpointStatus struct {
	StepsBehind int `json:"steps_behind"`
	Bytes       int64
	Files       int
}

// Status runs the command of that name.
func (s *scene) Status(config string) (status pipelineStatus) {
	s.t.Helper()
	s.Must(json.Unmarshal([]byte(s.MustRun("status", "-c", config, "--json").Stdout()), &status))
	return status
}

func TestStatusCountsFromTheJournal(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(inlineFeatures + live)
	s.CreateTopic(s.Input, 1)
	// Of ten records, two are tombstones and two of the others late.
	var payments []payment
	for _, second := range []int64{1, 2, 3, 4, 5, 6, 9, 7, 8, 0} {
		payments = append(payments, payment{at: dawn + 1000*second})
	}
	records := s.PaymentRecords(payments)
	records[0].Value, records[9].Value = nil, nil
	for _, part := range [][2]int{{0, 7}, {7, 10}} {
		s.Produce(records[part[0]:part[1]]...)
		s.MustRun("run", "-c", config, "--until-end")
	}
	s.Produce(s.PaymentRecords(payments[:3])...)

	got := s.Status(config).Shards[0]
	// The last commit's marker may land after its reply.
	s.Eventually("the last step", func() bool { got = s.Status(config).Shards[0]; return got.Recent.Encoded == 8 })
	if r := got.Recent; got.Owner != nil || got.Lag != 3 || got.Clock.UnixMilli() != dawn+9000 || got.Checkpoint.StepsBehind != 0 ||
		r.LateShare != 0.25 || r.RejectedShare != 0.2 || !maps.Equal(r.Rejected, map[string]int{"tombstone": 2}) {
		t.Errorf("got %+v", got)
	}
	table := s.MustRun("status", "-c", config).Stdout()
	if !regexp.MustCompile(`0 +none +3 +0 +2024-03-01T00:00:09Z .* 8 +25% +20%, 2 tombstone .*up to date`).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
}

type explained struct {
	Name, Arithmetic         string
	Value, Count, Sum, Prior float64
}

// Explain runs the command of that name, and returns its features by name.
func (s *scene) Explain(args ...string) map[string]explained {
	s.t.Helper()
	var result struct{ Features []explained }
	s.Must(json.Unmarshal([]byte(s.MustRun(append([]string{"explain", "--json"}, args...)...).Stdout()), &result))
	byName := map[string]explained{}
	for _, f := range result.Features {
		byName[f.Name] = f
	}
	return byName
}

func TestExplainShowsTheArithmetic(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const features = `
event: {time: at, time_unit: ms}
targets: {declined: {field: declined}}
features:
  - {name: risk, by: [merchant], smoothing: %d}
  - {name: rare, by: [merchant], prior: 0.125, min_count: 4}
  - {name: share, kind: frequency, by: [merchant]}
  - {name: evidence, kind: woe, by: [merchant]}
  - {name: card_risk, by: [card], prior: risk}
`
	config := s.Config(fmt.Sprintf(features, 5) + live)
	s.Run(1, "explain", "-c", config, "merchant=a").WantLog("run the pipeline first")
	// Merchant a has 2 declines in 3 payments, and b none in 5.
	var payments []payment
	for i, merchant := range strings.Split("aaabbbbb", "") {
		payments = append(payments, payment{merchant: merchant, at: dawn + int64(i), declined: i < 2})
	}
	s.CreateTopic(s.Input, 1)
	s.Produce(s.PaymentRecords(payments)...)
	s.MustRun("run", "-c", config, "--until-end")

	want := map[string]explained{
		"risk":     {"risk", "(2 + 5 * 0.25) / (3 + 5)", 3.25 / 8, 3, 2, 0.25},
		"rare":     {"rare", "the prior, as the count is below min_count 4", 0.125, 3, 2, 0.125},
		"share":    {"share", "3 / 8", 0.375, 3, 3, 0},
		"evidence": {"evidence", "ln(((2 + 1) / (2 + 2)) / ((1 + 1) / (6 + 2)))", math.Log(3), 3, 2, 0},
	}
	if got := s.Explain("-c", config, "merchant=a"); !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	table := s.MustRun("explain", "-c", config, "merchant=a", "card=new")
	if !regexp.MustCompile(`card_risk +0.40625 +0 +0 +0.40625 \(risk\) +the prior, as the count is 0`).MatchString(table.Stdout()) {
		t.Errorf("the table is:\n%s", table.Stdout())
	}
	// Another smoothing can be tried on a snapshot, with no server.
	s.MustRun("snapshot", "-c", config, "-o", "saved")
	if got := s.Explain("-c", s.Config(fmt.Sprintf(features, 1)), "--snapshot", "saved", "merchant=a")["risk"].Value; got != 2.25/4 {
		t.Errorf("with smoothing 1 the risk is %v", got)
	}
	s.Run(2, "explain", "-c", config, "merchnt=a").WantLog("did you mean merchant?")
	s.Run(2, "explain", "-c", config, "merchant").WantLog("FIELD=VALUE")
	s.Run(2, "explain", "-c", config, "card=a").WantLog("no feature has all of its fields")
}

func TestCheckReadsRedisSettingsAndRights(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	server, err := testbed.StartRedis(testbed.RedisOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	s.Env["REDIS"] = "redis://" + server.Addr
	admin := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer admin.Close()
	s.Must(admin.Do(s.Context(), "config", "set", "maxmemory-policy", "allkeys-lru", "appendonly", "no").Err())
	config := s.Config(inlineFeatures + live)
	s.WantFindings(0, config, "warning +redis .*allkeys-lru.*noeviction", "warning +redis .*appendonly yes")
	s.Must(admin.Do(s.Context(), "acl", "setuser", "default", "-unlink").Err())
	s.WantFindings(1, config, "error +redis +this user may not run unlink")
}
