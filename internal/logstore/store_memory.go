package logstore

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Memory is a [Store] for tests and the simulation.
type Memory struct {
	mu      sync.Mutex
	objects map[string][]byte
	down    bool
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{objects: map[string][]byte{}} }

func (*Memory) String() string { return "memory" }

// SetDown begins or ends an outage, in which every call fails.
func (m *Memory) SetDown(down bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down = down
}

func (m *Memory) failure(ctx context.Context) error {
	if m.down {
		return errors.New("the store is down")
	}
	return ctx.Err()
}

// Put implements [Store].
func (m *Memory) Put(ctx context.Context, key string, content *io.SectionReader) error {
	data := make([]byte, content.Size())
	if _, err := io.ReadFull(content, data); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.failure(ctx); err != nil {
		return err
	}
	m.objects[key] = data
	return nil
}

// Get implements [Store].
func (m *Memory) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.failure(ctx); err != nil {
		return nil, err
	}
	data, found := m.objects[key]
	switch {
	case !found:
		return nil, ErrMissing
	case int64(len(data)) < offset+length:
		return nil, ErrDamaged
	}
	return io.NopCloser(bytes.NewReader(data[offset : offset+length])), nil
}

// List implements [Store], in order of key.
func (m *Memory) List(ctx context.Context, prefix string) ([]Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.failure(ctx); err != nil {
		return nil, err
	}
	var objects []Object
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		name, under := strings.CutPrefix(key, prefix)
		if under && !strings.Contains(name, "/") {
			objects = append(objects, Object{Key: key, Size: int64(len(m.objects[key]))})
		}
	}
	return objects, nil
}

// Delete implements [Store].
func (m *Memory) Delete(ctx context.Context, key string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err := m.failure(ctx); err != nil {
		return err
	}
	delete(m.objects, key)
	return nil
}
