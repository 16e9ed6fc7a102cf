package e2e

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const seenByCard = "features: [{name: seen, kind: count, by: [card]}]"

// Lag returns that of an answer, which must be a 200.
func (a *api) Lag(event string) float64 {
	a.scene.t.Helper()
	status, body := a.Call(encodePath, event)
	if status != 200 {
		a.scene.t.Fatalf("a lookup got %d %s", status, body)
	}
	var answer struct {
		Lag float64 `json:"lag_seconds"`
	}
	a.scene.Must(json.Unmarshal([]byte(body), &answer))
	return answer.Lag
}

func TestACutOffOwnerRefusesLookupsOnlyIfTheLimitIsSet(t *testing.T) {
	t.Parallel()
	const event = `{"card": "a"}`
	start := func(t *testing.T, standby string) (*api, *proxy) {
		s := newScene(t)
		// It must not notice by losing its place in the group.
		s.Env["SESSION_TIMEOUT"] = "4m"
		s.CreateTopic(s.Input, 1)
		via := s.Proxies()
		owner := s.Start("run", "-c", s.Config(seenByCard+live+serving+standby)).API()
		owner.Await(encodePath, event, `"seen":0`)
		via.kafka.Hold(is(kmsg.ListOffsets))
		return owner, via.kafka
	}
	t.Run("set", func(t *testing.T) {
		t.Parallel()
		owner, kafka := start(t, "standby: {max_lag: 1s}\n")
		owner.Await(encodePath, event, `"code":"lagging"`)
		owner.Want("/ownerz", "", 200, "1 of 1")
		kafka.Mend()
		owner.Await(encodePath, event, `"seen":0`)
	})
	t.Run("not set", func(t *testing.T) {
		t.Parallel()
		owner, kafka := start(t, "")
		owner.scene.Eventually("the lag to grow", func() bool { return owner.Lag(event) > 1 })
		kafka.Mend()
		owner.scene.Eventually("the lag to fall", func() bool { return owner.Lag(event) < 1 })
	})
}

// cold is a config's section for standbys that hold no state.
const cold = "standby: {warm: false}\n"

// Features returns those of an answer, or nil if there is none.
func (a *api) Features(path, event string) map[string]float64 {
	a.scene.t.Helper()
	_, body := a.Call(path, event)
	var answer lookup
	a.scene.Must(json.Unmarshal([]byte(body), &answer))
	return answer.Features
}

// AwaitSameAnswer waits until a standby says of the last payment's categories what an owner at rest does.
func (r *trial) AwaitSameAnswer(owner, standby *api) map[string]float64 {
	r.t.Helper()
	event, err := json.Marshal(r.payments[r.fed-1].fields())
	r.Must(err)
	var want map[string]float64
	r.Eventually("the standby to answer as the owner does", func() bool {
		want = owner.Features(encodePath, string(event))
		return len(want) > 0 && maps.Equal(standby.Features(encodePath, string(event)), want)
	})
	return want
}

func TestAWarmStandbyAnswersUnderTheJournalledConfigAndTakesOverWithNoCheckpoint(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), streamFeatures+newFeature+serving+live, 12).WithLabels(makePast(72, 1500))
	owner := r.Owner().API()
	r.Flow(300)
	r.config = r.Config(streamFeatures + serving + live)
	via := r.Proxies()
	standby := r.Standby().API()
	r.Direct()
	standby.Await("/readyz", "", "standby")
	standby.Want("/ownerz", "", 503, "0 of 1")
	standby.WantMetrics(`shards_following 1$`, `shards_running 0$`, `standby_lag_seconds{shard="0"} `)

	// From here on it has only the journal.
	via.redis.Cut()
	r.Flow(600)
	if _, has := r.AwaitSameAnswer(owner, standby)["pair_risk"]; !has {
		t.Fatal("the answers lack the feature that only the owner's config has")
	}
	r.Feed(300)
	owner.Kill()
	standby.WantLog("kept the state")
	r.Flow(300)
	if _, has := r.AwaitSameAnswer(standby, standby)["pair_risk"]; has {
		t.Error("after its promotion the standby still answers under the old config")
	}
	standby.WantMetrics(`shards_following 0$`, `shards_running 1$`)
	via.redis.Mend()
	standby.Stop()
	r.Drain(0).WantLog("redone=0")
	r.WantRight()
}

