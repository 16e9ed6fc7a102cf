package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestRunGivesBackfillsValuesAndKeepsTheRecordsEnvelope(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(inlineFeatures + live)
	payments := makePayments(1, 5000)
	s.CreateTopic(s.Input, 6)
	inputs := s.PaymentRecords(payments)
	byID := map[string]*kgo.Record{}
	for i, r := range inputs {
		r.Headers = []kgo.RecordHeader{{Key: "trace", Value: []byte(payments[i].id)}}
		byID[payments[i].id] = r
	}
	s.Produce(inputs...)

	s.MustRun("run", "-c", config, "--until-end")
	outputs := s.Read(s.Output)
	s.WantValues(outputs, s.Backfill(config, payments, nil), tolerance)
	for _, out := range outputs {
		fields := s.Decode(out)
		in := byID[fields["id"].(string)]
		if string(out.Key) != string(in.Key) || out.Partition != in.Partition || out.Timestamp.UnixMilli() != in.Timestamp.UnixMilli() || header(out, "trace") != fields["id"] {
			t.Fatalf("output %+v does not keep the key, partition, timestamp and headers of %+v", out, in)
		}
		if asOf := fields["streamenc_as_of"].(time.Time); asOf.UnixMilli() != fields["at"] || fields["streamenc_late"] != false {
			t.Fatalf("an event in order came out as %v", fields)
		}
	}

	s.MustRun("run", "-c", config, "--until-end")
	if again := s.Read(s.Output); len(again) != len(outputs) {
		t.Fatalf("a second run took the output from %d records to %d", len(outputs), len(again))
	}
}

func TestRestartsAndStepSizesChangeNoBit(t *testing.T) {
	t.Parallel()
	whole, broken := newScene(t), newScene(t)
	payments := makePayments(2, 3000)
	whole.CreateTopic(whole.Input, 3)
	whole.Produce(whole.PaymentRecords(payments)...)
	config := whole.Config(inlineFeatures + live)
	whole.MustRun("run", "-c", config, "--until-end")

	broken.CreateTopic(broken.Input, 3)
	broken.Produce(broken.PaymentRecords(payments)...)
	small := broken.Config(inlineFeatures + live + "limits: {step_records: 37}\n")
	for _, n := range []int{100, 1000} {
		run := broken.Start("run", "-c", small)
		broken.WaitForOutput(n)
		run.Stop()
	}
	broken.MustRun("run", "-c", small, "--until-end")
	broken.WantValues(broken.Read(broken.Output), whole.Values(paymentFields, "replay", "-c", config), 0)
}

func TestSIGTERMLeavesNothingToRedo(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["CHECKPOINT_EVERY"] = "1h"
	config := s.Config(inlineFeatures + live)
	s.CreateTopic(s.Input, 2)
	run := s.Start("run", "-c", config)
	run.WantLog("running")
	s.Produce(s.PaymentRecords(makePayments(3, 500))...)
	s.WaitForOutput(500)
	run.Stop()
	s.MustRun("run", "-c", config, "--until-end").WantLog("redone=0")
}

func TestLateEventsAreEncodedAtTheClockOrRejected(t *testing.T) {
	t.Parallel()
	payments := []payment{{id: "a", at: dawn}, {id: "c", at: dawn + 3000}, {id: "b", at: dawn + 2000}, {id: "d", at: dawn + 4000}}
	for _, tc := range []struct {
		order string
		want  string // id, events seen before, seconds used, late
	}{
		{"{}", "a 0 0 false,c 1 3 false,b 1 3 true,d 3 4 false,"},
		{"{late: reject}", "a 0 0 false,c 1 3 false,d 2 4 false,"},
		{"{wait: 1500ms}", "a 0 0 false,b 1 2 false,c 2 3 false,d 3 4 false,"},
	} {
		t.Run(tc.order, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.CreateTopic(s.Input, 1)
			s.Produce(s.PaymentRecords(payments)...)
			s.MustRun("run", "-c", s.Config(countCards+"order: "+tc.order+live), "--until-end")
			var got string
			for _, r := range s.Read(s.Output) {
				f := s.Decode(r)
				got += fmt.Sprintf("%v %v %v %v,", f["id"], f["seen"], (f["streamenc_as_of"].(time.Time).UnixMilli()-dawn)/1000, f["streamenc_late"])
			}
			if got != tc.want {
				t.Errorf("got %s, want %s", got, tc.want)
			}
			if rejected := s.Read(s.Rejected); len(rejected) != 4-strings.Count(tc.want, ",") || (len(rejected) > 0 && header(rejected[0], "streamenc-reason") != "late") {
				t.Errorf("the dead letters are %v", rejected)
			}
		})
	}
}

