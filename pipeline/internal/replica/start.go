package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
)

// StartFrom returns a replica that follows the live run from a checkpoint or a seed.
func (j *Journal) StartFrom(ctx context.Context, from *Saved) (*Replica, error) {
	return j.load(ctx, from, nil)
}

// load starts from nothing if from is nil. The override may be nil too.
func (j *Journal) load(ctx context.Context, from *Saved, override *step.Override) (*Replica, error) {
	if err := j.shard.checkReachable(from); err != nil {
		return nil, err
	}
	files, err := j.shard.openFiles(ctx)
	if err != nil {
		return nil, err
	}
	r := &Replica{journal: j, guard: newFairLock(), files: files}
	options := step.Options{Formats: j.shard.Formats, Override: override, Guard: r.guard}
	if files != nil {
		options.Files = files
		options.Sealing = j.shard.Config.State.Sealing()
	}
	if from == nil {
		r.machine = step.NewMachine(options)
		return r, nil
	}
	if err := j.shard.checkSplit(ctx, from); err != nil {
		return nil, err
	}
	state, err := from.take(ctx)
	if err != nil {
		return nil, from.explain(err)
	}
	if err := j.shard.locate(ctx, files, from, state.Sealed); err != nil {
		return nil, err
	}
	if override != nil {
		j.shard.warnOfChange(from.Name, state.Encoder.Spec(), override.Rules.Spec)
	}
	if r.machine, err = step.Resume(ctx, state, options); err != nil {
		return nil, from.explain(err)
	}
	r.migrated = state.Sealed == nil && len(r.machine.Encoder().ListFiles()) > 0
	if from.HasProgress() {
		r.nextAt = from.Meta.NextAt
		return r, nil
	}
	r.history = from
	if override != nil {
		override.SkipBefore = from.Meta.Until
	}
	return r, nil
}

// checkSplit refuses a state whose shards have other keys than the input gives them now.
func (s *Shard) checkSplit(ctx context.Context, from *Saved) error {
	made := from.Meta.Partitions
	if made == 0 || s.OfThePast || (s.Resharding != nil && made == s.Resharding.InputPartitions) {
		return nil
	}
	input, err := s.Topic(ctx, s.Config.Kafka.Input)
	if err != nil {
		return err
	}
	if len(input.High) != made {
		return &unsuitedError{from.Name, fmt.Sprintf("its shards split the keys of %d partitions, and the input has %d", made, len(input.High))}
	}
	return nil
}

// StartAt returns a replica that follows the live run from a setup that is an origin.
func (j *Journal) StartAt(ctx context.Context, origin Entry) (*Replica, error) {
	return j.rebuild(ctx, origin, rebuildOptions{})
}

type rebuildOptions struct {
	// acceptLoss allows an origin whose state was lost. Such a state is made from
	// whatever is left, so only the owner that journals it may make it.
	acceptLoss bool
	// fallback is what it is made from if the origin names no seed. It may be nil.
	fallback *Saved
}

// stateAt returns what the state at a setup that is an origin is made from, or nil for nothing.
func (j *Journal) stateAt(ctx context.Context, origin Entry, o rebuildOptions) (*Saved, error) {
	from := o.fallback
	if digest := origin.Setup.Origin.Seed; digest != "" {
		at := slices.IndexFunc(j.shard.seeds, func(file *seed.File) bool { return file.Digest == digest })
		if at < 0 {
			return nil, &SeedError{origin.Number, digest}
		}
		var err error
		if from, err = savedSeed(ctx, j.shard.seeds[at]); err != nil {
			return nil, err
		}
	}
	if origin.Setup.Origin.Lost && !o.acceptLoss {
		return nil, gap("at journal entry %d the pipeline went on with --accept-state-loss, which cannot be repeated", origin.Number)
	}
	return from, nil
}

// rebuild returns a replica with the state at a setup that is an origin.
func (j *Journal) rebuild(ctx context.Context, origin Entry, o rebuildOptions) (*Replica, error) {
	if origin.Setup.IsSpare() {
		return j.spareAt(ctx, origin)
	}
	if origin.Setup.Origin.Regrouped != nil {
		return j.regroup(ctx, origin, nil)
	}
	from, err := j.stateAt(ctx, origin, o)
	if err != nil {
		return nil, err
	}
	caughtUp, err := j.catchUp(ctx, origin, from)
	if err != nil {
		return nil, err
	}
	// What the catching up made do without is no excuse for any later step.
	r := &Replica{journal: j, guard: caughtUp.guard, machine: caughtUp.machine, files: caughtUp.files, nextAt: origin.Offset + 1}
	if err := r.Promote(ctx, origin.Entry); err != nil {
		return nil, from.explain(err)
	}
	return r, nil
}

// catchUp brings a state up to just before a setup, under that setup's rules and without output.
func (j *Journal) catchUp(ctx context.Context, setup Entry, from *Saved) (*Replica, error) {
	if setup.Number == 1 {
		r, err := j.StartFrom(ctx, from)
		if err == nil && from != nil {
			j.shard.warnOfChange(from.Name, r.machine.Encoder().Spec(), setup.Setup.Spec)
		}
		return r, err
	}
	before, err := j.SetupBefore(ctx, setup)
	if err != nil {
		return nil, err
	}
	o := OverrideOptions{
		From:       from,
		Override:   &step.Override{Rules: setup.Setup.Rules},
		End:        setup.Offset,
		MaxAhead:   setup.Setup.MaxAhead,
		acceptLoss: setup.Setup.Origin.Lost,
	}
	if from.IsHistory() {
		o.Labels = NewLabelsOf(setup.Entry, before.Setup)
	}
	r, err := j.StartOverridden(ctx, o)
	if err != nil {
		return nil, err
	}
	return r, r.Follow(ctx, setup.Offset)
}