// lookUpThroughout asks each of two instances in turn, and the other once if that
// fails. It returns a function that stops it, and gives the first lookup that both failed.
func lookUpThroughout(pair *[2]atomic.Pointer[api], event string) (stop func() error) {
	ask := func(a *api) error {
		response, err := http.Post(a.base+encodePath, "application/json", strings.NewReader(event))
		if err != nil {
			return err
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err == nil && response.StatusCode != http.StatusOK {
			return errors.New(string(body))
		}
		return err
	}
	var stopped atomic.Bool
	outcome := make(chan error, 1)
	go func() {
		defer close(outcome)
		for i := 0; !stopped.Load(); i++ {
			if err := ask(pair[i%2].Load()); err != nil {
				if other := ask(pair[1-i%2].Load()); other != nil {
					outcome <- errors.Join(err, other)
					return
				}
			}
			time.Sleep(2 * time.Millisecond)
		}
	}()
	return func() error {
		stopped.Store(true)
		return <-outcome
	}
}

func TestNoLookupFailsThroughARollingRestartAndAKill(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+serving+live+"standby: {max_lag: 5m}\n", 3)
	var pair [2]atomic.Pointer[api]
	start := func(place int) {
		started := r.Launch().API()
		r.Eventually("an instance to be ready", func() bool {
			status, _ := started.Get("/readyz")
			return status == http.StatusOK
		})
		pair[place].Store(started)
	}
	start(0)
	r.Flow(300)
	start(1)
	stop := lookUpThroughout(&pair, `{"merchant": "m1", "card": "c1"}`)
	for place := range pair {
		r.Feed(300)
		pair[place].Load().Stop()
		start(place)
		r.Flow(100)
	}
	owner := pair[0].Load()
	if status, _ := owner.Get("/ownerz"); status != http.StatusOK {
		owner = pair[1].Load()
	}
	r.Feed(300)
	owner.Kill()
	r.Flow(300)
	r.Must(stop())
	r.WantVerified()
}

func TestALookupUnderWayIsAnsweredAfterSIGTERM(t *testing.T) {
	t.Parallel()
	const event = `{"card": "a"}`
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	owner := s.Start("run", "-c", s.Config(seenByCard+live+serving)).API()
	owner.Await("/ownerz", "", "1 of 1")
	address := strings.TrimPrefix(owner.base, "http://")
	conn, err := net.Dial("tcp", address)
	s.Must(err)
	defer conn.Close()
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", encodePath, len(event))
	s.Must(err)
	answers := bufio.NewReader(conn)
	wantStatus := func(want int) {
		response, err := http.ReadResponse(answers, nil)
		s.Must(err)
		defer response.Body.Close()
		if response.StatusCode != want {
			t.Fatalf("got %s, want %d", response.Status, want)
		}
	}
	wantStatus(http.StatusContinue)
	owner.Signal(syscall.SIGTERM)
	owner.WantLog("closing the HTTP server")
	_, err = io.WriteString(conn, event)
	s.Must(err)
	wantStatus(http.StatusOK)
	owner.WantExit(0)
}