// Address returns the URL of the instance's HTTP server.
func (i instance) Address() string {
	i.WantLog("serving HTTP")
	return "http://" + regexp.MustCompile(`serving HTTP" address=(\S+)`).FindStringSubmatch(i.Stderr())[1]
}

// Get returns the status and the body of a page of the instance's HTTP server.
func (i instance) Get(path string) (int, string) {
	request, err := http.NewRequestWithContext(i.scene.t.Context(), http.MethodGet, i.Address()+path, nil)
	i.scene.Must(err)
	response, err := http.DefaultClient.Do(request)
	i.scene.Must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	i.scene.Must(err)
	return response.StatusCode, string(body)
}

// WantMetrics waits until /metrics has a line that starts with each pattern.
func (i instance) WantMetrics(patterns ...string) {
	i.scene.t.Helper()
	for _, pattern := range patterns {
		line := regexp.MustCompile("(?m)^streamenc_" + pattern)
		i.scene.Eventually("the metric "+pattern, func() bool {
			_, page := i.Get("/metrics")
			return line.MatchString(page)
		})
	}
}

const serving = "http: {listen: \"127.0.0.1:0\"}\n"

func TestMetricsAndProbes(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	payments := []payment{{id: "a", at: dawn + 1000, card: "x"}, {id: "b", at: dawn, card: "y"}}
	s.Produce(append(s.PaymentRecords(payments), &kgo.Record{Topic: s.Input})...)
	run := s.Start("run", "-c", s.Config(inlineFeatures+serving+live))
	run.WantLog("running")
	run.WantMetrics(`events_in_total 3$`, `events_out_total 2$`, `events_late_total 1$`,
		`records_rejected_total{reason="tombstone"} 1$`, `records_rejected_total{reason="invalid"} 0$`, `lag_offsets{.*} 0$`,
		`step_seconds_count [1-9]`, `end_to_end_seconds_count 2$`, `clock_timestamp_seconds{shard="0"} 1.709251201e\+09$`,
		`categories{shard="0"} 5$`, `checkpoint_age_seconds{shard="0"} 0\.`, `checkpoint_bytes{shard="0"} [1-9]`)
	for path, want := range map[string]string{"/healthz": "ok\n", "/readyz": "running\n"} {
		if status, body := run.Get(path); status != http.StatusOK || body != want {
			t.Errorf("%s gives %d %q", path, status, body)
		}
	}
	run.Stop()
}

func TestAMissingInputIsNamed(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Run(1, "run", "-c", s.Config(inlineFeatures+live)).WantLog("topic " + s.Input + " does not exist")
}

func TestTheMemoryLimitStopsTheRunCleanly(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 2)
	payments := makePayments(4, 20_000)
	s.Produce(s.PaymentRecords(payments)...)
	s.Run(1, "run", "-c", s.Config(inlineFeatures+"limits: {memory: 1MiB}"+live)).WantLog("over half of limits.memory")
	config := s.Config(inlineFeatures + "limits: {memory: 1GiB}" + live)
	s.MustRun("run", "-c", config, "--until-end").WantLog("redone=0")
	s.WantValues(s.Read(s.Output), s.Backfill(config, payments, nil), tolerance)
}
