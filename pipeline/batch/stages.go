package batch

import (
	"context"
	"errors"
	"runtime"
	"runtime/pprof"
	"sync"
)

// stage does its part for every chunk.
type stage struct {
	// name labels the stage in a profile.
	name string
	// inOrder means one chunk at a time, as they were read. Any other stage takes many at once.
	inOrder bool
	do      func(*chunk) error
}

// The benchmark finds the share of the work that one core must do by these names.
func reading(do func(*chunk) error) stage    { return stage{"serial-read", true, do} }
func decoding(do func(*chunk) error) stage   { return stage{"decode", false, do} }
func checking(do func(*chunk) error) stage   { return stage{"serial-check", true, do} }
func serial(do func(*chunk) error) stage     { return stage{"serial", true, do} }
func formatting(do func(*chunk) error) stage { return stage{"output", false, do} }
func writing(do func(*chunk) error) stage    { return stage{"serial-write", true, do} }

// errNoMore is how the filling of chunks ends.
var errNoMore = errors.New("there are no more rows")

// relay takes chunks through stages, on every core.
//
// Each worker has one chunk, and carries it through all the stages, so that its rows stay in one
// core's cache, and memory is bounded. Before a stage that is in order, it waits for the chunk ahead.
// The error is that of the earliest chunk to fail, so it does not depend on the number of cores.
type relay struct {
	fill   stage
	stages []stage

	// mutex is held while a chunk is filled. Last is that chunk's ticket.
	mutex   sync.Mutex
	last    ticket
	filled  int64
	stopped bool
}

// ticket has a channel for each stage that is in order. The chunk behind gets a
// value from it when its turn has come, or finds it closed if that never will.
type ticket []chan struct{}

// failure is an error, and the number of its chunk.
type failure struct {
	chunk int64
	err   error
}

// runStages fills chunks until that returns [errNoMore], and takes each through the stages.
// The last of those must be in order.
func runStages(ctx context.Context, fill func(*chunk) error, stages ...stage) error {
	// The spare workers use a core while others wait, for the disk or for their turn.
	const spare, most = 2, 32
	r := &relay{fill: reading(fill), stages: stages}
	failures := make([]failure, min(runtime.GOMAXPROCS(0)+spare, most))
	var workers sync.WaitGroup
	for i := range failures {
		workers.Go(func() { failures[i] = r.work(ctx) })
	}
	workers.Wait()
	var first failure
	for _, f := range failures {
		if f.err != nil && !errors.Is(f.err, errNoMore) && (first.err == nil || f.chunk < first.chunk) {
			first = f
		}
	}
	return first.err
}

func (r *relay) work(ctx context.Context) failure {
	labels := map[string]context.Context{}
	do := func(s stage, c *chunk) error {
		if labels[s.name] == nil {
			labels[s.name] = pprof.WithLabels(ctx, pprof.Labels("stage", s.name))
		}
		pprof.SetGoroutineLabels(labels[s.name])
		return s.do(c)
	}
	c := new(chunk)
	for {
		number, ahead, own, err := r.take(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(r.fill, c)
		})
		if err == nil {
			err = r.carry(ahead, own, func(s stage) error { return do(s, c) })
		}
		if err != nil {
			return failure{number, err}
		}
	}
}

// take fills the next chunk, and returns its number, the ticket of the one ahead, and its own.
func (r *relay) take(fill func() error) (number int64, ahead, own ticket, err error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.stopped {
		return 0, nil, nil, errNoMore
	}
	r.filled++
	if err := fill(); err != nil {
		r.stopped = true
		return r.filled, nil, nil, err
	}
	ahead = r.last
	r.last = make(ticket, len(r.stages))
	for i, s := range r.stages {
		if s.inOrder {
			r.last[i] = make(chan struct{}, 1)
		}
	}
	return r.filled, ahead, r.last, nil
}

func (r *relay) carry(ahead, own ticket, do func(stage) error) error {
	defer func() {
		for _, turn := range own {
			if turn != nil {
				close(turn)
			}
		}
	}()
	for i, s := range r.stages {
		if s.inOrder && ahead != nil {
			if _, hasCome := <-ahead[i]; !hasCome {
				return errNoMore
			}
		}
		if err := do(s); err != nil {
			return err
		}
		if s.inOrder {
			own[i] <- struct{}{}
		}
	}
	return nil
}
