package e2e

import (
	"crypto/rand"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

func (s *scene) wantNoDeadLetter() {
	s.t.Helper()
	if letters := s.Read(s.Rejected); len(letters) > 0 {
		s.t.Fatalf("%d records were rejected, the first with %s", len(letters), header(letters[0], "streamenc-error"))
	}
}

func TestAFaultOfTheConfigStopsTheRunAndLosesNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ wrong, cause string }{
		"a time with no unit":      {strings.Replace(countCards, ", time_unit: ms", "", 1), "set event.time_unit"},
		"a label outside its type": {countCards + "targets: {big: {field: at}}\n", "limits.first_rejections"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			s.CreateTopic(s.Input, 3)
			payments := makePayments(30, 200)
			s.Produce(s.PaymentRecords(payments)...)
			s.Run(1, "run", "-c", s.Config(tc.wrong+live), "--until-end").WantLog(tc.cause)
			s.wantNoDeadLetter()

			config := s.Config(countCards + live)
			s.MustRun("run", "-c", config, "--until-end")
			s.WantValues(s.Read(s.Output), s.Values(paymentFields, "backfill", "-c", config, "-i", s.PaymentsFile(payments)), tolerance)
			s.MustRun("verify", "-c", config).WantVerifiedEvents(200)
		})
	}
}

func TestJSONOnAnAvroTopicStopsTheRunUntilItIsWaived(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 2)
	junk := func() (records []*kgo.Record) {
		for n := range 100 {
			records = append(records, &kgo.Record{Topic: s.Input, Key: []byte(strconv.Itoa(n)), Value: fmt.Appendf(nil, `{"at": %d}`, n)})
		}
		return records
	}
	s.Produce(junk()...)
	config := s.Config(countCards + live)
	stopped := s.Run(1, "run", "-c", config, "--until-end")
	for _, text := range []string{"has never had a record accepted", "has no Confluent or single-object frame", "limits.first_rejections: 0"} {
		stopped.WantLog(text)
	}
	s.wantNoDeadLetter()
	s.MustRun("run", "-c", s.Config(countCards+"limits: {first_rejections: 0}\n"+live), "--until-end").
		WantLog("the commonest cause, for 100 records, was as in: the value")

	// Once the topic has had a good record, junk stops the run only if the config asks for that.
	s.Produce(s.PaymentRecords([]payment{{at: dawn}})...)
	s.MustRun("run", "-c", config, "--until-end")
	s.Produce(junk()...)
	s.Run(1, "run", "-c", s.Config(countCards+"limits: {rejections_in_a_row: 50}\n"+live), "--until-end").WantLog("limits.rejections_in_a_row: 0")
	s.MustRun("run", "-c", config, "--until-end").WantLog("100 rejected as invalid")
	if letters := s.Read(s.Rejected); len(letters) != 200 {
		t.Errorf("there are %d dead letters, want 200", len(letters))
	}
}

func TestFieldsMatchInAnyCaseAsInAFile(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	s.Produce(s.PaymentRecords([]payment{{card: "x", at: dawn}, {card: "y", at: dawn + 1}, {card: "x", at: dawn + 2}})...)
	config := s.Config(strings.Replace(countCards, "[card]", "[Card]", 1) + live)
	s.MustRun("run", "-c", config, "--until-end")
	if seen := s.Column(s.Read(s.Output), "seen"); seen != "0 0 1" {
		t.Errorf("seen is %s", seen)
	}
}

func TestOneEventDated2099LeavesHistoryInOrder(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 3)
	payments := makePayments(31, 3000)
	stray := payment{id: "stray", card: "stray", at: time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()}
	records := s.PaymentRecords(append(append(payments[:1000:1000], stray), payments[1000:]...))
	s.Produce(records...)
	config := s.Config(strings.Replace(countCards, "[card]", "[card], window: 5m", 1) + live)
	run := s.MustRun("run", "-c", config, "--until-end")
	run.WantLog("3,001 events encoded (1 late)")
	run.WantLog(fmt.Sprintf("(1 record: %s/%d@%d)", s.Input, records[1000].Partition, records[1000].Offset))

	var others []*kgo.Record
	for _, r := range s.Read(s.Output) {
		if fields := s.Decode(r); fields["id"] != "stray" {
			others = append(others, r)
		} else if asOf := fields["streamenc_as_of"].(time.Time); fields["streamenc_late"] != true || asOf.UnixMilli() > payments[1000].at {
			t.Errorf("the event was encoded as of %v, and late is %v", asOf, fields["streamenc_late"])
		}
	}
	s.WantValues(others, s.Values(paymentFields, "backfill", "-c", config, "-i", s.PaymentsFile(payments)), tolerance)
	s.MustRun("verify", "-c", config).WantVerifiedEvents(3001)
}

