package history

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
)

const cureOfLostStart = "give an older snapshot with --seed, or merge what is left with --fresh"

// startLater is for a pipeline whose beginning is lost. It starts at the oldest of
// the store's snapshots that Kafka goes on from, or else at the checkpoint.
func (r *replay) startLater(ctx context.Context, o replica.OverrideOptions, live *journal.Setup, lost error) (*replica.Replica, error) {
	snapshots, err := r.journal.Snapshots(ctx)
	if err != nil {
		return nil, err
	}
	for _, snapshot := range slices.Backward(snapshots) {
		goesOn, err := r.journal.GoesOnFrom(ctx, snapshot)
		if err != nil {
			return nil, err
		}
		if !goesOn || snapshot.CheckNotRegroupedSince(live) != nil {
			continue
		}
		o.From = snapshot
		follower, err := r.startAtSaved(ctx, o, lost)
		if !replica.IsDamage(err) && !replica.IsUnsuited(err) {
			return follower, err
		}
		if replica.IsDamage(err) {
			r.report.note("%s is damaged, and was passed over", snapshot.Name)
		}
	}
	o.From, err = r.shard.LoadCheckpoint(ctx)
	if err != nil {
		return nil, err
	}
	if o.From == nil {
		return nil, fmt.Errorf("%w, and there is no checkpoint; %s", lost, cureOfLostStart)
	}
	return r.startAtSaved(ctx, o, lost)
}

// startAtSaved refuses a state that is too new for the events that were asked for.
func (r *replay) startAtSaved(ctx context.Context, o replica.OverrideOptions, lost error) (*replica.Replica, error) {
	follower, err := r.journal.StartOverridden(ctx, o)
	if err != nil {
		return nil, fmt.Errorf("%w, and %w", lost, err)
	}
	clock, from := follower.Machine().Clock(), r.options.From
	if r.options.To == nil || clock == nil || (from != nil && *from > *clock) {
		return follower, nil
	}
	if from != nil || o.From.Meta.Entry >= r.last.Number {
		return nil, fmt.Errorf("%w, and %s can give only events after %s; %s", lost, o.From.Name, replica.TimeText(*clock), cureOfLostStart)
	}
	r.report.note("%v, so the replay starts at %s and has only events from %s on", lost, o.From.Name, replica.TimeText(*clock))
	return follower, nil
}
