package e2e

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/testbed"
)

var (
	chaosFaults     = flag.Int("chaos.faults", 0, "how many faults TestChaos causes; by default, one of each kind that is quick")
	chaosEvents     = flag.Int("chaos.events", 40_000, "how many events go through each of TestChaos's larger pipelines")
	chaosSeed       = flag.Uint64("chaos.seed", 1, "the seed of TestChaos's events and faults")
	chaosReplicated = flag.Bool("chaos.replicated", false, "run TestChaos on three brokers")
	chaosEmbedded   = flag.Bool("chaos.embedded", false, "run TestChaos on embedded servers, without the faults that need real ones")
	chaosSlowEvery  = flag.Int("chaos.slow-every", 2, "a deck has one fault of each kind, but the slow kinds are in only one of so many decks")
	chaosSteps      = flag.Int("chaos.steps", 30, "about how many steps a pipeline needs for the events that are fed during one fault")
	chaosFor        = flag.Duration("chaos.for", 2*time.Hour, "after this long, cause no more faults and go on to the checks")
	chaosOnly       = flag.String("chaos.only", "", "cause only the faults whose names match this `regexp`")
)

// transactionsPerRound is how many transactions feed a pipeline during one fault.
const transactionsPerRound = 4

// smallerBy is how many times fewer events the pipeline with no store gets.
const smallerBy = 4

// crew is a pipeline and its instances, each behind proxies of its own.
type crew struct {
	*trial
	sharded bool
	members []*member
	feeder  *kgo.Client
	// awaitFeed returns once this round's records are in Kafka.
	awaitFeed func()
	// reader has read so many records of the output.
	reader *kgo.Client
	read   int
	older  keys
	// stored has every key that has been seen in the store.
	stored         map[string]bool
	takesSnapshots bool
}

type member struct {
	instance
	via proxies
	// disk outlasts the instance, unless a fault takes it. Only a crew with a store uses it.
	disk folder
}

// makeTiedPast stamps chargebacks on the payments' grid of 250 ms. Many labels
// are then known at the very time of an event, which must not see them.
func makeTiedPast(seed uint64, n int) past {
	p := makePast(seed, n)
	for i := range p.chargebacks {
		p.chargebacks[i].at -= p.chargebacks[i].at % 250
	}
	return p
}

func newCrew(s *scene, features string, oracle func(past) values, events, rounds int) *crew {
	s.t.Helper()
	s.Env["SHARDS"] = "3"
	s.Env["CHECKPOINT_EVERY"] = "50ms"
	s.Env["GRACE"] = "200ms"
	// Small steps make even one round's records a backlog. Only then does the
	// state run ahead of the commits, and a checkpoint can get the two mixed up.
	limits := fmt.Sprintf("limits: {step_records: %d}\n", max(10, events/rounds / *chaosSteps))
	config := features + limits + serving + "standby: {warm: true}\n" + live + "  client_id: ${NAME}\n"
	sharded := strings.Contains(features, "partitioned_by")
	if sharded {
		config += byJava
	}
	c := &crew{
		trial:   newTrial(s, config, 6).WithLabels(makeTiedPast(*chaosSeed, events)),
		sharded: sharded,
		members: []*member{{disk: s.NewDisk()}, {disk: s.NewDisk()}},
		stored:  map[string]bool{},
		feeder:  s.Transactor("feed", kgo.ProducerBatchMaxBytes(32<<10)),
		reader:  s.Client(kgo.ConsumeTopics(s.Output), kgo.FetchIsolationLevel(kgo.ReadCommitted())),
	}
	c.oracle = oracle
	c.launchAll()
	return c
}

func (c *crew) launch(m *member) {
	c.t.Helper()
	m.via = c.Proxies()
	c.Env["DISK"] = m.disk.path
	m.instance = c.Launch()
	c.Direct()
	m.WantLog("joining the group")
}

func (c *crew) launchAll() {
	for _, m := range c.members {
		c.launch(m)
	}
}

func (c *crew) killAll() {
	for _, m := range c.members {
		m.Kill()
	}
}

// beginFeed starts to feed this round's share of the payments. It leaves some
// over even in the last round, for a fault that feeds a few of its own.
func (c *crew) beginFeed(roundsLeft int) {
	transactions := make([][]*kgo.Record, transactionsPerRound)
	for i := range transactions {
		transactions[i] = c.Next((len(c.payments) - c.fed) / (roundsLeft*transactionsPerRound - i + 1))
	}
	ctx := c.Context()
	fed := make(chan error, 1)
	go func() { fed <- c.feed(ctx, transactions...) }()
	outcome := sync.OnceValue(func() error { return <-fed })
	c.awaitFeed = func() { c.Must(outcome()) }
}

