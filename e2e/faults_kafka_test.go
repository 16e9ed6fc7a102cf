package e2e

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func (s *scene) DeleteTopic(topic string) {
	s.t.Helper()
	_, err := kadm.NewClient(s.Client()).DeleteTopic(s.Context(), topic)
	s.Must(err)
}

func (s *scene) AddPartitions(topic string, n int) {
	s.t.Helper()
	admin := kadm.NewClient(s.Client())
	before, err := admin.ListEndOffsets(s.Context(), topic)
	s.Must(err)
	added, err := admin.CreatePartitions(s.Context(), n, topic)
	s.Must(err)
	s.Must(added.Error())
	s.Eventually("the new partitions", func() bool {
		ends, err := admin.ListEndOffsets(s.Context(), topic)
		return err == nil && ends.Error() == nil && len(ends[topic]) == len(before[topic])+n
	})
}

// On makes a record for a partition, of a payment some seconds after dawn.
func (s *scene) On(partition int32, id string, second int64) *kgo.Record {
	record := s.PaymentRecords([]payment{{id: id, at: dawn + second*1000}})[0]
	record.Partition = partition
	return record
}

// WantColumn waits for as many output records as want has words, and compares a field of theirs.
func (s *scene) WantColumn(field, want string) {
	s.t.Helper()
	if got := s.Column(s.WaitForOutput(len(strings.Fields(want))), field); got != want {
		s.t.Fatalf("the output has %s %q, want %q", field, got, want)
	}
}

func TestACutFromKafkaOrTheRegistryIsWaitedOut(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	via := r.Proxies()
	owner := r.Owner()
	via.registry.Cut()
	r.Feed(300)
	owner.WantLog("waiting for the schema registry")
	via.registry.Mend()
	r.Flow(300)

	// Cut off in the middle of a step, the owner is replaced, and returns as a standby.
	r.Direct()
	heir := r.Standby()
	via.kafka.Set(&trap{matches: is(kmsg.Produce), after: func([]byte) bool { via.kafka.Cut(); return false }})
	r.Flow(300)
	heir.WantLog("msg=running")
	via.kafka.Mend()
	heir.Stop()
	r.Flow(300)
	r.WantVerified()
}

func TestInputThatExpiresUnreadStopsTheRunUntilThatIsAccepted(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 1)
	r.Feed(300)
	r.Drain(0)
	r.Feed(300)
	r.Expire(r.Input, 1)
	r.payments, r.fed = slices.Delete(r.payments, 300, 600), 300
	r.Feed(300)
	stopped := r.Drain(1)
	stopped.WantLog("of " + r.Input + "/0 before they were read")
	stopped.WantLog("--accept-state-loss")
	r.Drain(0, "--accept-state-loss")
	r.Feed(300)
	r.Drain(0)
	r.WantRight()
}

func TestARecreatedInputStopsTheRunUntilThatIsAccepted(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	owner := r.Owner()
	r.Flow(300)
	r.DeleteTopic(r.Input)
	r.CreateTopic(r.Input, 2)
	// More than was read before, so that the old offsets exist in the new topic too.
	r.Feed(900)
	owner.WantExit(1)
	r.Drain(1).WantLog("was deleted and recreated")
	r.Drain(0, "--accept-state-loss")
	r.WantRight()
}

func TestADeletedJournalStopsEveryInstance(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	instances := []instance{r.Owner(), r.Standby()}
	r.Flow(300)
	r.DeleteTopic(r.Journal)
	for _, i := range instances {
		i.WantExit(1)
		i.WantLog("start a pipeline with a new name and output topic, from a seed")
	}
	r.Drain(1).WantLog("has run before")

	r.MustRun("snapshot", "-c", r.config, "-o", "last.snap")
	r.Feed(300)
	renamed := r.Config(inlineFeatures + strings.NewReplacer("name: ${NAME}", "name: ${NAME}-2", "-out", "-out-2").Replace(live))
	r.MustRun("run", "-c", renamed, "--seed", "last.snap", "--until-end")
	r.WantValues(append(r.Read(r.Output), r.Read(r.Output+"-2")...), r.Backfill(r.config, r.payments[:r.fed], nil), tolerance)
}