func TestAStandbyRefusesPastItsLagAndLoadsAgainWhenTheJournalIsTrimmed(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+serving+live, 3)
	owner := r.Owner().API()
	r.Flow(300)
	via := r.Proxies()
	standby := r.Start("run", "-c", r.Config(inlineFeatures+serving+live+"standby: {max_lag: 1s}\n")).API()
	r.Direct()
	r.AwaitSameAnswer(owner, standby)

	via.kafka.Hold(is(kmsg.ListOffsets, kmsg.Fetch))
	standby.Await(encodePath, `{"merchant": "m1", "card": "c1"}`, `"code":"lagging"`)
	standby.Want("/readyz", "", 503, "")
	for range 6 {
		r.Flow(50)
	}
	r.AwaitCheckpoint()
	r.TrimJournalTo(r.LastEntryAt())
	via.kafka.Mend()
	r.AwaitSameAnswer(owner, standby)
	r.Flow(300)
	r.AwaitSameAnswer(owner, standby)
}

func TestAStandbyWithFilesIsPromotedAfterTheOwnerHasCollectedThoseThatItLoaded(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.Env["GRACE"] = "200ms"
	r := newLoggedTrial(s, s.UseBucket(), 15_000)
	r.Feed(fullLogs)
	owner := r.Owner()
	r.WaitForOutput(r.fed)
	r.AwaitFiles()
	loaded := r.Store.Sizes()
	disk := r.NewDisk()
	standby := r.Standby()
	r.Eventually("the standby's cache to fill", func() bool { return len(disk.Sizes()) >= r.AwaitFiles().Files })
	r.Flow(3000)
	r.Eventually("the owner to delete a file", func() bool {
		now := r.Store.Sizes()
		return slices.ContainsFunc(slices.Collect(maps.Keys(loaded)), func(key string) bool { return now[key] == 0 })
	})
	r.AwaitSameAnswer(owner.API(), standby.API())
	owner.Kill()
	standby.WantLog("msg=running")
	r.WantLookups(standby)
	standby.WantLog("kept the state")
	r.Repeat(r.payments[r.fed-4000 : r.fed-3900])
	r.Flow(500)
	standby.Stop()

	// Only the checkpoint that it saved, and the files that it uploaded, are left to go on from.
	r.Expire(r.Input, 1)
	r.NewDisk()
	r.Feed(1000)
	r.Drain(0)
	r.WantRight()
}

func TestAnOwnerFollowsTheShardsThatItGivesUpAsFarAsItsBound(t *testing.T) {
	t.Parallel()
	r := newShardedTrial(newScene(t), 4, serving+live+"standby: {warm: true, max_shards: 1}\n")
	via := r.Proxies()
	first := r.Owner()
	r.Direct()
	r.Flow(500)
	loaded := via.redis.Set(&trap{matches: has("$3\r\nget\r\n")})
	second := r.Owner()
	for _, i := range []instance{first, second} {
		i.WantMetrics(`shards_running 2$`, `shards_following 1$`)
	}
	if loaded.sprung.Load() {
		t.Error("the first instance loaded a shard whose state it had")
	}
	r.Flow(500)
	second.Stop()
	first.WantMetrics(`shards_running 4$`, `shards_following 0$`, `states_kept_total [1-9]`)
	r.Flow(500)
	r.WantVerified()
}

func TestAStandbyDropsAStateThatItHasNoMemoryFor(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 1)
	r.Owner()
	r.Flow(300)
	standby := r.Start("run", "-c", r.Config(inlineFeatures+serving+live+"limits: {memory: 16KiB}\n")).API()
	standby.WantLog("over half of limits.memory")
	standby.Want(encodePath, `{"merchant": "m1", "card": "c1"}`, 503, "not_owner")
	standby.Want("/readyz", "", 503, "")
	standby.Stop()
}

// LastEntryAt returns the offset of the journal's last entry.
func (s *scene) LastEntryAt() int64 {
	s.t.Helper()
	entries := s.Read(s.Journal)
	return entries[len(entries)-1].Offset
}

// TrimJournalTo deletes what a pipeline of one shard has before the offset.
func (s *scene) TrimJournalTo(offset int64) {
	s.t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(s.Journal, 0, offset, -1)
	deleted, err := kadm.NewClient(s.Client()).DeleteRecords(s.Context(), offsets)
	s.Must(err)
	s.Must(deleted.Error())
}
