package statestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"

	"github.com/redis/go-redis/v9"
)

// loadAttempts bounds a race with an owner that keeps replacing what is being read.
const loadAttempts = 20

// Read streams the checkpoint, which [Store.Save] can then extend. Its error is
// use's, or wraps [ErrNone], [ErrDamaged] or [ErrNewer], or is an
// [*UnreachableError]. It may run beside a live owner.
func (s *Store) Read(ctx context.Context, use func(Stream) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	m, err := s.read(ctx, use)
	s.remember(m)
	if err != nil {
		return fmt.Errorf("load checkpoint %s: %w", s.Key(), err)
	}
	return nil
}

// Load is [Store.Read] into memory.
func (s *Store) Load(ctx context.Context) (*Checkpoint, error) { return Collect(ctx, s) }

// Meta returns the checkpoint's meta without reading its segments. It fails as [Store.Read] does.
func (s *Store) Meta(ctx context.Context) (meta []byte, err error) {
	_, err = s.read(ctx, func(stream Stream) error {
		meta = stream.Meta
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read checkpoint %s: %w", s.Key(), err)
	}
	return meta, nil
}

// UnreachableError means that a checkpoint could not be read just now. It says
// nothing against the checkpoint.
type UnreachableError struct{ Err error }

func (e *UnreachableError) Error() string { return e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

func (s *Store) read(ctx context.Context, use func(Stream) error) (*manifest, error) {
	var tried string
	var damage error
	for range loadAttempts {
		m, err := s.readManifest(ctx)
		if err != nil {
			return nil, err
		}
		// A missing chunk is damage only if its manifest still stands.
		if m.Version == tried {
			return nil, damage
		}
		err = s.stream(ctx, m, use)
		if err == nil {
			return m, nil
		}
		if !errors.Is(err, ErrDamaged) {
			return nil, err
		}
		tried, damage = m.Version, err
	}
	return nil, &UnreachableError{errors.New("its owner replaces it faster than it can be read; try again, or raise redis.checkpoint_every")}
}

func (s *Store) readManifest(ctx context.Context) (*manifest, error) {
	text, err := s.client.HGet(ctx, s.headKey(), "manifest").Result()
	if errors.Is(err, redis.Nil) {
		return nil, ErrNone
	}
	if err != nil {
		return nil, &UnreachableError{err}
	}
	return parseManifest(text)
}

// stream reads the meta and then the oldest segments first. A live owner drops
// them in that order too, so the reader stays ahead of it.
func (s *Store) stream(ctx context.Context, m *manifest, use func(Stream) error) error {
	meta, err := s.readPart(ctx, m.Parts[0])
	if err != nil {
		return err
	}
	files, err := s.readFiles(ctx, m)
	if err != nil {
		return err
	}
	segments := func(yield func(Segment, error) bool) {
		chunks := s.prefetch(ctx, m.Parts[1:])
		defer chunks.stop()
		for _, p := range m.Parts[1:] {
			reader := &partReader{left: p.Size, nextChunk: chunks.next}
			if !yield(Segment{reader, p.Size}, nil) {
				return
			}
			if err := reader.finish(); err != nil {
				yield(Segment{}, err)
				return
			}
		}
	}
	return use(Stream{Meta: meta, SegmentCount: len(m.Parts) - 1, Segments: segments, Files: files})
}

func (s *Store) readPart(ctx context.Context, p part) ([]byte, error) {
	chunks := s.prefetch(ctx, []part{p})
	defer chunks.stop()
	data := make([]byte, p.Size)
	_, err := io.ReadFull(&partReader{left: p.Size, nextChunk: chunks.next}, data)
	return data, err
}

func (s *Store) readFiles(ctx context.Context, m *manifest) ([]File, error) {
	if m.Files == nil {
		return nil, nil
	}
	list, err := s.readPart(ctx, m.Files.List)
	if err != nil {
		return nil, err
	}
	return parseFiles(list)
}

// prefetcher fetches chunks in order, a few ahead of their use.
type prefetcher struct {
	// queue has the chunks asked for, in order. Its capacity bounds the memory.
	queue chan *fetchedChunk
	// inUse is the chunk that next returned last.
	inUse  *fetchedChunk
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

type fetchedChunk struct {
	buffer *[]byte
	// done is closed once the buffer is filled, or err is set.
	done chan struct{}
	err  error
}

func (s *Store) prefetch(ctx context.Context, parts []part) *prefetcher {
	// Enough to keep each core busy while others wait for the network.
	ahead := min(2*runtime.GOMAXPROCS(0), 16)
	p := &prefetcher{queue: make(chan *fetchedChunk, ahead)}
	ctx, p.cancel = context.WithCancel(ctx)
	p.tasks.Go(func() {
		defer close(p.queue)
		for _, part := range parts {
			for i, name := range part.Chunks {
				c := &fetchedChunk{buffer: buffers.Get().(*[]byte), done: make(chan struct{})}
				select {
				case p.queue <- c:
				case <-ctx.Done():
					return
				}
				size := min(part.Size-int64(i)*chunkSize, chunkSize)
				p.tasks.Go(func() {
					c.err = s.readChunk(ctx, name, (*c.buffer)[:size])
					close(c.done)
				})
			}
		}
	})
	return p
}

func (p *prefetcher) next(size int) ([]byte, error) {
	p.releaseBuffer()
	c, more := <-p.queue
	if !more {
		return nil, &UnreachableError{context.Canceled}
	}
	<-c.done
	p.inUse = c
	if c.err != nil {
		return nil, c.err
	}
	return (*c.buffer)[:size], nil
}

func (p *prefetcher) releaseBuffer() {
	if p.inUse != nil {
		buffers.Put(p.inUse.buffer)
		p.inUse = nil
	}
}

// stop returns once no request is under way.
func (p *prefetcher) stop() {
	p.cancel()
	p.tasks.Wait()
	p.releaseBuffer()
}

func (s *Store) readChunk(ctx context.Context, name string, into []byte) error {
	key := s.chunkKey(name)
	packed, err := s.client.Get(ctx, key).Bytes()
	switch {
	case errors.Is(err, redis.Nil):
		return fmt.Errorf("%w: chunk %s is missing, as it would be if Redis had evicted it; set maxmemory-policy noeviction", ErrDamaged, key)
	case err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE"):
		return &UnreachableError{err}
	case !decompress(into, packed) || !isChunk(name, into):
		return fmt.Errorf("%w: chunk %s is corrupt", ErrDamaged, key)
	}
	return nil
}
