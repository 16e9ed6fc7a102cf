package e2e

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/internal/testbed"
)

// fault is a kind of harm that TestChaos does. Its cause returns with every
// server and instance running.
type fault struct {
	name  string
	needs need
	cause func(blow)
}

// need is what a fault cannot do without.
type need int

const (
	nothing need = iota
	realServers
	aStore
	snapshots
	shards
)

var faults = []fault{
	{"SIGKILL", nothing, func(b blow) { b.victim.Kill(); b.launch(b.victim) }},
	{"SIGKILL of all", nothing, func(b blow) { b.killAll(); b.launchAll() }},
	{"SIGKILL as a save lands, in a backlog", nothing, blow.killAtSaves},
	{"SIGTERM", nothing, func(b blow) { b.victim.Stop(); b.launch(b.victim) }},
	{"SIGKILL of the owner of a standby that has caught up", nothing, blow.promoteFollower},
	{"SIGSTOP", nothing, func(b blow) {
		b.during(func() { b.victim.Signal(syscall.SIGSTOP) }, func() { b.victim.Signal(syscall.SIGCONT) })
	}},
	{"heartbeats held, so that it works on as a zombie", nothing, func(b blow) {
		b.outage += 2 * time.Second
		b.during(func() { b.victim.via.kafka.Hold(is(kmsg.Heartbeat)) }, b.victim.via.kafka.Mend)
	}},
	{"cut from Kafka", nothing, func(b blow) { b.during(b.victim.via.kafka.Cut, b.victim.via.kafka.Mend) }},
	{"cut from Redis", nothing, func(b blow) { b.during(b.victim.via.redis.Cut, b.victim.via.redis.Mend) }},
	{"cut from the registry", nothing, func(b blow) { b.during(b.victim.via.registry.Cut, b.victim.via.registry.Mend) }},
	{"a commit's reply lost", nothing, func(b blow) { b.loseReply(b.victim.via.kafka, is(kmsg.EndTxn)) }},
	{"a save's reply lost", nothing, func(b blow) { b.loseReply(b.victim.via.redis, has(`"parts"`)) }},
	{"Redis killed", realServers, func(b blow) {
		b.during(b.Servers.RedisServer.Kill, func() { b.Must(b.Servers.RedisServer.Restart()) })
	}},
	{"Redis full", realServers, func(b blow) {
		limit := func(bytes string) func() {
			return func() { b.Must(b.Servers.RedisServer.Admin.ConfigSet(b.Context(), "maxmemory", bytes).Err()) }
		}
		b.during(limit("1"), limit("0"))
	}},
	{"Redis flushed, then SIGKILL", nothing, func(b blow) { b.SetKeys(keys{}); b.victim.Kill(); b.launch(b.victim) }},
	{"Redis back at an older state", nothing, func(b blow) { now := b.Keys(); b.SetKeys(b.older); b.older = now }},
	{"a chunk evicted", nothing, func(b blow) { b.SetKeys(b.Keys().evicted()) }},
	{"a chunk corrupt, then SIGKILL", nothing, func(b blow) { b.SetKeys(b.Keys().corrupt()); b.victim.Kill(); b.launch(b.victim) }},
}

// slowFaults take a quarter of a minute or more each. A long run has them in every few decks.
var slowFaults = []fault{
	{"a broker killed", realServers, blow.killBroker},
	{"registry blip: it is down", nothing, func(b blow) { b.registryBlip(b.Servers.SuspendRegistry) }},
	{"registry blip: it denies good IDs", nothing, func(b blow) { b.registryBlip(b.Servers.HideSchemas) }},
}

// quotaFaults are as slow, and the short run leaves them to their own tests.
var quotaFaults = []fault{
	{"consumer quota", realServers, func(b blow) { b.throttle(testbed.ConsumerQuota) }},
	{"producer quota", realServers, func(b blow) { b.throttle(testbed.ProducerQuota) }},
}

// reshardFaults have their own test in the short run too.
var reshardFaults = []fault{{"resharded, through SIGKILLs", shards, blow.reshard}}

// reshard only adds shards, since the store keeps the files of one that has gone.
func (b blow) reshard() {
	for _, m := range b.members {
		m.Stop()
	}
	b.ReshardThroughKills(min(b.shards()+1, 6), b.random)
	b.launchAll()
}

// newDeck returns, shuffled, one fault of each kind that the flags ask for.
func newDeck(t *testing.T, random *rand.Rand, number int) []fault {
	chosen := slices.Concat(faults, fileFaults, erasureFaults, snapshotFaults)
	if *chaosOnly != "" || number%*chaosSlowEvery == 0 {
		chosen = append(chosen, slowFaults...)
		if *chaosOnly != "" || *chaosFaults > 0 {
			chosen = slices.Concat(chosen, quotaFaults, reshardFaults)
		}
	}
	only, err := regexp.Compile(*chaosOnly)
	if err != nil {
		t.Fatal(err)
	}
	chosen = slices.DeleteFunc(chosen, func(f fault) bool {
		return !only.MatchString(f.name) || f.needs == realServers && *chaosEmbedded
	})
	if len(chosen) == 0 {
		t.Fatalf("no fault's name matches %q", *chaosOnly)
	}
	random.Shuffle(len(chosen), func(i, j int) { chosen[i], chosen[j] = chosen[j], chosen[i] })
	return chosen
}

