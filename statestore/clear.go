package statestore

import (
	"context"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// clearScript leaves the epoch, so that an earlier owner can still save nothing.
var clearScript = redis.NewScript(fence + `
redis.call('UNLINK', KEYS[1])
redis.call('HSET', KEYS[1], 'epoch', ARGV[1])
return 'ok'`)

// Clear deletes the checkpoint, and makes every lower epoch fail with [ErrFenced]
// from now on. After an error, repeat it.
func (s *Store) Clear(ctx context.Context, epoch int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remember(nil)
	err := s.run(ctx, clearScript, epoch, nil)
	if err == nil {
		err = s.dropUnused(ctx, epoch, "", nil)
	}
	if err != nil {
		return fmt.Errorf("delete checkpoint %s: %w", s.Key(), err)
	}
	return nil
}
