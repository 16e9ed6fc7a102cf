package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Verify takes every journalled step again, under the config that it had, and
// compares the result with the output topic bit for bit. The first difference
// is a [*Difference]. Steps whose input or output Kafka no longer has are
// passed over with a note.
func (s *Servers) Verify(ctx context.Context, seedPaths []string) (report Report, err error) {
	partitions, err := s.journalPartitions(ctx)
	if err != nil {
		return report, err
	}
	splits := new(replica.Splits)
	defer splits.Close()
	for index := range partitions {
		err := s.inner().WithShard(index, seedPaths, func(shard *replica.Shard) error {
			shard.Splits = splits
			return verifyShard(ctx, shard, &report)
		})
		if err != nil {
			return report, exported(err)
		}
	}
	if report.Events == 0 && len(report.Notes) > 0 {
		return report, errors.New("no event could be verified; give a snapshot from within the input's retention with --seed")
	}
	return report, nil
}

// verification is that of one shard.
type verification struct {
	shard   *replica.Shard
	journal *replica.Journal
	report  *Report
	// newest is the journal's last setup.
	newest replica.Entry
	// newestOutput is the pipeline's, which a shard that has gone does not know.
	newestOutput journal.Output
	// output is nil until a step has been compared.
	output *outputTopic
	// reached is the number of the last entry verified or passed over.
	reached int64
	// unseen counts the outputs that retention has taken.
	unseen int
	// deleted counts those whose topic was deleted, in a loss that a later setup accepted.
	deleted int
}

func verifyShard(ctx context.Context, shard *replica.Shard, report *Report) error {
	// What is in the output before the journal is read must be in the journal.
	before, err := shard.Topic(ctx, shard.Config.Kafka.Output)
	if err != nil {
		return err
	}
	v := &verification{shard: shard, report: report}
	if err := v.open(ctx); err != nil {
		return err
	}
	for err := v.compareFromFirst(ctx); err != nil; {
		follower, stuck := v.passOver(ctx, err)
		if stuck != nil {
			return stuck
		}
		err = v.compareAll(ctx, follower)
	}
	if v.unseen > 0 {
		report.note("retention has taken %d records of the output, which were not compared", v.unseen)
	}
	if v.deleted > 0 {
		report.note("%d records went to an output that has since been recreated, and were not compared", v.deleted)
	}
	if v.output == nil || !v.journal.Settled() {
		return nil
	}
	return v.output.checkEnd(ctx, before.Stable)
}

func (v *verification) open(ctx context.Context) (err error) {
	if v.journal, err = v.shard.OpenJournal(ctx); err != nil {
		return err
	}
	last, err := v.journal.Last(ctx)
	if err != nil {
		return err
	}
	if !last.Exists() {
		return fmt.Errorf("journal %v is empty, so there is nothing to verify; check the config's name, or run the pipeline first", v.journal.Partition)
	}
	v.newest, err = v.journal.SetupOf(ctx, last)
	if err != nil {
		return err
	}
	if err := layout.CheckLayout(v.shard.Config, v.newest.Setup); err != nil {
		return err
	}
	v.newestOutput, err = newestOutput(ctx, v.shard, v.newest.Setup)
	if err != nil {
		return err
	}
	v.shard.OfThePast = true
	if err := v.shard.OpenSeeds(ctx); err != nil {
		return err
	}
	return layout.CheckFormats(v.shard.Config, v.newest.Setup, last.Entry)
}

func (v *verification) compareFromFirst(ctx context.Context) error {
	first, err := v.journal.First(ctx)
	if err != nil {
		return err
	}
	follower, err := v.journal.StartAt(ctx, first)
	if err != nil {
		return err
	}
	return v.compareAll(ctx, follower)
}

// compareAll verifies from the replica's place to the end.
func (v *verification) compareAll(ctx context.Context, follower *replica.Replica) error {
	v.output = nil
	v.reached = follower.Machine().Number()
	for e, err := range v.journal.Entries(ctx, follower.NextAt(), v.journal.End) {
		if err != nil {
			return err
		}
		if err := v.compareEntry(ctx, follower, e); err != nil {
			return err
		}
		v.reached = e.Number
	}
	return nil
}

