package e2e

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

// newLabelScene makes the input and the label topic, and a config for them.
func newLabelScene(t *testing.T) (*scene, string) {
	s := newScene(t)
	s.CreateTopic(s.Input, 4)
	s.CreateTopic(s.Labels(), 2)
	return s, s.Config(streamFeatures + live)
}

func TestLabelStreamsGiveBackfillsValues(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	payments := makePayments(10, 8000)
	chargebacks := makeChargebacks(10, payments)
	labels := s.ChargebackRecords(chargebacks)
	s.Produce(append(s.PaymentRecords(payments), labels...)...)
	s.MustRun("run", "-c", config, "--until-end")
	s.WantValues(s.Read(s.Output), s.Backfill(config, payments, chargebacks), tolerance)

	// A label is given up once it has waited 5 s, unless its event is open by then.
	times, want := map[string]int64{}, map[string]*kgo.Record{}
	for _, p := range payments {
		times[p.id] = p.at
	}
	for i, c := range chargebacks {
		if at := times[c.id]; (c.at < at-5000 || c.at > at+600_000) && c.at+5000 < payments[len(payments)-1].at {
			want[fmt.Sprint(labels[i].Partition, "@", labels[i].Offset)] = labels[i]
		}
	}
	letters := s.Read(s.Rejected)
	for _, letter := range letters {
		label := want[header(letter, "streamenc-partition")+"@"+header(letter, "streamenc-offset")]
		if label == nil || header(letter, "streamenc-reason") != "unmatched" || !bytes.Equal(letter.Value, label.Value) {
			t.Fatalf("unexpected dead letter %v", letter.Headers)
		}
	}
	if len(letters) != len(want) || len(want) == 0 {
		t.Errorf("%d labels were unmatched, want %d", len(letters), len(want))
	}
}

// Until the labels are sent, their topic looks caught up, and for longer than the wait.
// They then become readable after their events, as when a commit reaches one broker before another.
func TestASlowTransactionsLabelsAreNotLate(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	r := newTrial(newScene(t), streamFeatures+neverLate(time.Second)+live, 4).WithLabels(makePast(11, 3000))
	r.oracle = streamOracle
	r.Owner()
	for range 2 {
		records := r.Next(1000)
		producer := r.Begin("feed", records[:1000]...)
		time.Sleep(3500 * time.Millisecond)
		inTheWay := r.Begin("other", &kgo.Record{Topic: r.Labels(), Partition: 0}, &kgo.Record{Topic: r.Labels(), Partition: 1})
		r.Must(producer.ProduceSync(r.Context(), records[1000:]...).FirstErr())
		r.Must(producer.EndTransaction(r.Context(), kgo.TryCommit))
		time.Sleep(300 * time.Millisecond)
		r.Must(inTheWay.EndTransaction(r.Context(), kgo.TryAbort))
		producer.Close()
		inTheWay.Close()
		r.WaitForOutput(r.fed)
	}
	r.WantRight()
}

func TestAQuietLabelTopicHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s, _ := newLabelScene(t)
	run := s.Start("run", "-c", s.Config(streamFeatures+"order: {max_stall: 1h}\n"+serving+live))
	s.Produce(s.PaymentRecords([]payment{{id: "a", merchant: "m", at: dawn}})...)
	s.WaitForOutput(1)
	s.Produce(s.ChargebackRecords([]chargeback{{"a", dawn + 1000, 1}})...)
	run.WantMetrics(`labels_in_total 1$`)
	for i, at := range []int64{1000, 1001} {
		s.Produce(s.PaymentRecords([]payment{{id: fmt.Sprint(i), merchant: "m", at: dawn + at}})...)
		s.WaitForOutput(i + 2)
	}
	// The chargeback replaces a's default, but only after its own instant: (1 + 5/2) / (2 + 5).
	if risk := s.Column(s.Read(s.Output), "merchant_risk"); risk != "0.5 0 0.5" {
		t.Errorf("merchant_risk is %s", risk)
	}
	run.WantMetrics(`open_events{shard="0",target="fraud"} 3$`, `labels_total{outcome="corrected",target="fraud"} 1$`,
		`labels_total{outcome="defaulted",target="fraud"} 2$`, `newest_label_age_seconds{shard="0",target="fraud"} [1-9]`)
}

func TestEachTargetCanHaveItsOwnLabelTopic(t *testing.T) {
	t.Parallel()
	s, _ := newLabelScene(t)
	s.CreateTopic(s.Name+"-refunds", 1)
	config := s.Config(strings.Replace(streamFeatures, "features:", `  refunded:
    labels: {topic: "${NAME}-refunds", id: id, time: at, horizon: 5m, value: 1, default: 0, default_after: 1m}
features:
  - {name: refund_rate, by: [merchant], of: refunded}`, 1) + live)
	config = s.Config(strings.NewReplacer("smoothing: 5", "of: fraud", "window: 4m", "of: fraud").Replace(s.Text(config)))
	payments := makePayments(11, 3000)
	chargebacks, refunds := makeChargebacks(11, payments), makeChargebacks(12, payments)
	records := s.ChargebackRecords(refunds)
	for _, r := range records {
		r.Topic = s.Name + "-refunds"
	}
	s.Produce(slices.Concat(records, s.ChargebackRecords(chargebacks), s.PaymentRecords(payments))...)
	s.MustRun("run", "-c", config, "--until-end")

	refundsFile := s.Write("refunds.csv", s.Text(s.ChargebacksFile(refunds)))
	s.WantValues(s.Read(s.Output), s.Values(paymentFields, "backfill", "-c", config, "-i", s.PaymentsFile(payments),
		"--labels", "fraud="+s.ChargebacksFile(chargebacks), "--labels", "refunded="+refundsFile), tolerance)
}

