package e2e

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/streamenc/streamenc/internal/testbed"
)

var (
	chaosFaults = flag.Int("chaos.faults", len(faults), "how many faults TestChaos causes; by default, one of each kind")
	chaosEvents = flag.Int("chaos.events", 40_000, "how many events go through each of TestChaos's pipelines")
	chaosSeed   = flag.Uint64("chaos.seed", 1, "the seed of TestChaos's events and faults")
)

// crew is a pipeline and its instances, each behind proxies of its own.
type crew struct {
	*trial
	members []*member
	feeder  *kgo.Client
	older   keys
}

type member struct {
	instance
	via proxies
}

func (c *crew) launch(m *member) {
	c.t.Helper()
	m.via = c.Proxies()
	m.instance = c.Launch()
	c.Direct()
	m.WantLog("joining the group")
}

// feed produces records in transactions over about a second, and aborts a copy of some.
func (c *crew) feed(ctx context.Context, transactions [][]*kgo.Record) (err error) {
	send := func(records []*kgo.Record, commit kgo.TransactionEndTry) {
		if err == nil {
			err = errors.Join(c.feeder.BeginTransaction(), c.feeder.ProduceSync(ctx, records...).FirstErr(), c.feeder.EndTransaction(ctx, commit))
		}
	}
	for i, records := range transactions {
		if i%4 == 0 {
			send([]*kgo.Record{{Topic: c.Input, Partition: byKey, Key: records[0].Key, Value: records[0].Value}}, kgo.TryAbort)
		}
		send(records, kgo.TryCommit)
		time.Sleep(time.Second / time.Duration(len(transactions)))
	}
	return err
}

// blow is what a fault may strike.
type blow struct {
	*crew
	victim *member
	// outage lasts either less or more than the group's session timeout.
	outage time.Duration
}

func (b blow) during(begin, end func()) {
	begin()
	time.Sleep(b.outage)
	end()
}

func (b blow) loseReply(through *proxy, matches func([]byte) bool) {
	b.during(func() { through.Set(&trap{matches: matches, after: func([]byte) bool { return false }}) }, through.Mend)
}

type fault struct {
	name  string
	cause func(blow)
}

var faults = []fault{
	{"SIGKILL", func(b blow) { b.victim.Kill(); b.launch(b.victim) }},
	{"SIGKILL of all", func(b blow) {
		for _, m := range b.members {
			m.Kill()
		}
		for _, m := range b.members {
			b.launch(m)
		}
	}},
	{"SIGTERM", func(b blow) { b.victim.Stop(); b.launch(b.victim) }},
	{"SIGSTOP", func(b blow) {
		b.during(func() { b.victim.Signal(syscall.SIGSTOP) }, func() { b.victim.Signal(syscall.SIGCONT) })
	}},
	{"heartbeats held, so that it works on as a zombie", func(b blow) {
		b.outage += 2 * time.Second
		b.during(func() { b.victim.via.kafka.Hold(is(kmsg.Heartbeat)) }, b.victim.via.kafka.Mend)
	}},
	{"cut from Kafka", func(b blow) { b.during(b.victim.via.kafka.Cut, b.victim.via.kafka.Mend) }},
	{"cut from Redis", func(b blow) { b.during(b.victim.via.redis.Cut, b.victim.via.redis.Mend) }},
	{"cut from the registry", func(b blow) { b.during(b.victim.via.registry.Cut, b.victim.via.registry.Mend) }},
	{"a commit's reply lost", func(b blow) { b.loseReply(b.victim.via.kafka, is(kmsg.EndTxn)) }},
	{"a save's reply lost", func(b blow) { b.loseReply(b.victim.via.redis, has(`"parts"`)) }},
	{"Redis killed", func(b blow) {
		b.during(b.Servers.RedisServer.Kill, func() { b.Must(b.Servers.RedisServer.Restart()) })
	}},
	{"Redis full", func(b blow) {
		limit := func(bytes string) func() {
			return func() { b.Must(b.Servers.RedisServer.Admin.ConfigSet(b.Context(), "maxmemory", bytes).Err()) }
		}
		b.during(limit("1"), limit("0"))
	}},
	{"Redis flushed, then SIGKILL", func(b blow) { b.SetKeys(keys{}); b.victim.Kill(); b.launch(b.victim) }},
	{"Redis back at an older state", func(b blow) { now := b.Keys(); b.SetKeys(b.older); b.older = now }},
	{"a chunk evicted", func(b blow) { b.SetKeys(b.Keys().evicted()) }},
	{"a chunk corrupt, then SIGKILL", func(b blow) { b.SetKeys(b.Keys().corrupt()); b.victim.Kill(); b.launch(b.victim) }},
	{"the broker killed", func(b blow) { b.Must(b.Servers.Broker.Restart()) }},
}

// TestChaos strikes two pipelines under load: one with a standby, and one with
// shards. `make chaos` runs it at length.
func TestChaos(t *testing.T) {
	testbed.RequireReal(t)
	t.Parallel()
	t.Logf("seed %d", *chaosSeed)
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	servers, err := testbed.Start(true)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(servers.Close)
	var crews []*crew
	for _, features := range []string{streamFeatures, cardFeatures} {
		s := newSceneOn(t, servers)
		s.Env["SHARDS"] = "3"
		// No outage may make an event late, or the backfill could not judge the values.
		r := newTrial(s, features+"order: {max_stall: 1h}\n"+live, 6).WithLabels(makePast(*chaosSeed, *chaosEvents))
		c := &crew{trial: r, members: []*member{{}, {}}, feeder: s.Transactor("feed")}
		for _, m := range c.members {
			c.launch(m)
		}
		crews = append(crews, c)
	}

	var deck []fault
	for round := range *chaosFaults {
		if len(deck) == 0 {
			deck = slices.Clone(faults)
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		fed := make(chan error, len(crews))
		for _, c := range crews {
			transactions := make([][]*kgo.Record, 10)
			for i := range transactions {
				transactions[i] = c.Next((len(c.payments) - c.fed) / ((*chaosFaults-round)*len(transactions) - i))
			}
			go func(ctx context.Context) { fed <- c.feed(ctx, transactions) }(c.Context())
		}
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		c := crews[random.IntN(len(crews))]
		b := blow{c, c.members[random.IntN(len(c.members))], time.Duration(200+random.IntN(3000)) * time.Millisecond}
		t.Logf("fault %d, on %s: %s", round+1, c.Name, deck[0].name)
		deck[0].cause(b)
		deck = deck[1:]
		for _, c := range crews {
			c.Must(<-fed)
			if slices.ContainsFunc(c.members, func(m *member) bool { return m.Exited() }) {
				t.Fatalf("an instance of %s has ended by itself", c.Name)
			}
		}
	}

	for _, c := range crews {
		c.WaitForOutput(c.fed)
		for _, m := range c.members {
			m.Stop()
		}
		c.WantVerified()
		t.Logf("%s: %d events came out once each with the backfill's values, and verify passed", c.Name, c.fed)
	}
}
