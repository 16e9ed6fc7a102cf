package e2e

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// past is payments and their chargebacks, each in order of time.
type past struct {
	payments    []payment
	chargebacks []chargeback
}

func makePast(seed uint64, n int) past {
	payments := makePayments(seed, n)
	return past{payments, makeChargebacks(seed, payments)}
}

// between returns what is stamped from one minute after dawn up to another.
func (p past) between(from, until int64) past {
	outside := func(at int64) bool { return at < dawn+from*60_000 || at >= dawn+until*60_000 }
	return past{
		slices.DeleteFunc(slices.Clone(p.payments), func(p payment) bool { return outside(p.at) }),
		slices.DeleteFunc(slices.Clone(p.chargebacks), func(c chargeback) bool { return outside(c.at) }),
	}
}

func minute(n int64) string { return fmt.Sprint(dawn + n*60_000) }

func (s *scene) Publish(p past) {
	s.t.Helper()
	s.Produce(append(s.PaymentRecords(p.payments), s.ChargebackRecords(p.chargebacks)...)...)
}

// Seed makes a snapshot of all before a minute, from files that may go on after it.
func (s *scene) Seed(config string, p past, until int64) string {
	s.t.Helper()
	path := fmt.Sprintf("until-%d.snap", until)
	s.MustRun("backfill", "-c", config, "-i", s.PaymentsFile(p.payments), "--labels", s.ChargebacksFile(p.chargebacks),
		"--until", minute(until), "--snapshot", path, "-o", "history.csv")
	return path
}

// of keeps the values of some payments.
func (v values) of(payments []payment) values {
	kept := values{}
	for _, p := range payments {
		kept[p.id] = v[p.id]
	}
	return kept
}

// Expire deletes the first share of each partition, as retention would.
func (s *scene) Expire(topic string, share float64) {
	s.t.Helper()
	admin := kadm.NewClient(s.Client())
	ends, err := admin.ListEndOffsets(s.Context(), topic)
	s.Must(err)
	var offsets kadm.Offsets
	ends.Each(func(end kadm.ListedOffset) {
		offsets.AddOffset(topic, end.Partition, int64(float64(end.Offset)*share), -1)
	})
	deleted, err := admin.DeleteRecords(s.Context(), offsets)
	s.Must(err)
	s.Must(deleted.Error())
}

func TestHalfFromFilesAndHalfLiveEqualsOneBackfill(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(20, 8000)
	seed := s.Seed(config, all.between(-1, 20), 15)
	s.Publish(all.between(10, 25))
	s.MustRun("run", "-c", config, "--seed", seed, "--until-end")
	s.Publish(all.between(25, 99))
	s.MustRun("run", "-c", config, "--seed", seed, "--until-end").WantLog("redone=0")

	want := s.Backfill(config, all.payments, all.chargebacks).of(all.between(15, 99).payments)
	s.WantValues(s.Read(s.Output), want, tolerance)
	s.Run(1, "verify", "-c", config).WantLog("give that file with --seed")
	s.MustRun("verify", "-c", config, "--seed", seed)
	s.Run(1, "replay", "-c", config, "-o", "out.csv").WantLog("give that file with --seed")
	s.WantValues(s.Read(s.Output), s.Values(paymentFields, "replay", "-c", config, "--seed", seed), 0)
}

func TestASeedIsRefusedIfTheTopicHasLostWhatFollowsIt(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(21, 4000)
	s.Publish(all)
	s.Expire(s.Input, 0.5)
	s.Run(1, "run", "-c", config, "--seed", s.Seed(config, all, 3), "--until-end").WantLog("make a snapshot with a later --until")
	s.MustRun("run", "-c", config, "--seed", s.Seed(config, all, 12), "--until-end")
	s.WantValues(s.Read(s.Output), s.Backfill(config, all.payments, all.chargebacks).of(all.between(12, 99).payments), tolerance)
}

