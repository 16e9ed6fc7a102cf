package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/statestore"
)

// ListSnapshots returns what state.store has of this journal's, even if the config
// takes no more. It has none if there is no store.
func (j *Journal) ListSnapshots(ctx context.Context) (backup.Listing, error) {
	if j.shard.FileStore == nil || j.ID == "" {
		return backup.Listing{}, nil
	}
	store, err := j.shard.FileStore(ctx)
	if err != nil {
		return backup.Listing{}, err
	}
	return backup.List(ctx, store, j.ID)
}

// Snapshots returns those in state.store that the journal goes on from, newest first.
// Whether one is damaged shows only when it is loaded.
func (j *Journal) Snapshots(ctx context.Context) ([]*Saved, error) {
	listing, err := j.ListSnapshots(ctx)
	if err != nil {
		return nil, err
	}
	return j.usable(ctx, listing)
}

func (j *Journal) usable(ctx context.Context, listing backup.Listing) ([]*Saved, error) {
	var all []*Saved
	for _, snapshot := range listing.Snapshots {
		if !snapshot.Whole {
			j.shard.Logger.Warn("a snapshot lacks some of its objects, and will not be used", "snapshot", snapshot.Address())
			continue
		}
		saved := savedSnapshot(snapshot)
		fits, err := j.hasEntryOf(ctx, saved)
		if err != nil {
			return nil, err
		}
		if fits {
			all = append(all, saved)
		}
	}
	return all, nil
}

func savedSnapshot(snapshot *backup.Snapshot) *Saved {
	saved := newSaved("snapshot "+snapshot.Address(), snapshot.Meta, snapshot)
	saved.stored = snapshot.SealedFiles()
	saved.inStore = true
	return saved
}

// hasEntryOf reports whether the journal has the entry that a state is after. A
// topic's ID is not enough: a broker may give none, or have lost the journal's end.
func (j *Journal) hasEntryOf(ctx context.Context, saved *Saved) (bool, error) {
	offset := saved.Meta.NextAt - 1
	if offset < j.Start || offset >= j.End {
		return false, nil
	}
	for e, err := range j.Entries(ctx, offset, offset+1) {
		return err == nil && e.Number == saved.Meta.Entry && slices.Equal(e.Read, saved.Meta.Read), err
	}
	return false, nil
}

// GoesOnFrom reports whether Kafka has the journal and the input after a state with progress.
func (j *Journal) GoesOnFrom(ctx context.Context, saved *Saved) (bool, error) {
	if saved.Meta.NextAt < j.Start {
		return false, nil
	}
	for i, source := range saved.Meta.Setup.Sources {
		t, err := j.shard.Topic(ctx, source.Topic)
		if err != nil {
			return false, err
		}
		if layout.SameTopic(t.ID, source.TopicID) && int(source.Partition) < len(t.Start) && saved.Meta.Read[i] < t.Start[source.Partition] {
			return false, nil
		}
	}
	return true, nil
}

// IsDamage reports whether a saved state could not be loaded for what it holds.
func IsDamage(err error) bool {
	return errors.Is(err, statestore.ErrDamaged) || errors.Is(err, encoder.ErrDamaged)
}

// fallBackOnSnapshot puts the newest sound snapshot in the place of a checkpoint that
// is lost, or too old to go on from.
func (r *recovery) fallBackOnSnapshot(ctx context.Context) error {
	if r.kept != nil || r.shard.FileStore == nil {
		return nil
	}
	oldest := r.next.Setup.Origin.Entry
	if r.checkpointServes() {
		goesOn, err := r.journal.GoesOnFrom(ctx, r.checkpoint)
		if goesOn || err != nil {
			return err
		}
		oldest = r.checkpoint.Meta.Entry + 1
	}
	listing, err := r.journal.ListSnapshots(ctx)
	if errors.Is(err, encoder.ErrNewer) {
		return err
	}
	if err != nil {
		// A rebuild needs no store, and the local disk may have all of a checkpoint's files.
		r.shard.Logger.Warn("cannot tell whether state.store has a snapshot to recover from", "error", err)
		r.snapshotsUnknown = &kafka.Transient{Err: fmt.Errorf("the totals need a snapshot, and state.store does not answer: %w", err)}
		return ctx.Err()
	}
	if err := r.checkNotOvertaken(ctx, listing); err != nil {
		return err
	}
	snapshots, err := r.journal.usable(ctx, listing)
	if err != nil {
		return err
	}
	for _, snapshot := range snapshots {
		if snapshot.Meta.Entry < oldest {
			break
		}
		if err := r.useSnapshot(ctx, snapshot); !IsDamage(err) {
			return err
		}
	}
	return nil
}

// checkNotOvertaken keeps an owner that has been replaced meanwhile from taking
// the snapshots that its successor has deleted for a loss.
func (r *recovery) checkNotOvertaken(ctx context.Context, listing backup.Listing) error {
	if len(listing.Snapshots) == 0 || listing.Snapshots[0].Meta.NextAt <= r.journal.End {
		return nil
	}
	now, err := r.shard.Log.Topic(ctx, r.journal.Partition.Topic)
	if err == nil && now.High[r.shard.Index] > r.journal.End {
		return &kafka.Transient{Err: errors.New("another owner has gone on with the journal, and taken a snapshot")}
	}
	return err
}

func (r *recovery) useSnapshot(ctx context.Context, snapshot *Saved) error {
	if !r.foresight {
		if r.checkpoint != nil {
			// It may not stay in memory beside the snapshot's state.
			r.checkpoint.loaded = nil
		}
		state, err := snapshot.take(ctx)
		if IsDamage(err) {
			r.shard.Logger.Warn("a snapshot is damaged and will not be used", "which", snapshot.Name, "error", err)
		}
		if err != nil {
			return err
		}
		snapshot.loaded = &state
	}
	r.shard.Logger.Warn("there is no usable checkpoint; recovering from a snapshot", "from", snapshot.Name, "entry", snapshot.Meta.Entry)
	r.checkpoint = snapshot
	return nil
}

// snapshotUsed returns its name, or "" for none.
func (r *recovery) snapshotUsed() string {
	if r.checkpoint == nil || !r.checkpoint.inStore {
		return ""
	}
	return r.checkpoint.Name
}
