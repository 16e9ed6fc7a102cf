package statestore

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// checkScript takes a version, whose chunks are the keys.
var checkScript = redis.NewScript(fence + `
if version ~= ARGV[2] then return 'moved' end
for i = 3, #KEYS do
	if redis.call('EXISTS', KEYS[i]) == 0 then return 'missing' end
end
return 'ok'`)

// Check returns [ErrNeedBase] unless Redis still has the checkpoint last loaded
// or saved, with all its chunks. An owner with nothing new to save would not
// otherwise learn of an eviction, or of a failover to an older copy.
func (s *Store) Check(ctx context.Context, epoch int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return ErrNeedBase
	}
	err := s.run(ctx, checkScript, epoch, s.current.chunks(), s.current.Version)
	if errors.Is(err, errMoved) || errors.Is(err, errMissing) {
		err = fmt.Errorf("%w: %w", ErrNeedBase, err)
	}
	if err != nil {
		return fmt.Errorf("check checkpoint %s: %w", s.Key(), err)
	}
	return nil
}

// Claim makes every lower epoch fail with [ErrFenced] from now on. [Store.Save] does
// that too, so this is for an owner whose first save must wait for something else.
func (s *Store) Claim(ctx context.Context, epoch int64) error {
	if err := s.run(ctx, claimScript, epoch, nil); err != nil {
		return fmt.Errorf("claim checkpoint %s: %w", s.Key(), err)
	}
	return nil
}

// Confirm is [Store.Check] for an owner that is about to delete files. It also
// returns [ErrNeedBase] unless that owner saved the checkpoint, since only then
// does it know which files the checkpoint needs.
func (s *Store) Confirm(ctx context.Context, epoch int64) error {
	s.mu.Lock()
	saved := s.current != nil && s.current.Epoch == epoch
	s.mu.Unlock()
	if !saved {
		return ErrNeedBase
	}
	return s.Check(ctx, epoch)
}