func TestAFloodOfUnmatchedLabelsIsBounded(t *testing.T) {
	t.Parallel()
	s, _ := newLabelScene(t)
	// 64 MiB allow 16,384 labels. All 60,000 would take over half of it.
	const flood, kept = 60_000, 16_384
	config := s.Config(streamFeatures + "limits: {memory: 64MiB, step_records: 5000}\n" + live)
	s.Produce(s.PaymentRecords([]payment{{id: "a", merchant: "m", at: dawn}})...)
	chargebacks := []chargeback{{"a", dawn + 1, 1}}
	for n := range flood {
		chargebacks = append(chargebacks, chargeback{fmt.Sprint(n, strings.Repeat("x", 250)), dawn + 2 + int64(n), 1})
	}
	s.Produce(s.ChargebackRecords(chargebacks)...)
	run := s.MustRun("run", "-c", config, "--until-end")
	run.WantLog(fmt.Sprintf("%d rejected as unmatched", flood-kept))
	run.WantLog("limits.waiting_labels")

	// The one good label is the oldest, and has been kept: (1 + 5 * 1) / (1 + 5).
	s.Produce(s.PaymentRecords([]payment{{id: "b", merchant: "m", at: dawn + 2}})...)
	s.MustRun("run", "-c", config, "--until-end")
	if risk := s.Column(s.Read(s.Output), "merchant_risk"); risk != "0.5 1" {
		t.Errorf("merchant_risk is %s", risk)
	}
	s.MustRun("verify", "-c", config).WantVerifiedEvents(2)
}

// redisCount returns a number from INFO, or 0 if it is not there yet.
func (s *scene) redisCount(redis *testbed.Redis, section, before string) int {
	match := regexp.MustCompile(before + `(\d+)`).FindStringSubmatch(redis.Admin.Info(s.Context(), section).Val())
	if match == nil {
		return 0
	}
	n, err := strconv.Atoi(match[1])
	s.Must(err)
	return n
}

func TestHeldRecordsAreStoredOnceAndAFullRedisIsLeftInPeace(t *testing.T) {
	t.Parallel()
	testbed.RequireReal(t)
	s := newScene(t)
	redis, err := testbed.StartRedis(testbed.RedisOptions{})
	s.Must(err)
	t.Cleanup(redis.Close)
	s.Env["REDIS"], s.Env["SESSION_TIMEOUT"] = redis.URL, "10s"
	s.CreateTopic(s.Input, 1)
	payments := makePayments(32, 4000)
	for i := range payments {
		for len(payments[i].merchant) < 10_000 {
			payments[i].merchant += rand.Text()
		}
	}
	records, fed := s.PaymentRecords(payments), 0
	config := s.Config(countCards + "order: {wait: 1h}\n" + serving + live)
	run := s.Start("run", "-c", config)
	feed := func(n int) {
		s.Produce(records[fed : fed+n]...)
		fed += n
		run.WantMetrics(fmt.Sprintf(`held_records{shard="0"} %d$`, fed))
	}
	received := func() int { return s.redisCount(redis, "stats", "total_net_input_bytes:") }
	awaitCheckpoint := func() {
		s.Eventually("a checkpoint of all steps", func() bool {
			return strings.Contains(s.MustRun("status", "-c", config, "--json").Stdout(), `"steps_behind": 0`)
		})
	}
	feed(3990)
	awaitCheckpoint()
	before := received()
	feed(1)
	awaitCheckpoint()
	if sent := received() - before; sent > 20<<20 {
		t.Errorf("one more record beside 40 MB that are held cost Redis %d bytes", sent)
	}

	s.Must(redis.Admin.ConfigSet(s.Context(), "maxmemory", "1").Err())
	began := time.Now()
	feed(1)
	run.WantLog("raise maxmemory")
	time.Sleep(5 * time.Second)
	// The pauses double from a second, and an attempt has two writers.
	refused := s.redisCount(redis, "errorstats", "errorstat_OOM:count=")
	if most := 2 * (1 + int(math.Log2(1+time.Since(began).Seconds()))); refused == 0 || refused > most {
		t.Errorf("Redis refused %d writes in %v, want at most %d", refused, time.Since(began), most)
	}
	s.Must(redis.Admin.ConfigSet(s.Context(), "maxmemory", "0").Err())
	run.Stop()
}
