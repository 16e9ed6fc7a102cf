package logstore

import "maps"

// usage is a shard's size in the store: the last listing, with the owner's changes since.
// It goes by key, because a listing may or may not show a change that overlaps it.
type usage struct {
	sizes map[string]int64
	// changed has the sizes that were set since the last listing began.
	changed map[string]int64
	total   int64
}

func newUsage() usage { return usage{sizes: map[string]int64{}, changed: map[string]int64{}} }

// set notes an upload, or with a size of 0 a deletion.
func (u *usage) set(key string, size int64) {
	u.total += size - u.sizes[key]
	u.sizes[key] = size
	u.changed[key] = size
}

func (u *usage) beginListing() { clear(u.changed) }

func (u *usage) endListing(objects []Object) {
	u.sizes = sizesByKey(objects)
	maps.Copy(u.sizes, u.changed)
	u.total = 0
	for _, size := range u.sizes {
		u.total += size
	}
}
