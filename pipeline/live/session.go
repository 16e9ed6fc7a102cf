package live

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/step"
)

const (
	// stepGap is the least time between the starts of two steps that are not
	// full. Each is a transaction and a journal entry.
	stepGap = 20 * time.Millisecond
	// stepBytes caps a step's input, with each record's overhead in memory.
	stepBytes = 32 << 20
	// choreGap paces the gauges, the memory check and the checkpoint timer.
	choreGap = 100 * time.Millisecond
	// lastWords is how long a session that is told to stop may take to commit and checkpoint.
	lastWords = 20 * time.Second
)

// session is one owner's run of a shard, from a takeover to the first failure.
// One goroutine holds the state and decides. Others fetch, probe, commit and
// save for it, so that one step is encoded while the last is being committed.
type session struct {
	*shard
	// state is the machine's guard, which lookups take from other goroutines.
	state   turns
	machine *step.Machine
	intake  *intake
	maker   *step.Maker
	limits  step.Limits
	saver   *saver
	gauges  *gauges

	committer *committer
	toCommit  chan *commit
	commits   chan *commit
	inFlight  int
	// spares are batches that are empty.
	spares []*step.Batch
	// last is the last commit that succeeded.
	last     atomic.Pointer[commit]
	lastStep time.Time
	// stuck means that the last step found nothing to do, and no news has come since.
	stuck bool
	// backlog means that the last step was at least half full.
	backlog bool
}

func (s *shard) newSession(m *step.Machine, sources []kafka.Partition, maker *step.Maker, c *committer, saver *saver, first *commit) *session {
	limits := s.Config.Limits
	n := &session{
		shard: s, machine: m, maker: maker, committer: c, saver: saver, gauges: s.metrics.forShard(s.index, m.Encoder().Stats()),
		intake:   newIntake(s.Cluster, sources, m.Read(), time.Duration(s.Config.Order.MaxStall), s.ends, s.log),
		limits:   step.Limits{Records: limits.StepRecords, Bytes: stepBytes, Held: int64(limits.Held)},
		toCommit: make(chan *commit, 1), commits: make(chan *commit, 2),
	}
	n.last.Store(first)
	n.shareState()
	return n
}

// run returns errEnded, the error that ended the session, or nil if ctx did.
func (s *session) run(ctx context.Context) error {
	// Commits and saves outlive ctx, so that stopping loses no work.
	work, abandon := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	defer workers.Wait()
	defer abandon()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWords, abandon) })()

	if err := s.intake.start(work, &workers); err != nil {
		return err
	}
	workers.Go(func() { s.commitAll(work) })
	defer close(s.toCommit)
	changed := make(chan error, 1)
	setup := s.machine.Setup()
	workers.Go(func() { changed <- s.watch(work, &setup) })

	s.publish(s)
	sound, err := s.loop(ctx, work, changed)
	s.publish(nil)
	if !sound {
		return err
	}
	time.AfterFunc(lastWords, abandon)
	if windErr := s.windDown(work); windErr != nil {
		if errors.Is(err, errEnded) || err == nil {
			return windErr
		}
		s.log.Warn("stopped without a last checkpoint", "error", windErr)
	}
	return err
}

// publish shows the session to lookups and readiness checks, or with nil hides it.
func (s *session) publish(running *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.session, s.mayLose = running, false
}

// loop works until there is a reason to stop. Sound means that the state is
// that of the steps taken, so that they are worth committing and saving.
func (s *session) loop(ctx, work context.Context, changed <-chan error) (sound bool, err error) {
	wake, chores := time.NewTimer(0), time.NewTicker(choreGap)
	defer wake.Stop()
	defer chores.Stop()
	for ctx.Err() == nil {
		if s.stepDue() {
			if err := s.step(ctx); err != nil {
				return errors.As(err, new(*step.Halt)), err
			}
		}
		held, _ := s.machine.Held()
		if held == 0 && s.stuck && s.intake.Ended() {
			return true, errEnded
		}
		if s.saver.due() {
			s.checkpoint(work)
		}
		sleep := s.intake.pace(held > 0)
		if !s.stuck && s.inFlight == 0 {
			sleep = min(sleep, time.Until(s.lastStep.Add(stepGap)))
		} else if !s.stuck && s.stepDue() {
			sleep = 0
		}
		wake.Reset(sleep)

		select {
		case <-ctx.Done():
		case <-wake.C:
		case fetch := <-s.intake.fetches():
			s.stuck, err = false, s.intake.deliver(fetch)
		case probe := <-s.intake.probes:
			s.stuck = false
			s.intake.observe(probe)
		case job := <-s.commits:
			if err := s.committed(work, job); err != nil {
				return false, err
			}
		case outcome := <-s.saver.done:
			if err := s.saver.finish(outcome); err != nil {
				return false, err
			}
		case err = <-changed:
		case <-chores.C:
			err = s.doChores()
		}
		if err != nil && ctx.Err() == nil {
			return true, err
		}
	}
	return true, nil
}

