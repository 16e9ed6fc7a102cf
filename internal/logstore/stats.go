package logstore

import (
	"sync/atomic"
	"time"
)

// Stats is the size of a state's files, and the work done on them.
type Stats struct {
	// Files and Bytes are what the encoder lists.
	Files int
	Bytes int64
	// CacheBytes is the size of the local folder.
	CacheBytes int64
	// PendingBytes is what the store does not have yet.
	PendingBytes int64
	// StoreBytes is the shard's size in the store, with what waits to be collected. Only an owner knows it.
	StoreBytes int64

	Work
}

// Work is what a [Counters] has counted.
type Work struct {
	// FetchedBytes came from the store, by range or to warm the cache.
	FetchedBytes  int64
	UploadedBytes int64
	// Errors counts failed calls to the store, and local copies that were damaged or gone.
	Errors int64
}

// Counters counts the work of any number of [Files]. The zero value is ready.
type Counters struct {
	fetched, uploaded, errors atomic.Int64
}

// Work returns the counts so far. They never fall.
func (c *Counters) Work() Work {
	return Work{FetchedBytes: c.fetched.Load(), UploadedBytes: c.uploaded.Load(), Errors: c.errors.Load()}
}

// Stats returns zeros for nil.
func (f *Files) Stats() Stats {
	if f == nil {
		return Stats{}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	stats := Stats{CacheBytes: f.folder.used, Work: f.counters.Work()}
	if f.owner != nil {
		stats.StoreBytes = f.owner.usage.total
	}
	for _, e := range f.entries {
		if e.listed {
			stats.Files++
			stats.Bytes += e.Size
		}
		if !e.inStore() {
			stats.PendingBytes += e.Size
		}
	}
	return stats
}

func (f *Files) countFetch(from source, size int64) {
	if _, isStore := from.(storeSource); isStore {
		f.counters.fetched.Add(size)
	}
}

// warn counts and logs a failure.
func (f *Files) warn(message string, err error) {
	f.counters.errors.Add(1)
	f.logSeldom(message, err)
}

// logSeldom keeps an outage, or a lost disk with thousands of files, from flooding the log.
func (f *Files) logSeldom(message string, err error) {
	const gap = 30 * time.Second
	last, logged := f.warned.Load(message)
	if !logged || time.Since(last.(time.Time)) >= gap {
		f.warned.Store(message, time.Now())
		f.options.Log.Warn(message, "error", err)
	}
}
