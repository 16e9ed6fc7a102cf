package main

import (
	"encoding/binary"
	"encoding/xml"
	"io"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/streamenc/streamenc/internal/testbed"
)

func TestEveryRowRunsAndResultsAreGathered(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark runs on Linux")
	}
	out := t.TempDir()
	every := "-rows=" + strings.Join(namesOf(allRows), ",")
	o, err := parseOptions([]string{every, "-events=5000", "-open=20000", "-rounds=1", "-window=100ms", "-checkpoint-every=50ms", "-session-timeout=2s", "-peers=", "-out", out}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	o.startServers = func() (*testbed.Servers, error) { return testbed.Start(false) }
	earlier := results{resultsFormat, map[string]section{"memory": {Note: "stale"}}}
	if err := earlier.save(out); err != nil {
		t.Fatal(err)
	}
	var printed strings.Builder
	if err := run(t.Context(), o, &printed, slog.New(slog.NewTextHandler(t.Output(), nil))); err != nil {
		t.Fatal(err)
	}
	all, err := loadResults(filepath.Join(out, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range allRows {
		if len(all.Sections[r.name].Lines) == 0 {
			t.Errorf("row %s has no result", r.name)
		}
	}
	if printed.String() != all.markdown() {
		t.Errorf("printed\n%s\nbut saved\n%s", &printed, all.markdown())
	}
	plot, err := os.ReadFile(filepath.Join(out, "performance.svg"))
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Bars []struct{} `xml:"rect"`
	}
	if err := xml.Unmarshal(plot, &drawn); err != nil || len(drawn.Bars) < 3 {
		t.Errorf("the plot has %d bars, error %v", len(drawn.Bars), err)
	}
}

func TestTheCheckRefusesWrongOutput(t *testing.T) {
	const events = 100
	d := newDataset(5000, 1000)
	for name, tc := range map[string]struct {
		spoil func(records [][]byte) [][]byte
		want  string
	}{
		"right":     {func(r [][]byte) [][]byte { return r }, ""},
		"lost":      {func(r [][]byte) [][]byte { return r[1:] }, "lacks"},
		"repeated":  {func(r [][]byte) [][]byte { return append(r, r[7]) }, "payment 7 twice"},
		"new field": {func(r [][]byte) [][]byte { r[7][frameSize+1]++; return r }, "payment 7 is not its input"},
		"new value": {func(r [][]byte) [][]byte {
			value := r[7][len(d.payment(7).appendAvro(nil))+frameSize:]
			binary.LittleEndian.PutUint64(value, math.Float64bits(math.Float64frombits(binary.LittleEndian.Uint64(value))+1e-8))
			return r
		}, "card_risk of payment 7"},
	} {
		t.Run(name, func(t *testing.T) {
			transcode, err := newMapTranscoder()
			records := make([][]byte, events)
			for i := 0; i < events && err == nil; i++ {
				var one recordBuffer
				err = transcode([][]byte{d.payment(i).appendAvro(make([]byte, frameSize))}, &one)
				records[i] = one.bytes
			}
			if err != nil {
				t.Fatal(err)
			}
			out, records := newOutput(d, events, meanColumns), tc.spoil(records)
			for i := 0; i < len(records) && err == nil; i++ {
				err = out.addAvro(records[i])
			}
			if err == nil {
				err = out.checkMeans()
			}
			if (err == nil) != (tc.want == "") || (err != nil && !strings.Contains(err.Error(), tc.want)) {
				t.Errorf("got %v, want %q", err, tc.want)
			}
		})
	}
}

// That the definitions agree with the product is shown by the rows.
func TestTheSampledCheckRefusesAWrongValueOfEachFeature(t *testing.T) {
	o, err := parseOptions([]string{"-events=5000"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	h, err := newHarness(t.Context(), o, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer h.close()
	for _, tc := range []struct {
		workload
		define definitions
	}{{h.rich(), richOracle}, {h.fraud(), fraudOracle}} {
		out, sample := newOutput(tc.dataset, tc.events, tc.columns), sampleOf(tc.events)
		for i := range tc.events {
			if _, err := out.addRow(out.timeOf(i)); err != nil {
				t.Fatal(err)
			}
		}
		features := tc.define(out, sample)
		for _, index := range sample {
			values := features(index)
			for i, c := range tc.columns {
				out.row(index)[i] = values[c.name]
			}
		}
		if err := tc.check(out); err != nil {
			t.Fatal(err)
		}
		index := sample[len(sample)/2]
		for i, c := range tc.columns {
			right := out.row(index)[i]
			wrong := []float64{0}
			if !math.IsNaN(right) {
				wrong = []float64{null, right + 2*max(1e-9, c.tolerance)*max(1, math.Abs(right))}
			}
			for _, value := range wrong {
				out.row(index)[i] = value
				if err := tc.check(out); err == nil || !strings.HasPrefix(err.Error(), c.name+" of payment") {
					t.Errorf("%s: %v in place of %v gave the error %v", c.name, value, right, err)
				}
			}
			out.row(index)[i] = right
		}
	}
}

func TestMoreCoresAreBoundedByTheLongestPartThatOneMustDo(t *testing.T) {
	for _, tc := range []struct {
		percents map[string]int64
		want     [2]float64
	}{
		{map[string]int64{"serial": 2, "decode": 98}, [2]float64{8, 32}},
		{map[string]int64{"serial": 10, "lane card": 15, "lane mcc": 5, "": 70}, [2]float64{4, 4}},
		{map[string]int64{"serial": 11, "lane a": 8, "lane b": 8, "lane c": 8, "lane d": 8, "lane e": 8, "lane f": 8, "lane g": 8, "lane h": 8, "lane i": 8, "": 17}, [2]float64{5, 1 / 0.19}},
		{map[string]int64{"serial": 10, "serial-read": 50, "serial-write": 40}, [2]float64{2, 2}},
	} {
		var p profile.Profile
		for name, percent := range tc.percents {
			stage, lane, _ := strings.Cut(name, " ")
			p.Sample = append(p.Sample, &profile.Sample{Value: []int64{percent}, Label: map[string][]string{"stage": {stage}, "lane": {lane}}})
		}
		if d := divide(&p); !agree(d.mostSpeedUp(8), tc.want[0]) || !agree(d.mostSpeedUp(32), tc.want[1]) {
			t.Errorf("%v: got %v and %v, want %v", tc.percents, d.mostSpeedUp(8), d.mostSpeedUp(32), tc.want)
		}
	}
}

func TestSteadyRateLeavesOutWarmUpAndWhatFollowsTheBacklog(t *testing.T) {
	c := newCommits()
	for i, second := range []int64{0, 10, 11, 12, 13, 14, 60} {
		c.all[transaction{number: i}] = commit{time.Unix(second, 0), 100}
	}
	if got, err := c.steadyRate(600); got != 400/4 || err != nil {
		t.Errorf("got %v, %v; want 400 events in 4 s", got, err)
	}
}

func TestARatioIsThatOfTwoMedians(t *testing.T) {
	var s section
	s.compare("speed", rate, series{"ours", []figures{{rate: 900}, {rate: 60}, {rate: 50}}}, series{"peer", []figures{{rate: 100}}})
	if got := s.Lines[0].Ratio; got != "0.6×" {
		t.Errorf("got %s, want 0.6×", got)
	}
}
