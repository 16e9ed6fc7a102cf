package replica

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Takeover is a recovered shard, ready for a new owner.
type Takeover struct {
	// Replica has been promoted with Setup, which must be committed before any step.
	Replica   *Replica
	Setup     *journal.Entry
	JournalID string
	// Redone counts the events that were encoded again, without output.
	Redone int
	// NoCheckpoint says why there was none that is whole, or is nil.
	NoCheckpoint error
	// FromSnapshot names the one in the store that took the checkpoint's place, if any did.
	FromSnapshot string
	// Warnings says where the new setup's values will differ from a backfill's.
	Warnings []string
	// FromKept means that Replica is the one that was kept. The checkpoint was then not read.
	FromKept bool
}

// RecoverOptions is what a new owner brings to its setup.
type RecoverOptions struct {
	Now    time.Time
	Output journal.Output
	// AcceptLoss goes on from the journal's offsets, with whatever state and input are left.
	AcceptLoss bool
	// Kept may be nil. It is used or let go, unless the recovery fails before it can tell which.
	Kept *Kept
}

// recovery is one call of [Shard.Recover] or [Shard.Foresee].
type recovery struct {
	shard   *Shard
	journal *Journal
	// last is the journal's last entry, if it has one.
	last Entry
	// next is the new owner's setup, which the recovery fills in.
	next Entry
	// kept, unless it is nil, is the state after last.
	kept *Kept
	// checkpoint is nil if there is none that is whole, and noCheckpoint then says why.
	checkpoint   *Saved
	noCheckpoint error
	// snapshotsUnknown says why the store could not be asked for one to take the checkpoint's place.
	snapshotsUnknown error
	acceptLoss       bool
	// foresight means that nobody has been fenced, and that no replica is wanted.
	foresight bool
}

// Recover rebuilds the state after the last committed step. The caller must
// have fenced all earlier owners.
func (s *Shard) Recover(ctx context.Context, o RecoverOptions) (*Takeover, error) {
	r := &recovery{shard: s, acceptLoss: o.AcceptLoss}
	if err := r.open(ctx, o); err != nil {
		return nil, err
	}
	promoted, err := r.run(ctx)
	if err != nil {
		return nil, err
	}
	setup := r.next.Entry
	setup.Clock = promoted.machine.Clock()
	return &Takeover{
		Replica: promoted, Setup: setup, JournalID: r.journal.ID, Redone: promoted.redone, NoCheckpoint: r.noCheckpoint,
		Warnings: s.warnings, FromKept: r.kept != nil && !setup.IsOrigin(),
		FromSnapshot: r.snapshotUsed(),
	}, nil
}

// Begin returns the replica that a first run would start with, whatever the journal has.
func (s *Shard) Begin(ctx context.Context, first *journal.Entry) (*Replica, error) {
	r := &recovery{shard: s, journal: s.EmptyJournal(), next: Entry{Entry: first}}
	return r.begin(ctx)
}

func (r *recovery) run(ctx context.Context) (*Replica, error) {
	switch {
	case r.checkpoint != nil && !r.journalReaches(r.checkpoint):
		return nil, layout.LostJournal(r.shard.Config.Name, "Redis has a checkpoint of it")
	case r.last.Exists():
		return r.resume(ctx, r.last)
	case r.journal.Start > 0:
		return nil, r.journal.trimmed()
	}
	if err := r.checkFirstShard(ctx); err != nil {
		return nil, err
	}
	return r.begin(ctx)
}

func (r *recovery) journalReaches(checkpoint *Saved) bool {
	return checkpoint.HasProgress() && r.journal.HasID(checkpoint.Meta.Journal) && r.last.Exists() && checkpoint.Meta.Entry <= r.last.Number
}

// tolerate returns an error for input that is gone, unless the operator accepts that.
func (r *recovery) tolerate(lost error) error {
	if !IsGap(lost) {
		return lost
	}
	if !r.acceptLoss {
		return fmt.Errorf("%w; to go on without them, use run --accept-state-loss once", lost)
	}
	r.shard.Logger.Warn("going on despite lost records", "loss", lost)
	return nil
}

