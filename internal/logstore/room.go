package logstore

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"syscall"
)

func isDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// withRoom repeats a write for as long as the disk is full and room can be made.
func (f *Files) withRoom(write func() error) error {
	for {
		err := write()
		if !isDiskFull(err) {
			return err
		}
		full := f.makeRoom()
		if full == nil {
			continue
		}
		// Another shard may just have dropped all that there was to drop.
		if err := write(); !isDiskFull(err) {
			return err
		}
		f.counters.errors.Add(1)
		return full
	}
}

func (f *Files) makeRoom() error {
	disk := f.options.Disk
	if disk.evict() {
		return nil
	}
	var failure error
	for _, user := range disk.largestFirst() {
		// This also waits for the uploads that are under way.
		failure = cmp.Or(failure, user.UploadNew(f.context()))
	}
	if disk.evict() {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	full := fmt.Errorf("cannot write to %s: %w", f.folder.place(), ErrFull)
	switch {
	case f.folder.isTemporary():
		return fmt.Errorf("%w, with %d bytes of spilled state on it; free some space, or set TMPDIR to a larger disk", full, f.folder.used)
	case failure != nil:
		return fmt.Errorf("%w, and its files cannot go until the store has them (%w); bring the store back, or enlarge the disk", full, failure)
	}
	return fmt.Errorf("%w, and none of the state's %d bytes on it can go yet; free some space, or enlarge the disk", full, disk.used.Load())
}

// evict deletes some of what can be had again, and reports whether there was any.
func (f *Files) evict() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed {
		return false
	}
	if f.folder.clearIdleCaches() || f.folder.clearLeftovers() {
		return true
	}
	spare := f.where(func(e *entry) bool { return e.local && (e.inStore() || e.origin != nil) })
	if len(spare) == 0 {
		return false
	}
	if f.options.Disk.leaveFree.Load() == 0 {
		f.options.Log.Warn("the disk is full; dropping cached files, which are then read from the store, more slowly", "folder", f.folder.place())
	}
	slices.SortStableFunc(spare, func(a, b *entry) int { return cmp.Compare(a.lastRead, b.lastRead) })
	// A twentieth at a time, so that the next write does not land here again.
	most := f.folder.used - f.folder.used/20 - 1
	for _, e := range spare {
		if f.folder.used > most {
			f.removeLocal(e)
		}
	}
	f.options.Disk.leaveFree.Store(max(f.freeSpace(), 1))
	return true
}

// freeSpace is plenty if it cannot be told. A write then finds out.
func (f *Files) freeSpace() int64 {
	const plenty = math.MaxInt64 / 2
	if limit := f.options.DiskLimit; limit > 0 {
		return limit - f.options.Disk.used.Load()
	}
	free, err := FreeSpace(f.folder.parent)
	if err != nil {
		return plenty
	}
	return free
}

// roomToWarm grows again when something else frees the disk, or it is enlarged.
func (f *Files) roomToWarm() int64 {
	// headroom is for the new files of all that share the disk.
	const headroom = 256 << 20
	leaveFree := f.options.Disk.leaveFree.Load()
	if f.options.DiskLimit == 0 {
		leaveFree = max(leaveFree, headroom)
	}
	return f.freeSpace() - leaveFree
}
