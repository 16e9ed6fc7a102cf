package replica

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/step"
)

// counting is a replica that has a window of a second, and an event for each 10 µs.
type counting struct {
	*Replica
	sent int64
}

func newCounting(t testing.TB) *counting {
	r := &Replica{guard: newFairLock(), machine: step.NewMachine(step.Options{})}
	spec := encoder.Spec{Features: []encoder.Feature{{Name: "n", Kind: encoder.Count, By: []string{"card"}, Window: time.Second}}}
	if err := r.machine.Configure(t.Context(), &journal.Entry{Number: 1, Setup: &journal.Setup{Rules: journal.Rules{Spec: spec}}}); err != nil {
		t.Fatal(err)
	}
	c := &counting{Replica: r}
	for c.sent < 100_000 {
		c.turn()
	}
	return c
}

func payment(card, time int64) encoder.Event {
	return encoder.Event{Time: time, Fields: [][]byte{fmt.Append(nil, card)}}
}

// turn is one of the stream's.
func (c *counting) turn() {
	c.guard.Lock()
	defer c.guard.Unlock()
	for range step.ShortTurn {
		event := payment(c.sent%1000, c.sent*10)
		_, _ = c.machine.Encoder().Encode(&event)
		c.sent++
	}
}

func TestABatchIsAnsweredInItsOwnOrderWhateverItsTimes(t *testing.T) {
	c := newCounting(t)
	// Card 0 paid each 10 ms up to 1 s, so each 10 ms after that takes one payment from its 100.
	var events []encoder.Event
	gaps := rand.New(rand.NewPCG(1, 2)).Perm(50)
	for _, gap := range gaps {
		events = append(events, payment(0, 1_005_000+int64(gap)*10_000))
	}
	for range 2 { // the second begins while the first has it rest
		answer, ok := c.PeekAt(t.Context(), c.Rules(), events, When{MostDue: 60_000})
		if !ok || answer.TooFar {
			t.Fatalf("PeekAt = %+v, %v", answer, ok)
		}
		for i, gap := range gaps {
			if got := answer.Results[i].Values[0]; got != float64(100-gap) {
				t.Errorf("event %d counts %v, want %d", i, got, 100-gap)
			}
		}
	}
	events[7].Time = 2_000_000
	if answer, _ := c.PeekAt(t.Context(), c.Rules(), events, When{MostDue: 60_000}); !answer.TooFar || answer.TooFarAt != 7 {
		t.Errorf("too far is %v, at event %d", answer.TooFar, answer.TooFarAt)
	}
}

// BenchmarkStreamBesideFarLookups gives the stream's rate beside callers who each ask for the
// most that is allowed, as a share of its rate alone.
func BenchmarkStreamBesideFarLookups(b *testing.B) {
	const callers = 32
	c := newCounting(b)
	turnsInASecond := func() (turns float64) {
		for began := time.Now(); time.Since(began) < time.Second; turns++ {
			c.turn()
		}
		return turns
	}
	var alone, beside float64
	for b.Loop() {
		alone += turnsInASecond()
		ctx, stop := context.WithCancel(b.Context())
		var asking sync.WaitGroup
		for range callers {
			asking.Go(func() {
				for ctx.Err() == nil {
					c.PeekAt(ctx, c.Rules(), []encoder.Event{payment(0, encoder.MaxTime-rand.Int64N(1e9))}, When{MostDue: 100_000})
				}
			})
		}
		beside += turnsInASecond()
		stop()
		asking.Wait()
	}
	b.ReportMetric(beside/alone, "share")
}
