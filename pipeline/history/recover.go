package history

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Takeover is a recovered shard, ready for a new owner.
type Takeover struct {
	// Machine has already applied Setup, which must be committed before any step.
	Machine   *step.Machine
	Setup     *journal.Entry
	JournalID string
	// Redone counts the events that were encoded again, without output.
	Redone int
}

// RecoverOptions is what a new owner brings to its setup.
type RecoverOptions struct {
	Now    time.Time
	Output journal.Output
	// AcceptLoss goes on from the journal's offsets, with whatever state and input are left.
	AcceptLoss bool
}

// Recover rebuilds the state after the last committed step. The caller must
// have fenced all earlier owners.
func (s *Shard) Recover(ctx context.Context, o RecoverOptions) (*Takeover, error) {
	// The checkpoint comes first. Read after the journal, it could be that of an
	// owner that has replaced us meanwhile, and would make the journal look lost.
	saved, err := s.checkpoint(ctx)
	if err != nil {
		return nil, err
	}
	b, err := s.openBook(ctx, true)
	if err != nil {
		return nil, err
	}
	next, err := s.Describe(ctx, o.Now)
	if err != nil {
		return nil, err
	}
	next.Setup.Output = o.Output
	last, err := b.last(ctx, b.end)
	if err != nil {
		return nil, err
	}
	if saved != nil && (saved.Meta.Progress == nil || saved.Meta.Journal != b.id || last.Entry == nil || saved.Meta.Entry > last.Number) {
		return nil, LostJournal(s.Config.Name, "Redis has a checkpoint of it")
	}
	if last.Entry == nil && b.start > 0 {
		return nil, b.trimmed()
	}
	if err := s.loadSeeds(); err != nil {
		return nil, err
	}
	r := &recovery{book: b, next: entry{Entry: next, offset: b.end}, saved: saved, acceptLoss: o.AcceptLoss}
	if last.Entry == nil {
		err = r.begin(ctx)
	} else {
		err = r.resume(ctx, last)
	}
	if err != nil {
		return nil, err
	}
	next.Clock = r.machine.Clock()
	return &Takeover{Machine: r.machine, Setup: next, JournalID: b.id, Redone: r.redone}, nil
}

// LostJournal is the error for a pipeline that has run, and whose journal does not say so.
func LostJournal(name, evidence string) error {
	return fmt.Errorf("pipeline %s has run before (%s), but its journal lacks those steps, so it cannot tell which events it has produced; "+
		"start a pipeline with a new name and output topic, from a seed to keep the totals; "+
		"or, to start this one over, delete its Redis keys, its output topic and consumer group %[1]s", name, evidence)
}

type recovery struct {
	*book
	// next is the new owner's setup.
	next       entry
	saved      *seed.Seed
	acceptLoss bool

	machine *step.Machine
	redone  int
}

// newSeed returns the seed that has been given and not adopted before, or nil.
func (r *recovery) newSeed() (*seed.Seed, error) {
	var found *seed.Seed
	for _, given := range r.shard.seeds {
		if slices.Contains(r.next.Setup.Seeds, given.Digest) {
			continue
		}
		if found != nil {
			return nil, fmt.Errorf("neither %s nor %s has been adopted yet; give one new seed at a time", found.Path, given.Path)
		}
		found = given
	}
	if found != nil {
		setup := r.next.Setup
		setup.Seeds, setup.Origin = append(slices.Clone(setup.Seeds), found.Digest), journal.Origin{Entry: r.next.Number, Seed: found.Digest}
	}
	return found, nil
}

// tolerate returns an error for input that is gone, unless the operator accepts that.
func (r *recovery) tolerate(lost error) error {
	if !errors.As(lost, new(*GapError)) {
		return lost
	}
	if !r.acceptLoss {
		return fmt.Errorf("%w; to go on without them, use run --accept-state-loss once", lost)
	}
	r.shard.Logger.Warn("going on despite lost records", "loss", lost)
	return nil
}

// follow makes the new setup go on from an earlier one's positions.
func (r *recovery) follow(ctx context.Context, old *journal.Setup, read []int64) error {
	setup := r.next.Setup
	if err := checkLayout(r.shard.Config, old, setup); err != nil {
		return err
	}
	setup.SkipEvents, setup.SkipLabels = old.SkipEvents, old.SkipLabels
	lost, err := r.shard.carryPositions(ctx, r.next.Entry, old, read)
	if err != nil {
		return err
	}
	return r.tolerate(lost)
}

// begin starts a pipeline whose journal was never written.
func (r *recovery) begin(ctx context.Context) error {
	from, err := r.newSeed()
	if err != nil {
		return err
	}
	if from != nil && from.Meta.Progress != nil {
		if err := r.follow(ctx, &from.Meta.Setup, from.Meta.Read); err != nil {
			return err
		}
	} else if from != nil {
		r.next.Setup.SkipEvents, r.next.Setup.SkipLabels = from.Meta.Until, from.Meta.Until
	}
	if r.machine, err = r.rebuild(ctx, r.next, nil); err != nil || from == nil || from.Meta.Until == nil {
		return err
	}
	w := &walk{book: r.book, machine: r.machine, from: from}
	return r.tolerate(w.checkStarts(ctx, r.next.Entry))
}

