package e2e

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// cardFraud is examples/card-fraud on a scene's topics.
type cardFraud struct {
	*scene
	config, disputes string
	// header and rows are the payments. The last few come just after the clock, on different cards.
	header []string
	rows   [][]string
}

const (
	cardFraudFolder = "../examples/card-fraud"
	cardFraudNext   = 20
)

// newCardFraud takes more of the config.
func newCardFraud(s *scene, more string) *cardFraud {
	features := strings.ReplaceAll(s.Text(cardFraudFolder+"/streamenc.yaml"), "card-disputes", s.Labels())
	c := &cardFraud{scene: s, config: s.Config(features + live + serving + more)}
	var err error
	c.disputes, err = filepath.Abs(cardFraudFolder + "/disputes.csv")
	s.Must(err)
	rows, err := csv.NewReader(strings.NewReader(s.Text(cardFraudFolder + "/payments.csv"))).ReadAll()
	s.Must(err)
	c.header = rows[0]
	c.rows = rows[1:]

	// The clock is the time of the last payment. Refunds do not move it.
	id, at, kind, card := c.column("id"), c.column("at"), c.column("type"), c.column("card")
	var next [][]string
	var clock time.Time
	cards := map[string]bool{}
	for _, row := range slices.Backward(c.rows) {
		if row[kind] != "payment" || cards[row[card]] || len(next) == cardFraudNext {
			continue
		}
		if clock.IsZero() {
			clock, err = time.Parse(time.RFC3339, row[at])
			s.Must(err)
		}
		cards[row[card]] = true
		row = slices.Clone(row)
		row[id] = "next-" + row[id]
		row[at] = clock.Add(time.Microsecond).Format(time.RFC3339Nano)
		next = append(next, row)
	}
	c.rows = append(c.rows, next...)
	return c
}

func (c *cardFraud) column(name string) int { return slices.Index(c.header, name) }

func (c *cardFraud) file(rows [][]string) string {
	var text strings.Builder
	c.Must(csv.NewWriter(&text).WriteAll(append([][]string{c.header}, rows...)))
	return c.Write("payments.csv", text.String())
}

// publish returns how many of the rows are events.
func (c *cardFraud) publish(rows [][]string) (events int) {
	c.MustRun("publish", "-c", c.config, "-i", c.file(rows), "--key", "card", "--partitions", "3")
	for _, row := range rows {
		if row[c.column("type")] == "payment" {
			events++
		}
	}
	return events
}

// backfilling is the command that encodes a file.
func (c *cardFraud) backfilling(input string, flags ...string) []string {
	return append([]string{"backfill", "-c", c.config, "-i", input, "--labels", "fraud=" + c.disputes, "--labels", "fraud_by_amount=" + c.disputes}, flags...)
}

func (c *cardFraud) backfill(input string, flags ...string) values {
	return c.Values(len(c.header), c.backfilling(input, flags...)...)
}

// lookUp returns what the instance says of the rows, by id.
func (c *cardFraud) lookUp(a *api, rows [][]string) values {
	var events []map[string]string
	for _, row := range rows {
		event := map[string]string{}
		for i, name := range c.header {
			event[name] = row[i]
		}
		// No feature reads these of its own event.
		delete(event, "id")
		delete(event, "type")
		delete(event, "status")
		events = append(events, event)
	}
	body, err := json.Marshal(events)
	c.Must(err)
	_, text := a.Call(encodePath, string(body))
	var answers []struct{ Features map[string]*float64 }
	if err := json.Unmarshal([]byte(text), &answers); err != nil {
		c.t.Fatalf("the lookup gave %s", text)
	}
	got := values{}
	for i, answer := range answers {
		features := map[string]float64{}
		for name, value := range answer.Features {
			features[name] = math.NaN()
			if value != nil {
				features[name] = *value
			}
		}
		got[rows[i][c.column("id")]] = features
	}
	return got
}

// WantSame checks that two commands gave the same events the same features, to the bit.
func (s *scene) WantSame(what string, got, want values) {
	s.t.Helper()
	if len(got) != len(want) || len(want) == 0 {
		s.t.Fatalf("%s has %d events, want %d", what, len(got), len(want))
	}
	for id := range want {
		if !maps.EqualFunc(got[id], want[id], func(a, b float64) bool { return agrees(a, b, 0) }) {
			s.t.Fatalf("%s gives event %s\n%v, want\n%v", what, id, got[id], want[id])
		}
	}
}

