package replica

import (
	"context"
	"errors"
	"time"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

// Foresee returns the setup that [Shard.Recover] would give now, or the error that
// it would refuse with. It fences nobody, and may run beside an owner.
//
// It is the same recovery but for one part: the state is not loaded and its last
// steps are not redone. A new seed is adopted in earnest, and then dropped.
func (s *Shard) Foresee(ctx context.Context, now time.Time) (*journal.Entry, error) {
	r := &recovery{shard: s, foresight: true}
	if err := r.open(ctx, RecoverOptions{Now: now}); err != nil {
		return nil, err
	}
	if r.checkpoint != nil && !r.journalReaches(r.checkpoint) && !r.journal.Settled() {
		// A commit's markers come after its reply, and so perhaps after its checkpoint.
		return nil, &kafka.Transient{Err: errors.New("the journal's last transaction has not ended")}
	}
	_, err := r.run(ctx)
	return r.next.Entry, err
}

// LastSetupAt returns the journal offset of the setup in force, or -1 if there is none.
func (s *Shard) LastSetupAt(ctx context.Context) (int64, error) {
	j, err := s.OpenJournal(ctx)
	if err != nil {
		return 0, err
	}
	last, err := j.Last(ctx)
	switch {
	case err != nil || !last.Exists():
		return -1, err
	case last.Setup != nil:
		return last.Offset, nil
	}
	return last.SetupAt, nil
}

// foreseeTail looks for what [recovery.redoTail] would need: a state to start
// from, and the journal and the input since. Old is the setup in force.
func (r *recovery) foreseeTail(ctx context.Context, old *journal.Setup) error {
	from := r.checkpoint
	if !r.checkpointServes() {
		origin, err := r.journal.originOf(ctx, r.last)
		if err != nil {
			return err
		}
		if from, err = r.journal.stateAt(ctx, origin, rebuildOptions{}); err != nil {
			return err
		}
		if from == nil {
			return r.checkRetained(ctx, origin.Setup, origin.Read, old)
		}
	}
	if err := r.shard.checkReachable(from); err != nil {
		return err
	}
	// What a seed from history needs of the input shows only in catching it up.
	if !from.HasProgress() || !r.journal.HasID(from.Meta.Journal) {
		return nil
	}
	if from.Meta.NextAt < r.journal.Start {
		return r.journal.trimmed()
	}
	return r.checkRetained(ctx, &from.Meta.Setup, from.Meta.Read, old)
}

// checkRetained makes sure that Kafka has the input from an earlier setup's
// positions up to the last entry's.
func (r *recovery) checkRetained(ctx context.Context, earlier *journal.Setup, read []int64, old *journal.Setup) error {
	empty := &Replica{journal: r.journal}
	for i, source := range earlier.Sources {
		at := old.Find(source)
		if at < 0 || read[i] >= r.last.Read[at] {
			continue
		}
		if _, err := empty.readableFrom(ctx, old.Sources[at], read[i], r.last.Read[at]); err != nil {
			return err
		}
	}
	return nil
}