// resume goes on from the journal's last entry.
func (r *recovery) resume(ctx context.Context, last entry) error {
	old, err := r.setupOf(ctx, last)
	if last.SetupAt < r.start && last.Setup == nil && r.saved != nil {
		// The journal's start has been deleted, but the checkpoint has the same setup.
		old, err = entry{Entry: &journal.Entry{Setup: &r.saved.Meta.Setup}, offset: last.SetupAt}, nil
	}
	if err != nil {
		return err
	}
	setup := r.next.Setup
	r.next.Number, r.next.SetupAt = last.Number+1, old.offset
	setup.Origin, setup.Seeds = old.Setup.Origin, old.Setup.Seeds
	if err := r.follow(ctx, old.Setup, last.Read); err != nil {
		return err
	}
	from, err := r.newSeed()
	if err != nil {
		return err
	}
	if from != nil {
		return r.adopt(ctx, from, old.Setup, last)
	}
	// Before the first event there are no totals, but a changed target would lose the labels that wait for it.
	if last.Clock != nil || (readLabels(old.Setup, last.Read) && !reflect.DeepEqual(old.Setup.Spec.Targets, setup.Spec.Targets)) {
		if err := checkFeatures(r.shard.Config, old.Setup.Spec); err != nil {
			return err
		}
	}
	err = r.redoTail(ctx, last)
	if !errors.As(err, new(*GapError)) && !errors.As(err, new(*SeedError)) {
		return err
	}
	if !r.acceptLoss {
		return fmt.Errorf("the totals cannot be rebuilt: %w. Restore Redis from a newer backup, or give a snapshot with --seed; "+
			"or run once with --accept-state-loss, to go on with what is left", err)
	}
	r.shard.Logger.Warn("rebuilding the totals from what is left; features will lack the rest", "loss", err)
	setup.Origin = journal.Origin{Entry: r.next.Number, Lost: true}
	// The best that is left: the checkpoint, or else the newest seed, or else nothing.
	for _, from := range slices.Backward(slices.Concat([]*seed.Seed{nil}, r.shard.seeds, listOf(r.saved))) {
		if r.machine, err = r.rebuild(ctx, r.next, &salvage{from}); !errors.As(err, new(*unsuitedError)) {
			break
		}
	}
	return err
}

// redoTail takes again the steps since the checkpoint or, if that is missing or
// from before the state's origin, since the origin.
func (r *recovery) redoTail(ctx context.Context, last entry) (err error) {
	var w *walk
	if r.saved != nil && r.saved.Meta.Entry >= r.next.Setup.Origin.Entry {
		if w, err = r.startFrom(ctx, r.saved, nil); err == nil {
			w.machine.ExtendCheckpoint()
		}
	} else {
		r.shard.Logger.Warn("there is no usable checkpoint; rebuilding the totals from the journal and the input")
		var origin entry
		if origin, err = r.originOf(ctx, last); err == nil {
			w, err = r.startAt(ctx, origin)
		}
	}
	if err != nil {
		return err
	}
	if err := w.run(ctx, r.end); err != nil {
		return err
	}
	r.machine, r.redone = w.machine, w.tally.Encoded
	return r.machine.Configure(ctx, r.next.Entry)
}

// adopt replaces the state with a seed's, caught up with all that has been produced.
func (r *recovery) adopt(ctx context.Context, from *seed.Seed, old *journal.Setup, last entry) (err error) {
	setup := r.next.Setup
	if until := from.Meta.Until; until != nil {
		// Events go on as before: one that is very late is still owed its output.
		if setup.SkipLabels = until; last.Clock == nil {
			setup.SkipEvents = until
		}
		// A new label topic is read to its end in catching up.
		for i, source := range setup.Sources {
			if source.Labels && !old.Reads(source.Topic) {
				r.next.Read[i] = r.shard.topics[source.Topic].Stable[source.Partition]
			}
		}
	}
	r.shard.Logger.Info("catching the seed up with the journal", "seed", from.Path)
	r.machine, err = r.rebuild(ctx, r.next, nil)
	if errors.As(err, new(*GapError)) {
		if err = r.tolerate(err); err == nil {
			setup.Origin.Lost = true
			r.machine, err = r.rebuild(ctx, r.next, &salvage{})
		}
	}
	if err != nil {
		return err
	}
	if clock := r.machine.Clock(); last.Clock != nil && clock != nil && *clock > *last.Clock && !r.idleShard() {
		return fmt.Errorf("%s has events up to %s, but the pipeline has only produced those up to %s; "+
			"let it catch up first, or make a snapshot with an earlier --until", from.Path, timeText(*clock), timeText(*last.Clock))
	}
	return nil
}

// idleShard reports whether this is one of several shards, and has produced all
// of its events. A seed's newest event may then just be another shard's.
func (r *recovery) idleShard() bool {
	held, _ := r.machine.Held()
	for i, source := range r.next.Setup.Sources {
		if !source.Labels && r.next.Read[i] < r.shard.topics[source.Topic].Stable[source.Partition] {
			return false
		}
	}
	return held == 0 && r.next.Setup.Shards > 1
}

// readLabels reports whether a setup's label topics have been read from.
func readLabels(setup *journal.Setup, read []int64) bool {
	for i, source := range setup.Sources {
		if source.Labels && read[i] > 0 {
			return true
		}
	}
	return false
}

func listOf(s *seed.Seed) []*seed.Seed {
	if s == nil {
		return nil
	}
	return []*seed.Seed{s}
}