// blow is what a fault may strike.
type blow struct {
	*crew
	victim *member
	// outage lasts either less or more than the group's session timeout.
	outage time.Duration
	random *rand.Rand
}

func (b blow) during(begin, end func()) {
	begin()
	time.Sleep(b.outage)
	end()
}

func (b blow) loseReply(through *proxy, matches func([]byte) bool) {
	b.during(func() { through.Set(&trap{matches: matches, after: func([]byte) bool { return false }}) }, through.Mend)
}

// promoteFollower kills an instance once the other follows a shard of its.
func (b blow) promoteFollower() {
	var heir *member
	b.Eventually("an instance to follow a shard", func() bool {
		b.wantRunning()
		at := slices.IndexFunc(b.members, func(m *member) bool {
			_, page := m.Get("/metrics")
			return !strings.Contains(page, "\nstreamenc_shards_following 0\n")
		})
		if at >= 0 {
			heir = b.members[at]
			b.victim = b.members[1-at]
		}
		return at >= 0
	})
	b.victim.Kill()
	heir.WantMetrics(`shards_following 0$`, `shards_running [1-9]`)
	b.launch(b.victim)
}

// killAtSaves makes owners start from checkpoints that were taken at full speed.
// A kill at a random moment mostly finds one taken at rest, when the state and
// the positions agree however carelessly they are saved.
func (b blow) killAtSaves() {
	b.killAll()
	b.awaitFeed()
	// An owner's first save may come before its first step.
	for _, save := range []int{2, 3} {
		via := b.Proxies()
		landed := make(chan struct{})
		via.redis.Set(&trap{matches: nth(save, has(`"parts"`)), after: func([]byte) bool {
			via.redis.Cut()
			close(landed)
			return false
		}})
		owner := b.Owner()
		b.Direct()
		select {
		case <-landed:
		case <-time.After(3 * time.Second): // the backlog has ended in fewer saves
		}
		if owner.Exited() {
			b.t.Fatalf("an instance of %s has ended by itself", b.Name)
		}
		owner.Kill()
	}
	b.launchAll()
}

// killBroker kills the only broker, or one of three that the pipeline depends on.
func (b blow) killBroker() {
	cluster := b.Servers.Cluster
	if cluster == nil {
		b.Must(b.Servers.Broker.Restart())
		return
	}
	ctx := b.Context()
	candidates := []int32{
		b.Node(b.Servers.GroupCoordinator(ctx, b.Name+"-owners")),
		b.Node(b.Servers.TransactionCoordinator(ctx, b.Name+"-shard-0")),
		b.Node(b.Servers.Leader(ctx, b.Journal, 0)),
		b.Node(b.Servers.Leader(ctx, b.Input, 0)),
	}
	node := candidates[b.random.IntN(len(candidates))]
	cluster.Kill(node)
	// Half the time the others must carry the round without it.
	if b.random.IntN(2) == 0 {
		b.awaitOutput()
	}
	b.Must(cluster.Restart(node))
}

// registryBlip feeds a few payments with a new schema ID while the registry
// fails. The pipeline remembers the IDs that it has seen, and would not ask otherwise.
func (b blow) registryBlip(fail func()) {
	b.awaitOutput()
	version := strings.Replace(paymentSchema, `"fields"`, fmt.Sprintf(`"doc": "From payment %d", "fields"`, b.fed), 1)
	frame, err := new(sr.ConfluentHeader).AppendEncode(nil, b.Schema(b.Input, version).ID, nil)
	b.Must(err)
	records := b.Next(1)
	copy(records[0].Value, frame)
	b.outage += 2 * time.Second
	b.during(func() {
		fail()
		b.Must(b.feed(b.Context(), records))
	}, b.Servers.MendRegistry)
}

// throttle keeps a quota on until a backlog has come out under it. The instances
// are paused until that is all fed. Each broker's rate lets its share of the input
// through in about 15 seconds. The backlog is large enough for that rate to be well
// above what the answers to idle fetches take.
func (b blow) throttle(quota testbed.Quota) {
	b.awaitFeed()
	for _, m := range b.members {
		m.Signal(syscall.SIGSTOP)
	}
	backlog, bytes := b.Next(min(15_000, (len(b.payments)-b.fed)/2)), 0
	for _, r := range backlog {
		bytes += len(r.Value)
	}
	b.Must(b.feed(b.Context(), backlog))
	brokers := strings.Count(b.Servers.Kafka, ",") + 1
	b.Must(b.Servers.SetQuota(b.Context(), b.Name, quota, max(16<<10, bytes/brokers/15)))
	for _, m := range b.members {
		m.Signal(syscall.SIGCONT)
	}
	b.awaitOutput()
	b.Must(b.Servers.ClearQuota(b.Context(), b.Name, quota))
}
