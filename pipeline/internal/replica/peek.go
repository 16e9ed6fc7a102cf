package replica

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/step"
)

// fairLock is handed on in order of arrival. With a [sync.Mutex] a step would
// take it straight back, and each lookup would wait a millisecond.
type fairLock chan struct{}

func newFairLock() fairLock { return make(fairLock, 1) }

func (l fairLock) Lock()   { l <- struct{}{} }
func (l fairLock) Unlock() { <-l }

// Answer is what a replica says of some events.
type Answer struct {
	Results []encoder.Result
	// HasOthersKeys means that the state came from a seed that may hold the
	// totals of keys that belong to other shards.
	HasOthersKeys bool
}

// Peek returns the features of events, as a [codec.ReadBinder] makes them.
// It returns false if a step has failed, and left no state to answer from, or
// if ctx ends first.
func (r *Replica) Peek(ctx context.Context, events []encoder.Event) (Answer, bool) {
	var answer Answer
	// A batch holds the stream up for about as long as the stream does a lookup.
	for some := range slices.Chunk(events, step.Turn/4) {
		if ctx.Err() != nil || !r.peekSome(&answer, some) {
			return Answer{}, false
		}
	}
	return answer, true
}

func (r *Replica) peekSome(answer *Answer, events []encoder.Event) bool {
	r.guard.Lock()
	defer r.guard.Unlock()
	if r.machine.Failed() {
		return false
	}
	answer.HasOthersKeys = r.machine.Setup().SkipLabels != nil
	for i := range events {
		answer.Results = append(answer.Results, r.machine.Encoder().PeekEvent(&events[i]))
	}
	return true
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

// AllowPeeksDuring lets lookups go on while a step's sink waits for a server.
// Only the sink may call it, since only then is the guard held.
func (r *Replica) AllowPeeksDuring(wait func()) {
	r.guard.Unlock()
	defer r.guard.Lock()
	wait()
}
