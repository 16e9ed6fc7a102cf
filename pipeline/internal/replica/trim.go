package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Began returns the wall time of the oldest entry, or zero if there is none.
func (j *Journal) Began(ctx context.Context) (time.Time, error) {
	first, err := j.firstFrom(ctx, j.Start)
	if err != nil || !first.Exists() {
		return time.Time{}, err
	}
	return time.UnixMicro(first.Now), nil
}

// Cut is a place to which the journal can be trimmed.
type Cut struct {
	// Offset is that of the first entry to keep.
	Offset int64
	// Setup is the one in force after that entry.
	Setup Entry
}

// FindCut returns the newest entry before the offset end by which nothing was read
// that Kafka still has. That entry is to be kept, for the positions that the next
// goes on from. If nothing can go, the cut is at the journal's start.
func (j *Journal) FindCut(ctx context.Context, end int64) (Cut, error) {
	cut := Cut{Offset: j.Start}
	end = min(end, j.End)
	setup, err := j.firstSetup(ctx, end)
	if err != nil {
		return Cut{}, err
	}
	var read []int64
	// Until some step has lost its input, a replay can still begin at entry 1.
	lost := false
	for e, err := range j.Entries(ctx, j.Start, end) {
		if err != nil {
			return Cut{}, err
		}
		if e.Setup != nil {
			setup = e
		}
		if !setup.Exists() {
			// These steps can never be taken again, and go with the first later one that can go.
			lost = true
			continue
		}
		retained, err := j.hasInputOf(ctx, e, setup.Setup)
		if retained || err != nil {
			return cut, err
		}
		trimmedBefore := read == nil && e.Number > 1
		hadInput := e.Setup == nil && !slices.Equal(e.Read, read)
		lost = lost || trimmedBefore || hadInput
		read = e.Read
		if lost {
			// A spare setup has read nothing, but the shard after it may still be rebuilt from entry 1 on.
			if !setup.Setup.IsSpare() {
				cut = Cut{Offset: e.Offset, Setup: setup}
			}
		}
	}
	return cut, nil
}

// firstSetup returns the one in force after the oldest entry, or none if no copy of it is left.
func (j *Journal) firstSetup(ctx context.Context, end int64) (Entry, error) {
	e, err := j.LastBefore(ctx, end)
	// If the last entry has the same setup, a snapshot has it too.
	if err == nil && e.Exists() && (e.Setup != nil || e.SetupAt >= j.Start) {
		e, err = j.firstFrom(ctx, j.Start)
	}
	if err != nil || !e.Exists() {
		return Entry{}, err
	}
	setup, err := j.SetupOf(ctx, e)
	if IsGap(err) {
		return Entry{}, nil
	}
	return setup, err
}

// hasInputOf reports whether Kafka has any record from before an entry's positions.
func (j *Journal) hasInputOf(ctx context.Context, e Entry, setup *journal.Setup) (bool, error) {
	if len(e.Read) != len(setup.Sources) {
		return false, gap("journal entry %d has %d positions for %d partitions", e.Number, len(e.Read), len(setup.Sources))
	}
	for i, source := range setup.Sources {
		t, err := j.shard.Topic(ctx, source.Topic)
		if err != nil {
			return false, err
		}
		if layout.SameTopic(t.ID, source.TopicID) && int(source.Partition) < len(t.Start) && t.Start[source.Partition] < e.Read[i] {
			return true, nil
		}
	}
	return false, nil
}

// enterAtCut is for a state from history that no entry is sure to be within. The oldest
// entry of a trimmed journal will do, if the history has all that was read up to it.
func (r *Replica) enterAtCut(ctx context.Context, o OverrideOptions) error {
	j := r.journal
	first, err := j.firstFrom(ctx, j.Start)
	if err != nil {
		return err
	}
	if !first.Exists() || first.Offset >= o.End {
		return j.trimmed()
	}
	setup, err := j.SetupOf(ctx, first)
	if err != nil {
		return err
	}
	// It stands in for a setup, with its own positions.
	first.Setup = setup.Setup
	if err := r.configure(ctx, first.Entry); err != nil {
		return o.From.explain(err)
	}
	r.nextAt = first.Offset + 1
	return r.checkStarts(ctx, first.Entry)
}

// wasTrimmed reports whether a read failed since an owner has trimmed the journal after it was opened.
func wasTrimmed(err error) bool { return errors.Is(err, kerr.OffsetOutOfRange) }

// trimmedSetup returns the setup that e points to, which the journal no longer has.
// Only its Setup and its Offset are known, so it is no origin, and leads to no earlier one.
func (j *Journal) trimmedSetup(ctx context.Context, e Entry) (Entry, error) {
	if e.Number == 0 {
		return Entry{}, j.trimmed()
	}
	if j.recalled.Exists() && j.recalled.Offset == e.SetupAt {
		return j.recalled, nil
	}
	var failure error
	for _, recall := range []func(context.Context, Entry) (*journal.Setup, error){j.setupInStore, j.setupInCheckpoint, j.setupInSnapshots, j.setupInSeeds} {
		setup, err := recall(ctx, e)
		if setup != nil {
			j.recalled = Entry{Entry: &journal.Entry{Setup: setup}, Offset: e.SetupAt}
			return j.recalled, nil
		}
		if failure == nil {
			failure = err
		}
	}
	if failure != nil {
		return Entry{}, &statestore.UnreachableError{Err: fmt.Errorf("find the setup that was trimmed from journal %v: %w", j.Partition, failure)}
	}
	return Entry{}, j.trimmed()
}

func (j *Journal) setupInStore(ctx context.Context, e Entry) (*journal.Setup, error) {
	if j.shard.FileStore == nil {
		return nil, nil
	}
	store, err := j.shard.FileStore(ctx)
	if err != nil {
		return nil, err
	}
	return backup.LoadSetup(ctx, store, j.ID, e.SetupAt)
}

func (j *Journal) setupInCheckpoint(ctx context.Context, e Entry) (*journal.Setup, error) {
	if j.shard.Checkpoint == nil {
		return nil, nil
	}
	var meta seed.Meta
	err := j.shard.Checkpoint.Read(ctx, func(stream statestore.Stream) (err error) {
		meta, err = seed.ParseMeta(stream.Meta)
		return err
	})
	if isAbsent(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return j.setupIn(meta, e), nil
}

func (j *Journal) setupInSnapshots(ctx context.Context, e Entry) (*journal.Setup, error) {
	listing, err := j.ListSnapshots(ctx)
	for _, snapshot := range listing.Snapshots {
		if setup := j.setupIn(snapshot.Meta, e); setup != nil {
			return setup, nil
		}
	}
	return nil, err
}

func (j *Journal) setupInSeeds(ctx context.Context, e Entry) (*journal.Setup, error) {
	seeds, err := j.shard.Seeds(ctx)
	for _, given := range seeds {
		if setup := j.setupIn(given.Meta, e); setup != nil {
			return setup, nil
		}
	}
	return nil, err
}

// setupIn returns a state's setup, if it is sure to be the one that e points to.
func (j *Journal) setupIn(meta seed.Meta, e Entry) *journal.Setup {
	newest := e.Number
	if e.Setup != nil {
		newest--
	}
	if meta.Progress == nil || !j.HasID(meta.Journal) || meta.NextAt <= e.SetupAt || meta.Entry > newest {
		return nil
	}
	return &meta.Setup
}
