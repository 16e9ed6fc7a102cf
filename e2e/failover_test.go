package e2e

import (
	"bytes"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestStandbysTakeOverFromAnOwnerThatStopsOrDies(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	first := r.Owner()
	second := r.Standby()
	r.Flow(500)
	r.Feed(500)
	first.Stop()
	second.WantLog("msg=running")
	r.Standby()
	r.Feed(500)
	second.Kill()
	r.Flow(500)
	r.WantVerified()
}

func TestSIGKILLAtEachPointOfAStepAndOfACheckpoint(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	// Each start waits for the last victim's session to end.
	s.Env["SESSION_TIMEOUT"] = "600ms"
	r := newTrial(s, inlineFeatures+live, 3)
	via := r.Proxies()
	// kill starts an instance, and kills it as a request leaves it or as the reply comes.
	kill := func(through *proxy, matches func([]byte) bool, served bool) {
		t.Helper()
		r.Feed(200)
		victim := make(chan instance, 1)
		shoot := func() bool { (<-victim).Kill(); return false }
		if served {
			through.Set(&trap{matches: matches, after: func([]byte) bool { return shoot() }})
		} else {
			through.Set(&trap{matches: matches, before: shoot})
		}
		i := r.Launch()
		victim <- i
		i.WantExit(-1)
	}
	// An owner's first transaction holds its setup, and its second a step.
	kill(via.kafka, is(kmsg.EndTxn), false)
	kill(via.kafka, is(kmsg.InitProducerID), true)
	kill(via.kafka, is(kmsg.EndTxn), true)
	kill(via.kafka, nth(2, is(kmsg.Produce)), true)
	kill(via.kafka, nth(2, is(kmsg.EndTxn)), false)
	kill(via.kafka, nth(2, is(kmsg.EndTxn)), true)
	// A save claims, writes two chunks, swaps the manifest, lists the chunks and drops the old.
	for n := range 6 {
		kill(via.redis, nth(n+1, has(":index")), true)
	}
	r.Drain(0)
	r.WantVerified()
}

func TestALostReplyToACommitOrASaveRepeatsNothing(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	via := r.Proxies()
	owner := r.Owner()
	lose := func(through *proxy, matches func([]byte) bool) {
		lost := through.Set(&trap{matches: matches, after: func([]byte) bool { return false }})
		r.Flow(300)
		r.Eventually("the reply to be lost", lost.sprung.Load)
	}
	lose(via.kafka, is(kmsg.Produce))
	lose(via.kafka, is(kmsg.EndTxn))
	lose(via.redis, has(`"parts"`))
	r.Flow(300)
	owner.Stop()
	r.Drain(0).WantLog("redone=0")
	r.WantVerified()
}

func TestAZombieCannotProduce(t *testing.T) {
	t.Parallel()
	for name, pausedAt := range map[string]kmsg.Key{"before a step": kmsg.Fetch, "before a commit": kmsg.EndTxn} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newTrial(newScene(t), inlineFeatures+live, 3)
			via := r.Proxies()
			zombie := r.Owner()
			r.Flow(300)
			r.Direct()
			heir := r.Standby()

			// Its heartbeats are held too, so that on waking only the fence can stop it.
			woken := make(chan struct{})
			paused := via.kafka.Set(&trap{matches: is(pausedAt), before: func() bool {
				zombie.Signal(syscall.SIGSTOP)
				via.kafka.Hold(is(kmsg.Heartbeat))
				<-woken
				return true
			}})
			if pausedAt == kmsg.EndTxn {
				r.Feed(300)
			}
			r.Eventually("the pause", paused.sprung.Load)
			heir.WantLog("msg=running")
			r.Flow(300)

			close(woken)
			zombie.Signal(syscall.SIGCONT)
			r.Eventually("the zombie to give up", func() bool {
				return strings.Contains(zombie.Stderr(), "recovering from") || strings.Contains(zombie.Stderr(), "standing by") || len(r.Read(r.Output)) > r.fed
			})
			r.WantRight()
			via.kafka.Mend()
			zombie.WantLog("standing by")
			heir.Stop()
			r.Flow(300)
			r.WantVerified()
		})
	}
}

func TestAZombieCannotCheckpoint(t *testing.T) {
	t.Parallel()
	r := newTrial(newScene(t), inlineFeatures+live, 3)
	via := r.Proxies()
	zombie := r.Owner()
	r.Flow(300)
	r.Direct()
	heir := r.Standby()

	woken := make(chan struct{})
	var reply atomic.Pointer[[]byte]
	paused := via.redis.Set(&trap{
		matches: has(`"parts"`), // the manifest
		before:  func() bool { zombie.Signal(syscall.SIGSTOP); <-woken; return true },
		after:   func(got []byte) bool { reply.Store(&got); return true },
	})
	r.Feed(300)
	r.Eventually("the pause", paused.sprung.Load)
	heir.WantLog("msg=running")
	r.Flow(300)
	heir.Stop()

	saved := r.Keys()
	close(woken)
	r.Eventually("Redis's reply", func() bool { return reply.Load() != nil })
	if !bytes.Contains(*reply.Load(), []byte("fenced")) || fmt.Sprint(r.Keys()) != fmt.Sprint(saved) {
		t.Fatalf("Redis answered the zombie's manifest with %q", *reply.Load())
	}
	zombie.Signal(syscall.SIGCONT)
	r.Flow(300)
	r.WantVerified()
}
