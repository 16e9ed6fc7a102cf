package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/pipeline/journal"
)

// takeNewSeed returns the seed that has been given and not adopted before, or
// nil. It makes that seed the new setup's origin.
func (r *recovery) takeNewSeed(ctx context.Context) (*Saved, error) {
	setup := r.next.Setup
	files := r.shard.seedsNotIn(setup.Seeds)
	if len(files) == 0 {
		return nil, nil
	}
	if len(files) > 1 {
		return nil, fmt.Errorf("neither %s nor %s has been adopted yet; give one new seed at a time", files[0].Path, files[1].Path)
	}
	setup.Seeds = append(slices.Clone(setup.Seeds), files[0].Digest)
	setup.Origin = journal.Origin{Entry: r.next.Number, Seed: files[0].Digest}
	return savedSeed(ctx, files[0])
}

// adopt replaces the state with a seed's, caught up with all that has been produced.
func (r *recovery) adopt(ctx context.Context, from *Saved, old *journal.Setup, last Entry) (*Replica, error) {
	// Neither may stay in memory beside the seed's state.
	r.kept.Drop()
	r.checkpoint = nil
	if from.IsHistory() {
		r.skipHistory(from.Meta.Until, old, last)
	}
	r.shard.Logger.Info("catching the seed up with the journal", "seed", from.Name)
	adopted, err := r.journal.StartAt(ctx, r.next)
	if IsGap(err) {
		if err := r.tolerate(err); err != nil {
			return nil, err
		}
		r.next.Setup.Origin.Lost = true
		adopted, err = r.journal.rebuild(ctx, r.next, rebuildOptions{acceptLoss: true})
	}
	if err != nil {
		return nil, err
	}
	clock := adopted.machine.Clock()
	if last.Clock != nil && clock != nil && *clock > *last.Clock && !r.isIdleShard(adopted) {
		return nil, fmt.Errorf("%s has events up to %s, but the pipeline has only produced those up to %s; "+
			"let it catch up first, or make a snapshot with an earlier --until", from.Name, TimeText(*clock), TimeText(*last.Clock))
	}
	return adopted, nil
}

// skipHistory makes the new setup pass over what a seed from history already has.
func (r *recovery) skipHistory(until *int64, old *journal.Setup, last Entry) {
	setup := r.next.Setup
	setup.SkipLabels = until
	// Once there is output, events go on as before: one that is very late is still owed its record.
	if last.Clock == nil {
		setup.SkipEvents = until
	}
	// A new label topic is read to its end in catching up.
	for i, source := range setup.Sources {
		if source.Labels && !old.Reads(source.Topic) {
			r.next.Read[i] = r.shard.EndOf(source)
		}
	}
}

// isIdleShard reports whether this is one of several shards, and has produced all
// of its events. A seed's newest event may then just be another shard's.
func (r *recovery) isIdleShard(adopted *Replica) bool {
	for i, source := range r.next.Setup.Sources {
		if !source.Labels && r.next.Read[i] < r.shard.EndOf(source) {
			return false
		}
	}
	held, _ := adopted.machine.Held()
	return held == 0 && r.next.Setup.Shards > 1
}
