package starter_test

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/batch"
	"github.com/streamenc/streamenc/pipeline/starter"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// csvOf saves rows that are separated by " / ".
func csvOf(t *testing.T, rows string) string {
	t.Helper()
	return save(t, "rows.csv", strings.ReplaceAll(rows, " / ", "\n"))
}

func writeFor(ctx context.Context, o starter.Options) (starter.Config, error) {
	o.Kafka = "k:1"
	o.Registry = "s:2"
	o.Redis = "r:3"
	return starter.Write(ctx, o)
}

func write(t *testing.T, path, target string) (starter.Config, error) {
	return writeFor(t.Context(), starter.Options{Input: path, Target: target})
}

// result is a config that has been written, and has passed [check].
type result struct {
	*config.Config
	yaml, warnings string
}

// check also makes sure that the config works as it is, on the files and live.
func check(t *testing.T, o starter.Options) result {
	t.Helper()
	written, err := writeFor(t.Context(), o)
	must(t, err)
	t.Log(written.YAML)
	c, err := config.Parse("starter.yaml", []byte(written.YAML))
	must(t, err)
	must(t, c.RequireFiles())
	must(t, c.RequireLive())
	for _, warning := range c.Warnings() {
		t.Errorf("the config gets a warning: %v", warning)
	}
	warnings := strings.Join(written.Warnings, "\n")
	if filepath.Ext(o.Input) != ".avsc" {
		job := backfillOf(c, o)
		job.Output.Path = filepath.Join(t.TempDir(), "out.csv")
		if strings.Contains(warnings, "cannot be read") {
			job.Rejects = os.DevNull
		}
		summary, err := job.Run(t.Context())
		if must(t, err); summary.Rows != written.Rows {
			t.Errorf("the backfill encoded %d rows of %d", summary.Rows, written.Rows)
		}
	}
	return result{c, written.YAML, warnings}
}

func backfillOf(c *config.Config, o starter.Options) *batch.Backfill {
	job := &batch.Backfill{Spec: c.Spec(), Times: codec.TimeOptions(c.Times())}
	job.Input = o.Input
	if targets := c.Spec().Targets; len(targets) > 0 && targets[0].Stream != nil {
		job.Labels = []batch.Labels{{Path: cmp.Or(o.Labels, o.Input)}}
	}
	return job
}

func guess(t *testing.T, path, target string) (*config.Config, string) {
	t.Helper()
	r := check(t, starter.Options{Input: path, Target: target})
	return r.Config, r.warnings
}

// describe lists the guesses that were made.
func describe(c *config.Config) string {
	target := c.Spec().Targets[0]
	var parts []string
	for _, part := range [][2]string{
		{"time", c.Event.Time}, {"unit", c.Event.TimeUnit}, {"format", c.Event.TimeFormat}, {"id", c.Event.ID},
		{"type", string(target.Type)}, {"classes", strings.Join(target.Classes, ",")}, {"known_at", target.KnownAt},
		{"by", strings.Join(c.Spec().Fields(), ",")},
	} {
		if part[1] != "" && part[1] != "binary" {
			parts = append(parts, part[0]+"="+part[1])
		}
	}
	return strings.Join(parts, " ")
}