// continueFrom makes the new setup go on from an earlier one's positions.
func (r *recovery) continueFrom(ctx context.Context, old *journal.Setup, read []int64) error {
	setup := r.next.Setup
	if err := layout.CheckChange(r.shard.Config, old, setup); err != nil {
		return err
	}
	setup.SkipEvents = old.SkipEvents
	setup.SkipLabels = old.SkipLabels
	lost, err := r.shard.carryPositions(ctx, r.next.Entry, old, read)
	if err != nil {
		return err
	}
	return r.tolerate(lost)
}

// begin starts a pipeline whose journal was never written.
func (r *recovery) begin(ctx context.Context) (*Replica, error) {
	from, err := r.takeNewSeed(ctx)
	if err != nil {
		return nil, err
	}
	if from.HasProgress() {
		if err := r.continueFrom(ctx, &from.Meta.Setup, from.Meta.Read); err != nil {
			return nil, err
		}
	}
	if from.IsHistory() {
		r.next.Setup.SkipEvents = from.Meta.Until
		r.next.Setup.SkipLabels = from.Meta.Until
	}
	begun, err := r.journal.StartAt(ctx, r.next)
	if err != nil || !from.IsHistory() {
		return begun, err
	}
	seeded := &Replica{journal: r.journal, machine: begun.machine, history: from}
	return begun, r.tolerate(seeded.checkStarts(ctx, r.next.Entry))
}

// resume goes on from the journal's last entry.
func (r *recovery) resume(ctx context.Context, last Entry) (*Replica, error) {
	old, err := r.lastSetup(ctx, last)
	if err != nil {
		return nil, err
	}
	if r.shard.Resharding == nil {
		if err := layout.CheckLayout(r.shard.Config, old.Setup); err != nil {
			return nil, err
		}
	}
	r.next.Number = last.Number + 1
	r.next.SetupAt = old.Offset
	r.next.LastErasure = last.NewestErasure(last.Offset)
	r.next.Setup.Origin = old.Setup.Origin
	r.next.Setup.Seeds = old.Setup.Seeds
	if err := r.continueFrom(ctx, old.Setup, last.Read); err != nil {
		return nil, err
	}
	if err := layout.CheckFormats(r.shard.Config, old.Setup, last.Entry); err != nil {
		return nil, err
	}
	r.next.Setup.Retired, err = layout.RetiredFields(r.shard.Config, old.Setup)
	if err != nil {
		return nil, err
	}
	if err := r.continueOutput(ctx, old.Setup.Output, last); err != nil {
		return nil, err
	}
	if err := r.forgetUndoneSeed(ctx, old); err != nil {
		return nil, err
	}
	from, err := r.takeNewSeed(ctx)
	if err != nil {
		return nil, err
	}
	if from != nil {
		return r.adopt(ctx, from, old.Setup, last)
	}
	if err := r.checkFeatures(old.Setup, last); err != nil {
		return nil, err
	}
	if err := r.fallBackOnSnapshot(ctx); err != nil {
		return nil, err
	}
	var promoted *Replica
	if r.foresight {
		err = r.foreseeTail(ctx, old.Setup)
	} else {
		promoted, err = r.redoTail(ctx, last)
	}
	if IsMissing(err) {
		return r.salvage(ctx, err)
	}
	return promoted, err
}

// lastSetup returns the setup in force after the last entry.
func (r *recovery) lastSetup(ctx context.Context, last Entry) (Entry, error) {
	// If the journal's start has been deleted, the state has the same setup.
	trimmed := last.Setup == nil && last.SetupAt < r.journal.Start
	switch {
	case trimmed && r.kept != nil:
		return Entry{Entry: &journal.Entry{Setup: new(r.kept.replica.machine.Setup())}, Offset: last.SetupAt}, nil
	case trimmed && r.checkpoint != nil && r.checkpoint.Meta.NextAt > last.SetupAt:
		return Entry{Entry: &journal.Entry{Setup: &r.checkpoint.Meta.Setup}, Offset: last.SetupAt}, nil
	}
	return r.journal.SetupOf(ctx, last)
}

