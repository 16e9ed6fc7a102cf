package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// inFolder moves to a new folder with files given as name, content, ...
func inFolder(t *testing.T, files ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for i := 0; i < len(files); i += 2 {
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], []byte(files[i+1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// says runs a command that must end with a status and print all the phrases on standard error. It returns standard output.
func says(t *testing.T, args string, status int, phrases ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if got := execute(t.Context(), strings.Fields(args), strings.NewReader(""), &stdout, &stderr); got != status {
		t.Errorf("%s: status %d, want %d\n%s", args, got, status, &stderr)
	}
	for _, phrase := range phrases {
		if !strings.Contains(stderr.String(), phrase) {
			t.Errorf("%s: does not say %q:\n%s", args, phrase, &stderr)
		}
	}
	return stdout.String()
}

func TestStrictFailsAndWritesNothing(t *testing.T) {
	inFolder(t, "c.yaml", "event: {where: 'op == \"c\"'}\ntargets: {y: {field: y}}\nfeatures: [{name: f, by: [c]}]\n",
		"good.csv", "op,c,y\nc,a,1\nc,a,0\n", "bad.csv", "op,c,y\nC,a,1\nC,a,0\n")
	const warning = "Warning: event.where has left out every record read (2 records); check its spelling"
	says(t, "fit -c c.yaml -i good.csv --model m.json --strict", 0)
	says(t, "backfill -c c.yaml -i bad.csv -o -", 0, warning)
	for _, command := range []string{"backfill -c c.yaml", "fit -c c.yaml --model out.json", "transform --model m.json", "report -c c.yaml"} {
		says(t, command+" -i bad.csv -o out.csv --rejects out.rejects --strict", 1, warning, "all_filtered")
		if left, _ := filepath.Glob("out*"); left != nil {
			t.Errorf("%s wrote %v", command, left)
		}
	}
}

// lastColumn returns that of a CSV text, without its header.
func lastColumn(csv string) string {
	var cells []string
	for _, line := range strings.Split(strings.TrimSpace(csv), "\n")[1:] {
		cells = append(cells, strings.TrimSuffix(line[strings.LastIndexByte(line, ',')+1:], ".0"))
	}
	return strings.Join(cells, " ")
}

const (
	countByC    = "features: [{name: f, kind: count, by: [c]}]\n"
	sumByC      = "features: [{name: f, kind: sum, by: [c]}]\n"
	knownAtK    = "targets: {y: {field: y, known_at: k}}\n" + sumByC
	chargebacks = "targets:\n  y:\n    labels: {time: r, value: 1, default: 0, horizon: 30d}\n" + sumByC
	byDate      = "event: {time: t, id: id}\n"
	payments    = "id,t,c\n101,2024-03-01 10:00,a\n102,2024-03-02 10:00,a\n103,2024-03-09 10:00,a\n"
)

// Each case has a mistake, what is said of it, and the values. The cure that the
// message shows, as edits to the config, must end the warning and give other values.
func TestMistakesAreSaidAndTheirCuresWork(t *testing.T) {
	for name, tc := range map[string]struct {
		config, in, labels, flags string
		said                      []string
		values                    string
		cure                      []string
		cured                     string
	}{
		"a whole number as a float": {
			config: countByC, in: "c\n9007199254740993\n9007199254740992\n9007199254740993.0\nnone\n",
			said: []string{`(1 event: "9007199254740993.0" at row 3 of in.csv, and "9007199254740993" in an earlier row)`,
				`fields: {c_plain: 'c endsWith ".0" ? left(c, len(c) - 2) : c'}`},
			values: "0 0 0 0", cured: "0 0 1 0",
			cure: []string{"[c]}]", "[c_plain]}]\n" + `fields: {c_plain: 'c endsWith ".0" ? left(c, len(c) - 2) : c'}`},
		},
		"zeros after a fraction": {
			config: "features: [{name: f, kind: count, by: [Unit Price]}]\n", in: "Unit Price\n1.50\n1.55\n1.5\n1.5\n",
			said:   []string{`2 events, such as "1.5" at row 3 of in.csv, and "1.50"`, `{Unit_Price_plain: 'number(field("Unit Price"))'}`},
			values: "0 0 0 1", cured: "0 0 1 2",
			cure: []string{"[Unit Price]}]", "[Unit_Price_plain]}]\n" + `fields: {Unit_Price_plain: 'number(field("Unit Price"))'}`},
		},
		"a truth value": {
			config: countByC, in: "c\nTrue\nFalse\ntrue\n", said: []string{`"true" at row 3 of in.csv, and "True"`, "{c_plain: 'lower(c)'}"},
			values: "0 0 0", cure: []string{"[c]}]", "[c_plain]}]\nfields: {c_plain: 'lower(c)'}"}, cured: "0 0 1",
		},
		"two fields of a tuple at once": {
			config: "features: [{name: f, kind: count, by: [a, b]}]\n", in: "a,b\n1,2\n1.0,2.0\n",
			said: []string{"field a has two spellings", "field b has two spellings"}, values: "0 0",
		},
		"the field that reads and the one that teaches": {
			config: "features: [{name: f, kind: count, by: [a], read_by: [b]}]\n", in: "a,b\n1,7.0\n2,1.0\n",
			said: []string{`field b has two spellings`, `"1.0" at row 2 of in.csv, and "1"`}, values: "0 0",
		},
		"the ids of duplicates": {
			config: "event: {time: t, time_unit: s, id: id, dedupe: 1h}\n" + countByC, in: "t,id,c\n1,12345678,a\n2,1.2345678E7,a\n",
			said: []string{`"1.2345678E7" at row 2 of in.csv, and "12345678" at row 1`, "{id_plain: 'number(id)'} and set event.id: id_plain"}, values: "0 1",
			cure: []string{"id: id, dedupe: 1h}", "id: id_plain, dedupe: 1h}\nfields: {id_plain: 'number(id)'}"}, cured: "0",
		},
		"the ids of labels": {
			config: byDate + chargebacks, in: payments, labels: "id,r\n101.0,2024-03-05\n102.0,2024-03-06\n",
			said: []string{`2 labels, such as "101.0" at row 1 of labels.csv, and "101" at row 1 of in.csv`,
				`labels.fields: {id_plain: 'id endsWith ".0" ? left(id, len(id) - 2) : id'} and set labels.id: id_plain`},
			values: "0 0 0", cured: "0 0 2",
			cure: []string{"time: r,", `time: r, id: id_plain, fields: {id_plain: 'id endsWith ".0" ? left(id, len(id) - 2) : id'},`},
		},
		"known_at in another unit": {
			config: "event: {time: t, time_unit: us}\n" + knownAtK,
			in:     "t,c,y,k\n1709251200000000,a,1,1709856000000\n1709337600000000,a,0,1709942400000\n1710028800000000,a,0,\n",
			said:   []string{"2 events, such as 1970-01-20T18:57:36Z for an event of 2024-03-01T00:00:00Z, at row 1 of in.csv", "looks like 2024-03-08: set times: {k: {unit: ms}}"},
			values: "0 0 0", cure: []string{"targets:", "times: {k: {unit: ms}}\ntargets:"}, cured: "0 0 1",
		},
		"known_at in the year 1": {
			config: "event: {time: t}\n" + knownAtK, in: "t,c,y,k\n2024-03-02,a,0,2024-03-03\n2024-03-01,a,1,0001-01-01T00:00:00Z\n",
			said: []string{"0001-01-01T00:00:00Z for an event of 2024-03-01T00:00:00Z, at row 2", "{k_known: 'seconds(k) > 31536000 ? k : null'}"}, values: "0 0",
			cure: []string{"known_at: k}}", "known_at: k_known}}\nfields: {k_known: 'seconds(k) > 31536000 ? k : null'}"}, cured: "0 0",
		},
		"known_at that is true": {
			config: "event: {time: t}\n" + knownAtK, in: "t,c,y,k\n2024-03-01,a,1,2020-01-01\n2024-03-02,a,0,2024-03-03\n",
			said: []string{"{k_known: 'seconds(k) < seconds(t) ? t : k'}"}, values: "0 0",
			cure: []string{"known_at: k}}", "known_at: k_known}}\nfields: {k_known: 'seconds(k) < seconds(t) ? t : k'}"}, cured: "0 1",
		},
		"seconds as milliseconds": {
			config: "event: {time: t, time_unit: ms}\nfeatures: [{name: f, kind: count, by: [c], window: 1h}]\n", in: "t,c\n1709251200,a\n1709337600,a\n",
			said: []string{"every time in field t is in 1970", "2 records, such as 1970-01-20", "set times: {t: {unit: s}}"}, values: "0 1",
			cure: []string{"features:", "times: {t: {unit: s}}\nfeatures:"}, cured: "0 0",
		},
		"digits that spell a date": {
			config: "event: {time: t, time_unit: s}\n" + countByC, in: "t,c\n20240301,a\n", said: []string{`times: {t: {format: "%Y%m%d"}}`}, values: "0",
			cure: []string{"features:", `times: {t: {format: "%Y%m%d"}}` + "\nfeatures:"}, cured: "0",
		},
		"times that were converted wrongly": {
			config: "event: {time: t}\n" + countByC, in: "t,c\n1970-01-01 00:00:01.709251200,a\n", said: []string{"every time in field t is in 1970"}, values: "0",
		},
		"a time of 0 among others": {
			config: "event: {time: t, time_unit: s}\n" + countByC, in: "t,c\n1709251200,a\n0,a\n",
			said: []string{"some times in field t are in 1970", "where: 'seconds(t) > 31536000'"}, values: "1 0",
			cure: []string{"s}", "s, where: 'seconds(t) > 31536000'}"}, cured: "0",
		},
		"label times in another unit": {
			config: "event: {time: t, id: id, time_unit: ms}\n" + chargebacks, in: payments, labels: "id,r\n101,1709596800\n",
			said: []string{"as if r were in another unit", "looks like 2024-03-05: set labels.times: {r: {unit: s}}"}, values: "0 0 0",
			cure: []string{"time: r,", "time: r, times: {r: {unit: s}},"}, cured: "0 0 1",
		},
		"the hour that repeats": {
			config: "event: {time: t, time_zone: Europe/Paris}\n" + countByC,
			in:     "t,c\n2024-10-27 01:59:59,a\n2024-10-27 02:00,b\n2024-10-27 02:59:59,c\n2024-10-27 03:00,d\n2024-10-27T02:30+02:00,e\n2024-10-27 02:30 CET,f\n",
			said:   []string{"the clocks of Europe/Paris showed twice", "2 records, such as 2024-10-27 02:00:00 at row 2 of in.csv"}, values: "0 0 0 0 0 0",
		},
		"that hour in a label's own zone and format": {
			config: byDate + strings.Replace(chargebacks, "time: r,", `time: r, times: {r: {zone: America/New_York, format: "%m/%d/%Y %H:%M"}},`, 1),
			in:     "id,t,c\n1,2054-10-30,a\n", labels: "id,r\n1,11/01/2054 01:30\n1,11/01/2054 02:30\n1,12/31/2052 12:00\n",
			said: []string{"America/New_York showed twice", "1 record: 2054-11-01 01:30:00 at row 1 of labels.csv"}, values: "0",
		},
		"that hour in a known_at": {
			config: "event: {time: t}\ntimes: {k: {zone: Europe/Paris}}\n" + knownAtK, in: "t,c,y,k\n2024-10-26,a,0,2024-10-27 02:30\n",
			said: []string{"field k has local times"}, values: "0",
		},
		"labels with only a date": {
			config: byDate + chargebacks, in: payments, labels: "id,r\n102,2024-03-02\n",
			said:   []string{`too early`, `1 label: "102" at row 1 of labels.csv, by 10h`, "fields: {r_end: 'seconds(r) + 86400'}, times: {r_end: {unit: s}} and time: r_end"},
			values: "0 0 0", cure: []string{"time: r,", "fields: {r_end: 'seconds(r) + 86400'}, times: {r_end: {unit: s}}, time: r_end,"}, cured: "0 0 1",
		},
		"a row from the future": {
			config: byDate + chargebacks, in: payments + "104,2042-03-01,z\n", labels: "id,r\n101,2024-03-05\n", flags: " --with-labels",
			said:   []string{"makes every row mature", "1 record: 2042-03-01T00:00:00Z at row 4 of in.csv", "--until 2024-03-09T10:00:01Z"},
			values: "true true true false",
		},
		"a label from the future": {
			config: byDate + chargebacks, in: payments, labels: "id,r\n101,9999-12-31\n102,2024-03-05\n103,2042-03-10\n", flags: " --with-labels",
			said: []string{"makes every row mature", "2 records, such as 2042-03-10T00:00:00Z at row 3 of labels.csv"}, values: "true true true",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, "c.yaml", tc.config, "cured.yaml", strings.NewReplacer(tc.cure...).Replace(tc.config), "in.csv", tc.in, "labels.csv", tc.labels)
			args := " -i in.csv -o -" + tc.flags
			if tc.labels != "" {
				args += " --labels labels.csv"
			}
			if got := lastColumn(says(t, "backfill -c c.yaml"+args, 0, tc.said...)); got != tc.values {
				t.Errorf("values %s, want %s", got, tc.values)
			}
			says(t, "backfill --strict -c c.yaml"+args, 1, tc.said...)
			if tc.cure == nil {
				return
			}
			if got := lastColumn(says(t, "backfill --strict -c cured.yaml"+args, 0)); got != tc.cured {
				t.Errorf("cured values %s, want %s", got, tc.cured)
			}
		})
	}
}

func TestWhatOnlyLooksLikeAMistakeIsNotSaid(t *testing.T) {
	for name, tc := range map[string]struct{ config, in, labels, flags string }{
		"styles with no value in two": {config: countByC, in: "c\n1\n1.5\n2.0\n1.25\n3.10\nTrue\nfalse\n"},
		"codes":                       {config: countByC, in: "c\n7\n007\n100\n1e2\n1E2\nt\nT\n"},
		"a tuple that is not split":   {config: "features: [{name: f, kind: count, by: [a, b]}]\n", in: "a,b\n1,x\n1.0,y\n"},
		"times that count from zero":  {config: "event: {time: t, time_unit: s}\n" + countByC, in: "t,c\n0,a\n19800,a\n"},
		"or from their second day":    {config: "event: {time: t, time_unit: s}\n" + countByC, in: "t,c\n86400,a\n15811131,a\n"},
		"a long history":              {config: "event: {time: t}\n" + countByC, in: "t,c\n1960-01-01,a\n1970-01-01,a\n2020-01-01,a\n"},
		"the hour that is skipped":    {config: "event: {time: t, time_zone: Europe/Paris}\n" + countByC, in: "t,c\n2024-03-31 01:30,a\n2024-03-31 03:30,a\n"},
		"a known_at with only a date": {config: "event: {time: t}\n" + knownAtK, in: "t,c,y,k\n2024-03-01 10:00,a,0,2024-03-01\n"},
		"floats on both sides":        {config: byDate + chargebacks, in: "id,t,c\n1.0,2024-03-01,a\n", labels: "id,r\n1.0,2024-03-02\n"},
		"yearly rows": {
			config: byDate + chargebacks, in: "id,t,c\n1,2021-01-01,a\n2,2022-01-01,a\n3,2024-01-01,a\n", labels: "id,r\n1,2021-01-02\n", flags: " --with-labels",
		},
		"a far row after --until, and a label that waits at it": {
			config: byDate + chargebacks, in: payments + "104,2042-03-01,z\n", labels: "id,r\n105,2024-03-09 23:30\n", flags: " --with-labels --until 2024-03-10",
		},
	} {
		t.Run(name, func(t *testing.T) {
			inFolder(t, "c.yaml", tc.config, "in.csv", tc.in, "labels.csv", tc.labels)
			if tc.labels != "" {
				tc.flags += " --labels labels.csv"
			}
			says(t, "backfill --strict -c c.yaml -i in.csv -o -"+tc.flags, 0)
		})
	}
}

func TestLabelTimesInAFinerUnitAreRefusedWithTheirCure(t *testing.T) {
	inFolder(t, "c.yaml", "event: {time: t, id: id, time_unit: s}\n"+chargebacks, "in.csv", payments, "labels.csv", "id,r\n101,1709596800000\n")
	says(t, "backfill -c c.yaml -i in.csv --labels labels.csv -o -", 1, "labels.csv: row 1", "times: {FIELD: {unit: UNIT}}, under labels")
}

func TestASplitBetweenFilesNamesTheFile(t *testing.T) {
	inFolder(t, "c.yaml", "targets: {y: {field: y}}\nfeatures: [{name: f, by: [c]}]\n", "in/1.csv", "c,y\n123,1\n456,0\n", "in/2.csv", "c,y\n7.0,1\n123.0,1\n")
	const said = `"123.0" at row 2 of in/2.csv, and "123" in an earlier row`
	says(t, "fit -c c.yaml -i in --model m.json", 0, said)
	says(t, "report -c c.yaml -i in -o r.html", 0, said)
}

func TestTransformComparesItsInputWithTheModel(t *testing.T) {
	inFolder(t, "c.yaml", "targets: {y: {field: y}}\nfeatures: [{name: f, by: [c]}, {name: g, by: [d]}, {name: h, expr: f + g}]\n",
		"train.csv", "c,d,y\n1.0,a,1\n2.0,a,0\n", "same.csv", "c,d\n1.0,a\n3.0,a\n3.0,b\n2.0,a\n", "other.csv", "c,d\n1,a\n2,a\n")
	says(t, "fit -c c.yaml -i train.csv --model m.json --strict", 0)
	says(t, "transform --model m.json -i same.csv -o - --strict", 0, "Unseen categories: f 50.0% (2 rows), g 25.0% (1 row)\n")
	says(t, "transform --model m.json -i other.csv -o -", 0, `2 events, such as "1" at row 1 of other.csv, and "1.0" in the model`, "fit the model again", "f 100.0%")
}

func TestTheExamplesShowNoMistake(t *testing.T) {
	model := filepath.Join(t.TempDir(), "model.json")
	for _, run := range [][2]string{
		{"fraud", "backfill -c streamenc.yaml -i payments.csv --labels chargebacks.csv --with-labels"},
		{"card-fraud", "backfill -c streamenc.yaml -i payments.csv --labels fraud=disputes.csv --labels fraud_by_amount=disputes.csv --with-labels"},
		{"demand", "backfill -c streamenc.yaml -i sales.csv"},
		{"churn", "fit -c streamenc.yaml -i customers.csv --model " + model},
		{"churn", "transform -i new-customers.csv --model " + model},
	} {
		t.Run(run[0], func(t *testing.T) {
			t.Chdir(filepath.Join("..", "..", "examples", run[0]))
			says(t, run[1]+" -o - --strict", 0)
		})
	}
}

func TestAnEmptyColumnIsNamed(t *testing.T) {
	inFolder(t, "c.yaml", "targets: {y: {field: y}}\nfeatures: [{name: f, by: [c]}, {name: g, by: [d]}]\n", "in.csv", "c,d,y\n,,1\n,b,0\n")
	for _, command := range []string{"backfill", "fit --model m.json"} {
		says(t, command+" -c c.yaml -i in.csv -o - --strict", 0, "field c is missing in every event, so it tells features nothing (2 events)")
	}
}
