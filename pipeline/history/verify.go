package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/streamenc/streamenc/pipeline/seed"
)

// Verify takes every journalled step again, under the config that it had, and
// compares the result with the output topic bit for bit. The first difference
// is a [*Difference]. Steps whose input or output Kafka no longer has are
// passed over with a note.
func (s *Servers) Verify(ctx context.Context, seedPaths []string) (report Report, err error) {
	for index := 0; index < s.Config.Shards && err == nil; index++ {
		err = s.WithShard(index, seedPaths, func(shard *Shard) error { return shard.Verify(ctx, &report) })
	}
	if err == nil && report.Events == 0 && len(report.Notes) > 0 {
		err = errors.New("no event could be verified; give a snapshot from within the input's retention with --seed")
	}
	return report, err
}

// Verify verifies one shard, adding to the report.
func (s *Shard) Verify(ctx context.Context, report *Report) error {
	// What is in the output before the journal is read must be in the journal.
	before, err := s.topic(ctx, s.Config.Kafka.Output)
	if err != nil {
		return err
	}
	b, err := s.openBook(ctx, false)
	if err == nil {
		err = s.loadSeeds()
	}
	if err != nil {
		return err
	}
	v := &verification{book: b, report: report}
	last, err := b.last(ctx, b.end)
	if err != nil {
		return err
	}
	if last.Entry == nil {
		return fmt.Errorf("journal %v is empty, so there is nothing to verify; check the config's name, or run the pipeline first", b.partition)
	}
	if v.newest, err = b.setupOf(ctx, last); err != nil {
		return err
	}

	var w *walk
	first, err := b.opening(ctx)
	if err == nil {
		w, err = b.startAt(ctx, first)
	}
	for {
		if err == nil {
			if err = v.compareAll(ctx, w); err == nil {
				break
			}
		}
		if w, err = v.passOver(ctx, err); err != nil {
			return err
		}
	}
	if v.unseen > 0 {
		report.note("retention has taken %d records of the output, which were not compared", v.unseen)
	}
	if v.output == nil || !b.settled {
		return nil
	}
	return v.output.checkEnd(ctx, before.Stable)
}

type verification struct {
	*book
	report *Report
	// newest is the journal's last setup.
	newest entry
	output *outputTopic
	// reached is the number of the last entry verified or passed over.
	reached int64
	unseen  int
}

// compareAll verifies from the walk's place to the end.
func (v *verification) compareAll(ctx context.Context, w *walk) error {
	v.output, v.reached = nil, w.machine.Number()
	for e, err := range v.entries(ctx, w.at, v.end) {
		if err == nil && e.Setup != nil {
			err = w.apply(ctx, e, nil)
		} else if err == nil {
			err = v.compareStep(ctx, w, e)
		}
		if err != nil {
			return err
		}
		v.reached = e.Number
	}
	return nil
}

func (v *verification) compareStep(ctx context.Context, w *walk, e entry) (err error) {
	setup := w.machine.Setup()
	if setup.Output.Topic == v.newest.Setup.Output.Topic {
		// The output may be a copy, such as a mirror's.
		setup.Output.Topic = v.shard.Config.Kafka.Output
	}
	if v.output, err = v.output.under(ctx, v.shard, &setup); err != nil {
		return err
	}
	expected := v.output.newBatch()
	if err := w.apply(ctx, e, expected); err != nil {
		return err
	}
	if len(expected.Outputs) != e.Outputs {
		return fmt.Errorf("journal entry %d produced %d events, but taken again it gives %d", e.Number, e.Outputs, len(expected.Outputs))
	}
	compared, err := v.output.compare(ctx, e, expected)
	v.report.Events += compared
	v.unseen += e.Outputs - compared
	return err
}

// passOver returns a walk from the oldest usable state after the point of a
// failure, if what failed is something that is gone.
func (v *verification) passOver(ctx context.Context, cause error) (*walk, error) {
	lost, isGap := errors.AsType[*GapError](cause)
	if (!isGap && !errors.As(cause, new(*SeedError))) || (isGap && lost.Changed) {
		return nil, cause
	}
	type start struct {
		number int64
		walk   func() (*walk, error)
	}
	var starts []start
	states := v.shard.seeds
	// A seed that was merely not given is no reason to fall back on the checkpoint.
	if isGap {
		saved, err := v.shard.checkpoint(ctx)
		if err != nil {
			return nil, err
		}
		states = slices.Concat(states, listOf(saved))
	}
	for _, state := range states {
		if v.isLiveState(ctx, state) {
			starts = append(starts, start{state.Meta.Entry, func() (*walk, error) { return v.startFrom(ctx, state, nil) }})
		}
	}
	for setup, err := v.newest, error(nil); err == nil && setup.Number > 1; setup, err = v.setupBefore(ctx, setup) {
		if origin := setup; origin.isOrigin() {
			starts = append(starts, start{origin.Number, func() (*walk, error) { return v.startAt(ctx, origin) }})
		}
	}
	slices.SortFunc(starts, func(a, b start) int { return cmp.Compare(a.number, b.number) })
	for _, s := range starts {
		if s.number <= v.reached {
			continue
		}
		w, err := s.walk()
		if err == nil {
			v.report.note("journal entries %d to %d of %v were not verified: %v", v.reached+1, s.number, v.partition, cause)
		}
		if !errors.As(err, new(*GapError)) && !errors.As(err, new(*SeedError)) {
			return w, err
		}
	}
	return nil, cause
}

// isLiveState reports whether the state is one that the live run had, and not
// a replay's with other features.
func (v *verification) isLiveState(ctx context.Context, state *seed.Seed) bool {
	if state.Meta.Progress == nil || state.Meta.Journal != v.id {
		return false
	}
	at, err := v.last(ctx, min(state.Meta.NextAt, v.end))
	if err == nil && at.Entry != nil {
		at, err = v.setupOf(ctx, at)
	}
	return err == nil && at.Entry != nil && reflect.DeepEqual(at.Setup.Rules, state.Meta.Setup.Rules)
}
