package main

import (
	"strings"
	"testing"
)

const (
	paymentChanges = `{"op":"r","after":{"id":1,"at":"2024-03-01","changed":"2024-03-03","y":1,"tags":{"shop":"a"}}}
{"op":"r","after":{"id":2,"at":"2024-03-02","changed":"2024-03-02","y":0,"tags":{"shop":"a"}}}
{"op":"c","after":{"id":3,"at":"2024-03-04","changed":"2024-03-04","y":0,"tags":{"shop":"a"}}}
`
	newRows = `event: {time: after.at, id: after.id, where: 'op in ["c", "r"]'}
features: [{name: f, kind: sum, by: [after.tags.shop]}]
kafka: {input: in}
`
)

func TestASnapshotsRowsAreSaidToShowTheirUpdates(t *testing.T) {
	const said = "a snapshot's rows already show their later updates"
	inFolder(t, "in.jsonl", paymentChanges,
		"leaks.yaml", newRows+"targets: {y: {field: after.y}}",
		"dated.yaml", newRows+"targets: {y: {field: after.y, known_at: after.changed}}",
		"labels.yaml", newRows+"targets: {y: {field: after.y, labels: {topic: in, time: after.changed, horizon: 9d}}}")
	const job = "backfill -i in.jsonl --output-format csv -o - -c "
	if got := lastColumn(says(t, job+"leaks.yaml", 0, said, "target y learns", "2 events, such as row 1 of in.jsonl")); got != "0 1 1" {
		t.Errorf("the leak gives %s", got)
	}
	says(t, job+"leaks.yaml --strict", 1, "snapshot_rows")
	for _, cured := range []string{"dated.yaml", "labels.yaml"} {
		if got := lastColumn(says(t, job+cured+" --strict", 0, said, "a column which changes")); got != "0 0 1" {
			t.Errorf("%s gives %s", cured, got)
		}
	}
}

func TestOnlyDebeziumsOpMarksASnapshot(t *testing.T) {
	for op, status := range map[string]int{"op": 0, "__op": 1} {
		config := "event: {where: '" + op + ` != "d"'}` + "\ntargets: {y: {field: y}}\n" + sumByC
		inFolder(t, "c.yaml", config, "in.csv", op+",c,y\nr,a,1\nc,a,0\n")
		says(t, "backfill -c c.yaml -i in.csv -o - --strict", status)
	}
}

func TestAnEntryThatNoEventHasIsNamed(t *testing.T) {
	rows := strings.ReplaceAll(paymentChanges, `"a"`, "null")
	inFolder(t, "in.jsonl", rows, "c.yaml", newRows+"targets: {y: {field: after.y, delay: 1d}}")
	says(t, "backfill -c c.yaml -i in.jsonl -o - --strict", 0, "field after.tags.shop is missing in every event, so it tells features nothing (3 events)")
}
