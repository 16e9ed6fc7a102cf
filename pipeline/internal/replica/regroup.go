package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

// regroup returns a replica with the state at an origin that a resharding made. It
// first rebuilds each shard that the state came from, and has them all in memory.
// Under an override, which may be nil, those have that too.
func (j *Journal) regroup(ctx context.Context, origin Entry, overridden *OverrideOptions) (*Replica, error) {
	if j.shard.Sibling == nil {
		return nil, fmt.Errorf("at journal entry %d the pipeline was resharded, which one shard alone cannot follow; use Servers.Replay, Servers.Verify or live.Run", origin.Number)
	}
	places := origin.Setup.Origin.Regrouped.Parents
	splits := j.shard.Splits
	if splits == nil {
		splits = new(Splits)
		defer splits.Close()
	}
	var parents []step.Parent
	for index, at := range places {
		shard := j.shard.Sibling(index)
		defer shard.Close()
		shard.Splits = splits
		var parent *Replica
		var err error
		if len(places) == 1 && j.shard.Splits != nil {
			parent, err = splits.stateAfter(ctx, shard, at, overridden)
		} else {
			parent, err = shard.stateAfter(ctx, at, overridden)
		}
		// The one shard that was split is only a stage, and says no more than its own parents.
		if err != nil && len(places) > 1 {
			err = fmt.Errorf("shard %d, as it was before the pipeline was resharded: %w", index, err)
		}
		if err != nil {
			return nil, err
		}
		setup := parent.machine.Setup()
		parents = append(parents, step.Parent{Machine: parent.machine, HasOthersKeys: parent.history != nil || setup.HasOthersKeys()})
	}
	r, err := j.load(ctx, nil, parents[0].Override)
	if err != nil {
		return nil, err
	}
	r.nextAt = origin.Offset + 1
	err = r.machine.Regroup(ctx, origin.Entry, parents)
	if diverged, ok := errors.AsType[*step.DivergedError](err); ok {
		return nil, &GapError{Problem: diverged.Error(), Changed: true}
	}
	if err != nil {
		return nil, err
	}
	r.noteRules()
	return r, nil
}

// spareAt returns the empty replica of a journal partition that has no shard.
func (j *Journal) spareAt(ctx context.Context, origin Entry) (*Replica, error) {
	r, err := j.load(ctx, nil, nil)
	if err != nil {
		return nil, err
	}
	r.nextAt = origin.Offset + 1
	return r, r.configure(ctx, origin.Entry)
}

// stateAfter returns the shard as it was after an entry.
func (s *Shard) stateAfter(ctx context.Context, at journal.Parent, overridden *OverrideOptions) (*Replica, error) {
	j, err := s.openPartition(ctx)
	if err != nil {
		return nil, err
	}
	// The entry has committed, even if the marker that says so is still on its way.
	j.End = at.NextAt
	if err := s.OpenSeeds(ctx); err != nil {
		return nil, err
	}
	var r *Replica
	if overridden == nil {
		r, err = j.startBefore(ctx, at)
	} else {
		r, err = j.startAs(ctx, *overridden)
	}
	if err != nil {
		return nil, err
	}
	if err := r.Follow(ctx, j.End); err != nil {
		return nil, err
	}
	if r.machine.Number() != at.Entry {
		return nil, gap("journal %v has entry %d before offset %d, where entry %d should be", j.Partition, r.machine.Number(), at.NextAt, at.Entry)
	}
	return r, nil
}

// startBefore starts from the newest state that the live run had by the journal's end, or else from its origin.
func (j *Journal) startBefore(ctx context.Context, at journal.Parent) (*Replica, error) {
	last, err := j.Last(ctx)
	if err != nil {
		return nil, err
	}
	if !last.Exists() {
		return nil, j.trimmed()
	}
	setup, err := j.SetupOf(ctx, last)
	if err != nil {
		return nil, err
	}
	states, err := j.savedStates(ctx, at)
	if err != nil {
		return nil, err
	}
	states = slices.DeleteFunc(states, func(state *Saved) bool { return !j.isStateSince(ctx, state, setup.Setup.Origin.Entry) })
	slices.SortStableFunc(states, func(a, b *Saved) int { return cmp.Compare(b.Meta.Entry, a.Meta.Entry) })
	for _, state := range states {
		r, err := j.StartFrom(ctx, state)
		if !state.inStore || !IsDamage(err) {
			return r, err
		}
		j.shard.Logger.Warn("a snapshot is damaged and will not be used", "snapshot", state.Name, "error", err)
	}
	origin, err := j.originOf(ctx, last)
	if err != nil {
		return nil, err
	}
	return j.StartAt(ctx, origin)
}