// A disordered run is one that no backfill can match, and that only the journal can explain.
func TestADisorderedRunIsVerifiedAndReplayedBitForBit(t *testing.T) {
	t.Parallel()
	s, _ := newLabelScene(t)
	payments := makePayments(13, 4000)
	records := append(s.PaymentRecords(payments), s.ChargebackRecords(makeChargebacks(13, payments))...)
	random := rand.New(rand.NewPCG(13, 13))
	arrival := map[*kgo.Record]int64{}
	for _, r := range records {
		arrival[r] = s.Decode(r)["at"].(int64) + random.Int64N(3000)
	}
	slices.SortStableFunc(records, func(a, b *kgo.Record) int { return int(arrival[a] - arrival[b]) })

	waiting := streamFeatures + "order: {wait: 100ms}\n"
	changed := strings.Replace(streamFeatures, "smoothing: 5", "smoothing: 40", 1) + "  - {name: novel, by: [merchant, card], start_empty: true}\n"
	sent, split := 0, 0
	var config string
	for i, part := range slices.Collect(slices.Chunk(records, len(records)/3+1)) {
		config, split = s.Config([]string{waiting, waiting, changed}[i]+live), sent
		run := s.Start("run", "-c", config)
		run.WantLog("running")
		for burst := range slices.Chunk(part, 200) {
			s.Produce(burst...)
		}
		for _, r := range part {
			if r.Topic == s.Input {
				sent++
			}
		}
		if i == 0 {
			run.Kill()
			continue
		}
		s.WaitForOutput(sent)
		if i == 1 {
			// Beside the live run, and under the only config that it has had so far.
			s.WantValues(s.Read(s.Output), s.Values(paymentFields, "replay", "-c", config), 0)
		}
		run.Stop()
	}
	out := s.Read(s.Output)
	if !strings.Contains(s.Column(out, "streamenc_late"), "true") || strings.Count(s.Column(out, "novel"), "<nil>") != split {
		t.Fatal("the run should have late events, and the new feature only after the change")
	}
	s.MustRun("verify", "-c", config).WantVerifiedEvents(4000)

	// verify reads whatever topic the config names, so a copy can be tampered with.
	for name, tc := range map[string]struct {
		tamper func([]*kgo.Record) []*kgo.Record
		want   string
	}{
		"altered": {func(all []*kgo.Record) []*kgo.Record {
			all[7].Value = slices.Clone(all[7].Value)
			all[7].Value[len(all[7].Value)-9-3*8] ^= 1
			return all
		}, "/0@7, for event " + s.Input + "/0@"},
		"dropped":  {func(all []*kgo.Record) []*kgo.Record { return all[:len(all)-1] }, "is missing"},
		"repeated": {func(all []*kgo.Record) []*kgo.Record { return append(all, new(*all[len(all)-1])) }, "is in no journalled step"},
	} {
		var copies []*kgo.Record
		for _, r := range out {
			copies = append(copies, &kgo.Record{Topic: s.Name + "-" + name, Partition: r.Partition, Key: r.Key, Value: r.Value, Timestamp: r.Timestamp})
		}
		s.CreateTopic(s.Name+"-"+name, 4)
		s.Produce(tc.tamper(copies)...)
		failed := s.Run(1, "verify", "-c", s.Config(strings.Replace(s.Text(config), "${NAME}-out", "${NAME}-"+name, 1)))
		if failed.WantLog(tc.want); name == "altered" {
			failed.WantLog("has merchant_risk = ")
		}
	}
}

func TestAFloodOfUnmatchedLabelsIsCountedOnceAStepIsFull(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	flood := make([]chargeback, 100)
	for i := range flood {
		flood[i] = chargeback{strings.Repeat("x", 700_000), dawn - 3600_000, 1}
	}
	records := s.ChargebackRecords(flood)
	for _, r := range records {
		r.Key = nil
	}
	s.Produce(append(records, s.PaymentRecords(makePayments(1, 10))...)...)
	run := s.MustRun("run", "-c", config, "--until-end")
	run.WantLog("get no dead letter\" labels=5")
	run.WantLog("10 events encoded (0 late), 100 labels read, 95 rejected as unmatched")
}

func TestLabelsThatWaitForTheFirstEventAreNotLostToAChangedTarget(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	s.Produce(s.ChargebackRecords([]chargeback{{"a", dawn, 1}})...)
	s.MustRun("run", "-c", config, "--until-end")
	s.Run(2, "run", "-c", s.Config(strings.Replace(s.Text(config), "horizon: 10m", "horizon: 1h", 1)), "--until-end").WantLog("--seed")
}
