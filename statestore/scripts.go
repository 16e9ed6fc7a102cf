package statestore

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

// Every script gets the head (a hash of epoch, version and manifest), the
// index (a set of all chunk names, for finding orphans) and then chunks as its
// keys, and the writer's epoch as its first argument.
//
// Redis does not roll back, so a script checks all before it writes. A client
// may send one twice, so each is idempotent. Epochs are compared as text of one
// width, since Lua's numbers are doubles.
const fence = `
local epoch = redis.call('HGET', KEYS[1], 'epoch') or ''
if epoch > ARGV[1] then return 'fenced' end
local version = redis.call('HGET', KEYS[1], 'version') or ''
`

// claim writes only on a change, so that an owner can still free a full Redis.
const claim = `
if epoch ~= ARGV[1] then redis.call('HSET', KEYS[1], 'epoch', ARGV[1]) end
`

var (
	claimScript = redis.NewScript(fence + claim + `return 'ok'`)

	// putScript takes a chunk's name and bytes. Redis checks maxmemory only at a
	// script's first write, so that must be one that it refuses when full.
	putScript = redis.NewScript(fence + claim + `
redis.call('SADD', KEYS[2], ARGV[2])
redis.call('SET', KEYS[3], ARGV[3])
return 'ok'`)

	// swapScript takes the version that is extended (empty for a base), the new
	// version and its manifest, whose chunks are the keys.
	swapScript = redis.NewScript(fence + `
if ARGV[2] ~= '' and version ~= ARGV[2] and version ~= ARGV[3] then return 'moved' end
for i = 3, #KEYS do
	if redis.call('EXISTS', KEYS[i]) == 0 then return 'missing' end
end
redis.call('HSET', KEYS[1], 'epoch', ARGV[1], 'version', ARGV[3], 'manifest', ARGV[4])
return 'ok'`)

	// dropScript takes the version under which the chunks were found unused, and
	// their names. If a swap has come in between, they may be in use again.
	dropScript = redis.NewScript(fence + `
if version ~= ARGV[2] then return 'moved' end
for i = 3, #KEYS do
	redis.call('UNLINK', KEYS[i])
	redis.call('SREM', KEYS[2], ARGV[i])
end
return 'ok'`)
)

var (
	errMoved   = errors.New("the manifest was replaced or lost meanwhile")
	errMissing = errors.New("a chunk has vanished; make sure that Redis has maxmemory-policy noeviction")
)

func (s *Store) run(ctx context.Context, script *redis.Script, epoch int64, chunks []string, args ...any) error {
	if epoch < 0 {
		return fmt.Errorf("epoch %d is negative", epoch)
	}
	keys := []string{s.headKey(), s.indexKey()}
	for _, name := range chunks {
		keys = append(keys, s.chunkKey(name))
	}
	outcome, err := script.Run(ctx, s.client, keys, append([]any{fmt.Sprintf("%019d", epoch)}, args...)...).Text()
	switch outcome {
	case "fenced":
		return ErrFenced
	case "moved":
		return errMoved
	case "missing":
		return errMissing
	}
	return err
}
