package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Saved is a state that a replica can start from: the checkpoint, a snapshot in the store, or a seed.
type Saved struct {
	// Name is for messages. Only a seed has a Digest.
	Name, Digest string
	// Meta lacks the held records, which come with the state.
	Meta seed.Meta

	source statestore.Source
	// stored lists the checkpoint's files, which are in the store. A seed has its own.
	stored []statestore.File
	// inStore marks a snapshot that the pipeline took. It is used as the checkpoint is, but Redis does not have it.
	inStore bool
	// loaded is the state if it was read along with the meta, until a replica takes it.
	loaded *seed.State
}

func newSaved(name string, meta seed.Meta, source statestore.Source) *Saved {
	if meta.Progress != nil {
		meta.Progress = new(*meta.Progress)
		meta.Held = nil
	}
	return &Saved{Name: name, Meta: meta, source: source}
}

// IsHistory reports whether the state is of all before a time, and has no positions.
func (s *Saved) IsHistory() bool { return s != nil && s.Meta.Until != nil }

// HasProgress reports whether the state is that after a journal entry.
func (s *Saved) HasProgress() bool { return s != nil && s.Meta.Progress != nil }

// InStore reports whether the state is a snapshot that the pipeline took, and was not given as a seed.
func (s *Saved) InStore() bool { return s.inStore }

// take returns a state that no other caller has.
func (s *Saved) take(ctx context.Context) (seed.State, error) {
	if loaded := s.loaded; loaded != nil {
		s.loaded = nil
		return *loaded, nil
	}
	state, err := seed.Load(ctx, s.source)
	if err != nil {
		return seed.State{}, err
	}
	if s.HasProgress() && (state.Meta.Progress == nil || state.Meta.Entry != s.Meta.Entry) {
		return seed.State{}, &statestore.UnreachableError{Err: fmt.Errorf("%s was replaced while it was being read; try again", s.Name)}
	}
	return state, nil
}

// explain names the state in an error that came of using it.
func (s *Saved) explain(err error) error {
	if s == nil {
		return err
	}
	if change, ok := errors.AsType[*encoder.ChangeError](err); ok {
		return &unsuitedError{s.Name, change.Problem}
	}
	if errors.Is(err, encoder.ErrDamaged) || errors.Is(err, encoder.ErrNewer) {
		return fmt.Errorf("%s: %w", s.Name, err)
	}
	return err
}

// OpenSeeds reads the digests of the seeds that were given.
func (s *Shard) OpenSeeds(ctx context.Context) error {
	for ; s.seedsOpened < len(s.SeedPaths); s.seedsOpened++ {
		path := s.SeedPaths[s.seedsOpened]
		file, err := backup.OpenSeed(ctx, s.Config, s.Buckets, path, s.Index)
		if other, ok := errors.AsType[*seed.CountError](err); ok && s.OfThePast {
			if s.Index >= other.Shards {
				continue
			}
			then := *s.Config
			then.Shards = other.Shards
			file, err = backup.OpenSeed(ctx, &then, s.Buckets, path, s.Index)
		}
		if err != nil {
			return err
		}
		s.seeds = append(s.seeds, file)
	}
	return nil
}

// Seeds returns those that have been opened, in the order given.
func (s *Shard) Seeds(ctx context.Context) ([]*Saved, error) {
	all := make([]*Saved, len(s.seeds))
	for i, file := range s.seeds {
		var err error
		if all[i], err = savedSeed(ctx, file); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func savedSeed(ctx context.Context, file *seed.File) (*Saved, error) {
	meta, err := file.Meta(ctx)
	if err != nil {
		return nil, err
	}
	saved := newSaved(file.Path, meta, file)
	saved.Digest = file.Digest
	return saved, nil
}

// seedsNotIn returns the seeds given whose digests are not among the adopted.
func (s *Shard) seedsNotIn(adopted []string) []*seed.File {
	return slices.DeleteFunc(slices.Clone(s.seeds), func(file *seed.File) bool { return file.IsAmong(adopted) })
}

// LoadCheckpoint returns nil if there is no checkpoint that is whole.
func (s *Shard) LoadCheckpoint(ctx context.Context) (*Saved, error) {
	saved, err := s.readCheckpoint(ctx, func(seed.Meta) bool { return true })
	if isAbsent(err) {
		return nil, nil
	}
	return saved, err
}

func isAbsent(err error) bool {
	return errors.Is(err, statestore.ErrNone) || errors.Is(err, statestore.ErrDamaged)
}

// readCheckpoint reads the meta, and with it the state if that is likely to be
// used. Later, an owner could have dropped the segments that go with this meta.
func (s *Shard) readCheckpoint(ctx context.Context, likelyUsed func(seed.Meta) bool) (*Saved, error) {
	var saved *Saved
	err := s.Checkpoint.Read(ctx, func(stream statestore.Stream) error {
		meta, err := seed.ParseMeta(stream.Meta)
		if err != nil {
			return err
		}
		saved = newSaved("the checkpoint", meta, s.Checkpoint)
		saved.stored = stream.Files
		if !likelyUsed(meta) {
			return nil
		}
		state, err := seed.LoadStream(ctx, meta, stream)
		saved.loaded = &state
		return err
	})
	if err == nil {
		err = s.checkStored(ctx, saved.stored)
	}
	if errors.Is(err, statestore.ErrDamaged) {
		s.Logger.Warn("the checkpoint is damaged and will not be used", "error", err)
	}
	if err != nil {
		return nil, err
	}
	return saved, nil
}