func TestGuesses(t *testing.T) {
	for _, tc := range []struct{ name, rows, want, warning string }{
		{"ISO times", "order_id,when,shop,y / 1,2024-03-01 10:00,a,1 / 2,2024-03-02 10:00,b,0", "time=when id=order_id by=shop", "as soon as its event"},
		{"seconds", "ts,y / 1700000000.5,1 / 1700000001,0", "time=ts unit=s", "No field looks like a category"},
		{"milliseconds", "createdAt,y / 1700000000000,1 / 1700000001000,0", "time=createdAt unit=ms", ""},
		{"nanoseconds", "time,y / 1700000000000000000,1", "time=time unit=ns", ""},
		{"digits of a date", "date,y / 20240301,1 / 20240302,0", "time=date format=%Y%m%d", ""},
		{"a phone number is no time", "phone,y / 1700000000,1", "", "no time field"},
		{"month first", "day,y / 03/04/2024 10:15,1 / 03/25/2024 10:15,0", "time=day format=%m/%d/%Y %H:%M", ""},
		{"either first", "day,y / 03/04/2024,1 / 04/04/2024,0", "time=day format=%d/%m/%Y", "the day or the month"},
		{"unsorted", "at,y / 2024-03-02,1 / 2024-03-01,0", "time=at", "not in order"},
		{"a gap in the times", "at,y / 2024-03-01,1 / ,0", "", "1 of the rows have none"},
		{"a birthday", "birth_date,seen,y / 1980-01-01,2024-03-01,1", "time=seen", ""},
		{"when it was known", "reported_at,at,y / 2024-03-05,2024-03-01,1 / ,2024-03-02,", "time=at known_at=reported_at", "known at reported_at"},
		{"known only if positive", "at,reported_at,y / 2024-03-01,2024-03-05,1 / 2024-03-02,,0", "time=at known_at=reported_at", "known at reported_at"},
		{"known for only some positives", "at,reported_at,y / 2024-03-01,2024-03-05,1 / 2024-03-02,,1", "time=at", "as soon as its event"},
		{"an id that repeats", "user_id,y / 1,1 / 2,0 / 1,0", "by=user_id", ""},
		{"not categories", "price,same,none,count,hour,y / 1.5,a,,3,9,1 / 2,a,,4,17,0", "by=hour", ""},
		{"words for a boolean", "y / Yes / no / NA", "", ""},
		{"amounts", "y / 1.5 / 2 / NA", "type=continuous", ""},
		{"signs", "y / -1 / 1", "type=continuous", ""},
		{"grades", "y / 2 / 1 / 3", "type=multiclass classes=1,2,3", ""},
		{"classes", "y / good / bad / 007", "type=multiclass classes=007,bad,good", ""},
		{"classes that Avro cannot name", "y / very good / bad", "type=multiclass classes=bad,very good", ""},
		{"NA as a category", "region,y / NA,1 / EU,0 / NA,0", "by=region", ""},
		{"a title and semicolons", "Sales of March / c;Y / a;1 / b;0", "by=c", ""},
		{"a broken row", "c,y / a,1 / b / c,0", "by=c", "row 2"},
		{"twin columns", "c,c,d,y / a,b,c,1 / b,a,d,0", "by=d", ""},
		{"a name in Latin-1", "caf\xe9,d,y / a,c,1 / b,d,0", "by=d", "not UTF-8"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c, warnings := guess(t, csvOf(t, tc.rows), "y")
			if got := describe(c); got != tc.want || !strings.Contains(warnings, tc.warning) {
				t.Errorf("guessed %q, want %q\nwarned %q, want %q", got, tc.want, warnings, tc.warning)
			}
		})
	}
}

func TestTheLastRowCounts(t *testing.T) {
	var rows strings.Builder
	rows.WriteString("note,zip,y")
	r := rand.New(rand.NewPCG(1, 1))
	for i := range 31_000 {
		zip := r.IntN(50)
		fmt.Fprintf(&rows, "\nn%d,%d,%c", i, zip, 'a'+draw(r, effect(1, zip)))
	}
	c, _ := guess(t, csvOf(t, rows.String()+"\nn,1,rare"), "y")
	if got, want := describe(c), "type=multiclass classes=a,b,rare by=zip"; got != want {
		t.Errorf("guessed %q, want %q", got, want)
	}
}

func TestEveryFormatGivesTheSameGuesses(t *testing.T) {
	jsonl := save(t, "rows.jsonl", `{"id": 1, "ts": 1700000000, "shop": {"name": "a"}, "tags": [1], "y": true}
{"id": 2, "ts": 1700000001, "shop": {"name": "b"}, "tags": [], "y": false, "late": "x"}`)
	const want = "time=ts unit=s id=id by=shop.name"
	c, _ := guess(t, jsonl, "y")
	for _, name := range []string{"rows.jsonl.gz", "rows.avro", "rows.parquet"} {
		convert := batch.Backfill{Spec: c.Spec(), Times: codec.TimeOptions{Unit: "s"}}
		convert.Input, convert.Output = jsonl, table.Output{Path: filepath.Join(t.TempDir(), name)}
		_, err := convert.Run(t.Context())
		must(t, err)
		// The copy has the first config's feature as a column, which the second must not clash with.
		if c, _ := guess(t, convert.Output.Path, "y"); describe(c) != want {
			t.Errorf("%s: guessed %q, want %q", name, describe(c), want)
		}
	}
}

