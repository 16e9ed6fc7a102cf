package replica

import (
	"context"
	"encoding/json"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// Splits keeps a compressed copy of each state that a resharding has split. Otherwise each
// shard that came from one would rebuild it, and the work would multiply with every
// resharding. The zero value is ready for use, by one goroutine, and must be closed.
type Splits struct{ states map[string]splitState }

type splitState struct {
	saved *Saved
	// override and files may be nil.
	override *step.Override
	files    *logstore.Files
}

// Close frees the copies.
func (s *Splits) Close() {
	for _, state := range s.states {
		_ = state.files.Close() // at worst a temporary folder stays
	}
	s.states = nil
}

// stateAfter is [Shard.stateAfter] for shard 0.
func (s *Splits) stateAfter(ctx context.Context, shard *Shard, at journal.Parent, overridden *OverrideOptions) (*Replica, error) {
	key := splitKey(at, overridden)
	state, known := s.states[key]
	if !known {
		built, err := shard.stateAfter(ctx, at, overridden)
		if err != nil {
			return nil, err
		}
		update, err := built.machine.CaptureAll().Pack(built.journal.ID, at.NextAt)
		if err != nil {
			return nil, err
		}
		built.Detach()
		state = splitState{override: built.machine.Override, files: built.files}
		// Like a seed, it has its own files.
		state.saved = &Saved{
			Name: "the state that was split", Digest: key, Meta: seed.Meta{Progress: &seed.Progress{Entry: at.Entry}},
			source: statestore.WithContents(update, seed.ContentsOf(built.files)),
		}
		if s.states == nil {
			s.states = map[string]splitState{}
		}
		s.states[key] = state
	}
	var override *step.Override
	if state.override != nil {
		override = new(*state.override)
	}
	return shard.EmptyJournal().load(ctx, state.saved, override)
}

// splitKey tells apart the states that one command may make of an entry.
func splitKey(at journal.Parent, o *OverrideOptions) string {
	parts := []any{at}
	if o != nil {
		parts = append(parts, o.Override.Rules, o.Override.SkipFrom, o.Labels.Sources, o.acceptLoss)
	}
	if o != nil && o.From != nil {
		parts = append(parts, o.From.Name, o.From.Digest)
	}
	key, _ := json.Marshal(parts) // a validated spec holds only finite numbers
	return string(key)
}