// stepDue lets a backlog run one step ahead of the commits, once what has been
// fetched is taken in: a half-empty step would end the backlog. Otherwise it is
// better to wait for the commit, and take in what arrives meanwhile.
func (s *session) stepDue() bool {
	if s.stuck || s.inFlight > 1 || s.intake.hasFetched() {
		return false
	}
	return s.backlog || (s.inFlight == 0 && time.Since(s.lastStep) >= stepGap)
}

func (s *session) step(ctx context.Context) (err error) {
	if len(s.spares) == 0 {
		s.spares = append(s.spares, s.maker.NewBatch())
	}
	job := &commit{batch: s.spares[0], began: time.Now()}
	job.entry, job.tally, err = s.machine.Step(ctx, s.intake.Inbox, job.began.UnixMicro(), s.limits, job.batch)
	if s.stuck = job.entry == nil; s.stuck {
		return err
	}
	job.entry.Late, job.entry.DeadLetters = job.tally.Late, job.tally.ByReason()
	s.lastStep, s.spares = job.began, slices.Delete(s.spares, 0, 1)
	s.backlog = job.tally.Fill >= 0.5
	s.inFlight++
	s.toCommit <- job
	return nil
}

// commitAll stops at the first failure: a later step builds on the one that failed.
func (s *session) commitAll(ctx context.Context) {
	var failure error
	for job := range s.toCommit {
		if job.err = failure; failure == nil {
			s.committer.commit(ctx, job)
		}
		if failure = job.err; failure == nil {
			s.gauges.committed(job)
			s.mu.Lock()
			s.summary.Add(job.tally)
			s.mu.Unlock()
			job.batch.Reset()
		}
		s.commits <- job
	}
}

func (s *session) committed(ctx context.Context, job *commit) error {
	if s.inFlight--; job.err != nil {
		return job.err
	}
	if job.tally.Forced > 0 && s.last.Load().tally.Forced == 0 {
		s.log.Warn("releasing events before order.wait has passed, which may make others late; raise limits.held or lower order.wait")
	}
	if n := job.tally.Unsent; n > 0 {
		s.log.Warn("too many labels proved unmatched at once; some are only counted, and get no dead letter", "labels", n)
	}
	s.spares, job.batch = append(s.spares, job.batch), nil
	s.last.Store(job)
	s.saver.committed(ctx, job.entry.Number, job.nextAt)
	return nil
}

func (s *session) checkpoint(ctx context.Context) {
	s.saver.begin(ctx, s.machine)
	last := s.last.Load()
	s.saver.committed(ctx, last.entry.Number, last.nextAt)
}

// windDown waits for the steps taken to commit, and saves the state after them.
func (s *session) windDown(ctx context.Context) error {
	for s.inFlight > 0 {
		if err := s.committed(ctx, <-s.commits); err != nil {
			return err
		}
	}
	s.commitOffsets(ctx)
	// A round is due even with nothing new, since Redis may have lost the last one.
	for checked := false; !checked || s.saver.busy || !s.saver.has(s.machine.Number()); {
		if !s.saver.busy {
			checked = true
			s.checkpoint(ctx)
		}
		outcome := <-s.saver.done
		if err := s.saver.finish(outcome); err != nil {
			return err
		}
		if outcome != nil && ctx.Err() != nil {
			return fmt.Errorf("all output is committed, but the last checkpoint could not be saved: %w", outcome)
		}
	}
	return nil
}

// watch keeps the offsets for lag tools fresh, and returns an error once an input has changed.
func (s *session) watch(ctx context.Context, setup *journal.Setup) error {
	var committed int64
	for kafka.Sleep(ctx, time.Second) {
		if err := s.checkInputs(ctx, setup); err != nil {
			return err
		}
		if number := s.last.Load().entry.Number; number != committed && s.commitOffsets(ctx) {
			committed = number
		}
	}
	return nil
}

func (s *session) commitOffsets(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err := s.Cluster.CommitOffsets(ctx, s.Config.Name, s.intake.sources, s.last.Load().entry.Read)
	if err != nil {
		s.log.Debug("the offsets for lag tools were not committed", "error", err)
	}
	return err == nil
}

// doChores updates the gauges, and returns an error if the state has outgrown limits.memory.
func (s *session) doChores() error {
	stats := s.machine.Encoder().Stats()
	s.gauges.measure(s, stats)
	_, held := s.machine.Held()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.bytes = stats.Bytes + held
	var total int64
	for _, shard := range s.shards {
		total += shard.bytes
	}
	// Saving a new base takes a copy of the state, so that may have only half.
	if limit := s.Config.Limits.Memory; limit == 0 || total <= int64(limit)/2 {
		return nil
	}
	open := 0
	for _, stream := range stats.Streams {
		open += stream.OpenEvents
	}
	return fmt.Errorf("the state has grown to %v (%d categories, %d open events, %d pending labels), over half of limits.memory (%v); "+
		"nothing is lost, and a restart goes on from here: raise the limit, remove features, or give them forget_after, a shorter window or horizon, or shards",
		config.Bytes(total>>10<<10), stats.Categories, open, stats.PendingLabels, s.Config.Limits.Memory)
}