const newFeature = "  - {name: pair_risk, by: [merchant, card], half_life: 5m}\n"

func TestANewFeatureStartsWarmFromASeed(t *testing.T) {
	t.Parallel()
	for name, makeSeed := range map[string]func(s *scene, config string, all past) string{
		"backfill": func(s *scene, config string, all past) string {
			s.Expire(s.Input, 0.2)
			return s.Seed(config, all, 8)
		},
		"replay": func(s *scene, config string, _ past) string {
			s.MustRun("replay", "-c", config, "--snapshot", "warm.snap")
			return "warm.snap"
		},
		"replay until": func(s *scene, config string, _ past) string {
			s.MustRun("replay", "-c", config, "--until", minute(9), "--snapshot", "warm.snap")
			return "warm.snap"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, before := newLabelScene(t)
			after := s.Config(streamFeatures + newFeature + live)
			all := makePast(22, 6000)
			s.Publish(all.between(-1, 12))
			s.MustRun("run", "-c", before, "--until-end")
			seed := makeSeed(s, after, all)
			s.Publish(all.between(12, 16))
			s.MustRun("run", "-c", before, "--until-end")
			s.Publish(all.between(16, 99))

			refused := s.Run(2, "run", "-c", after, "--until-end")
			refused.WantLog("feature pair_risk needs totals that were not kept")
			refused.WantLog("start_empty: true")
			s.MustRun("run", "-c", after, "--seed", seed, "--until-end")

			want := s.Backfill(after, all.payments, all.chargebacks)
			maps.Copy(want, s.Backfill(before, all.payments, all.chargebacks).of(all.between(-1, 16).payments))
			s.WantValues(s.Read(s.Output), want, tolerance)
			verified := s.MustRun("verify", "-c", after, "--seed", seed)
			count := len(all.payments)
			if name == "backfill" {
				verified.WantLog("were not verified: retention has taken")
				count = len(all.between(16, 99).payments)
			}
			verified.WantVerifiedEvents(count)
		})
	}
}

func TestANewLabelStreamStartsWarmFromASeed(t *testing.T) {
	t.Parallel()
	s, after := newLabelScene(t)
	all := makePast(23, 5000)
	s.Publish(all.between(-1, 14))
	s.MustRun("run", "-c", s.Config(countCards+live), "--until-end")
	early := len(s.Read(s.Output))
	want := s.Backfill(after, all.payments, all.chargebacks)
	if got := s.Values(paymentFields, "replay", "-c", after); !reflect.DeepEqual(got, want.of(all.payments[:early])) {
		t.Error("a replay with a label topic that the live run never read differs from the backfill")
	}

	seed := s.Seed(after, all, 7)
	s.Publish(all.between(14, 99))
	s.MustRun("run", "-c", after, "--seed", seed, "--until-end")
	newer := slices.DeleteFunc(s.Read(s.Output), func(r *kgo.Record) bool { return s.Decode(r)["seen"] != nil })
	s.WantValues(newer, want.of(all.payments[early:]), tolerance)
	s.MustRun("verify", "-c", after, "--seed", seed)
}

func TestASeedWithTheSameFeaturesReplacesTheCheckpointWhole(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(27, 8000)
	s.Publish(all.between(-1, 20))
	s.MustRun("run", "-c", config, "--until-end")
	s.MustRun("snapshot", "-c", config, "-o", "backup.snap")
	s.MustRun("run", "-c", config, "--until-end")
	adopting := s.MustRun("run", "-c", config, "--seed", "backup.snap", "--until-end")
	s.Publish(all.between(20, 99))
	if said := adopting.Stderr() + s.MustRun("run", "-c", config, "--until-end").Stderr(); warnsOfAFault(said) {
		t.Errorf("the checkpoint did not survive the seed:\n%s", said)
	}
	s.WantValues(s.Read(s.Output), s.Backfill(config, all.payments, all.chargebacks), tolerance)
}

