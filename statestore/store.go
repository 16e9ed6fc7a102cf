package statestore

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Store is one shard's checkpoint in Redis. It is a [Source], and is safe for
// concurrent use.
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
	// Files counts those that it lists, and FileBytes is their size. Bytes leaves them out.
	Files     int
	FileBytes int64
}

// Info describes the checkpoint without reading its chunks. It fails as [Store.Read] does.
func (s *Store) Info(ctx context.Context) (Info, error) {
	m, err := s.readManifest(ctx)
	if err != nil {
		return Info{}, fmt.Errorf("read checkpoint %s: %w", s.Key(), err)
	}
	info := Info{SavedAt: m.SavedAt, Bytes: m.stored(), Segments: len(m.Parts) - 1, Epoch: m.Epoch}
	if m.Files != nil {
		info.Files = m.Files.Count
		info.FileBytes = m.Files.Bytes
	}
	return info, nil
}

func (s *Store) remember(m *manifest) {
	s.current = m
	s.failed = ""
	if m != nil {
		s.bytes.Store(m.stored())
	}
}
