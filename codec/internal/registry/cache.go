package registry

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"
)

// A miss is remembered so that a run of bad records costs one request, but only
// briefly: the ID may be the next that the registry hands out.
const (
	missLifetime = time.Second
	maxMisses    = 10_000
)

// Cache keeps the schemas that one topic's records have named. It is safe for concurrent use.
type Cache[S any] struct {
	fetch func(context.Context, Key) (*S, error)

	// known is replaced, never changed, so that the hot path takes no lock.
	known atomic.Pointer[map[Key]*keyedSchema[S]]
	// last saves hashing the key, while records have the same schema.
	last atomic.Pointer[keyedSchema[S]]
	// fetching is a lock that a context can give up on. It guards misses and
	// writes to known, so each name has one *S, by which callers cache plans.
	fetching chan struct{}
	misses   map[Key]miss
}

// keyedSchema is a schema and the bytes that name it on the wire.
type keyedSchema[S any] struct {
	key    Key
	schema *S
}

// miss is the registry's word that it has no usable schema for a key.
type miss struct {
	err   *RecordError
	until time.Time
}

// NewCache returns an empty cache, which calls fetch for one key at a time.
func NewCache[S any](fetch func(context.Context, Key) (*S, error)) *Cache[S] {
	c := &Cache[S]{fetch: fetch, fetching: make(chan struct{}, 1), misses: map[Key]miss{}}
	c.known.Store(&map[Key]*keyedSchema[S]{})
	return c
}

// Lookup returns the schema with a key, and always the same *S. It does not
// allocate for one that it has met, and with a context that has ended finds only those.
func (c *Cache[S]) Lookup(ctx context.Context, k Key) (*S, error) {
	if last := c.last.Load(); last != nil && last.key == k {
		return last.schema, nil
	}
	if found := (*c.known.Load())[k]; found != nil {
		c.last.Store(found)
		return found.schema, nil
	}
	if err := c.lock(ctx); err != nil {
		return nil, err
	}
	defer c.unlock()
	if found := (*c.known.Load())[k]; found != nil {
		return found.schema, nil
	}
	if m := c.misses[k]; time.Now().Before(m.until) {
		return nil, m.err
	}
	return c.fetchAndKeep(ctx, k)
}

// LastIfFramed returns the schema last looked up if a value starts with the frame of its ID,
// or else nil. Making and comparing a [Key] takes several times as long.
func (c *Cache[S]) LastIfFramed(value []byte) *S {
	last := c.last.Load()
	if last == nil || len(value) < FrameSize || value[0] != byID || string(value[:FrameSize]) != string(last.key[:FrameSize]) {
		return nil
	}
	return last.schema
}

// Fetched lists the IDs of the schemas that the registry has given, in no order.
func (c *Cache[S]) Fetched() []string {
	var ids []string
	for k := range *c.known.Load() {
		ids = append(ids, k.String())
	}
	return ids
}

// Recheck asks the registry anew for the schema with a codec.Schema's ID, and
// returns the error that resolving it for the first time would.
func (c *Cache[S]) Recheck(ctx context.Context, schemaID string) error {
	k, err := parseKey(schemaID)
	if err != nil {
		return err
	}
	if err := c.lock(ctx); err != nil {
		return err
	}
	defer c.unlock()
	_, err = c.fetchAndKeep(ctx, k)
	return err
}

func (c *Cache[S]) lock(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c.fetching <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Cache[S]) unlock() { <-c.fetching }

// fetchAndKeep needs the lock. A schema that is known already stays as it is.
func (c *Cache[S]) fetchAndKeep(ctx context.Context, k Key) (*S, error) {
	if k[0] == byID && k.id() < 0 {
		// No registry can ever have it, so the error has no ID to wait for.
		return nil, Unknown("schema with " + k.String())
	}
	schema, err := c.fetch(ctx, k)
	if fault, ok := errors.AsType[*RecordError](err); ok {
		if fault.Unknown {
			fault.schemaID = k.String()
		}
		if len(c.misses) >= maxMisses {
			clear(c.misses)
		}
		c.misses[k] = miss{fault, time.Now().Add(missLifetime)}
	}
	if err != nil {
		return nil, err
	}
	if found := (*c.known.Load())[k]; found != nil {
		return found.schema, nil
	}
	known := maps.Clone(*c.known.Load())
	known[k] = &keyedSchema[S]{k, schema}
	c.known.Store(&known)
	return schema, nil
}