func TestAwkwardNamesSurvive(t *testing.T) {
	names := []string{
		"a b", "a_b", "A: b", "#c", "null", "~", "no", "007", "1st", "${HOME}", "$${x", "[x], {y}", `say "hi"`, `back\slash`, "it's", "*star", "&and",
		"- dash", "two\nlines", "tab\there", "商店", "größe", "\u2028", "\x7f", "😀", " padded ", "a.b", "<<", "%s", "streamenc", "a_b_late",
	}
	for _, target := range []string{"late", "is: bad?\n# ${x}", "結果"} {
		var text strings.Builder
		row := func(cell string) []string { return slices.Repeat([]string{cell}, len(names)) }
		must(t, csv.NewWriter(&text).WriteAll([][]string{append(names, target), append(row("a"), "null!"), append(row("b"), "${B}: #1")}))
		c, _ := guess(t, save(t, "my data\n(2).csv", text.String()), target)
		spec := c.Spec()
		if got := spec.Targets[0]; !slices.Equal(spec.Fields(), names) || got.Field != target || !slices.Equal(got.Classes, []string{"${B}: #1", "null!"}) {
			t.Errorf("read back the fields %q and the target %+v", spec.Fields(), got)
		}
	}
	var text strings.Builder
	must(t, csv.NewWriter(&text).WriteAll([][]string{append(names, "late"), slices.Repeat([]string{"0"}, len(names)+1), slices.Repeat([]string{"1"}, len(names)+1)}))
	guess(t, save(t, "123.csv", text.String()), "late") // the names must work live too
}

func TestASchemaIsEnough(t *testing.T) {
	path := save(t, "payment.avsc", `{"type": "record", "name": "Payment", "fields": [
		{"name": "merchant_id", "type": "long"},
		{"name": "payment_id", "type": "string"},
		{"name": "created_us", "type": "long"},
		{"name": "settled", "type": ["null", {"type": "long", "logicalType": "timestamp-millis"}]},
		{"name": "card", "type": ["null", {"type": "record", "name": "Card", "fields": [{"name": "country", "type": "string"}]}]},
		{"name": "refund_of", "type": ["null", "Payment"]},
		{"name": "amount", "type": "double"},
		{"name": "result", "type": {"type": "enum", "name": "Result", "symbols": ["OK", "DECLINED"]}}]}`)
	const event = "time=created_us unit=us id=payment_id "
	for target, want := range map[string]string{
		"result": event + "type=multiclass classes=OK,DECLINED known_at=settled by=merchant_id,card.country",
		"amount": event + "type=continuous known_at=settled by=merchant_id,card.country,result",
	} {
		if c, _ := guess(t, path, target); describe(c) != want {
			t.Errorf("guessed %q, want %q", describe(c), want)
		}
	}
}

func TestRefusals(t *testing.T) {
	manyWords := "label"
	for i := range 101 {
		manyWords += fmt.Sprint(" / w", i)
	}
	for want, path := range map[string]string{
		`did you mean "labels"?`: csvOf(t, "c,labels / a,1"),
		`did you mean "lable"?`:  save(t, "a.avsc", `{"type": "record", "name": "A", "fields": [{"name": "lable", "type": "int"}]}`),
		"has no rows":            csvOf(t, "c,label"),
		"empty in every row":     csvOf(t, "c,label / a,"),
		"nothing to learn":       csvOf(t, "c,label / a,fraud / b,"),
		"too many for classes":   csvOf(t, manyWords),
		"Avro schema":            save(t, "a.avsc", "{"),
		"only records":           save(t, "a.avsc", `"string"`),
	} {
		if _, err := write(t, path, "label"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}
