package starter_test

import (
	"encoding/csv"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/starter"
)

// rowsOf joins a header and n rows, for [csvOf].
func rowsOf(header string, n int, row func(i int) string) string {
	for i := range n {
		header += " / " + row(i)
	}
	return header
}

// valuesOf backfills one feature in place of the config's, which shows how the rest of the config reads the files.
func valuesOf(t *testing.T, r result, o starter.Options, feature encoder.Feature) string {
	t.Helper()
	feature.Name = "probe"
	feature.By = []string{}
	job := backfillOf(r.Config, o)
	job.Spec.Features = []encoder.Feature{feature}
	job.Output.Path = filepath.Join(t.TempDir(), "out.csv")
	_, err := job.Run(t.Context())
	must(t, err)
	text, err := os.ReadFile(job.Output.Path)
	must(t, err)
	rows, err := csv.NewReader(strings.NewReader(string(text))).ReadAll()
	must(t, err)
	var values []string
	for _, row := range rows[1:] {
		values = append(values, strings.TrimSuffix(row[len(row)-1], ".0"))
	}
	return strings.Join(values, " ")
}

func TestLayoutsOfPublicSets(t *testing.T) {
	for _, tc := range []struct{ name, rows, want, warning string }{
		{"IEEE-CIS", rowsOf("TransactionID,y,TransactionDT,card4", 60, func(i int) string { return fmt.Sprintf("%d,%d,%d,c%d", 3000+i, i%2, 86400+37*i, i%3) }),
			"time=TransactionDT unit=s id=TransactionID by=card4", "Could not decide the unit of TransactionDT"},
		{"IEEE-CIS shuffled", "y,TransactionDT / 0,90000 / 1,86400 / 1,86400", "by=TransactionDT", "Could not decide whether TransactionDT is the time"},
		{"Avazu", rowsOf("y,hour,site_id", 48, func(i int) string { return fmt.Sprintf("%d,141021%02d,s%d", i%2, i/2, i%3) }),
			"time=hour format=%y%m%d%H by=site_id", ""},
		{"PaySim", "step,type,y / 1,a,0 / 2,b,1 / 30,a,0", "time=step unit=h by=type", "Could not decide the unit"},
		{"Sparkov", rowsOf("cc_num|trans_date|trans_time|unix_time|y", 120, func(i int) string {
			at := dawn.Add(time.Duration(i) * 97 * time.Minute)
			return fmt.Sprintf("%d|%s|%d|%d", 4000_0000_0000_0000+i%40, at.Format("2006-01-02|15:04:05"), at.Unix(), i%7%2)
		}), "time=unix_time unit=s by=cc_num", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := check(t, starter.Options{Input: csvOf(t, tc.rows), Target: "y"})
			if got := describe(r.Config); got != tc.want {
				t.Errorf("guessed %q, want %q", got, tc.want)
			}
			r.wantWarning(t, tc.warning)
		})
	}
}

func TestATimeInSeveralColumnsIsJoined(t *testing.T) {
	for _, tc := range []struct{ name, rows, countsInAnHour, warning string }{
		{"PayPal", "Date, Time, Time Zone, y / 6/20/2017,09:00:00,EDT,0 / 6/20/2017,09:20:00,EDT,1 / 6/20/2017,15:00:00,EDT,0 / 12/20/2017,09:00:00,EST,0", "0 1 0 0", ""},
		{"Adyen", "Creation Date,TimeZone,y / 2024-10-27 02:40:00,CEST,0 / 2024-10-27 02:10:00,CET,1", "0 1", ""},
		{"offsets", "date,time,tz,y / 2024-03-01,10:00,+02:00,0 / 2024-03-01,08:30,+00:00,1", "0 1", ""},
		{"named zones", "date,time,timezone,y / 2024-03-01,10:00,Europe/Paris,0 / 2024-03-01,18:30,Asia/Tokyo,1", "0 1", ""},
		{"no zone", "date,time,y / 2024-03-01,9:00 AM,0 / 2024-03-01,9:30 AM,1", "0 1", ""},
		{"an unknown zone", "date,time,tz,y / 2024-03-01,10:00,XYZ,0 / 2024-03-01,10:30,XYZ,1", "0 1", "tz seems to be a part of the time"},
		{"a bad time of day", "date,time,y / 2024-03-01,10:00,0 / 2024-03-01,soon,1", "0 0", "time seems to be a part of the time"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := starter.Options{Input: csvOf(t, tc.rows), Target: "y"}
			r := check(t, o)
			if got := valuesOf(t, r, o, encoder.Feature{Kind: encoder.Count, Window: time.Hour}); got != tc.countsInAnHour {
				t.Errorf("counted %s, want %s", got, tc.countsInAnHour)
			}
			r.wantWarning(t, tc.warning)
		})
	}
}