// savedStates lists all that the shard might start from. A checkpoint that could serve
// is loaded at once, so that a damaged one is left out.
func (j *Journal) savedStates(ctx context.Context, at journal.Parent) ([]*Saved, error) {
	checkpoint, err := j.shard.readCheckpoint(ctx, func(meta seed.Meta) bool { return meta.Progress != nil && meta.Entry <= at.Entry })
	if err != nil && !isAbsent(err) {
		return nil, err
	}
	if checkpoint.HasProgress() && checkpoint.Meta.Entry == at.Entry {
		return []*Saved{checkpoint}, nil
	}
	seeds, err := j.shard.Seeds(ctx)
	if err != nil {
		return nil, err
	}
	snapshots, err := j.Snapshots(ctx)
	return slices.Concat([]*Saved{checkpoint}, seeds, snapshots), err
}

// isStateSince reports whether the live run had a state, between an entry and the journal's end.
func (j *Journal) isStateSince(ctx context.Context, state *Saved, entry int64) bool {
	return state.HasProgress() && state.Meta.Entry >= entry && state.Meta.NextAt <= j.End && j.IsLiveState(ctx, state)
}

// IsLiveState reports whether the state is one that the live run had, and not
// a replay's with other features.
func (j *Journal) IsLiveState(ctx context.Context, state *Saved) bool {
	if !state.HasProgress() || !j.HasID(state.Meta.Journal) || state.Meta.Setup.Shard != j.shard.Index {
		return false
	}
	at, err := j.LastBefore(ctx, min(state.Meta.NextAt, j.End))
	if err != nil || !at.Exists() {
		return false
	}
	setup, err := j.SetupOf(ctx, at)
	return err == nil && reflect.DeepEqual(setup.Setup.Rules, state.Meta.Setup.Rules)
}

// startAs starts as another shard's replica did, which only nothing or a seed of all keys allows.
func (j *Journal) startAs(ctx context.Context, o OverrideOptions) (*Replica, error) {
	if o.From != nil && (!o.From.IsHistory() || o.From.Meta.Partitions != 0) {
		return nil, o.From.fromBeforeResharding()
	}
	o.End = j.End
	o.Override = new(*o.Override)
	return j.StartOverridden(ctx, o)
}

// CheckNotRegroupedSince refuses a state with progress from before the resharding that a setup goes back to.
func (s *Saved) CheckNotRegroupedSince(setup *journal.Setup) error {
	if s.HasProgress() && setup.Origin.Regrouped != nil && s.Meta.Entry < setup.Origin.Entry {
		return s.fromBeforeResharding()
	}
	return nil
}

func (s *Saved) fromBeforeResharding() error {
	return &unsuitedError{s.Name, "it holds each shard's state apart, and cannot be caught up across the resharding that came after it"}
}

// checkLayout refuses a setup under which an override would see only a part of some
// category's events, or would lack the start of their history.
func (r *Replica) checkLayout(setup *journal.Setup) error {
	c := r.journal.shard.Config
	if r.history != nil && r.history.Meta.Partitions != 0 && setup.Layout() != (journal.Layout{Shards: c.Shards, InputPartitions: r.history.Meta.Partitions}) {
		return r.history.fromBeforeResharding()
	}
	if setup.Shards == 1 || c.Shards > 1 {
		return nil
	}
	if err := r.machine.Override.Rules.Spec.CheckSplit(c.PartitionedBy); err != nil {
		return fmt.Errorf("the pipeline had %d shards before it was resharded, whose order this config cannot follow: %w; "+
			"start from a later snapshot, or replay with --fresh", setup.Shards, err)
	}
	return nil
}

// applyOverridden takes a setup under an override.
func (r *Replica) applyOverridden(ctx context.Context, e Entry) error {
	if err := r.checkLayout(e.Setup); err != nil {
		return err
	}
	if !e.IsOrigin() || e.Setup.Origin.Regrouped == nil {
		return r.configure(ctx, e.Entry)
	}
	regrouped, err := r.journal.regroup(ctx, e, r.overridden)
	if err != nil {
		return err
	}
	r.become(regrouped)
	return nil
}
