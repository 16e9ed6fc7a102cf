package e2e

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

// monitor is a Prometheus with the config and the rules of deploy/prometheus.
type monitor struct {
	*testbed.Prometheus
	scene *scene
}

func (s *scene) StartMonitor(owner, standby string) monitor {
	s.t.Helper()
	config := s.Text("../deploy/prometheus/prometheus.yml")
	config = regexp.MustCompile(`_interval: \w+`).ReplaceAllString(config, "_interval: 1s")
	config = regexp.MustCompile(`targets: .*`).ReplaceAllString(config, fmt.Sprintf("targets: [%q, %q]", owner, standby))
	s.Write("alerts.yml", s.Text("../deploy/prometheus/alerts.yml"))
	prometheus, err := testbed.StartPrometheus(s.Write("prometheus.yml", config))
	s.Must(err)
	s.t.Cleanup(prometheus.Close)
	return monitor{prometheus, s}
}

// Series fails the test if Prometheus refuses the expression.
func (m monitor) Series(expression string) []map[string]string {
	m.scene.t.Helper()
	series, err := m.Query(m.scene.Context(), expression)
	if err != nil {
		m.scene.t.Fatalf("%s: %v", expression, err)
	}
	return series
}

func (m monitor) Await(expression string) {
	m.scene.t.Helper()
	m.scene.Eventually(expression, func() bool { return len(m.Series(expression)) > 0 })
}

// promQuery is a panel's or an alert's. Text is the legend or the summary, in which labels are filled in.
type promQuery struct{ place, expression, text string }

func (s *scene) DashboardQueries() (queries []promQuery) {
	var dashboard struct {
		Templating struct {
			List []struct{ Name, Type, Query string }
		}
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	s.Must(json.Unmarshal([]byte(s.Text("../deploy/grafana/dashboards/streamenc.json")), &dashboard))
	for _, variable := range dashboard.Templating.List {
		if variable.Type == "query" {
			call := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).FindStringSubmatch(variable.Query)
			queries = append(queries, promQuery{"variable " + variable.Name, call[1], "{{" + call[2] + "}}"})
		}
	}
	fill := strings.NewReplacer("$job", "card-risk", "$__rate_interval", "5m").Replace
	for _, panel := range dashboard.Panels {
		if len(panel.Targets) == 0 {
			s.t.Errorf("panel %s has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			queries = append(queries, promQuery{"panel " + panel.Title, fill(target.Expr), target.LegendFormat})
		}
	}
	return queries
}

// AlertQueries returns the rules that Prometheus has loaded. Each comparison in them
// is made to keep its series, so that a healthy pipeline gives a result too.
func (m monitor) AlertQueries() (queries []promQuery) {
	var data struct {
		Groups []struct {
			Rules []struct {
				Name, Query, LastError string
				Annotations            struct{ Summary string }
			}
		}
	}
	m.scene.Must(m.Get(m.scene.Context(), "rules", &data))
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			if rule.LastError != "" {
				m.scene.t.Errorf("alert %s: %s", rule.Name, rule.LastError)
			}
			queries = append(queries, promQuery{"alert " + rule.Name, promComparison.ReplaceAllString(rule.Query, " $1 bool "), rule.Annotations.Summary})
		}
	}
	return queries
}

var (
	promComparison = regexp.MustCompile(` ([<>]=?|[=!]=) `)
	// A metric's name has an underscore, and unlike a function's, no bracket after it.
	promSelector    = regexp.MustCompile(`\b([a-z]+_\w+)(\{[^}]*\})?( ?\()?`)
	promAggregation = regexp.MustCompile(`\bby \(([^)]*)\) \(`)
	promMatching    = regexp.MustCompile(`\bon \(([^)]*)\)`)
	filledLabel     = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
)

// parts returns, for the query and for expressions within it, the labels that each must give. The
// whole would hide a mistake: `or` needs only one side, and `by` takes a label that is not there.
func (q promQuery) parts() map[string][]string {
	parts := map[string][]string{q.expression: nil}
	for _, match := range promSelector.FindAllStringSubmatch(q.expression, -1) {
		if match[3] == "" && !strings.HasPrefix(match[1], "group_") {
			parts[match[0]] = nil
		}
	}
	for _, at := range promAggregation.FindAllStringSubmatchIndex(q.expression, -1) {
		operand := upToClosingBracket(q.expression[at[1]:])
		parts[operand] = append(parts[operand], strings.Split(q.expression[at[2]:at[3]], ", ")...)
	}
	for _, match := range promMatching.FindAllStringSubmatch(q.expression, -1) {
		parts[q.expression] = append(parts[q.expression], strings.Split(match[1], ", ")...)
	}
	for _, match := range filledLabel.FindAllStringSubmatch(q.text, -1) {
		parts[q.expression] = append(parts[q.expression], match[1])
	}
	return parts
}

