package session

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

const (
	requestsGap = time.Second
	// refusedGap is longer, since a broker logs each refusal, and a pipeline that never erases need have no right to ask.
	refusedGap = time.Minute
	// searchRows is how many categories are looked at between two steps: a few milliseconds' worth.
	searchRows = 1 << 13
)

// Requests gives the requests to erase that have come since it was last asked.
// [erasures.Reader] is the real one.
type Requests interface {
	Read(ctx context.Context) ([]erasures.Request, error)
}

// eraser takes the requests that the shard has not journalled, one at a time and in order.
//
// A request waits until all the records that were on the topics when it was read
// have been released. Applied sooner, it would be undone by a backlog or by the held
// records, though those are older than it. Meanwhile its categories are looked for.
type eraser struct {
	// requests is nil if the session takes none.
	requests Requests
	cluster  Cluster
	workers  workers
	log      *slog.Logger
	machine  *step.Machine
	sources  []kafka.Partition
	// mostBytes is the size of the largest batch that the journal takes; 0 is no limit.
	mostBytes int

	// last names the last request that is journalled, if any is.
	last    string
	waiting []waitingRequest
	// erasing is the search for the first of those, or nil. Searched means that it is done.
	erasing  *step.Erasing
	searched bool

	// busy is set during a look for requests, and looked once one has ended.
	busy, looked bool
	nextLook     time.Time
	warned       time.Time
}

type waitingRequest struct {
	*journal.Erasure
	// ends is nil until every source has told where it ends.
	ends []int64
}

// requestsDone is the event of a look.
type requestsDone struct {
	requests []erasures.Request
	ends     []int64
	err      error
}

func newEraser(o Options, w workers, machine *step.Machine, sources []kafka.Partition, last *journal.ErasureMark) *eraser {
	e := &eraser{
		requests: o.Requests, cluster: o.Cluster, workers: w, log: o.Shard.Logger, machine: machine,
		sources: sources, mostBytes: o.Topics.Journal.MaxBytes,
	}
	if last != nil {
		e.last = last.Request
	}
	return e
}

func (e *eraser) lookIfDue() {
	if e.requests == nil || e.busy || e.workers.now().Before(e.nextLook) {
		return
	}
	e.busy = true
	lacksEnds := slices.ContainsFunc(e.waiting, func(r waitingRequest) bool { return r.ends == nil })
	e.workers.submit(watchQueue, func(ctx context.Context) event {
		var done requestsDone
		done.requests, done.err = e.requests.Read(ctx)
		if lacksEnds || len(done.requests) > 0 {
			done.ends = e.cluster.Ends(ctx, e.sources, false)
		}
		return done
	})
}

func (e *eraser) finish(done requestsDone) {
	e.busy = false
	e.looked = true
	e.nextLook = e.workers.now().Add(requestsGap)
	refused := errors.Is(done.err, kerr.TopicAuthorizationFailed)
	if refused {
		e.nextLook = e.workers.now().Add(refusedGap)
	}
	switch {
	case refused && e.last == "":
		e.log.Debug("this user may not look for requests to erase, which only a pipeline that erases needs to")
	case done.err != nil:
		e.warn("cannot look for requests to erase; they wait", "error", done.err)
	}
	// If the last is not among them, it has left the topic, or came in an earlier look. They are then all newer.
	taken := slices.IndexFunc(done.requests, func(r erasures.Request) bool { return r.Request == e.last })
	for _, r := range done.requests[taken+1:] {
		e.waiting = append(e.waiting, waitingRequest{Erasure: &r.Erasure})
		e.log.Info("a request to erase waits for the records before it", "request", r.Request)
	}
	if slices.Contains(done.ends, -1) {
		return
	}
	for i := range e.waiting {
		if e.waiting[i].ends == nil {
			e.waiting[i].ends = done.ends
		}
	}
}

func (e *eraser) warn(message string, args ...any) {
	if now := e.workers.now(); now.Sub(e.warned) >= refusedGap {
		e.warned = now
		e.log.Warn(message, args...)
	}
}

// hasWork reports whether a request waits, and can be journalled. An entry that
// is too large would fail every session's commit, and so stop the pipeline.
func (e *eraser) hasWork() bool {
	if len(e.waiting) == 0 {
		return false
	}
	first := e.waiting[0]
	size := kafkarecord.BatchOverhead + first.MostBytes(len(e.sources))
	if e.mostBytes > 0 && size > e.mostBytes {
		e.warn("a request to erase is too large for the journal, and it and all later ones wait; raise that topic's max.message.bytes, and restart",
			"request", first.Request, "bytes", size)
		return false
	}
	return true
}

// isDue reports whether the first request has no record left to wait for.
func (e *eraser) isDue() bool {
	return e.hasWork() && e.waiting[0].ends != nil && e.machine.HasReleased(e.waiting[0].ends)
}

// mayEnd reports whether a session whose input has ended may end too. It warns of the requests that this leaves.
func (e *eraser) mayEnd() bool {
	if e.requests != nil && (!e.looked || e.isDue()) {
		return false
	}
	if len(e.waiting) > 0 {
		e.log.Warn("leaving requests to erase for the next run, since records past this one's end may be older than they are", "requests", len(e.waiting))
	}
	return true
}

// search does a share of the first request's, and reports whether that request is ready.
func (e *eraser) search() (ready bool) {
	if !e.hasWork() {
		return false
	}
	if e.erasing == nil {
		e.erasing = e.machine.BeginErasing(e.waiting[0].Erasure)
	}
	e.searched = e.erasing.Advance(searchRows)
	return e.searched && e.isDue()
}

// searching reports whether the loop should come back without a wait.
func (e *eraser) searching() bool { return e.erasing != nil && !e.searched }

// erase takes the step of the request that is ready.
func (e *eraser) erase(now time.Time) *journal.Entry {
	entry := e.machine.Erase(e.erasing, now.UnixMicro())
	e.erasing = nil
	e.last = entry.Erasure.Request
	e.waiting = slices.Delete(e.waiting, 0, 1)
	return entry
}

// abandon leaves the machine fit for another session.
func (e *eraser) abandon() {
	if e.erasing != nil {
		e.erasing.Stop()
	}
}

// committed tells of an entry's erasure, if it has one.
func (e *eraser) committed(entry *journal.Entry) {
	if entry.Erasure == nil {
		return
	}
	var values, categories, unmatched int
	for _, f := range entry.Erasure.Fields {
		for _, count := range f.Categories {
			values++
			categories += count
			if count == 0 {
				unmatched++
			}
		}
	}
	e.log.Info("erased", "request", entry.Erasure.Request, "entry", entry.Number, "values", values, "categories", categories, "unmatched", unmatched)
}