func TestTheJournalCanBeTrimmedAsDocumented(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	r.Feed(300)
	r.Drain(0)
	started := regexp.MustCompile(`journal_offset=(\d+)`).FindStringSubmatch(r.Drain(0).Stderr())
	offset, err := strconv.ParseInt(started[1], 10, 64)
	r.Must(err)
	r.MustRun("snapshot", "-c", r.config, "-o", "trim.snap")
	var offsets kadm.Offsets
	offsets.AddOffset(r.Journal, 0, offset, -1)
	deleted, err := kadm.NewClient(r.Client()).DeleteRecords(r.Context(), offsets)
	r.Must(err)
	r.Must(deleted.Error())

	r.Feed(200)
	r.Drain(0)
	r.MustRun("verify", "-c", r.config, "--seed", "trim.snap").WantVerifiedEvents(200)
	r.SetKeys(keys{})
	r.Feed(200)
	r.Drain(1).WantLog("has lost its records before offset")
	r.Drain(0, "--seed", "trim.snap")
	r.WantRight()

	r.SetKeys(keys{})
	r.Feed(200)
	r.Drain(0, "--accept-state-loss").WantLog("200 events encoded")
}

func TestAddedPartitionsArePickedUpByOneShard(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 2)
	owner := r.Owner()
	r.Flow(300)
	owner.WantLogAgain("msg=running", func() { r.AddPartitions(r.Input, 3) })
	r.Flow(600)
	r.WantVerified()
}

const stalls = "going on without a partition"

func TestAnOpenTransactionHoldsTheMergeOnlyUntilMaxStall(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(countCards + "order: {max_stall: 500ms}" + live)
	s.CreateTopic(s.Input, 2)
	// The aborted record's marker comes after the open one, so a reader is given
	// nothing at all for offset 1, though it is below the last stable offset.
	s.Produce(s.On(0, "a", 1))
	aborted, open := s.Begin("aborted", s.On(0, "never", 2)), s.Begin("open", s.On(0, "b", 3))
	s.Must(aborted.EndTransaction(s.Context(), kgo.TryAbort))
	s.Produce(s.On(1, "c", 4))

	s.MustRun("replay", "-c", config, "-o", "fresh.csv").WantLog("replayed 2 events")
	s.MustRun("run", "-c", config, "--until-end")
	s.MustRun("verify", "-c", config)
	owner := s.Start("run", "-c", config)
	s.Produce(s.On(1, "d", 5))
	s.WantColumn("id", "a c d")
	owner.WantLog(stalls)

	s.Must(open.EndTransaction(s.Context(), kgo.TryCommit))
	s.WantColumn("id", "a b c d")
	s.WantColumn("streamenc_late", "false true false false")
	s.MustRun("verify", "-c", config)
}

func TestAPartitionThatCannotBeFetchedHoldsTheMergeOnlyUntilMaxStall(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(countCards + "order: {max_stall: 500ms}" + live)
	s.CreateTopic(s.Input, 2)
	s.Produce(s.On(0, "a", 1), s.On(1, "b", 2), s.On(0, "c", 3))
	via := s.Proxies()
	via.kafka.locked(func() {
		via.kafka.editFetch = func(response *kmsg.FetchResponse) {
			for _, topic := range response.Topics {
				for i, p := range topic.Partitions {
					if p.Partition == 1 {
						topic.Partitions[i].ErrorCode, topic.Partitions[i].RecordBatches = kerr.KafkaStorageError.Code, nil
					}
				}
			}
		}
	})
	owner := s.Start("run", "-c", config)
	s.WantColumn("id", "a c")
	owner.WantLog("KAFKA_STORAGE_ERROR")
	owner.WantLog(stalls)
	via.kafka.Mend()
	s.WantColumn("streamenc_late", "false false true")
	s.MustRun("verify", "-c", config)
}