func TestASeedAheadOfThePipelineIsRefused(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(24, 3000)
	s.Publish(all.between(-1, 4))
	s.MustRun("run", "-c", config, "--until-end")
	s.Run(1, "run", "-c", config, "--seed", s.Seed(config, all, 8), "--until-end").WantLog("let it catch up first")
}

func TestChangesThatTheTotalsCannotFollowAreRefused(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	s.Publish(makePast(25, 100))
	s.MustRun("run", "-c", config, "--until-end")
	for _, tc := range [][3]string{
		{"window: 4m", "window: 5m", "feature card_risk needs totals"},
		{"horizon: 10m", "horizon: 20m", "its target fraud is new or has changed"},
		{"time_unit: ms", "time_unit: us", "event.time_unit"},
		{"time_unit: ms", "time_unit: ms, dedupe: 1h", "event.dedupe"},
	} {
		s.Run(2, "run", "-c", s.Config(strings.Replace(streamFeatures, tc[0], tc[1], 1)+live), "--until-end").WantLog(tc[2])
	}
	s.MustRun("run", "-c", config, "--until-end")
}

func TestReplay(t *testing.T) {
	t.Parallel()
	s, config := newLabelScene(t)
	all := makePast(26, 4000)
	other := s.Config(streamFeatures + newFeature + live)
	want := s.Backfill(other, all.payments, all.chargebacks)
	replays := func(what string, payments []payment, args ...string) {
		t.Helper()
		if got := s.Values(paymentFields, append([]string{"replay", "-c", other}, args...)...); !reflect.DeepEqual(got, want.of(payments)) {
			t.Errorf("a replay %s gives %d events that are not the backfill's %d", what, len(got), len(payments))
		}
	}
	s.Publish(all.between(-1, 9))
	replays("with no journal", all.between(-1, 9).payments)
	s.MustRun("run", "-c", config, "--until-end")
	s.MustRun("snapshot", "-c", config, "-o", "live.snap")
	s.Publish(all.between(9, 99))
	s.MustRun("run", "-c", config, "--until-end")

	replays("with a new feature", all.payments)
	replays("of a range", all.between(3, 11).payments, "--from", minute(3), "--until", minute(11))
	s.MustRun("replay", "-c", other, "--topic", s.Name+"-again")
	s.WantValues(s.Read(s.Name+"-again"), want, tolerance)
	s.Run(2, "replay", "-c", other, "--topic", s.Output).WantLog("one of the pipeline's own topics")

	s.Expire(s.Input, 0.3)
	s.Run(1, "replay", "-c", config, "-o", "out.csv").WantLog("retention has taken offsets 0 to")
	s.Run(1, "verify", "-c", config).WantLog("no event could be verified")
	later := all.between(9, 99).payments
	if got := s.Values(paymentFields, "replay", "-c", config, "--seed", "live.snap"); !reflect.DeepEqual(got, s.Backfill(config, all.payments, all.chargebacks).of(later)) {
		t.Error("a replay from a snapshot differs from the backfill")
	}
	s.MustRun("verify", "-c", config, "--seed", "live.snap").WantVerifiedEvents(len(later))
}

func TestASeedFromAfterTheLastStepLosesNoHeldEvent(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), streamFeatures+"order: {wait: 2m}\n"+live, 1).WithLabels(makePast(5, 4000))
	r.Feed(4000)
	owner := r.Owner()
	r.WaitForOutput(2000)
	if owner.Stop(); len(r.Read(r.Output)) == r.fed {
		t.Fatal("no event was held")
	}
	r.Drain(0, "--seed", r.Seed(r.config, r.between(-1, 5), (time.Now().UnixMilli()-dawn)/60_000+3))
	if got := len(r.Read(r.Output)); got != r.fed {
		t.Errorf("%d of %d events came out", got, r.fed)
	}
}
