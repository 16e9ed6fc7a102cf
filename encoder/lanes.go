package encoder

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
)

// leastShared is the fewest events for which waking other cores takes less time than it saves.
const leastShared = 128

// lanes is pieces of work that share nothing that any of them writes.
type lanes []lane

type lane struct {
	work func()
	// labels name the lane in a CPU profile.
	labels context.Context
}

func (l *lanes) add(name string, work func()) {
	*l = append(*l, lane{work, pprof.WithLabels(context.Background(), pprof.Labels("stage", "lane", "lane", name))})
}

// run does all the work for so many events. The goroutines take the lanes in order, so the longest should be first.
func (l lanes) run(events int) {
	workers := 1
	if events >= leastShared {
		workers = min(runtime.GOMAXPROCS(0), len(l))
	}
	if workers <= 1 {
		for _, lane := range l {
			lane.work()
		}
		return
	}
	// It waits for the lanes and not for the goroutines. On busy cores, some start only when nothing is left.
	var taken atomic.Int64
	var left sync.WaitGroup
	left.Add(len(l))
	for range workers {
		go func() {
			for i := taken.Add(1) - 1; i < int64(len(l)); i = taken.Add(1) - 1 {
				pprof.SetGoroutineLabels(l[i].labels)
				l[i].work()
				left.Done()
			}
		}()
	}
	left.Wait()
}
