package main

import (
	"fmt"
	"strings"
	"testing"
)

const countWhere = "features: [{name: f, kind: count, by: [k], where: '%s'}]\n"

func TestRespelledTextIsSaid(t *testing.T) {
	for name, tc := range map[string]struct{ config, in, said string }{
		"letter case":     {countByC, "c\nSpain\nSPAIN\nspain\n", `(2 rows, such as "SPAIN" at row 2 of in.csv, and "Spain" in an earlier row)`},
		"a space, first":  {countByC, "c\nSpain \nSpain\n", "'lower(trim(c))'"},
		"a full stop":     {countByC, "c\nAcme Inc\nAcme Inc.\n", "give them one spelling"},
		"a loose accent":  {countByC, "c\ncaf\u00e9\ncafe\u0301\n", `"cafe\u0301" at row 2 of in.csv, and "caf\u00e9"`},
		"wide letters":    {countByC, "c\nfuel\n\uff46uel\n", "look alike"},
		"unseen marks":    {countByC, "c\nNew York\nNew\u00a0York\u200b\x00\n", "look alike"},
		"Windows-1252":    {countByC, "c\ncaf\u00e9\ncaf\xe9\n", "save every file as UTF-8"},
		"a derived field": {"fields: {c: 'upper(d)'}\n" + countByC, "d\nab\nab \n", `"AB " at row 2`},
		"a missed text":   {fmt.Sprintf(countWhere, `c in ["ok", "paid"]`), "k,c\n1,ok\n1,Paid\n", `"Paid" at row 2 of in.csv, and "paid" in the config`},
		"a missed event":  {"event: {where: '\"ok\" == s'}\n" + countByC, "c,s\n1,ok\n1, ok\n", `" ok" at row 2`},
		"a missed null":   {fmt.Sprintf(countWhere, "c != null"), "k,c\n1,a\n1,\\N\n", `'c == "\\N" ? null : c'`},
		"NA from R":       {"fields: {c: 'coalesce(d, e)'}\n" + countByC, "d,e\nx,y\nNA,y\n", "field d has text that stands for null"},
		"two nulls":       {countByC, "c,n\nNULL,1\n,2\n", `'c == "NULL" ? null : c'`},
		"a counted null":  {"features: [{name: f, kind: distinct, field: c, by: [k]}]\n", "k,c\n1,nan\n", "stands for null"},
		"a null id":       {"event: {id: id}\n" + countByC, "id,c\nNULL,a\n", "field id has text that stands for null"},
		"a rounded card":  {countByC, "c\n4.11111E+15\n", "likely lost digits"},
		"a rounded id":    {"event: {id: id}\n" + countByC, "id;c\n1,23457E+11;a\n", "field id has long numbers"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, "c.yaml", tc.config, "in.csv", tc.in)
			says(t, "backfill -c c.yaml -i in.csv -o - --strict", 1, tc.said)
		})
	}
}

func TestTextThatIsMeantOrCuredIsNoMistake(t *testing.T) {
	for name, tc := range map[string]struct{ config, in, values string }{
		"ids whose case matters": {countByC, "c\naF\nbQ\ncZ\ndY\nAF\naf\naF\n", "0 0 0 0 0 0 1"},
		"Namibia":                {fmt.Sprintf(countWhere, "c != null"), "k,c\n1,NA\n1,\n1,FR\n", "0 1 1"},
		"one word for null":      {countByC, "c\nNULL\na\nNULL\n", "0 0 1"},
		"None as an answer":      {countByC, "c,n\nNone,1\n,2\n", "0 0"},
		"a text not asked for":   {fmt.Sprintf(countWhere, `c == "paid"`), "k,c\n1,paid\n1,ok\n1,OK\n", "0 1 1"},
		"both texts listed":      {fmt.Sprintf(countWhere, `c in ["ok", "OK"]`), "k,c\n1,ok\n1,OK\n1,x\n", "0 1 2"},
		"the cure of case":       {"fields: {c: 'lower(trim(d))'}\n" + countByC, "d\nSpain \nSPAIN\n", "0 1"},
		"the cure of null":       {`fields: {c: 'd == "\\N" ? null : d'}` + "\n" + fmt.Sprintf(countWhere, "c != null"), "k,d\n1,a\n1,\\N\n1,a\n", "0 1 1"},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, "c.yaml", tc.config, "in.csv", tc.in)
			if got := lastColumn(says(t, "backfill -c c.yaml -i in.csv -o - --strict", 0)); got != tc.values {
				t.Errorf("got %s, want %s", got, tc.values)
			}
		})
	}
}

func TestRespelledLabelsAndInputsOfAModelAreSaid(t *testing.T) {
	inFolder(t, "labels.yaml", byDate+strings.Replace(chargebacks, "value:", `where: 'why == "fraud"', value:`, 1), "in.csv", payments,
		"labels.csv", "id,r,why\n101,2024-03-05,fraud\n102,2024-03-05,Fraud\n", "none.csv", "id,r,why\n",
		"c.yaml", countByC, "new.csv", "c\na.\n")
	says(t, "backfill -c labels.yaml -i in.csv --labels labels.csv -o -", 0, `"Fraud" at row 2 of labels.csv, and "fraud" in the config`)
	says(t, "backfill -c labels.yaml -i in.csv --labels none.csv -o -", 0, "the labels have no rows")
	says(t, "fit -c c.yaml -i in.csv --model m.json --strict", 0)
	says(t, "transform --model m.json -i new.csv -o -", 0, `"a." at row 1 of new.csv, and "a" in the model`)
}

func TestDatesOfASpreadsheetAreNamedWithTheirCure(t *testing.T) {
	const weekday = "features: [{name: f, expr: weekday(t)}]\n"
	inFolder(t, "in.csv", "d\n45663\n45664.5\n", "c.yaml", "event: {time: d}\n"+strings.ReplaceAll(weekday, "(t)", "(d)"),
		"cured.yaml", "event: {time: t, time_unit: d}\nfields: {t: d - 25569}\n"+weekday)
	says(t, "backfill -c c.yaml -i in.csv -o -", 1, "if a spreadsheet wrote it for a date", "x - 25569")
	if got := lastColumn(says(t, "backfill -c cured.yaml -i in.csv -o - --strict", 0)); got != "1 2" { // 6 January 2025 was a Monday
		t.Errorf("got the weekdays %s", got)
	}
}

func TestFloatsThatHaveLostDigitsAreSaidOnlyOfCategories(t *testing.T) {
	inFolder(t, "c.yaml", countByC, "amount.yaml", "features: [{name: f, kind: max, field: c, by: []}]\n",
		"exact.jsonl", `{"c": 9007199254740991.0}`+"\n"+`{"c": 1234567890123456789}`+"\n",
		"rounded.jsonl", `{"c": 1.5}`+"\n"+`{"c": -9007199254740992.0}`+"\n")
	says(t, "backfill -c c.yaml -i rounded.jsonl -o - --strict", 1, "last digits", "-9007199254740992 at row 2")
	says(t, "backfill -c c.yaml -i exact.jsonl -o - --strict", 0)
	says(t, "backfill -c amount.yaml -i rounded.jsonl -o - --strict", 0)
}
