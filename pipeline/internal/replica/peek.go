package replica

import (
	"context"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/step"
)

// fairLock is handed on in order of arrival. With a [sync.Mutex] a step would
// take it straight back, and each lookup would wait a millisecond.
type fairLock chan struct{}

func newFairLock() fairLock { return make(fairLock, 1) }

func (l fairLock) Lock()   { l <- struct{}{} }
func (l fairLock) Unlock() { <-l }

// lockWithin reports whether it got the lock before ctx ended.
func (l fairLock) lockWithin(ctx context.Context) bool {
	select {
	case l <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

// storePatience is how long a lookup waits if it, or the step ahead of it, may be waiting for the store.
const storePatience = 5 * time.Second

// Answer is what a replica says of some events.
type Answer struct {
	Results []encoder.Result
	// HasOthersKeys means that the state came from a seed that may hold the
	// totals of keys that belong to other shards.
	HasOthersKeys bool
	// TooFar means that there are no results, because of the time of the event at TooFarAt.
	TooFar   bool
	TooFarAt int
}

// Peek returns the features of events, as a [codec.ReadBinder] makes them under the rules.
// It returns false if those are no longer in force, or if a step has failed,
// and left no state to answer from, or if ctx ends first, or if the state's files
// do not answer in time.
func (r *Replica) Peek(ctx context.Context, rules *Rules, events []encoder.Event) (Answer, bool) {
	return r.withPatience(ctx, func(ctx context.Context) (answer Answer, ok bool) {
		for some := range slices.Chunk(events, eventsInATurn) {
			peek := func(enc *encoder.Encoder) {
				for i := range some {
					answer.Results = append(answer.Results, enc.PeekEvent(&some[i]))
				}
			}
			if !r.withState(ctx, rules, &answer, peek) {
				return Answer{}, false
			}
		}
		return answer, true
	})
}

// eventsInATurn has a batch hold the stream up for about as long as the stream does a lookup.
const eventsInATurn = step.ShortTurn / 16

// withPatience gives up on a lookup that the state's files hold up.
func (r *Replica) withPatience(ctx context.Context, look func(context.Context) (Answer, bool)) (Answer, bool) {
	if r.files == nil {
		return look(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, storePatience)
	defer cancel()
	// A read cannot be broken off, as that would end the encoder, so it is left
	// to finish alone. It holds the guard meanwhile, so there is at most one.
	answered := make(chan Answer, 1)
	go func() {
		defer close(answered)
		if answer, ok := look(ctx); ok {
			answered <- answer
		}
	}()
	select {
	case answer, ok := <-answered:
		return answer, ok
	case <-ctx.Done():
		return Answer{}, false
	}
}

// withState is one turn of a lookup. It reports whether the state was there, under those rules, throughout.
func (r *Replica) withState(ctx context.Context, rules *Rules, answer *Answer, look func(*encoder.Encoder)) bool {
	if ctx.Err() != nil || !r.guard.lockWithin(ctx) {
		return false
	}
	defer r.guard.Unlock()
	r.machine.LookedUp()
	if r.Rules() != rules || r.machine.Failed() {
		return false
	}
	setup := r.machine.Setup()
	answer.HasOthersKeys = setup.HasOthersKeys()
	look(r.machine.Encoder())
	return !r.machine.Failed()
}

// Failed is [step.Machine.Failed] while lookups may be under way.
func (r *Replica) Failed() bool {
	r.guard.Lock()
	defer r.guard.Unlock()
	return r.machine.Failed()
}

// ReadAhead does the work that the next Peek would begin with. Only the goroutine
// that takes the steps may call it, between them.
func (r *Replica) ReadAhead() {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.machine.Encoder().ReadAhead()
}

// Tidy frees all that the encoder holds and does not need, and measures what is
// left. Only the goroutine that takes the steps may call it, between them.
func (r *Replica) Tidy() encoder.Stats {
	r.guard.Lock()
	defer r.guard.Unlock()
	r.machine.Encoder().Tidy()
	return r.machine.Encoder().Stats()
}