func (v *verification) compareEntry(ctx context.Context, follower *replica.Replica, e replica.Entry) (err error) {
	if e.Setup != nil {
		// Across a resharding, other shards write to the partitions that were this one's.
		if e.Setup.Resharding != nil {
			v.output = nil
		}
		return follower.Apply(ctx, e, nil)
	}
	setup := follower.Machine().Setup()
	if newest := v.newestOutput; setup.Output.Topic == newest.Topic {
		if layout.IsKnownID(setup.Output.TopicID) && layout.IsKnownID(newest.TopicID) && !layout.SameTopic(setup.Output.TopicID, newest.TopicID) {
			v.deleted += e.Outputs
			return follower.Apply(ctx, e, nil)
		}
		// The output may be a copy, such as a mirror's.
		setup.Output.Topic = v.shard.Config.Kafka.Output
	}
	if v.output == nil || v.output.name != setup.Output.Topic {
		if v.output, err = openOutput(ctx, v.shard, setup.Output.Topic); err != nil {
			return err
		}
	}
	v.output.follow(&setup)
	expected := v.output.newBatch()
	if err := follower.Apply(ctx, e, expected); err != nil {
		return err
	}
	compared, err := v.output.compare(ctx, e, expected)
	v.report.Events += compared
	v.unseen += e.Outputs - compared
	return err
}

// restart is a place in the journal at which the state can be had without the entries before.
type restart struct {
	number int64
	start  func() (*replica.Replica, error)
	// spare marks one of the store's snapshots, which nobody has asked for.
	spare bool
}

// passOver returns a replica at the oldest usable state after the point of a
// failure, if what failed is something that is gone.
func (v *verification) passOver(ctx context.Context, cause error) (*replica.Replica, error) {
	lost, isGap := errors.AsType[*replica.GapError](cause)
	if !replica.IsMissing(cause) || (isGap && lost.Changed) {
		return nil, cause
	}
	states, err := v.shard.Seeds(ctx)
	if err != nil {
		return nil, err
	}
	// A seed that was merely not given is no reason to fall back on the checkpoint.
	if isGap {
		checkpoint, err := v.shard.LoadCheckpoint(ctx)
		if err != nil {
			return nil, err
		}
		if checkpoint != nil {
			states = append(states, checkpoint)
		}
	}
	// A seed is needed only until the store has a later snapshot, and one from a store is soon deleted.
	snapshots, err := v.journal.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	states = append(states, snapshots...)
	for _, at := range v.restarts(ctx, states) {
		if at.number <= v.reached {
			continue
		}
		follower, err := at.start()
		if replica.IsMissing(err) {
			continue
		}
		if at.spare && replica.IsDamage(err) {
			v.report.note("a snapshot was passed over: %v", err)
			continue
		}
		if err == nil {
			v.report.note("journal entries %d to %d of %v were not verified: %v", v.reached+1, at.number, v.journal.Partition, cause)
		}
		return follower, err
	}
	return nil, cause
}

// restarts lists those at the given states and at the journal's origins, oldest first.
func (v *verification) restarts(ctx context.Context, states []*replica.Saved) []restart {
	var all []restart
	for _, state := range states {
		if v.journal.IsLiveState(ctx, state) {
			all = append(all, restart{state.Meta.Entry, func() (*replica.Replica, error) { return v.journal.StartFrom(ctx, state) }, state.InStore()})
		}
	}
	for setup := v.newest; setup.Number > 1; {
		if origin := setup; origin.IsOrigin() {
			all = append(all, restart{origin.Number, func() (*replica.Replica, error) { return v.journal.StartAt(ctx, origin) }, false})
		}
		earlier, err := v.journal.SetupBefore(ctx, setup)
		if err != nil {
			break // the journal has been trimmed there
		}
		setup = earlier
	}
	slices.SortFunc(all, func(a, b restart) int { return cmp.Compare(a.number, b.number) })
	return all
}
