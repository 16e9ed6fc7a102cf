package batch_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/batch"
)

// configured reads an input as a config says.
func configured(t *testing.T, yaml, input string) batch.Backfill {
	t.Helper()
	c, err := config.Parse("c.yaml", []byte(yaml))
	must(t, err)
	b := batch.Backfill{Files: files(), Spec: c.Spec(), Times: codec.TimeOptions(c.Times())}
	b.Input = input
	return b
}

// lastColumns returns the end of each row of out.csv.
func lastColumns(t *testing.T, n int) string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(load(t, "out.csv"))).ReadAll()
	must(t, err)
	var ends []string
	for _, row := range rows[1:] {
		ends = append(ends, strings.Join(row[len(row)-n:], "|"))
	}
	return strings.Join(ends, " ")
}

func TestTimesAsExportsHaveThem(t *testing.T) {
	for name, c := range map[string]struct{ yaml, rows, want string }{
		"a zone in its own column, as the clocks go back": {`
event: {time: at, time_zone: Europe/Amsterdam}
fields: {at: 'concat(field("Creation Date"), " ", TimeZone)'}
features: [{name: n, kind: count, by: [Payment Method]}]`,
			"Payment Method,Creation Date,TimeZone\nideal,2023-10-29 02:05:00,CET\nideal,2023-10-29 02:55:00,CEST\n", "1.0 0.0",
		},
		"a date, a time and a zone in three columns": {`
event: {time: at, time_format: "%m/%d/%Y %H:%M:%S %Z", time_zone: America/New_York}
fields: {at: 'concat(Date, " ", Time, " ", field("Time Zone"))'}
features: [{name: n, kind: count, by: [Name], window: 1h}]`,
			"Date, Time, Time Zone, Name\n" + `"11/4/2018","00:30:00","EDT","a"` + "\n" + `"11/4/2018","01:10:00","EDT","a"` + "\n" +
				`"11/4/2018","01:20:00","EST","a"` + "\n", "0.0 1.0 0.0",
		},
		"hours": {`
event: {time: step, time_unit: h}
features: [{name: n, kind: count, by: [], window: 1d}]`,
			"step,x\n1,a\n25,a\n50,a\n", "0.0 1.0 0.0",
		},
		"a label's time in another unit": {`
event: {time: t, time_unit: ms}
times: {k: {unit: d}}
targets: {y: {field: y, known_at: k}}
features: [{name: s, kind: sum, by: []}]`,
			"t,y,k\n0,1,2\n86400000,0,\n259200000,0,\n", "0.0 0.0 1.0",
		},
	} {
		t.Run(name, func(t *testing.T) {
			workIn(t, "in.csv", c.rows)
			run(t, configured(t, c.yaml, "in.csv"))
			equal(t, lastColumns(t, 1), c.want)
		})
	}
}

func TestOneFileHasEventsAndLabels(t *testing.T) {
	const yaml = `
event: {time: after.created_at, time_unit: us, id: after.id, where: 'op in ["c", "r"]', tombstones: skip}
targets:
  y: {field: after.y, labels: {time: ts_ms, times: {ts_ms: {unit: ms}}, where: 'op == "u"', horizon: 1d}}
features:
  - {name: f, kind: count, by: [after.c]}
  - {name: s, kind: sum, by: [after.c]}`
	const changes = `{"op":"c","ts_ms":1000,"after":{"id":1,"created_at":1000000,"c":"a","y":null}}
{"op":"c","ts_ms":2000,"after":{"id":2,"created_at":2000000,"c":"a","y":null}}
{"op":"u","ts_ms":3000,"after":{"id":1,"created_at":1000000,"c":"a","y":true}}
{"op":"d","ts_ms":4000,"after":null}
null
{"op":
{"op":"u","ts_ms":4500,"after":{"id":2,"created_at":2000000,"c":"a","y":false}}
{"op":"c","ts_ms":5000,"after":{"id":3,"created_at":5000000,"c":"a","y":null}}
`
	for _, input := range []string{"in.jsonl", table.Stdio} {
		workIn(t, "in.jsonl", changes)
		b := configured(t, yaml, input)
		must(t, b.InputFormat.Set("jsonl"))
		b.Stdin = strings.NewReader(changes)
		b.Labels = []batch.Labels{{Path: input}}
		b.Rejects = "rejects.csv"
		summary := run(t, b)
		equal(t, [...]int64{summary.Rows, summary.Labels, summary.FilteredRows, summary.Empty, summary.Rejected}, [...]int64{3, 2, 3, 1, 1})
		equal(t, lastColumns(t, 2), "0.0|0.0 1.0|0.0 2.0|1.0")
	}

	b := configured(t, strings.Replace(yaml, ", tombstones: skip", "", 1), "in.jsonl")
	b.Labels = []batch.Labels{{Path: "in.jsonl"}}
	b.Output.Path = "out.jsonl"
	if _, err := b.Run(t.Context()); err == nil || !strings.Contains(err.Error(), "set event.tombstones: skip") {
		t.Errorf("a tombstone gives the error %v", err)
	}
}
