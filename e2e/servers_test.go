package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

const cardSchema = `{"type": "record", "name": "Card", "fields": [{"name": "card", "type": "string"}]}`

// The other tests rely on Read to hide what was aborted and to miss nothing.
func TestTheHarnessReadsOnlyWhatIsCommitted(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	if records := s.Read(s.Input); len(records) > 0 {
		t.Fatalf("a topic that does not exist has %d records", len(records))
	}
	s.CreateTopic(s.Input, 3)
	cards := s.Schema(s.Input, cardSchema)
	record := func(card string) *kgo.Record { return cards.Record("one key", map[string]any{"card": card}) }
	s.Produce(record("plain"))
	producer := s.Client(kgo.TransactionalID(s.Name))
	for _, card := range []string{"aborted", "committed"} {
		s.Must(producer.BeginTransaction())
		s.Must(producer.ProduceSync(s.Context(), record(card)).FirstErr())
		s.Must(producer.EndTransaction(s.Context(), card == "committed"))
	}
	var got []string
	for _, r := range s.Read(s.Input) {
		got = append(got, s.Decode(r)["card"].(string))
	}
	if want := []string{"plain", "committed"}; !slices.Equal(got, want) {
		t.Errorf("read %q, want %q", got, want)
	}
}

func TestDevServesUntilStopped(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	dev := s.Start("dev", "--kafka", "127.0.0.1:0", "--registry", "127.0.0.1:0", "--redis", "127.0.0.1:0")
	dev.WantLog("ready")
	s.Eventually("the addresses", func() bool { return strings.Contains(dev.Stdout(), "redis://") })
	addrs := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindAllString(dev.Stdout(), -1)

	user := newSceneOn(t, &testbed.Servers{Kafka: addrs[0], Registry: "http://" + addrs[1]})
	user.CreateTopic(user.Input, 1)
	user.Produce(user.Schema(user.Input, cardSchema).Record("", map[string]any{"card": "a"}))
	if got := user.Decode(user.Read(user.Input)[0]); got["card"] != "a" {
		t.Errorf("read back %v", got)
	}

	s.Run(1, "dev", "--kafka", ":0", "--registry", ":0", "--redis", addrs[2]).WantLog("move it with --kafka, --registry or --redis")
	s.Run(2, "dev", "--kafka", "9092").WantLog("is not a loopback address")
	dev.Stop()
}
