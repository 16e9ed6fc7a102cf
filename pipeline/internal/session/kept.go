package session

import (
	"context"
	"errors"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/statestore"
)

// Kept is what a session leaves to its owner's next one. The zero value is nothing.
type Kept struct {
	state *replica.Kept
	// store remembers the checkpoint that the state's next capture would extend. It
	// is nil unless every capture so far was saved: a change on top of one that
	// was not would leave a gap in the chain.
	store *statestore.Store
}

// Holds reports whether there is a state that has been neither used nor dropped.
func (k Kept) Holds() bool { return k.state.Holds() }

// Drop frees the state, if it is still there.
func (k Kept) Drop() { k.state.Drop() }

// Follow has a follower keep the state up with the journal, or load one if there is none.
// The Kept must not be used while a call to the follower is under way.
func (k *Kept) Follow(ctx context.Context, shard *replica.Shard) *replica.Follower {
	if !k.Holds() {
		*k = Kept{state: new(replica.Kept)}
	}
	return shard.NewFollower(ctx, k.state)
}

// Keep is given what [Session.Run] returned. It keeps the state only if that is
// the one after the session's last commit: no step broke off, and none is in doubt.
// Otherwise it frees the state.
func (s *Session) Keep(outcome error) Kept {
	if errors.As(outcome, new(stateLost)) || s.replica.Failed() || s.machine.Number() != s.last.entry.Number {
		s.replica.Close()
		return Kept{}
	}
	kept := Kept{state: s.replica.Keep(s.last.nextAt)}
	if s.saver.hasAll() {
		kept.store = s.saver.store
	}
	return kept
}

// extendIn makes the saver of the session that has taken the state over go on
// with its chain, or begin another. If Redis has changed meanwhile, the store
// finds that out as it does at any save.
func (k Kept) extendIn(s *saver) {
	if k.store != nil && !k.state.HasMoved() {
		s.store = k.store
		return
	}
	s.needBase = true
	// Copying the whole state would hold up the first output, and the last owner's
	// checkpoint serves meanwhile. With files, that owner must be stopped from deleting at once.
	const headStart = time.Second
	if k.state.HasMoved() && s.files == nil {
		s.began = s.workers.now().Add(min(headStart, s.every) - s.every)
	}
}
