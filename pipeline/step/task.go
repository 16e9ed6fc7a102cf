package step

import (
	"context"
	"runtime"
	"runtime/pprof"
	"sync"
	"sync/atomic"
)

// The stages that tasks count as in a CPU profile.
var (
	decodeStage = pprof.WithLabels(context.Background(), pprof.Labels("stage", "decode"))
	outputStage = pprof.WithLabels(context.Background(), pprof.Labels("stage", "output"))
)

// spareCores is how many tasks are worth running beside the step. Kafka's client
// keeps a second core busy, and work that changes cores finds a cold cache.
func spareCores() int {
	const most = 8
	return min(max(runtime.GOMAXPROCS(0)-2, 0), most)
}

// task is work whose outcome is the same whenever and wherever it is done. A spare core
// does it, or else whoever waits for it. It need not be waited for, so a machine needs no closing.
type task struct {
	stage context.Context
	work  func()
	taken atomic.Bool
	done  sync.WaitGroup
}

func (m *Machine) startTask(stage context.Context, work func()) *task {
	t := &task{stage: stage, work: work}
	t.done.Add(1)
	if m.cores > 0 {
		go t.try()
	}
	return t
}

func (t *task) try() {
	if t.taken.Swap(true) {
		return
	}
	pprof.SetGoroutineLabels(t.stage)
	t.work()
	t.done.Done()
}

// wait leaves the goroutine with the context's profile labels.
func (t *task) wait(ctx context.Context) {
	t.try()
	pprof.SetGoroutineLabels(ctx)
	t.done.Wait()
}