func upToClosingBracket(text string) string {
	depth := 0
	for i, c := range text {
		switch {
		case c == '(':
			depth++
		case c == ')' && depth == 0:
			return text[:i]
		case c == ')':
			depth--
		}
	}
	return text
}

// flaw returns what a query asks for that Prometheus does not have, or "".
func (m monitor) flaw(q promQuery) string {
	for part, labels := range q.parts() {
		all := m.Series(part)
		if len(all) == 0 {
			return "nothing matches " + part
		}
		for _, label := range labels {
			if slices.ContainsFunc(all, func(series map[string]string) bool { return series[label] == "" }) {
				return fmt.Sprintf("%s has no label %s", part, label)
			}
		}
	}
	return ""
}

// WantSound waits, since a rate needs two scrapes.
func (m monitor) WantSound(queries []promQuery) {
	m.scene.t.Helper()
	deadline := time.Now().Add(patience)
	for _, q := range queries {
		flaw := m.flaw(q)
		for flaw != "" && time.Now().Before(deadline) {
			time.Sleep(100 * time.Millisecond)
			flaw = m.flaw(q)
		}
		if flaw != "" {
			m.scene.t.Errorf("%s: %s", q.place, flaw)
		}
	}
}

func TestPrometheusAnswersEveryPanelAndAlert(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	s := newScene(t)
	var addresses [2]string
	for i := range addresses {
		var err error
		addresses[i], err = testbed.FreeAddr()
		s.Must(err)
	}
	// It takes five seconds to begin scraping, so it goes first.
	m := s.StartMonitor(addresses[0], addresses[1])
	s.CreateTopic(s.Input, 1)
	s.CreateTopic(s.Labels(), 1)
	payments := makePayments(1, 100)
	s.Produce(s.PaymentRecords(payments)...)
	s.Produce(s.ChargebackRecords([]chargeback{{"p1", dawn + 2000, 1}})...)
	config := s.Config(streamFeatures + s.UseFolder() + live + "http: {listen: \"${LISTEN}\"}\nlimits: {memory: 1GiB}\n")
	var instances []*api
	for i, state := range []string{"running", "standby"} {
		s.Env["LISTEN"] = addresses[i]
		s.NewDisk()
		instances = append(instances, s.Start("run", "-c", config).API())
		instances[i].Await("/readyz", "", state)
	}
	s.WaitForOutput(len(payments))

	alerts := m.AlertQueries()
	if want := strings.Count(s.Text("../deploy/prometheus/alerts.yml"), "- alert:"); len(alerts) != want {
		t.Fatalf("Prometheus has %d of the %d alerts", len(alerts), want)
	}
	m.WantSound(append(s.DashboardQueries(), alerts...))
	for mistake, want := range map[promQuery]string{
		{expression: `streamenc_shards or streamenc_shard`}:                   "nothing matches streamenc_shard",
		{expression: `streamenc_shards or streamenc_shards{shard="0"}`}:       `nothing matches streamenc_shards{shard="0"}`,
		{expression: `sum by (job, shard) (rate(streamenc_steps_total[1m]))`}: "has no label shard",
		{expression: `sum(streamenc_categories)`, text: "{{shard}}"}:          "has no label shard",
	} {
		if got := m.flaw(mistake); !strings.HasSuffix(got, want) {
			t.Errorf("in %s the test finds %q, want %q", mistake.expression, got, want)
		}
	}

	m.Await(`streamenc_snapshot_interval_seconds == 3600`)

	// Two alerts are quiet, and are then given cause.
	m.Await(`absent(ALERTS{alertname=~"StreamencNoStandby|StreamencRejectionBurst"}) and on () sum(streamenc_ready) == 2`)
	instances[1].Stop()
	tombstones := make([]*kgo.Record, 200)
	for i := range tombstones {
		tombstones[i] = &kgo.Record{Topic: s.Input}
	}
	s.Produce(tombstones...)
	m.Await(`ALERTS{alertname="StreamencNoStandby", alertstate="pending"}`)
	m.Await(`ALERTS{alertname="StreamencRejectionBurst", alertstate="firing", reason="tombstone"}`)
}
