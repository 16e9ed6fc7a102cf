package statestore

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// loadAttempts bounds a race with an owner that keeps replacing what is being read.
const loadAttempts = 20

// Store is one shard's checkpoint in Redis. It is safe for concurrent use.
type Store struct {
	client redis.UniversalClient
	// prefix holds a hash tag, which puts a shard's keys on one cluster node.
	prefix string
	bytes  atomic.Int64

	mu sync.Mutex
	// current is what was last loaded or saved, or nil.
	current *manifest
	// failed is the version of an update that did not succeed, or "".
	failed string
}

// New returns the store of a pipeline's shard. It does not call Redis.
func New(client redis.UniversalClient, name string, shard int) *Store {
	return &Store{client: client, prefix: fmt.Sprintf("streamenc:{%s:%d}:", name, shard)}
}

// Key returns the pattern of the store's keys.
func (s *Store) Key() string { return s.prefix + "*" }

func (s *Store) headKey() string             { return s.prefix + "head" }
func (s *Store) indexKey() string            { return s.prefix + "index" }
func (s *Store) chunkKey(name string) string { return s.prefix + "chunk:" + name }

// Bytes returns the compressed size of the checkpoint last loaded or saved.
func (s *Store) Bytes() int64 { return s.bytes.Load() }

// Info describes a stored checkpoint.
type Info struct {
	SavedAt time.Time
	// Bytes is its compressed size.
	Bytes    int64
	Segments int
	// Epoch is that of the owner that saved it.
	Epoch int64
}

// Info describes the checkpoint without reading its chunks. It fails as [Store.Load] does.
func (s *Store) Info(ctx context.Context) (Info, error) {
	m, err := s.readManifest(ctx)
	if err != nil {
		return Info{}, fmt.Errorf("read checkpoint %s: %w", s.Key(), err)
	}
	return Info{SavedAt: m.SavedAt, Bytes: m.stored(), Segments: len(m.Parts) - 1, Epoch: m.Epoch}, nil
}

// Load returns the checkpoint, which [Store.Save] can then extend. Its error
// wraps [ErrNone] or [ErrDamaged], or is Redis's. It may run beside a live owner.
func (s *Store) Load(ctx context.Context) (*Checkpoint, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, checkpoint, err := s.load(ctx, true)
	s.remember(m)
	if err != nil {
		return nil, fmt.Errorf("load checkpoint %s: %w", s.Key(), err)
	}
	return checkpoint, nil
}

// Meta returns the checkpoint's meta without reading its segments. It fails as [Store.Load] does.
func (s *Store) Meta(ctx context.Context) ([]byte, error) {
	_, checkpoint, err := s.load(ctx, false)
	if err != nil {
		return nil, fmt.Errorf("read checkpoint %s: %w", s.Key(), err)
	}
	return checkpoint.Meta, nil
}

func (s *Store) remember(m *manifest) {
	s.current, s.failed = m, ""
	if m != nil {
		s.bytes.Store(m.stored())
	}
}

func (s *Store) load(ctx context.Context, segments bool) (*manifest, *Checkpoint, error) {
	var tried string
	var damage error
	for range loadAttempts {
		m, err := s.readManifest(ctx)
		if err != nil {
			return nil, nil, err
		}
		// A missing chunk is damage only if its manifest still stands.
		if m.Version == tried {
			return nil, nil, damage
		}
		if !segments {
			m.Parts = m.Parts[:1]
		}
		checkpoint, err := s.readChunks(ctx, m)
		if err == nil {
			return m, checkpoint, nil
		}
		if !errors.Is(err, ErrDamaged) {
			return nil, nil, err
		}
		tried, damage = m.Version, err
	}
	return nil, nil, errors.New("its owner replaces it faster than it can be read; try again, or raise redis.checkpoint_every")
}

func (s *Store) readManifest(ctx context.Context) (*manifest, error) {
	text, err := s.client.HGet(ctx, s.headKey(), "manifest").Result()
	if errors.Is(err, redis.Nil) {
		return nil, ErrNone
	} else if err != nil {
		return nil, err
	}
	return parseManifest(text)
}

// readChunks reads the meta and then the oldest segments first. A live owner
// drops them in that order too, so the reader stays ahead of it.
func (s *Store) readChunks(ctx context.Context, m *manifest) (*Checkpoint, error) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers())
	parts := make([][]byte, len(m.Parts))
	for i, p := range m.Parts {
		parts[i] = make([]byte, p.Size)
		for j, chunk := range split(parts[i]) {
			group.Go(func() error { return s.readChunk(ctx, p.Chunks[j], chunk) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return new(fromParts(parts)), nil
}

func (s *Store) readChunk(ctx context.Context, name string, chunk []byte) error {
	key := s.chunkKey(name)
	packed, err := s.client.Get(ctx, key).Bytes()
	switch {
	case errors.Is(err, redis.Nil):
		return fmt.Errorf("%w: chunk %s is missing, as it would be if Redis had evicted it; set maxmemory-policy noeviction", ErrDamaged, key)
	case err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE"):
		return err
	case !decompress(chunk, packed) || !isChunk(name, chunk):
		return fmt.Errorf("%w: chunk %s is corrupt", ErrDamaged, key)
	}
	return nil
}