func TestTheCardFraudExampleIsTheSameFromEveryFile(t *testing.T) {
	t.Parallel()
	c := newCardFraud(newScene(t), "")
	payments := c.file(c.rows)
	want := c.backfill(payments)

	// These get the columns of the payments, with their types, and one more.
	copier := c.Config("features: [{name: copied, kind: count, by: []}]")
	for _, format := range []string{"avro", "parquet", "jsonl"} {
		c.MustRun("backfill", "-c", copier, "-i", payments, "-o", "copy."+format)
		c.WantSame("reading "+format, c.Values(len(c.header)+1, c.backfilling("copy."+format)...), want)

		c.MustRun(c.backfilling("copy."+format, "-o", "encoded."+format)...)
		again := c.Config("features: [{name: streamenc_again, kind: count, by: []}]")
		c.WantSame("writing "+format, c.Values(len(c.header)+1, "backfill", "-c", again, "-i", "encoded."+format), want)
	}

	// Rows out of order go through a sort. Ties keep their order, since some features see them.
	half := len(c.rows) / 2
	for c.rows[half][c.column("at")] == c.rows[half-1][c.column("at")] {
		half++
	}
	c.WantSame("an unsorted file", c.backfill(c.file(slices.Concat(c.rows[half:], c.rows[:half]))), want)
}

func TestTheCardFraudExampleIsTheSameLiveThroughKillsAndByLookup(t *testing.T) {
	t.Parallel()
	t.Run("in memory", func(t *testing.T) {
		t.Parallel()
		newCardFraud(newScene(t), "").runThroughKills()
	})
	t.Run("with logs on disk", func(t *testing.T) {
		t.Parallel()
		s := newScene(t)
		newCardFraud(s, s.UseFolder()).runThroughKills()
		if len(s.Store.Sizes()) == 0 {
			t.Error("no file was sealed")
		}
	})
}

func (c *cardFraud) runThroughKills() {
	want := c.backfill(c.file(c.rows))
	history, next := c.rows[:len(c.rows)-cardFraudNext], c.rows[len(c.rows)-cardFraudNext:]
	c.MustRun("publish", "-c", c.config, "-i", c.disputes, "--topic", c.Labels())

	// The first third ends in a checkpoint. The second has none, so it is taken again from the journal.
	third := len(history) / 3
	events := c.publish(history[:third])
	c.MustRun("run", "-c", c.config, "--until-end").WantLog("left out by event.where")
	events += c.publish(history[third : 2*third])
	c.Env["CHECKPOINT_EVERY"] = "1h"
	run := c.Start("run", "-c", c.config)
	c.WaitForOutput(events)
	run.Kill()
	events += c.publish(history[2*third:])
	c.Env["CHECKPOINT_EVERY"] = "50ms"
	run = c.Start("run", "-c", c.config)
	c.WaitForOutput(events)
	run.Kill()

	a := c.Start("run", "-c", c.config).API()
	a.Await("/ownerz", "", "1 of 1")
	wantNext := values{}
	for _, row := range next {
		wantNext[row[0]] = want[row[0]]
	}
	c.WantSame("a lookup", c.lookUp(a, next), wantNext)
	a.Want(encodePath, `{"card": "400000-00"}`, 400, "it has no field")
	a.Stop()

	c.MustRun("export", "-c", c.config, "--model", "model.json")
	c.WantSame("an exported model", c.Values(len(c.header), "transform", "--model", "model.json", "-i", c.file(next)), wantNext)
	c.wantExplained(next[0], wantNext[next[0][0]])

	events += c.publish(next)
	c.MustRun("run", "-c", c.config, "--until-end")
	c.WantValues(c.Read(c.Output), want, 0)
	if rejected := c.Read(c.Rejected); len(rejected) > 0 {
		c.t.Errorf("%d records were rejected, the first with %v", len(rejected), rejected[0].Headers)
	}
	c.MustRun("verify", "-c", c.config).WantVerifiedEvents(events)
	c.WantSame("a replay", c.Values(len(c.header), "replay", "-c", c.config), want)
}

func (c *cardFraud) wantExplained(row []string, want map[string]float64) {
	args := []string{"explain", "-c", c.config, "--json"}
	for i, name := range c.header {
		if name != "id" && name != "type" && name != "status" {
			args = append(args, fmt.Sprintf("%s=%s", name, row[i]))
		}
	}
	var explanation struct {
		Features []struct {
			Name   string
			Value  *float64
			Hidden bool
		}
	}
	c.Must(json.Unmarshal([]byte(c.MustRun(args...).Stdout()), &explanation))
	got := map[string]float64{}
	for _, f := range explanation.Features {
		switch {
		case f.Hidden:
		case f.Value == nil:
			got[f.Name] = math.NaN()
		default:
			got[f.Name] = *f.Value
		}
	}
	c.WantSame("explain", values{row[0]: got}, values{row[0]: want})
}

func TestTheCardFraudExampleGoesOnFromABackfillsSeed(t *testing.T) {
	t.Parallel()
	c := newCardFraud(newScene(t), "")
	payments := c.file(c.rows)
	want := c.backfill(payments)
	inSeed := c.backfill(payments, "--until", "2025-02-10", "--snapshot", "seed")
	maps.DeleteFunc(want, func(id string, _ map[string]float64) bool { return inSeed[id] != nil })

	c.MustRun("publish", "-c", c.config, "-i", c.disputes, "--topic", c.Labels())
	c.publish(c.rows)
	c.MustRun("run", "-c", c.config, "--seed", "seed", "--until-end")
	c.WantValues(c.Read(c.Output), want, tolerance)
}
