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
