package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

// A new user's first five commands, on a file as a spreadsheet would save it.
func TestFromACSVToALivePipeline(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	const rows = 200
	var csv strings.Builder
	csv.WriteString("Order ID,Order Date,Shop: Name,zip,Price,Returned?\r\n")
	for i := range rows {
		at := time.Date(2024, 3, 1, 5*i, 0, 0, 0, time.UTC).Format("02/01/2006 15:04")
		fmt.Fprintf(&csv, "%d,%s,\"Café, no. %d\",%05d,%d.50,%s\r\n", i, at, i%7, i%11, i, []string{"Yes", "No", "No"}[i*i%7%3])
	}
	orders := s.Write("My Orders.csv", csv.String())

	yaml := s.MustRun("init", "-i", orders, "--target", "Returned?").Stdout()
	scores := s.MustRun("report", "-c", s.Config(yaml), "-i", orders, "-o", "report.html").Stdout()
	page, err := os.ReadFile(filepath.Join(s.Dir, "report.html"))
	if s.Must(err); !strings.Contains(scores, "shop_name_returned") || !strings.Contains(string(page), "Café, no. 3") {
		t.Errorf("the report lacks the shops:\n%s", scores)
	}

	// The config must name dev's default addresses, which are then swapped for free ones.
	dev := s.Start("dev", "--kafka", "127.0.0.1:0", "--registry", "127.0.0.1:0", "--redis", "127.0.0.1:0")
	s.Eventually("the addresses", func() bool { return strings.Contains(dev.Stdout(), "redis://") })
	address := regexp.MustCompile(`127\.0\.0\.1:\d+`)
	help, free := s.MustRun("dev", "--help").Stdout(), address.FindAllString(dev.Stdout(), -1)
	var swaps []string
	for i, flag := range []string{"kafka", "registry", "redis"} {
		usual := address.FindString(regexp.MustCompile(`--` + flag + ` .*default.*`).FindString(help))
		if usual == "" || strings.Count(yaml, usual) != 1 {
			t.Fatalf("dev's --%s is %q by default, but the config is:\n%s", flag, usual, yaml)
		}
		swaps = append(swaps, usual, free[i])
	}
	config := s.Config(strings.NewReplacer(swaps...).Replace(yaml))
	s.MustRun("publish", "-c", config, "-i", orders)
	s.MustRun("run", "-c", config, "--until-end")

	features := func(lines string) (values [][2]float64) {
		for line := range strings.Lines(lines) {
			var row struct {
				Shop float64 `json:"shop_name_returned"`
				Zip  float64 `json:"zip_returned"`
			}
			s.Must(json.Unmarshal([]byte(line), &row))
			values = append(values, [2]float64{row.Shop, row.Zip})
		}
		return values
	}
	live := features(s.MustRun("tail", "-c", config, "--until-end").Stdout())
	files := features(s.MustRun("backfill", "-c", config, "-i", orders, "-o", "-", "--output-format", "jsonl").Stdout())
	if len(live) != rows || live[0] != [2]float64{0.5, 0.5} || fmt.Sprint(live) != fmt.Sprint(files) {
		t.Errorf("live:\n%v\nbackfill:\n%v", live, files)
	}
	dev.Stop()
}

func TestInitIsToldWhenLabelsAreKnown(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	payments := s.Write("payments.csv", "id,paid,shop,bad\np1,2025-01-01,a,1\np2,2025-01-10,a,0\np3,2025-01-20,a,0\np4,2025-01-20,b,0\n")
	chargebacks := s.Write("day=1.csv", "id,reported\np1,2025-01-15\n")
	// Either way the fraud is known on the 15th: after p2, and before p3.
	for _, tc := range []struct {
		init, backfill []string
		want           string
	}{
		{[]string{"--target", "bad", "--delay", "14d"}, nil, "p2,2025-01-10,a,0,0.5\np3,2025-01-20,a,0,1.0\n"},
		{[]string{"--labels", "bad=" + chargebacks}, []string{"--labels", chargebacks}, "p2,2025-01-10,a,0,0.0\np3,2025-01-20,a,0,0.5\n"},
	} {
		config := s.Config(s.MustRun(append([]string{"init", "-i", payments}, tc.init...)...).Stdout())
		got := s.MustRun(append([]string{"backfill", "-c", config, "-i", payments, "-o", "-"}, tc.backfill...)...).Stdout()
		if !strings.Contains(got, "shop_bad\n") || !strings.Contains(got, tc.want) {
			t.Errorf("after init %v, the backfill gives:\n%s", tc.init, got)
		}
	}
	s.MustRun("init", "-i", payments, "--labels", chargebacks) // a path may have an = in it
	s.Run(2, "init", "-i", payments, "--labels", chargebacks, "--delay", "1d").WantLog("--delay is for a label in the events' own rows")
}

func TestNamesThatAvroDoesNotAllowWorkEverywhere(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(`
event: {time: Closed On}
targets: {outcome: {field: Outcome, type: multiclass, classes: [Won deal, No-show, No show]}}
features: [{name: rep, by: [Sales Rep], smoothing: 0}]
` + serving + live)
	deals := s.Write("deals.csv", "Closed On,Sales Rep,Outcome\n2024-03-01,Ann,Won deal\n2024-03-02,Ann,No show\n2024-03-03,Bo,No-show\n")
	if said := s.MustRun("publish", "-c", config, "-i", deals).Stderr(); strings.Contains(said, "Warning") {
		t.Errorf("publish said: %s", said)
	}
	run := s.Start("run", "-c", config)
	s.WantColumn("rep_Won_deal", "0.3333333333333333 1 0.5")
	run.API().Want(encodePath, `{"Sales_Rep": "Ann"}`, 200, `"rep_No show":0.5`)
	run.Stop()
	if got := s.Explain("-c", config, "Sales_Rep=Bo")["rep_No-show"].Value; got != 1 {
		t.Errorf("explain gives %v", got)
	}
	header := func(args ...string) string {
		line, _, _ := strings.Cut(s.MustRun(append(args, "-c", config, "-o", "-", "--output-format", "csv")...).Stdout(), "\n")
		return line
	}
	if replayed, filled := header("replay"), header("backfill", "-i", deals); replayed != filled+",streamenc_as_of,streamenc_late" {
		t.Errorf("replay's columns are %s, and backfill's %s", replayed, filled)
	}
	if shown := strings.Join(strings.Fields(s.MustRun("demo", "-c", config, "-i", deals).Stdout()), " "); !strings.Contains(shown, "Ann 1 0 0 Bo 0.5 0 0.5") {
		t.Errorf("the demo shows: %s", shown)
	}
}

func TestPublishWarnsOfDisorderAndExportOfAnEmptyCheckpoint(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(countCards + "order: {wait: 1s}" + live)
	s.CreateTopic(s.Input, 1)
	s.MustRun("run", "-c", config, "--until-end")
	s.Run(1, "export", "-c", config, "--model", "model.json").WantLog("has no event yet")
	s.MustRun("explain", "-c", config, "card=a").WantLog("has no event yet")
	newestFirst := s.PaymentsFile([]payment{{at: dawn + 3000}, {at: dawn + 2000}, {at: dawn + 1000}, {at: dawn}})
	s.MustRun("publish", "-c", config, "-i", newestFirst).WantLog("may take rows as late, and give other values than backfill (2 rows")
}