// feed produces records in transactions over about a second, and aborts a copy of some.
func (c *crew) feed(ctx context.Context, transactions ...[]*kgo.Record) (err error) {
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
		time.Sleep(time.Second / transactionsPerRound)
	}
	return err
}

// awaitOutput waits until as many records have come out as payments were fed.
// It fails only if they stop coming, so a slow machine may take its time.
func (c *crew) awaitOutput() {
	c.t.Helper()
	c.awaitFeed()
	for c.read < c.fed {
		c.Eventually(fmt.Sprintf("more than %d of %d payments to come out", c.read, c.fed), func() bool {
			c.wantRunning()
			ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
			defer cancel()
			came := c.reader.PollFetches(ctx).NumRecords()
			c.read += came
			return came > 0
		})
	}
}

func (c *crew) wantRunning() {
	c.t.Helper()
	if slices.ContainsFunc(c.members, func(m *member) bool { return m.Exited() }) {
		c.t.Fatalf("an instance of %s has ended by itself", c.Name)
	}
}

// pickCrew favours the crews with a store, and gives only those to a fault of files.
func pickCrew(crews []*crew, f fault, random *rand.Rand) *crew {
	var candidates []*crew
	for _, c := range crews {
		switch {
		case f.needs == shards && !c.sharded:
		case c.takesSnapshots:
			candidates = append(candidates, c)
		case f.needs == snapshots:
		case c.Store != nil:
			candidates = append(candidates, c, c)
		case f.needs != aStore:
			candidates = append(candidates, c)
		}
	}
	return candidates[random.IntN(len(candidates))]
}

// TestChaos strikes four pipelines under load. Two keep their logs in a bucket, in
// files of one page: one with a standby, and one with shards. A smaller one keeps
// all in memory, and another takes snapshots and loses its input to retention.
// `make chaos` runs it at length, on three brokers.
func TestChaos(t *testing.T) {
	if !*chaosEmbedded {
		testbed.RequireReal(t)
	}
	t.Parallel()
	t.Logf("seed %d", *chaosSeed)
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	deck, decks := newDeck(t, random, 0), 1
	rounds := cmp.Or(*chaosFaults, len(deck))
	if least := 2 * smallerBy * rounds * transactionsPerRound; *chaosEvents < least {
		t.Fatalf("%d faults need -chaos.events=%d or more", rounds, least)
	}
	start := func() (*testbed.Servers, error) { return testbed.Start(!*chaosEmbedded) }
	if *chaosReplicated {
		start = testbed.StartReplicated
	}
	servers, err := start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(servers.Close)
	whole, sharded := newSceneOn(t, servers), newSceneOn(t, servers)
	crews := []*crew{
		newCrew(whole, loggedFeatures+neverLate(time.Second)+whole.UseBucket(), loggedOracle, *chaosEvents, rounds),
		newCrew(sharded, delayedCardFeatures+neverLate(0)+sharded.UseBucket(), cardOracle, *chaosEvents, rounds),
		newCrew(newSceneOn(t, servers), streamFeatures+neverLate(time.Second), streamOracle, *chaosEvents/smallerBy, rounds),
		newSnapshotCrew(newSceneOn(t, servers), loggedFeatures+neverLate(time.Second), *chaosEvents/smallerBy, rounds),
	}

	deadline := time.Now().Add(*chaosFor)
	for round := range rounds {
		if time.Now().After(deadline) {
			t.Logf("out of time after %d of %d faults", round, rounds)
			break
		}
		if len(deck) == 0 {
			deck = newDeck(t, random, decks)
			decks++
		}
		for _, c := range crews {
			c.beginFeed(rounds - round)
		}
		time.Sleep(time.Duration(random.IntN(500)) * time.Millisecond)
		c := pickCrew(crews, deck[0], random)
		t.Logf("fault %d at %s, on %s: %s", round+1, time.Now().Format(time.TimeOnly), c.Name, deck[0].name)
		deck[0].cause(blow{
			crew:   c,
			victim: c.members[random.IntN(len(c.members))],
			outage: time.Duration(200+random.IntN(3000)) * time.Millisecond,
			random: random,
		})
		deck = deck[1:]
		for _, c := range crews {
			c.awaitFeed()
			c.wantRunning()
			c.noteStored()
		}
	}

	for _, c := range crews {
		if c.takesSnapshots {
			c.wantBackedUp()
			continue
		}
		c.awaitOutput()
		c.wantCollected()
		for _, m := range c.members {
			m.Stop()
		}
		c.WantVerified()
		t.Logf("%s: %d events came out once each with the oracle's values, and verify passed", c.Name, c.fed)
	}
}