// checkFeatures refuses a config that needs totals that were not kept. Before the
// first event there are none, but a changed target would lose the labels that wait for it.
func (r *recovery) checkFeatures(old *journal.Setup, last Entry) error {
	targetsChanged := !reflect.DeepEqual(old.Spec.Targets, r.next.Setup.Spec.Targets)
	if last.Clock == nil && (!targetsChanged || !hasReadLabels(old, last.Read)) {
		return nil
	}
	if err := layout.CheckFeatures(r.shard.Config, old.Spec); err != nil {
		return err
	}
	r.shard.warnOfChange("the pipeline's state", old.Spec, r.next.Setup.Spec)
	return nil
}

func hasReadLabels(setup *journal.Setup, read []int64) bool {
	for i, source := range setup.Sources {
		if setup.HasLabels(source.Topic) && read[i] > 0 {
			return true
		}
	}
	return false
}

// redoTail recovers a replica, follows the journal to its end, and promotes it.
func (r *recovery) redoTail(ctx context.Context, last Entry) (*Replica, error) {
	if r.kept != nil {
		kept := r.kept.take(ctx, r.journal)
		return kept, kept.Promote(ctx, r.next.Entry)
	}
	follower, err := r.newestStart(ctx, last)
	if err != nil {
		return nil, err
	}
	if err := follower.Follow(ctx, r.journal.End); err != nil {
		return nil, err
	}
	return follower, follower.Promote(ctx, r.next.Entry)
}

// checkpointServes reports whether there is a checkpoint from after the state's origin.
func (r *recovery) checkpointServes() bool {
	return r.checkpoint != nil && r.checkpoint.Meta.Entry >= r.next.Setup.Origin.Entry
}

// newestStart starts from the checkpoint or, if that does not serve, from the origin.
func (r *recovery) newestStart(ctx context.Context, last Entry) (*Replica, error) {
	if r.checkpointServes() {
		follower, err := r.journal.StartFrom(ctx, r.checkpoint)
		if err != nil {
			return nil, err
		}
		// A new base frees Redis of the sealed rows at once, even if no event comes.
		if !follower.migrated && !r.checkpoint.inStore {
			follower.machine.ExtendCheckpoint()
		}
		return follower, nil
	}
	if r.shard.Resharding == nil || r.next.Setup.Origin.Regrouped == nil {
		r.shard.Logger.Warn("there is no usable checkpoint; rebuilding the totals from the journal and the input")
	}
	origin, err := r.journal.originOf(ctx, last)
	if err != nil {
		return nil, err
	}
	return r.journal.StartAt(ctx, origin)
}

// salvage makes a state from what is left, if the operator has accepted the loss.
func (r *recovery) salvage(ctx context.Context, lost error) (*Replica, error) {
	if r.snapshotsUnknown != nil {
		return nil, r.snapshotsUnknown
	}
	if !r.acceptLoss && errors.Is(r.noCheckpoint, errFilesGone) {
		return nil, fmt.Errorf("%w. Without it the totals cannot be rebuilt: %w. If the files are gone, give a snapshot with --seed; "+
			"or run once with --accept-state-loss, to go on with what is left", r.noCheckpoint, lost)
	}
	if !r.acceptLoss {
		return nil, fmt.Errorf("the totals cannot be rebuilt: %w. Restore Redis from a newer backup, or give a snapshot with --seed; "+
			"or run once with --accept-state-loss, to go on with what is left", lost)
	}
	r.shard.Logger.Warn("rebuilding the totals from what is left; features will lack the rest", "loss", lost)
	r.next.Setup.Origin = journal.Origin{Entry: r.next.Number, Lost: true}

	// The best that is left is the checkpoint, or else the newest seed, or else nothing.
	candidates, err := r.shard.Seeds(ctx)
	if err != nil {
		return nil, err
	}
	if r.checkpoint != nil {
		candidates = append(candidates, r.checkpoint)
	}
	for _, from := range slices.Backward(candidates) {
		salvaged, err := r.journal.rebuild(ctx, r.next, rebuildOptions{acceptLoss: true, fallback: from})
		if !IsUnsuited(err) {
			return salvaged, err
		}
	}
	return r.journal.rebuild(ctx, r.next, rebuildOptions{acceptLoss: true})
}