func TestAPartitionFarBehindTheRestMakesNothingLate(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(inlineFeatures + "limits: {step_records: 500, held: 1MiB}" + live)
	s.CreateTopic(s.Input, 3)
	// Partition 0 has a long way to go before it reaches the time at which the others start.
	payments := makePayments(51, 20_000)
	records := s.PaymentRecords(payments)
	for i, record := range records {
		if record.Partition = 0; i >= 12_000 {
			record.Partition = int32(i % 3)
		}
	}
	s.Produce(records...)
	s.MustRun("run", "-c", config, "--until-end").WantLog("(0 late)")
	s.WantValues(s.Read(s.Output), s.Backfill(config, payments, nil), tolerance)
}

func TestAProducersWrongClockMovesNothingAndTheClockSurvivesARestart(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(countCards + live)
	s.CreateTopic(s.Input, 1, "message.timestamp.after.max.ms=9223372036854775807")
	const year = 365 * 86_400
	// These three reached Kafka a second apart, whatever they say of themselves.
	records := []*kgo.Record{s.On(0, "a", 1), s.On(0, "future", 50*year), s.On(0, "b", 3), s.On(0, "past", -50*year)}
	for i, record := range records[:3] {
		record.Timestamp = time.UnixMilli(dawn + int64(i+1)*1000)
	}
	s.Produce(records...)
	s.MustRun("run", "-c", config, "--until-end")
	s.Produce(s.On(0, "older", 2))
	s.MustRun("run", "-c", config, "--until-end")

	// This one's Kafka timestamp is as wrong as its field. The partition is history, so it is an outlier.
	wrong := s.On(0, "all-wrong", 50*year)
	wrong.Timestamp = time.UnixMilli(dawn + 50*year*1000)
	s.Produce(wrong)
	s.MustRun("run", "-c", config, "--until-end")

	s.WantColumn("streamenc_late", "false false false true true true")
	for i, record := range s.Read(s.Output) {
		asOf := s.Decode(record)["streamenc_as_of"].(time.Time)
		if asOf.UnixMilli() != dawn+int64(min(i+1, 3))*1000 {
			t.Errorf("event %d was encoded as of %v", i, asOf)
		}
	}

	// In real time such a record takes the present time.
	s.Produce(s.On(0, "present", time.Now().Unix()-dawn/1000))
	s.MustRun("run", "-c", config, "--until-end")
	again := s.On(0, "all-wrong-again", 50*year)
	again.Timestamp = wrong.Timestamp
	began := time.Now()
	s.Produce(again)
	s.MustRun("run", "-c", config, "--until-end")
	last := s.Decode(s.Read(s.Output)[7])
	if asOf := last["streamenc_as_of"].(time.Time); last["streamenc_late"] != false || asOf.Before(began) || asOf.After(time.Now()) {
		t.Errorf("in real time the event was encoded as of %v, and late is %v", asOf, last["streamenc_late"])
	}
	s.MustRun("verify", "-c", config)
}

func TestARenamedPipelineDoesNotProduceEverythingAgain(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	r.Feed(300)
	r.Drain(0)
	r.MustRun("snapshot", "-c", r.config, "-o", "old.snap")
	r.Feed(300)
	r.config = r.Config(inlineFeatures + strings.Replace(live, "name: ${NAME}", "name: ${NAME}-2", 1))
	if said := r.Run(1, "check", "-c", r.config).Stdout(); !strings.Contains(said, "would produce every event again") {
		t.Errorf("check said:\n%s", said)
	}
	r.Drain(2).WantLog("would produce every event again")
	r.Drain(0, "--seed", "old.snap")
	r.WantRight()
}

func TestAnOwnerCutOffFromItsGroupIsNotReady(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+serving+"standby: {max_lag: 1s}"+live, 1)
	via := r.Proxies()
	owner := r.Owner().API()
	via.kafka.Cut()
	owner.Await("/readyz", "", "joining")
	via.kafka.Mend()
	owner.Await("/readyz", "", "running")
}