func TestTheDateOfADisputeIsALabel(t *testing.T) {
	o := starter.Options{Target: "Dispute Date (UTC)", Input: csvOf(t, "id,Created (UTC),Dispute Date (UTC) / "+
		"c,2024-03-30 10:00, / b,2024-03-02 10:00,NULL / a,2024-03-01 10:00,2024-03-20 08:00")}
	if got := valuesOf(t, check(t, o), o, encoder.Feature{Kind: encoder.Avg}); got != "0.5 0 " {
		t.Errorf("the shares of disputes are %q", got)
	}
}

func TestDebeziumSchema(t *testing.T) {
	r := check(t, starter.Options{Target: "after.y", Input: save(t, "payments.avsc", `{"type": "record", "name": "Envelope", "fields": [
		{"name": "before", "type": ["null", {"type": "record", "name": "Value", "fields": [
			{"name": "id", "type": "long"},
			{"name": "created_at", "type": {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}},
			{"name": "shop", "type": "string"},
			{"name": "y", "type": ["null", "boolean"]}]}]},
		{"name": "after", "type": ["null", "Value"]},
		{"name": "op", "type": "string"},
		{"name": "ts_ms", "type": ["null", "long"]}]}`)})
	if got, want := describe(r.Config), "time=after.created_at id=after.id by=after.shop"; got != want || !r.LabelsAmongEvents("y") {
		t.Errorf("guessed %q, want %q, with labels from the updates", got, want)
	}
}

func TestDebeziumUpdatesAreLabelsAndNotEvents(t *testing.T) {
	for name, layout := range map[string]string{
		"envelope":  `{"after": {"id": %d, "created_at": "2024-03-0%[1]d", "y": %[2]t}, "op": %q, "ts_ms": %d}`,
		"flattened": `{"id": %d, "created_at": "2024-03-0%[1]d", "y": %[2]t, "__op": %q, "__ts_ms": %d}`,
	} {
		change := func(id int, y bool, op string, march int) string {
			return fmt.Sprintf(layout, id, y, op, time.Date(2024, 3, march, 0, 0, 1, 0, time.UTC).UnixMilli())
		}
		changes := []string{change(1, false, "c", 1), change(2, false, "c", 2), change(1, true, "u", 3), change(2, false, "d", 3), "null", change(4, false, "c", 4)}
		o := starter.Options{Input: save(t, "payments.jsonl", strings.Join(changes, "\n")), Target: map[bool]string{true: "after."}[name == "envelope"] + "y"}
		if got := valuesOf(t, check(t, o), o, encoder.Feature{Kind: encoder.Sum}); got != "0 0 1" {
			t.Errorf("%s: the sums are %s", name, got)
		}
	}
}

const threePayments = "id,paid,shop / p1,2025-01-01,a / p2,2025-01-10,a / p3,2025-01-20,b"

func TestLabelFiles(t *testing.T) {
	for _, tc := range []struct{ name, labels, target, means, warning string }{
		{"chargebacks", "id,reported / p1,2025-01-15", "", " 0 0.5", ""},
		{"another name and unit", "ref,ts / p1,1736899200", "", " 0 0.5", ""},
		{"a copy of the event's time", "id,paid,filed / p1,2025-01-01,2025-01-15", "", " 0 0.5", ""},
		{"verdicts", "id,at,bad / p1,2025-01-15,1 / p2,2025-01-16,0", "bad", "  0.5", ""},
		{"verdicts that are not named", "id,at,bad / p1,2025-01-15,1 / p2,2025-01-16,0", "", " 0 1", "If bad holds the label"},
		{"gaps", "id,at / p1,2025-01-15 / p2, / ,2025-01-16", "", " 0 0.5", "have no id or no time"},
		{"too early", "id,at / p1,2025-01-15 / p3,2025-01-02", "", " 0 0.5", "dated before their events"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			o := starter.Options{Input: csvOf(t, threePayments), Labels: csvOf(t, tc.labels), Target: tc.target}
			r := check(t, o)
			if got := valuesOf(t, r, o, encoder.Feature{Kind: encoder.Avg}); got != tc.means {
				t.Errorf("the means are %q, want %q", got, tc.means)
			}
			r.wantWarning(t, tc.warning)
		})
	}
}

func TestLabelFilesThatCannotBeUsed(t *testing.T) {
	for want, files := range map[string][2]string{
		"no field says when":            {threePayments, "id / p1"},
		"no field has the ids":          {threePayments, "case,at / x,2025-01-15"},
		`id has ids such as "1.0"`:      {"id,paid / 1,2025-01-01 / 2,2025-01-02", "id,at / 1.0,2025-01-15"},
		"need the time of each event":   {"id,shop / p1,a", "id,at / p1,2025-01-15"},
		"rows.csv has no rows to guess": {threePayments, "id,at"},
	} {
		_, err := writeFor(t.Context(), starter.Options{Input: csvOf(t, files[0]), Labels: csvOf(t, files[1])})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
