package session

import (
	"context"
	"runtime/pprof"
	"sync"
	"time"

	"github.com/streamenc/streamenc/pipeline/kafka"
)

// event is the outcome of a task or of a fetch: a commitDone, saveDone,
// probeDone, watchDone, snapshotDone, requestsDone or fetchDone.
type event any

// task talks to a server. It must not touch what the session's loop does.
type task func(context.Context) event

// queue names a line of tasks that run one at a time, in order.
type queue int

const (
	commitQueue queue = iota
	saveQueue
	probeQueue
	watchQueue
	snapshotQueue
	queueCount
)

// stages names each queue's goroutine in a CPU profile. The goroutines of a client inherit
// the name of the one that starts them. A name that begins with serial is work for one core.
var stages = [queueCount]string{
	commitQueue: "serial-commit", saveQueue: "serial-save", probeQueue: "serial-probe", watchQueue: "serial-watch", snapshotQueue: "serial-snapshot",
}

const fetchStage = "serial-fetch"

// inStage runs work under a stage's name, and then gives the goroutine the context's back.
func inStage(ctx context.Context, stage string, work func()) {
	pprof.Do(ctx, pprof.Labels("stage", stage), func(context.Context) { work() })
}

// mostQueued is the most tasks that a session has in one queue, the running one included.
const mostQueued = 2

// workers is all of a session's waiting, its I/O and its clock. The loop itself
// only decides. So a simulation that implements this drives the real loop, and a
// seed fixes the order of everything.
type workers interface {
	now() time.Time
	// start begins fetching the sources from their positions. Tasks outlive ctx
	// for up to stopTimeout, so that stopping loses no work.
	start(ctx context.Context, sources []kafka.Partition, positions []int64) error
	// stop abandons all tasks, and returns once none is running.
	stop()

	// maintain keeps the files up in the background. Until stop, a read of one waits as long as a task may.
	maintain(upkeep)
	submit(queue, task)
	pause(source int, paused bool)
	// hasFetched reports whether a fetch is waiting to be taken.
	hasFetched() bool
	// next returns an event, or nil after the wait or once ctx has ended.
	next(ctx context.Context, w wait) event

	// beginStop starts stopTimeout, and returns the context that ends with it.
	beginStop() context.Context
}

// wait says what [workers.next] waits for.
type wait struct {
	limit time.Duration
	// fetches allows a fetchDone. Leaving one untaken holds the fetching up.
	fetches bool
}

// stopTimeout is how long a session that is stopping may take to commit and checkpoint.
const stopTimeout = 20 * time.Second

// Readers makes the reader of a session's input. [kafka.Cluster] is the real one.
type Readers interface {
	NewReader(partitions []kafka.Partition, from []int64) (*kafka.Reader, error)
}

// goroutines is the real workers: one goroutine for each queue, and one that fetches.
type goroutines struct {
	readers Readers
	reader  *kafka.Reader

	work    context.Context
	abandon context.CancelFunc
	// unlink stops the end of the session's context from starting stopTimeout.
	unlink  func() bool
	running sync.WaitGroup

	queues  [queueCount]chan task
	events  chan event
	fetched chan fetchDone
	timer   *time.Timer
}

func (g *goroutines) now() time.Time { return time.Now() }

func (g *goroutines) start(ctx context.Context, sources []kafka.Partition, positions []int64) (err error) {
	inStage(ctx, fetchStage, func() { g.reader, err = g.readers.NewReader(sources, positions) })
	if err != nil {
		return err
	}
	g.work, g.abandon = context.WithCancel(context.WithoutCancel(ctx))
	g.unlink = context.AfterFunc(ctx, func() { g.beginStop() })
	g.events = make(chan event, mostQueued*queueCount)
	g.fetched = make(chan fetchDone, 2)
	g.timer = time.NewTimer(0)
	for q := range g.queues {
		g.queues[q] = make(chan task, mostQueued)
		inStage(ctx, stages[q], func() { g.running.Go(func() { g.runTasks(g.queues[q]) }) })
	}
	inStage(ctx, fetchStage, func() { g.running.Go(g.fetch) })
	return nil
}

// runTasks fails the tasks that come after abandon, through their context, so
// that each task has its event.
func (g *goroutines) runTasks(tasks <-chan task) {
	for run := range tasks {
		g.events <- run(g.work)
	}
}

func (g *goroutines) fetch() {
	defer g.reader.Close()
	for g.work.Err() == nil {
		all, err := g.reader.Poll(g.work)
		select {
		case g.fetched <- fetchDone{all, err}:
		case <-g.work.Done():
		}
	}
}

func (g *goroutines) maintain(u upkeep) {
	u.files.SetContext(g.work)
	g.running.Go(func() { u.files.Maintain(g.work, u.journalID, u.grace, u.confirm) })
}

func (g *goroutines) stop() {
	g.unlink()
	g.abandon()
	for _, tasks := range g.queues {
		close(tasks)
	}
	g.running.Wait()
	g.timer.Stop()
}

func (g *goroutines) beginStop() context.Context {
	time.AfterFunc(stopTimeout, g.abandon)
	return g.work
}

func (g *goroutines) submit(q queue, t task)        { g.queues[q] <- t }
func (g *goroutines) pause(source int, paused bool) { g.reader.Pause(source, paused) }
func (g *goroutines) hasFetched() bool              { return len(g.fetched) > 0 }

func (g *goroutines) next(ctx context.Context, w wait) event {
	var fetched <-chan fetchDone
	if w.fetches {
		fetched = g.fetched
	}
	g.timer.Reset(w.limit)
	select {
	case e := <-g.events:
		return e
	case f := <-fetched:
		return f
	case <-g.timer.C:
		return nil
	case <-ctx.Done():
		return nil
	}
}
