package logstore

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// Disk is what the shards of one instance share of state.dir. When that is full,
// one shard may thus drop what another has cached. The zero value is ready.
type Disk struct {
	// used is the size of all their folders.
	used atomic.Int64
	// leaveFree is the space that the last eviction made, which warming must not take back.
	leaveFree atomic.Int64

	// mu is never held while another lock is taken.
	mu    sync.Mutex
	users []*Files
}

func (d *Disk) join(f *Files) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users = append(d.users, f)
}

func (d *Disk) leave(f *Files) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.users = slices.DeleteFunc(d.users, func(other *Files) bool { return other == f })
}

// largestFirst returns the files that are open on it. The caller holds none of their locks.
func (d *Disk) largestFirst() []*Files {
	d.mu.Lock()
	users := slices.Clone(d.users)
	d.mu.Unlock()
	sizes := map[*Files]int64{}
	for _, f := range users {
		sizes[f] = f.Stats().CacheBytes
	}
	slices.SortStableFunc(users, func(a, b *Files) int { return cmp.Compare(sizes[b], sizes[a]) })
	return users
}

// evict reports whether any of them had something to drop.
func (d *Disk) evict() bool { return slices.ContainsFunc(d.largestFirst(), (*Files).evict) }
