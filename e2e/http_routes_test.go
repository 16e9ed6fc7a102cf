package e2e

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
)

// StartAdvertised starts an instance whose http.advertise is a proxy, since its own port is not known before.
func (s *scene) StartAdvertised(config string) (_ *api, redirects *atomic.Int64) {
	s.t.Helper()
	var target atomic.Pointer[url.URL]
	redirects = new(atomic.Int64)
	front := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		redirects.Add(1)
		if to := target.Load(); to != nil {
			r.SetURL(to)
		}
	}})
	s.t.Cleanup(front.Close)
	s.Env["ADVERTISE"] = front.URL
	a := s.Start("run", "-c", config).API()
	base, err := url.Parse(a.base)
	s.Must(err)
	target.Store(base)
	return a, redirects
}

func TestWithAPartitionerAnyInstanceLeadsALookupToItsShard(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config(`
shards: 2
partitioned_by: card
event: {time: at, time_unit: ms}
features: [{name: seen, kind: count, by: [card]}]
http: {listen: "127.0.0.1:0", advertise: "${ADVERTISE:-http://127.0.0.1}"}` + live + "  partitioner: librdkafka\n")
	s.Env["SESSION_TIMEOUT"] = "6s" // no shard may move unasked
	s.CreateTopic(s.Input, 3)
	// Card N has N payments. They are published, so they are placed by the config's partitioner.
	var payments []payment
	var batch []string
	shardOf := func(card int) uint32 { return crc32.ChecksumIEEE(fmt.Append(nil, "c", card)) % 3 % 2 }
	event := func(card int) string { return fmt.Sprintf(`{"card": "c%d"}`, card) }
	for card := range 8 {
		for range card {
			payments = append(payments, payment{card: fmt.Sprint("c", card), at: dawn})
		}
		batch = append(batch, event(card))
	}
	s.MustRun("publish", "-c", config, "-i", s.PaymentsFile(payments))
	first, toFirst := s.StartAdvertised(config)
	s.WaitForOutput(len(payments))
	first.Await("/ownerz", "", "2 of 2")
	first.WantMetrics(`events_out_total 28$`, `warnings_total\{kind="misplaced_key"\} 0$`)
	first.Want(encodePath, "["+strings.Join(batch, ",")+"]", 200, `"seen":7`)

	second, toSecond := s.StartAdvertised(config)
	second.Await("/ownerz", "", "1 of 2")
	first.Await("/ownerz", "", "1 of 2")
	inShard := map[uint32]int{}
	for card := range 8 {
		inShard[shardOf(card)] = card
		for _, a := range []*api{first, second} {
			a.Await(encodePath+"?at=now", event(card), fmt.Sprintf(`"seen":%d`, card))
		}
	}
	if len(inShard) != 2 || toFirst.Load() == 0 || toSecond.Load() == 0 {
		t.Errorf("cards are in %d shards, and the instances got %d and %d redirects", len(inShard), toFirst.Load(), toSecond.Load())
	}
	both := "[" + event(inShard[0]) + "," + event(inShard[1]) + "]"
	first.Want(encodePath, both, http.StatusServiceUnavailable, "one instance's shards")
	// One that has been redirected already goes no further.
	refused := 0
	for _, card := range inShard {
		if status, _ := first.Call(encodePath+"?redirected=true", event(card)); status == http.StatusServiceUnavailable {
			refused++
		}
	}
	if refused != 1 {
		t.Errorf("%d of two shards' lookups were refused", refused)
	}
}

func TestAKeyInTheWrongPartitionIsReported(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	config := s.Config("shards: 2\npartitioned_by: card\nevent: {time: at, time_unit: ms}\nfeatures: [{name: seen, kind: count, by: [card]}]\n" +
		live + "  partitioner: librdkafka\n")
	s.CreateTopic(s.Input, 4)
	// Java sends c1 to partition 3 and librdkafka to 1. They agree on 21.
	s.Produce(s.PaymentRecords([]payment{{card: "21", at: dawn}, {card: "c1", at: dawn}})...)
	const said = `not in the partition that the librdkafka partitioner gives their card`
	s.WantFindings(0, config, `warning +records .*`+said+`.*\(1 event: .*belongs in partition 1\)`)
	s.MustRun("run", "-c", config, "--until-end").WantLog(said)
}
