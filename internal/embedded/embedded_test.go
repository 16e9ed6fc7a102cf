package embedded_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/embedded"
)

func TestOnlyLoopbackIsAllowed(t *testing.T) {
	for addr, want := range map[string]string{
		"": "127.0.0.1:0", ":9092": "127.0.0.1:9092", "localhost:1": "127.0.0.1:1", "[::1]:1": "[::1]:1",
		"0.0.0.0:1": "", "[::]:1": "", "broker:1": "", "9092": "",
	} {
		if got, err := embedded.Loopback(addr); got != want || (err != nil) != (want == "") {
			t.Errorf("Loopback(%q) = %q, %v; want %q", addr, got, err, want)
		}
	}
}

func TestAFailedStartNamesTheServerAndFreesTheOtherPorts(t *testing.T) {
	start := func(o embedded.Options) *embedded.Servers {
		s, err := embedded.Start(o)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(s.Close)
		return s
	}
	running, stopped := start(embedded.Options{}), start(embedded.Options{})
	stopped.Close()

	_, err := embedded.Start(embedded.Options{Kafka: stopped.Kafka, Redis: running.Miniredis.Addr()})
	if err == nil || !strings.Contains(err.Error(), "embedded Redis") {
		t.Fatalf("starting on a port in use: %v", err)
	}
	if got := start(embedded.Options{Kafka: stopped.Kafka}).Kafka; got != stopped.Kafka {
		t.Errorf("Kafka listens on %s, want %s", got, stopped.Kafka)
	}
}

func TestAFetchThatIsCutShortShowsNothingAborted(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	s, err := embedded.Start(embedded.Options{})
	must(err)
	defer s.Close()
	must(s.Cluster.CreateTopic("t", 1, nil))
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.Kafka), kgo.TransactionalID("p"), kgo.DefaultProduceTopic("t"))
	must(err)
	defer producer.Close()
	for _, fate := range []string{"aborted", "committed"} {
		must(producer.BeginTransaction())
		must(producer.ProduceSync(t.Context(), kgo.StringRecord(fate)).FirstErr())
		must(producer.EndTransaction(t.Context(), fate == "committed"))
	}
	consumer, err := kgo.NewClient(kgo.SeedBrokers(s.Kafka), kgo.ConsumeTopics("t"), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(100))
	must(err)
	defer consumer.Close()
	fetches := consumer.PollFetches(t.Context())
	must(fetches.Err())
	if first := string(fetches.Records()[0].Value); first != "committed" {
		t.Errorf("read the %s record", first)
	}
}
